"""Detecting changed files with one stat per directory and per note, without reading any."""

import marshal
import os
import time

from awiki.core import parallel, platform
from awiki.markdown import names
from awiki.vault.access_policy import DIRECTORY_MARKER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection

    from awiki.vault.topic_scope import TopicScope

# A row of `directories`: path, stat signature, note names, marshalled note signatures.
type DirectoryRow = tuple[bytes, int, bytes, bytes]
type _RowFilter = Callable[[bytes, list[DirectoryRow]], list[DirectoryRow]]

# The size of the signatures of about 500 notes. For fewer, a fork costs more than it saves.
_SLICE_BYTES = 7_500
_MAX_SLICES = 4
_MAX_TASKS = 64
_NANOSECONDS_PER_SECOND = 1_000_000_000
# The signature of a file that was modified too recently to be trusted. It never matches.
UNSTABLE_SIGNATURE = 0
_UNREADABLE_SIGNATURE = 1
SQLITE_INTEGER_LIMIT = 1 << 63
# Listed among `other_files`, because a marker is neither a page nor counted as one.
MARKER_NAME = DIRECTORY_MARKER.encode()
_row_filter: _RowFilter | None = None


def set_row_filter(row_filter: _RowFilter | None) -> None:
    """Make each scan in this process compare only `row_filter(root_prefix, rows)`."""
    global _row_filter
    _row_filter = row_filter


def start_scan(db: Connection, root: str) -> parallel.ParallelMap:
    """Start comparing `root` with `db`. Iteration yields lists of stale directories."""
    rows = db.execute("SELECT path, signature, notes, note_signatures FROM directories").fetchall()
    root_prefix = os.fsencode(root) + b"/"
    if _row_filter:
        rows = _row_filter(root_prefix, rows)
    # A large directory is scanned in slices, so that both processes finish at the same time.
    slices = [
        (row, slice(start, None, step))
        for row in rows
        for step in [min(len(row[3]) // _SLICE_BYTES + 1, _MAX_SLICES)]
        for start in range(step)
    ]
    slices.sort(key=lambda item: -len(item[0][3]))
    return parallel.ParallelMap(
        lambda task: [row[0] for row, span in task if not is_unchanged(root_prefix, row, span)],
        [slices[start::_MAX_TASKS] for start in range(min(_MAX_TASKS, len(slices)))],
        fork=sum(len(row[3]) for row in rows) > _SLICE_BYTES,
    )


def is_unchanged(root_prefix: bytes, row: DirectoryRow, span: slice) -> bool:
    """Return whether the directory `row` and its notes in `span` match their stored signatures.

    The directory is not listed: adding or removing an entry changes its own signature.
    """
    path, stored_signature, note_names, stored_note_signatures = row
    directory = root_prefix + path
    try:
        stats = platform.lstat_entries(directory, (b".", *split_names(note_names)[span]))
    except OSError as error:
        is_unreadable = isinstance(error, PermissionError) and error.filename == directory
        return is_unreadable and stored_signature == _UNREADABLE_SIGNATURE
    signature, *note_signatures = platform.compute_stat_signatures(stats)
    return (
        signature % SQLITE_INTEGER_LIMIT == stored_signature
        and note_signatures == marshal.loads(stored_note_signatures)[span]
    )


def split_names(joined_names: bytes) -> list[bytes]:
    """Split a column of `directories` that holds file names joined by `/`."""
    return joined_names.split(b"/") if joined_names else []


def compute_stable_signature(stat: os.stat_result, now_ns: int) -> int:
    """Return the signature of `stat`, or `UNSTABLE_SIGNATURE` within one clock tick of `now_ns`.

    A second edit within the same tick of the file system's clock would not change the signature.
    """
    change_time_ns = platform.get_change_time_ns(stat)
    has_subsecond_times = change_time_ns % _NANOSECONDS_PER_SECOND
    tick_ns = _NANOSECONDS_PER_SECOND // 50 if has_subsecond_times else 2 * _NANOSECONDS_PER_SECOND
    if abs(now_ns - change_time_ns) < tick_ns:
        return UNSTABLE_SIGNATURE
    return platform.compute_stat_signatures([stat])[0]


class DirectoryListing:
    """The current entries of the directory `path`. Skips dot files and never follows symlinks."""

    def __init__(self, path: bytes) -> None:
        self.note_signatures: dict[bytes, int] = {}
        self.note_sizes: dict[bytes, int] = {}
        self.other_files: list[bytes] = []
        self.subdirectories: list[bytes] = []
        self.inode = 0
        now_ns = time.time_ns()
        try:
            stat = os.stat(path)
            self.inode = stat.st_ino
            self.signature = compute_stable_signature(stat, now_ns) % SQLITE_INTEGER_LIMIT
            if not platform.has_reliable_directory_time(stat):
                self.signature = UNSTABLE_SIGNATURE
            with os.scandir(path) as entries:
                for entry in entries:
                    self._add_entry(entry, now_ns)
        except OSError:
            self.signature = _UNREADABLE_SIGNATURE

    def _add_entry(self, entry: os.DirEntry[bytes], now_ns: int) -> None:
        name = entry.name
        if name.startswith(b"."):
            # Before macOS 14, iCloud replaced an evicted `Plan.md` with `.Plan.md.icloud`.
            if name.endswith(b".icloud"):
                self.other_files.append(name[1:].removesuffix(b".icloud"))
        elif not _is_valid_utf8(name):
            return
        elif entry.is_dir(follow_symlinks=False) and not entry.is_junction():
            self.subdirectories.append(name)
        elif name == MARKER_NAME:
            self.other_files.append(name)
        elif (names.is_note(text := name.decode()) or names.is_canvas(text)) and entry.is_file(
            follow_symlinks=False
        ):
            try:
                stat = platform.lstat_entry(entry)
            except OSError:
                return
            self.note_signatures[name] = compute_stable_signature(stat, now_ns)
            self.note_sizes[name] = stat.st_size
        else:
            self.other_files.append(name)

    def apply_scope(self, scope: TopicScope, root: str, directory: str) -> None:
        """Remove the symlinks, and the entries outside `scope`. This listing is of `directory`."""

        def get_path(name: bytes) -> str:
            return f"{directory}/{name.decode(errors='replace')}".removeprefix("/")

        for name in [name for name in self.note_sizes if not scope.has_file(get_path(name))]:
            del self.note_sizes[name], self.note_signatures[name]
        self.other_files = [
            name
            for name in self.other_files
            if scope.has_file(path := get_path(name)) and not os.path.islink(f"{root}/{path}")
        ]
        self.subdirectories = [
            name for name in self.subdirectories if scope.can_contain_files(get_path(name))
        ]

    def list_changed_notes(self, stored_signatures: dict[bytes, int]) -> list[bytes]:
        """Return the notes that are new or differ from `stored_signatures`, or are unstable."""
        return [
            name
            for name, signature in self.note_signatures.items()
            if stored_signatures.get(name) != signature or signature == UNSTABLE_SIGNATURE
        ]


def _is_valid_utf8(name: bytes) -> bool:
    return name.decode(errors="ignore").encode() == name
