"""A cache for values that are computed from the whole vault, invalidated when any file changes.

The values are in the index, whose every update deletes them. So they never quote a note that has
since become private or been deleted.
"""

import hashlib
import marshal
import os
import time
from sqlite3 import Connection
from typing import Any

from awiki.index import catalog, database, scanner
from awiki.index.tables import WHOLE_VAULT_ID
from awiki.vault.vault import Vault


class ResultSlot:
    """The one value that `vault` can cache under `name`. Create it before computing the value.

    The `repr` of `key` must cover all inputs other than the vault's files. `value` is the cached
    value, or None.
    """

    def __init__(self, vault: Vault, name: str, key: object) -> None:
        self._vault = vault
        self._name = name

        def read_slot(db: Connection) -> tuple[bytes, list[str], Any]:
            query = "SELECT value FROM note_cache WHERE page = ? AND name = ?"
            row = db.execute(query, (WHOLE_VAULT_ID, name)).fetchone()
            return _hash_directories(db), catalog.list_unindexed_files(db), row

        self._index_digest, unindexed_paths, row = database.query_index(vault, read_slot)
        # The scan does not stat attachments and sidecars.
        signatures = [_compute_signature(f"{vault.root}/{path}") for path in unindexed_paths]
        self._is_stable = scanner.UNSTABLE_SIGNATURE not in signatures
        self._digest = hashlib.sha256(
            ascii((self._index_digest, signatures, key)).encode()
        ).digest()
        is_hit = row and self._is_stable and row[0].startswith(self._digest)
        self.value: Any = marshal.loads(row[0][len(self._digest) :]) if is_hit else None

    def store_value(self, value: Any) -> None:
        """Cache `value`, which `marshal` must support, unless the index has changed meanwhile."""

        def insert_value(db: Connection) -> None:
            if _hash_directories(db) == self._index_digest:
                row = (WHOLE_VAULT_ID, self._name, self._digest + marshal.dumps(value))
                db.execute("INSERT OR REPLACE INTO note_cache VALUES (?, ?, ?)", row)

        if self._is_stable:
            database.write_cache(self._vault, insert_value)


def _hash_directories(db: Connection) -> bytes:
    """Return a digest of the name of every file, the signature of every note, and the last id."""
    digest = hashlib.sha256(repr(db.execute("SELECT max(id) FROM pages").fetchone()).encode())
    query = "SELECT path, notes, note_signatures, other_files FROM directories ORDER BY path"
    for row in db.execute(query):
        digest.update(b"\0".join(row))
    return digest.digest()


def _compute_signature(path: str) -> int | None:
    """Return the signature of the file that `path` resolves to, or None if there is none."""
    try:
        return scanner.compute_stable_signature(os.stat(path), time.time_ns())
    except OSError:
        return None
