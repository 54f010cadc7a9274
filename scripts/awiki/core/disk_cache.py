"""Caches a small computed value in a file until its key changes."""

import marshal
import sys

from awiki.core import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def get_or_compute[Value](path: str, key: object, compute: Callable[[], Value]) -> Value:
    """Return the value cached in `path` under `key`, or cache and return `compute()`.

    `key` and the value must be serializable with `marshal`.
    """
    result: Value
    try:
        python_version, cached_key, result = marshal.loads(files.read_bytes(path) or b"")
        if (python_version, cached_key) == (sys.hexversion, key):
            return result
    except OSError, EOFError, ValueError, TypeError:
        pass
    result = compute()
    try:
        entry: tuple[Any, ...] = sys.hexversion, key, result
        files.write_private_file(path, marshal.dumps(entry), durable=False)
    except OSError:
        # A sandbox may forbid writing the cache, which only makes the next call slower.
        return result
    return result
