"""Reading a large JSON array one element at a time, and continuing after a damaged element."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from awiki.core import files
from awiki.core.errors import FormatError

_CHUNK_CHARS = 1 << 20
MAX_ELEMENT_CHARS = files.MAX_FILE_BYTES
# An error this close to the end of the buffer may be a token that continues in the next chunk.
_MAX_TOKEN_CHARS = 256
_VALUE_START = re.compile(r"[^\s,]")
_FIRST_KEY = re.compile(r'\{\s{0,99}("[\w-]{1,64}")')
_DECODER = json.JSONDecoder(strict=False)


class _Cursor:
    """A position in `stream`, with only the text from that position on in memory."""

    def __init__(self, stream: IO[str]) -> None:
        self.buffer, self.offset = "", 0
        self._stream = stream

    def _read_chunk(self) -> bool:
        """Extend the buffer, and return False at the end of the stream."""
        # Doubling keeps the total time for a long element linear.
        chunk = self._stream.read(max(_CHUNK_CHARS, len(self.buffer) - self.offset))
        self.buffer, self.offset = self.buffer[self.offset :] + chunk, 0
        return bool(chunk)

    def advance_to(self, pattern: re.Pattern[str]) -> str:
        """Move to the next match of `pattern`, and return its text, or "" if there is none."""
        while not (match := pattern.search(self.buffer, self.offset)):
            self.offset = max(self.offset, len(self.buffer) - _MAX_TOKEN_CHARS)
            if not self._read_chunk():
                return ""
        self.offset = match.start()
        return match[0]

    def decode_value(self) -> Any:
        """Return the value at the position and move past it, or raise FormatError."""
        while True:
            try:
                value, self.offset = _DECODER.raw_decode(self.buffer, self.offset)
            except json.JSONDecodeError as error:
                is_incomplete = error.msg.startswith("Unterminated string") or (
                    error.pos > len(self.buffer) - _MAX_TOKEN_CHARS
                )
                if len(self.buffer) - self.offset > MAX_ELEMENT_CHARS and is_incomplete:
                    raise FormatError(
                        f"the record is over the size limit of {MAX_ELEMENT_CHARS >> 20} MB"
                    ) from None
                if not (is_incomplete and self._read_chunk()):
                    raise FormatError(f"the record is not valid JSON: {error.msg}") from None
            except ValueError, RecursionError:
                raise FormatError("the record has a value that is too long or deep") from None
            else:
                return value


def iter_elements(file: IO[bytes], is_record: Callable[[Any], bool]) -> Iterator[Any]:
    """Yield each element of the JSON array in `file`, or a FormatError for a damaged one.

    After an error, reading continues at the next object that starts with the same key as the
    first and satisfies `is_record`. Objects that are not in an array are read in the same way.
    """
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    cursor = _Cursor(io.TextIOWrapper(file, encoding, errors="replace", newline=""))
    is_array = cursor.advance_to(_VALUE_START) == "["
    cursor.offset += is_array
    record_start = None
    while char := cursor.advance_to(_VALUE_START):
        if char == "]":
            cursor.offset += 1
            is_array = False
            continue
        if not record_start and (key := _FIRST_KEY.match(cursor.buffer, cursor.offset)):
            record_start = re.compile(r"\{\s{0,99}" + key[1])
        try:
            yield cursor.decode_value()
        except FormatError as error:
            yield error
            if (record := _find_next_record(cursor, record_start or _FIRST_KEY, is_record)) is None:
                return
            yield record
    if is_array:
        yield FormatError("the file ends before its array does; it may be truncated")


def _find_next_record(
    cursor: _Cursor, record_start: re.Pattern[str], is_record: Callable[[Any], bool]
) -> Any:
    """Return the first intact record after the damaged one at `cursor`, or None."""
    cursor.offset += 1
    while cursor.advance_to(record_start):
        try:
            if is_record(value := cursor.decode_value()):
                return value
        except FormatError:
            cursor.offset += 1
    return None
