"""Parsing the links in notes and canvases, and formatting new links."""

import re

from awiki.core.record import Record
from awiki.markdown import names, yaml_text
from awiki.markdown.markup import MASK_CHAR
from awiki.markdown.note import Note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

LINK_PATTERN = re.compile(
    # In `^[[[a]] b]`, the first bracket opens an inline footnote.
    r"\[(?!(?<=\^\[)\[\[)\[(?P<wiki>(?:[^\[\]\n]|\[(?!\[)|\](?!\])){1,999}+\]?)\]\]"
    r"|\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,999}+\]){0,999}+)\]\([ \t]*+"
    r"(?:<(?P<angled>[^<>\n]{1,2000}+)>|(?P<bare>(?:[^\s()]|\([^\s()]{0,999}+\)){1,2000}+))"
    r"""(?:[ \t]++(?:"[^"\n]{0,999}+"|'[^'\n]{0,999}+'))?[ \t]*+\)"""
)
# The definition of a reference-style link. A label that starts with `^` defines a footnote.
_DEFINITION_PATTERN = (
    r"(?m)^[ \t>]*+(?P<definition>\[(?P<label>[^\[\]\n^][^\[\]\n]{0,998}+)\]:"
    r"[ \t]*+(?:\r?\n[ \t]++)?"
    r"(?:<(?P<angled>[^<>\n]{1,2000}+)>|(?P<bare>[^\s<\[]\S{0,2000}+)))"
    r"""(?:[ \t]++(?:"[^\n]{0,999}"|'[^\n]{0,999}'|\([^\n]{0,999}\)))?[ \t]*+\r?$"""
)
_REFERENCE_PATTERN = r"(!(?:\[[^\[\]\n]*+\](?=\[[^\]]))?)?\[([^\[\]\n]++)\](?!:)"
EXTERNAL_URL_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")


class Link(Record):
    """An internal link.

    `target` is the decoded file reference, or "" for the containing note; `anchor` follows the `#`.
    `source_text` is the whole link, and `source_text[target_start:target_end]` the encoded target.
    `style` is wiki, markdown, angled (`[a](<b>)`) or file (a canvas card). A reference-style link
    is represented by its definition, `[label]: target`. `location` is body, property or canvas.
    In a body, `start` and `end` span the link. In a property or canvas they span the whole quoted
    value, and `offset` is the offset of the link in the decoded value.
    """

    target: str
    anchor: str
    display: str
    is_embed: bool
    style: str
    source_text: str
    target_start: int
    target_end: int
    start: int
    end: int
    location: str = "body"
    offset: int = 0
    line: int = 0


def parse_links(path: str, text: str) -> list[Link]:
    """Return the links in `text`, parsed as a canvas or a note by the extension of `path`."""
    return parse_canvas_links(text) if names.is_canvas(path) else Note(path, text).links


def parse_note_links(note: Note) -> list[Link]:
    """Return the links in the properties and the body of `note`, in document order."""
    links = list(_parse_property_links(note))
    body_links = list(_scan_links(note.body, note.masked_body, 0, len(note.body)))
    if "]:" in note.masked_body:
        body_links += _scan_definitions(note.body, note.masked_body)
    for link in body_links:
        link.start += note.body_start
        link.end += note.body_start
        links.append(link)
    return _assign_line_numbers(links, note.text)


def _find_canvas_strings(text: str, keys: str) -> list[tuple[re.Match[str], str]]:
    """Return each member of the canvas `text` whose key matches `keys`, with its decoded value."""
    import json

    members = []
    for match in re.finditer(rf'"({keys})"\s*:\s*("(?:[^"\\]|\\.)*+")', text):
        try:
            members.append((match, json.loads(match[2])))
        except ValueError:
            continue
    return members


def extract_canvas_text(text: str) -> str:
    """Return the cards, labels and URLs of the canvas `text` as list items, on their own lines."""
    parts: list[str] = []
    offset = 0
    for match, value in _find_canvas_strings(text, "text|label|url"):
        if words := value.encode(errors="replace").decode().split():
            line_count = text.count("\n", offset, match.start())
            parts += ["\n" * line_count if line_count or not parts else " ", "- ", " ".join(words)]
            offset = match.start()
    return "".join(parts)


def parse_canvas_links(text: str) -> list[Link]:
    """Return the file references of the cards in the canvas `text`, and its text cards' links."""
    links = []
    for match, value in _find_canvas_strings(text, "file|background|text"):
        file_link = Link(value, "", "", True, "file", value, 0, len(value), 0, 0)
        for link in Note("", value).links if match[1] == "text" else [file_link]:
            link.location, link.offset = "canvas", link.start
            link.start, link.end = match.span(2)
            links.append(link)
    return _assign_line_numbers(links, text)


def _assign_line_numbers(links: list[Link], text: str) -> list[Link]:
    """Sort `links` by offset, set the `line` of each from `text`, and return them."""
    links.sort(key=lambda link: link.start)
    line, previous_start = 1, 0
    for link in links:
        link.line = line = line + text.count("\n", previous_start, link.start)
        previous_start = link.start
    return links


