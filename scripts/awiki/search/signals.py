"""The candidates' term statistics, and the keyword signals."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise

from awiki.index import languages, tokenizer
from awiki.markdown import passages
from awiki.search.query_parser import compute_idf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.search.candidates import Candidate
    from awiki.search.query_parser import ParsedQuery, QueryTerm

_WINDOW_PASSAGES = 3
# The text is scanned once per term. Above this total, the terms of least importance are skipped.
_MAX_SCANNED_CHARS = 1_000_000
_MIN_SCANNED_TERMS = 16
# The count of a prefix-only match in English, where the stemmer identifies the true inflections.
_PREFIX_MATCH_COUNT = 0.5


def _compute_bm25_tf(count: float, relative_length: float, k1: float, b: float) -> float:
    """Return BM25's term frequency factor. `relative_length` is text length over mean length."""
    return count * (k1 + 1) / (count + k1 * (1 - b + b * relative_length))


class CandidateCorpus:
    """The `passages` of all `candidates` in one list, with their statistics for `query`.

    Per candidate, `spans` is its range of passage indexes, and `windows` the best-matching range.
    Per passage, `candidate_indexes` is its candidate, and `passage_scores` its score. Per term of
    `terms`, `term_counts` maps passage indexes to occurrence counts.

    Passage scores also use each term's IDF among these passages, because a term that is frequent
    in all candidates does not discriminate between them.
    """

    def __init__(self, query: ParsedQuery, candidates: list[Candidate]) -> None:
        self.query = query
        self.candidates = candidates
        self.passages: list[tuple[int, str]] = []
        self.spans: list[range] = []
        self.plain_passages: list[str] = []
        folded_chunks = []
        for candidate in candidates:
            start = len(self.passages)
            self.passages += passages.split_passages(candidate.text, candidate.line) or [
                (candidate.line, "")
            ]
            self.spans.append(range(start, len(self.passages)))
            chunk = "\n".join([text.replace("\n", " ") for _, text in self.passages[start:]])
            # URLs and badges are noise, unless the query contains a URL or a path.
            chunk = chunk if "/" in query.text else passages.strip_markup(chunk)
            self.plain_passages += chunk.split("\n")
            folded_chunks.append(tokenizer.fold_text(chunk))
        self.candidate_indexes = [index for index, span in enumerate(self.spans) for _ in span]
        # One passage per line; `_offsets` has the start of each line, and then the end of the text.
        self._folded_text = b"\n".join(folded_chunks)
        self._offsets = [0, *accumulate([len(line) + 1 for line in self._folded_text.split(b"\n")])]
        self.titles = [tokenizer.fold_text(candidate.names) for candidate in candidates]
        self.labels = [tokenizer.fold_text(candidate.labels) for candidate in candidates]
        indexed_terms = [term for term in query.terms if term.chunk_count]
        max_terms = _MAX_SCANNED_CHARS // (sum(map(len, self.plain_passages)) + 1)
        self.terms = indexed_terms[: max(_MIN_SCANNED_TERMS, max_terms)]
        # Dividing by this makes the signals comparable between queries.
        self.scale = math.hypot(1, *[term.importance for term in self.terms])
        prefix_match_count = _PREFIX_MATCH_COUNT if query.is_english else 1
        self.term_counts = [self._count_term(term, prefix_match_count) for term in self.terms]
        self._term_weights = [
            term.emphasis
            * (term.weight * compute_idf(max(len(counts), 1), len(self.passages))) ** 0.5
            for term, counts in zip(self.terms, self.term_counts, strict=True)
        ]
        self.passage_scores = [0.0] * len(self.passages)
        for weight, counts in zip(self._term_weights, self.term_counts, strict=True):
            for index, count in counts.items():
                self.passage_scores[index] += weight * count / (count + 0.3)
        self.windows = self._find_best_windows()

    def split_window_sentences(self) -> list[list[bytes]]:
        """Return the folded sentences of each candidate's best window."""
        texts = ("\n".join(self.plain_passages[span.start : span.stop]) for span in self.windows)
        return [
            tokenizer.fold_text(passages.insert_sentence_breaks(text)).split(b"\n")
            for text in texts
        ]

    def score_passages(self, candidate_index: int) -> list[tuple[int, str, float]]:
        """Return the passages of `candidate_index` as (line, text, score), discounting markup."""
        span, titles = self.spans[candidate_index], self.titles[candidate_index]
        span_passages = self.passages[span.start : span.stop]
        scores = self.passage_scores[span.start : span.stop]
        if not any(scores) and not any(term.has_match(titles) for term in self.terms):
            # The full-text query matched only stripped markup, so score the original text.
            texts = (tokenizer.fold_text(text) for _, text in span_passages)
            scores = [100 * sum(t.has_loose_match(text) for t in self.terms) for text in texts]
        return [
            (line, text, (score + 0.5) * (len(self.plain_passages[index]) + 1) / (len(text) + 1))
            for index, (line, text), score in zip(span, span_passages, scores, strict=True)
        ]

    def has_keyword_match(self, candidate_index: int) -> bool:
        """Return whether a term occurs in the candidate, even if only in markup or by prefix."""
        text = self.titles[candidate_index] + self.labels[candidate_index]
        span = self.spans[candidate_index]
        if any(index in span for counts in self.term_counts for index in counts):
            return True
        text += tokenizer.fold_text(self.candidates[candidate_index].text)
        return any(term.has_loose_match(text) for term in self.terms)

    def get_text(self, span: range) -> bytes:
        """Return the folded text of the passages whose indexes are in `span`."""
        return self._folded_text[self._offsets[span.start] : self._offsets[span.stop]]

    def get_length(self, span: range) -> int:
        return self._offsets[span.stop] - self._offsets[span.start]

    def _count_term(self, term: QueryTerm, prefix_match_count: float) -> dict[int, float]:
        """Count `term` by passage index. A match of only its prefix adds `prefix_match_count`."""
        text, offsets = self._folded_text, self._offsets
        counts: dict[int, float] = {}
        # The prefix is a substring of the first pattern, so one scan finds both.
        for pattern in (term.prefix or term.patterns[0], *term.patterns[1:]):
            prefix_offset = term.patterns[0].find(pattern) if pattern is term.prefix else -1
            offset = text.find(pattern)
            while offset >= 0:
                is_exact = prefix_offset < 0 or text.startswith(
                    term.patterns[0], offset - prefix_offset
                )
                index = bisect_right(offsets, offset) - 1
                counts[index] = counts.get(index, 0) + (1 if is_exact else prefix_match_count)
                offset = text.find(pattern, offset + 1)
        return counts

    def _find_best_windows(self) -> list[range]:
        """Return each candidate's run of up to `_WINDOW_PASSAGES` passages with the best BM25."""
        spans = [self.spans[index] for index in self.candidate_indexes]
        windows = [range(i, min(i + _WINDOW_PASSAGES, span.stop)) for i, span in enumerate(spans)]
        lengths = list(map(self.get_length, windows))
        mean_length = sum(lengths) / max(len(lengths), 1)
        scores = [0.0] * len(windows)
        for weight, counts in zip(self._term_weights, self.term_counts, strict=True):
            window_counts: dict[int, float] = {}
            for index, count in counts.items():
                for start in range(
                    max(index - _WINDOW_PASSAGES + 1, spans[index].start), index + 1
                ):
                    window_counts[start] = window_counts.get(start, 0) + count
            for start, count in window_counts.items():
                relative_length = lengths[start] / mean_length
                scores[start] += weight * _compute_bm25_tf(count, relative_length, 0.6, 0.3)
        return [windows[max(span, key=scores.__getitem__)] for span in self.spans]


