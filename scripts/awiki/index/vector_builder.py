"""Building the static vectors that an index update left out, at once or in the background."""

import os
import time

from awiki.core import files, process
from awiki.index import database, static_model, vectors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from awiki.vault.vault import Vault

_MIN_START_INTERVAL_SECONDS = 20
# Lets a process that polls the index lock acquire it between two batches.
_BATCH_PAUSE_SECONDS = 0.005


def build_vectors(vault: Vault) -> int:
    """Embed every chunk of `vault` that has no vectors, and return their count.

    A model directory is imported first if necessary, but nothing is downloaded. Each batch is a
    transaction of its own, so other processes can use the index meanwhile.
    """
    from awiki.index import model_import

    name = vault.get_setting(static_model.SETTING)
    if name and model_import.is_directory_outdated(name):
        model_import.import_model(name)
    model = static_model.open_model(vault)
    if not model:
        return 0
    database.query_index(vault, lambda _: None)
    page_ids: list[int] = []

    def embed_next_batch(db: Connection) -> None:
        # The last page of the previous batch may have further chunks.
        page_ids.extend(vectors.embed_batch(db, model, page_ids[-1] - 1 if page_ids else 0))

    with model:
        previous_count = 0
        database.write_cache(vault, embed_next_batch)
        while len(page_ids) > previous_count:
            previous_count = len(page_ids)
            _record_activity(vault)
            time.sleep(_BATCH_PAUSE_SECONDS)
            database.write_cache(vault, embed_next_batch)
    if page_ids:
        _remove_marker(vault)
    return len(page_ids)


def start_background_build(vault: Vault) -> None:
    """Run `build_vectors` in the background, unless it is active or the cache is read-only."""
    marker_path = _get_marker_path(vault)
    try:
        is_active = time.time() - os.path.getmtime(marker_path) < _MIN_START_INTERVAL_SECONDS
    except OSError:
        is_active = False
    if is_active or not _record_activity(vault):
        return
    if vault.policy.hides_conversations or vault.policy.topic_scope:
        import threading

        # A served vault has an index of its own, which only the server opens.
        threading.Thread(target=build_vectors, args=(vault,), daemon=True).start()
    else:
        process.start_detached(["index", "--vectors", "--vault", vault.root])


def _get_marker_path(vault: Vault) -> str:
    """Return the file whose mtime is the last activity of a build that has not finished."""
    return os.path.join(vault.cache_dir, "vectors.started")


def _record_activity(vault: Vault) -> bool:
    """Touch the marker file, and return whether that was possible."""
    try:
        files.write_private_file(_get_marker_path(vault), b"", durable=False)
    except OSError:
        return False
    return True


def _remove_marker(vault: Vault) -> None:
    try:
        os.unlink(_get_marker_path(vault))
    except OSError:
        # A concurrent build removed it, or the cache is read-only.
        return
