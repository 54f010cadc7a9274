"""Notes without the private spans that were typed into them, and edits that preserve those spans.

Line numbers are always those of the file.
"""

import re
from collections.abc import Callable

from awiki.core import files
from awiki.markdown import private_spans
from awiki.markdown.note import Note

_PLACEHOLDER = "<private>hidden span {}{}</private>"
# An empty replacement could make a YAML flow sequence invalid.
_PROPERTY_REPLACEMENT = "\u2026"
# The end of a property's value, before any closing quote or bracket.
_PROPERTY_END = r"""["'\]}]{0,9}\r?\n(?=[^\s-]|\Z)"""


class _MaskedNote(Note):
    """The note `source` with `text` as its text. Its hash and privacy are those of `source`."""

    def __init__(self, source: Note, text: str) -> None:
        super().__init__(source.path, text)
        self._source = source

    @property
    def stored_text(self) -> str:
        return self._source.stored_text

    @property
    def is_private(self) -> bool:
        return self._source.is_private

    @property
    def render_hash(self) -> str:
        return self._source.render_hash


def _find_spans(note: Note) -> list[tuple[int, int]]:
    """Return the offsets of the spans. An unclosed one in the frontmatter ends with its value."""
    header, spans, offset = note.text[: note.yaml_end], [], 0
    property_end = re.compile(_PROPERTY_END) if "<" in header else None
    while property_end and (span := next(private_spans.find_spans(header[offset:]), None)):
        start, end = offset + span[0], offset + span[1]
        if end == len(header) and (match := property_end.search(header, start)):
            end = match.start()
        spans.append((start, offset := end))
    body_spans = private_spans.find_spans(note.body)
    return spans + [(note.body_start + start, note.body_start + end) for start, end in body_spans]


def _replace_spans(note: Note, format_span: Callable[[int, str, bool], str]) -> Note:
    """Replace each span with `format_span(number, its line endings, is_in_frontmatter)`."""
    parts: list[str] = []
    offset = 0
    for number, (start, end) in enumerate(_find_spans(note), 1):
        newlines = "".join(re.findall(r"\r?\n", note.text[start:end]))
        parts += note.text[offset:start], format_span(number, newlines, start < note.body_start)
        offset = end
    return _MaskedNote(note, "".join(parts) + note.text[offset:]) if parts else note


def remove_spans(note: Note) -> Note:
    """Return `note` with only the line endings of each private span."""
    return _replace_spans(
        note, lambda _, newlines, is_property: _PROPERTY_REPLACEMENT * is_property + newlines
    )


def mask_spans(note: Note) -> Note:
    """Return `note` with a numbered placeholder for each private span, for `restore_spans`."""
    return _replace_spans(
        note,
        lambda number, newlines, is_property: (
            _PLACEHOLDER.format(number, "") + newlines
            if is_property
            else _PLACEHOLDER.format(number, newlines)
        ),
    )


def restore_spans(text: str, source: Note) -> str:
    """Return `text`, an edit of `mask_spans(source)`, with the spans of `source` in it.

    A span whose placeholder was deleted is appended. An unclosed span is closed if text follows
    it, which would otherwise become private.
    """
    spans = [source.text[start:end] for start, end in _find_spans(source)]
    if not spans:
        return text
    normalize = private_spans.normalize_span
    indexes = {normalize(span): index for index, span in enumerate(spans)}
    indexes |= {normalize(_PLACEHOLDER.format(index + 1, "")): index for index in range(len(spans))}
    edited, missing_spans = Note(source.path, text), dict(enumerate(spans))
    parts: list[str] = []
    offset, content_end = 0, len(edited.text.rstrip())
    replacements = [
        (start, end, indexes[key])
        for start, end in _find_spans(edited)
        if (key := normalize(edited.text[start:end])) in indexes
    ]
    for *_, index in replacements:
        missing_spans.pop(index, None)
    for start, end, index in replacements:
        span = spans[index]
        if start < edited.body_start:
            newlines = "".join(re.findall(r"\r?\n", span))
            end += len(newlines) * edited.text.startswith(newlines, end)
        elif end < content_end or missing_spans:
            span = private_spans.close_span(span)
        parts += edited.text[offset:start], span
        offset = end
    text, newline = "".join(parts) + edited.text[offset:], files.detect_line_ending(source.text)
    blocks = map(private_spans.close_span, missing_spans.values())
    return (newline * 2).join([text.rstrip("\r\n"), *blocks]) + newline if missing_spans else text
