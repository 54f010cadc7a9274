"""Updating the index for the directories that changed."""

# An update that only deletes does not need the parser in `entries`.
__lazy_modules__ = ["awiki.index"]

import marshal
import os

from awiki.core import files, parallel
from awiki.core.errors import BusyError
from awiki.index import catalog, entries, privacy_tracker, scanner, tables
from awiki.markdown import conflict_copies, names
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection
    from typing import Any

    from awiki.index.entries import IndexEntry, SegmentCache
    from awiki.vault.vault import Vault

# The amount of text that can be indexed in about a third of a second.
_MAX_NONBLOCKING_BYTES = 3 << 20
# The fixed cost of indexing one note, as the equivalent amount of text.
_NOTE_OVERHEAD_BYTES = 2000
_MIN_BATCH_SIZE = 24
# The prefixes of the subdirectories that `Vault.cache_dir` has for the clients of a server.
_SERVED_CACHES = ("served", "topics-")
_SELECT_SEGMENT_CACHE = """
    SELECT value FROM pages JOIN note_cache ON page = pages.id AND name = 'segments' WHERE path = ?
"""
# Only a note whose text is in the index may have its headings and tags cached.
_INSERT_SEGMENT_CACHE = """
    INSERT OR REPLACE INTO note_cache SELECT id, 'segments', ? FROM pages
    WHERE path = ? AND EXISTS (SELECT 1 FROM parts WHERE page = pages.id)
"""


class IndexUpdateDeferredError(BusyError):
    """The update is too large for a non-blocking query to wait for."""


def update_index(
    db: Connection,
    root: str,
    vault_layout: layout.Layout,
    stale_directories: list[bytes],
    *,
    blocking: bool,
) -> None:
    """List `stale_directories` and their new subdirectories, and reindex the notes that differ.

    Unless `blocking`, raise IndexUpdateDeferredError if that exceeds `_MAX_NONBLOCKING_BYTES`.
    """
    vault = vault_layout.vault
    vault.policy.reload_state()
    listings: dict[str, scanner.DirectoryListing] = {}
    toggled_directories: list[str] = []
    outdated_paths: list[str] = []
    changed_paths: list[str] = []
    changed_bytes = 0
    indexed_directories = {path for (path,) in db.execute("SELECT path FROM directories")}
    # Parents come first, so that a listing can confirm that its subdirectories are not symlinks.
    pending_directories = sorted(set(stale_directories), reverse=True)
    queued_directories = indexed_directories.union(pending_directories)
    listed_directories: set[bytes] = set()
    while pending_directories:
        directory = pending_directories.pop()
        prefix = directory + b"/" if directory else b""
        stored_signatures, had_marker = _delete_directory_row(db, directory)
        is_real = directory in listed_directories or _is_real_directory(root, directory)
        listing = _index_directory(db, vault, directory) if is_real else None
        outdated_names = set(stored_signatures)
        if listing:
            listings[directory.decode()] = listing
            if directory in indexed_directories and had_marker != (
                scanner.MARKER_NAME in listing.other_files
            ):
                toggled_directories.append(directory.decode())
            changed_names = listing.list_changed_notes(stored_signatures)
            outdated_names -= listing.note_signatures.keys() - changed_names
            changed_paths += [(prefix + name).decode() for name in changed_names]
            changed_bytes += sum(listing.note_sizes[name] for name in changed_names)
            subdirectories = {prefix + name for name in listing.subdirectories}
            listed_directories |= subdirectories
            pending_directories += subdirectories - queued_directories
        outdated_paths += [(prefix + name).decode() for name in outdated_names]
        _check_update_size(changed_bytes, len(changed_paths) + len(outdated_paths), blocking)
    _add_subtrees(db, vault, toggled_directories, listings)
    toggled_directories += privacy_tracker.track_directories(vault, listings)
    reclassified_paths = _add_subtrees(db, vault, toggled_directories, listings)
    _check_update_size(changed_bytes, len(reclassified_paths), blocking)
    conflicted_paths, originals = privacy_tracker.track_conflict_copies(
        vault, listings, [*outdated_paths, *changed_paths, *reclassified_paths]
    )
    extra_paths = sorted((reclassified_paths | conflicted_paths).difference(changed_paths))
    if outdated_paths or changed_paths or extra_paths:
        _NoteIndexer(db, root, vault_layout, originals).reindex_notes(
            outdated_paths + extra_paths, changed_paths + extra_paths
        )
    # The state describes the whole vault, of which the index of a topic scope has only a part.
    if not vault.policy.topic_scope:
        vault.policy.state.save_changes()


