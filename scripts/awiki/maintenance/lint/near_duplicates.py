"""Near-duplicate detection by shingling, without comparing every pair of notes.

A note is represented by the set of its shingles, each the hash of three consecutive words. A
shingle that occurs in many notes is boilerplate from a template, and is no evidence of copying.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from zlib import crc32

from awiki.core.record import Record
from awiki.index import tokenizer
from awiki.markdown.note import Note

_SAMPLING_MODULUS = 4
# A shingle in more texts than this is boilerplate.
_MAX_DOCUMENT_FREQUENCY = 4
_MIN_SHARED_SHINGLES = 3
_SHINGLE_BYTES = 8
_MIN_PAIR_SIMILARITY = 0.8
# Text shared by three or four notes may be a template, so it needs a higher threshold.
_MIN_GROUP_SIMILARITY = 0.93


def compute_shingles(note: Note) -> set[int]:
    """Return the shingles of the body of `note`.

    Headings are excluded: a copy usually has its own title, and a template supplies the others.
    """
    starts = [note.body_start, *(heading.end for heading in note.headings)]
    ends = [*(heading.start for heading in note.headings), len(note.text)]
    text = "".join([note.text[start:end] for start, end in zip(starts, ends, strict=True)])
    word_hashes = list(map(crc32, tokenizer.fold_text(text, expand=False).split()))
    # `hash` is randomized per process for strings, but deterministic for tuples of integers.
    return set(map(hash, zip(word_hashes, word_hashes[1:], word_hashes[2:], strict=False)))


def compute_sketch(note: Note) -> bytes:
    """Return a sample of the shingles of `note`, packed as 64-bit integers.

    Sampling is by value, so a shingle is in the sketch of every note that contains it, or of none.
    """
    sample = [shingle for shingle in compute_shingles(note) if not shingle % _SAMPLING_MODULUS]
    return array("q", sample).tobytes()


class CandidatePair(Record):
    """Two texts, by index, whose sketches are similar.

    `distinctive_ratio` estimates the fraction of their shared shingles that is not boilerplate.
    """

    older_index: int
    newer_index: int
    distinctive_ratio: float
    min_similarity: float

    def is_near_duplicate(self, older_shingles: set[int], newer_shingles: set[int]) -> bool:
        """Return whether the Jaccard similarity, less boilerplate, reaches `min_similarity`."""
        shared_count = len(older_shingles & newer_shingles) * self.distinctive_ratio
        different_count = len(older_shingles ^ newer_shingles)
        return shared_count >= self.min_similarity * (shared_count + different_count)


class SketchIndex:
    """The `sketches` of distinct texts, oldest first, each identified by its index.

    Every shingle in `template_sketches` counts as boilerplate.
    """

    def __init__(self, sketches: list[bytes], template_sketches: Iterable[bytes]) -> None:
        self._sketches = sketches
        self._frequencies = Counter(array("q", b"".join(sketches)))
        for shingle in array("q", b"".join(template_sketches)):
            self._frequencies[shingle] = _MAX_DOCUMENT_FREQUENCY + 1

    def _unpack_sketch(self, index: int) -> array[int]:
        return array("q", self._sketches[index])

    def has_distinctive_text(self, index: int) -> bool:
        """Return whether the text at `index` is more than a stub or an unfilled template."""
        distinctive_count = sum(
            self._frequencies[shingle] <= _MAX_DOCUMENT_FREQUENCY
            for shingle in self._unpack_sketch(index)
        )
        return distinctive_count >= _MIN_SHARED_SHINGLES

    def iter_candidate_pairs(self) -> Iterator[CandidatePair]:
        """Yield the pairs whose sketches are similar, in ascending order of their indexes."""
        rare_shingles = {
            shingle
            for shingle, frequency in self._frequencies.items()
            if 1 < frequency <= _MAX_DOCUMENT_FREQUENCY
        }
        postings: dict[int, list[int]] = {}
        for index in range(len(self._sketches)):
            for shingle in rare_shingles.intersection(self._unpack_sketch(index)):
                postings.setdefault(shingle, []).append(index)
        # For each set of texts, the number of shingles that occur in exactly those texts.
        exclusive_counts = Counter(map(tuple, postings.values()))
        rare_counts: Counter[tuple[int, int]] = Counter()
        for indexes, count in exclusive_counts.items():
            for pair in combinations(indexes, 2):
                rare_counts[pair] += count
        pairs = (pair for pair, count in rare_counts.items() if count >= _MIN_SHARED_SHINGLES)
        for pair in sorted(pairs):
            # The sizes exclude most pairs in constant time, before the linear-time intersection.
            sizes = [len(self._sketches[index]) // _SHINGLE_BYTES for index in pair]
            if rare_counts[pair] < abs(sizes[0] - sizes[1]):
                continue
            older_sample, newer_sample = map(self._unpack_sketch, pair)
            shared_count = len(set(older_sample).intersection(newer_sample))
            for count, min_similarity in (
                (exclusive_counts[pair], _MIN_PAIR_SIMILARITY),
                (rare_counts[pair], _MIN_GROUP_SIMILARITY),
            ):
                if count >= max(_MIN_SHARED_SHINGLES, sum(sizes) - 2 * shared_count):
                    yield CandidatePair(*pair, count / shared_count, min_similarity)
