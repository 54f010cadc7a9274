"""The worker's persistent state: job attempts, cached model replies, status and log."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from awiki.core import dates, logs
from awiki.core.errors import NotFoundError
from awiki.core.record import Record
from awiki.curation import proposals
from awiki.curation.llm import quota
from awiki.vault import job_queue
from awiki.vault.job_queue import (
    BACKOFF_SECONDS,
    JOB_COLUMNS,
    LAST_FINISHED,
    PAUSED_UNTIL,
    Job,
    JobQueue,
)
from awiki.vault.vault import Vault

_MAX_PAUSE_SECONDS = 86_400
_INTERRUPTED_MESSAGE = "the worker process was terminated while this job was running"


class WorkerQueue(JobQueue):
    """A `JobQueue` with the state transitions of job execution."""

    @property
    def is_paused(self) -> bool:
        return self.get_timestamp(PAUSED_UNTIL) > time.time()

    def pause_jobs(self, seconds: float) -> None:
        """Make `claim_job` return None for `seconds`, at most `_MAX_PAUSE_SECONDS`."""
        self.set_timestamp(PAUSED_UNTIL, time.time() + min(seconds, _MAX_PAUSE_SECONDS))

    def recover_interrupted_jobs(self) -> None:
        """Count a failure for each job left running. The caller must hold the worker lock."""
        self._execute_and_commit(
            "UPDATE jobs SET running = 0, tries = tries + 1, error = ? WHERE running",
            _INTERRUPTED_MESSAGE,
        )

    def claim_job(self, kind_order: list[str]) -> Job | None:
        """Mark the next due job as running and return it, or return None.

        Jobs are ordered by fewest failures, then by `kind_order`, then newest first.
        """
        if self.is_paused:
            return None
        row = self._db.execute(
            f"SELECT {JOB_COLUMNS} FROM jobs WHERE due <= ? AND tries <= ? "
            "ORDER BY tries, instr(?, kind), id DESC LIMIT 1",
            (time.time(), len(BACKOFF_SECONDS), " ".join(kind_order)),
        ).fetchone()
        if row is None:
            return None
        job = Job(*row)
        self._execute_and_commit("UPDATE jobs SET running = 1, again = 0 WHERE id = ?", job.id)
        return job

    def finish_job(self, job: Job) -> None:
        """Delete `job`, or reset it if it was enqueued again while it ran."""
        with self._db:
            self._db.execute("DELETE FROM jobs WHERE id = ? AND NOT again", (job.id,))
            self._db.execute(
                "UPDATE jobs SET running = 0, tries = 0, error = '' WHERE id = ?", (job.id,)
            )
        self.set_timestamp(LAST_FINISHED, time.time())

    def release_job(self, job: Job) -> None:
        """Return `job` to the queue without recording a failure."""
        self._execute_and_commit("UPDATE jobs SET running = 0 WHERE id = ?", job.id)

    def fail_job(self, job: Job, error: str, *, count_failure: bool = True) -> None:
        """Store `error` and schedule a retry. `count_failure` counts it toward the retry limit."""
        delay = BACKOFF_SECONDS[min(job.failure_count, len(BACKOFF_SECONDS) - 1)]
        self._execute_and_commit(
            "UPDATE jobs SET running = 0, tries = tries + ?, error = ?, due = ? WHERE id = ?",
            count_failure,
            error.encode(errors="replace").decode(),
            time.time() + delay,
            job.id,
        )

    def retry_job(self, job: Job) -> None:
        """Make `job` due now, reset its failure count, and end any pause."""
        self._execute_and_commit(
            "UPDATE jobs SET due = 0, tries = 0, error = '' WHERE id = ?", job.id
        )
        self.pause_jobs(0)

    def delete_job(self, job: Job) -> None:
        self._execute_and_commit("DELETE FROM jobs WHERE id = ?", job.id)

    def get_cached_reply(self, job: Job, prompt_hash: str) -> str | None:
        """Return the model's reply to `prompt_hash` in an earlier attempt of `job`, or None."""
        query = "SELECT reply FROM replies WHERE job = ? AND prompt = ?"
        return next((str(row[0]) for row in self._db.execute(query, (job.id, prompt_hash))), None)

    def cache_reply(self, job: Job, prompt_hash: str, reply: str) -> None:
        """Store `reply` until `job` is deleted. Does nothing if it is deleted already."""
        statement = "INSERT OR REPLACE INTO replies SELECT id, ?, ? FROM jobs WHERE id = ?"
        self._execute_and_commit(statement, prompt_hash, reply, job.id)