def _parse_property_links(note: Note) -> Iterator[Link]:
    """Yield a link for each YAML scalar of `note` that consists of exactly one link."""
    block = note.text[note.yaml_start : note.yaml_end]
    if ("[[" not in block and "](" not in block) or note.parse_error:
        return
    for event in yaml_text.parse_events(block):
        value = getattr(event, "value", "").strip()
        for link in _scan_links(value, value, 0, len(value)) if value.startswith("[") else ():
            if link.source_text == value:
                scalar = block[event.start_mark.index : event.end_mark.index].rstrip()
                link.location = "property"
                link.start = note.yaml_start + event.start_mark.index
                link.end = link.start + len(scalar)
                yield link


def _scan_links(text: str, masked_text: str, scan_start: int, scan_end: int) -> Iterator[Link]:
    """Yield the internal links in `text[scan_start:scan_end]`.

    Links are matched in `masked_text`, which is `text` with code, math and HTML masked.
    """
    for match in LINK_PATTERN.finditer(masked_text, scan_start, scan_end):
        style, end = match.lastgroup or "", match.end()
        content_start, content_end = match.span(style)
        display = ""
        if style != "wiki":
            display = text[match.start("label") : match.end("label")]
            if "](" in display:
                yield from _scan_links(text, masked_text, *match.span("label"))
            if masked_text[content_start] == MASK_CHAR:
                continue
        elif match[style][-1] == "]" and match[style].count("]") > match[style].count("["):
            # The third bracket closes an enclosing construct, such as an inline footnote.
            content_end, end = content_end - 1, end - 1
        is_embed = masked_text[match.start() - 1 : match.start()] == "!"
        span, content_span = (match.start() - is_embed, end), (content_start, content_end)
        if link := _build_link(text, span, content_span, style, display, is_embed):
            yield link


def _scan_definitions(text: str, masked_text: str) -> Iterator[Link]:
    """Yield the internal link definitions in `text`, whose masked form is `masked_text`.

    A line such as `[Alice]: hello` is prose, unless its label is used or it names a file.
    """
    used_labels: set[str] = set()
    embedded_labels: set[str] = set()
    for embed_marker, label in re.findall(_REFERENCE_PATTERN, masked_text):
        (embedded_labels if embed_marker else used_labels).add(_normalize_label(label))
    for match in re.finditer(_DEFINITION_PATTERN, masked_text):
        style, label = "angled" if match["angled"] else "bare", _normalize_label(match["label"])
        is_embed = label in embedded_labels
        names_file = re.search(r"\w\.[A-Za-z]\w{1,5}(?:#|$)", match[style])
        if (is_embed or label in used_labels or names_file) and MASK_CHAR not in match[style]:
            spans = match.span("definition"), match.span(style)
            if link := _build_link(text, *spans, style, match["label"], is_embed):
                yield link


def _normalize_label(label: str) -> str:
    return " ".join(label.casefold().split())


def _build_link(
    text: str,
    span: tuple[int, int],
    content_span: tuple[int, int],
    style: str,
    display: str,
    is_embed: bool,
) -> Link | None:
    """Return the link at `span` in `text`, or None if it is external or empty.

    `content_span` covers the destination, or everything between the brackets of a wikilink.
    """
    (start, end), content = span, text[content_span[0] : content_span[1]]
    if style == "wiki":
        raw_target, anchor, display = names.split_wikilink(content)
        anchor = anchor.removeprefix("#")
    elif EXTERNAL_URL_PATTERN.match(content):
        return None
    else:
        raw_target, _, anchor = content.partition("#")
    target = raw_target.strip()
    if not target and not anchor:
        return None
    target_start = content_span[0] - start + len(raw_target) - len(raw_target.lstrip())
    target_span = target_start, target_start + len(target)
    if style != "wiki" and "%" in content:
        from urllib.parse import unquote

        target, anchor = unquote(target), unquote(anchor)
    style = "markdown" if style == "bare" else style
    return Link(
        target, anchor.strip(), display, is_embed, style, text[start:end], *target_span, *span
    )


def encode_target(target: str, style: str) -> str:
    """Return `target`, percent-encoded as far as a link of `style` requires."""
    if style in ("wiki", "file"):
        return target
    unsafe_pattern = r"[%#<>]" if style == "angled" else r"[%#<> ()\[\]|]"
    return re.sub(unsafe_pattern, lambda match: f"%{ord(match[0]):02X}", target)


def sanitize_display_text(text: str) -> str:
    """Return `text` on one line, replacing characters that would close a link or open markup."""
    text = " ".join(text.translate(str.maketrans("[]|`$<\\", "()/'＄‹/")).split())
    return re.sub("%%+", "%", text)


def format_link(target: str, display: str = "", *, markdown: bool = False) -> str:
    """Return a link to `target` with the text `display`.

    The result is a wikilink, unless `markdown` is set or a wikilink cannot contain `target`.
    """
    display = sanitize_display_text(display)
    if markdown or re.search(r"[#|^\[\]]", target):
        return f"[{display or target.rpartition('/')[2]}]({encode_target(target, 'markdown')})"
    return f"[[{target}|{display}]]" if display and display != target else f"[[{target}]]"
