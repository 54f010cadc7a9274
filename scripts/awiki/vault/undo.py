"""Listing and reverting journal entries. `pages.activity` masks the names in the results."""

import os
from collections.abc import Callable, Iterator
from itertools import islice

from awiki.core.errors import AwikiError, ConflictError, NotFoundError
from awiki.core.record import Record
from awiki.vault import journal, log_paths
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_MAX_LISTED_PATHS = 5
# Returns the subset of the given paths that a message may not name.
type _PathFilter = Callable[[set[str]], set[str]]


class HistoryEntry(Record):
    """The summary of one journal entry. `files` is the number of files that it changed."""

    id: str
    action: str
    summary: str
    time: str
    background: bool
    files: int
    undone: bool

    log_fields = ("summary",)


class UndoResult(Record):
    """`operation` is what was reverted. `id` identifies the undo, which can itself be undone."""

    id: str
    operation: HistoryEntry
    warnings: list[str]


def list_history(vault: Vault, last: int = 20) -> list[HistoryEntry]:
    """Return the `last` most recent operations in the journal, newest first."""
    return [operation for _, operation in islice(_iter_history(vault), max(last, 0))]


def undo_operation(
    vault: Vault, operation_id: str | None, find_hidden_paths: _PathFilter, *, dry_run: bool
) -> UndoResult:
    """Revert `operation_id`, or for None the most recent user operation still in effect."""
    return retry_on_conflict(
        lambda: _revert_operation(vault, operation_id, find_hidden_paths, dry_run)
    )


def merge_operations(vault: Vault, operation_ids: list[str]) -> str:
    """Make `operation_ids`, oldest first, one operation for `undo`, and return its id."""
    # The transaction stages nothing; it holds the write lock.
    with Transaction(vault, "merge"):
        journal.merge_entries(vault, operation_ids)
    return operation_ids[-1]


def _iter_history(vault: Vault) -> Iterator[tuple[str, HistoryEntry]]:
    """Yield the path and summary of each journal entry that the caller may undo, newest first.

    A server token sees only its own entries, so it cannot undo another user's work or a change
    of settings.
    """
    undone_ids = set()
    for entry_path, entry in journal.iter_entry_headers(vault):
        is_undone = entry.id in undone_ids
        if not is_undone:
            undone_ids.add(entry.undoes)
        fields = entry.id, entry.action, entry.summary, entry.time, entry.background
        if vault.policy.caller in ("", entry.caller):
            yield entry_path, HistoryEntry(*fields, len(entry.steps), is_undone)


def _select_operation(vault: Vault, operation_id: str | None) -> tuple[str, HistoryEntry]:
    for entry_path, operation in _iter_history(vault):
        if operation.id == operation_id and operation.undone:
            raise AwikiError(f"operation {operation_id} has already been undone")
        is_skipped = operation.background or operation.undone or operation.action == "undo"
        if operation.id == operation_id or (operation_id is None and not is_skipped):
            return entry_path, operation
    if operation_id is None:
        raise NotFoundError("there is nothing to undo; see `awiki undo --list`")
    raise NotFoundError(
        f"there is no operation {operation_id!r} in the journal; see `awiki undo --list`"
    )


def _revert_operation(
    vault: Vault, operation_id: str | None, find_hidden_paths: _PathFilter, dry_run: bool
) -> UndoResult:
    with Transaction(vault, "undo", dry_run=dry_run) as transaction:
        entry_path, operation = _select_operation(vault, operation_id)
        entry = journal.load_entry(entry_path)
        edited_paths = transaction.revert_entry(entry)
        # A renamed page that was then moved into a private directory must not reappear.
        missing_paths = {
            step.path
            for step in entry.steps
            if step.after and not os.path.lexists(os.path.join(vault.root, step.path))
        }
        if transaction.changed_paths:
            edited_paths += find_hidden_paths(missing_paths).difference(edited_paths)
        warnings = []
        # Background jobs regenerate index.md, which must not prevent restoring the pages.
        if edited_paths == [vault.get_managed_path("index.md")] and transaction.changed_paths:
            warnings.append(f"{edited_paths.pop()} has changed since; `awiki index` refreshes it")
        if edited_paths:
            if find_hidden_paths(set(edited_paths)):
                edited_paths = [log_paths.PRIVATE_PLACEHOLDER]
            omitted_count = len(edited_paths) - _MAX_LISTED_PATHS
            suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
            raise ConflictError(
                f"undoing {operation.action} {operation.id} would discard later changes to "
                f"{', '.join(edited_paths[:_MAX_LISTED_PATHS])}{suffix}; "
                "undo those first, or edit the files manually"
            )
        if not transaction.changed_paths:
            warnings.append(f"the files of operation {operation.id} were already restored")
    return UndoResult(transaction.id, operation.copy_with(undone=not dry_run), warnings)
