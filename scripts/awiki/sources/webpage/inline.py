"""Building a line of Markdown from text and markup, so that text never becomes markup.

A line is assembled with control characters around its markup, which `dom` has removed from the
text. `finish_line` then escapes the text with its neighbors known: `%<b></b>%` is still `%%`.
"""

import re

from awiki.markdown import escape

LINE_BREAK = "\x07"
STRONG, EMPHASIS, STRIKETHROUGH = "\x03\x04", "\x05\x06", "\x10\x11"
_CODE = "\x0e\x0f"
_DELIMITERS = {STRONG: "**", EMPHASIS: "*", STRIKETHROUGH: "~~"}
_NESTED_MARKS = "".join(_DELIMITERS) + "*~"
_SEGMENT = re.compile("(\x01[^\x02]*\x02|\x0e[^\x0f]*\x0f)")
_WHITESPACE = re.compile(r"[ \t\r\n\xa0\u2028\u2029]+")
# An underscore inside a word needs no escape, and escaping would hide `max_size` from search.
_SPECIAL_CHARACTER = re.compile(
    r"""
      [\\`*\[\]<$] | (?<![^\W_])_ | _(?![^\W_])
    | %(?=%) | (?<=[%<])% | =(?==) | (?<==)=          # Comments, Templater tags and highlights.
    | ~(?=[~\x10\x11]) | (?<=[~\x10\x11])~            # Strikethrough.
    | &(?=\#?\w+;)                                    # Character references.
    | (?<![^\W_])(?<![&/])\#(?=\S) | (?<=[ ])\#$      # Tags, and the closing marker of a heading.
    | (?<=[ ])\^(?=[\w-]+$)                           # Block identifiers.
    """,
    re.VERBOSE,
)
_BLOCK_MARKER = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=[>#|]|[-+](?: |$)|[-=:][-=:| ]*$))")
_EDGE_CHARACTERS = f" {LINE_BREAK}"


def mark_text(text: str | None) -> str:
    return _WHITESPACE.sub(" ", text) if text else ""


def mark_literal(markdown: str) -> str:
    return f"\x01{markdown}\x02"


def mark_code(text: str) -> str:
    return _wrap_content(mark_text(text), _CODE[0], _CODE[1])


def mark_link(content: str, url: str) -> str:
    return _wrap_content(
        content.replace(LINE_BREAK, " "), mark_literal("["), mark_literal(f"]({url})")
    )


def mark_span(content: str, style: str) -> str:
    """Return `content` in `style`, which is `STRONG`, `EMPHASIS` or `STRIKETHROUGH`."""
    opening, closing = style[0], style[1]
    lines = content.replace(opening, "").replace(closing, "").split(LINE_BREAK)
    return LINE_BREAK.join(_wrap_content(line, opening, closing) for line in lines)


def _wrap_content(content: str, opening: str, closing: str) -> str:
    """Return `content` between `opening` and `closing`, with its outer whitespace outside them."""
    core = content.strip()
    return content.replace(core, f"{opening}{core}{closing}", 1) if core else content


def finish_lines(content: str) -> list[str]:
    """Return the Markdown of each line of `content`, which the `mark_` functions built."""
    return [_finish_line(line) for line in content.strip(_EDGE_CHARACTERS).split(LINE_BREAK)]


def _finish_line(line: str) -> str:
    # Adjacent spans of one style are merged, because their delimiters would run together.
    for marks in (*_DELIMITERS, _CODE):
        line = line.replace(marks[::-1], "")
    segments = _SEGMENT.split(re.sub("  +", " ", line).strip())
    for index, segment in enumerate(segments):
        if index % 2:
            segments[index] = segment[1:-1] if segment[0] == "\x01" else _format_code(segment[1:-1])
        else:
            text = _SPECIAL_CHARACTER.sub(r"\\\g<0>", segment)
            # Before a link, `!` would make it an embed and `^` an inline footnote.
            is_before_link = index + 1 < len(segments) and segments[index + 1] == "\x01[\x02"
            segments[index] = (
                re.sub(r"[!^](?=[\x03-\x11]*$)", r"\\\g<0>", text) if is_before_link else text
            )
    line = "".join(segments)
    is_mixed = STRONG[0] in line and EMPHASIS[0] in line
    for style, delimiter in _DELIMITERS.items():
        if style[0] in line:
            line = _format_spans(line, style, delimiter, is_mixed and style != STRIKETHROUGH)
    return _BLOCK_MARKER.sub(r"\g<0>\\", line)


def _format_code(code: str) -> str:
    # Dataview evaluates inline code that starts with `=` or `$=`.
    if re.match(r"\$?=\s*[\w(\[]", code):
        return _SPECIAL_CHARACTER.sub(r"\\\g<0>", code)
    return escape.format_code_span(code)


def _format_spans(line: str, style: str, delimiter: str, is_mixed: bool) -> str:
    """Replace the marks of `style` by `delimiter`, or drop them where CommonMark would show it.

    `is_mixed` says that `line` has another style whose delimiter is also made of asterisks.
    """

    def format_span(match: re.Match[str]) -> str:
        text = match[1]
        before = line[max(match.start() - 6, 0) : match.start()].rstrip(_NESTED_MARKS)[-1:]
        after = line[match.end() : match.end() + 6].lstrip(_NESTED_MARKS)[:1]
        is_flanking = (text[0].isalnum() or not before.isalnum()) and (
            text[-1].isalnum() or not after.isalnum()
        )
        # An opening delimiter that is right-flanking too could close the other style's span.
        first = text.lstrip(_NESTED_MARKS)[:1]
        can_close = is_mixed and before.strip() and (before.isalnum() or not first.isalnum())
        return f"{delimiter}{text}{delimiter}" if is_flanking and not can_close else text

    return re.sub(f"{style[0]}([^{style[1]}]+){style[1]}", format_span, line)