DONE, SKIPPED, FAILED = "done", "skipped", "failed"
_MAX_LOG_BYTES = 256 << 10


class JobEvent(Record):
    """One attempt of a job. `outcome` is done, skipped or failed."""

    time: str
    kind: str
    subject: str
    outcome: str
    message: str


class JobFailure(Record):
    """A job whose last attempt failed. `next_try` is None for a dead letter."""

    id: int
    kind: str
    subject: str
    tries: int
    error: str
    next_try: str | None


class WorkerStatus(Record):
    """Job counts and model usage.

    `pending` counts the jobs that will be attempted, and `stuck` those that have waited for days.
    `failed` counts the jobs whose last attempt failed, including the `dead` letters.
    """

    backend: str
    pending: int
    failed: int
    dead: int
    stuck: int
    last_run: str | None
    calls_today: int
    daily_calls: int
    proposals: int
    failures: list[JobFailure]


def get_worker_status(vault: Vault) -> WorkerStatus:
    """Return the job counts, the failed jobs and today's model usage."""

    state = job_queue.read_queue_state(vault)
    failures = [_describe_failure(job) for job in state.jobs if job.error]
    dead_count = sum(job.is_dead for job in state.jobs)
    return WorkerStatus(
        backend=vault.get_setting("model.backend"),
        pending=len(state.jobs) - dead_count,
        failed=len(failures),
        dead=dead_count,
        stuck=state.stuck_count,
        last_run=_format_local_time(state.last_run) if state.last_run else None,
        calls_today=quota.get_call_count(),
        daily_calls=vault.get_setting("model.daily_calls"),
        proposals=len(proposals.list_proposal_ids(vault)),
        failures=failures,
    )


def get_log_path(vault: Vault) -> str:
    return job_queue.get_worker_path(vault, "log")


def log_event(vault: Vault, kind: str, subject: str, outcome: str, message: str) -> JobEvent:
    """Append an event with the current time to the worker's log, and return it."""
    event = JobEvent(_format_local_time(time.time()), kind, subject, outcome, message)
    logs.append_line(get_log_path(vault), json.dumps(event.as_dict()), _MAX_LOG_BYTES)
    return event


def read_worker_log(vault: Vault, limit: int = 20) -> list[JobEvent]:
    """Return the last `limit` job attempts, oldest first."""
    return [
        JobEvent.from_dict(fields) for fields in logs.read_json_lines(get_log_path(vault))[-limit:]
    ]


def retry_jobs(vault: Vault, job: int | None = None) -> list[JobFailure]:
    """Make the failed job with the id `job`, or all, due now with a reset failure count."""
    return _update_failed_jobs(vault, job, WorkerQueue.retry_job)


def drop_jobs(vault: Vault, job: int | None = None) -> list[JobFailure]:
    """Delete the failed job with the id `job`, or all failed jobs."""
    return _update_failed_jobs(vault, job, WorkerQueue.delete_job)


def _update_failed_jobs(
    vault: Vault, job_id: int | None, update: Callable[[WorkerQueue, Job], None]
) -> list[JobFailure]:
    with WorkerQueue(vault) as connection:
        jobs = [job for job in connection.list_jobs() if job.error and job_id in (None, job.id)]
        if job_id and not jobs:
            raise NotFoundError(f"no failed job has the id {job_id}; see `awiki worker status`")
        for job in jobs:
            update(connection, job)
    return [_describe_failure(job) for job in jobs]


def _describe_failure(job: Job) -> JobFailure:
    next_try = None if job.is_dead else _format_local_time(max(job.due_at, time.time()))
    return JobFailure(job.id, job.kind, job.subject, job.failure_count, job.error, next_try)


def _format_local_time(timestamp: float) -> str:
    return dates.format_local(dates.ISO_SECONDS, timestamp)


def purge_worker_state(vault: Vault, paths: list[str]) -> None:
    """Delete the jobs and proposals that refer to `paths`, and the log, which may quote them."""
    if not os.path.exists(job_queue.get_worker_path(vault, "")):
        return
    proposals.delete_proposals_for_paths(vault, paths)
    with WorkerQueue(vault) as connection:
        for job in connection.list_jobs():
            if job.subject in paths:
                connection.delete_job(job)
    Path(get_log_path(vault)).unlink(missing_ok=True)
