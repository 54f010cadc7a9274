"""Distillation progress of conversations, chronicle days and threads.

The number of distilled body lines is stored in the source's own frontmatter. The progress
therefore moves with the file, and only appended lines of a source need to be distilled again.
"""

from sqlite3 import Connection

from awiki.core import dates
from awiki.core.record import Record
from awiki.index import catalog, database, note_cache
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.pages import editor
from awiki.vault import layout
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

CONVERSATION, CHRONICLE, THREAD = "conversation", "chronicle", "thread"
DISTILLED_LINES_PROPERTY = "distilled_lines"
_SUBAGENT_HEADING_PREFIX = "subagent "
_IGNORED_PAGE_KINDS = (layout.PRIVATE, layout.EXCLUDED, layout.TEMPLATE, layout.GENERATED)


class CurationSource(Record):
    """The file at `path`, whose body has `lines` lines, of which the first `done` are distilled.

    `date` is the day of its last addition. `cited_by` lists the written pages that cite it.
    """

    path: str
    kind: str
    title: str
    project: str
    date: str
    lines: int
    done: int
    cited_by: list[str]


def list_undistilled_sources(vault: Vault, since: str | None = None) -> list[CurationSource]:
    """Return the sources of `list_all_sources` that have undistilled lines."""
    return [source for source in list_all_sources(vault, since) if source.done != source.lines]


def list_all_sources(vault: Vault, since: str | None = None) -> list[CurationSource]:
    """Return the non-private sources, newest first. `since` is a date or an age such as `7d`."""
    min_timestamp = dates.parse_time_argument(since) if since else 0
    min_day = dates.parse_date_argument(since) if since else ""
    rows = database.query_index(vault, lambda db: _query_source_pages(db, vault))
    line_counts = (
        note_cache.compute_for_notes(vault, "body lines 2", count_body_lines, include_private=False)
        if rows
        else {}
    )
    sources = []
    for page, cited_by in sorted(rows, key=lambda row: -_get_end_timestamp(row[0])):
        ended_at, line_count = _get_end_timestamp(page), line_counts.get(page.path, 0)
        day = dates.format_date(ended_at) if ended_at else page.updated
        if ended_at >= min_timestamp if ended_at else day >= min_day:
            done = _parse_progress(page.properties.get(DISTILLED_LINES_PROPERTY), line_count)
            metadata = (page.path, page.type, page.title, page.project, day)
            sources.append(CurationSource(*metadata, line_count, done, cited_by))
    return sorted(sources, key=lambda source: source.date, reverse=True)


def _query_source_pages(db: Connection, vault: Vault) -> list[tuple[catalog.Page, list[str]]]:
    """Return each source that no private page cites, with the written pages that cite it."""
    rows = []
    for page in catalog.list_pages(
        db, catalog.PageFilter().require_values("type", [CONVERSATION, CHRONICLE, THREAD])
    ):
        if _is_source(vault, page):
            owners = catalog.list_citing_pages(db, page.path)
            rows.append((page, [owner.path for owner in owners if owner.kind == layout.NOTE]))
    return rows


def _is_source(vault: Vault, page: catalog.Page) -> bool:
    """Distinguish sources from conversation pages and user notes that have the same `type`."""
    if page.kind in _IGNORED_PAGE_KINDS:
        return False
    if page.type == THREAD:
        return page.kind == layout.THREAD
    is_moved_transcript = "session_id" in page.properties and not page.sources
    return is_moved_transcript or names.is_within(page.path, vault.get_managed_path("raw/sessions"))


def _get_end_timestamp(page: catalog.Page) -> float:
    return dates.parse_iso_time(str(page.properties.get("ended", "")))


def _parse_progress(value: object, line_count: int) -> int:
    """Return the property `value` as a count of processed lines, or 0 if it is invalid.

    A count above `line_count` means that the source was rewritten, so it is reset to 0.
    """
    count = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else 0
    return count if count <= line_count else 0


def get_body_lines(note: Note) -> list[str]:
    """Return the body lines of `note` without its subagent sections.

    Those sections follow the main conversation, so each new turn would shift their line numbers.
    """
    text = note.text
    if f"\n## {_SUBAGENT_HEADING_PREFIX}" in text:
        for heading in reversed(note.headings):
            if heading.level == 2 and heading.text.startswith(_SUBAGENT_HEADING_PREFIX):
                text = text[: heading.start] + text[note.find_section_end(heading) :]
    body = text[note.body_start :].replace("\r\n", "\n").strip("\n")
    return body.split("\n") if body else []


def count_body_lines(note: Note) -> int:
    return len(get_body_lines(note))


def get_progress(note: Note, property_name: str = DISTILLED_LINES_PROPERTY) -> int:
    """Return the number of processed body lines that `property_name` records in `note`."""
    return _parse_progress(note.properties.get(property_name), count_body_lines(note))


def get_undistilled_text(note: Note) -> str:
    return "\n".join(get_body_lines(note)[get_progress(note) :])


def set_progress(
    transaction: Transaction,
    path: str,
    line_count: int,
    property_name: str = DISTILLED_LINES_PROPERTY,
) -> None:
    """Record in `property_name` that the first `line_count` body lines of `path` are processed.

    Pass the count of the version that was processed: the file may have grown since it was read.
    """
    note = Note(path, transaction.read_text(path))
    changes: dict[str, object] = {property_name: min(line_count, count_body_lines(note))}
    transaction.write_file(path, editor.update_properties(note, changes).encode())
