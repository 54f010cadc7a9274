"""Opening a vault for a token that is limited to some topics.

Such a vault has an index of its own, in which other files have no row and no name. Every query,
term statistic, spelling correction and link resolution therefore behaves as if they did not exist.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from awiki.index import database, tables
from awiki.markdown import names
from awiki.vault import layout
from awiki.vault.topic_scope import TopicScope, get_source_key
from awiki.vault.vault import Vault

_SELECT_RENDERED_SOURCES = """
    SELECT key, path FROM keys JOIN pages ON pages.id = keys.page
    WHERE key BETWEEN ? AND ? AND instr(details, CAST('render_hash' AS BLOB))
"""


def open_topic_view(vault: Vault, topics: Sequence[str]) -> Vault:
    """Return `vault` limited to `topics`, for one request."""
    scope = TopicScope(tuple(sorted(topics)), vault.get_managed_path(""))

    # Privacy can depend on files outside the scope, so only the whole index determines it.
    def complete_scope(db: Connection) -> TopicScope:
        source_scope = scope.copy_with(source_keys=_select_source_keys(db, scope))
        rows = db.execute(f"SELECT path FROM pages WHERE kind = '{layout.PRIVATE}'")
        private_paths = frozenset(path for (path,) in rows if source_scope.has_file(path))
        return source_scope.copy_with(private_paths=private_paths)

    return vault.reopen_with_scope(database.query_index(vault, complete_scope))


def _select_source_keys(db: Connection, scope: TopicScope) -> frozenset[str]:
    """Return the keys of the raw files from which only pages in `scope` were rendered."""
    prefix = tables.SOURCE_KEY + names.normalize_name(f"{scope.managed_prefix}raw/")
    own_keys: set[str] = set()
    other_keys: set[str] = set()
    for key, page_path in db.execute(_SELECT_RENDERED_SOURCES, (prefix, f"{prefix}\U0010ffff")):
        path = key.removeprefix(prefix)
        if not path.startswith("sessions/"):
            keys = own_keys if scope.is_topic_path(page_path) else other_keys
            keys.add(get_source_key(path))
    return frozenset(own_keys - other_keys)
