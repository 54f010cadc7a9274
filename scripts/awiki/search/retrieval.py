"""The search operation, and the retrieval pipeline that it shares with recall and the hooks."""

import os
import time

from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.index import database, static_model, vectors
from awiki.search import (
    candidates,
    excerpts,
    feedback,
    filters,
    query_parser,
    ranking,
    relevance,
    staleness,
    usage_log,
)
from awiki.search.query_parser import ParsedQuery, parse_query
from awiki.search.static_signals import STATIC_SIGNALS, StaticScorer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from sqlite3 import Connection

    from awiki.index.catalog import Page, PageFilter
    from awiki.search.patterns import PatternMatch
    from awiki.search.ranking import PageMatch
    from awiki.search.transformer import Transformer
    from awiki.vault.vault import Vault

TRANSFORMER_MODES = ("hybrid", "semantic")
# The transformer takes about 20 ms for each page. The hook must also load it within 0.5 s.
_RERANKED_PAGES = 15
_NONBLOCKING_RERANKED_PAGES = 6
_NONBLOCKING_RERANK_SECONDS = 0.6
_NONBLOCKING_RERANK_CPU_SECONDS = 0.37
# A page without any term of the query is a result if the transformer's similarity reaches this.
_MIN_TRANSFORMER_SIMILARITY = 0.3


class RetrievalResult(Record):
    """The `matches` for `query`, and the `ranker` that selected them from its candidates."""

    query: ParsedQuery
    matches: list[ranking.PageMatch]
    ranker: ranking.Ranker


def retrieve_pages[T](
    vault: Vault,
    query: str,
    page_filter: PageFilter,
    limit: int,
    convert_result: Callable[[RetrievalResult], T],
    *,
    is_explicit_query: bool = True,
    blocking: bool = True,
    mode: str = "keyword",
    project: str = "",
    boost: Callable[[Page], float] | None = None,
) -> T:
    """Return `convert_result` of the `limit` pages in `page_filter` that best match `query`.

    `convert_result` runs concurrently with the vault scan and may be called again, so it must have
    no side effects.

    Unless `is_explicit_query`, `query` is arbitrary text: quotes have no meaning, no word is
    spell-corrected, and a missing transformer is neither downloaded nor an error. Unless
    `blocking`, the index read does not wait and the transformer has a deadline. Pages of `project`
    are preferred, and `boost` returns a factor near 1 for a page's score.
    """
    deadline = time.monotonic() + _NONBLOCKING_RERANK_SECONDS
    cpu_deadline = time.process_time() + _NONBLOCKING_RERANK_CPU_SECONDS

    def is_timed_out() -> bool:
        return not blocking and (time.monotonic() > deadline or time.process_time() > cpu_deadline)

    transformer = None
    if mode in TRANSFORMER_MODES and query.strip():
        transformer = _load_transformer(vault, is_required=is_explicit_query)
    reranked_count = _RERANKED_PAGES if is_explicit_query else _NONBLOCKING_RERANKED_PAGES
    model = None if mode == "keyword" else static_model.open_model(vault)

    def compute_boost(page: Page) -> float:
        return (boost(page) if boost else 1) * feedback.get_score_factor(page)

    def rank_candidates(db: Connection) -> tuple[Callable[[], T], bool]:
        """Return a function that returns the result, and whether any chunk lacks vectors."""
        parsed_query = parse_query(db, query, is_explicit_query=is_explicit_query)
        vector_count = vectors.count_vectors(db, model) if model else 0
        is_english = parsed_query.is_english
        scorer = None
        if model and vector_count and parsed_query.terms and (is_english or model.is_multilingual):
            scorer = StaticScorer(db, model, parsed_query)
        reranker = (
            transformer if transformer and (is_english or transformer.is_multilingual) else None
        )
        candidate_pages = candidates.select_candidates(
            db,
            parsed_query,
            page_filter,
            max(limit, ranking.CANDIDATE_COUNT),
            min_count=limit,
            project=project,
            nearest=scorer.nearest if scorer else None,
            padded_count=reranked_count if reranker else 0,
        )
        use_keywords = mode != "semantic" or not reranker
        ranker = ranking.Ranker(parsed_query, candidate_pages, project, use_keywords=use_keywords)
        if scorer:
            ranker.add_stage(
                relevance.STATIC, STATIC_SIGNALS, scorer.compute_signals(ranker.corpus)
            )

        def build_result() -> T:
            similar_indexes = (
                _rerank_candidates(ranker, reranker, reranked_count, is_timed_out)
                if reranker
                else ()
            )

            def is_similar(index: int) -> bool:
                if reranker and is_explicit_query and index in similar_indexes:
                    # No term shows which passage to quote.
                    reranker.rescore_passages(ranker.corpus, index)
                return index in similar_indexes or bool(
                    scorer and scorer.has_synonym_match(ranker.corpus, index)
                )

            matches = ranker.select_matches(limit, compute_boost, is_similar)
            return convert_result(RetrievalResult(parsed_query, matches, ranker))

        lacks_vectors = bool(model) and vector_count < parsed_query.chunk_count
        if reranker:
            # The transformer is slow, so it runs after the read and blocks no other process.
            return build_result, lacks_vectors
        result = build_result()
        return lambda: result, lacks_vectors

    try:
        get_result, lacks_vectors = database.query_index(vault, rank_candidates, blocking=blocking)
        if lacks_vectors:
            from awiki.index import vector_builder

            vector_builder.start_background_build(vault)
        return get_result()
    finally:
        if model:
            model.close_file()


