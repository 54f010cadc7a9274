"""Finding the pages that a text resembles, and the pairs of live pages that may contradict."""

from collections import defaultdict

from awiki.core import projects
from awiki.core.record import Record
from awiki.index import catalog, database, entries
from awiki.markdown.note import Note
from awiki.pages import linker, similarity
from awiki.search import excerpts, filters, prompt_context, retrieval, standing_pages
from awiki.vault import layout
from awiki.vault.vault import Vault

_MAX_SIMILAR_PAGES = 3
_CANDIDATE_COUNT = 12
_QUERY_BODY_CHARS = 300
_MIN_QUERY_COVERAGE = 0.2
# Pairs are sought among this many of the newest pages, by title terms that few pages have.
_MAX_COMPARED_PAGES = 1000
_MAX_PAGES_PER_TERM = 30
# These record what was said or written at one time, so no page supersedes them.
_RECORD_TYPES = (standing_pages.HANDOFF, "source", "conversation", "daily-log")


class SimilarPage(Record):
    """`may_contradict` is set if the page applies with the new one, and seems to disagree."""

    path: str
    title: str
    may_contradict: bool = False

    path_fields = ("path",)


class Contradiction(Record):
    """Two live pages that may disagree. `path` was updated no earlier than `older_path`."""

    path: str
    title: str
    older_path: str
    older_title: str

    path_fields = ("path", "older_path")


def _retrieve_candidates(vault: Vault, query: str) -> list[tuple[catalog.Page, bool]]:
    """Return the best live pages for `query`, each with whether it covers enough of its terms."""
    return retrieval.retrieve_pages(
        vault,
        query,
        standing_pages.require_live(filters.build_scope_filter(vault)),
        _CANDIDATE_COUNT,
        lambda result: [
            (match.page, match.coverage >= _MIN_QUERY_COVERAGE and match.matched_term_count > 1)
            for match in result.matches
        ],
        is_explicit_query=False,
    )


def find_related_pages(vault: Vault, text: str) -> list[SimilarPage]:
    """Return the live pages that best match the start of `text`, which is part of a source."""
    return [
        SimilarPage(page.path, excerpts.redact_text(page.title))
        for page, is_covering in _retrieve_candidates(vault, text[:_QUERY_BODY_CHARS])
        if is_covering
    ][:_MAX_SIMILAR_PAGES]


def _has_common_scope(project: str, other_project: str) -> bool:
    return (
        not (project and other_project)
        or projects.is_name_of(project, other_project)
        or projects.is_name_of(other_project, project)
    )


def find_similar_pages(vault: Vault, note: Note) -> list[SimilarPage]:
    """Return the live pages on the subject of the unsaved `note`, possible contradictions first."""
    project = note.get_property_text("project")
    body = note.text[note.title_heading.end :] if note.title_heading else note.body
    pages = [
        page
        for page, _ in _retrieve_candidates(vault, f"{note.title}\n{body[:_QUERY_BODY_CHARS]}")
        if page.type != standing_pages.HANDOFF
        and page.path != layout.HOME_PAGE
        and _has_common_scope(project, page.project)
    ]
    new_profile = similarity.Profile(note.title, note.get_property_text("type"), note)
    profiles = [
        similarity.Profile(page.title, page.type, entries.load_note(vault.root, page.path)[0])
        for page in pages
    ]
    comparator = similarity.Comparator([new_profile, *profiles])
    ranked = []
    for page, profile in zip(pages, profiles, strict=True):
        score = comparator.compute_similarity(new_profile, profile)
        may_contradict = page.type not in _RECORD_TYPES and comparator.has_possible_conflict(
            new_profile, profile
        )
        if may_contradict or score >= similarity.MIN_SIMILARITY:
            ranked.append((may_contradict, score, page.path, excerpts.redact_text(page.title)))
    return [
        SimilarPage(path, title, may_contradict)
        for may_contradict, _, path, title in sorted(ranked, reverse=True)[:_MAX_SIMILAR_PAGES]
    ]


def list_contradictions(vault: Vault) -> list[Contradiction]:
    """Return the pairs of live pages that may contradict each other, most similar first.

    A pair is settled once one page links to the other, or is superseded or deprecated.
    """
    page_filter = standing_pages.require_live(prompt_context.build_context_filter(vault))
    page_filter.exclude_values("type", _RECORD_TYPES)
    pages = database.query_index(
        vault,
        lambda db: standing_pages.select_newest_pages(db, page_filter, _MAX_COMPARED_PAGES, "1"),
    )
    loaded = [(page, *entries.load_note(vault.root, page.path)[:2]) for page in pages]
    loaded.sort(key=lambda item: (item[0].updated, item[2]))
    pages, notes = [item[0] for item in loaded], [item[1] for item in loaded]
    profiles = [
        similarity.Profile(page.title, page.type, note)
        for page, note in zip(pages, notes, strict=True)
    ]
    comparator = similarity.Comparator(profiles)
    conflicts = [
        (comparator.compute_similarity(profiles[new], profiles[old]), new, old)
        for old, new in _list_candidate_pairs(profiles)
        if _has_common_scope(pages[new].project, pages[old].project)
        and (_is_finding(vault, pages[new]) or _is_finding(vault, pages[old]))
        and comparator.has_possible_conflict(profiles[new], profiles[old])
    ]
    if not conflicts:
        return []
    resolver = linker.build_resolver(vault)
    return [
        Contradiction(
            *(pages[new].path, excerpts.redact_text(pages[new].title)),
            *(pages[old].path, excerpts.redact_text(pages[old].title)),
        )
        for _, new, old in sorted(conflicts, reverse=True)
        if not linker.find_link_text(notes[new], resolver, pages[old].path)
        and not linker.find_link_text(notes[old], resolver, pages[new].path)
    ]


def _is_finding(vault: Vault, page: catalog.Page) -> bool:
    """Return whether `page` was written as memory, unlike most notes of an adopted vault.

    Such notes often share a template, which makes unrelated ones look like variants of each other.
    """
    is_managed = page.path.startswith(vault.get_managed_path(""))
    return is_managed or bool(page.project) or page.type in similarity.PRESCRIPTIVE_TYPES


def _list_candidate_pairs(profiles: list[similarity.Profile]) -> set[tuple[int, int]]:
    """Return the ascending pairs of indexes in which one page has a title term of the other."""
    indexes_by_term = defaultdict(list)
    for index, profile in enumerate(profiles):
        for term in profile.terms:
            indexes_by_term[term].append(index)
    return {
        (min(index, other), max(index, other))
        for index, profile in enumerate(profiles)
        for term in profile.title_terms
        if len(indexes_by_term[term]) <= _MAX_PAGES_PER_TERM
        for other in indexes_by_term[term]
        if other != index
    }
