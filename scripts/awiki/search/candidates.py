"""The first stage of a search: selecting candidate pages from the index.

Private notes have no chunks in the index, so no query here can return one.
"""

from bisect import bisect_right
from itertools import accumulate

from awiki.core import projects
from awiki.core.record import Record
from awiki.index import catalog, tables
from awiki.markdown import names, privileges
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from awiki.index.vectors import NearestChunks
    from awiki.search.query_parser import DateRange, ParsedQuery, QueryTerm

SUPERSEDED = "superseded"
DAILY_LOG = "daily-log"
# The column weights of names, labels, headings, body and camelCase subwords.
_BM25 = "bm25(words, 3.0, 2.0, 1.5, 1.0, 0.5)"
# BM25 costs time for each matching chunk, so terms beyond this budget are left to the next stage.
_MAX_MATCHED_CHUNKS = 4000
_MAX_MATCHED_CHUNK_FRACTION = 0.2
# The total text that the next stage reads. It is halved above `_LONG_QUERY_TERMS` terms.
_MAX_CANDIDATE_CHARS = 130_000
_LONG_QUERY_TERMS = 30
_MIN_CANDIDATES = 5
_MIN_PREFERRED_CANDIDATES = 15
_FIRST_LINE_CANDIDATES = 10
_NEAREST_PREFERRED_CANDIDATES = 10
_NEAREST_CANDIDATES = 3
_MAX_TITLE_TERMS = 10
_MAX_NAME_MATCHES = 20
# `ingest` and mirrors give their pages this property.
_IMPORT_PROPERTY = "render_hash"


class Candidate(Record):
    """A page and its best chunk. `successor` is the path of the page that supersedes it.

    If `is_speculative`, no word, name or date of the query led to the page.
    """

    page: catalog.Page
    chunk_id: int
    line: int
    headings: bytes
    text: str
    names: str
    labels: str
    successor: str = ""
    is_speculative: bool = False


def get_ranking_kind(page: catalog.Page) -> str:
    """Return the kind of `page` for ranking. A daily log lists conversations and ranks as one."""
    return layout.SESSION if page.type == DAILY_LOG else page.kind


def is_written(page: catalog.Page) -> bool:
    """Return whether a person or an agent wrote `page`, here or in another tool's memory."""
    return get_ranking_kind(page) == layout.NOTE and (
        _IMPORT_PROPERTY not in page.properties
        or privileges.IMPORTED_MEMORY_PROPERTY in page.properties
    )


def is_in_project(page: catalog.Page, project: str) -> bool:
    return projects.is_name_of(page.project, project)


def is_in_other_project(page: catalog.Page, project: str) -> bool:
    return bool(project and page.project) and not is_in_project(page, project)


def _build_preferred_filter(page_filter: catalog.PageFilter, project: str) -> catalog.PageFilter:
    """Restrict a copy of `page_filter` to the written pages that are in no other project."""
    clause = "kind = ? AND type != ? AND NOT instr(details, CAST(? AS BLOB))"
    preferred = _extend_filter(page_filter, clause, layout.NOTE, DAILY_LOG, _IMPORT_PROPERTY)
    is_in_project, *project_names = catalog.build_project_condition(project)
    clause = f"project = '' OR {is_in_project}"
    return preferred.add_clause(clause, *project_names) if project else preferred


