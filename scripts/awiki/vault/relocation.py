"""Making the state and the cache, which are keyed by a vault's path, follow a vault that moved."""

import os
from contextlib import suppress
from itertools import islice

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError
from awiki.vault.vault import Vault

_MAX_COMPARED_ENTRIES = 20


def record_location(vault: Vault) -> None:
    """Store the root of `vault` in its state directory, if that exists and lacks the record."""
    if os.path.isdir(vault.state_dir) and not os.path.exists(vault.location_file):
        files.write_private_file(vault.location_file, os.fsencode(vault.root))


def list_orphaned_states(vault: Vault) -> dict[str, str]:
    """Map each state directory whose vault no longer exists to that vault's root.

    The root is "" if it was never recorded.
    """
    orphans = {}
    for directory in list_sibling_directories(vault.state_dir):
        location_file = os.path.join(directory, os.path.basename(vault.location_file))
        root = os.fsdecode(files.read_bytes(location_file) or b"")
        if not os.path.isdir(root):
            orphans[directory] = root
    return orphans


def list_sibling_directories(directory: str) -> list[str]:
    """Return the other vaults' directories beside the state or cache `directory`."""
    parent = os.path.dirname(directory)
    entries = os.scandir(parent) if os.path.isdir(parent) else ()
    return sorted(entry.path for entry in entries if entry.is_dir() and entry.path != directory)


def follow_move(vault: Vault) -> None:
    """Give `vault` the state, cache and git setting of its former path, if it has no state yet.

    A copy of a vault that still exists inherits nothing. An unwritable state directory, as in a
    sandbox, is left for a later command.
    """
    with suppress(OSError, AwikiError):
        if not os.path.isdir(vault.state_dir):
            for state_directory, old_root in list_orphaned_states(vault).items():
                if old_root and _has_logged_entry(vault, state_directory):
                    _move_state(vault, state_directory, old_root)
                    break
        record_location(vault)


def _has_logged_entry(vault: Vault, state_directory: str) -> bool:
    """Return whether the log of `vault` has the line of a recent entry in `state_directory`."""
    from awiki.vault import journal

    with open(vault.resolve_path(vault.get_managed_path("log.md")), "rb") as log_file:
        log = log_file.read().replace(b"\r\n", b"\n")
    entries = islice(journal.iter_entry_headers(vault, state_directory), _MAX_COMPARED_ENTRIES)
    return any(entry.log and entry.log.encode(errors="replace") in log for _, entry in entries)


def _move_state(vault: Vault, state_directory: str, old_root: str) -> None:
    from awiki.vault import config_editor

    os.rename(state_directory, vault.state_dir)
    files.write_private_file(vault.location_file, os.fsencode(vault.root))
    if old_root in (git_roots := vault.get_setting("git.vaults")):
        git_roots = [vault.root if root == old_root else root for root in git_roots]
        config_editor.edit_config_file(["git", "vaults"], git_roots)
    os.rename(
        app_directories.get_vault_cache_directory(old_root),
        app_directories.get_vault_cache_directory(vault.root),
    )
