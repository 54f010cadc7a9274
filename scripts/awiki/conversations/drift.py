"""Detecting that a host has changed how it stores conversations or loads hooks."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from awiki.conversations import discovery, sync_scope, sync_state
from awiki.conversations.discovery import SessionGroup
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.registry import READERS
from awiki.conversations.reports import SyncProblem
from awiki.core.errors import AwikiError
from awiki.hosts import hook_runs, hooks, registry
from awiki.hosts.host import ACTION_SWEEP, Host
from awiki.vault import settings
from awiki.vault.vault import Vault

# One turn may keep writing to the store for hours after the hook that preceded it.
_GRACE_SECONDS = 86_400
# Older data is not evidence, because hosts delete old transcripts and leave other files behind.
_RECENT_SECONDS = 14 * 86_400
# One conversation may be empty or pending by chance.
_MIN_CONVERSATION_COUNT = 3
_LISTING_ERRORS = (AwikiError, OSError, *host_storage.MALFORMED_RECORD_ERRORS)
_UPGRADE_HINT = "if its format has changed, upgrade awiki"

# The database or the directory that has the conversations, in each host's home.
_DATABASE_NAMES = {"opencode": "opencode.db", "hermes": "state.db"}
_STORE_DIRECTORIES = {
    "claude": "projects",
    "codex": "sessions",
    "pi": "sessions",
    "gemini": "tmp",
    "cursor": "projects",
    "qwen": "projects",
    "copilot": "session-state",
}
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".zst", ".gz", ".db", ".sqlite", ".pb")
_MIN_DATA_BYTES = 1024
_MAX_STORE_DEPTH = 5
# Hosts write these when they start, even if no conversation follows.
_STARTUP_FILE_NAMES = {"logs.json", "session.db", "mcp-cache.json", "mcps"}
# Hermes's `messages` also has the sessions of programs, which its reader omits on purpose.
_SKIPPED_TABLES = re.compile(r"messages(?:_fts.*)?")
_TIME_COLUMNS = ("time_created", "created_at", "timestamp")


def find_store_problems(vault: Vault) -> Iterator[SyncProblem]:
    """Yield a problem for each host whose store grows while nothing is stored in `vault`."""
    scope = sync_scope.SyncScope(vault.root)
    checkpoints = sync_state.SyncState.for_vault(vault).load_table(sync_state.CHECKPOINT_TABLE)
    for source in READERS:
        if not sync_scope.is_source_enabled(source, vault.get_setting("sources")):
            continue
        for home in sync_scope.list_homes(source):
            if not scope.is_home_in_scope(source, home):
                continue
            try:
                sessions = READERS[source].list_sessions(home)
                groups = discovery.group_sessions(source, home, sessions, checkpoints)
                groups.sort(key=lambda group: group.modified_time)
                problem = (
                    _find_unlisted_data(source, home, groups)
                    or _find_empty_conversations(source, groups, checkpoints)
                    or _find_pending_conversations(source, groups, checkpoints)
                )
            except _LISTING_ERRORS as error:
                cause = str(error).partition("; ")[0]
                message = f"{source}'s conversations cannot be listed: {cause}; {_UPGRADE_HINT}"
                problem = SyncProblem(source, home, message)
            if problem:
                yield problem


def _find_unlisted_data(source: str, home: str, groups: list[SessionGroup]) -> SyncProblem | None:
    """Report data in the store at `home` that is much newer than every one of `groups`."""
    newest_time = groups[-1].modified_time if groups else 0
    min_time = max(newest_time + _GRACE_SECONDS, time.time() - _RECENT_SECONDS)
    for path, write_time in _list_writes(source, home):
        if write_time > min_time:
            message = f"{source} has new data in which awiki finds no conversation"
            return SyncProblem(source, path, f"{message}; {_UPGRADE_HINT}")
    return None


def _list_writes(source: str, home: str) -> Iterator[tuple[str, float]]:
    """Yield the path and write time of everything in `home` that may hold conversations."""
    if source in _DATABASE_NAMES:
        path = os.path.join(home, _DATABASE_NAMES[source]) if os.path.isdir(home) else home
        yield from ((path, write_time) for write_time in _list_message_times(path))
        return
    directory = host_storage.resolve_subdirectory(home, _STORE_DIRECTORIES[source])
    for path in host_storage.walk_files(directory, _MAX_STORE_DEPTH, _DATA_SUFFIXES):
        if _STARTUP_FILE_NAMES.isdisjoint(path.removeprefix(directory).split(os.sep)):
            with contextlib.suppress(OSError):
                status = os.stat(path)
                if status.st_size >= _MIN_DATA_BYTES:
                    yield path, status.st_mtime


def _list_message_times(database_path: str) -> Iterator[float]:
    """Yield the newest time in each table of messages. The file's mtime changes on every start."""
    for table in host_storage.list_tables(database_path):
        if "message" not in table or _SKIPPED_TABLES.fullmatch(table) or not table.isidentifier():
            continue
        column_query = "SELECT name FROM pragma_table_info(?)"
        for column in host_storage.query_rows(database_path, column_query, table):
            if column["name"] in _TIME_COLUMNS:
                query = f'SELECT max({column["name"]}) AS value FROM "{table}"'
                [row] = host_storage.query_rows(database_path, query)
                if isinstance(value := row["value"], int | float):
                    # A value that is too large for seconds is in milliseconds.
                    yield value / 1000 if value > 1e11 else value


