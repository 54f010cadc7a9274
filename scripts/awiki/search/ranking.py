"""The second stage of a search: reranking the candidates by the weighted sum of their signals."""

from itertools import islice

from awiki.core.record import Record
from awiki.index import tokenizer
from awiki.markdown import names
from awiki.search import relevance
from awiki.search.candidates import (
    SUPERSEDED,
    get_ranking_kind,
    is_in_other_project,
    is_in_project,
    is_written,
)
from awiki.search.signals import KEYWORD_SIGNALS, CandidateCorpus
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from awiki.index.catalog import Page
    from awiki.search.candidates import Candidate
    from awiki.search.query_parser import ParsedQuery, QueryTerm

# To be promoted above a conversation or its own source, a page must match this fraction of the
# query weight that the other matches. It is below 1 because a conversation contains the user's
# exact wording, and a note paraphrases it.
_MIN_WEIGHT_RATIO_TO_CONVERSATION = 0.6
_MIN_WEIGHT_RATIO_TO_SOURCE = 0.45
# The same for an imported document that the page does not cite.
_MIN_WEIGHT_RATIO_TO_DOCUMENT = 0.9
_PROMOTION_FACTOR = 1.01


def compute_promotions(
    pages: list[Page], scores: list[float], get_matched_weight: Callable[[int], float], project: str
) -> list[float]:
    """Return the increments to `scores` that rank written pages just above equivalent raw text.

    A page is promoted above its own source, and the best written page that is in no project other
    than `project` above each conversation and document. `get_matched_weight` returns the query
    weight that the page at an index of `pages` matches.
    """
    citing_indexes = _find_citing_pages(pages)
    note_indexes = [
        index
        for index, page in enumerate(pages)
        if is_written(page) and not is_in_other_project(page, project)
    ]
    weights = list(map(get_matched_weight, range(len(pages))))
    new_scores = list(scores)

    def promote_best(raw_index: int, indexes: list[int], min_ratio: float) -> None:
        eligible = [i for i in indexes if weights[i] >= min_ratio * weights[raw_index] > 0]
        if eligible:
            best = max(eligible, key=scores.__getitem__)
            new_scores[best] = max(new_scores[best], new_scores[raw_index] * _PROMOTION_FACTOR)

    # Pages without sources go first, so that a score propagates from a transcript to its
    # conversation page, and from there to the notes that cite that page.
    for index in sorted(range(len(pages)), key=lambda i: bool(pages[i].sources)):
        promote_best(index, citing_indexes[index], _MIN_WEIGHT_RATIO_TO_SOURCE)
    for index, page in enumerate(pages):
        if get_ranking_kind(page) == layout.SESSION:
            promote_best(index, note_indexes, _MIN_WEIGHT_RATIO_TO_CONVERSATION)
        elif page.kind != layout.THREAD and not is_written(page):
            promote_best(index, note_indexes, _MIN_WEIGHT_RATIO_TO_DOCUMENT)
    return [new - old for new, old in zip(new_scores, scores, strict=True)]


def deduplicate_sources(
    pages: list[Page], order: list[int], superseded_flags: list[bool]
) -> list[int]:
    """Filter `order`, a ranking of indexes of `pages`, to the better of each page and its source.

    A page marked in `superseded_flags` always hides its source, which has no superseded label.
    """
    ranks = {index: rank for rank, index in enumerate(order)}
    hidden_indexes = set()
    for source_index, citing_indexes in enumerate(_find_citing_pages(pages)):
        if any(ranks[i] < ranks[source_index] or superseded_flags[i] for i in citing_indexes):
            hidden_indexes.add(source_index)
        else:
            hidden_indexes.update(citing_indexes)
    return [index for index in order if index not in hidden_indexes]


def _find_citing_pages(pages: list[Page]) -> list[list[int]]:
    """For each of `pages`, return the indexes of those with it in `sources`; [] for a note."""
    indexes_by_source: dict[str, list[int]] = {}
    for index, page in enumerate(pages):
        for source in page.sources:
            indexes_by_source.setdefault(names.strip_md_suffix(source), []).append(index)
    return [
        [i for i in indexes_by_source.get(names.strip_md_suffix(page.path), ()) if i != index]
        if page.kind != layout.NOTE
        else []
        for index, page in enumerate(pages)
    ]


CANDIDATE_COUNT = 20
_SUPERSEDED_FACTOR = 0.6
# Exceeds the sum of the other signals in a vault of any size.
_EXACT_NAME_WEIGHT = 10.0


def _get_kind_prior(page: Page) -> float:
    kind = get_ranking_kind(page)
    is_imported_page = kind == layout.NOTE and not is_written(page)
    return relevance.IMPORTED_PAGE_PRIOR if is_imported_page else relevance.KIND_PRIORS[kind]


