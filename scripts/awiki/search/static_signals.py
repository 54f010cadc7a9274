"""The signals that compare the static vectors of the query and the candidates."""

import math

from awiki.index import static_model, vectors
from awiki.index.static_model import DIMENSIONS, normalize_vector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from awiki.search.query_parser import ParsedQuery
    from awiki.search.signals import CandidateCorpus

STATIC_SIGNALS = ("gist", "passage gist", "title gist", "title synonyms")
_MAX_COMPARED_WORDS = 16
# In a vault of this many chunks, half of the mean's direction is removed from the query. The mean
# of a few pages is their subject, and not what all text has in common.
_MEAN_PRIOR_CHUNKS = 6
# A page without any term of the query is a result only if it reaches both similarities.
_MIN_PAGE_SIMILARITY = 0.25
_MIN_SYNONYM_SIMILARITY = 0.5
# Two words whose signs differ in more dimensions are very unlikely to be synonyms.
_MAX_SYNONYM_SIGN_DISTANCE = 104
# The vector of a longer word, such as a typo or an identifier, says little about its meaning.
_MAX_SYNONYM_TOKENS = 1
# The weight of a segment's similarity in a passage's score, relative to the best keyword score.
_PASSAGE_SIMILARITY_WEIGHT = 1.0


class StaticScorer:
    """Compares `query` with the vectors of `model` in the index `db`."""

    def __init__(self, db: Connection, model: static_model.StaticModel, query: ParsedQuery) -> None:
        self._db = db
        self._model = model
        self._terms = query.terms
        words = [(term.word.encode(), term) for term in query.terms + query.minor_terms]
        whole_query = model.embed_weighted_words(
            (word, term.weight**0.5 * term.emphasis) for word, term in words
        )
        first_line = model.embed_weighted_words(
            (word, term.weight**0.5 * term.emphasis)
            for word, term in words
            if term.is_in_first_line
        )
        self._plain_vector = normalize_vector(
            list(map(sum, zip(whole_query, first_line, strict=True)))
        )
        # What all chunks have in common does not discriminate between them.
        mean = normalize_vector(vectors.sum_sample_vectors(db))
        shrinkage = query.chunk_count / (query.chunk_count + _MEAN_PRIOR_CHUNKS)
        projection = shrinkage * math.sumprod(self._plain_vector, mean)
        self._vector = normalize_vector(
            [
                value - projection * other
                for value, other in zip(self._plain_vector, mean, strict=True)
            ]
        )
        self._sign_bits = [model.compute_sign_bits(word) for word, _ in words[:_MAX_COMPARED_WORDS]]
        self.nearest = vectors.NearestChunks(db, self._vector)
        self._best_segments: dict[int, tuple[range, bytes]] = {}

    def compute_signals(self, corpus: CandidateCorpus) -> dict[int, tuple[float, ...]]:
        """Return the `STATIC_SIGNALS` by candidate index, for the candidates that have vectors.

        Passage scores are raised too, so that excerpts come from the most similar passages.
        """
        signal_rows: dict[int, tuple[float, ...]] = {}
        passage_factor = _PASSAGE_SIMILARITY_WEIGHT * (max(corpus.passage_scores, default=0) or 1)
        for index, (candidate, span) in enumerate(
            zip(corpus.candidates, corpus.spans, strict=True)
        ):
            stored = vectors.load_vectors(self._db, candidate.chunk_id)
            if not stored:
                continue
            similarities = vectors.compute_similarities(self._vector, stored.segments)
            segments = vectors.split_segments([corpus.passages[i][1] for i in span])
            for segment, similarity in zip(segments, similarities, strict=False):
                for offset in segment:
                    corpus.passage_scores[span[offset]] += passage_factor * max(similarity, 0)
            best = max(range(len(similarities)), key=similarities.__getitem__, default=0)
            title_vectors = b"".join([vector for vector, _ in stored.titles])
            self._best_segments[index] = (
                span[segments[best].start : segments[best].stop],
                stored.vector + title_vectors + stored.segments[best * DIMENSIONS :][:DIMENSIONS],
            )
            signal_rows[index] = (
                max(vectors.compute_similarities(self._vector, stored.vector)[0], 0),
                max([0, *similarities]),
                max([0, *vectors.compute_similarities(self._vector, title_vectors)]),
                max([self._score_title_words(sign_bits) for _, sign_bits in stored.titles]),
            )
        return signal_rows

    def _score_title_words(self, title_sign_bits: list[int]) -> float:
        """Return the mean similarity of a title's words to their nearest word of the query."""
        # The fraction of differing signs estimates the angle between two vectors.
        distances = [
            min([(bits ^ query_bits).bit_count() for query_bits in self._sign_bits])
            for bits in title_sign_bits
        ]
        total = sum([math.cos(math.pi * distance / DIMENSIONS) for distance in distances])
        return max(total / (len(distances) or 1), 0)

    def has_synonym_match(self, corpus: CandidateCorpus, index: int) -> bool:
        """Return whether the candidate `index` is on the query's subject, in other words.

        Some page is always the nearest one, so a word of its title or its best segment must also
        be a near synonym of a term. The passages with that word get a higher score.
        """
        if index not in self._best_segments:
            return False
        segment, stored = self._best_segments[index]
        if max(vectors.compute_similarities(self._plain_vector, stored)) < _MIN_PAGE_SIMILARITY:
            return False
        model = self._model
        query_words = {
            word: model.compute_sign_bits(word)
            for term in self._terms[:_MAX_COMPARED_WORDS]
            if 0 < model.count_tokens(word := term.word.encode()) <= _MAX_SYNONYM_TOKENS
        }
        for page_word in dict.fromkeys((corpus.titles[index] + corpus.get_text(segment)).split()):
            page_bits = model.compute_sign_bits(page_word)
            for word, bits in query_words.items():
                if (bits ^ page_bits).bit_count() <= _MAX_SYNONYM_SIGN_DISTANCE:
                    pair = (model.embed_weighted_words([(item, 1)]) for item in (word, page_word))
                    if math.sumprod(*pair) >= _MIN_SYNONYM_SIMILARITY:
                        for passage in segment:
                            text = corpus.get_text(range(passage, passage + 1))
                            corpus.passage_scores[passage] += b" %b " % page_word in text
                        return True
        return False
