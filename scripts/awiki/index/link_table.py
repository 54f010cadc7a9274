"""The links of every note and canvas, stored unresolved and indexed by source and by target name.

The table is filled on demand, so that a search never pays for parsing links: indexing a note
only queues it. For a private file, the table holds just the 16-bit hashes of the target names,
and the links are parsed from the file again when one of those hashes matches a query.
"""

import os
import time
import zlib
from itertools import groupby

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.index import catalog, database, entries, indexer, scanner, tables
from awiki.markdown import links, logseq, names
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from sqlite3 import Connection
    from typing import Any

    from awiki.vault.vault import Vault

# Target, anchor, line, and the link's full text. A vault has too many links for a record each.
type StoredLink = tuple[str, str, int, str]
type LinksBySource = dict[str, list[StoredLink]]

_NAME_HASH_MASK = 0xFFFF
_SELECT_QUEUE = "SELECT id, path, kind FROM link_queue CROSS JOIN pages ON pages.id = page"
_SELECT_CANVASES = (
    "SELECT path, canvas_signature FROM link_sources WHERE canvas_signature IS NOT NULL"
)
_LINK_COLUMNS = "path, is_private, target, anchor, line, text"
_SELECT_OUTGOING = f"SELECT {_LINK_COLUMNS} FROM link_sources LEFT JOIN links ON source = id"
_SELECT_PUBLIC_SOURCES = "SELECT id, path FROM link_sources WHERE NOT is_private ORDER BY id"
_SELECT_SOURCE_LINKS = (
    "SELECT target, anchor, line, text FROM links WHERE source = ? ORDER BY position"
)
_SELECT_INCOMING = f"""
    SELECT {_LINK_COLUMNS} FROM links CROSS JOIN link_sources ON id = source
    WHERE name_hash IN ({{}}) ORDER BY source, position
"""


def get_link_name(target: str) -> str:
    """Return the normalized base name of a link target or path, without any `.md` suffixes.

    A link can resolve to a file only if both have the same link name.
    """
    name = names.normalize_name(target).replace(logseq.NAMESPACE_SEPARATOR, "/").rpartition("/")[2]
    while name.endswith(".md"):
        name = name[:-3]
    return name


def _hash_link_name(link_name: str) -> int:
    return zlib.crc32(link_name.encode(errors="replace")) & _NAME_HASH_MASK


def _convert_links(parsed_links: list[links.Link]) -> list[StoredLink]:
    clean = tables.replace_surrogates
    return [
        (clean(link.target), clean(link.anchor), link.line, clean(link.source_text))
        for link in parsed_links
    ]