_NGRAM_CHARS = 4
_MAX_NGRAMS = 64
_MAX_BIGRAMS = 64
_BIGRAM_SECOND_WORD_BYTES = 5
_TITLE_MATCH_COUNT = 2
_GENERIC_TERM_FACTOR = 0.5


# Each `score_*` function returns one value for each candidate.
def score_bm25(corpus: CandidateCorpus) -> list[float]:
    """Score each candidate by BM25 over its whole text and its titles."""
    lengths = list(map(corpus.get_length, corpus.spans))
    mean_length = sum(lengths) / len(lengths)
    weights = [
        term.importance * (_GENERIC_TERM_FACTOR if term.is_generic else 1) for term in corpus.terms
    ]
    scale = math.hypot(1, *weights)
    scores = [0.0] * len(lengths)
    all_titles = b"".join(corpus.titles)
    for term, weight, passage_counts in zip(corpus.terms, weights, corpus.term_counts, strict=True):
        candidate_counts = [0.0] * len(lengths)
        if term.has_match(all_titles):
            candidate_counts = [_TITLE_MATCH_COUNT * term.has_match(text) for text in corpus.titles]
        for passage_index, count in passage_counts.items():
            candidate_counts[corpus.candidate_indexes[passage_index]] += count
        for index, count in enumerate(candidate_counts):
            if count:
                relative_length = lengths[index] / mean_length
                scores[index] += (
                    weight / scale * _compute_bm25_tf(count, relative_length, 1.2, 0.75)
                )
    return scores


