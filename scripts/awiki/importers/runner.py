"""The `import_memory` operation: stores are read as streams, and written in batches."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from awiki.conversations import drafts, reports, sinks, sync_state
from awiki.conversations.conversation_writer import ConversationWriter
from awiki.conversations.drafts import Draft
from awiki.conversations.sync_scope import SyncScope
from awiki.core import dates, files
from awiki.core.errors import AwikiError, NotFoundError
from awiki.importers import discovery, page_writer
from awiki.importers.page_writer import PendingPage
from awiki.importers.records import RULE, Chat, Damage, Document, Item, Memory, Store
from awiki.importers.report import (
    CONVERSATION,
    EMPTY,
    EXCLUDED,
    PAGE,
    ImportedItem,
    ImportProblem,
    ImportReport,
    StoreSummary,
)
from awiki.sources import extraction
from awiki.sources.outcome import FAILED
from awiki.vault import conversation_layout, undo
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_ACTION = "import"
# The vault is locked for one batch at a time, so that other writers are not starved.
_MAX_BATCH_CONVERSATIONS = 250
_MAX_BATCH_CHARS = 16 << 20
# The batches' journal entries are merged this often, so that they do not evict older entries.
_MAX_JOURNAL_ENTRIES = 10


def import_memory(
    vault: Vault,
    path: str | os.PathLike[str] | None = None,
    *,
    dry_run: bool = False,
    force: bool = False,
    progress: Callable[[str, int], object] | None = None,
) -> ImportReport:
    """Import the memory or the chat export at `path`, or for None the stores on this machine.

    A damaged record is reported, and does not stop the others. A changed memory is merged into its
    page; with `force`, its text wins a conflict. `progress` is called with the title of the store
    and the number of its records read so far. One `undo` reverts the whole import.
    """
    if not vault.is_initialized:
        raise NotFoundError(f"{vault.root} is not a vault yet; run `awiki init` on it first")
    with ExitStack() as resources:
        if path is None:
            stores = discovery.find_machine_stores()
        else:
            stores = discovery.recognize_stores(os.fspath(path), resources)
        importer = _Importer(vault, is_explicit=path is not None, dry_run=dry_run, force=force)
        try:
            for store in stores:
                importer.import_store(store, progress)
        finally:
            importer.merge_journal_entries()
    return importer.report


class _Importer:
    """One import into `vault`. Unless `is_explicit`, a host's dedicated vault is respected."""

    def __init__(self, vault: Vault, *, is_explicit: bool, dry_run: bool, force: bool) -> None:
        self.report = ImportReport([], [], [], [])
        self._vault = vault
        self._is_explicit, self._is_dry_run, self._is_forced = is_explicit, dry_run, force
        self._scope = SyncScope(vault.root)
        self._registered_names = sync_state.read_registered_names(vault)
        self._transaction_ids: list[str] = []
        self._counts: Counter[str] = Counter()
        self._pages: list[PendingPage] = []
        self._drafts: list[Draft] = []
        self._pending_chars = 0

    @cached_property
    def _conversation_writer(self) -> ConversationWriter:
        writer = ConversationWriter(self._vault, background=False, dry_run=self._is_dry_run)
        writer.prepare_directory()
        return writer

    def import_store(self, store: Store, progress: Callable[[str, int], object] | None) -> None:
        self._counts = Counter()
        for record_count, item in enumerate(store.read_items(), 1):
            self._add_item(store, item)
            if progress:
                progress(store.title, record_count)
            if (
                len(self._drafts) >= _MAX_BATCH_CONVERSATIONS
                or self._pending_chars > _MAX_BATCH_CHARS
            ):
                self._write_batch(store)
        self._write_batch(store)
        summary = StoreSummary(store.format, store.title, store.path, dict(self._counts))
        self.report.stores.append(summary)

    def merge_journal_entries(self) -> None:
        """Make the batches written so far one operation for `undo`."""
        if self._transaction_ids:
            self.report.id = undo.merge_operations(self._vault, self._transaction_ids)
            self._transaction_ids = [self.report.id]

    def _add_problem(self, source: str, message: str, *, is_warning: bool = False) -> None:
        self._counts.update([] if is_warning else [FAILED])
        source, message = map(extraction.sanitize_name, (source, message))
        self.report.problems.append(ImportProblem(source, message, is_warning))

    def _is_in_scope(self, store: Store, directories: list[str], start_time: str) -> bool:
        if self._is_explicit:
            return not any(self._scope.is_excluded(cwd, start_time) for cwd in directories)
        return self._scope.is_conversation_in_scope(store.host, "", directories, start_time)

    def _add_item(self, store: Store, item: Item) -> None:
        match item:
            case Damage():
                self._add_problem(item.location, item.message)
            case Chat():
                self._add_chat(store, item)
            case Memory() if not self._is_in_scope(
                store, item.directories, dates.format_utc_milliseconds(item.created_time)
            ):
                self._counts[EXCLUDED] += 1
            case Memory() | Document():
                try:
                    self._pages.append(page := page_writer.prepare_page(item))
                except (AwikiError, OSError) as error:
                    self._add_problem(item.origin, reports.format_error(error))
                else:
                    self._pending_chars += page.source.size

    def _add_chat(self, store: Store, chat: Chat) -> None:
        conversation = chat.conversation
        start_time = min((turn.time for turn in conversation.turns), default="")
        if chat.is_excluded or not self._is_in_scope(
            store, list(conversation.directories), start_time
        ):
            self._counts[EXCLUDED] += 1
            return
        draft = drafts.build_draft(conversation, chat.project).copy_with(private=chat.is_private)
        for message in draft.problems:
            self._add_problem(f"{store.path}, conversation {draft.id}", message, is_warning=True)
        if char_count := sum(len(block.markdown) for block in draft.blocks):
            self._drafts.append(draft)
            self._pending_chars += char_count
        else:
            self._counts[EMPTY] += 1

    def _write_batch(self, store: Store) -> None:
        """Write the pending pages and conversations in one transaction, and report them."""
        if not (self._pages or self._drafts):
            return
        # The writer runs a transaction of its own when it is created.
        writer = self._conversation_writer if self._drafts else None
        items, problems, names, transaction_id = retry_on_conflict(
            lambda: self._run_transaction(store, writer)
        )
        self._counts.update(item.action for item in items)
        self.report.results += [i for i in items if i.action in (reports.CREATED, reports.UPDATED)]
        for problem in problems:
            self._add_problem(problem.source, problem.message, is_warning=problem.is_warning)
        self._registered_names.update(names)
        self._pages, self._drafts, self._pending_chars = [], [], 0
        self._transaction_ids += [transaction_id] if transaction_id else []
        if len(self._transaction_ids) >= _MAX_JOURNAL_ENTRIES:
            self.merge_journal_entries()

    def _run_transaction(
        self, store: Store, writer: ConversationWriter | None
    ) -> tuple[list[ImportedItem], list[ImportProblem], list[str], str]:
        """Return the batch's outcomes, its problems, its newly registered names and its id."""
        items, problems, names = [], [], []
        with Transaction(self._vault, _ACTION, dry_run=self._is_dry_run) as transaction:
            results = list(
                page_writer.write_pages(
                    transaction,
                    *(self._pages, store.format, self._registered_names),
                    force=self._is_forced,
                )
                if self._pages
                else ()
            )
            for page, result in zip(self._pages, results, strict=True):
                problems += [ImportProblem(result.source, text, True) for text in result.warnings]
                self.report.redacted = sorted({*self.report.redacted, *result.redacted})
                if result.action == FAILED:
                    problems.append(ImportProblem(result.source, result.error))
                    continue
                kind = RULE if page.memory and page.memory.page_type == RULE else PAGE
                items.append(ImportedItem(kind, result.action, result.path, result.source))
                names += [page.register_name] * (result.action == reports.CREATED)
            outcomes = (
                sinks.store_each(lambda d: writer.write_draft(transaction, d), self._drafts)
                if writer
                else []
            )
            modified_count = 0
            for draft, outcome in zip(self._drafts, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    problems.append(ImportProblem(draft.name, reports.format_error(outcome)))
                    continue
                items.append(ImportedItem(CONVERSATION, outcome.action, outcome.path, draft.name))
                names += [draft.name] * (outcome.action == reports.CREATED)
                modified_count += outcome.is_modified
            # The log gets only a count, because it is public and titles are private.
            if modified_count:
                transaction.append_log(f"{modified_count} conversation{'s' * (modified_count > 1)}")
            _register_names(transaction, names)
        return items, problems, names, transaction.id


def _register_names(transaction: Transaction, names: list[str]) -> None:
    """Record `names`, so that what a user later deletes is not imported again.

    Unlike the register of a sync, the file is part of `transaction`, so an undo removes it.
    """
    if names:
        path = f"{conversation_layout.REGISTER_DIRECTORY}/import-{os.urandom(6).hex()}"
        data = "".join(f"{name}\n" for name in names).encode()
        transaction.create_file(
            transaction.vault.get_managed_path(path), data, files.PRIVATE_FILE_MODE
        )
