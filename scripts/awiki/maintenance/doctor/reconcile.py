"""`doctor --reconcile-raw`: copying edited pages to their raw files. `--fix` never does this."""

from collections.abc import Iterable

from awiki.core.errors import AwikiError, NotFoundError
from awiki.core.record import Record
from awiki.sources import reingest
from awiki.sources.source_registry import SourceRegistry
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class ReconcileResult(Record):
    """`copied` maps pages to their raw files, and `skipped` to the reason. `id` is for `undo`."""

    copied: dict[str, str]
    skipped: dict[str, str]
    id: str


def preview_reconciliation(vault: Vault) -> ReconcileResult:
    """Return the pages of `vault` that can be copied to their raw files, and change nothing.

    Private pages are excluded, as are transcripts, which the source registry does not list.
    """
    source_registry = SourceRegistry(vault)
    page_paths, skipped = [], {}
    for entry in source_registry.filter_readable(list(source_registry.by_raw_path.values())):
        if len(entry.pages) > 1:
            skipped.update(dict.fromkeys(entry.pages, f"{entry.raw_path} has more than one page"))
        else:
            page_paths += entry.pages
    result = reconcile_pages(vault, sorted(page_paths), dry_run=True)
    return result.copy_with(skipped=skipped | result.skipped)


def reconcile_pages(
    vault: Vault, pages: Iterable[str], *, dry_run: bool = False
) -> ReconcileResult:
    """Copy each edited page among `pages` to its raw file, in one transaction."""
    page_paths = list(pages)

    def run_transaction() -> ReconcileResult:
        copied, skipped = {}, {}
        with Transaction(vault, "reconcile", dry_run=dry_run) as transaction:
            for path in page_paths:
                try:
                    if raw_path := reingest.copy_page_to_raw(transaction, path):
                        copied[path] = raw_path
                except NotFoundError:
                    continue
                except AwikiError as error:
                    skipped[path] = str(error)
        return ReconcileResult(copied, skipped, transaction.id)

    return retry_on_conflict(run_transaction)
