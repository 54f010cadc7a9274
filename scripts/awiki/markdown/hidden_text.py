"""Removing the text of a note that a reader does not see when it is rendered."""

__lazy_modules__ = ["awiki.markdown"]

import re

from awiki.markdown import css

# Every alternative starts with a literal, which lets the regex engine skip other characters
# quickly. The empty group that ends it names the kind of token.
_TOKEN = re.compile(
    r"%%(?P<obsidian_comment>)|<(?:!--|\?|!\[CDATA\[)(?P<html_comment>)"
    r"|\\[\\`<%](?P<escape>)|``*+(?P<backticks>)|~~~++(?P<tildes>)"
    r"""|<(?P<name>[a-zA-Z][\w-]*+)(?P<attributes>\s(?:[^<>"']++|"[^"]*+"|'[^']*+')*+)?/?>"""
    r"(?P<tag>)|!\[(?P<alternative_text>[^\[\]\n]++)\]\("
    r"""|\]\([^\s()\[\]]++ (?P<link_title>"[^"\n]*+")\)"""
    r"|\]:[ \t]*+(?:#|<>)[ \t]++(?P<definition_title>[^\n]++)"
)
_FENCE_PREFIX = re.compile(r"[ \t>]*+(?:[-*+] |\d{1,9}[.)] )?")
_FENCE_INFO = re.compile(r"[^`\n]*+(?!`)")
_MAX_PREFIX_CHARS = 80
# The groups that are hidden themselves, whereas the other tokens open a span.
_HIDDEN_GROUPS = ("alternative_text", "link_title", "definition_title")
_COMMENT_ENDS = {"<!--": "-->", "%%": "%%", "<?": "?>", "<![CDATA[": "]]>"}
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?""")
_BLANK_LINE = re.compile(r"\n[ \t\r>]*+\n|\Z")
_BACKTICKS = re.compile(r"`+")
UNRENDERED_ELEMENTS = ("script", "style", "template", "noscript", "head", "title", "iframe")
_VOID_ELEMENTS = ("img", "br", "hr", "input", "meta", "link", "source", "embed", "wbr")


def remove_hidden_text(body: str) -> str:
    """Return `body` without comments, hidden HTML elements, HTML attributes and alternative text.

    Each removed character becomes a space, so offsets and line numbers are preserved. Code is
    displayed literally, so it is kept.
    """
    return blank_spans(body, find_hidden_spans(body))


def find_hidden_spans(body: str) -> list[tuple[int, int]]:
    """Return the start and end offset of each hidden span of `body`, in order."""
    spans = []
    scanner, position = _Scanner(body), 0
    while token := _TOKEN.search(body, position):
        if token.lastgroup in _HIDDEN_GROUPS:
            (start, position), is_hidden = token.span(token.lastgroup), True
        else:
            start, (position, is_hidden) = token.start(), scanner.find_span_end(token)
        if is_hidden:
            spans.append((start, position))
    return spans


def blank_spans(body: str, spans: list[tuple[int, int]]) -> str:
    """Return `body` with a space for each character in `spans` other than a newline."""
    segments: list[str] = []
    copied_end = 0
    for start, end in spans:
        blank_lines = [" " * len(line) for line in body[start:end].split("\n")]
        segments += (body[copied_end:start], "\n".join(blank_lines))
        copied_end = end
    return "".join(segments) + body[copied_end:]


class _Scanner:
    """Finds the end of the span that each token of `body` opens. Tokens must come in order."""

    def __init__(self, body: str) -> None:
        self._body = body
        self._html_block_end = self._paragraph_end = 0
        # These two record which delimiters have no closing delimiter, which keeps the scan linear.
        self._last_offset_by_run_length: dict[int, int] = {}
        self._unclosed_delimiters: set[str] = set()

    def find_span_end(self, token: re.Match[str]) -> tuple[int, bool]:
        """Return the offset at which scanning continues, and whether the span is hidden."""
        kind = token.lastgroup
        if kind == "tag":
            return self._find_element_end(token)
        if kind in ("obsidian_comment", "html_comment"):
            return self._find_comment_end(token)
        # In an HTML block, backticks and backslashes are ordinary characters.
        if token.start() < self._html_block_end:
            return token.end() - (kind == "escape"), False
        if len(token[0]) >= 3 and (fence_end := self._find_fence_end(token)):
            return fence_end, False
        return self._find_code_end(token) if kind == "backticks" else token.end(), False

    def _find_fence_end(self, token: re.Match[str]) -> int:
        """Return the end of the code block that `token` opens, or 0 if it opens none."""
        body, fence, prefix = self._body, token[0], self._get_line_prefix(token)
        if not _FENCE_PREFIX.fullmatch(prefix) or not _FENCE_INFO.match(body, token.end()):
            return 0
        # A fence in a block quote also ends with the quote.
        quote_end = r"|\n(?![ \t]*>)" if ">" in prefix else ""
        closing = re.compile(rf"\n[ \t>]*+{fence}{fence[0]}*+[ \t\r]*+(?![^\n]){quote_end}")
        match = closing.search(body, token.end())
        return match.end() if match else len(body)

    def _find_code_end(self, token: re.Match[str]) -> int:
        body, start = self._body, token.start()
        if start >= self._paragraph_end:
            self._paragraph_end = next(_BLANK_LINE.finditer(body, start)).start()
            runs = _BACKTICKS.finditer(body, start, self._paragraph_end)
            self._last_offset_by_run_length = {len(run[0]): run.start() for run in runs}
        if self._last_offset_by_run_length.get(len(token[0]), 0) <= start:
            return token.end()
        return next(
            run.end() for run in _BACKTICKS.finditer(body, token.end()) if run[0] == token[0]
        )

    def _find_comment_end(self, token: re.Match[str]) -> tuple[int, bool]:
        """An unclosed comment extends to the end of the note if it starts a line."""
        delimiter = _COMMENT_ENDS[token[0]]
        if delimiter not in self._unclosed_delimiters:
            if (offset := self._body.find(delimiter, token.end())) >= 0:
                return offset + len(delimiter), True
            self._unclosed_delimiters.add(delimiter)
        return (len(self._body), True) if self._is_line_start(token) else (token.end(), False)

    def _get_line_prefix(self, token: re.Match[str]) -> str:
        start = token.start()
        return self._body[max(start - _MAX_PREFIX_CHARS, 0) : start].rpartition("\n")[2]

    def _is_line_start(self, token: re.Match[str]) -> bool:
        return not self._get_line_prefix(token).strip()

    def _find_element_end(self, token: re.Match[str]) -> tuple[int, bool]:
        """The span is the whole element if that is hidden, and otherwise its start tag."""
        name, body = token["name"].lower(), self._body
        if token.start() >= self._html_block_end and self._is_line_start(token):
            self._html_block_end = next(_BLANK_LINE.finditer(body, token.end())).start()
        attributes = {
            key.lower(): value.strip("\"'")
            for key, value in reversed(_ATTRIBUTE.findall(token["attributes"] or ""))
        }
        # Without a value, `<T extends Base>` or `<your name>` is more likely prose than a tag.
        has_values = any(attributes.values())
        is_unrendered = name in UNRENDERED_ELEMENTS
        if name in _VOID_ELEMENTS or not (is_unrendered or _has_hiding_attribute(attributes)):
            return token.end(), has_values
        if name not in self._unclosed_delimiters:
            depth = 1
            for tag in re.compile(rf"(?i)<(/?){name}(?![\w-])[^<>]*+>").finditer(body, token.end()):
                if not (depth := depth + (-1 if tag[1] else 1)):
                    return tag.end(), True
            self._unclosed_delimiters.add(name)
        # A sentence may mention `<script>` or `<title>`.
        if is_unrendered and not self._is_line_start(token):
            return token.end(), has_values
        return len(body), True


def _has_hiding_attribute(attributes: dict[str, str]) -> bool:
    style = css.parse_style(attributes["style"]) if "style" in attributes else {}
    return (
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or (
            bool(style)
            and (css.is_hidden(style) or css.has_tiny_font(style) or css.has_invisible_color(style))
        )
        or ("class" in attributes and bool(css.HIDING_CLASS.search(attributes["class"])))
    )
