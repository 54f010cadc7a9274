"""A token that changes when awiki writes pages, for the tool hook, which does not scan a vault."""

import os

from awiki.core import app_directories, files


def _get_marker_path(root: str) -> str:
    name = app_directories.hash_path(root)
    return os.path.join(app_directories.get_cache_directory(), "writes", name)


def record_write(root: str) -> None:
    """Change the token of the vault at the real path `root`."""
    try:
        files.write_private_file(_get_marker_path(root), os.urandom(8), durable=False)
    except OSError:
        # A sandbox may forbid it. The next prompt's scan then finds the page.
        return


def read_token(root: str) -> str:
    return (files.read_bytes(_get_marker_path(root)) or b"").hex()
