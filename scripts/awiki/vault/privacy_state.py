"""What this machine has observed to be private, where the vault's files no longer say so.

The index update maintains it, so reading writes nothing into a vault. The next write records the
same facts in marker notes (`awiki.vault.privacy_markers`), which reach other machines.
"""

import os

from awiki.core import disk_cache, files
from awiki.core.errors import FormatError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from awiki.vault.vault import Vault

_FILE_NAME = "privacy.json"


class PrivacyState:
    """The stored state of `vault`. Paths are vault-relative.

    `listed_directories`: the last value of `private_folders`.
    `snapshots`: for each private directory, its inode, and hashes of its entries' names and of its
    notes' names and sizes. `moved_directories` are private because they match a snapshot, and
    `released_directories` were made public by the user, so they match none.
    `citers`: for each item of a private page's `sources`, that page.
    `orphaned_sources`: for each such item whose page was deleted, its files.
    `conflicted_notes`: the notes that are private because their conflict copy or original is.
    """

    def __init__(self, vault: Vault) -> None:
        self._path = os.path.join(vault.state_dir, _FILE_NAME)
        self._data = files.read_bytes(self._path) or b""
        stored: dict[str, Any] = {}
        if self._data:
            # Cached, because importing json would slow the hook down.
            cache_path = os.path.join(vault.cache_dir, "privacy")
            stored = disk_cache.get_or_compute(cache_path, self._data, self._parse_data)
        self.listed_directories: list[str] = stored.get("listed_directories", [])
        self.snapshots: dict[str, tuple[int, list[int], list[int]]] = stored.get("snapshots", {})
        self.moved_directories: list[str] = stored.get("moved_directories", [])
        self.released_directories: list[str] = stored.get("released_directories", [])
        self.citers: dict[str, str] = stored.get("citers", {})
        self.orphaned_sources: dict[str, list[str]] = stored.get("orphaned_sources", {})
        self.conflicted_notes: list[str] = stored.get("conflicted_notes", [])

    def _parse_data(self) -> dict[str, Any]:
        import json

        try:
            return dict(json.loads(self._data))
        except (ValueError, TypeError) as error:
            raise FormatError(
                f"{self._path}, which records what is private, does not parse ({error}); "
                "check private_folders, then delete the file"
            ) from None

    def get_values(self) -> dict[str, Any]:
        """Return the attributes that are not empty."""
        return {name: value for name, value in vars(self).items() if name[0] != "_" and value}

    def save_changes(self) -> None:
        """Store the attributes, if they changed. In a read-only sandbox they stay in memory."""
        values = self.get_values()
        if not (values or self._data):
            return
        import json

        data = json.dumps(values, sort_keys=True).encode()
        if data == self._data:
            return
        try:
            files.write_private_file(self._path, data)
        except OSError:
            return
        self._data = data
