"""Changing link targets while preserving all other bytes of a note or canvas."""

import json
import re
from bisect import bisect_right

from awiki.core.record import Record
from awiki.markdown import links, yaml_text
from awiki.markdown.links import Link
from awiki.markdown.note import Note

_TABLE_DELIMITER_ROW = re.compile(r"(?m)^(?=[^\n|]*+\|)(?=[^\n-]*+-)[ \t>|:-]++\r?$")
_TABLE_END = re.compile(r"\n[ \t>]*+(?:\r?\n|#{1,6} )|\Z")
_YAML_ANCHOR_OR_TAG = re.compile(r"(?:[&!]\S*\s+)*")

# The start offset, the end offset and the new text of a span.
type _Replacement = tuple[int, int, str]


class LinkEdit(Record):
    """A new `target` for `link`. `display`, if set, is added to a wikilink without display text."""

    link: Link
    target: str
    display: str = ""


def apply_link_edits(text: str, edits: list[LinkEdit]) -> str:
    """Return `text` with `edits` applied. Their links must have been parsed from `text`."""
    replacements: list[_Replacement] = []
    edits_by_card: dict[tuple[int, int], list[LinkEdit]] = {}
    table_bounds = _find_table_bounds(text) if any(edit.display for edit in edits) else []
    for edit in edits:
        link = edit.link
        if link.location == "canvas":
            edits_by_card.setdefault((link.start, link.end), []).append(edit)
        elif link.location == "property":
            scalar = _edit_yaml_scalar(text[link.start : link.end], edit)
            replacements.append((link.start, link.end, scalar))
        else:
            separator = "\\|" if bisect_right(table_bounds, link.start) % 2 else "|"
            replacements += [
                (link.start + start, link.start + end, new_text)
                for start, end, new_text in _build_replacements(edit, separator)
            ]
    for (start, end), card_edits in edits_by_card.items():
        replacements.append((start, end, _edit_canvas_card(text[start:end], card_edits)))
    return _replace_spans(text, replacements)


def _build_replacements(edit: LinkEdit, separator: str) -> list[_Replacement]:
    """Return the replacements for `edit`, with offsets relative to the start of its link.

    `separator` precedes added display text. The link is not replaced as a whole, because the label
    of a Markdown link may contain another link.
    """
    link = edit.link
    replacements = [
        (link.target_start, link.target_end, links.encode_target(edit.target, link.style))
    ]
    if edit.display and link.style == "wiki" and "|" not in link.source_text:
        end = len(link.source_text) - len("]]")
        replacements.append((end, end, separator + links.sanitize_display_text(edit.display)))
    return replacements


def _replace_spans(text: str, replacements: list[_Replacement]) -> str:
    segments, copied_end = [], 0
    for start, end, new_text in sorted(replacements, key=lambda replacement: replacement[:2]):
        segments += [text[copied_end:start], new_text]
        copied_end = end
    return "".join(segments) + text[copied_end:]


def _edit_yaml_scalar(scalar: str, edit: LinkEdit) -> str:
    """Apply `edit` to `scalar`, preserving its YAML anchor, tag and single quotes."""
    value = _replace_spans(edit.link.source_text, _build_replacements(edit, "|"))
    prefix = next(_YAML_ANCHOR_OR_TAG.finditer(scalar))[0]
    if scalar.startswith("'", len(prefix)):
        return prefix + "'" + value.replace("'", "''") + "'"
    return prefix + yaml_text.quote_string(value)


def _edit_canvas_card(json_string: str, edits: list[LinkEdit]) -> str:
    """Apply `edits` to `json_string`, which is the file reference or the text of one card."""
    if edits[0].link.style == "file":
        value = edits[0].target
    else:
        card = Note("", json.loads(json_string))
        links_by_offset = {link.start: link for link in card.links}
        card_edits = [edit.copy_with(link=links_by_offset[edit.link.offset]) for edit in edits]
        value = apply_link_edits(card.text, card_edits)
    # A lone surrogate is not encodable as UTF-8, so it is written back as a `\uXXXX` escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _find_table_bounds(text: str) -> list[int]:
    """Return the start and end offsets of the tables in `text`, alternating, in one flat list."""
    bounds: list[int] = []
    while row := _TABLE_DELIMITER_ROW.search(text, bounds[-1] if bounds else 0):
        header_start = text.rfind("\n", 0, max(row.start() - 1, 0)) + 1
        bounds += [header_start, next(_TABLE_END.finditer(text, row.end())).start()]
    return bounds
