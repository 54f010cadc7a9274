"""The schema of the index, and inserting and deleting the rows of one note."""

import marshal
import sqlite3
import sys

from awiki.core.errors import AwikiError
from awiki.index import tokenizer
from awiki.markdown import names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping

    from awiki.index.entries import Chunk, IndexEntry

# The former id, names and labels of a page of which only the chunks remain.
type DetachedPage = tuple[int, str, str]

# Increment this with any change to the tables, the parser or the text folding.
VERSION = 13
TOKENIZER = "porter ascii"
# Each title word is indexed a second time with this prefix, which folding removes from text. Its
# document frequency is then counted among titles only, even if every note's footer contains it.
_TITLE_PREFIX = "§"

# The first character of a value in `keys.key` is its namespace.
NAME_KEY, TAG_KEY, TOPIC_KEY, SOURCE_KEY = "n", "t", "p", "s"
# The key of every note that contains a Bases, Dataview or search query.
QUERY_KEY = "q"
# The note has a private span, whose links are not in the `links` table.
PRIVATE_SPAN_KEY = "v"
# Followed by the `author` of a rule or handoff that hooks inject for that person only.
PERSONAL_KEY = "o"
# These properties of an imported page name a host's memory file that has the page's whole text, or
# only its title. The keys are followed by the path of that file.
LOADED_PROPERTY, LISTED_PROPERTY = "loaded_from", "listed_in"
HOST_MEMORY_KEYS = {LOADED_PROPERTY: "h", LISTED_PROPERTY: "i"}

# In `note_cache.page`, this marks a value of `awiki.index.result_cache`. No page has this id.
WHOLE_VAULT_ID = 0

# `pages.kind` equals `base_kind`, or is `private` for a file that a private page cites.
# The pages that may have a `source*` property. SQLite uses a partial index only for a query that
# repeats its condition.
MAY_HAVE_SOURCE = (
    "(instr(details, CAST('source' AS BLOB)) OR problem != '' OR kind = 'private') = 1"
)
# `parts.text` omits what a reader cannot see; if there is any, `source_text` is the whole text.
# The three link tables are filled on demand by `awiki.index.link_table`.
_SCHEMA = f"""
CREATE TABLE meta (version TEXT);
CREATE TABLE directories (
    path BLOB PRIMARY KEY, signature INTEGER, notes BLOB, note_signatures BLOB, other_files BLOB
);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, kind TEXT, base_kind TEXT, title TEXT,
    topic TEXT, type TEXT, project TEXT, status TEXT, created TEXT, updated TEXT, problem TEXT,
    names TEXT, labels TEXT, details BLOB
);
CREATE INDEX opaque_pages ON pages (path) WHERE problem != '' OR kind = 'private';
CREATE INDEX source_pages ON pages (path) WHERE {MAY_HAVE_SOURCE};
CREATE INDEX canvas_pages ON pages (path) WHERE base_kind = 'canvas';
CREATE TABLE keys (key TEXT, page INTEGER, PRIMARY KEY (key, page)) WITHOUT ROWID;
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, page INTEGER, line INTEGER, headings BLOB, text TEXT, source_text TEXT
);
CREATE INDEX parts_by_page ON parts (page);
CREATE TABLE note_cache (page INTEGER, name TEXT, value BLOB, PRIMARY KEY (page, name));
CREATE TABLE link_queue (page INTEGER PRIMARY KEY);
CREATE TABLE link_sources (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, canvas_signature INTEGER, is_private INTEGER
);
CREATE INDEX canvases ON link_sources (path, canvas_signature) WHERE canvas_signature IS NOT NULL;
CREATE TABLE links (
    source INTEGER, position INTEGER, name_hash INTEGER,
    target TEXT, anchor TEXT, line INTEGER, text TEXT, PRIMARY KEY (source, position)
) WITHOUT ROWID;
CREATE INDEX links_by_name ON links (name_hash);
CREATE VIRTUAL TABLE words USING fts5 (
    names, labels, headings, body, subwords, content='', tokenize='{TOKENIZER}'
);
INSERT INTO words (words, rank) VALUES ('hashsize', 33554432)
"""
# A secure delete rewrites a segment's page for each word. For this many chunks, it is faster to
# delete them normally and then merge all segments, which also drops the deleted words.
_MIN_BULK_DELETE_CHUNKS, _MIN_BULK_DELETE_FRACTION = 50, 0.02
# Only the chunks that start before this line have the page's labels. These include the date of
# the last edit, which would otherwise change every chunk of a long note.
_MAX_LABELLED_LINE = 5000
_FTS_COLUMNS = "rowid, names, labels, headings, body, subwords"


