"""Reading a command's input from stdin or a file."""

import sys

from awiki.core import app_directories, files, platform
from awiki.core.errors import FormatError, NotFoundError, UsageError


def read_bytes() -> bytes:
    """Return all of stdin. Raises UsageError if it is a terminal, where a read would block."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("this command reads its text from stdin; pipe it in")
    data = platform.read_stream(sys.stdin.buffer, files.MAX_FILE_BYTES + 1)
    if len(data) > files.MAX_FILE_BYTES:
        raise FormatError(f"stdin is over the limit of {files.MAX_FILE_BYTES >> 20} MB")
    return data


def read_pending_text() -> str:
    """Return the text of stdin if some was sent, without waiting on a pipe that is merely open."""
    if sys.stdin is None or sys.stdin.isatty() or not platform.has_input(sys.stdin.fileno()):
        return ""
    return read_text(None)


def read_text(file: str | None) -> str:
    """Return the text of `file`, or of stdin if `file` is None or "-"."""
    if file in (None, "-"):
        return _decode_input(read_bytes(), "stdin")
    path = app_directories.expand_path(str(file))
    if (data := files.read_bytes(path)) is None:
        raise NotFoundError(f"there is no file {file}")
    return _decode_input(data, path)


def _decode_input(data: bytes, name: str) -> str:
    """Decode `data`, called `name`, as UTF-8, or as the UTF-16 that Windows PowerShell writes."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        try:
            data = data.decode("utf-16").encode()
        except UnicodeError:
            raise FormatError(f"{name} is not valid UTF-16 text; save it as UTF-8") from None
    return files.decode_text(data, name)
