"""Selection of the stored conversations that get background jobs."""

from awiki.vault import job_queue, layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.conversations.reports import StoreResult
    from awiki.vault.vault import Vault


def enqueue_conversation_jobs(vault: Vault, results: list[StoreResult]) -> None:
    """Enqueue summary and curate jobs for the created or updated conversations in `results`.

    Only the newest `MAX_BATCH_SIZE` get jobs. `awiki worker run --backlog` enqueues the rest.
    """
    paths = [
        result.raw for result in results if result.raw and result.action in ("created", "updated")
    ]
    if len(paths) > job_queue.MAX_BATCH_SIZE and job_queue.has_model_backend(vault):
        changed_paths = set(paths)
        paths = [path for path in list_transcripts(vault) if path in changed_paths]
    for kind in (job_queue.SUMMARY, job_queue.CURATE):
        job_queue.enqueue_jobs(vault, kind, paths[-job_queue.MAX_BATCH_SIZE :])


def list_transcripts(vault: Vault, without_property: str = "") -> list[str]:
    """Return transcript paths, oldest first, except those whose page has `without_property`."""
    # Deferred, because a sync that finds no changes never reads the index.
    from awiki.index import catalog, database
    from awiki.vault import archive

    page_filter = catalog.PageFilter().require_values("kind", [layout.SESSION])
    pages = database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    pages.sort(key=lambda page: page.updated)
    paths = (
        archive.find_raw_path(vault, page)
        for page in pages
        if without_property not in page.properties
    )
    return [path for path in paths if path]
