"""Leaving out of a hook's pages those that its host has already loaded from its own memory."""

from awiki.hosts import native_memory
from awiki.index import tables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.index.catalog import PageFilter

_LACKS_KEY = "pages.id NOT IN (SELECT page FROM keys WHERE key = ?)"


def _exclude_pages(page_filter: PageFilter, property_name: str, condition: str) -> PageFilter:
    if loaded_file := native_memory.find_loaded_file():
        page_filter.add_clause(condition, tables.HOST_MEMORY_KEYS[property_name] + loaded_file)
    return page_filter


def exclude_loaded_pages(page_filter: PageFilter) -> PageFilter:
    """Exclude from `page_filter` the imported pages whose whole text the calling host has."""
    return _exclude_pages(page_filter, tables.LOADED_PROPERTY, _LACKS_KEY)


def exclude_listed_pages(page_filter: PageFilter) -> PageFilter:
    """Exclude from `page_filter` the pages whose titles the calling host has, unless pinned."""
    condition = f"{_LACKS_KEY} OR instr(details, CAST('pinned' AS BLOB))"
    return _exclude_pages(page_filter, tables.LISTED_PROPERTY, condition)
