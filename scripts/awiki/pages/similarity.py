"""Comparing two pages by their terms: whether they share a subject, and may disagree on it."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property

from awiki.index import languages, tokenizer
from awiki.markdown import hidden_text, passages
from awiki.markdown.note import Note
from awiki.search import standing_pages

_MAX_BODY_CHARS = 3000
_MAX_SENTENCES = 40
# The title and the sentences after it that state a page's conclusion.
_LEADING_SENTENCES = 4
_STEM_CHARS = 6
_TITLE_WEIGHT = 2.0
_GENERIC_WORD_WEIGHT = 0.45
# IDF is computed as if the collection had this many more pages, since a few tell little.
_PRIOR_PAGE_COUNT = 20
# Cosine similarities. A pair with a conflicting sentence needs less than one without.
MIN_SIMILARITY = 0.3
_MIN_CONFLICT_SIMILARITY = 0.2
# One specific word and a generic one.
_MIN_SHARED_WEIGHT = 1.4
_MIN_SENTENCE_OVERLAP = 0.6
_NEGATION = re.compile(
    r"(?i)\b(?:no|not|never|cannot|avoid|without|forbidden|disabled?|nicht|keine?|nie|pas|jamais"
    r"|nunca|não|non|не|нельзя)\b|n['’]t\b|不|禁止|ない"
)
_REPLACEMENT = re.compile(
    r"(?i)\b(?:no longer|any ?more|instead|now|switched|migrated|replace[sd]|raised|lowered"
    r"|(?:moved|changed) (?:to|from)|we dropped|rather than|statt|désormais|ahora|теперь)\b"
    r"|, not\b|改为|改用"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|#\d+")
# The types of page that prescribe one way, so that two on one subject compete.
PRESCRIPTIVE_TYPES = (standing_pages.RULE, "decision", "invariant")
# These come in series with parallel titles, such as "Writing a unit test", "Writing a load test".
_DESCRIPTIVE_TYPES = ("how-to", "runbook", "reference", "module", "overview")


@cache
def _classify_word(word: bytes) -> tuple[str, float]:
    """Return the stem of the folded `word`, and its weight."""
    text = word.decode()
    stem = re.sub(r"(?<=\w\w[^s])s$", "", text)
    stem = re.sub(r"(?<=\w{3})(?:ing|i?ed|i?e|y)$|(?<=^us)(?:ed?|ing)$", "", stem)
    return stem[:_STEM_CHARS], _GENERIC_WORD_WEIGHT if languages.is_generic_word(text) else 1.0


def _list_terms(text: str) -> list[tuple[str, float]]:
    words = tokenizer.fold_text(_NEGATION.sub(" ", text), expand=False).split()
    stop_words = languages.detect_stop_words(words)
    return [_classify_word(word) for word in words if word not in stop_words and not word.isdigit()]


class _Sentence:
    def __init__(self, text: str) -> None:
        self.terms = dict(_list_terms(text))
        self.numbers = set(_NUMBER.findall(_DATE.sub("", text)))
        self.is_negative = bool(_NEGATION.search(text))
        self.has_replacement = bool(_REPLACEMENT.search(text))

    def has_conflict_with(self, other: _Sentence, subject_terms: set[str]) -> bool:
        """Return whether both say one thing about `subject_terms`, with an opposing detail.

        That is a negation, another number, a word of replacement, or one substituted term.
        """
        shared = self.terms.keys() & other.terms.keys()
        shared_weight = sum(self.terms[term] for term in shared)
        min_weight = min(sum(self.terms.values()), sum(other.terms.values()))
        if shared.isdisjoint(subject_terms):
            return False
        if len(shared) < 2 or shared_weight < _MIN_SENTENCE_OVERLAP * min_weight:
            return False
        return (
            self.is_negative != other.is_negative
            or bool(self.numbers - other.numbers and other.numbers - self.numbers)
            or self.has_replacement != other.has_replacement
            or (len(shared) > 2 and self.is_substitution_of(other))
        )

    def is_substitution_of(self, other: _Sentence) -> bool:
        """Return whether both have the same three or more terms in order, except for one."""
        if not len(self.terms) == len(other.terms) > 2:
            return False
        return sum(a != b for a, b in zip(self.terms, other.terms, strict=True)) == 1


class Profile:
    """The weighted `terms` of the title and of the start of the body of `note`."""

    def __init__(self, title: str, page_type: str, note: Note) -> None:
        self.title, self.type = _Sentence(title), page_type.lower()
        body = hidden_text.remove_hidden_text(note.body[:_MAX_BODY_CHARS].replace("\r\n", "\n"))
        # Headings mostly come from the page's type, and say nothing about its subject.
        self._body = re.sub(r"(?m)^#+ .*", "", passages.strip_markup(body))
        counts = Counter(_list_terms(self._body))
        self.terms = {term: weight * math.sqrt(count) for (term, weight), count in counts.items()}
        self.title_terms = self.title.terms
        self.word_weights = dict(counts.keys()) | self.title_terms
        for term, weight in self.title_terms.items():
            self.terms[term] = self.terms.get(term, 0) + _TITLE_WEIGHT * weight

    @cached_property
    def sentences(self) -> list[_Sentence]:
        unwrapped = re.sub(r"(?<=[^\n])\n(?=[^\W\d])", " ", self._body)
        lines = passages.insert_sentence_breaks(unwrapped).split("\n")
        return [self.title, *map(_Sentence, list(filter(str.strip, lines))[:_MAX_SENTENCES])]


class Comparator:
    """Compares profiles, discounting the terms that are frequent among `profiles`."""

    def __init__(self, profiles: Iterable[Profile]) -> None:
        profiles = list(profiles)
        page_counts = Counter(term for profile in profiles for term in profile.terms)
        size = len(profiles) + _PRIOR_PAGE_COUNT
        self._vectors: dict[Profile, dict[str, float]] = {}
        for profile in profiles:
            # A term of two pages weighs as much as a unique one, so that a match is not discounted.
            vector = {
                term: weight * math.log(size / max(page_counts[term], 2))
                for term, weight in profile.terms.items()
            }
            norm = math.hypot(*vector.values()) or 1
            self._vectors[profile] = {term: weight / norm for term, weight in vector.items()}

    def compute_similarity(self, first: Profile, second: Profile) -> float:
        """Return the cosine similarity of two of the profiles, or 0 if they share few terms."""
        vector, other = self._vectors[first], self._vectors[second]
        shared = vector.keys() & other.keys()
        if sum(first.word_weights[term] for term in shared) < _MIN_SHARED_WEIGHT:
            return 0
        return sum(vector[term] * other[term] for term in shared)

    def has_possible_conflict(self, new: Profile, old: Profile) -> bool:
        """Return whether `new` has the subject of `old`, and signs of saying something else."""
        if new.type not in _DESCRIPTIVE_TYPES and new.title.is_substitution_of(old.title):
            return True
        similarity = self.compute_similarity(new, old)
        if similarity < _MIN_CONFLICT_SIMILARITY:
            return False
        if similarity >= MIN_SIMILARITY and (
            (new.type in PRESCRIPTIVE_TYPES and old.type in PRESCRIPTIVE_TYPES)
            or any(
                sentence.has_replacement and not sentence.terms.keys().isdisjoint(old.title_terms)
                for sentence in new.sentences[:_LEADING_SENTENCES]
            )
        ):
            return True
        subject_terms = {*new.title_terms, *old.title_terms}
        return any(
            a.has_conflict_with(b, subject_terms) for a in new.sentences for b in old.sentences
        )
