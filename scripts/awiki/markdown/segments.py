"""Parsing a large note in segments, so that its decoded text is never in memory at once.

One emoji makes a Python string take four bytes for each character, and parsing copies it often.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from hashlib import blake2b
from zlib import crc32

from awiki.core import files
from awiki.markdown import frontmatter, hidden_text, markup, yaml_text
from awiki.markdown.note import Note

# The mean and the minimum distance between two boundaries.
_MEAN_GAP_BYTES, _MIN_GAP_BYTES = 48 << 10, 16 << 10
# Text that has no blank line for this long is split between two lines.
_MAX_PARAGRAPH_BYTES = 512 << 10
_HASHED_BYTES = 48
# The start of an unindented line that cannot underline a heading or open a block.
_LINE_START = rb"(?=[0-9A-Za-z#\[|\xc3-\xee]|[-*] \w)"
_PARAGRAPH_BOUNDARY = re.compile(rb"\n\r?\n" + _LINE_START)
_LINE_BOUNDARY = re.compile(rb"\n" + _LINE_START)
# These end a construct that can span paragraphs, which is plain text if nothing ends it.
_CLOSING_DELIMITERS = (b"-->", b"%%", b"$$", b"?>", b"]]>")
_CLOSING_TAG = re.compile(rb"(?i)</(?:%b)\b" % "|".join(hidden_text.UNRENDERED_ELEMENTS).encode())
# If nothing is open before it, this is not masked, and its tag alone is hidden.
_PROBE_TAG = "<br a=b>"
_PROBE = f"# {_PROBE_TAG}\n\n"


class Segment(Note):
    """The lines `text` of a note, from `line` on. The first segment has the frontmatter.

    `later_delimiters` are the closing delimiters that occur in the rest of the note.
    """

    def __init__(self, path: str, text: str, line: int, later_delimiters: str) -> None:
        super().__init__(path, text if line == 1 else "")
        if line > 1:
            self.text = self.body = text
            self.body_line = line
        self._probed_body = self.body + (later_delimiters and _PROBE + later_delimiters)

    @cached_property
    def _masked_probed_body(self) -> str:
        return markup.mask_non_prose(self._probed_body)

    @cached_property
    def _probed_hidden_spans(self) -> list[tuple[int, int]]:
        return hidden_text.find_hidden_spans(self._probed_body.replace("\r\n", "\n"))

    @cached_property
    def hidden_spans(self) -> list[tuple[int, int]]:
        """The hidden spans of `lf_body`."""
        return [span for span in self._probed_hidden_spans if span[0] < len(self.lf_body)]

    @cached_property
    def lf_body(self) -> str:
        """The body with LF line endings."""
        return self.body.replace("\r\n", "\n")

    @cached_property
    def digest(self) -> bytes:
        """A hash of all that determines how the body is parsed."""
        return blake2b(b"%d %b" % (len(self.body), self._probed_body.encode())).digest()

    @cached_property
    def masked_body(self) -> str:
        return self._masked_probed_body[: len(self.body)]

    def is_self_contained(self) -> bool:
        """Return whether all code, math, comments and hidden elements end within the segment."""
        tag_start = len(self.lf_body) + _PROBE.index(_PROBE_TAG)
        return (tag_start, tag_start + len(_PROBE_TAG)) in self._probed_hidden_spans and (
            self._masked_probed_body.startswith(_PROBE, len(self.body))
        )

    def has_closed_blocks(self) -> bool:
        """Return whether all code and HTML blocks end within the segment."""
        return not markup.has_open_block(self.body)


def _list_boundaries(data: bytes, pattern: re.Pattern[bytes], start: int, end: int) -> list[int]:
    """Return a sample of the ends of `pattern` in `data[start:end]`, selected by a local hash.

    An edit therefore moves only the boundaries next to it.
    """
    boundaries, previous_offset = [start], start
    for match in pattern.finditer(data, start, end):
        offset = match.end()
        checksum = crc32(data[max(offset - _HASHED_BYTES, 0) : offset + _HASHED_BYTES])
        is_selected = checksum % _MEAN_GAP_BYTES < offset - previous_offset
        # Text that repeats exactly may never have a selected checksum.
        gap = offset - boundaries[-1]
        if (is_selected and gap >= _MIN_GAP_BYTES) or gap >= _MAX_PARAGRAPH_BYTES // 2:
            boundaries.append(offset)
        previous_offset = offset
    return boundaries[1:]


def _iter_boundaries(data: bytes) -> Iterator[int]:
    """Yield the offsets at which `data` may be split, ending with its length."""
    bom_length = 3 * data.startswith(b"\xef\xbb\xbf")
    start = 0
    if data.startswith(b"---", bom_length):
        start = (
            bom_length + frontmatter.find_offsets(str(memoryview(data)[bom_length:], "latin-1"))[2]
        )
    if start <= bom_length and re.match(rb"(?:\xef\xbb\xbf)?\s*+---", data):
        # `Note.is_private` searches this much of an unclosed frontmatter, at 4 bytes a character.
        start = 4 * yaml_text.MAX_YAML_CHARS
    # A lone CR at the end of the first line changes how every later line ends.
    if not re.match(rb"[^\r\n]*+\r(?!\n)", data):
        for end in (*_list_boundaries(data, _PARAGRAPH_BOUNDARY, start, len(data)), len(data)):
            if end - start > _MAX_PARAGRAPH_BYTES:
                yield from _list_boundaries(data, _LINE_BOUNDARY, start, end)
            if (start := end) < len(data):
                yield end
    yield len(data)


def iter_segments(
    path: str, data: bytes, can_end: Callable[[Segment], bool], errors: str
) -> Iterator[tuple[int, Segment]]:
    """Split `data`, the content of the note at `path`, and yield each end offset and segment.

    A segment is extended until `can_end` accepts it. `errors` is that of `files.decode_text`.
    """
    last_offsets = {delimiter: data.rfind(delimiter) for delimiter in _CLOSING_DELIMITERS}
    last_offsets |= {tag[0] + b">": tag.start() for tag in _CLOSING_TAG.finditer(data)}
    start, min_end, line = 0, 0, 1
    for end in _iter_boundaries(data):
        is_last = end == len(data)
        if end < min_end and not is_last:
            continue
        delimiters = [delimiter for delimiter, offset in last_offsets.items() if offset >= end]
        later_delimiters = "" if is_last else b" x ".join([b"x", *delimiters]).decode()
        text = files.decode_text(data[start:end], path, errors)
        segment = Segment(path, text, line, later_delimiters)
        if is_last or can_end(segment):
            yield end, segment
            start, line = end, line + text.count("\n")
        else:
            # Growing geometrically keeps the total time linear.
            min_end = end + (end - start) // 2


def split_middle(path: str, data: bytes) -> tuple[str, memoryview, str]:
    """Return the first segment of the note `data`, the bytes between, and the last segment.

    No block is open at either boundary. Raises FormatError unless `data` is UTF-8 text.
    """
    ends = [end for end, _ in iter_segments(path, data, Segment.has_closed_blocks, "strict")]
    start, end = ends[0], ends[max(len(ends) - 2, 0)]
    return data[:start].decode(), memoryview(data)[start:end], data[end:].decode()
