"""Size-limited line logs in the state directory. I/O errors, as in a sandbox, are ignored."""

import os

from awiki.core import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def append_line(path: str, line: str, max_bytes: int) -> None:
    """Append `line` to the log `path`. A log over `max_bytes` is truncated to its newer half."""
    try:
        files.create_private_directory(os.path.dirname(path))
        with open(files.open_private_log(path), "ab") as file:
            file.write(line.encode(errors="replace") + b"\n")
            size = file.tell()
        if size > max_bytes:
            newer_half = (files.read_bytes(path) or b"")[-max_bytes // 2 :]
            files.write_private_file(path, newer_half.partition(b"\n")[2], durable=False)
    except OSError:
        return


def read_lines(path: str) -> list[str]:
    """Return the newline-terminated lines of the log `path`, oldest first."""
    try:
        return (files.read_bytes(path) or b"").decode(errors="replace").split("\n")[:-1]
    except OSError:
        return []


def read_json_lines(path: str) -> list[dict[str, Any]]:
    """Return the objects in the JSON Lines log `path`, except lines truncated by a full disk."""
    import json

    objects = []
    for line in read_lines(path):
        try:
            objects.append(json.loads(line))
        except ValueError:
            continue
    return objects
