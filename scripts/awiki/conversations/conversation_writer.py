"""Creating and updating the transcripts and summary pages in a local vault."""

import os
from collections.abc import Callable

from awiki.conversations import bundles, private_files, summary_page, sync_state, transcript
from awiki.conversations.drafts import Draft, get_conversation_name
from awiki.conversations.readers.registry import DROP_ZONE
from awiki.conversations.reports import (
    CREATED,
    DELETED,
    UNCHANGED,
    UPDATED,
    StoreResult,
    SyncReport,
)
from awiki.core import files
from awiki.core.errors import AwikiError, FormatError
from awiki.index import catalog, database
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.vault import conversation_layout, layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_ACTION = "sync"
_PARENT_LINK_TEXT = "an earlier conversation"


class ConversationWriter:
    """Writes conversations to `vault`, finding their files by index wherever users moved them."""

    def __init__(self, vault: Vault, *, background: bool, dry_run: bool) -> None:
        self._vault = vault
        self._is_background = background
        self._is_dry_run = dry_run
        self._is_prepared = dry_run
        self._topic = vault.get_setting("conversations.topic").strip("/")
        self._uses_title_names = vault.get_setting("filenames") == "title"
        self._registered_names = sync_state.read_registered_names(vault)
        # Both are keyed by conversation name.
        self._page_paths: dict[str, str] = {}
        self._transcript_paths: dict[str, str] = {}
        candidate_kinds = [layout.SESSION, layout.PRIVATE, layout.EXCLUDED]
        candidate_filter = catalog.PageFilter().require_values("kind", candidate_kinds)
        topic_filter = (
            catalog.PageFilter()
            .require_values("kind", [layout.NOTE])
            .require_directories([vault.get_managed_path(self._topic)])
        )
        candidates, topic_notes = database.query_index(
            vault,
            lambda db: (
                catalog.list_pages(db, candidate_filter),
                catalog.list_pages(db, topic_filter),
            ),
        )
        for candidate in candidates:
            self._record_path(candidate)
        # The pages in the conversations' topic that were certainly not made from a conversation.
        self._ordinary_paths = [
            note.path
            for note in topic_notes
            if not (note.problem or note.sources or "agent" in note.properties)
        ]

    def _record_path(self, note: catalog.Page) -> None:
        """Record the path of `note` if it is a conversation's summary page or transcript."""
        agent, session_id = note.properties.get("agent"), note.properties.get("session_id")
        incoming_directory = self._vault.get_managed_path(conversation_layout.INCOMING_DIRECTORY)
        if note.base_kind == layout.PRIVATE:
            # The index keeps only the sources of a private page.
            for source in note.sources[:1]:
                self._page_paths.setdefault(names.get_stem(source), note.path)
        elif agent and session_id and not names.is_within(note.path, incoming_directory):
            name = get_conversation_name(str(agent), str(session_id))
            if note.sources:
                self._page_paths[name] = note.path
            elif "render_hash" in note.properties or names.is_within(
                note.path, self._vault.get_managed_path("raw")
            ):
                self._transcript_paths[name] = note.path

    def prepare_directory(self) -> None:
        """Create the private directory and the ignore patterns, once. Call it outside the lock."""
        if not self._is_prepared:
            patterns = private_files.build_ignore_patterns(self._vault, self._ordinary_paths)
            directory = conversation_layout.TRANSCRIPT_DIRECTORY
            private_files.prepare_private_directory(self._vault, _ACTION, directory, patterns)
            self._is_prepared = True

    def run_transaction[Outcome](
        self, action: Callable[[Transaction], list[Outcome]]
    ) -> list[Outcome]:
        """Run `action` in one transaction, retrying after a concurrent edit, and return its list.

        The results of `write_draft` in that list are counted in the log and added to the register.
        """

        def run_attempt() -> tuple[list[Outcome], list[StoreResult]]:
            with Transaction(
                self._vault, _ACTION, background=self._is_background, dry_run=self._is_dry_run
            ) as transaction:
                outcomes = action(transaction)
                results: list[StoreResult] = [
                    item for item in outcomes if isinstance(item, StoreResult)
                ]
                # The log gets only a count, because it is public and titles are private.
                if count := sum(result.is_modified for result in results):
                    transaction.append_log(f"{count} conversation{'s' * (count > 1)}")
            return outcomes, results

        self.prepare_directory()
        outcomes, results = retry_on_conflict(run_attempt)
        new_names = {get_conversation_name(result.agent, result.session_id) for result in results}
        new_names -= self._registered_names
        self._registered_names |= new_names
        if not self._is_dry_run:
            sync_state.register_names(self._vault, sorted(new_names))
        return outcomes

    def write_draft(
        self, transaction: Transaction, draft: Draft, *, recreate: bool = False
    ) -> StoreResult:
        """Create or update both files of `draft`. A deleted file is created only if `recreate`."""
        name = draft.name
        transcript_path = self._get_transcript_path(name)
        old_transcript = _read_note(transaction, transcript_path)
        page_path, old_page = self._find_page(transaction, draft)
        can_create = recreate or not (old_transcript or old_page or name in self._registered_names)
        transcript_parent_link, page_parent_link = self._format_parent_links(transaction, draft)
        texts = {}
        if old_transcript:
            texts[transcript_path] = transcript.update_transcript(
                old_transcript, draft, transcript_parent_link
            )
        elif can_create:
            texts[transcript_path] = transcript.render_transcript(draft, transcript_parent_link)
        has_new_turns = not old_transcript or texts[transcript_path] != old_transcript.text
        if old_page and (has_new_turns or summary_page.has_current_summary(old_page, draft)):
            texts[page_path] = summary_page.update_page(old_page, draft, page_parent_link)
        elif can_create and not old_page:
            link = transcript.format_full_link(self._vault, transcript_path, "Transcript")
            texts[page_path] = summary_page.render_page(
                draft, self._topic, transcript_path, link, page_parent_link
            )
        old_texts = {note.path: note.text for note in (old_transcript, old_page) if note}
        changed_paths = [path for path, text in texts.items() if text != old_texts.get(path)]
        for path in changed_paths:
            private_files.write_private_text(transaction, path, texts[path])
        if old_page or can_create:
            self._page_paths[name] = page_path
            action = CREATED if not old_page else UPDATED if changed_paths else UNCHANGED
        else:
            page_path, action = "", DELETED
        raw_path = transcript_path if transcript_path in texts else ""
        return StoreResult(draft.agent, draft.id, action, page_path, raw_path)

    def import_bundle(self, path: str, report: SyncReport) -> None:
        """Store and delete the bundle file at `path`, and add the outcome to `report`.

        An invalid bundle is moved to `rejected/` instead.
        """

        def write_bundle(transaction: Transaction) -> list[StoreResult]:
            if transaction.read_bytes(path) is None:
                return []
            try:
                draft = bundles.parse_bundle(transaction.read_text(path))
                result = self.write_draft(transaction, draft, recreate=True)
            except FormatError as error:
                report.add_problem(DROP_ZONE, _reject_bundle(transaction, path, error), error)
                return []
            transaction.delete_file(path)
            return [result]

        try:
            for result in self.run_transaction(write_bundle):
                report.add_result(result)
        except (AwikiError, OSError) as error:
            report.add_problem(DROP_ZONE, path, error)

    def _find_page(self, transaction: Transaction, draft: Draft) -> tuple[str, Note | None]:
        """Return the path of the summary page of `draft`, and the page if it exists."""
        name = summary_page.build_file_name(draft, by_title=self._uses_title_names)
        default_path = f"{self._vault.get_managed_path(self._topic)}/{name}"
        path = self._page_paths.get(draft.name, default_path)
        note = _read_note(transaction, path)
        session_id = transcript.escape_property_links(draft.id)
        if not note or note.get_property_text("session_id") == session_id:
            return path, note
        if path == default_path or note.parse_error:
            raise FormatError(
                f"{path} no longer has `session_id: {session_id}`; fix its properties"
            )
        return default_path, _read_note(transaction, default_path)

    def _get_transcript_path(self, name: str) -> str:
        default_path = self._vault.get_managed_path(
            f"{conversation_layout.TRANSCRIPT_DIRECTORY}/{name}.md"
        )
        return self._transcript_paths.get(name) or default_path

    def _format_parent_links(self, transaction: Transaction, draft: Draft) -> tuple[str, str]:
        """Return the links to the parent of `draft` for its transcript and for its page.

        The page links to the parent's transcript if the parent has no page. A link is "" if its
        target does not exist.
        """
        if not draft.parent_id:
            return "", ""
        name = get_conversation_name(draft.agent, draft.parent_id)
        transcript_path, page_path = self._get_transcript_path(name), self._page_paths.get(name)
        link = ""
        if transaction.read_bytes(transcript_path):
            link = transcript.format_full_link(self._vault, transcript_path, _PARENT_LINK_TEXT)
        return link, transcript.format_full_link(
            self._vault, page_path, _PARENT_LINK_TEXT
        ) if page_path else link


def _read_note(transaction: Transaction, path: str) -> Note | None:
    return None if transaction.read_bytes(path) is None else Note(path, transaction.read_text(path))


def _reject_bundle(transaction: Transaction, path: str, error: FormatError) -> str:
    """Move the bundle at `path` to `rejected/`, write `error` beside it, and return its path."""
    directory, name = os.path.split(path)
    target, number = f"{directory}/rejected/{name}", 1
    while transaction.read_bytes(target) is not None:
        number += 1
        target = f"{directory}/rejected/{name[:-3]}-{number}.md"
    transaction.create_file(target, transaction.read_bytes(path) or b"", files.PRIVATE_FILE_MODE)
    transaction.delete_file(path)
    private_files.write_private_text(
        transaction, f"{target}.reason", transaction.redact_secrets(f"{error}\n")
    )
    return target
