"""The drafts, proposals, stale pages and likely contradictions that wait for a decision."""

from awiki.core.record import Record
from awiki.curation import review
from awiki.curation.proposals import Proposal
from awiki.index.catalog import Page
from awiki.pages import contradictions
from awiki.search import prompt_context, staleness
from awiki.server.viewer.citations import CitationChecker
from awiki.server.viewer.context import ViewContext
from awiki.vault import layout

DRAFT, PROPOSAL, STALE, CONTRADICTION = KINDS = ("draft", "proposal", "stale", "contradiction")


class ReviewItem(Record):
    """`page` is None for a proposal whose page is gone. `older_page` is what `page` contradicts."""

    kind: str
    page: Page | None
    reason: str = ""
    proposal: Proposal | None = None
    older_page: Page | None = None


def _list_proposals(context: ViewContext) -> list[ReviewItem]:
    proposals = context.call_operation("proposals") if context.can_call("proposals") else []
    pages = context.get_pages([proposal.path for proposal in proposals])
    # The `problem` of a proposal for a private page would name that page.
    reason = "its page no longer exists"
    return [
        ReviewItem(PROPOSAL, pages[proposal.path], proposal.problem, proposal)
        if proposal.path in pages
        else ReviewItem(PROPOSAL, None, reason, proposal.copy_with(problem=reason, diff=""))
        for proposal in proposals
    ]


def _list_stale_pages(context: ViewContext) -> list[ReviewItem]:
    candidates, checker = review.list_stale_candidates(context.vault), CitationChecker(context)
    roots = checker.list_checkouts([entry for page in candidates for entry in page.code])
    for root in roots:
        staleness.check_citations(candidates, root)
    reasons = {page.path: page.stale for page in candidates if page.stale}
    pages = context.get_pages(list(reasons))
    return [ReviewItem(STALE, page, reasons[path]) for path, page in pages.items()]


def _list_contradictions(context: ViewContext) -> list[ReviewItem]:
    pairs = contradictions.list_contradictions(context.vault)
    pages = context.get_pages([path for pair in pairs for path in (pair.path, pair.older_path)])
    return [
        ReviewItem(CONTRADICTION, pages[pair.path], older_page=pages[pair.older_path])
        for pair in pairs
        if pair.path in pages and pair.older_path in pages
    ]


def list_review_items(context: ViewContext) -> list[ReviewItem]:
    """Return the queue, in the order of `KINDS`. It has only pages that hooks may offer."""
    draft_filter = prompt_context.build_context_filter(context.vault)
    draft_filter.require_values("kind", [layout.NOTE])
    draft_filter.add_clause("lower(pages.status) = ?", staleness.DRAFT)
    return [
        *(ReviewItem(DRAFT, page) for page in context.list_pages(draft_filter)),
        *_list_proposals(context),
        *_list_stale_pages(context),
        *_list_contradictions(context),
    ]