def select_candidates(
    db: Connection,
    query: ParsedQuery,
    page_filter: catalog.PageFilter,
    count: int,
    *,
    min_count: int,
    project: str,
    nearest: NearestChunks | None,
    padded_count: int,
) -> list[Candidate]:
    """Return the `count` best matches for `query`, followed by supplementary candidates.

    These are the best written pages for `project`, the best matches for the query's first line,
    the `nearest` pages, those whose name or date the query gives, the newest pages up to a total
    of `padded_count`, and the successors of superseded pages. All match `page_filter` and contain
    the query's phrases. If the chunks are long, the best matches are reduced to `min_count`.
    """
    phrases = query.phrase_expression
    expression = _build_expression(query, query.terms)
    phrase_filter = page_filter
    if phrases:
        phrase_filter = _extend_filter(
            page_filter, "parts.id IN (SELECT rowid FROM words(?))", phrases
        )
    candidates = _load_candidates(db, _select_best_chunks(db, expression, page_filter, count))
    has_more_matches = len(candidates) == count
    sizes = accumulate(len(item.text) * (1 if item.text.isascii() else 2) for item in candidates)
    max_chars = _MAX_CANDIDATE_CHARS // (2 if len(query.terms) > _LONG_QUERY_TERMS else 1)
    preferred_indexes = [
        index
        for index, candidate in enumerate(candidates)
        if is_written(candidate.page) and not is_in_other_project(candidate.page, project)
    ][:_MIN_PREFERRED_CANDIDATES]
    kept_count = max(min_count, _MIN_CANDIDATES, bisect_right(list(sizes), max_chars))
    candidates[kept_count:] = [
        candidates[index]
        for rank, index in enumerate(preferred_indexes)
        if index >= kept_count and (rank < _MIN_CANDIDATES or index > rank)
    ]
    name_filter = _extend_filter(phrase_filter, "1").require_name(query.text.strip())
    extra_chunks = _select_first_chunks(db, name_filter, _MAX_NAME_MATCHES)
    preferred_filter = _build_preferred_filter(page_filter, project)
    if has_more_matches and len(preferred_indexes) < _MIN_PREFERRED_CANDIDATES:
        # Documents and conversations must not displace the page that answers the query.
        extra_chunks |= _select_best_chunks(
            db, expression, preferred_filter, _MIN_PREFERRED_CANDIDATES, is_filter_selective=True
        )
    first_line_terms = [term for term in query.terms if term.is_in_first_line]
    if has_more_matches and len(first_line_terms) < len(query.terms):
        extra_chunks |= _select_best_chunks(
            db, _build_expression(query, first_line_terms), preferred_filter, _FIRST_LINE_CANDIDATES
        )
    if query.date_range:
        period_filter = _build_period_filter(phrase_filter, query.date_range)
        extra_chunks |= _select_best_chunks(db, expression, period_filter, _MIN_CANDIDATES)
        if all(term.is_generic for term in query.terms):
            # A query such as "what did we do yesterday" has no search term besides the period.
            extra_chunks = (
                _select_first_chunks(db, period_filter, max(count, min_count)) | extra_chunks
            )
    speculative_chunks: dict[int, int] = {}
    if nearest:
        speculative_chunks = nearest.select_chunks(
            _build_preferred_filter(phrase_filter, project), _NEAREST_PREFERRED_CANDIDATES
        ) | nearest.select_chunks(phrase_filter, _NEAREST_CANDIDATES)
    if len(candidates) + len(speculative_chunks) < padded_count:
        speculative_chunks = (
            _select_first_chunks(db, phrase_filter, padded_count) | speculative_chunks
        )
    other_chunks = extra_chunks | speculative_chunks | extra_chunks
    for candidate in candidates:
        other_chunks.pop(candidate.page.id, None)
    for candidate in _load_candidates(db, other_chunks):
        candidate.is_speculative = candidate.page.id not in extra_chunks
        candidates.append(candidate)
    for candidate in candidates:
        if candidate.page.status.lower() == SUPERSEDED:
            for successor in _find_successor(db, phrase_filter, candidate.page):
                candidate.successor = successor.page.path
                if all(other.page.id != successor.page.id for other in candidates):
                    candidates.append(successor)
    return candidates


def _build_expression(query: ParsedQuery, terms: list[QueryTerm]) -> str:
    """Return the FTS expression that requires the phrases of `query`, and ranks by `terms`."""
    phrases, any_term = query.phrase_expression, _build_term_expression(query, terms)
    return (
        f"{phrases} AND ({phrases} OR {any_term})" if phrases and any_term else phrases or any_term
    )


def _build_term_expression(query: ParsedQuery, terms: list[QueryTerm]) -> str:
    """Return an FTS disjunction of the rarest `terms`, and of the most important in titles."""
    indexed_terms = sorted(
        (term for term in terms if term.chunk_count), key=lambda term: term.chunk_count
    )
    chunk_budget = max(_MAX_MATCHED_CHUNKS, query.chunk_count * _MAX_MATCHED_CHUNK_FRACTION)
    expressions: list[str] = []
    for term in indexed_terms:
        chunk_budget -= term.chunk_count
        if chunk_budget > 0 or not expressions:
            expressions.append(term.expression)
    title_terms = sorted(indexed_terms, key=lambda term: -term.importance)[:_MAX_TITLE_TERMS]
    # If the term with the highest weight exceeded the budget, it counts twice in titles instead.
    title_terms += [term for term in title_terms[:1] if term.expression not in expressions]
    return " OR ".join(
        expressions + [tables.build_title_expression(term.word) for term in title_terms]
    )


def _extend_filter(
    page_filter: catalog.PageFilter, clause: str, *values: object
) -> catalog.PageFilter:
    """Return a copy of `page_filter` that also requires `clause`."""
    return (
        catalog.PageFilter()
        .add_clause(page_filter.sql, *page_filter.values)
        .add_clause(clause, *values)
    )


def _build_period_filter(page_filter: catalog.PageFilter, period: DateRange) -> catalog.PageFilter:
    template = f"substr(pages.{{}}, -{len(period.start)}) BETWEEN ? AND ?"
    clause = " OR ".join(map(template.format, ("created", "updated")))
    return _extend_filter(page_filter, clause, *(period.start, period.end) * 2)


