"""A cache for values that are computed from one note, invalidated when the note changes."""

import marshal

from awiki.index import catalog, database
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection
    from typing import Any

    from awiki.markdown.note import Note
    from awiki.vault.vault import Vault

_SELECT_VALUES = """
    SELECT id, path, kind, value FROM pages
    LEFT JOIN note_cache ON note_cache.page = pages.id AND note_cache.name = ? WHERE {}
"""
# A page id is never reused; the path guards against an index that was rebuilt concurrently.
_INSERT_VALUE = """
    INSERT OR REPLACE INTO note_cache SELECT id, ?, ? FROM pages
    WHERE id = ? AND path = ? AND kind != 'private'
"""


def compute_for_notes(
    vault: Vault,
    cache_key: str,
    compute: Callable[[Note], Any],
    *,
    include_private: bool = True,
    convert: Callable[[Any], Any] = lambda value: value,
) -> dict[str, Any]:
    """Return `convert(compute(note))` for every note, by path. An unreadable note is empty.

    Results must be serializable by `marshal`. Change `cache_key` whenever `compute` changes.
    The values of private notes are never cached; `include_private=False` omits those notes.
    `convert` is applied as each value is read, so what it discards takes no memory.
    """
    predicate = "1" if include_private else vault.policy.sql_predicate
    query = _SELECT_VALUES.format(f"{catalog.IS_NOTE} AND {predicate}")

    def read_values(db: Connection) -> tuple[dict[str, Any], list[tuple[int, str, str]]]:
        values, uncached_rows = {}, []
        for page_id, path, kind, value in db.execute(query, (cache_key,)):
            values[path] = value and convert(marshal.loads(value))
            if value is None:
                uncached_rows.append((page_id, path, kind))
        return values, uncached_rows

    values, uncached_rows = database.query_index(vault, read_values)
    if uncached_rows:
        from awiki.index import entries, indexer

        def compute_value(path: str) -> tuple[str, bytes]:
            return path, marshal.dumps(compute(entries.load_note(vault.root, path)[0]))

        new_values: dict[str, bytes] = {}
        with indexer.map_in_batches(compute_value, [row[1] for row in uncached_rows]) as batches:
            for batch in batches:
                new_values.update(batch)
        new_rows = [
            (cache_key, new_values[path], page_id, path)
            for page_id, path, kind in uncached_rows
            if kind != layout.PRIVATE
        ]
        if new_rows:
            database.write_cache(vault, lambda db: db.executemany(_INSERT_VALUE, new_rows))
        values.update((path, convert(marshal.loads(value))) for path, value in new_values.items())
    return values
