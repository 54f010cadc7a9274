"""Omitting from the scan the notes that the operating system reports as unchanged.

Only a process that serves many requests enables this. Each note is watched by inode, and each
directory is still compared by stat, so that no path to a note can bypass the watch.
"""

import os
import threading

from awiki.core import platform
from awiki.index import scanner


def enable_note_watcher(process_count: int) -> None:
    """Watch notes in this process, if that is possible. `process_count` processes do so."""
    scanner.set_row_filter(NoteWatcher(process_count).select_unverified_rows)


class NoteWatcher:
    """Remembers the rows of `directories` that matched the disk, until a file event arrives.

    `process_count` processes together use at most half of the user's watches.
    """

    def __init__(self, process_count: int) -> None:
        self._max_watch_count = platform.get_max_file_watches() // (2 * process_count)
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._watcher: platform.FileWatcher | None = None
        self._directories_by_watch: dict[int, tuple[bytes, ...]] = {}
        self._note_counts: dict[bytes, int] = {}
        # By absolute path: the directory's identity, and the hash of a row for each index.
        self._verified_rows: dict[bytes, tuple[tuple[int, ...], set[int]]] = {}

    def select_unverified_rows(
        self, root_prefix: bytes, rows: list[scanner.DirectoryRow]
    ) -> list[scanner.DirectoryRow]:
        """Return those of `rows`, of the vault at `root_prefix`, that must be scanned."""
        # A forked child would consume the events of its parent.
        if not self._max_watch_count or os.getpid() != self._process_id:
            return rows
        with self._lock:
            try:
                watcher = self._process_events()
            except OSError:
                return rows
            return [row for row in rows if not self._verify_row(watcher, root_prefix, row)]

    def _process_events(self) -> platform.FileWatcher:
        """Discard the rows that pending events concern, and return the open watcher."""
        watch_ids = self._watcher.read_events() if self._watcher else None
        if watch_ids is None or not self._watcher:
            self._verified_rows.clear()
            self._directories_by_watch.clear()
            self._note_counts.clear()
            if previous_watcher := self._watcher:
                self._watcher = None
                previous_watcher.close()
            self._watcher = platform.FileWatcher()
        for watch_id in watch_ids or ():
            for directory in self._directories_by_watch.pop(watch_id, ()):
                self._verified_rows.pop(directory, None)
        return self._watcher

    def _verify_row(
        self, watcher: platform.FileWatcher, root_prefix: bytes, row: scanner.DirectoryRow
    ) -> bool:
        """Return whether `row` matches the disk and all of its notes are watched."""
        directory = root_prefix + row[0]
        try:
            stat = os.stat(directory)
            identity = (stat.st_dev, stat.st_ino, *platform.compute_stat_signatures([stat]))
            verified_identity, row_hashes = self._verified_rows.get(directory, ((), set()))
            if identity != verified_identity:
                row_hashes = set()
            elif hash(row) in row_hashes:
                return True
            # The watches come first, so that an edit after the comparison has an event.
            if not self._watch_notes(watcher, directory, row):
                return False
        except OSError:
            return False
        if not scanner.is_unchanged(root_prefix, row, slice(None)):
            return False
        self._verified_rows[directory] = identity, {*row_hashes, hash(row)}
        return True

    def _watch_notes(
        self, watcher: platform.FileWatcher, directory: bytes, row: scanner.DirectoryRow
    ) -> bool:
        """Watch the notes of `row`. Return False if its file system or the limit forbids that."""
        note_names = scanner.split_names(row[2])
        # Watching a note again uses no further watch.
        new_count = len(note_names) - self._note_counts.get(directory, 0)
        is_over_limit = len(self._directories_by_watch) + new_count > self._max_watch_count
        if is_over_limit or not watcher.has_exact_events(directory):
            return False
        self._note_counts[directory] = len(note_names)
        for name in note_names:
            watch_id = watcher.add_watch(b"%b/%b" % (directory, name))
            directories = self._directories_by_watch.get(watch_id, ())
            if directory not in directories:
                self._directories_by_watch[watch_id] = (*directories, directory)
        return True