def _load_transformer(vault: Vault, *, is_required: bool) -> Transformer | None:
    """Return the transformer of `vault`. Unless `is_required`, None replaces an error."""
    from awiki.search import transformer

    if not is_required:
        # numpy's thread pool would use 0.1 s of CPU time to start, for products of no size.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return transformer.load_model(vault.get_setting("search.model"), can_download=is_required)
    except AwikiError:
        if is_required:
            raise
        return None


def _rerank_candidates(
    ranker: ranking.Ranker, reranker: Transformer, count: int, is_timed_out: Callable[[], bool]
) -> set[int]:
    """Rescore the best `count` candidates, and return the indexes of those similar to the query."""
    from awiki.search.transformer import TRANSFORMER_SIGNALS

    rows = reranker.compute_signals(ranker.corpus, ranker.sort_indexes()[:count], is_timed_out)
    ranker.add_stage(relevance.TRANSFORMER, TRANSFORMER_SIGNALS, rows)
    return {
        index
        for index, (_, *similarities) in rows.items()
        if max(similarities) >= _MIN_TRANSFORMER_SIMILARITY
    }


class Hit(Record):
    """A matching page and the location of its best match.

    `kind` is note, source or session, and `status` is the page's property. `signals` maps each
    signal to its contribution to `score`. `text` is the whole page, if it was requested.
    `stale` says why the page is out of date, and `code` has its citations.
    """

    path: str
    title: str
    score: float
    heading: str
    line: int
    snippet: str
    updated: str
    kind: str
    status: str
    superseded_by: str
    signals: dict[str, float]
    text: str | None = None
    project: str = ""
    stale: str = ""
    code: Sequence[str] = ()

    path_fields = ("path", "superseded_by")


