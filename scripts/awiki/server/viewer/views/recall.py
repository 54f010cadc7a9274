"""`/recall`: what the hooks gave each conversation, and what they would give for a text."""

from collections import Counter, defaultdict
from functools import cache

from awiki.core import app_directories
from awiki.core.record import Record
from awiki.hosts import registry
from awiki.index import database, facets
from awiki.index.catalog import Page
from awiki.search import feedback, usage_log
from awiki.server.viewer import hook_trial
from awiki.server.viewer.context import TemplateVariables, ViewContext
from awiki.vault import layout, offer_history
from awiki.vault.offer_history import Offer

_PAGE_SIZE = 15
_MIN_UNREAD_OFFERS = 3
_MAX_UNREAD_PAGES = 15
# The start block lists pages in every conversation, whatever the task.
_LISTING_EVENTS = (offer_history.START, offer_history.SUBAGENT)


class OfferedPage(Record):
    page: Page
    event: str
    time: int
    is_read: bool


class Conversation(Record):
    """`listed` has the pages of the start blocks, and `matched` those of prompts and tool calls."""

    agent: str
    project: str
    time: int
    listed: list[OfferedPage]
    matched: list[OfferedPage]


def _group_offers(context: ViewContext) -> list[list[Offer]]:
    """Return the caller's offers by conversation, the last active first."""
    offers_by_conversation = defaultdict(list)
    for offer in offer_history.load_offers(context.vault.root):
        # A server logs the name of the token as the conversation.
        if not context.token or offer.conversation.partition(" ")[2] == context.token.name:
            offers_by_conversation[offer.conversation].append(offer)
    return sorted(offers_by_conversation.values(), key=lambda offers: -offers[-1].time)


@cache
def _get_host_title(agent: str) -> str:
    return registry.get_host(agent).title if agent in registry.HOST_NAMES else agent


def _build_conversation(
    offers: list[Offer], pages_by_hash: dict[str, Page], read_times: dict[str, list[float]]
) -> Conversation:
    """A page counts as read if it was shown between its offer and the end of the conversation."""
    end_time = offers[-1].time + usage_log.SESSION_TIMEOUT_SECONDS
    agent = next((offer.agent for offer in offers if offer.agent), "")
    conversation = Conversation(_get_host_title(agent), offers[0].project, offers[0].time, [], [])
    for offer in offers:
        pages = conversation.listed if offer.event in _LISTING_EVENTS else conversation.matched
        for page in filter(None, map(pages_by_hash.get, offer.page_hashes)):
            is_read = any(offer.time <= time <= end_time for time in read_times.get(page.path, ()))
            pages.append(OfferedPage(page, offer.event, offer.time, is_read))
    return conversation


def build_view(context: ViewContext) -> TemplateVariables:
    variables: TemplateVariables = {
        "trial": hook_trial.run_trial(context) if context.request.is_post else None,
        "is_not_helpful": feedback.is_not_helpful,
    }
    if context.request.is_fragment:
        return variables
    groups = _group_offers(context)
    page_filter = context.create_filter(layout.NOTE, layout.SESSION, layout.SOURCE)
    titles, project_counts = database.query_index(
        context.vault,
        lambda db: (
            facets.list_titles(db, page_filter) if groups else [],
            facets.count_pages_by(db, page_filter, "project"),
        ),
    )
    hashes = {page_hash for group in groups for offer in group for page_hash in offer.page_hashes}
    pages = context.get_pages(
        [row[0] for row in titles if app_directories.hash_path(row[0]) in hashes]
    )
    pages_by_hash = {app_directories.hash_path(path): page for path, page in pages.items()}
    read_times = defaultdict(list)
    for read_time, path in usage_log.load_reads(context.vault):
        read_times[path].append(read_time)
    conversations = [_build_conversation(group, pages_by_hash, read_times) for group in groups]
    conversations = [item for item in conversations if item.listed or item.matched]
    offer_counts = Counter(offer.page.path for item in conversations for offer in item.matched)
    unread_pages = [
        (pages[path], count)
        for path, count in offer_counts.most_common()
        if count >= _MIN_UNREAD_OFFERS
        and path not in read_times
        and not feedback.is_not_helpful(pages[path])
    ]
    marked_filter = context.create_filter(layout.NOTE, layout.SESSION)
    marked_pages = context.list_pages(marked_filter.require_possible_property(feedback.PROPERTY))
    offset = context.get_offset()
    return variables | {
        "conversations": conversations[offset : offset + _PAGE_SIZE],
        "offset": offset,
        "page_size": _PAGE_SIZE,
        "has_more": len(conversations) > offset + _PAGE_SIZE,
        "unread_pages": unread_pages[:_MAX_UNREAD_PAGES],
        "marked_pages": list(filter(feedback.is_not_helpful, marked_pages)),
        "projects": [name for name in project_counts if name],
    }
