"""Changing one value in YAML text while preserving comments, order, quoting and line endings."""

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import yaml_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class _Node(Record):
    """The span of a YAML value. The `children` of a mapping alternate between keys and values."""

    start: int
    end: int
    column: int
    text: str
    is_block: bool
    children: list[_Node]


def set_value(text: str, keys: Sequence[str], value: object) -> str:
    """Return `text` with `value` at the path `keys`. Missing parents are added; None removes.

    Raise `FormatError` if `text` is invalid, or if the edit would change another value.
    """
    byte_order_mark, text = files.split_bom(text)
    old_mapping = yaml_text.load_mapping(text)
    new_mapping = _copy_with_value(old_mapping, keys, value)
    expected = yaml_text.load_mapping(yaml_text.dump_mapping(new_mapping))
    if expected == old_mapping:
        return byte_order_mark + text
    newline = files.detect_line_ending(text)
    if text and not text.endswith("\n"):
        text += newline
    start, end, replacement = _plan_mapping_edit(text, _parse_tree(text), keys, value, new_mapping)
    edited = text[:start] + replacement.replace("\n", newline) + text[end:]
    try:
        if yaml_text.load_mapping(edited) == expected:
            return byte_order_mark + edited
    except FormatError:
        pass
    raise FormatError(
        f"{'.'.join(keys)} cannot be changed without altering other YAML values; edit it manually"
    )


def remove_value(text: str, keys: Sequence[str]) -> str:
    """Return `text` without the entry at the path `keys`."""
    return set_value(text, keys, None)


def _copy_with_value(mapping: dict[str, Any], keys: Sequence[str], value: object) -> dict[str, Any]:
    """Return a copy of `mapping` with `value` at the path `keys`; None removes the key."""
    key, child = keys[0], mapping.get(keys[0])
    if len(keys) > 1 and isinstance(child, dict):
        return {**mapping, key: _copy_with_value(child, keys[1:], value)}
    if value is None:
        return {name: item for name, item in mapping.items() if [name] != list(keys)}
    return {**mapping, key: _copy_with_value({}, keys[1:], value) if len(keys) > 1 else value}


def _parse_tree(text: str) -> _Node:
    """Return the root node of `text`. An empty document gives a node with an empty span."""
    stack = [_Node(0, 0, 0, "", True, [])]
    for event in yaml_text.parse_events(text):
        event_type, start, end = type(event).__name__, event.start_mark, event.end_mark.index
        if event_type in ("MappingEndEvent", "SequenceEndEvent"):
            node = stack.pop()
            node.end = node.children[-1].end if node.is_block else end
        elif event_type in ("ScalarEvent", "AliasEvent", "MappingStartEvent", "SequenceStartEvent"):
            is_collection = event_type.endswith("StartEvent")
            is_block = is_collection and not event.flow_style
            end = start.index + len(text[start.index : end].rstrip())
            node = _Node(start.index, end, start.column, getattr(event, "value", ""), is_block, [])
            stack[-1].children.append(node)
            if is_collection:
                stack.append(node)
    return next((root for root in stack[0].children if root.end > root.start), stack[0])


def _find_next_line(text: str, offset: int) -> int:
    return text.index("\n", offset) + 1


def _plan_mapping_edit(
    text: str, node: _Node, keys: Sequence[str], value: object, new_mapping: dict[str, Any]
) -> tuple[int, int, str]:
    """Return the (start, end, replacement) in `text` that turns `node` into `new_mapping`.

    `new_mapping` differs from the mapping at `node` only by `value` at the path `keys`.
    """
    if node.start == node.end:
        return len(text), len(text), yaml_text.dump_mapping(new_mapping)
    node_pairs = zip(node.children[::2], node.children[1::2], strict=True)
    pairs = {pair[0].text: pair for pair in node_pairs}
    name = keys[0]
    if not node.is_block:
        entries = (
            yaml_text.dump_inline({key: new_mapping[key]})[1:-1]
            if key == name
            else text[pairs[key][0].start : pairs[key][1].end]
            for key in new_mapping
        )
        return node.start, node.end, "{" + ", ".join(entries).replace("\r\n", "\n") + "}"
    indent = " " * node.children[0].column
    entry = yaml_text.dump_mapping({name: new_mapping[name]}, indent) if name in new_mapping else ""
    if name not in pairs:
        end = _find_next_line(text, node.end)
        return end, end, entry
    key_node, old_node = pairs[name]
    if (
        len(keys) > 1
        and new_mapping[name]
        and old_node.children
        and text[old_node.start] not in "-["
    ):
        return _plan_mapping_edit(text, old_node, keys[1:], value, new_mapping[name])
    if old_node.is_block and text[old_node.start] == "-" and isinstance(value, list) and value:
        return _plan_list_edit(text, old_node, value)
    is_single_line = old_node.start < old_node.end and "\n" not in text[key_node.end : old_node.end]
    if entry and is_single_line and (text[old_node.start] == "[" or entry.count("\n") == 1):
        return old_node.start, old_node.end, yaml_text.dump_inline(new_mapping[name])
    end = _find_next_line(text, old_node.end)
    comment = text[old_node.end : end].rstrip()
    return key_node.start - key_node.column, end, entry.replace("\n", comment + "\n", 1)


def _plan_list_edit(text: str, node: _Node, items: list[Any]) -> tuple[int, int, str]:
    """Return the (start, end, replacement) in `text` that turns the block list `node` into `items`.

    An item that is retained keeps its lines, including preceding and trailing comments.
    """
    start = offset = node.start - node.column
    old_entries = []
    for child in node.children:
        end = _find_next_line(text, child.end)
        lines = text[offset:end].replace("\r\n", "\n")
        old_entries.append((yaml_text.load_mapping(f"item:\n{lines}")["item"][0], lines))
        offset = end
    new_lines = []
    for item in items:
        if old_entry := next((entry for entry in old_entries if entry[0] == item), None):
            old_entries.remove(old_entry)
            new_lines.append(old_entry[1])
        else:
            new_lines.append(f"{' ' * node.column}- {yaml_text.dump_inline(item)}\n")
    return start, offset, "".join(new_lines)
