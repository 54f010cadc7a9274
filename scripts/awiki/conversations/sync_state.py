"""The persistent state of sync. Losing it costs time, but never duplicates a conversation.

Checkpoints and fingerprints are in this machine's state directory. The names of all conversations
ever stored are in the vault, in one register file for each machine, so that two machines never
write the same file.
"""

import json
import marshal
import os
from collections.abc import Callable, Iterable
from typing import Any, Self

from awiki.conversations.readers import host_storage
from awiki.core import files
from awiki.core.record import Record
from awiki.core.version import __version__
from awiki.vault import conversation_layout
from awiki.vault.vault import Vault

# The file names of the two tables.
CHECKPOINT_TABLE, FINGERPRINT_TABLE = "stamps", "marks"
# The values of `Checkpoint.outcome`.
STORED, EMPTY, UNREADABLE, EXCLUDED = "filed", "empty", "unreadable", "excluded"
_KB_STATE_FILE = ".awiki-sync-state.json"
_LOCK_TIMEOUT_SECONDS = 30.0


class Checkpoint(Record):
    """A host session as it was last read. The field names are stored keys.

    `stamp` is the signature of its group and `under` its delegator id. `folders` has its working
    directories if it was excluded. `version` is the version of awiki that read it.
    """

    stamp: str
    under: str
    outcome: str
    folders: list[str]
    version: str = __version__


class SyncState:
    """This machine's tables for one vault, in `directory`.

    A table is stored with the result of `get_register_name`, and is discarded if that changes,
    which means that a new vault has replaced the old one at the same path.
    """

    def __init__(self, directory: str, get_register_name: Callable[[], str] = lambda: "") -> None:
        self.directory = directory
        self._get_register_name = get_register_name

    @classmethod
    def for_vault(cls, vault: Vault) -> Self:
        return cls(vault.state_dir, lambda: _get_register_name(vault))

    def load_table(self, table: str) -> dict[str, Any]:
        """Return the rows of `table`, or {} if it is missing, corrupt or from a replaced vault."""
        try:
            with open(_get_state_path(self.directory, table), "rb") as file:
                register_name, rows = marshal.loads(file.read())
            return dict(rows) if register_name in ("", self._get_register_name()) else {}
        except FileNotFoundError, EOFError, ValueError, TypeError:
            return {}

    def update_table(self, table: str, rows: dict[str, Any]) -> None:
        """Merge `rows` into `table`, keeping the rows that a concurrent hook has added."""
        if rows:
            with _create_lock(self.directory):
                data = marshal.dumps((self._get_register_name(), self.load_table(table) | rows))
                files.write_private_file(
                    _get_state_path(self.directory, table), data, durable=False
                )


def _get_state_path(state_directory: str, name: str) -> str:
    return os.path.join(state_directory, "sync", name)


def _create_lock(state_directory: str) -> files.FileLock:
    return files.FileLock(_get_state_path(state_directory, "tables.lock"), _LOCK_TIMEOUT_SECONDS)


def _get_register_directory(vault: Vault) -> str:
    return vault.resolve_path(vault.get_managed_path(conversation_layout.REGISTER_DIRECTORY))


def _get_register_name(vault: Vault) -> str:
    """Return the name of this machine's register file, or "" if `vault` does not contain it."""
    name = files.read_text(_get_state_path(vault.state_dir, "machine")) or ""
    exists = name and os.path.exists(os.path.join(_get_register_directory(vault), name))
    return name if exists else ""


def read_registered_names(vault: Vault) -> set[str]:
    """Return the names of the conversations that any machine or agent-wiki-kb stored in `vault`."""
    register_paths = host_storage.walk_files(_get_register_directory(vault), 0, "")
    data = b"\n".join(files.read_bytes(path) or b"" for path in register_paths)
    names = set(data.decode(errors="replace").split())
    try:
        kb_keys = dict(json.loads(files.read_bytes(vault.resolve_path(_KB_STATE_FILE)) or b"{}"))
    except ValueError, TypeError:
        return names
    return names | {key.replace(":", "-", 1) for key in kb_keys}


def register_names(vault: Vault, names: Iterable[str]) -> None:
    """Append the conversation `names` to this machine's register file in `vault`."""
    if not (text := "".join(f"{name}\n" for name in names)):
        return
    with _create_lock(vault.state_dir):
        register_name = _get_register_name(vault) or os.urandom(6).hex()
        path = os.path.join(
            files.create_private_directory(_get_register_directory(vault)), register_name
        )
        if not os.path.exists(path):
            files.write_private_file(
                _get_state_path(vault.state_dir, "machine"), register_name.encode()
            )
        with open(files.open_private_log(path), "wb") as file:
            file.write(text.encode())