def _check_update_size(changed_bytes: int, note_count: int, blocking: bool) -> None:
    if changed_bytes + note_count * _NOTE_OVERHEAD_BYTES > _MAX_NONBLOCKING_BYTES and not blocking:
        raise IndexUpdateDeferredError("the index is being built; try again")


def _add_subtrees(
    db: Connection,
    vault: Vault,
    directories: list[str],
    listings: dict[str, scanner.DirectoryListing],
) -> set[str]:
    """Add `directories` and those below them to `listings`, and return their indexed notes."""
    note_paths: set[str] = set()
    query = "SELECT path, notes FROM directories"
    for encoded_path, note_names in db.execute(query) if directories else ():
        path = encoded_path.decode()
        if any(names.is_within(path, directory) for directory in directories):
            if path not in listings:
                listings[path] = _list_directory(vault, encoded_path)
            note_paths.update(
                f"{path}/{name.decode()}".lstrip("/") for name in scanner.split_names(note_names)
            )
    return note_paths


class _NoteIndexer:
    """Replaces the rows of notes, and propagates privacy from pages to their sources.

    `originals` maps each conflict copy to its original.
    """

    def __init__(
        self, db: Connection, root: str, vault_layout: layout.Layout, originals: dict[str, str]
    ) -> None:
        self._db = db
        self._root = root
        self._layout = vault_layout
        self._originals = originals
        self._formerly_private_paths: set[str] = set()
        self._detached_pages: dict[str, tables.DetachedPage] = {}
        self._old_segment_caches: dict[str, SegmentCache] = {}
        self._segment_caches: dict[str, SegmentCache] = {}

    def reindex_notes(self, outdated_paths: list[str], changed_paths: list[str]) -> None:
        """Delete the rows of `outdated_paths`, and insert rows for `changed_paths`."""
        affected_sources = self._list_private_sources(outdated_paths)
        old_kinds = catalog.get_indexed_kinds(self._db, set(outdated_paths))
        self._formerly_private_paths = {
            path for path, kind in old_kinds.items() if kind == layout.PRIVATE
        }
        public_paths = old_kinds.keys() - self._formerly_private_paths
        removed_public_paths = public_paths.difference(changed_paths)
        affected_sources |= privacy_tracker.track_trashed_pages(
            self._layout.vault, removed_public_paths
        )
        self._old_segment_caches = {
            path: marshal.loads(value)
            for path in public_paths - removed_public_paths
            for (value,) in self._db.execute(_SELECT_SEGMENT_CACHE, (path,))
        }
        self._detached_pages = tables.detach_pages(self._db, outdated_paths)
        private_paths = self._insert_notes(changed_paths)
        tables.delete_chunks(self._db, self._detached_pages.values())
        new_private_paths = set(private_paths) - self._formerly_private_paths
        if new_private_paths and (removed_public_paths or new_private_paths & public_paths):
            _clear_served_indexes(self._layout.vault)
            tables.set_vacuum_pending(self._db, is_pending=True)
        affected_sources |= self._list_private_sources(private_paths)
        if affected_sources:
            privacy_tracker.track_sources(self._db, self._layout.vault)
            self._update_inherited_privacy(affected_sources)
        cache_rows = [(marshal.dumps(cache), path) for path, cache in self._segment_caches.items()]
        self._db.executemany(_INSERT_SEGMENT_CACHE, cache_rows)

    def _insert_notes(self, paths: list[str]) -> list[str]:
        """Insert the notes at `paths`, and return the paths of the private ones.

        Notes that can inherit privacy are inserted last, when the pages that cite them are
        known, because even deleted text would remain in the bytes of the index file.
        """
        page_paths: list[str] = []
        source_paths: list[str] = []
        for path in paths:
            can_inherit = self._layout.classify_path(path) in layout.PRIVACY_INHERITING_KINDS
            can_inherit = can_inherit or conflict_copies.is_conflict_copy(path)
            (source_paths if can_inherit else page_paths).append(path)
        private_paths: list[str] = []

        def insert_batch(batch: list[IndexEntry]) -> None:
            private_paths.extend(row[0] for row, _, _ in batch if row[1] == layout.PRIVATE)
            tables.insert_entries(
                self._db, list(map(self._inherit_privacy, batch)), self._detached_pages
            )

        # A conversation page is recognized by its type, so only after it was parsed.
        conversation_entries: list[IndexEntry] = []
        with map_in_batches(self._build_entry, page_paths) as batches:
            for batch in batches:
                conversation_entries += [
                    entry for entry in batch if _get_base_kind(entry) == layout.SESSION
                ]
                insert_batch([entry for entry in batch if _get_base_kind(entry) != layout.SESSION])
        privacy_tracker.track_sources(self._db, self._layout.vault)
        insert_batch(conversation_entries)
        with map_in_batches(self._build_entry, source_paths) as batches:
            for batch in batches:
                insert_batch(batch)
        return private_paths

    def _build_entry(self, path: str, *, has_private_citer: bool = False) -> IndexEntry:
        # In a forked process the updated cache is lost, and the next edit parses the whole note.
        segment_cache = self._old_segment_caches.pop(path, {})
        entry = entries.build_entry(
            self._root,
            self._layout,
            path,
            has_private_citer=has_private_citer,
            was_private=path in self._formerly_private_paths,
            defers_fts_rows=path in self._detached_pages,
            segment_cache=segment_cache,
        )
        if segment_cache:
            self._segment_caches[path] = segment_cache
        row, keys, _ = entry
        is_copy = path in self._originals or conflict_copies.is_conflict_copy(path)
        if is_copy and row[1] in layout.SEARCHABLE_KINDS:
            return (path, layout.EXCLUDED, *row[2:]), keys, []
        return entry

    def _has_private_citer(self, path: str) -> bool:
        """Return whether a private page cites `path` or its original, or did until deleted."""
        original = self._originals.get(path) or conflict_copies.get_original_path(path)
        return any(
            catalog.has_private_citer(self._db, candidate)
            or self._layout.vault.policy.is_private_path(candidate)
            for candidate in {path, original}
        )

    def _inherit_privacy(self, entry: IndexEntry) -> IndexEntry:
        """Return `entry`, or a replacement without text if a private page cites the note."""
        path, base_kind = entry[0][0], _get_base_kind(entry)
        if base_kind in layout.PRIVACY_INHERITING_KINDS and self._has_private_citer(path):
            return self._build_entry(path, has_private_citer=True)
        is_public_copy = base_kind != layout.PRIVATE and conflict_copies.is_conflict_copy(path)
        if is_public_copy and catalog.has_private_citer(self._db, path):
            # A marker note lists it, because its private original no longer exists.
            policy = self._layout.vault.policy
            policy.state.conflicted_notes.append(path)
            policy.clear_path_cache()
            return self._build_entry(path)
        return entry

    def _list_private_sources(self, paths: list[str]) -> set[str]:
        """Return the `sources` of those of `paths` that are indexed and private themselves."""
        query = "SELECT details FROM pages WHERE path = ? AND base_kind = ?"
        rows = (row for path in paths for row in self._db.execute(query, (path, layout.PRIVATE)))
        return {source for (details,) in rows for source in marshal.loads(details)[3]}

    def _update_inherited_privacy(self, sources: set[str]) -> None:
        """Reindex the notes that `sources` may name, and their copies, if their kind is stale."""
        kinds = (*layout.PRIVACY_INHERITING_KINDS, layout.PRIVATE)
        page_filters = [
            catalog.PageFilter().require_name(names.get_stem(source)) for source in sources
        ]
        pages = {
            page.path: page
            for page_filter in page_filters
            for page in catalog.list_pages(self._db, page_filter.require_values("base_kind", kinds))
        }
        copy_filter = catalog.PageFilter().exclude_values("base_kind", [layout.PRIVATE])
        copy_filter.require_values("kind", [layout.EXCLUDED, layout.PRIVATE])
        pages.update(
            (page.path, page)
            for page in catalog.list_pages(self._db, copy_filter)
            if conflict_copies.is_conflict_copy(page.path)
        )
        for page in pages.values():
            is_private = page.kind == layout.PRIVATE
            if page.base_kind != layout.PRIVATE and is_private == self._has_private_citer(
                page.path
            ):
                continue
            entry = self._inherit_privacy(self._build_entry(page.path))
            if (entry[0][1], _get_base_kind(entry)) != (page.kind, page.base_kind):
                tables.delete_chunks(self._db, tables.detach_pages(self._db, [page.path]).values())
                tables.insert_entries(self._db, [entry], {})
                if not is_private:
                    tables.set_vacuum_pending(self._db, is_pending=True)


