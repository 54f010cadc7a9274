"""Masking the code, math and HTML of a note, in which Obsidian recognizes no links or tags."""

import re

# Each masked character is replaced by this one, which preserves offsets and line numbers.
MASK_CHAR = "\x1a"

_HTML_BLOCKS = (
    "address|article|aside|blockquote|center|dd|details|div|dl|dt|figcaption|figure|footer|form"
    "|h[1-6]|header|hr|iframe|li|main|nav|ol|p|section|summary|table|tbody|td|th|thead|tr|ul"
)
_HTML_START = rf"<(?:(pre|script|style|textarea)|/?(?:{_HTML_BLOCKS}))(?![\w:.@-])"
_MAY_HAVE_BLOCKS = re.compile(rf"\n(?:[ \t>]|{_HTML_START})")
_HTML_BLOCK = re.compile(_HTML_START)
_LIST_MARKER = re.compile(r"(?:(?:[-*+]|\d{1,9}[.)]|\[\^[^\]\s]{1,99}\]:)(?:[ \t]+|\r?$))+")
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_SPAN_START = re.compile(r"\\[\\`$\[<#]|``*|\$\$?|<!--")
_BACKTICKS = re.compile(r"`+")
# A code span cannot extend past a blank line or into another block.
_BLOCK_END = re.compile(r"\n[ \t>]*+(?:\r?\n|[-*+] |\d{1,9}[.)] |#{1,6} |\||\x1a)|\Z")
_INLINE_MATH = re.compile(r"\$(?!\s)(?:\\.|[^$\\\n`])++(?<!\s)\$(?!\d)")


def mask_non_prose(body: str) -> str:
    """Return `body` with code, math, HTML blocks and escaped punctuation masked, in linear time."""
    if "```" in body or "~~~" in body or _MAY_HAVE_BLOCKS.search("\n" + body):
        body = "\n".join(_mask_blocks(body.split("\n"))[0])
    if "`" in body or "$" in body or "<!--" in body or "\\" in body:
        return _mask_spans(body)
    return body


def get_closing_line(body: str) -> str:
    """Return the line that closes a code or HTML block left open by `body`, or "" if none is."""
    return _mask_blocks([*body.split("\n"), ""])[1]


def has_open_block(body: str) -> bool:
    """Return whether a line after `body`, which ends with a newline, is in a code or HTML block."""
    return _mask_blocks(f"{body}x".split("\n"))[0][-1] != "x"


def is_list_item(line: str) -> bool:
    return bool(_LIST_MARKER.match(line.lstrip(" \t")))


def _mask_text(text: str) -> str:
    if "\n" not in text:
        return MASK_CHAR * len(text)
    return "\n".join([MASK_CHAR * len(line) for line in text.split("\n")])


def _mask_blocks(lines: list[str]) -> tuple[list[str], str]:
    """Mask the code and HTML blocks of `lines` in place.

    Return `lines`, and the line that would close an unclosed last block, or "".
    """
    # `html_end` is None outside an HTML block, and "" inside one that ends at a blank line.
    fence = html_end = None
    block_quote_depth = fence_indent = 0
    in_list = in_paragraph = False
    for index, line in enumerate(lines):
        content = line.lstrip(" \t>")
        prefix = line[: len(line) - len(content)]
        quote_depth = prefix.count(">")
        indent = len(prefix.rpartition(">")[2].expandtabs(4)) - bool(quote_depth)
        is_blank = not content.strip()
        if quote_depth < block_quote_depth:
            fence = html_end = None
        if fence:
            is_closing_fence = content.startswith(fence) and not content.rstrip().strip(fence[0])
            if is_closing_fence and quote_depth == block_quote_depth and indent < fence_indent + 4:
                fence = None
        elif html_end is not None:
            if html_end in content if html_end else is_blank:
                html_end = None
        elif is_blank:
            in_paragraph = False
            continue
        elif indent < 4 or in_list or in_paragraph:
            marker = _LIST_MARKER.match(content)
            if marker:
                in_list, content, indent = True, content[marker.end() :], indent + marker.end()
            elif indent < 1 and (not in_paragraph or content[0] == "#"):
                in_list = False
            block_quote_depth, in_paragraph = quote_depth, False
            if opening := _FENCE.match(content):
                fence, fence_indent = opening[0], indent
            elif opening := _HTML_BLOCK.match(content):
                html_end = f"</{opening[1]}>" if opening[1] else ""
                html_end = None if html_end and html_end in content else html_end
            else:
                in_paragraph = not content.startswith("#")
                continue
        lines[index] = MASK_CHAR * len(line)
    return lines, " " * fence_indent + fence if fence else html_end or ""


def _mask_spans(text: str) -> str:
    """Return `text` with code spans, math, HTML comments and backslash escapes masked."""
    segments: list[str] = []
    copied_end = position = block_end = 0
    # These two record which delimiters have no closing delimiter, which keeps the scan linear.
    last_offset_by_run_length: dict[int, int] = {}
    unclosed_tokens = set()
    while opening := _SPAN_START.search(text, position):
        token, start, end = opening[0], opening.start(), -1
        position = opening.end()
        if token[0] == "\\":
            end = position
        elif token[0] == "`":
            if start >= block_end:
                block_end = next(_BLOCK_END.finditer(text, start)).start()
                runs = _BACKTICKS.finditer(text, start, block_end)
                last_offset_by_run_length = {len(run[0]): run.start() for run in runs}
            if last_offset_by_run_length.get(len(token), 0) > start:
                runs = _BACKTICKS.finditer(text, position)
                end = next(run.end() for run in runs if run[0] == token)
        elif token == "$":
            math = _INLINE_MATH.match(text, start)
            end = math.end() if math else -1
        elif token not in unclosed_tokens:
            closing_token = "-->" if token == "<!--" else token
            closing_offset = text.find(closing_token, position)
            if closing_offset < 0:
                unclosed_tokens.add(token)
            elif token == "<!--" or _is_display_math(text, start, closing_offset):
                end = closing_offset + len(closing_token)
        if end > 0:
            segments += (text[copied_end:start], _mask_text(text[start:end]))
            copied_end = position = end
    return "".join(segments) + text[copied_end:]


def _is_display_math(text: str, start: int, end: int) -> bool:
    """Return whether the `$$` at `start` in `text` is closed by the `$$` at `end`.

    A `$$` in the middle of a line, as in a price, is not closed in a later paragraph.
    """
    return text[start - 1 : start] in ("", "\n") or "\n\n" not in text[start:end].replace("\r", "")
