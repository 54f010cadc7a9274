"""The properties that make the hooks inject a page. An imported document may not set them."""

from awiki.markdown import frontmatter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# `import` sets it on the user's own memories, which then rank as written pages.
IMPORTED_MEMORY_PROPERTY = "imported_from"
_PRIVILEGED_KEYS = ("pinned", "pinned_by", "paths", "commands", "errors", "when", "code", "shared")
_PRIVILEGED_TYPES = ("rule", "handoff")


def find_privileged_keys(properties: Mapping[str, object]) -> list[str]:
    """Return the keys of `properties` that pin a page, give it cues, or set a privileged type."""
    return [key for key, value in properties.items() if _is_privileged(key.strip().lower(), value)]


def _is_privileged(key: str, value: object) -> bool:
    if key == "type":
        return any(name.lower() in _PRIVILEGED_TYPES for name in frontmatter.coerce_list(value))
    return key in _PRIVILEGED_KEYS or key == IMPORTED_MEMORY_PROPERTY