def _clear_served_indexes(vault: Vault) -> None:
    """Truncate the indexes that a server keeps for `vault`, which may get no further request."""
    for directory, subdirectories, file_names in os.walk(vault.cache_dir):
        subdirectories[:] = [name for name in subdirectories if name.startswith(_SERVED_CACHES)]
        if directory != vault.cache_dir and "index.sqlite" in file_names:
            try:
                with files.FileLock(f"{directory}/index.lock", 0):
                    os.truncate(f"{directory}/index.sqlite", 0)
            except BusyError, OSError:
                # The server is updating it now, or the cache is read-only.
                continue


def _get_base_kind(entry: IndexEntry) -> str:
    _, _, *columns = entry[0]
    return str(columns[0])


def map_in_batches(function: Callable[[Any], Any], items: list[Any]) -> parallel.ParallelMap:
    """Apply `function` to `items`, in two processes if there are many. Iteration yields lists."""
    size = max(_MIN_BATCH_SIZE, len(items) // parallel.MAX_PARALLEL_TASKS + 1)
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    return parallel.ParallelMap(
        lambda batch: list(map(function, batch)), batches, fork=len(batches) > 2
    )


def _delete_directory_row(db: Connection, directory: bytes) -> tuple[dict[bytes, int], bool]:
    """Delete the row of `directory`. Return its signatures by note name, and if it had a marker."""
    query = "SELECT notes, note_signatures, other_files FROM directories WHERE path = ?"
    if not (row := db.execute(query, (directory,)).fetchone()):
        return {}, False
    db.execute("DELETE FROM directories WHERE path = ?", (directory,))
    signatures = dict(zip(scanner.split_names(row[0]), marshal.loads(row[1]), strict=True))
    return signatures, scanner.MARKER_NAME in scanner.split_names(row[2])


def _list_directory(vault: Vault, directory: bytes) -> scanner.DirectoryListing:
    """Return the entries of `directory` that exist for the caller of `vault`."""
    listing = scanner.DirectoryListing(os.fsencode(vault.root) + b"/" + directory)
    if scope := vault.policy.topic_scope:
        listing.apply_scope(scope, vault.root, directory.decode())
    return listing


def _is_real_directory(root: str, directory: bytes) -> bool:
    """Return whether `directory` exists and is not behind a symlink. It stats every ancestor."""
    absolute_path = os.fsencode(root) + b"/" + directory
    return os.path.isdir(absolute_path) and (
        os.path.realpath(absolute_path) == os.path.normpath(absolute_path)
    )


def _index_directory(db: Connection, vault: Vault, directory: bytes) -> scanner.DirectoryListing:
    """List `directory` and insert its row."""
    listing = _list_directory(vault, directory)
    row = (
        directory,
        listing.signature,
        b"/".join(listing.note_signatures),
        marshal.dumps(list(listing.note_signatures.values())),
        b"/".join(listing.other_files),
    )
    db.execute("INSERT INTO directories VALUES (?, ?, ?, ?, ?)", row)
    return listing
