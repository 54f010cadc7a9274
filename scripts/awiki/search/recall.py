"""The recall operation: the best passages as one block with citations, for use in a prompt."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from awiki.core.errors import UsageError
from awiki.core.record import Record
from awiki.index import tokenizer
from awiki.search import excerpts, filters, prompt_text, retrieval, staleness, usage_log
from awiki.vault.vault import Vault

ORDERS = ("relevance", "recency", "diversity")
_MAX_PAGES = 10
_MAX_PASSAGES_PER_PAGE = 3
_PASSAGE_RANK_DECAY = 0.85
_DIVERSITY_PENALTY = 0.9
_SAME_PAGE_SIMILARITY = 0.7
_MIN_TRUNCATED_CHARS = 20
_TRUNCATION_SUFFIX = "…\n\n"


class CitedPassage(Record):
    """A passage with its citation. `about` has the page title, the heading and its status.

    `stale` says why the page is out of date, and `code` has its citations.
    """

    path: str
    line: int
    about: str
    text: str
    score: float
    updated: str
    stale: str = ""
    code: Sequence[str] = ()

    path_fields = ("path",)


def find_passages(
    vault: Vault,
    query: str,
    *,
    mode: str | None = None,
    scope: str = "all",
    current_project: str = "",
) -> list[CitedPassage]:
    """Return the best passages of the pages in `scope` that best match `query`.

    `mode` overrides the `search.mode` setting. Pages of `current_project` rank higher.
    """
    return retrieval.retrieve_pages(
        vault,
        query,
        filters.build_scope_filter(vault, scope),
        _MAX_PAGES,
        _cite_passages,
        mode=filters.resolve_mode(vault, mode),
        project=current_project,
        boost=usage_log.build_usage_boost(vault),
    )


def render_recall_block(cited_passages: list[CitedPassage], token_budget: int, order: str) -> str:
    """Return a block of the `cited_passages` that fit `token_budget`, or "" if none fits.

    `order` is one of `ORDERS`.
    """
    if order not in ORDERS:
        raise UsageError(f"invalid order {order!r}; use one of {', '.join(ORDERS)}")
    dated_entries: list[tuple[str, str]] = []
    remaining_tokens = token_budget - prompt_text.estimate_tokens(
        prompt_text.wrap_text("recall", "")
    )
    penalty = _DIVERSITY_PENALTY if order == "diversity" else 0
    for passage in _rank_distinct_passages(cited_passages, penalty):
        citation = f"[{passage.path}:{passage.line}] {passage.about}"
        citation += "".join(f" [{label}]" for label in staleness.list_labels("", passage.stale))
        entry = prompt_text.escape_wrapper_tags(f"{citation}\n{passage.text}\n\n")
        # The best passage, truncated, is more useful than a complete but less relevant one.
        if not dated_entries and prompt_text.estimate_tokens(entry) > remaining_tokens:
            entry = _truncate_entry(entry, len(citation), remaining_tokens)
        if entry and prompt_text.estimate_tokens(entry) <= remaining_tokens:
            dated_entries.append((passage.updated, entry))
            remaining_tokens -= prompt_text.estimate_tokens(entry)
    if order == "recency":
        dated_entries.sort(key=lambda item: item[0], reverse=True)
    text = "".join(entry for _, entry in dated_entries).rstrip()
    return text and prompt_text.wrap_text("recall", text)


def _truncate_entry(entry: str, citation_length: int, token_budget: int) -> str:
    """Truncate `entry` to `token_budget`. Return "" if little more than its citation would fit."""
    length = bisect_right(
        range(len(entry)),
        token_budget,
        key=lambda end: prompt_text.estimate_tokens(entry[:end] + _TRUNCATION_SUFFIX),
    )
    is_long_enough = length > citation_length + _MIN_TRUNCATED_CHARS
    return entry[: length - 1] + _TRUNCATION_SUFFIX if is_long_enough else ""


def _cite_passages(result: retrieval.RetrievalResult) -> list[CitedPassage]:
    cited_passages = []
    for match in result.matches:
        ranked = [p for p in excerpts.rank_passages(match) if not excerpts.is_heading(p)]
        hit = retrieval.build_hit(match, result.query)
        labels = "".join(
            f" [{label}]" for label in retrieval.get_hit_labels(hit.copy_with(stale=""))
        )
        for rank, passage in enumerate(ranked[:_MAX_PASSAGES_PER_PAGE]):
            heading = excerpts.find_heading(match.headings, passage.line) or hit.title
            description = " > ".join(dict.fromkeys([hit.title, heading])) + labels
            factor = (passage.score + 1) / (ranked[0].score + 1) * _PASSAGE_RANK_DECAY**rank
            score = match.score * factor
            cited_passages.append(
                CitedPassage(
                    *(hit.path, passage.line, description, passage.text, score),
                    *(hit.updated, hit.stale, hit.code),
                )
            )
    return cited_passages


def _rank_distinct_passages(
    cited_passages: list[CitedPassage], penalty: float
) -> Iterator[CitedPassage]:
    """Yield `cited_passages` by maximal marginal relevance, skipping repeated word sets.

    A score is reduced by `penalty` times the highest similarity to a passage already yielded.
    """
    word_sets = [set(tokenizer.fold_text(passage.text).split()) for passage in cited_passages]
    similarities = dict.fromkeys(range(len(cited_passages)), 0.0)
    while similarities:
        best = max(
            similarities, key=lambda i: cited_passages[i].score * (1 - penalty * similarities[i])
        )
        del similarities[best]
        yield cited_passages[best]
        for index in list(similarities):
            best_words, words = word_sets[best], word_sets[index]
            jaccard = len(best_words & words) / (len(best_words | words) or 1)
            is_same_page = cited_passages[best].path == cited_passages[index].path
            similarities[index] = max(
                similarities[index], jaccard, _SAME_PAGE_SIMILARITY * is_same_page
            )
            if best_words == words:
                del similarities[index]
