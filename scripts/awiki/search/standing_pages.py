"""Rules, pins and handoffs: the pages that a conversation gets without a matching query."""

from awiki.index import catalog
from awiki.markdown import frontmatter, hidden_text
from awiki.markdown.note import Note
from awiki.search import excerpts, staleness
from awiki.vault import layout
from awiki.vault.authorship import HANDOFF as HANDOFF
from awiki.vault.authorship import RULE as RULE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

_MAX_HANDOFFS = 200
_MAX_SECTION_CHARS = 450
# The sections of a handoff that are quoted, by a word of their heading.
_RESUME_SECTION_WORDS = ("goal", "state", "blockers", "next")


def require_live(page_filter: catalog.PageFilter) -> catalog.PageFilter:
    """Restrict `page_filter` to written pages that are not superseded, deprecated or closed."""
    page_filter.require_values("kind", [layout.NOTE])
    return page_filter.exclude_values("status", staleness.RETIRED_STATUSES, ignore_case=True)


def select_newest_pages(
    db: Connection, page_filter: catalog.PageFilter, limit: int, condition: str, *values: object
) -> list[catalog.Page]:
    """Return the `limit` last updated pages in `page_filter` that satisfy the SQL `condition`."""
    sql = f"""
        SELECT id FROM pages WHERE {page_filter.sql} AND ({condition})
        ORDER BY updated DESC, id DESC LIMIT {limit}
    """
    page_ids = [page_id for (page_id,) in db.execute(sql, (*page_filter.values, *values))]
    return catalog.list_pages(db, catalog.PageFilter().require_ids(page_ids))


def list_open_handoffs(
    db: Connection, live_filter: catalog.PageFilter, project: str
) -> list[catalog.Page]:
    """Return the handoffs of `project` in `live_filter`, newest first."""
    condition, *values = catalog.build_project_condition(project)
    pages = select_newest_pages(
        db, live_filter, _MAX_HANDOFFS, f"type = '{HANDOFF}' AND {condition}", *values
    )
    return sorted(
        pages,
        key=lambda page: (page.created, str(page.properties.get("ended", "")), page.id),
        reverse=True,
    )


def get_branch(handoff: catalog.Page) -> str:
    return frontmatter.coerce_text(handoff.properties.get("branch"))


def select_last_handoff(handoffs: list[catalog.Page], branch: str) -> catalog.Page | None:
    """Return the first of `handoffs` that is for `branch` or for no branch.

    Without a `branch`, as on a detached HEAD, every handoff qualifies.
    """
    return next((page for page in handoffs if not branch or get_branch(page) in ("", branch)), None)


def extract_visible_text(markdown: str, max_chars: int) -> str:
    """Return what a reader sees of `markdown`, redacted, on one line and cut at `max_chars`."""
    visible = excerpts.redact_text(hidden_text.remove_hidden_text(markdown.replace("\r\n", "\n")))
    lines = (line.strip() for line in visible.split("\n"))
    text = " ".join(filter(None, lines))
    if len(text) <= max_chars:
        return text
    return f"{text[:max_chars].rpartition(' ')[0] or text[:max_chars]} …"


def extract_body_text(note: Note, max_chars: int) -> str:
    """Return `extract_visible_text` of the body of `note`, without its title heading."""
    start = note.title_heading.end if note.title_heading else note.body_start
    return extract_visible_text(note.text[start:], max_chars)


def summarize_handoff(note: Note) -> str:
    """Return the goal, state, blockers and next steps of the handoff `note`, one to a line."""
    note = Note(note.path, hidden_text.remove_hidden_text(note.body.replace("\r\n", "\n")))
    lines = []
    for word in _RESUME_SECTION_WORDS:
        headings = (h for h in note.headings if h.level > 1 and word in h.text.lower())
        if heading := next(headings, None):
            section = note.text[heading.end : note.find_section_end(heading)]
            lines.append(extract_visible_text(f"{heading.text}:\n{section}", _MAX_SECTION_CHARS))
    return "\n".join(lines) or extract_body_text(note, 2 * _MAX_SECTION_CHARS)