def _get_project_prior(page: Page, project: str) -> float:
    if is_in_project(page, project):
        return relevance.SAME_PROJECT_PRIOR
    return relevance.OTHER_PROJECT_PRIOR if is_in_other_project(page, project) else 1


class Passage(Record):
    line: int
    text: str
    score: float


class PageMatch(Record):
    """A ranked page with its best chunk.

    `score` is the sum of `signals`. `matched_terms` are the query terms in the best passages,
    titles and labels, and `title_terms` those in the titles and labels. `coverage` is the fraction
    of the query's weight that is matched. `evidence` is the part of the score that says how well
    the text matches, whatever the page's kind, project and date. `signal_values` are unweighted.
    """

    page: Page
    line: int
    headings: bytes
    text: str
    score: float
    evidence: float
    coverage: float
    matched_terms: set[str]
    title_terms: set[str]
    passages: list[Passage]
    signals: dict[str, float]
    signal_values: dict[str, float]
    superseded_by: str

    @property
    def matched_term_count(self) -> int:
        return len(self.matched_terms)


class Ranker:
    """Scores `candidates` for `query` in `project`. Lists of scores are parallel to `candidates`.

    `signal_values` holds the unweighted signals of the stages that ran, which `profile` names.
    `stages` maps the name of each completed stage to the candidates' paths in ranked order. Signal
    and stage names are public: they appear in `--explain`, JSON results and stored traces.
    """

    def __init__(
        self, query: ParsedQuery, candidates: list[Candidate], project: str, *, use_keywords: bool
    ) -> None:
        self.corpus = CandidateCorpus(query, candidates)
        self.project = project
        self.profile = relevance.KEYWORD
        self.signal_values: dict[str, list[float]] = {}
        self.scores = [0.0] * len(candidates)
        self.stages = {"index": [candidate.page.path for candidate in candidates]}
        self._candidates = candidates
        self._use_keywords = use_keywords
        self._signals: dict[str, list[float]] = {}
        if candidates:
            self.signal_values = {
                name: score(self.corpus) for name, score in KEYWORD_SIGNALS.items()
            }
            if not query.is_english:
                # N-grams substitute for a stemmer, so they count more in a language without one.
                self.signal_values["pieces"] = self.signal_values["sentence"]
        self._compute_scores("text")

    def add_stage(
        self, stage: str, signal_names: tuple[str, ...], rows: dict[int, tuple[float, ...]]
    ) -> None:
        """Add the signals `signal_names`, given as `rows` by candidate index, and rescore.

        A candidate without a row gets that of the candidate with the nearest score so far, or the
        lowest values if all of those scored higher.
        """
        if not rows:
            return
        scores = self.scores
        lowest_row = tuple(map(min, zip(*rows.values(), strict=True)))
        lowest_score = min(scores[index] for index in rows)

        def impute_row(score: float) -> tuple[float, ...]:
            nearest_index = min(rows, key=lambda index: abs(scores[index] - score))
            return lowest_row if score <= lowest_score else rows[nearest_index]

        all_rows = [rows.get(index) or impute_row(score) for index, score in enumerate(scores)]
        self.signal_values.update(
            zip(signal_names, map(list, zip(*all_rows, strict=True)), strict=True)
        )
        self.profile += f"+{stage}"
        self._compute_scores(stage)

    def _compute_scores(self, stage: str) -> None:
        """Set the scores to the weighted signals, multiplied by the priors of kind and project."""
        self._signals, self.scores = {}, [0.0] * len(self._candidates)
        weights = relevance.get_signal_weights(self.profile)
        for name, values in self.signal_values.items():
            if self._use_keywords or name not in (*KEYWORD_SIGNALS, "pieces"):
                self._add_signal(name, values, weights.get(name, 0))
        pages = [candidate.page for candidate in self._candidates]
        self._scale_scores("kind", list(map(_get_kind_prior, pages)))
        self._scale_scores("project", [_get_project_prior(page, self.project) for page in pages])
        self.stages[stage] = [pages[index].path for index in self.sort_indexes()]

    def _add_signal(self, name: str, values: list[float], weight: float = 1.0) -> None:
        """Add `values`, multiplied by `weight`, to the scores as the signal `name`."""
        self._signals[name] = [value * weight for value in values]
        self.scores = [a + b for a, b in zip(self.scores, self._signals[name], strict=True)]

    def get_prior(self, index: int) -> float:
        """Return the factor for the kind and the project of the candidate `index`."""
        page = self._candidates[index].page
        return _get_kind_prior(page) * _get_project_prior(page, self.project)

    def sort_indexes(self) -> list[int]:
        """Return the candidates' indexes by descending score."""
        # Ties keep the first stage's order, which is newest first for a query with only a date.
        return sorted(range(len(self.scores)), key=lambda index: -self.scores[index])

    def select_matches(
        self, limit: int, boost: Callable[[Page], float] | None, is_similar: Callable[[int], bool]
    ) -> list[PageMatch]:
        """Apply the final adjustments and return up to `limit` matches, best first.

        `boost` returns a factor for a page's score. A page and its source yield only one match. A
        candidate that only its vectors suggested is a match if `is_similar` accepts its index.
        """
        pages = [candidate.page for candidate in self._candidates]
        if boost:
            self._scale_scores("lift", list(map(boost, pages)))
        has_unwritten_pages = not all(map(is_written, pages))
        if has_unwritten_pages:
            promotions = compute_promotions(
                pages, self.scores, self._sum_matched_weight, self.project
            )
            self._add_signal("written", promotions)
        exact_name_weight = max([_EXACT_NAME_WEIGHT, *self.scores])
        self._add_signal("exact name", self._score_exact_names(), exact_name_weight)
        self._promote_successors()
        superseded_flags = [page.status.lower() == SUPERSEDED for page in pages]
        factors = [_SUPERSEDED_FACTOR if is_superseded else 1 for is_superseded in superseded_flags]
        self._scale_scores("superseded", factors)
        order = self.sort_indexes()
        if has_unwritten_pages:
            order = deduplicate_sources(pages, order, superseded_flags)
        successors = {candidate.successor for candidate in self._candidates}
        matching_indexes = (
            index
            for index in order
            if not self._candidates[index].is_speculative
            or pages[index].path in successors
            or self.corpus.has_keyword_match(index)
            or is_similar(index)
        )
        matches = list(map(self.build_match, islice(matching_indexes, limit)))
        self.stages["final"] = [match.page.path for match in matches]
        return matches

    def _scale_scores(self, name: str, factors: list[float]) -> None:
        """Multiply the scores by `factors`, and record the differences as the signal `name`."""
        pairs = zip(self.scores, factors, strict=True)
        self._add_signal(name, [score * (factor - 1) for score, factor in pairs])

    def _score_exact_names(self) -> list[float]:
        """Score 2 for a note named exactly as the query, 1 if accents or punctuation differ."""
        text = self.corpus.query.text.strip()
        key, words = names.normalize_name(text), tokenizer.fold_text(text).split()
        return [
            (key in names.normalize_name(candidate.names).split("\n"))
            + any(words and words == title.split() for title in titles.split(b"\n"))
            if candidate.page.kind == layout.NOTE
            else 0
            for candidate, titles in zip(self._candidates, self.corpus.titles, strict=True)
        ]

    def _promote_successors(self) -> None:
        """Raise every direct or indirect successor of a superseded page to that page's score."""
        index_by_path = {candidate.page.path: i for i, candidate in enumerate(self._candidates)}
        increments = [0.0] * len(self.scores)
        for index, score in enumerate(self.scores):
            chain = [index]
            while (
                successor := index_by_path.get(self._candidates[chain[-1]].successor, index)
            ) not in chain:
                increments[successor] = max(increments[successor], score - self.scores[successor])
                chain.append(successor)
        self._add_signal("successor", increments)

    def _find_matched_terms(self, index: int) -> list[QueryTerm]:
        """Return the query terms in the best window, titles or labels of the candidate `index`."""
        corpus = self.corpus
        text = corpus.get_text(corpus.windows[index]) + corpus.titles[index] + corpus.labels[index]
        return [
            term for term in corpus.query.terms if term.chunk_count and term.has_loose_match(text)
        ]

    def _sum_matched_weight(self, index: int) -> float:
        return sum([term.weight for term in self._find_matched_terms(index)])

    def build_match(self, index: int) -> PageMatch:
        corpus, candidate = self.corpus, self._candidates[index]
        titles_and_labels = corpus.titles[index] + corpus.labels[index]
        matched_terms = self._find_matched_terms(index)
        query_weight = sum(term.weight for term in corpus.query.terms) or 1
        return PageMatch(
            page=candidate.page,
            line=candidate.line,
            headings=candidate.headings,
            text=candidate.text,
            score=self.scores[index],
            evidence=(self.scores[index] - self._signals["superseded"][index])
            / self.get_prior(index)
            - self._signals.get("time", [0.0] * len(self.scores))[index],
            coverage=sum(term.weight for term in matched_terms) / query_weight,
            matched_terms={term.word for term in matched_terms},
            title_terms={term.word for term in matched_terms if term.has_match(titles_and_labels)},
            passages=[Passage(*passage) for passage in corpus.score_passages(index)],
            signals={
                name: values[index] for name, values in self._signals.items() if values[index]
            },
            signal_values={name: values[index] for name, values in self.signal_values.items()},
            superseded_by=candidate.successor,
        )