def _select_best_chunks(
    db: Connection,
    expression: str,
    page_filter: catalog.PageFilter,
    count: int,
    *,
    is_filter_selective: bool = False,
) -> dict[int, int]:
    """Return the best chunk id by page id for up to `count` pages, in BM25 order."""

    def build_condition(chunk_id_column: str) -> str:
        if not page_filter.clauses:
            return "1"
        return f"""EXISTS (
            SELECT 1 FROM parts JOIN pages ON pages.id = parts.page
            WHERE {page_filter.sql} AND parts.id = {chunk_id_column}
        )"""

    # Most filters exclude few pages, and filtering a match costs more than ranking it. So the
    # first pass filters only the top rows; if too few remain, later passes filter before LIMIT.
    inner_condition, outer_condition, row_limit = "1", build_condition("chunk_id"), 2 * count
    if is_filter_selective:
        inner_condition, outer_condition = build_condition("words.rowid"), "1"
    best_chunks: dict[int, int] = {}
    while expression and len(best_chunks) < count:
        sql = f"""
            SELECT page, chunk_id, {outer_condition} FROM (
                SELECT rowid AS chunk_id, {_BM25} AS score FROM words
                WHERE {inner_condition} AND words MATCH ? ORDER BY score LIMIT ?
            ) JOIN parts ON parts.id = chunk_id ORDER BY score
        """
        rows = db.execute(sql, (*page_filter.values, expression, row_limit)).fetchall()
        for page_id, chunk_id, matches_filter in rows:
            if matches_filter and len(best_chunks) < count:
                best_chunks.setdefault(page_id, chunk_id)
        if len(rows) < row_limit:
            break
        row_limit *= 16 if outer_condition == "1" else 2
        inner_condition, outer_condition = build_condition("words.rowid"), "1"
    return best_chunks


def _select_first_chunks(
    db: Connection, page_filter: catalog.PageFilter, count: int = -1
) -> dict[int, int]:
    """Return the first matching chunk id by page id for up to `count` pages, newest first."""
    sql = f"""
        SELECT pages.id, min(parts.id), count(*) FROM pages JOIN parts ON parts.page = pages.id
        WHERE {page_filter.sql} GROUP BY pages.id ORDER BY pages.updated DESC LIMIT ?
    """
    rows = db.execute(sql, (*page_filter.values, count)).fetchall()
    first_chunks = {page_id: chunk_id for page_id, chunk_id, _ in rows}
    # After an edit, ids do not order a page's chunks. Reading `line` for every page is slower.
    if long_page_ids := [str(page_id) for page_id, _, chunk_count in rows if chunk_count > 1]:
        sql = f"""
            SELECT pages.id, parts.id FROM pages JOIN parts ON parts.page = pages.id
            WHERE {page_filter.sql} AND pages.id IN ({", ".join(long_page_ids)})
            ORDER BY line DESC, parts.id DESC
        """
        first_chunks.update(db.execute(sql, page_filter.values))
    return first_chunks


def _load_candidates(db: Connection, chunk_ids: dict[int, int]) -> list[Candidate]:
    """Return a candidate for each item of `chunk_ids`, which maps a page id to a chunk id."""
    if not chunk_ids:
        return []
    pages = {
        page.id: page
        for page in catalog.list_pages(db, catalog.PageFilter().require_ids(chunk_ids))
    }
    for page in pages.values():
        if page.kind == layout.SOURCE and not page.project:
            # A raw file has no properties of its own, so it takes these of its rendered page.
            for other in catalog.list_citing_pages(db, page.path):
                if _IMPORT_PROPERTY in other.properties:
                    page.project = other.project
                    page.properties["source_file"] = other.properties.get("source_file")
    sql = """
        SELECT line, headings, text, names, labels FROM parts, pages
        WHERE parts.id = ? AND pages.id = parts.page
    """
    return [
        Candidate(pages[page_id], chunk_id, *db.execute(sql, (chunk_id,)).fetchone())
        for page_id, chunk_id in chunk_ids.items()
    ]


def find_live_page(
    db: Connection, page_filter: catalog.PageFilter, path: str
) -> catalog.Page | None:
    """Return the page at `path` or its last successor, or None if `page_filter` excludes that."""
    pages = catalog.list_pages(db, _extend_filter(page_filter, "pages.path = ?", path))
    visited_ids = set()
    while pages and pages[0].status.lower() == SUPERSEDED:
        if pages[0].id in visited_ids:
            return None
        visited_ids.add(pages[0].id)
        pages = [successor.page for successor in _find_successor(db, page_filter, pages[0])]
    return pages[0] if pages else None


def _find_successor(
    db: Connection, page_filter: catalog.PageFilter, page: catalog.Page
) -> list[Candidate]:
    """Return the page that `superseded_by` of `page` names, if it matches `page_filter`, or [].

    The property may hold a link, path, title or alias.
    """
    from awiki.markdown.link_resolver import LinkResolver

    value = page.properties.get("superseded_by")
    # YAML parses an unquoted wikilink as a nested list.
    while value and isinstance(value, list):
        value = value[0]
    if not isinstance(value, str):
        return []
    name = value.strip()
    if name.startswith("[["):
        name = name[2:].removesuffix("]]")
    target = names.split_wikilink(name)[0].strip()
    paths = [
        match.path
        for text in (name, names.get_stem(target))
        for match in catalog.list_pages(db, catalog.PageFilter().require_name(text))
        if match.id != page.id
    ]
    path = LinkResolver(paths).resolve_target(target, page.path) if target else None
    if not path and len(set(paths)) != 1:
        return []
    path_filter = _extend_filter(page_filter, "pages.path = ?", path or paths[0])
    return _load_candidates(db, _select_first_chunks(db, path_filter))