def _find_empty_conversations(
    source: str, groups: list[SessionGroup], checkpoints: dict[str, Any]
) -> SyncProblem | None:
    """Report the `groups` that yielded no turns: the unreadable ones, or the latest if all are."""
    outcomes = [
        (group.path, checkpoints[group.key]["outcome"])
        for group in groups
        if group.key in checkpoints
    ]
    paths = [path for path, outcome in outcomes if outcome == sync_state.UNREADABLE]
    stored_indexes = [
        index for index, (_, outcome) in enumerate(outcomes) if outcome == sync_state.STORED
    ]
    latest_outcomes = outcomes[stored_indexes[-1] :] if stored_indexes else outcomes
    empty_paths = [path for path, outcome in latest_outcomes if outcome == sync_state.EMPTY]
    if not stored_indexes or len(empty_paths) >= _MIN_CONVERSATION_COUNT:
        paths += empty_paths
    if not paths:
        return None
    message = f"{len(paths)} of {source}'s conversations yielded no turns"
    return SyncProblem(source, paths[-1], f"{message}; {_UPGRADE_HINT}")


def _find_pending_conversations(
    source: str, groups: list[SessionGroup], checkpoints: dict[str, Any]
) -> SyncProblem | None:
    """Report the `groups` that the sweep hook should have stored when a later one started."""
    has_run, run_time = hook_runs.read_marker(source)
    if not (groups and has_run and settings.get_machine_setting("sync.enabled")):
        return None
    max_time = min(run_time, groups[-1].modified_time) - _GRACE_SECONDS
    paths = [
        group.path
        for group in groups
        if group.modified_time < max_time and group.key not in checkpoints
    ]
    if len(paths) < _MIN_CONVERSATION_COUNT:
        return None
    if ACTION_SWEEP not in hooks.get_hook_status(registry.get_host(source)).parts:
        return None
    message = f"{len(paths)} of {source}'s finished conversations were never stored"
    return SyncProblem(source, paths[-1], f"{message}; run `awiki sync`, which reports the cause")


def has_conversation_without_hook_run(host: Host, has_prompt_hook: bool) -> bool:
    """Return whether `host` had a conversation in which its installed hooks should have run.

    Without a prompt hook, a hook first runs when a conversation ends.
    """
    has_run, marker_time = hook_runs.read_marker(host.name)
    # Another hook file, such as a project's, applies to only some of the conversations.
    if not marker_time or host.hooks_path != registry.get_host(host.name).hooks_path:
        return False
    min_time = marker_time + (_GRACE_SECONDS if has_run or not has_prompt_hook else 0)
    homes = [host.home] if host.name == "hermes" else sync_scope.list_homes(host.name)
    try:
        return any(
            min_time < session.modified_time <= time.time()
            for home in homes
            for session in READERS[host.name].list_sessions(home)
        )
    except _LISTING_ERRORS:
        # `find_store_problems` reports this.
        return False
