"""Locating, creating and updating the YAML frontmatter (the properties) of a note."""

import re

from awiki.core import files
from awiki.markdown import yaml_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_FRONTMATTER = re.compile(r"\ufeff?---[ \t]*\r?\n((?:[^\n]*\n)*?)---[ \t]*(?:\r?\n|\Z)")


def find_offsets(text: str) -> tuple[int, int, int]:
    """Return the offsets (YAML start, YAML end, body start) in `text`.

    Without frontmatter, both YAML offsets are 0 and the body starts after any byte order mark.
    """
    match = _FRONTMATTER.match(text)
    if match:
        return match.start(1), match.end(1), match.end()
    return 0, 0, len(files.split_bom(text)[0])


def compose_note(properties: Mapping[str, object], body: str) -> str:
    """Return the text of a new note. `properties` that are None, "" or empty lists are omitted."""
    non_empty = {key: value for key, value in properties.items() if value not in (None, "", [], ())}
    return f"---\n{yaml_text.dump_mapping(non_empty)}---\n\n" + body.lstrip("\r\n").rstrip() + "\n"


def update_properties(text: str, changes: Mapping[str, object]) -> str:
    """Return `text` with the properties in `changes` set; a value of None removes the property.

    All other bytes are preserved, except that CR line endings become LF.
    """
    from awiki.markdown import yaml_edit

    text = files.convert_cr_line_endings(text)
    yaml_start, yaml_end, body_start = find_offsets(text)
    # The delimiter line is included so that `set_value` detects the line ending of an empty block.
    delimiter = f"---{files.detect_line_ending(text)}"
    block = delimiter + text[yaml_start:yaml_end]
    for key, value in changes.items():
        block = yaml_edit.set_value(block, [key], value)
    if yaml_start:
        return text[:yaml_start] + block[len(delimiter) :] + text[yaml_end:]
    return text if block == delimiter else text[:body_start] + block + delimiter + text[body_start:]


def coerce_text(value: object) -> str:
    """Return the property `value` with whitespace collapsed, or "" if it is not a string."""
    return " ".join(value.split()) if isinstance(value, str) else ""


def is_true(value: object) -> bool:
    """Return whether the property `value` is `true`, `yes` or `on`, ignoring case."""
    return coerce_text(value).lower() in ("true", "yes", "on")


def coerce_citations(value: object) -> list[str | dict[str, object]]:
    """Return the items of the `sources` property `value`: strings, and mappings as they are.

    The Open Knowledge Format cites a source by a mapping with the key `resource`.
    """
    if isinstance(value, str):
        return [*coerce_list(value, "\n")]
    items = value if isinstance(value, list) else [value]
    citations = (item if isinstance(item, dict) else coerce_text(item) for item in items)
    return [citation for citation in citations if citation]


def coerce_list(value: object, separators: str = ",") -> list[str]:
    """Return the property `value` as a list of non-empty strings.

    Older notes store a list as one string, which is split at any character of `separators`.
    """
    if not value:
        return []
    items = re.split(f"[{separators}]", value) if isinstance(value, str) else value
    return [text for text in map(coerce_text, items) if text] if isinstance(items, list) else []
