"""`/search`: the results for `q`, or without it the newest pages, within the filters."""

import re
from collections.abc import Callable
from sqlite3 import Connection

from markupsafe import Markup, escape

from awiki.core.errors import AwikiError
from awiki.index import database, facets, tokenizer
from awiki.index.catalog import Page
from awiki.markdown import names
from awiki.search import filters, query_parser, retrieval, staleness, standing_pages
from awiki.search.retrieval import Hit
from awiki.server.viewer.context import TemplateVariables, ViewContext, redact_titles
from awiki.vault import layout

_PAGE_SIZE = 20
_MAX_RESULTS = 500
_MAX_SUGGESTED_TAGS = 200
_MIN_SUBSTRING_CHARS = 2
_FILTER_NAMES = ("project", "type", "tag", "since", "until")
_CHOICES_BY_INDEX_VERSION: dict[tuple[object, ...], TemplateVariables] = {}
_WORD = re.compile(r"([^\W_]+)")
_WIKILINK = re.compile(r"\[\[[^\[\]\n]{1,300}\]\]")
_INLINE_MARKUP = re.compile(r"\*\*|```\w*|`|^[*-] |(?:^|(?<=\s))(?:#{1,6}|>)\s|\[![\w-]+\][+-]?")


def simplify_snippet(text: str) -> str:
    """Return the Markdown `text` without the delimiters of links, emphasis, code and headings."""

    def get_label(link: re.Match[str]) -> str:
        target, anchor, display = names.split_wikilink(link[0])
        return display or target + anchor

    return _INLINE_MARKUP.sub("", _WIKILINK.sub(get_label, text))


def _create_highlighter(context: ViewContext, query: str) -> Callable[[str], Markup]:
    """Return a function that escapes text and marks the words that match `query`."""
    terms = database.query_index(
        context.vault, lambda db: query_parser.parse_query(db, query, is_explicit_query=True).terms
    )
    words = _WORD.findall(query.lower())
    # The last word may be unfinished, and some scripts have no spaces between words.
    prefixes = tuple(word for word in words[-1:] if len(word) >= _MIN_SUBSTRING_CHARS)
    unspaced_words = [re.escape(word) for word in words if max(word) >= "\u2e80"]

    def mark_word(word: str) -> Markup:
        if unspaced_words and max(word) >= "\u2e80":
            parts = re.split(f"({'|'.join(unspaced_words)})", word)
        else:
            folded = b" %b " % tokenizer.fold_text(word).strip()
            is_match = word.lower().startswith(prefixes) or any(
                term.has_loose_match(folded) for term in terms
            )
            parts = ["", word] if is_match else [word]
        return _join_parts(parts, Markup("<mark>{}</mark>").format)

    return lambda text: _join_parts(_WORD.split(text), mark_word)


def _join_parts(parts: list[str], convert_match: Callable[[str], Markup]) -> Markup:
    """Join the result of `re.split`: odd `parts` are converted, and the others escaped."""
    return Markup().join(
        convert_match(part) if index % 2 else escape(part) for index, part in enumerate(parts)
    )


def _search_pages(
    context: ViewContext, query: str, values: dict[str, str], limit: int
) -> list[Hit]:
    arguments = {name: value for name, value in values.items() if value}
    hits: list[Hit] = context.call_operation("search", query=query, limit=limit, **arguments)
    if not hits and len(query) >= _MIN_SUBSTRING_CHARS and '"' not in query:
        # While the user types, the query is often only the start of a word.
        hits = context.call_operation("search", query="", fixed=[query], limit=limit, **arguments)
    return hits


def _list_newest_pages(context: ViewContext, values: dict[str, str], limit: int) -> list[Page]:
    page_filter = context.create_filter()
    page_filter.require_labels(None, values["tag"], values["type"], values["project"])
    filters.add_date_filter(page_filter, values["since"], values["until"])
    pages = database.query_index(
        context.vault, lambda db: standing_pages.select_newest_pages(db, page_filter, limit, "1")
    )
    return sorted(redact_titles(pages), key=lambda page: (page.updated, page.id), reverse=True)


def _list_results(context: ViewContext, query: str, values: dict[str, str]) -> TemplateVariables:
    offset = min(context.get_offset(), _MAX_RESULTS)
    end = offset + _PAGE_SIZE
    results: list[TemplateVariables]
    if query:
        hits = _search_pages(context, query, values, end + 1)
        pages = context.get_pages([hit.path for hit in hits[offset:end]])
        highlight_text = _create_highlighter(context, query)
        results = [
            {
                "page": pages.get(hit.path) or hit,
                "title": highlight_text(hit.title),
                "heading": "" if hit.heading == hit.title else hit.heading,
                "snippet": highlight_text(simplify_snippet(hit.snippet)),
                "labels": retrieval.get_hit_labels(hit),
            }
            for hit in hits[offset:end]
        ]
        total_count = len(hits)
    else:
        newest_pages = _list_newest_pages(context, values, end + 1)
        results = [
            {"page": page, "title": page.title, "labels": staleness.list_labels(page.status, "")}
            for page in newest_pages[offset:end]
        ]
        total_count = len(newest_pages)
    has_more = total_count > end and end <= _MAX_RESULTS
    return {"results": results, "offset": offset, "page_size": _PAGE_SIZE, "has_more": has_more}


def _list_choices(context: ViewContext) -> TemplateVariables:
    """Return the values that the filters offer. Counting them takes as long as a search."""
    page_filter = context.create_filter(layout.NOTE, layout.SESSION)

    def query_choices(db: Connection) -> TemplateVariables:
        version = facets.get_index_version(db)
        if not version or version not in _CHOICES_BY_INDEX_VERSION:
            _CHOICES_BY_INDEX_VERSION.clear()
            _CHOICES_BY_INDEX_VERSION[version] = {
                "projects": facets.count_pages_by(db, page_filter, "project"),
                "types": facets.count_pages_by(db, page_filter, "type"),
                "tags": facets.list_common_tags(db, page_filter, _MAX_SUGGESTED_TAGS),
            }
        return _CHOICES_BY_INDEX_VERSION[version]

    return database.query_index(context.vault, query_choices)


def build_view(context: ViewContext) -> TemplateVariables:
    query = context.get_parameter("q")
    values = {name: context.get_parameter(name) for name in _FILTER_NAMES}
    variables: TemplateVariables = {"query": query, "filters": values}
    try:
        variables |= _list_results(context, query, values)
    except AwikiError as error:
        variables["error"] = context.describe_error(error)
    if context.request.is_fragment:
        return variables
    return variables | _list_choices(context)
