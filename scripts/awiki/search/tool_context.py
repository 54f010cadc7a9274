"""The pages for a tool call, from the up-to-date index, with the text to act on."""

from awiki.index import catalog, database
from awiki.search import answers, candidates, feedback, host_memory, prompt_context, retrieval
from awiki.search.cues import builder, matching
from awiki.search.cues.table import CueTable
from awiki.vault.scan_scope import ScanScope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection

    from awiki.index.catalog import Page
    from awiki.vault.vault import Vault

_ANSWER_CHARS = 700
_MAX_QUERY_CHARS = 600


def find_tool_pointers(
    vault: Vault, queries: list[matching.CueQuery], is_new: Callable[[str], bool]
) -> dict[str, retrieval.Hit | None]:
    """Return the page to offer for each path that matches `queries` and satisfies `is_new`.

    That is the page itself or its successor, or None if it is marked not helpful or superseded by
    no page on offer. The vault is scanned first, so a page that was edited, deleted or made private
    is judged as it is.
    """
    page_filter = host_memory.exclude_loaded_pages(prompt_context.build_context_filter(vault))

    def find_pages(db: Connection) -> dict[str, tuple[float, Page | None]]:
        cue_table = CueTable(db)
        matches = matching.match_queries(cue_table, queries) if cue_table.has_tables() else []
        new_matches = [match for match in matches if is_new(match.path)]
        return {
            match.path: (match.score, find_page(db, match.path))
            for match in new_matches[: prompt_context.MAX_POINTERS]
        }

    def find_page(db: Connection, path: str) -> Page | None:
        page = candidates.find_live_page(db, page_filter, path)
        # A page that is marked not helpful is still offered for the error that it describes.
        is_failure = any(query.kind == matching.FAILURE for query in queries)
        return None if page and feedback.is_not_helpful(page) and not is_failure else page

    with ScanScope(vault):
        builder.update_cues(vault, blocking=False)
        pages = database.query_index(vault, find_pages, blocking=False)
        query_text = " ".join(matching.summarize_query(query) for query in queries)
        return {
            path: _build_hit(vault, page, query_text[:_MAX_QUERY_CHARS], score) if page else None
            for path, (score, page) in pages.items()
        }


def _build_hit(vault: Vault, page: Page, query_text: str, score: float) -> retrieval.Hit | None:
    """Return the hit for `page` that quotes the fix or the rule nearest to `query_text`."""
    page_filter = catalog.PageFilter().require_values("id", [page.id])

    def convert_result(result: retrieval.RetrievalResult) -> retrieval.Hit | None:
        for match in result.matches:
            hit = retrieval.build_scored_hit(match, *answers.extract_answer(match, _ANSWER_CHARS))
            return hit.copy_with(score=score)
        return None

    # The title makes the page a result even if it shares no word with the call.
    for query, is_explicit_query in ((f"{page.title}\n{query_text}", False), (page.title, True)):
        if hit := retrieval.retrieve_pages(
            vault,
            query,
            page_filter,
            1,
            convert_result,
            is_explicit_query=is_explicit_query,
            blocking=False,
        ):
            return hit
    return None
