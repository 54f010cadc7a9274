"""Read-only access to the JSON Lines files and SQLite databases where hosts store conversations."""

import io
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, cast

from awiki.conversations.conversation import Conversation
from awiki.core import dates, files
from awiki.core.errors import FormatError
from awiki.core.record import Record

# The exceptions that a reader raises for a record with an unexpected structure.
MALFORMED_RECORD_ERRORS = (
    KeyError,
    TypeError,
    AttributeError,
    IndexError,
    ValueError,
    OverflowError,
)
_HEAD_BYTES = 1 << 16
_BUSY_TIMEOUT_SECONDS = 2.0


class HostSession(Record):
    """A conversation in a host's storage, before its turns are read.

    `signature` changes whenever the conversation does. `delegator_id` is the conversation that
    started this one as a subagent: "" if there is none, and None if the file must be read to tell.
    `created_time` sorts a fork after its parent, and is "" if the file must be read to tell.
    """

    path: str
    id: str
    signature: str
    modified_time: float
    delegator_id: str | None = ""
    created_time: str = ""


def resolve_subdirectory(home: str, name: str) -> str:
    """Return the directory `name` in a host's `home`. Users may configure it as `home` itself."""
    return home if os.path.basename(home) == name else os.path.join(home, name)


def list_children(directory: str) -> list[str]:
    """Return the sorted paths of the entries in `directory`, or [] if it is not a directory."""
    names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    return [os.path.join(directory, name) for name in names]


def walk_files(
    directory: str, max_depth: int, suffix: str | tuple[str, ...] = ".jsonl"
) -> Iterator[str]:
    """Yield the files with `suffix` in `directory` and up to `max_depth` levels below it."""
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except FileNotFoundError, NotADirectoryError:
        return
    except PermissionError:
        # The caller fails to read this path and reports it, and still syncs the other directories.
        yield directory
        return
    for entry in entries:
        if entry.name.endswith(suffix) and entry.is_file():
            yield entry.path
        elif max_depth and entry.is_dir():
            yield from walk_files(entry.path, max_depth - 1, suffix)


def get_jsonl_stem(path: str) -> str:
    return os.path.basename(path).partition(".json")[0]


def stat_session_file(path: str, session_id: str, delegator_id: str | None = "") -> HostSession:
    """Return the session in the file at `path`, with its mtime and size as the signature."""
    try:
        status = os.stat(path)
    except OSError:
        # The caller fails to read this file and reports it, and still syncs the other files.
        return HostSession(path, session_id, "", 0, delegator_id)
    signature = f"{status.st_mtime_ns} {status.st_size}"
    return HostSession(path, session_id, signature, status.st_mtime, delegator_id)


@contextmanager
def _open_file(path: str) -> Iterator[IO[bytes]]:
    """Open `path` for reading, and decompress it if it ends in `.zst`. Bad data is an OSError."""
    if not path.endswith(".zst"):
        with open(path, "rb") as file:
            yield file
        return
    # Deferred, because only Codex compresses transcripts, and not by default.
    from compression import zstd

    try:
        with zstd.open(path) as compressed_file:
            yield cast("IO[bytes]", compressed_file)
    except (zstd.ZstdError, EOFError) as error:
        raise OSError(f"cannot decompress the file: {error}") from None


def read_first_timestamp(path: str) -> str:
    """Return the first timestamp in the file at `path`, or "".

    This is its creation time even in a fork, whose first record is newer than the copied history.
    """
    with _open_file(path) as file:
        match = re.search(rb'"timestamp": ?"([\w:.,+ -]+)"', file.read(_HEAD_BYTES))
    seconds = dates.parse_iso_time(match[1].decode()) if match else 0
    return dates.format_utc_milliseconds(seconds) if seconds else ""


def read_first_record(path: str) -> dict[str, Any]:
    """Return the JSON object on the first line of the file at `path`, or {} if it is unreadable."""
    try:
        with _open_file(path) as file:
            record = json.loads(file.readline(files.MAX_FILE_BYTES))
    except OSError, ValueError, RecursionError:
        return {}
    return record if isinstance(record, dict) else {}


def read_records(
    path: str,
    conversation: Conversation,
    handler: Callable[[Any], None],
    skipped_prefixes: tuple[str, ...] = (),
) -> None:
    """Stream each record of the JSON Lines file at `path` to `handler`.

    An invalid record is skipped and added to the problems of `conversation`. Lines that start
    with one of `skipped_prefixes` are not parsed.
    """
    decode_json = json.JSONDecoder().raw_decode
    with (
        _open_file(path) as binary_file,
        io.TextIOWrapper(binary_file, encoding="utf-8-sig", errors="replace", newline="\n") as file,
    ):
        while line := file.readline(files.MAX_FILE_BYTES):
            if line.startswith(skipped_prefixes) or line.isspace():
                continue
            try:
                record = decode_json(line.lstrip())[0]
            except ValueError, RecursionError:
                conversation.add_problem("skipped a line that is truncated, too long or not JSON")
                continue
            dispatch_record(conversation, handler, record)


def dispatch_record(
    conversation: Conversation, handler: Callable[[Any], None], record: Any
) -> None:
    """Call `handler` with `record`. If it is malformed, add a problem to `conversation`."""
    try:
        handler(record)
    except MALFORMED_RECORD_ERRORS:
        conversation.add_problem("skipped a record with an unexpected structure")


def query_rows(database_path: str, query: str, *parameters: object) -> Iterator[dict[str, Any]]:
    """Yield the rows of `query` as dicts. A `database_path` that does not exist has no rows."""
    if not os.path.isfile(database_path):
        return
    # Deferred: most hosts use no database, and every session start runs a sync.
    import sqlite3

    quoted_path = re.sub("[%?#]", lambda match: f"%{ord(match[0]):02x}", database_path)
    try:
        uri = f"file:{quoted_path}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=_BUSY_TIMEOUT_SECONDS, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield from map(dict, connection.execute(query, parameters))
    except sqlite3.Error as error:
        raise FormatError(f"cannot read the database: {error}") from None


def list_tables(database_path: str) -> set[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return {row["name"] for row in query_rows(database_path, query)}