def score_best_sentence(corpus: CandidateCorpus) -> list[float]:
    """Score the query's character n-grams in the best sentence of each candidate's best window."""
    windows = list(map(corpus.get_text, corpus.windows))
    ngrams_by_window: list[list[tuple[bytes, float]]] = [[] for _ in windows]
    for ngram, (fraction, weight) in _build_ngrams(corpus).items():
        indexes = _find_containing_texts(ngram, windows)
        idf = compute_idf(len(indexes), len(windows))
        for index in indexes:
            ngrams_by_window[index].append((ngram, fraction * (idf + (idf * weight) ** 0.5) / 2))
    return [
        max([sum([score for ngram, score in ngrams if ngram in text]) for text in texts])
        / corpus.scale
        for ngrams, texts in zip(ngrams_by_window, corpus.split_window_sentences(), strict=True)
    ]


def score_bigrams(corpus: CandidateCorpus) -> list[float]:
    """Score the pairs of words that are adjacent in both the query and the best window."""
    words = corpus.query.words
    stop_words = languages.detect_stop_words(words)
    keywords = [word for word in words if word not in stop_words]
    bigrams = [bigram for bigram in pairwise(words) if not stop_words.issuperset(bigram)]
    windows = [b" %b " % b" ".join(corpus.get_text(window).split()) for window in corpus.windows]
    scores = [0.0] * len(windows)
    for first, second in [*bigrams, *pairwise(keywords)][:_MAX_BIGRAMS]:
        pattern = b" %b %b" % (first, (second + b" ")[:_BIGRAM_SECOND_WORD_BYTES])
        indexes = _find_containing_texts(pattern, windows)
        for index in indexes:
            scores[index] += compute_idf(len(indexes), len(windows)) / corpus.scale
    return scores


def score_title(corpus: CandidateCorpus) -> list[float]:
    """Score the largest fraction of the words of a title or alias that are terms of the query."""
    scores = []
    for titles in corpus.titles:
        title_terms = [term for term in corpus.terms if term.has_match(titles)]
        fractions = [
            sum([term.has_match(title) for term in title_terms]) / max(len(title.split()), 1)
            for title in (titles.split(b"\n") if title_terms else ())
        ]
        scores.append(min(max(fractions, default=0), 1))
    return scores


def score_labels(corpus: CandidateCorpus) -> list[float]:
    """Score the query terms in the tags, project, description and dates of each candidate."""
    return [
        sum([term.weight for term in corpus.terms if term.has_match(text)]) / corpus.scale
        if text.strip()
        else 0.0
        for text in corpus.labels
    ]


def score_date_range(corpus: CandidateCorpus) -> list[float]:
    """Score whether each candidate was created or updated in the query's date range."""
    date_range = corpus.query.date_range
    pages = [candidate.page for candidate in corpus.candidates]
    return [
        max(map(date_range.score_date, (page.created, page.updated))) if date_range else 0.0
        for page in pages
    ]


def _build_ngrams(corpus: CandidateCorpus) -> dict[bytes, tuple[float, float]]:
    """Map each character n-gram of the query to (its fraction of its term, that term's weight).

    N-grams match compounds, inflections and misspellings in any language.
    """
    ngrams: dict[bytes, tuple[float, float]] = {}
    for term in sorted(corpus.query.terms, key=lambda term: not term.chunk_count):
        padded = f" {term.word} "
        length = len(padded) if tokenizer.is_ngram(term.word) else _NGRAM_CHARS
        count = max(len(padded) - length + 1, 1)
        if len(ngrams) + count <= _MAX_NGRAMS:
            for start in range(count):
                ngrams.setdefault(padded[start : start + length].encode(), (1 / count, term.weight))
    return ngrams


def _find_containing_texts(substring: bytes, texts: list[bytes]) -> list[int]:
    return [index for index, text in enumerate(texts) if substring in text]


KEYWORD_SIGNALS = {
    "page": score_bm25,
    "sentence": score_best_sentence,
    "pairs": score_bigrams,
    "title": score_title,
    "labels": score_labels,
    "time": score_date_range,
}
