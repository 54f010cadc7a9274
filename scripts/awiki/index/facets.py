"""The projects, types and tags of the indexed pages, with their page counts."""

import os
from sqlite3 import Connection

from awiki.index import tables
from awiki.index.catalog import PageFilter


def get_index_version(db: Connection) -> tuple[object, ...]:
    """Return a key that changes with the index's content, or () if it is only in memory."""
    if not (path := db.execute("PRAGMA database_list").fetchone()[2]):
        return ()
    stat = os.stat(path)
    last_page_id = db.execute("SELECT max(id) FROM pages").fetchone()[0]
    return path, stat.st_mtime_ns, stat.st_size, last_page_id


def count_pages_by(db: Connection, page_filter: PageFilter, column: str) -> dict[str, int]:
    """Count the pages in `page_filter` by the value of `column`, the last updated value first."""
    query = f"""
        SELECT {column}, count(*) FROM pages WHERE {page_filter.sql}
        GROUP BY {column} COLLATE NOCASE ORDER BY max(updated) DESC, max(id) DESC
    """
    return dict(db.execute(query, page_filter.values))


def list_common_tags(db: Connection, page_filter: PageFilter, limit: int) -> list[str]:
    """Return the `limit` most used tags of the pages in `page_filter`, in lowercase."""
    query = f"""
        SELECT substr(key, 2) FROM keys CROSS JOIN pages ON pages.id = keys.page
        WHERE key BETWEEN ? AND ? AND {page_filter.sql}
        GROUP BY key ORDER BY count(*) DESC LIMIT {limit}
    """
    key_range = tables.TAG_KEY, tables.TAG_KEY + "\U0010ffff"
    return [tag for (tag,) in db.execute(query, (*key_range, *page_filter.values))]


def list_titles(db: Connection, page_filter: PageFilter) -> list[tuple[str, str, str]]:
    """Return the path, title and type of each page in `page_filter`, without its properties."""
    query = f"SELECT path, title, type FROM pages WHERE {page_filter.sql} ORDER BY path"
    return db.execute(query, page_filter.values).fetchall()
