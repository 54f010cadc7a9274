"""Deleting a file according to Obsidian's `trashOption` setting."""

import os
import posixpath
from collections.abc import Iterator
from itertools import count
from urllib.parse import quote

from awiki.core import dates, platform
from awiki.vault.transaction import Transaction

TRASH_DIRECTORY = ".trash"


def move_to_trash(transaction: Transaction, path: str) -> str:
    """Delete `path` as part of `transaction`, and return the path of its copy in the trash.

    The result is absolute for the system trash, vault-relative for the vault's own, and "" if the
    vault is set to delete permanently.
    """
    option = transaction.vault.get_obsidian_settings("app").get("trashOption")
    if option == "none":
        transaction.delete_file(path)
        return ""
    if option != "local" and (trash_path := _copy_to_system_trash(transaction, path)):
        transaction.delete_file(path)
        return trash_path
    candidates = (f"{TRASH_DIRECTORY}/{name}" for name in _iter_numbered_names(path))
    trash_path = next(
        candidate
        for candidate in candidates
        if not os.path.lexists(os.path.join(transaction.vault.root, candidate))
    )
    transaction.move_file(path, trash_path)
    return trash_path


def _iter_numbered_names(path: str) -> Iterator[str]:
    """Yield `name.ext`, `name 2.ext`, `name 3.ext` and so on for the file name in `path`."""
    stem, extension = posixpath.splitext(posixpath.basename(path))
    return (f"{stem}{f' {number}' if number > 1 else ''}{extension}" for number in count(1))


def _copy_to_system_trash(transaction: Transaction, path: str) -> str:
    """Return the path of the copy, or "" if the system trash is not writable, as in a sandbox."""
    if platform.IS_WINDOWS:
        # A file in the Recycle Bin has no documented path, so neither undo nor purge would find it.
        return ""
    files_directory, info_directory = platform.get_trash_directories()
    try:
        for directory in filter(None, (files_directory, info_directory)):
            os.makedirs(directory, 0o700, exist_ok=True)
            if not os.access(directory, os.W_OK):
                return ""
    except OSError:
        return ""
    candidates = (
        (f"{files_directory}/{name}", f"{info_directory}/{name}.trashinfo")
        for name in _iter_numbered_names(path)
    )
    trash_path, info_path = next(pair for pair in candidates if not any(map(os.path.lexists, pair)))
    if info_directory:
        original_path = quote(transaction.vault.resolve_path(path))
        timestamp = dates.format_local(dates.ISO_SECONDS)
        trash_info = f"[Trash Info]\nPath={original_path}\nDeletionDate={timestamp}\n"
        transaction.create_external_copy(info_path, trash_info.encode())
    transaction.create_external_copy(trash_path, transaction.read_bytes(path) or b"")
    return trash_path
