"""Reads, locks and atomically replaces single files, inside or outside the vault."""

import os
import stat
import time

from awiki.core import platform
from awiki.core.errors import AwikiError, BusyError, FormatError

MAX_FILE_BYTES = 64 << 20
PRIVATE_FILE_MODE = 0o600
_LOCK_POLL_INTERVAL = 0.004


def read_bytes(path: str) -> bytes | None:
    """Return the content of `path`, or None if it does not exist.

    Raises FormatError if it is not a regular file or exceeds MAX_FILE_BYTES.
    """
    try:
        descriptor = platform.open_nonblocking(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise FormatError(f"{path} is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise FormatError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB; split it")
        # One more byte is requested, to detect a file that is larger than its reported size.
        data = os.read(descriptor, status.st_size + 1)
        if len(data) == status.st_size:
            return data
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            return data + file.readall()
    finally:
        os.close(descriptor)


def decode_text(data: bytes, name: str, errors: str = "strict") -> str:
    """Decode `data` as UTF-8, preserving its byte order mark and line endings.

    `errors` is the codec's error handler. Raises FormatError, which calls the data `name`.
    """
    message = f"{name} is not UTF-8 text; save it as UTF-8"
    if b"\0" in data:
        raise FormatError(f"{message}, without NUL bytes")
    try:
        return data.decode("utf-8", errors)
    except UnicodeDecodeError:
        raise FormatError(message) from None


def encode_text(text: str, name: str) -> bytes:
    """Encode `text` as UTF-8. Raises AwikiError, which says that it is for the file `name`."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise AwikiError(f"the text for {name} is not valid UTF-8") from None


def read_text(path: str) -> str | None:
    """Return the UTF-8 content of `path`, or None if it does not exist."""
    data = read_bytes(path)
    return None if data is None else decode_text(data, path)


def split_bom(text: str) -> tuple[str, str]:
    """Return the byte order mark of `text`, or "", and the text after it."""
    return (text[0], text[1:]) if text.startswith("\ufeff") else ("", text)


def detect_line_ending(text: str) -> str:
    """Return the line ending of the first line of `text`: CRLF, or LF by default."""
    return "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"


def convert_cr_line_endings(text: str) -> str:
    """Return `text` with LF for each lone CR, if its first line ends in one. Offsets do not change.

    In any other text, a lone CR is content, such as the output of a progress bar.
    """
    offset = text.find("\r")
    if offset < 0 or "\n" in text[: offset + 2]:
        return text
    return "\r\n".join(segment.replace("\r", "\n") for segment in text.split("\r\n"))


def match_line_endings(text: str, reference: str) -> str:
    """Return `text` with the line ending that `reference` uses."""
    return text.replace("\r\n", "\n").replace("\n", detect_line_ending(reference))


def compute_sha256(data: bytes) -> str:
    """Return the SHA-256 of `data` in hexadecimal."""
    import hashlib

    return hashlib.sha256(data).hexdigest()


def create_private_directory(path: str) -> str:
    """Create the directory `path` and any missing parents with mode 0700, and return `path`."""
    if not os.path.isdir(path):
        create_private_directory(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)
    return path


def open_private_log(path: str) -> int:
    """Return a descriptor that appends to `path`, which is created with mode 0600 if missing."""
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, PRIVATE_FILE_MODE)


def make_temporary_path(path: str) -> str:
    """Return an unused hidden path next to `path`, of the kind `remove_temporary_files` deletes."""
    return os.path.join(os.path.dirname(path), f".awiki-{os.urandom(6).hex()}.tmp")


def move_file(source_path: str, target_path: str) -> None:
    """Atomically rename `source_path` to `target_path`, replacing any file there."""
    platform.retry_while_in_use(os.replace, source_path, target_path)


def write_temporary_file(
    path: str, data: bytes, mode: int | None = None, *, durable: bool = True
) -> str:
    """Write `data` to a hidden temporary file next to `path`, and return that file's path.

    Its permissions are `mode`, or else those of `path`. `durable` flushes it to disk.
    """
    if mode is None and os.path.exists(path):
        mode = stat.S_IMODE(os.stat(path).st_mode)
    temporary_path = make_temporary_path(path)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    initial_mode = 0o666 if mode is None else PRIVATE_FILE_MODE
    try:
        with open(os.open(temporary_path, flags, initial_mode), "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            if durable:
                os.fsync(file.fileno())
    except BaseException as error:
        if os.path.lexists(temporary_path):
            os.unlink(temporary_path)
        if isinstance(error, OSError):
            error.filename = path
        raise
    return temporary_path


def remove_temporary_files(directory: str) -> None:
    """Delete the files that `write_temporary_file` left in `directory` in a killed process."""
    for name in os.listdir(directory):
        if name.startswith(".awiki-") and name.endswith(".tmp"):
            os.unlink(os.path.join(directory, name))


def replace_file(path: str, data: bytes, mode: int | None = None, *, durable: bool = True) -> None:
    """Atomically write `data` to `path`, a file outside the vault, following symlinks.

    `mode` and `durable` are those of `write_temporary_file`.
    """
    path = os.path.realpath(path)
    temporary_path = write_temporary_file(path, data, mode, durable=durable)
    try:
        move_file(temporary_path, path)
    except OSError:
        os.unlink(temporary_path)
        raise


def write_private_file(path: str, data: bytes, *, durable: bool = True) -> None:
    """Atomically write `data` to `path` with mode 0600, creating its directory if needed."""
    create_private_directory(os.path.dirname(path))
    replace_file(path, data, PRIVATE_FILE_MODE, durable=durable)


class FileLock:
    """An exclusive lock on the file `path`, which is released even if the process is killed.

    Entering raises BusyError if the lock is not acquired within `timeout` seconds.
    """

    def __init__(self, path: str, timeout: float) -> None:
        self._path = path
        self._timeout = timeout

    def __enter__(self) -> None:
        create_private_directory(os.path.dirname(self._path))
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, PRIVATE_FILE_MODE)
        deadline = time.monotonic() + self._timeout
        while not platform.try_lock(self._descriptor):
            if time.monotonic() >= deadline:
                os.close(self._descriptor)
                name = os.path.basename(self._path)
                raise BusyError(f"another awiki process holds {name}; try again")
            time.sleep(_LOCK_POLL_INTERVAL)

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)
