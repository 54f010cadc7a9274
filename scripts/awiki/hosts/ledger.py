"""Records what awiki wrote into hosts' directories, so that uninstallation can restore them."""

import contextlib
import json
import os

from awiki.core import app_directories, dates, files
from awiki.core.record import Record


class LedgerEntry(Record):
    """A settings file or skill directory that awiki wrote to. The field names are stored keys."""

    # hooks, skills or mcp.
    kind: str
    agent: str
    path: str
    # The directories that awiki created for `path`, innermost first.
    made: list[str]
    # A settings file's text without awiki's settings (None: no file), and as awiki last wrote it.
    before: str | None = None
    after: str | None = None
    scope: str = "user"


def _get_ledger_directory() -> str:
    return os.path.join(app_directories.get_state_directory(), "hosts")


def _get_entry_path(path: str) -> str:
    return os.path.join(_get_ledger_directory(), app_directories.hash_path(path) + ".json")


def _read_entry(entry_path: str) -> LedgerEntry | None:
    try:
        return LedgerEntry.from_dict(json.loads(files.read_bytes(entry_path) or b""))
    except ValueError, TypeError:
        return None


def find_entry(path: str) -> LedgerEntry | None:
    return _read_entry(_get_entry_path(path))


def list_entries(kind: str) -> list[LedgerEntry]:
    directory = _get_ledger_directory()
    names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    all_entries = (_read_entry(os.path.join(directory, name)) for name in names)
    return [entry for entry in all_entries if entry and entry.kind == kind]


def prepare_entry(kind: str, agent: str, path: str, directory: str) -> LedgerEntry:
    """Create `directory`, and return the unsaved entry for `path` with what had to be created."""
    entry = find_entry(path) or LedgerEntry(kind, agent, path, [])
    missing_directories = []
    while not os.path.lexists(directory):
        missing_directories.append(directory)
        directory = os.path.dirname(directory)
    if missing_directories:
        os.makedirs(missing_directories[0])
    # An ancestor that was created for another entry is listed in both, so that deleting the last
    # of the two entries removes it.
    shared_directories = {
        ancestor
        for other_entry in (*list_entries("hooks"), *list_entries("skills"))
        for ancestor in other_entry.made
        if path.startswith(ancestor + os.sep)
    }
    created_directories = {*entry.made, *missing_directories, *shared_directories}
    return entry.copy_with(made=sorted(created_directories, key=len, reverse=True))


def save_entry(entry: LedgerEntry) -> None:
    files.write_private_file(_get_entry_path(entry.path), json.dumps(entry.as_dict()).encode())


def delete_entry(path: str) -> None:
    """Delete the entry for `path`, and each directory created for it that is now empty."""
    if entry := find_entry(path):
        for directory in entry.made:
            with contextlib.suppress(OSError):
                os.rmdir(directory)
        os.unlink(_get_entry_path(path))


def allocate_backup_path(agent: str, path: str) -> str:
    """Return an unused path for a backup of `path`, in a private directory that no host scans."""
    name = f"{dates.format_local(dates.FILE_NAME)}-{agent}-{os.urandom(3).hex()}"
    directory = files.create_private_directory(
        os.path.join(app_directories.get_state_directory(), "backups", name)
    )
    return os.path.join(directory, os.path.basename(path))


def write_backup(agent: str, path: str, text: str | None) -> str | None:
    """Back up `text`, the content of `path`. Return the backup's path, or None without `text`."""
    if not text:
        return None
    backup_path = allocate_backup_path(agent, path)
    files.write_private_file(backup_path, text.encode())
    return backup_path


def restore_file(path: str, original_text: str | None) -> None:
    """Write `original_text` to `path`. If it is None, delete the file that `path` resolves to."""
    if original_text is None:
        os.unlink(os.path.realpath(path))
    else:
        files.replace_file(path, original_text.encode())