def search_pages(
    vault: Vault,
    query: str,
    limit: int = 10,
    *,
    mode: str | None = None,
    scope: str = "all",
    topic: str | None = None,
    tag: str | None = None,
    type: str | None = None,
    project: str | None = None,
    since: str | None = None,
    until: str | None = None,
    include: Sequence[str] = (),
    exclude_dirs: Sequence[str] = (),
    regex: Sequence[str] = (),
    fixed: Sequence[str] = (),
    word: bool = False,
    full: bool = False,
    current_project: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> list[Hit]:
    """Return up to `limit` pages that best match `query`, in which a `"quoted phrase"` is required.

    With `regex` or `fixed`, a page must match one of these patterns; `query` may then be empty,
    which lists the newest pages first. `word` requires whole-word matches of the patterns, or of
    `query` if there are none. `full` adds the text of each page. `mode` overrides `search.mode`.
    Pages of `current_project` rank higher. `progress` is never called, because no search waits
    for vectors. The other parameters filter the pages.
    """
    if limit < 1:
        raise UsageError(f"limit is {limit}; it must be at least 1")
    page_filter = filters.build_scope_filter(vault, scope).require_labels(topic, tag, type, project)
    filters.add_date_filter(page_filter, since, until)
    filters.add_path_filter(page_filter, include, exclude_dirs)
    if query.strip() and not (regex or fixed or query_parser.tokenize_query(query)):
        # The index has no terms for symbols, so a query such as `§` or `=>` is a literal.
        query, fixed = "", [query.strip()]
    pattern_matches: dict[str, PatternMatch] = {}
    if regex or fixed or word:
        import json

        from awiki.search import patterns

        literals = fixed if regex or fixed else query.split()
        compiled = patterns.compile_patterns(regex, literals, word=word)
        matches = patterns.find_matches(
            vault, page_filter, compiled, () if regex else literals
        ).values()
        pattern_matches = {match.page.path: match for match in matches}
        # By path, because the next query may index a recently edited page again, under a new id.
        paths_json = json.dumps(list(pattern_matches))
        page_filter.add_clause("pages.path IN (SELECT value FROM json_each(?))", paths_json)
    # `word` alone only filters the pages: the snippet still comes from the best passage.
    displayed_matches = pattern_matches if regex or fixed else {}

    def build_hits(result: RetrievalResult) -> tuple[list[Hit], dict[str, list[str]]]:
        hits = [
            build_hit(match, result.query, displayed_matches.get(match.page.path))
            for match in result.matches
        ]
        return hits, result.ranker.stages

    if query.strip():
        # Deferred because the hook loads this module but records no traces.
        from awiki.search import trace_log

        mode = filters.resolve_mode(vault, mode)
        boost = usage_log.build_usage_boost(vault)
        hits, stages = retrieve_pages(
            vault,
            query,
            page_filter,
            limit,
            build_hits,
            mode=mode,
            project=current_project,
            boost=boost,
        )
        trace_log.record_trace(vault, query, mode, stages)
    else:
        newest_matches = list(displayed_matches.values())[:limit]
        hits = [build_unscored_hit(match.page, *match.build_excerpt()) for match in newest_matches]
    return [_add_page_text(vault, hit) for hit in hits] if full else hits


def build_hit(
    match: PageMatch, query: ParsedQuery, pattern_match: PatternMatch | None = None
) -> Hit:
    """Return the hit for `match`, located at `pattern_match` or at the best passage for `query`."""
    if pattern_match:
        heading, line, snippet = pattern_match.build_excerpt()
    else:
        ranked = excerpts.rank_passages(match)
        line, snippet = excerpts.build_snippet(ranked[0], query) if ranked else (match.line, "")
        heading = excerpts.find_heading(match.headings, line)
    return build_scored_hit(match, heading, line, snippet)


def build_scored_hit(match: PageMatch, heading: str, line: int, snippet: str) -> Hit:
    """Return the hit for `match` that shows `snippet`, which is at `line` under `heading`."""
    hit = build_unscored_hit(match.page, heading, line, snippet)
    hit.score, hit.superseded_by = round(match.score, 3), match.superseded_by
    hit.signals = {name: round(value, 3) for name, value in match.signals.items()}
    return hit


def build_unscored_hit(page: Page, heading: str, line: int, snippet: str) -> Hit:
    """Return the hit for `page` that shows `snippet`, with a score of 0."""
    title = excerpts.redact_text(page.title)
    hit = Hit(
        page.path, title, 0.0, heading, line, snippet, page.updated, page.kind, page.status, "", {}
    )
    hit.project = excerpts.redact_text(page.project)
    hit.stale = staleness.describe_staleness(page.properties)
    hit.code = staleness.list_code_entries(page.properties)
    return hit


def _add_page_text(vault: Vault, hit: Hit) -> Hit:
    from awiki.index import entries

    return hit.copy_with(text=excerpts.redact_text(entries.load_note(vault.root, hit.path)[0].text))


def get_hit_labels(hit: Hit) -> list[str]:
    """Return the caveats of `hit`: a kind other than note, its status, and why it is stale."""
    labels = [] if hit.kind == "note" else [hit.kind]
    return labels + staleness.list_labels(hit.status, hit.stale, hit.superseded_by)
