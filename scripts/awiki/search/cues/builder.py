"""Filling the cue tables of the index. Triggers on `pages` record which pages need it."""

import marshal
import time

from awiki.core import files, process
from awiki.core.errors import BusyError
from awiki.index import catalog, database
from awiki.search import candidates, prompt_context
from awiki.search.cues import extraction, table, terms
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from awiki.search.cues.page_cues import PageCues
    from awiki.vault.vault import Vault

_TABLES = ("cue_meta", "cue_queue", "cue_pages", "cue_keys")
_TRIGGERS = ("queue_cues", "delete_cues")
_SCHEMA = (
    "CREATE TABLE cue_meta (fingerprint TEXT, page_filter TEXT)",
    "INSERT INTO cue_meta VALUES ('', '')",
    "CREATE TABLE cue_queue (page INTEGER PRIMARY KEY)",
    "CREATE TABLE cue_pages (page INTEGER PRIMARY KEY, cues BLOB)",
    """CREATE TABLE cue_keys (
        key INTEGER, scope TEXT, page INTEGER, bits INTEGER, PRIMARY KEY (key, scope, page DESC)
    ) WITHOUT ROWID""",
    "CREATE INDEX cue_keys_by_page ON cue_keys (page)",
    f"""CREATE TRIGGER queue_cues AFTER INSERT ON pages
    WHEN new.kind = '{layout.NOTE}' AND new.type NOT IN ('{candidates.DAILY_LOG}', 'handoff') BEGIN
        INSERT INTO cue_queue VALUES (new.id);
    END""",
    """CREATE TRIGGER delete_cues AFTER DELETE ON pages BEGIN
        DELETE FROM cue_queue WHERE page = old.id;
        DELETE FROM cue_pages WHERE page = old.id;
        DELETE FROM cue_keys WHERE page = old.id;
    END""",
)
_BATCH_SECONDS = 0.15
# Lets a process that polls the index lock acquire it between two batches.
_BATCH_PAUSE_SECONDS = 0.02


def update_cues(vault: Vault, *, blocking: bool) -> None:
    """Bring the index of `vault` and its cues up to date, the most recently indexed pages first.

    Unless `blocking`, whatever exceeds one batch is left to a background process.
    """
    # This is read before the scan, so that a write during the scan leaves the cues outdated.
    fingerprint = table.compute_fingerprint(vault.root)

    def is_current(db: Connection) -> bool:
        return table.CueTable(db).is_current(fingerprint)

    if database.query_index(vault, is_current, blocking=blocking):
        return
    page_filter = prompt_context.build_context_filter(vault).require_values("kind", [layout.NOTE])
    page_filter.exclude_values("type", ["handoff"])
    remainders: list[bool] = []

    def run_batch() -> bool:
        """Return whether pages remain. None does if the index is unwritable."""
        remainders.clear()
        database.write_cache(
            vault, lambda db: remainders.append(extract_batch(db, page_filter, fingerprint))
        )
        return any(remainders)

    if not run_batch():
        return
    try:
        with files.FileLock(f"{vault.cache_dir}/cues.lock", 0):
            while blocking and run_batch():
                time.sleep(_BATCH_PAUSE_SECONDS)
    except BusyError:
        # Another process is extracting the remaining pages.
        return
    if not blocking:
        process.start_detached(["context", "--build-cues", "--vault", vault.root])


def extract_batch(db: Connection, page_filter: catalog.PageFilter, fingerprint: str) -> bool:
    """Store cues for `_BATCH_SECONDS`, and return whether queued pages in `page_filter` remain."""
    _prepare_tables(db, page_filter)
    db.execute("UPDATE cue_meta SET fingerprint = ?", (f"{table.VERSION} {fingerprint}",))
    db.execute(
        "DELETE FROM cue_queue WHERE NOT EXISTS "
        f"(SELECT 1 FROM pages WHERE id = cue_queue.page AND {page_filter.sql})",
        page_filter.values,
    )
    deadline = time.monotonic() + _BATCH_SECONDS
    while page_id := db.execute("SELECT max(page) FROM cue_queue").fetchone()[0]:
        if time.monotonic() > deadline:
            return True
        db.execute("DELETE FROM cue_queue WHERE page = ?", (page_id,))
        (page,) = catalog.list_pages(db, catalog.PageFilter().require_values("id", [page_id]))
        if candidates.is_written(page):
            _insert_cues(db, page)
    return False


def _prepare_tables(db: Connection, page_filter: catalog.PageFilter) -> None:
    """Create the tables and queue every page, unless they were built for `page_filter`."""
    filter_text = repr((table.VERSION, page_filter.sql, page_filter.values))
    has_tables = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'cue_meta'").fetchone()
    if has_tables and db.execute("SELECT page_filter FROM cue_meta").fetchone() == (filter_text,):
        return
    for kind, names in (("TABLE", _TABLES), ("TRIGGER", _TRIGGERS)):
        for name in names:
            db.execute(f"DROP {kind} IF EXISTS {name}")
    for statement in _SCHEMA:
        db.execute(statement)
    db.execute("UPDATE cue_meta SET page_filter = ?", (filter_text,))
    db.execute("INSERT INTO cue_queue SELECT id FROM pages WHERE kind = ?", (layout.NOTE,))


def _insert_cues(db: Connection, page: catalog.Page) -> None:
    sql = "SELECT text FROM parts WHERE page = ? ORDER BY line, id LIMIT 8"
    text = "\n".join(chunk for (chunk,) in db.execute(sql, (page.id,)))
    cues, postings = extraction.extract_cues(page, text)
    rows = [(key, cues.project, page.id, bits) for key, bits in postings.items()]
    # An error is the same in every project.
    rows += [(key, table.GLOBAL_SCOPE, page.id, 0) for key in _list_error_keys(cues)]
    db.executemany("INSERT OR IGNORE INTO cue_keys VALUES (?, ?, ?, ?)", rows)
    data = marshal.dumps(tuple(cues.as_dict().values()))
    db.execute("INSERT INTO cue_pages VALUES (?, ?)", (page.id, data))


def _list_error_keys(cues: PageCues) -> list[int]:
    anchors = map(terms.get_error_anchor, cues.declared_errors)
    trigrams = [trigram for words, _ in cues.quotes for trigram in terms.list_ngrams(words, 3)]
    return [terms.hash_key(terms.DECLARED_ERROR, anchor) for anchor in anchors] + [
        terms.hash_key(terms.QUOTE, trigram) for trigram in trigrams
    ]
