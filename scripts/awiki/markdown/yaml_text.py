"""Loading and dumping YAML. Every scalar loads as a string, even `no`, `12:30` or `2026-13-45`."""

import re

from awiki.core.errors import FormatError, MissingPackageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

MAX_YAML_CHARS = 1 << 20
MAX_YAML_DEPTH = 50
MAX_YAML_VALUES = 200_000
_NULLS = frozenset(("~", "null", "Null", "NULL"))
# Words that YAML 1.1 or 1.2 loads as booleans or null, and that therefore need quotes.
_RESERVED_WORD = r"(?i:y|n|yes|no|on|off|true|false|null)"
_PLAIN_SCALAR = rf"(?!{_RESERVED_WORD}\Z)[^\W\d](?:[\w./+()@=&%?'~-]|:(?=\S)| (?=\S))*"
# Valid dates are dumped without quotes, so that other readers load them as dates.
_DATE = r"(?a)\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d)?)?"


def parse_events(text: str) -> Iterator[Any]:
    """Yield PyYAML's parser events for `text`, or raise `FormatError`.

    Events are used because PyYAML's recursive composer can overflow the C stack.
    """
    try:
        import yaml
    except ImportError:
        raise MissingPackageError("pyyaml") from None
    if len(text) > MAX_YAML_CHARS:
        raise FormatError(f"more than {MAX_YAML_CHARS >> 20} MB of YAML ({len(text)} characters)")
    try:
        yield from iter(getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text).get_event, None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = str(error.problem)
        if "cannot start any token" in message:
            message = "indent with spaces, not tabs, and quote values that start with punctuation"
        raise FormatError(f"line {line}: {message}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise FormatError(str(error).partition("\n")[0]) from None


def load_mapping(text: str) -> dict[str, Any]:
    """Return the mapping in `text`, made of strings, lists and dicts. A null value loads as "".

    Raise `FormatError` if `text` is not a single mapping or exceeds a `MAX_YAML_*` limit.
    """
    stack: list[list[Any]] = [[]]
    # For each open collection: its anchor, and `value_count` at its start.
    open_collections: list[tuple[str | None, int]] = []
    # For each anchor: its value, and the number of values that an alias of it expands to.
    anchors: dict[str | None, tuple[Any, int]] = {}
    value_count = 0
    for event in parse_events(text):
        event_type = type(event).__name__
        value_count += 1
        if event_type == "ScalarEvent":
            value = "" if event.value in _NULLS and not event.style else event.value
            anchors[event.anchor] = value, 1
        elif event_type in ("MappingStartEvent", "SequenceStartEvent"):
            if len(stack) > MAX_YAML_DEPTH:
                raise FormatError(f"nesting depth is over the limit of {MAX_YAML_DEPTH}")
            stack.append([])
            open_collections.append((event.anchor, value_count))
            continue
        elif event_type in ("MappingEndEvent", "SequenceEndEvent"):
            value = stack.pop() if event_type[0] == "S" else _build_mapping(stack.pop())
            anchor, start_count = open_collections.pop()
            anchors[anchor] = value, value_count - start_count
        elif event_type == "AliasEvent":
            if event.anchor not in anchors:
                line = event.start_mark.line + 1
                raise FormatError(f"line {line}: undefined alias; quote a value that starts with *")
            value, expanded_count = anchors[event.anchor]
            value_count += expanded_count
            if value_count > MAX_YAML_VALUES:
                raise FormatError(f"YAML aliases expand to more than {MAX_YAML_VALUES} values")
        else:
            continue
        stack[-1].append(value)
    documents = [document for document in stack[0] if document != ""] or [{}]
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise FormatError("expected a single YAML mapping of `name: value` lines")
    return documents[0]


def _build_mapping(items: list[Any]) -> dict[str, Any]:
    """Build a dict from `items`, which alternate between keys and values."""
    mapping = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        # An unquoted template variable such as `{{date}}` parses as a key that is itself a mapping.
        name = str(key)
        if name in mapping:
            raise FormatError(f"the key {name!r} appears twice")
        mapping[name] = value
    return mapping


def dump_inline(value: object) -> str:
    """Return `value` as single-line YAML, quoting any string that could load as another type."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_dump_flow_item, value)) + "]"
    if isinstance(value, dict):
        entries = (
            f"{_dump_flow_item(key)}: {_dump_flow_item(item)}" for key, item in value.items()
        )
        return "{" + ", ".join(entries) + "}"
    text = str(value)
    return text if re.fullmatch(_PLAIN_SCALAR, text) or _is_date(text) else quote_string(text)


def _is_date(text: str) -> bool:
    from datetime import datetime

    try:
        return bool(re.fullmatch(_DATE, text) and datetime.fromisoformat(text))
    except ValueError:
        return False


def _dump_flow_item(value: object) -> str:
    """Dump `value` for use inside `[]` or `{}`, where a plain scalar cannot contain `?`."""
    return quote_string(value) if isinstance(value, str) and "?" in value else dump_inline(value)


def quote_string(text: str) -> str:
    """Return `text` as a double-quoted scalar. Raise `FormatError` if it contains a surrogate."""
    if text.encode(errors="replace").decode() != text:
        raise FormatError(f"{text!a} is not valid UTF-8")
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    # Obsidian's Templater plugin executes `<% ... %>` anywhere in a new file.
    escaped = escaped.replace("<%", "<\\x25")
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped) + '"'


def dump_mapping(mapping: Mapping[str, object], indent: str = "") -> str:
    """Return `mapping` in the block style that Obsidian writes, each line prefixed by `indent`."""
    lines = []
    for key, value in mapping.items():
        prefix = f"{indent}{dump_inline(key)}:"
        if value and isinstance(value, dict):
            lines.append(f"{prefix}\n{dump_mapping(value, indent + '  ')}")
        elif value and isinstance(value, list | tuple):
            lines += [f"{prefix}\n", *(f"{indent}  - {dump_inline(item)}\n" for item in value)]
        else:
            lines.append(f"{prefix} {dump_inline(value)}\n")
    return "".join(lines)
