"""The live pages that are stale, for an agent or a person to settle."""

from collections.abc import Sequence

from awiki.core.record import Record
from awiki.index import catalog, database
from awiki.search import excerpts, prompt_context, staleness, standing_pages
from awiki.vault.vault import Vault


class StalePage(Record):
    """`stale` says why the page is out of date, and `code` has its citations."""

    path: str
    title: str
    status: str
    stale: str
    code: Sequence[str]

    path_fields = ("path",)


def list_stale_candidates(vault: Vault) -> list[StalePage]:
    """Return the live pages that are stale by their properties, or that cite code."""
    page_filter = standing_pages.require_live(prompt_context.build_context_filter(vault))
    page_filter.add_clause(
        "lower(status) = ? OR instr(details, CAST(? AS BLOB)) OR instr(details, CAST(? AS BLOB))",
        *(staleness.STALE, staleness.EXPIRY_PROPERTY, staleness.CODE_PROPERTY),
    )
    candidates = [
        StalePage(
            *(page.path, excerpts.redact_text(page.title), page.status),
            staleness.describe_staleness(page.properties),
            staleness.list_code_entries(page.properties),
        )
        for page in database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    ]
    return [page for page in candidates if page.stale or page.code]
