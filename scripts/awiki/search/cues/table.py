"""Reading the cue tables of the index, which `builder` fills."""

import marshal
import os
import zlib

from awiki.core import app_directories, files
from awiki.search.cues.page_cues import PageCues
from awiki.vault import settings, write_marker

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Callable, Iterable, Sequence
else:
    # The `sqlite3` package adds only adapters to this module, and imports `datetime` for them.
    import _sqlite3 as sqlite3

# Increment this with any change to the tables, the keys or the extraction.
VERSION = 2
# The scope of the keys of a page without a project, and of every page's error keys.
GLOBAL_SCOPE = ""
_BUSY_TIMEOUT_SECONDS = 0.1
_SELECT_POSTINGS = """
    SELECT value, (
        SELECT group_concat(posting) FROM (
            SELECT page * 16 + bits AS posting FROM cue_keys
            WHERE key = query_keys.value AND scope IN ({}) LIMIT ?
        )
    ) AS postings FROM json_each(?) AS query_keys
"""


class CueTable:
    """The cues in the index `db`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def has_tables(self) -> bool:
        sql = "SELECT 1 FROM sqlite_master WHERE name = 'cue_meta'"
        return bool(self._db.execute(sql).fetchone())

    def is_current(self, fingerprint: str) -> bool:
        """Return whether every indexed page has its cues, as of `fingerprint`."""
        sql = "SELECT fingerprint, EXISTS (SELECT 1 FROM cue_queue) FROM cue_meta"
        expected = (f"{VERSION} {fingerprint}", 0)
        return self.has_tables() and self._db.execute(sql).fetchone() == expected

    def find_postings(
        self, keys: Iterable[int], scopes: Sequence[str], limit: int
    ) -> dict[int, list[tuple[int, int]]]:
        """Return up to `limit` (page id, bits) in `scopes` for each of `keys` that has any."""
        sql = _SELECT_POSTINGS.format(", ".join("?" * len(scopes)))
        return {
            key: [divmod(int(posting), 16) for posting in postings.split(",")]
            for key, postings in self._db.execute(sql, (*scopes, limit, str(list(keys))))
            if postings
        }

    def load_cues(self, page_id: int) -> PageCues:
        row = self._db.execute("SELECT cues FROM cue_pages WHERE page = ?", (page_id,)).fetchone()
        return PageCues(*marshal.loads(row[0]))


def compute_fingerprint(root: str) -> str:
    """Return a value that changes when awiki writes pages in the vault `root`, or its settings."""
    settings_data = files.read_bytes(os.path.join(root, settings.WIKI_FILE)) or b""
    return f"{write_marker.read_token(root)} {zlib.crc32(settings_data)}"


def query_current_cues[T](root: str, query: Callable[[CueTable], T]) -> T | None:
    """Return the result of `query` without scanning the vault at the real path `root`.

    Returns None if the cues are missing, unreadable, or known to be outdated.
    """
    path = os.path.join(app_directories.get_vault_cache_directory(root), "index.sqlite")
    if not os.path.isfile(path):
        return None
    try:
        db = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)
        try:
            cue_table = CueTable(db.execute("BEGIN").connection)
            return query(cue_table) if cue_table.is_current(compute_fingerprint(root)) else None
        finally:
            db.close()
    except sqlite3.Error, ValueError, EOFError, TypeError:
        return None
