"""The searchable words of a note that are neither in its names nor in its body."""

import re

from awiki.vault import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from awiki.vault.vault import Vault

# Properties that are indexed separately, or whose values are not about the note's subject.
_SKIPPED_PROPERTIES = frozenset(
    (
        *("title", "alias", "aliases", "tag", "tags", "project", "description", "summary"),
        *("topic", "type", "status", "superseded_by", "cssclass", "cssclasses"),
        *("sources", "source_file", "render_hash", "agent", "session_id", "parent_session"),
        *("imported_from", "loaded_from", "listed_in"),
    )
)
_NON_TEXT_VALUE = re.compile(r"(?i:true|false|yes|no|null|~)|\d{4}-\d\d-\d\d(?:[T ][\d:.Z+-]+)?")
# Every vault has these directories, so their names say nothing about a page.
_STANDARD_DIRECTORIES = frozenset(
    (*settings.DEFAULT_TOPICS, "raw", "refs", "Session Logs", "Daily Logs")
)
_MAX_NESTING_DEPTH = 4
_MAX_ITEMS = 200


def list_directory_names(vault: Vault, path: str) -> list[str]:
    """Return the names of the directories of `path`, except for those that awiki creates."""
    directories = path.removeprefix(vault.get_managed_path("")).split("/")[:-1]
    return [name for name in directories if name not in _STANDARD_DIRECTORIES]


def list_property_values(properties: Mapping[str, object]) -> list[str]:
    """Return the text values of `properties`, shortest first, so that truncation keeps most."""
    values = [value for key, value in properties.items() if key not in _SKIPPED_PROPERTIES]
    texts = dict.fromkeys(_flatten_values(values, _MAX_NESTING_DEPTH))
    return sorted((text for text in texts if not _NON_TEXT_VALUE.fullmatch(text)), key=len)


def _flatten_values(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, list | dict):
        for item in (list(value.values()) if isinstance(value, dict) else value)[:_MAX_ITEMS]:
            yield from _flatten_values(item, depth - 1)
