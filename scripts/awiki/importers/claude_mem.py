"""claude-mem's database. A model wrote its rows, so each session's rows become a conversation."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from awiki.conversations.conversation import ASSISTANT, FILE, USER, Conversation
from awiki.conversations.readers import host_storage
from awiki.core import app_directories, dates, project_registry
from awiki.hosts import registry
from awiki.importers import claude_memory
from awiki.importers.records import Chat, Damage, Item, Store
from awiki.vault import settings

type _Row = dict[str, Any]

DATABASE_NAME = "claude-mem.db"
_DIRECTORY_VARIABLE = "CLAUDE_MEM_DATA_DIR"
_OBSERVATIONS, _SUMMARIES, _PROMPTS = "observations", "session_summaries", "user_prompts"
_SUMMARY_COLUMNS = ("investigated", "learned", "completed", "next_steps", "notes")
_BUSY_TIMEOUT_SECONDS = 10


def get_data_directory(default_directory: str) -> str:
    """Return `default_directory`, unless the environment or its settings file names another."""
    try:
        stored = json.loads(Path(default_directory, "settings.json").read_bytes())
        configured = stored.get(_DIRECTORY_VARIABLE) or stored["env"][_DIRECTORY_VARIABLE]
    except (OSError, *host_storage.MALFORMED_RECORD_ERRORS):
        configured = ""
    directory = os.environ.get(_DIRECTORY_VARIABLE) or str(configured) or default_directory
    return app_directories.expand_path(directory)


def find_stores(path: str) -> list[Store]:
    """Return the store at `path`, which is the database or its directory, if there is one."""
    if os.path.isdir(path):
        path = os.path.join(path, DATABASE_NAME)
    if not os.path.isfile(path):
        return []
    # A damaged database with the usual name is a store, so that the damage is reported.
    if os.path.basename(path) != DATABASE_NAME:
        with open(path, "rb") as file:
            is_database = file.read(15) == b"SQLite format 3"
        if not is_database or not {_OBSERVATIONS, "sdk_sessions"} <= host_storage.list_tables(path):
            return []
    return [Store("claude-mem", "claude-mem database", path, lambda: _read_items(path), "claude")]


def _read_items(path: str) -> Iterator[Item]:
    uri = f"{Path(path).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, timeout=_BUSY_TIMEOUT_SECONDS, uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = lambda data: data.decode(errors="replace")
            yield from _read_sessions(db, path)
    except sqlite3.Error as error:
        yield Damage(path, f"cannot read the database: {error}")


def _read_sessions(db: sqlite3.Connection, path: str) -> Iterator[Item]:
    """Yield the sessions of `db`, with the text of only one in memory at a time."""
    tables = {row["name"] for row in db.execute("SELECT name FROM sqlite_master")}
    session_rows = db.execute("SELECT * FROM sdk_sessions") if "sdk_sessions" in tables else ()
    sessions_by_id: dict[str, _Row] = {}
    for session in map(dict, session_rows):
        for column in ("memory_session_id", "sdk_session_id", "content_session_id"):
            sessions_by_id[str(session.get(column))] = session
    sessions_by_id.pop("None", None)
    row_ids: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for table in filter(tables.__contains__, (_PROMPTS, _OBSERVATIONS, _SUMMARIES)):
        # Migrations have renamed the column, which is the first that ends in `session_id`.
        columns = [row["name"] for row in db.execute(f"PRAGMA table_info({table})")]
        column = next((f'"{name}"' for name in columns if name.endswith("_session_id")), "NULL")
        for row_id, key in db.execute(f"SELECT rowid, {column} FROM {table} ORDER BY rowid"):
            session_id = sessions_by_id.get(str(key), {}).get("content_session_id") or key
            row_ids[str(session_id or f"{table}-{row_id}")].append((table, row_id))
    locator = _ProjectLocator()
    for session_id, references in row_ids.items():
        rows = []
        for table, row_id in references:
            try:
                row = db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (row_id,)).fetchone()
            except sqlite3.DatabaseError as error:
                yield Damage(f"{path}, {table} {row_id}", str(error))
            else:
                rows += [{**dict(row), "table": table}] if row else []
        session = sessions_by_id.get(session_id, {})
        yield from _build_chats(session_id, session, rows, locator)


def _get_row_time(row: _Row) -> float:
    milliseconds = row.get("created_at_epoch") or row.get("started_at_epoch")
    if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14:
        return milliseconds / 1000
    return dates.parse_iso_time(str(row.get("created_at") or row.get("started_at") or ""))


def _parse_list(value: object) -> list[str]:
    """Return the items of a JSON array. Any other text, such as a bare path, is one item."""
    try:
        items = json.loads(str(value or "[]"))
    except ValueError, RecursionError:
        items = value
    return [str(item) for item in (items if isinstance(items, list) else [items]) if item]


def _build_chats(
    session_id: str, session: _Row, rows: list[_Row], locator: _ProjectLocator
) -> Iterator[Chat]:
    """Yield the conversation of `rows`, and a private one with those of the type `sensitive`."""
    rows.sort(key=_get_row_time)
    labels = (row.get(k) for k in ("merged_into_project", "project") for row in (*rows, session))
    project_names = list(dict.fromkeys(map(str, filter(None, labels))))
    for is_private in (False, True):
        selected_rows = [row for row in rows if (row.get("type") == "sensitive") == is_private]
        if not selected_rows:
            continue
        conversation = Conversation("claude-mem", session_id + "-sensitive" * is_private)
        for name in project_names:
            for directory in locator.list_directories(name):
                conversation.add_directory(directory)
        if not is_private and not any(row["table"] == _PROMPTS for row in rows):
            conversation.time = dates.format_utc_milliseconds(_get_row_time(rows[0]))
            conversation.add_turn(USER, str(session.get("user_prompt") or ""))
        for row in selected_rows:
            if seconds := _get_row_time(row) or _get_row_time(session):
                conversation.time = dates.format_utc_milliseconds(seconds)
            _add_row(row, conversation)
        titles = (row.get(column) for column in ("request", "title") for row in selected_rows)
        conversation.title = str(next(filter(None, titles), ""))
        is_excluded = any(map(locator.is_name_excluded, project_names))
        yield Chat(conversation, "".join(project_names[:1]), is_private, is_excluded)


def _add_row(row: _Row, conversation: Conversation) -> None:
    if row["table"] == _PROMPTS:
        conversation.add_turn(USER, str(row.get("prompt_text") or ""))
        return
    if row["table"] == _SUMMARIES:
        paragraphs = [
            f"{column.replace('_', ' ').capitalize()}: {row[column]}"
            for column in ("request", *_SUMMARY_COLUMNS)
            if row.get(column)
        ]
    else:
        heading = ": ".join(str(row[column]) for column in ("type", "title") if row.get(column))
        facts = "\n".join(f"- {fact}" for fact in _parse_list(row.get("facts")))
        concepts = ", ".join(_parse_list(row.get("concepts")))
        texts = (heading, *map(row.get, ("subtitle", "narrative", "text")), facts)
        paragraphs = [*map(str, filter(None, texts)), concepts and f"Concepts: {concepts}"]
    if files_read := ", ".join(_parse_list(row.get("files_read"))):
        paragraphs.append(f"Files read: {files_read}")
    conversation.add_turn(ASSISTANT, "\n\n".join(filter(None, paragraphs)))
    for path in _parse_list(row.get("files_modified") or row.get("files_edited")):
        conversation.add_turn(FILE, path)


class _ProjectLocator:
    """Finds the directories of a project, which the database records only by name."""

    def __init__(self) -> None:
        self._exclusion_rules = settings.get_machine_setting("sync.exclude")
        self._directories_by_name: dict[str, list[str]] = defaultdict(list)
        for project in project_registry.list_projects():
            for path in project.checkouts:
                self._directories_by_name[os.path.basename(path)].append(path)
        projects_directory = os.path.join(registry.get_host("claude").home, "projects")
        for project_directory in host_storage.list_children(projects_directory):
            for path in claude_memory.list_working_directories(project_directory):
                self._directories_by_name[os.path.basename(path)].append(path)

    def list_directories(self, name: str) -> list[str]:
        """Return the known directories called `name`. A worktree's name is `PROJECT/WORKTREE`."""
        return [
            path for part in name.split("/") for path in self._directories_by_name.get(part, ())
        ]

    def is_name_excluded(self, name: str) -> bool:
        """Return whether the last segment of a `sync.exclude` rule matches the project `name`."""
        patterns = (
            os.path.basename(rule.removesuffix("/**").removesuffix("/*").rstrip("/"))
            for rule in self._exclusion_rules
        )
        return any(fnmatch(name.partition("/")[0], pattern) for pattern in patterns)
