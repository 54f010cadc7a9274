"""Aggregate page counts from the index."""

from sqlite3 import Connection

_COUNT_QUERY = "SELECT base_kind, topic, count(*), sum(problem != '') FROM pages GROUP BY 1, 2"


def count_pages_by_kind_and_topic(db: Connection) -> list[tuple[str, str, int, int]]:
    """Return `(kind, topic, page count, count of pages with a read or parse error)` rows."""
    return db.execute(_COUNT_QUERY).fetchall()