class LinkTable:
    """Queries on the links of `vault`, private files included. Create one per operation.

    Each query first parses the notes that are queued. `unreadable_canvases` lists the canvases
    whose links are unknown.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self.unreadable_canvases: list[str] = []
        # The files parsed by this instance. They override the table, which may be unwritable.
        self._parsed_links: LinksBySource = {}
        self._deleted_canvases: set[str] = set()
        self._update_canvases()

    def get_all_links(self) -> LinksBySource:
        """Return the links of every note and canvas, in text order. See `reduce_all_links`."""
        return self.reduce_all_links(dict)

    def reduce_all_links[T](
        self, reduce: Callable[[Iterator[tuple[str, list[StoredLink]]]], T]
    ) -> T:
        """Return `reduce` of each note's and canvas's path and links, read one file at a time.

        `reduce` may run more than once, so it must have no side effects. For a remote caller,
        private files in `raw/` may be omitted: every transcript is one, and would be parsed on
        each call.
        """
        raw_directory = self._vault.get_managed_path("raw")

        def list_unparsed_private_files(db: Connection) -> list[str]:
            return [
                path
                for (path,) in db.execute("SELECT path FROM link_sources WHERE is_private")
                if path not in self._parsed_links
                and path not in self._deleted_canvases
                and not (self._vault.policy.is_remote and names.is_within(path, raw_directory))
            ]

        def iterate_links(db: Connection) -> Iterator[tuple[str, list[StoredLink]]]:
            for source_id, path in db.execute(_SELECT_PUBLIC_SOURCES):
                if path not in self._parsed_links and path not in self._deleted_canvases:
                    yield path, db.execute(_SELECT_SOURCE_LINKS, (source_id,)).fetchall()
            yield from self._parsed_links.items()

        def reduce_or_list_pending(db: Connection) -> tuple[list[T], list[Any], list[str]]:
            queue = [row for row in db.execute(_SELECT_QUEUE) if row[1] not in self._parsed_links]
            private_paths = list_unparsed_private_files(db)
            results = [] if queue or private_paths else [reduce(iterate_links(db))]
            return results, queue, private_paths

        # Files are parsed outside the transaction, during which another process may queue more.
        while True:
            results, queue, private_paths = database.query_index(
                self._vault, reduce_or_list_pending
            )
            if results:
                return results[0]
            self._process_queue(queue)
            self._parse_files([path for path in private_paths if path not in self._parsed_links])

    def get_outgoing_links(self, sources: Iterable[str]) -> LinksBySource:
        """Return the links, in text order, of each of `sources` that is a note or canvas."""
        paths = set(map(tables.replace_surrogates, sources))
        query = f"{_SELECT_OUTGOING} WHERE path = ? ORDER BY position"
        stored_links, private_paths = self._query_links(
            lambda db: [row for path in paths for row in db.execute(query, (path,))]
        )
        self._parse_files(private_paths)
        return stored_links | {
            path: self._parsed_links[path] for path in paths & self._parsed_links.keys()
        }

    def find_links_by_name(self, link_names: set[str], *, include_private: bool) -> LinksBySource:
        """Return the links, in text order, whose target has one of `link_names`.

        Unless `include_private`, the result may omit private files, which are slower to query.
        """
        query = _SELECT_INCOMING.format(
            ", ".join(str(_hash_link_name(name)) for name in link_names)
        )
        stored_links, private_paths = self._query_links(lambda db: db.execute(query).fetchall())
        if include_private:
            self._parse_files(private_paths)
        return {
            source: matches
            for source, candidates in (stored_links | self._parsed_links).items()
            if (matches := [link for link in candidates if get_link_name(link[0]) in link_names])
        }

    def _query_links(
        self, select_rows: Callable[[Connection], list[Any]]
    ) -> tuple[LinksBySource, list[str]]:
        """Return the rows of `select_rows` by source, and the private sources, which have no text.

        Both exclude the files in `_parsed_links`, to which the queued notes are added first.
        """
        # The queue is read in the same transaction, since another process may reindex a note.
        queue, rows = database.query_index(
            self._vault, lambda db: (db.execute(_SELECT_QUEUE).fetchall(), select_rows(db))
        )
        self._process_queue([item for item in queue if item[1] not in self._parsed_links])
        stored_links: LinksBySource = {}
        private_paths = []
        for (path, is_private), group in groupby(rows, key=lambda row: row[:2]):
            if path in self._parsed_links or path in self._deleted_canvases:
                continue
            if is_private:
                private_paths.append(path)
            else:
                # The outer join gives one row of NULLs for a file without links.
                stored_links[path] = [row[2:] for row in group if row[2] is not None]
        return stored_links, private_paths

    def _parse_file(self, path: str) -> tuple[str, list[StoredLink] | None]:
        """Return `path` and its links, which are None for an unreadable canvas."""
        if not names.is_canvas(path):
            return path, _convert_links(entries.load_note(self._vault.root, path)[0].links)
        try:
            text = files.read_text(self._vault.resolve_path(path)) or ""
        except OSError, AwikiError:
            return path, None
        return path, _convert_links(links.parse_canvas_links(text))

    def _parse_files(self, paths: list[str]) -> None:
        with indexer.map_in_batches(self._parse_file, paths) as batches:
            for batch in batches:
                for path, file_links in batch:
                    self._parsed_links[path] = file_links or []
                    if file_links is None:
                        self.unreadable_canvases.append(path)

    def _process_queue(self, queue: list[tuple[int, str, str]]) -> None:
        """Parse and store the links of the notes in `queue`, each a page id, path and kind."""
        if not queue:
            return
        self._parse_files([path for _, path, _ in queue])

        def store_notes(db: Connection) -> None:
            # A note that was reindexed in the meantime has a new id, and stays in the queue.
            for page_id, path, kind in sorted(set(queue).intersection(db.execute(_SELECT_QUEUE))):
                self._insert_links(db, path, None, is_private=kind == layout.PRIVATE)
                db.execute("DELETE FROM link_queue WHERE page = ?", (page_id,))

        database.write_cache(self._vault, store_notes)

    def _update_canvases(self) -> None:
        """Parse and store the canvases that changed. The index's own scan stats only notes."""
        unindexed_paths, stored_signatures = database.query_index(
            self._vault,
            lambda db: (catalog.list_unindexed_files(db), dict(db.execute(_SELECT_CANVASES))),
        )
        canvas_paths = filter(names.is_canvas, unindexed_paths)
        signatures = {path: self._compute_canvas_signature(path) for path in canvas_paths}
        self._deleted_canvases = stored_signatures.keys() - signatures.keys()
        changed_paths = [
            path
            for path, signature in signatures.items()
            if signature == scanner.UNSTABLE_SIGNATURE or signature != stored_signatures.get(path)
        ]
        self._parse_files(changed_paths)
        cacheable_paths = [
            path
            for path in changed_paths
            if signatures[path] != scanner.UNSTABLE_SIGNATURE
            and path not in self.unreadable_canvases
        ]

        def store_canvases(db: Connection) -> None:
            vault_layout = layout.Layout(self._vault)
            for path in self._deleted_canvases:
                tables.delete_links(db, path)
            for path in cacheable_paths:
                # An archived canvas can inherit privacy later, without its signature changing.
                kind = vault_layout.classify_path(path)
                is_private = kind in (layout.PRIVATE, *layout.PRIVACY_INHERITING_KINDS)
                self._insert_links(db, path, signatures[path], is_private=is_private)

        if cacheable_paths or self._deleted_canvases:
            database.write_cache(self._vault, store_canvases)

    def _compute_canvas_signature(self, path: str) -> int:
        """Return the stat signature of `path`, or `UNSTABLE_SIGNATURE` if it must not be cached."""
        absolute_path = f"{self._vault.root}/{path}"
        try:
            stat = os.lstat(absolute_path)
        except OSError:
            return scanner.UNSTABLE_SIGNATURE
        # A symlink's target may be private, and changes without changing the symlink.
        if os.path.islink(absolute_path):
            return scanner.UNSTABLE_SIGNATURE
        return scanner.compute_stable_signature(stat, time.time_ns()) % scanner.SQLITE_INTEGER_LIMIT

    def _insert_links(
        self, db: Connection, path: str, canvas_signature: int | None, *, is_private: bool
    ) -> None:
        tables.delete_links(db, path)
        source_id = db.execute(
            "INSERT INTO link_sources VALUES (NULL, ?, ?, ?)", (path, canvas_signature, is_private)
        ).lastrowid
        db.executemany(
            "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    source_id,
                    position,
                    _hash_link_name(get_link_name(link[0])),
                    *((None,) * 4 if is_private else link),
                )
                for position, link in enumerate(self._parsed_links[path])
            ],
        )
