"""The relevance model: the weights of the signals, the priors, and the hook's calibrated gate.

A score is the log-odds of a page among the candidates of one query. The gate is a logistic model
that turns it into the log-odds that the page helps at all. tools/fit_ranking.py fits both.
"""

import math
import os

from awiki.core import project_registry
from awiki.markdown import passages
from awiki.search import candidates, fitted_weights
from awiki.search.query_parser import compute_idf, tokenize_query
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.index.catalog import Page
    from awiki.search.query_parser import ParsedQuery
    from awiki.search.ranking import PageMatch
    from awiki.search.retrieval import RetrievalResult

# A profile is the name of a set of weights: the stages that ran, joined with `+`.
KEYWORD, STATIC, TRANSFORMER = "keyword", "static", "transformer"

# The priors are policy and are not fitted: in the labelled data an imported document or another
# project's page is never the answer, so a fit would hide them even where they clearly are.
KIND_PRIORS = {layout.NOTE: 1.0, layout.THREAD: 1.0, layout.SOURCE: 0.4, layout.SESSION: 0.55}
IMPORTED_PAGE_PRIOR = 0.42
SAME_PROJECT_PRIOR = 1.3
OTHER_PROJECT_PRIOR = 0.55
# Log-odds that another project's page needs above the threshold, unless the prompt quotes it.
OTHER_PROJECT_MARGIN = 4.0
# A project's own documentation resembles most prompts in that project. So it needs a margin too,
# and must hold nearly all of the prompt's weight.
_PROJECT_DOCUMENT_MARGIN = 3.0
_MIN_PROJECT_DOCUMENT_COVERAGE = 0.9

# IDF is unreliable in a small corpus, so the gate computes it as if there were this many chunks.
_MIN_CORPUS_SIZE = 250
_GENERIC_WORD_FACTOR = 0.35
# A page without any specific word of the prompt needs a passage that is this similar to it.
_MIN_PARAPHRASE_SIMILARITY = 0.25
_TITLE_BONUS = 0.5


def get_signal_weights(profile: str) -> dict[str, float]:
    return fitted_weights.SIGNAL_WEIGHTS[profile]


def compute_margin(result: RetrievalResult, match: PageMatch) -> float:
    """Return the log-odds by which `match` exceeds the hook's threshold, or falls short of it."""
    weights = fitted_weights.GATE_WEIGHTS[result.ranker.profile]
    features = compute_gate_features(result, match)
    margin = sum([weight * features[name] for name, weight in weights.items()])
    return margin - compute_penalty(result, match)


def compute_penalty(result: RetrievalResult, match: PageMatch) -> float:
    """Return the log-odds that `match` needs above the fitted threshold, which may be infinite."""
    if _is_generic_match(result.query, match):
        return math.inf
    page = match.page
    is_document = not candidates.is_written(page) and page.kind != layout.SESSION
    if is_document and page.project and result.ranker.project:
        is_complete = match.coverage >= _MIN_PROJECT_DOCUMENT_COVERAGE
        is_useful = is_complete and not _is_repository_file(page, result.ranker.project)
        return _PROJECT_DOCUMENT_MARGIN if is_useful else math.inf
    return 0


def _is_generic_match(query: ParsedQuery, match: PageMatch) -> bool:
    """Return whether `match` rests on words that any page may contain, such as "fix" and "use"."""
    specific_words = {term.word for term in query.terms if not term.is_generic}
    if not specific_words:
        return not match.title_terms
    similarity = max(
        match.signal_values.get(name, 0) for name in ("passage gist", "passage meaning")
    )
    return (
        specific_words.isdisjoint(match.matched_terms) and similarity < _MIN_PARAPHRASE_SIMILARITY
    )


def _is_repository_file(page: Page, project: str) -> bool:
    """Return whether `page` is a copy of a file in the repository of `project`.

    The agent finds the original there, and that one is up to date.
    """
    path = page.properties.get("source_file")
    if not isinstance(path, str) or not os.path.isfile(path := os.path.expanduser(path)):
        return False
    return any(
        os.path.realpath(path).startswith(os.path.join(root, ""))
        for item in project_registry.list_projects()
        if item.name == project
        for root in item.checkouts
    )


def compute_gate_features(result: RetrievalResult, match: PageMatch) -> dict[str, float]:
    """Return the inputs of the gate for `match`, which is one of the candidates of `result`."""
    query, project = result.query, result.ranker.project
    # In a project that has pages, every prompt shares some of their vocabulary.
    has_project_pages = candidates.is_in_other_project(match.page, project) or any(
        candidates.is_in_project(candidate.page, project)
        for candidate in result.ranker.corpus.candidates
    )
    weights = _compute_term_weights(query)
    support = _compute_support(query, match, weights)
    unknown_weight = sum([weights[term.word] for term in query.terms if not term.chunk_count])
    return {
        "constant": 1,
        "evidence": match.evidence,
        "support": support,
        "project": has_project_pages,
        "project length": has_project_pages * math.log1p(len(query.terms)),
        "project support": has_project_pages * support,
        "project similarity": has_project_pages * match.signal_values.get("passage gist", 0),
        "project unknown": has_project_pages * unknown_weight / (0.1 + sum(weights.values())),
    }


def _compute_term_weights(query: ParsedQuery) -> dict[str, float]:
    """Return the IDF of each term by word, normalized to 1 for a word in at most one chunk."""
    corpus_size = max(query.chunk_count, _MIN_CORPUS_SIZE)
    return {
        term.word: compute_idf(max(term.chunk_count, 1), corpus_size)
        / compute_idf(1, corpus_size)
        * (_GENERIC_WORD_FACTOR if term.is_generic else 1)
        for term in query.terms
    }


def _compute_support(query: ParsedQuery, match: PageMatch, weights: dict[str, float]) -> float:
    """Return how well `match` covers the term `weights` of `query`, or of its best sentence.

    This is the geometric mean of the matched weight and the matched fraction.
    """
    word_sets = [set(weights)]
    sentences = passages.insert_sentence_breaks(query.text).split("\n")
    if len(sentences) > 1:
        word_sets += [
            weights.keys() & map(bytes.decode, tokenize_query(sentence)) for sentence in sentences
        ]
    support = 0.0
    for words in filter(None, word_sets):
        matched_weight = sum([weights[word] for word in words & match.matched_terms])
        title_weight = sum([weights[word] for word in words & match.title_terms])
        fraction = matched_weight / sum([weights[word] for word in words])
        support = max(support, (matched_weight + _TITLE_BONUS * title_weight) * fraction)
    return math.sqrt(support)