def _format_version(layout_fingerprint: str) -> str:
    # The Python version determines the marshal format and the Unicode tables.
    return f"{VERSION} {sys.version_info[:2]} {layout_fingerprint!a}"


def has_current_version(db: sqlite3.Connection, layout_fingerprint: str) -> bool:
    """Return whether `db` was built by this `VERSION` and for `layout_fingerprint`."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'meta'").fetchone():
        return False
    rows = db.execute("SELECT version FROM meta").fetchall()
    return rows == [(_format_version(layout_fingerprint),)]


def create_tables(db: sqlite3.Connection, layout_fingerprint: str) -> None:
    if not db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]:
        raise AwikiError("this Python's SQLite lacks FTS5; install awiki with another Python")
    for statement in _SCHEMA.split(";"):
        db.execute(statement)
    _set_secure_delete(db, is_enabled=True)
    db.execute("INSERT INTO meta VALUES (?)", (_format_version(layout_fingerprint),))


def set_vacuum_pending(db: sqlite3.Connection, *, is_pending: bool) -> None:
    """Record whether the file must be rewritten, because a note in it has become private.

    `secure_delete` misses the copies of a row that SQLite leaves behind when it rebalances a table.
    """
    db.execute(f"PRAGMA user_version = {is_pending:d}")


def is_vacuum_pending(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0])


def _set_secure_delete(db: sqlite3.Connection, *, is_enabled: bool) -> None:
    # Without this option, which SQLite 3.42 added, deleted words stay until a segment merge.
    if sqlite3.sqlite_version_info >= (3, 42):
        db.execute(f"INSERT INTO words (words, rank) VALUES ('secure-delete', {is_enabled:d})")


def replace_surrogates(text: str) -> str:
    """Return `text` without the surrogates that invalid UTF-8 leaves, which SQLite rejects."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def build_source_key(source: str) -> str:
    """Return the value in `keys` for `source`, an item of a page's `sources` property."""
    return SOURCE_KEY + names.normalize_name(names.strip_md_suffix(source))


def _get_chunk_labels(labels: str, line: int) -> str:
    return labels if line < _MAX_LABELLED_LINE else ""


def build_fts_row(
    page_names: str, labels: str, line: int, headings: bytes, text: str
) -> tuple[bytes, ...]:
    """Return a chunk's row in `words`. That table is contentless, so a delete needs the row too."""
    heading_text = " ".join([heading for _, heading in marshal.loads(headings)])
    title = tokenizer.fold_text(page_names)
    body = tokenizer.fold_text(text)
    compounds = tokenizer.build_compound_terms(title + body)
    title += f" {_TITLE_PREFIX}".encode().join([b"", *dict.fromkeys(title.split())])
    subwords = tokenizer.split_camel_case(f"{page_names} {text}")
    return (
        title,
        *map(tokenizer.fold_text, (_get_chunk_labels(labels, line), heading_text)),
        body,
        b"%b %b" % (subwords, compounds),
    )


def build_title_expression(word: str) -> str:
    """Return the FTS expression that matches the folded `word` in a title, alias or file name."""
    return f'"{_TITLE_PREFIX}{word}"'


def insert_entries(
    db: sqlite3.Connection,
    entries: Iterable[IndexEntry],
    detached_pages: Mapping[str, DetachedPage],
) -> None:
    """Insert the rows of `entries`, and queue the notes for link extraction.

    An entry takes over the equal chunks of the item of `detached_pages` that has its path.
    """
    page_id = (db.execute("SELECT seq FROM sqlite_sequence").fetchone() or (0,))[0]
    chunk_id = db.execute("SELECT max(id) FROM parts").fetchone()[0] or 0
    page_rows, key_rows, chunk_rows, fts_sources = [], [], [], []
    for page_row, keys, chunks in entries:
        page_id += 1
        page_rows.append((page_id, *page_row))
        key_rows += [(key, page_id) for key in keys]
        page_names, labels = map(str, list(page_row)[-3:-1])
        if (old_page := detached_pages.get(page_row[0])) and old_page[1] == page_names:
            chunks = _reattach_chunks(db, old_page, page_id, labels, chunks)
        for chunk_row, fts_row in chunks:
            chunk_id += 1
            chunk_rows.append((chunk_id, page_id, *chunk_row))
            fts_sources.append((chunk_id, fts_row, page_names, labels, chunk_row))
    db.executemany(f"INSERT INTO pages VALUES (?{', ?' * 14})", page_rows)
    note_ids = [row[:1] for row in page_rows if not names.is_canvas(row[1])]
    db.executemany("INSERT INTO link_queue VALUES (?)", note_ids)
    db.executemany("INSERT INTO keys VALUES (?, ?)", key_rows)
    db.executemany(
        "INSERT INTO parts VALUES (?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))", chunk_rows
    )
    fts_rows = (
        (row_id, *(fts_row or build_fts_row(page_names, labels, row[0], row[1], row[2].decode())))
        for row_id, fts_row, page_names, labels, row in fts_sources
    )
    db.executemany(f"INSERT INTO words ({_FTS_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", fts_rows)


