"""A vault's durable queue of background jobs: enqueueing, and reporting its state."""

import os
import sqlite3
import time

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self

    from awiki.vault.vault import Vault

# Job kinds are stored in queue.db and the log, and are the keys of the `model.jobs` setting.
SUMMARY = "summary"
CURATE = "curate"
CROSSLINK = "crosslink"
CODE_PAGE = "code_page"
CODE_DIRECTORY = "code_folder"
JANITOR = "janitor"
# A larger batch is a bulk import of old material, which is processed only on request.
MAX_BATCH_SIZE = 50
# The delay after each failed attempt. One further failure makes the job a dead letter.
BACKOFF_SECONDS = (60, 600, 3600, 6 * 3600)
# Keys of the `times` table. `enqueue_daily_job` also uses job kinds as keys.
LAST_RUN, LAST_FINISHED, PAUSED_UNTIL = "run", "finished", "paused"
JOB_COLUMNS = "id, kind, subject, added, due, tries, error, running"
_DATABASE_NAME = "queue.db"
_BUSY_TIMEOUT_SECONDS = 30
_STUCK_SECONDS = 2 * 86_400
# Under 24 hours, so that a daily run that starts slightly early still enqueues its job.
_DAILY_INTERVAL_SECONDS = 23 * 3600
_SCHEMA_SQL = """
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, subject TEXT, added REAL,
        due REAL DEFAULT 0, tries INTEGER DEFAULT 0, error TEXT DEFAULT '',
        running INTEGER DEFAULT 0, again INTEGER DEFAULT 0, UNIQUE (kind, subject));
    CREATE TABLE IF NOT EXISTS replies (
        job INTEGER REFERENCES jobs ON DELETE CASCADE, prompt TEXT, reply TEXT,
        PRIMARY KEY (job, prompt));
    CREATE TABLE IF NOT EXISTS times (name TEXT PRIMARY KEY, time REAL);
"""


class Job(Record):
    """A row of the `jobs` table, in the order of `JOB_COLUMNS`.

    `subject` is the handler's argument, usually a vault-relative path. `error` is the message of
    the last attempt if it failed, else "".
    """

    id: int
    kind: str
    subject: str
    enqueued_at: float
    due_at: float
    failure_count: int
    error: str
    is_running: int

    @property
    def is_dead(self) -> bool:
        """Whether the job has exhausted its retries."""
        return self.failure_count > len(BACKOFF_SECONDS)


class QueueState(Record):
    """`last_run` is the Unix time of the worker's last run, or 0 if it has never run."""

    jobs: list[Job]
    stuck_count: int
    last_run: float


class JobQueue:
    """A connection to the queue database, used as a context manager.

    Each method commits before it returns, so the queue survives a kill at any point.
    """

    def __init__(self, vault: Vault) -> None:
        self._path = get_worker_path(vault, _DATABASE_NAME)

    def __enter__(self) -> Self:
        files.create_private_directory(os.path.dirname(self._path))
        if not os.path.exists(self._path):
            os.close(os.open(self._path, os.O_CREAT, files.PRIVATE_FILE_MODE))
        try:
            self._db = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_SECONDS)
            self._db.executescript(_SCHEMA_SQL)
        except sqlite3.Error as error:
            raise self._wrap_error(error) from None
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.Error):
            raise self._wrap_error(error) from None

    def _wrap_error(self, error: sqlite3.Error) -> AwikiError:
        return AwikiError(
            f"{self._path}: {error}; if the error persists, delete the file to empty the queue"
        )

    def _execute_and_commit(self, statement: str, *parameters: object) -> None:
        with self._db:
            self._db.execute(statement, parameters)

    def add_jobs(self, kind: str, subjects: list[str]) -> None:
        """Insert one job per subject. A duplicate is ignored, or rerun if it is running now."""
        with self._db:
            self._db.executemany(
                "INSERT INTO jobs (kind, subject, added) VALUES (?, ?, ?) "
                "ON CONFLICT (kind, subject) DO UPDATE SET again = running",
                [(kind, subject, time.time()) for subject in subjects],
            )

    def list_jobs(self) -> list[Job]:
        rows = self._db.execute(f"SELECT {JOB_COLUMNS} FROM jobs ORDER BY id")
        return [Job(*row) for row in rows]

    def get_timestamp(self, name: str) -> float:
        """Return the Unix time stored under `name`, or 0."""
        rows = self._db.execute("SELECT time FROM times WHERE name = ?", (name,)).fetchall()
        return float(rows[0][0]) if rows else 0.0

    def set_timestamp(self, name: str, timestamp: float) -> None:
        self._execute_and_commit("INSERT OR REPLACE INTO times VALUES (?, ?)", name, timestamp)


def get_worker_path(vault: Vault, name: str) -> str:
    """Return the absolute path of `name` in the worker's state directory."""
    return os.path.join(vault.state_dir, "worker", name)


def is_inside_model_call() -> bool:
    """Return whether this process descends from a model call, in which hooks must do nothing."""
    return bool(os.environ.get("AWIKI_MODEL_CALL"))


def has_model_backend(vault: Vault) -> bool:
    """Return whether `model.backend` is set. Without a backend, no job is enqueued or run."""
    return bool(vault.get_setting("model.backend") != "none")


def enqueue_jobs(vault: Vault, kind: str, subjects: list[str]) -> int:
    """Enqueue a `kind` job for each of `subjects`. Return the count, or 0 without a backend."""
    if not subjects or not has_model_backend(vault):
        return 0
    with JobQueue(vault) as queue:
        queue.add_jobs(kind, subjects)
    return len(subjects)


def enqueue_daily_job(vault: Vault, kind: str, subject: str) -> None:
    """Enqueue a `kind` job at most once a day, however often the scheduler calls this."""
    if not has_model_backend(vault):
        return
    with JobQueue(vault) as queue:
        if abs(time.time() - queue.get_timestamp(kind)) > _DAILY_INTERVAL_SECONDS:
            queue.add_jobs(kind, [subject])
            queue.set_timestamp(kind, time.time())


def read_queue_state(vault: Vault) -> QueueState:
    """Return the queue's state without creating its database."""
    if not os.path.exists(get_worker_path(vault, _DATABASE_NAME)):
        return QueueState([], 0, 0)
    with JobQueue(vault) as queue:
        jobs = queue.list_jobs()
        last_finished, last_run = queue.get_timestamp(LAST_FINISHED), queue.get_timestamp(LAST_RUN)
    # `model.daily_calls` can spread a backlog over weeks. It is not stuck while jobs still finish.
    cutoff = time.time() - _STUCK_SECONDS
    stuck_count = sum(
        not job.error and max(job.enqueued_at, last_finished) < cutoff for job in jobs
    )
    return QueueState(jobs, stuck_count, last_run)


def get_queue_warning(vault: Vault) -> str:
    """Return a one-line warning if jobs are failing or stuck, else "".

    The session-start block shows it to a model, so it has counts only and no model output.
    """
    try:
        if vault.policy.topic_scope or not has_model_backend(vault):
            return ""
        state = read_queue_state(vault)
    except AwikiError, OSError:
        return "The queue of background jobs cannot be read; see `awiki worker status`."
    counts = {"failing": sum(bool(job.error) for job in state.jobs), "stuck": state.stuck_count}
    summary = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    return summary and f"Background jobs: {summary}; see `awiki worker status`."
