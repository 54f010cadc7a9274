"""Loading of the notes that a job may send to a model. Private notes are always excluded."""

from sqlite3 import Connection

from awiki.core.errors import AwikiError
from awiki.index import catalog, database, entries
from awiki.markdown.note import Note
from awiki.search import excerpts, prompt_context, retrieval
from awiki.vault import layout
from awiki.vault.vault import Vault

_MAX_RELATED_PAGES = 8
_MAX_QUERY_CHARS = 1500
_MAX_PREVIEW_CHARS = 240


class JobSkippedError(Exception):
    """The job's subject is missing, private or already processed. The message gives the reason."""


def load_public_note(vault: Vault, path: str) -> Note:
    """Return the note at `path`. Raises `JobSkippedError` if it is missing, private or excluded."""

    def is_public(db: Connection) -> bool:
        pages = catalog.list_pages(db, catalog.PageFilter().require_values("path", [path]))
        return any(page.kind in layout.SEARCHABLE_KINDS for page in pages)

    if not database.query_index(vault, is_public):
        raise JobSkippedError("the note is missing, private or excluded")
    note, _, error = entries.load_note(vault.root, path)
    if error:
        raise AwikiError(f"{path} cannot be read: {error}")
    return note


def build_context_filter(vault: Vault) -> catalog.PageFilter:
    """Return a filter for the written pages that hooks may send to a model automatically."""
    return prompt_context.build_context_filter(vault).require_values("kind", [layout.NOTE])


def find_related_pages(vault: Vault, text: str, exclude_path: str = "") -> dict[str, catalog.Page]:
    """Return the pages most relevant to `text`, keyed by redacted title.

    Superseded pages and `exclude_path` are omitted, as are logs, which record a single day.
    """
    page_filter = build_context_filter(vault)
    page_filter.exclude_values("path", [exclude_path])
    page_filter.exclude_values("status", ["superseded"], ignore_case=True)
    page_filter.exclude_values("type", ["daily-log", "handoff"])
    pages = retrieval.retrieve_pages(
        vault,
        text[:_MAX_QUERY_CHARS],
        page_filter,
        _MAX_RELATED_PAGES,
        lambda result: [match.page for match in result.matches],
        is_explicit_query=False,
    )
    return {excerpts.redact_text(page.title): page for page in pages}


def format_page_previews(vault: Vault, pages_by_title: dict[str, catalog.Page]) -> str:
    """Return the title and the redacted start of the body of each page in `pages_by_title`."""
    blocks = []
    for title, page in pages_by_title.items():
        note = entries.load_note(vault.root, page.path)[0]
        start = note.title_heading.end if note.title_heading else note.body_start
        preview = " ".join(excerpts.redact_text(note.text[start:]).split())[:_MAX_PREVIEW_CHARS]
        blocks.append(f"Title: {title}\nBegins: {preview}")
    return "\n\n".join(blocks)
