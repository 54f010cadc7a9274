"""Writing of model output as drafts. A model supplies titles and sections, never paths or keys."""

from collections.abc import Callable

from awiki.conversations import transcript
from awiki.core import dates, projects
from awiki.curation import proposals, revisions
from awiki.curation.revisions import DRAFT, DRAFT_HASH_PROPERTY, Revision, Section
from awiki.index import catalog, database
from awiki.markdown import escape, frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import index_page, linker, merge_base, placement
from awiki.vault import layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class DraftWriter:
    """Creates and revises drafts within `transaction`.

    `written_paths` lists the pages that it wrote, and `proposed_paths` those that got a proposal.
    """

    def __init__(self, transaction: Transaction) -> None:
        self.written_paths: list[str] = []
        self.proposed_paths: list[str] = []
        self.transaction = transaction
        self._vault = transaction.vault
        self._path_allocator = placement.PathAllocator(self._vault)
        self._resolver = linker.build_resolver(self._vault)
        self._created_paths_by_title: dict[str, str] = {}

    def upsert_page(
        self, title: str, topic: str | None, properties: dict[str, str], revision: Revision
    ) -> None:
        """Apply `revision` to the page `title`, which is created if it does not exist.

        If that page belongs to a project other than `properties["project"]`, the page
        "`title` (project)" is used instead.
        """
        title, project = self._sanitize_title(title), properties["project"]
        path = self._find_page(title)
        page_project = path and Note(path, self.transaction.read_text(path)).get_property_text(
            "project"
        )
        if (
            project
            and page_project
            and names.normalize_name(page_project)
            not in map(names.normalize_name, projects.list_names(project))
        ):
            title = self._sanitize_title(f"{title} ({project})")
            path = self._find_page(title)
        if path:
            self.revise_page(path, revision)
        else:
            self.create_page(title, topic, properties, revision)

    def create_page(
        self, title: str, topic: str | None, properties: dict[str, str], revision: Revision
    ) -> None:
        """Create a draft from `revision`. An unknown `topic` falls back to the default topic."""
        topic = topic if topic in self._vault.get_setting("topics") else None
        title, topic = self._sanitize_title(title), placement.resolve_topic(self._vault, topic)
        path = self._path_allocator.allocate_page_path(topic, title)
        self._resolver.add_path(path)
        self._created_paths_by_title[names.normalize_name(title)] = path
        today = dates.format_today()
        properties = {"title": title, "topic": topic, **properties, "status": DRAFT}
        properties |= {"created": today, "updated": today}
        empty_note = Note(
            path, frontmatter.compose_note(properties, f"# {escape.escape_line(title)}")
        )
        self._write_draft(empty_note, revision)

    def revise_page(self, path: str, revision: Revision) -> None:
        """Apply `revision` to an unmodified draft, or propose it for any other public page."""
        note = Note(path, self.transaction.read_text(path))
        if note.is_private:
            return
        if revisions.is_unmodified_draft(self._vault, note) and revision.can_apply_to(note):
            self._write_draft(note, revision)
        elif self._render_revision(note, revision) != note.text:
            proposals.store_proposal(self.transaction, note, revision)
            self.proposed_paths.append(path)

    def extend_rendered_page(self, note: Note, revision: Revision) -> None:
        """Apply `revision` to an unedited page rendered from a source, without draft status."""
        merge_base.preserve_merge_base(self.transaction, note)
        self.transaction.write_file(note.path, self._render_revision(note, revision))
        self._record_write(note.path)

    def _find_page(self, title: str) -> str:
        page_filter = catalog.PageFilter().require_name(title).require_values("kind", [layout.NOTE])
        pages = database.query_index(self._vault, lambda db: catalog.list_pages(db, page_filter))
        created_path = self._created_paths_by_title.get(names.normalize_name(title))
        return created_path or next((page.path for page in pages), "")

    def _render_revision(self, note: Note, revision: Revision) -> str:
        return revisions.apply_revision(self._vault, self._resolver, note, revision)

    def _write_draft(self, note: Note, revision: Revision) -> None:
        text = self._render_revision(note, revision)
        if text != note.text:
            text = self.transaction.redact_secrets(text)
            revised = Note("", text)
            status = revised.get_property_text("status") or DRAFT
            text = frontmatter.update_properties(
                text, {"status": status, DRAFT_HASH_PROPERTY: revised.render_hash}
            )
            self.transaction.write_file(note.path, text)
            self._record_write(note.path)

    def _record_write(self, path: str) -> None:
        if path not in self.written_paths:
            self.transaction.append_log(path)
            self.written_paths.append(path)

    def _sanitize_title(self, title: str) -> str:
        # Obsidian treats a property value of the form `[[...]]` as a link, and Templater runs `<%`.
        title = self.transaction.redact_secrets(title)
        title = title.replace("[", "(").replace("]", ")").replace("<%", "< %")
        return transcript.truncate_text(title.lstrip("# "), names.MAX_TITLE_CHARS // 2)


def commit_drafts(vault: Vault, action: str, write_pages: Callable[[DraftWriter], object]) -> str:
    """Call `write_pages` in one background transaction named `action`. Return a log message."""

    def run_transaction() -> str:
        with Transaction(vault, action, background=True) as transaction:
            writer = DraftWriter(transaction)
            write_pages(writer)
            if writer.written_paths:
                index_page.refresh_index_page(transaction)
        messages = [f"wrote {path}" for path in writer.written_paths]
        messages += [f"proposed a change to {path}" for path in writer.proposed_paths]
        return "; ".join(messages) or "nothing to write"

    return retry_on_conflict(run_transaction)


def parse_sections(reply_sections: list[dict[str, str]]) -> list[Section]:
    """Convert the `sections` array of a model's reply."""
    return [Section(section["heading"], section["text"]) for section in reply_sections]