def _reattach_chunks(
    db: sqlite3.Connection, old_page: DetachedPage, page_id: int, labels: str, chunks: list[Chunk]
) -> list[Chunk]:
    """Move to `page_id` each chunk of `old_page` that is among `chunks`, and return the others.

    A moved chunk keeps its id, and with it its full-text row and its vectors. The order of a
    page's chunks is therefore `line, id`.
    """
    from hashlib import blake2b

    def compute_key(page_labels: str, line: int, headings: bytes, text: bytes) -> object:
        heading_texts = [heading for _, heading in marshal.loads(headings)]
        return blake2b(text).digest(), _get_chunk_labels(page_labels, line), *heading_texts

    old_page_id, _, old_labels = old_page
    ids_by_key: dict[object, list[int]] = {}
    query = "SELECT id, line, headings, CAST(text AS BLOB) FROM parts WHERE page = ?"
    for chunk_id, *columns in db.execute(query, (old_page_id,)):
        ids_by_key.setdefault(compute_key(old_labels, *columns), []).append(chunk_id)
    new_chunks, previous_position = [], (0, 0.0)
    for chunk in chunks:
        line, headings, text, source_text = chunk[0]
        chunk_ids = ids_by_key.get(compute_key(labels, line, headings, text))
        if chunk_ids and (line, chunk_ids[0]) > previous_position:
            previous_position = line, chunk_ids.pop(0)
            db.execute(
                "UPDATE parts SET page = ?, line = ?, headings = ?, source_text = CAST(? AS TEXT)"
                " WHERE id = ?",
                (page_id, line, headings, source_text, previous_position[1]),
            )
        else:
            previous_position = line, float("inf")
            new_chunks.append(chunk)
    return new_chunks


def detach_pages(db: sqlite3.Connection, paths: Iterable[str]) -> dict[str, DetachedPage]:
    """Delete the rows of the notes at `paths` except for their chunks, and return the pages.

    The caller must pass them to `delete_chunks` in the same transaction.
    """
    pages = {}
    query = "SELECT id, names, labels, details FROM pages WHERE path = ?"
    for path in paths:
        for page_id, page_names, labels, details in db.execute(query, (path,)).fetchall():
            pages[path] = page_id, page_names, labels
            key_rows = [(key, page_id) for key in marshal.loads(details)[0]]
            db.executemany("DELETE FROM keys WHERE key = ? AND page = ?", key_rows)
            for table in ("note_cache", "link_queue"):
                db.execute(f"DELETE FROM {table} WHERE page = ?", (page_id,))
            db.execute("DELETE FROM pages WHERE id = ?", (page_id,))
        delete_links(db, path)
    return pages


def delete_chunks(db: sqlite3.Connection, pages: Collection[DetachedPage]) -> None:
    """Delete the chunks that `pages` still have, and leave none of their words in the index."""
    count_query = "SELECT count(*) FROM parts INDEXED BY parts_by_page"
    chunk_count = sum(
        db.execute(f"{count_query} WHERE page = ?", page[:1]).fetchone()[0] for page in pages
    )
    is_bulk = chunk_count >= _MIN_BULK_DELETE_CHUNKS and (
        chunk_count >= _MIN_BULK_DELETE_FRACTION * db.execute(count_query).fetchone()[0]
    )
    if is_bulk:
        _set_secure_delete(db, is_enabled=False)
    for page_id, page_names, labels in pages:
        chunks = db.execute("SELECT id, line, headings, text FROM parts WHERE page = ?", (page_id,))
        db.executemany(
            f"INSERT INTO words (words, {_FTS_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)",
            ((chunk_id, *build_fts_row(page_names, labels, *row)) for chunk_id, *row in chunks),
        )
        db.execute("DELETE FROM parts WHERE page = ?", (page_id,))
    if is_bulk:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
        _set_secure_delete(db, is_enabled=True)


def delete_links(db: sqlite3.Connection, path: str) -> None:
    """Delete the stored links of the note or canvas at `path`."""
    db.execute(
        "DELETE FROM links WHERE source = (SELECT id FROM link_sources WHERE path = ?)", (path,)
    )
    db.execute("DELETE FROM link_sources WHERE path = ?", (path,))
