"""Parsing a query into IDF-weighted terms, required phrases and a date range."""

import math
import time

from awiki.core import dates
from awiki.core.errors import UsageError
from awiki.core.record import Record
from awiki.index import languages, tables, term_queries, tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

_SECONDS_PER_DAY = 86_400
_DAYS_PER_UNIT = {b"day": 1, b"week": 7, b"month": 30, b"year": 365}
_NUMBER_WORDS = {b"a": 1, b"one": 1, b"two": 2, b"three": 3, b"few": 4, b"four": 4, b"six": 6}
# A note is often written a few days after the event that it describes.
_GRACE_DAYS = 7


class DateRange(Record):
    """The inclusive range from `start` to `end`, as YYYY-MM-DD, or as MM-DD in any year.

    `grace_end` is up to `_GRACE_DAYS` after `end`.
    """

    start: str
    end: str
    grace_end: str

    def score_date(self, date: str) -> float:
        """Return 1 if `date` is in the range, 0.5 if it is in the grace period, and otherwise 0."""
        day = date[-len(self.start) :]
        return 0.0 if not self.start <= day <= self.grace_end else 1.0 if day <= self.end else 0.5


def parse_date_range(words: list[bytes]) -> DateRange | None:
    """Return the first absolute date in the folded `words`, or else the first relative date."""
    padded = [b"", b"", *words, b"", b""]
    windows = [padded[index : index + 5] for index in range(len(words))]
    parsers = (_parse_absolute_date, _parse_relative_date)
    return next(filter(None, (parse(window) for parse in parsers for window in windows)), None)


def _parse_number(word: bytes, digit_counts: range) -> int:
    """Return the cardinal or ordinal `word` as an int if its length is in `digit_counts`, or 0."""
    digits = word[:-2] if word[-2:] in (b"st", b"nd", b"rd", b"th") else word
    return int(digits) if digits.isdigit() and len(digits) in digit_counts else 0


def _parse_absolute_date(window: list[bytes]) -> DateRange | None:
    """Parse a date whose month is the middle one of the five words in `window`."""
    second_previous, previous, word, following, second_following = window
    day_digits, year_digits = range(1, 3), range(4, 5)
    if word in tokenizer.MONTHS:
        month = tokenizer.MONTHS.index(word) + 1
        day = _parse_number(second_previous if previous == b"of" else previous, day_digits)
        day = day or _parse_number(following, day_digits)
        year = _parse_number(following, year_digits) or _parse_number(second_following, year_digits)
        # "may" and "march" are also verbs.
        if word in (b"may", b"march") and not (day or year or previous in (b"in", b"of", b"last")):
            return None
    elif len(word) == 2 and word.isdigit() and (year := _parse_number(previous, year_digits)):
        month, day = int(word), _parse_number(following, day_digits)
    else:
        return None
    if not (1 <= month <= 12 and day <= 31 and (not year or 1970 < year < 3000)):
        return None
    start_time = time.mktime((year or 2000, month, day or 1, 12, 0, 0, 0, 0, -1))
    end_time = start_time if day else time.mktime((year or 2000, month + 1, 0, 12, 0, 0, 0, 0, -1))
    start, end, grace_end = (
        _format_date(timestamp)[0 if year else len("YYYY-") :]
        for timestamp in (start_time, end_time, end_time + _GRACE_DAYS * _SECONDS_PER_DAY)
    )
    return DateRange(start, end, max(end, grace_end))


def _parse_relative_date(window: list[bytes]) -> DateRange | None:
    """Parse a relative date whose unit is the middle one of the five words in `window`."""
    second_previous, previous, word, following, _ = window
    unit_days = _DAYS_PER_UNIT.get(word.removesuffix(b"s"), 0)
    count = _NUMBER_WORDS.get(previous) or _parse_number(previous, range(1, 3))
    if word in (b"today", b"yesterday"):
        days_ago = (0, 0) if word == b"today" else (1, 1)
    elif unit_days and count and following == b"ago":
        days_ago = (count * unit_days + unit_days // 2, count * unit_days - unit_days // 2)
    elif unit_days and count and second_previous in (b"last", b"past"):
        days_ago = (count * unit_days, 0)
    elif unit_days and previous in (b"this", b"last", b"past"):
        # "Last week" may mean the past seven days or the previous calendar week; cover both.
        days_ago = (unit_days * (2 if previous == b"last" else 1), 0)
    else:
        return None
    start, end = (_format_date(time.time() - days * _SECONDS_PER_DAY) for days in days_ago)
    return DateRange(start, end, end)


def _format_date(timestamp: float) -> str:
    return dates.format_date(timestamp)


MAX_QUERY_CHARS = 20_000
# The index is asked for the frequency of this many words, and the best `_MAX_TERMS` are kept.
_MAX_QUERY_WORDS = 192
_MAX_TERMS = 32
_MAX_UNKNOWN_TERMS = 16
# The first line of a report or a prompt states its subject, and pasted output follows.
_LATER_LINE_EMPHASIS = 0.5
# In a smaller corpus every word is frequent, so IDF is computed as if the corpus had this size.
_MIN_CORPUS_SIZE = 20
# Prefix queries are slow, and unnecessary for a word that occurs in at least this many chunks.
_PREFIX_EXPANSION_CHUNK_LIMIT = 200
_MAX_CORRECTIONS = 2
_CORRECTION_FACTOR = 0.5
_MIN_SENTENCE_WORDS = 4
_MAX_PREFIX_CHARS = 6
# Outside the quotes, these characters and words identify a query as a program's output.
_OUTPUT_CHARS = frozenset("\n:=()[]{}<>")
_ERROR_WORDS = frozenset(
    b"""cannot could denied error exception expected failed fatal found invalid missing no not
    unable undefined unexpected unknown unrecognized unresolved unsupported warning""".split()
)


class QueryTerm(Record):
    """A word of a query.

    In folded text, the substrings `patterns` match the word's inflections, and `prefix`, if not
    empty, matches related words. The full-text `expression` matches both, in `chunk_count` chunks.
    `weight` is the IDF. `emphasis` grows with the word's count in the query, and is lower after
    the first line.
    """

    word: str
    patterns: tuple[bytes, ...]
    prefix: bytes
    expression: str
    chunk_count: int
    weight: float
    emphasis: float
    is_in_first_line: bool
    is_generic: bool

    @property
    def importance(self) -> float:
        return self.weight * self.emphasis

    def has_match(self, folded_text: bytes) -> bool:
        """Return whether `folded_text` contains an inflection of the word."""
        return any(map(folded_text.__contains__, self.patterns))

    def has_loose_match(self, folded_text: bytes) -> bool:
        """Return whether `folded_text` contains an inflection of the word, or its `prefix`."""
        return self.has_match(folded_text) or bool(self.prefix and self.prefix in folded_text)


class ParsedQuery(Record):
    """A parsed query.

    `words` are all words of `text`, folded and in order. `phrase_expression` is the full-text
    expression for the required phrases, or "". `chunk_count` is the number of chunks in the index.
    `terms` are ordered by descending importance. A long query has further `minor_terms`, which
    only its vector uses.
    """

    text: str
    words: list[bytes]
    terms: list[QueryTerm]
    minor_terms: list[QueryTerm]
    phrase_expression: str
    date_range: DateRange | None
    chunk_count: int
    is_english: bool


def parse_query(db: Connection, text: str, *, is_explicit_query: bool) -> ParsedQuery:
    """Parse `text`, which may be any string of up to `MAX_QUERY_CHARS`, against the index `db`.

    If `is_explicit_query`, balanced double quotes delimit required phrases, and words that are not
    in the index are spell-corrected.
    """
    if len(text) > MAX_QUERY_CHARS:
        raise UsageError(
            f"the query length {len(text)} is over the limit of {MAX_QUERY_CHARS} characters; "
            "shorten it"
        )
    words = tokenize_query(text)
    stop_words = languages.detect_stop_words(words)
    all_words = words + tokenizer.split_camel_case(text).split()
    keywords = [word for word in all_words if word not in stop_words] or all_words
    chunk_count = db.execute("SELECT count(*) FROM parts INDEXED BY parts_by_page").fetchone()[0]
    first_line = text.strip().partition("\n")[0]
    first_line_words = {
        *tokenize_query(first_line),
        *tokenizer.split_camel_case(first_line).split(),
    }
    query_terms, minor_terms = _build_terms(db, keywords, first_line_words, chunk_count)
    for term in query_terms if is_explicit_query else []:
        _add_compounds(db, term, chunk_count)
    unknown_terms = (
        [term for term in query_terms if not term.chunk_count] if is_explicit_query else []
    )
    for term in unknown_terms if len(unknown_terms) <= _MAX_CORRECTIONS else []:
        correction = term_queries.correct_typo(db, term.word)
        if correction and correction not in keywords:
            corrected_term = _build_terms(db, [correction], {correction}, chunk_count)[0][0]
            corrected_term.weight *= _CORRECTION_FACTOR
            query_terms[query_terms.index(term)] = corrected_term
    query_terms.sort(key=lambda term: -term.importance)
    phrase_expression = _build_phrase_expression(text) if is_explicit_query else ""
    return ParsedQuery(
        text=text,
        words=words,
        terms=query_terms,
        minor_terms=minor_terms,
        phrase_expression=phrase_expression,
        date_range=parse_date_range(words),
        chunk_count=chunk_count,
        is_english=languages.is_english(words),
    )


def _build_phrase_expression(text: str) -> str:
    """Return the full-text expression that requires each quoted phrase in `text`, or "".

    In a sentence or an error message, quotes enclose a value or a name that the notes may spell
    differently, so they are not syntax.
    """
    segments = text.strip().replace("“", '"').replace("”", '"').split('"')
    unquoted_text = " ".join(segments[::2])
    unquoted_words = tokenizer.fold_text(unquoted_text).split()
    if (
        len(unquoted_words) >= _MIN_SENTENCE_WORDS
        or not _OUTPUT_CHARS.isdisjoint(unquoted_text)
        or not _ERROR_WORDS.isdisjoint(unquoted_words)
    ):
        return ""
    phrases = [
        words for segment in segments[1:-1:2] if (words := tokenizer.fold_text(segment).split())
    ]
    return " AND ".join((b'"%b"' % b" ".join(words)).decode() for words in phrases[:_MAX_TERMS])


def tokenize_query(text: str) -> list[bytes]:
    """Return the folded words of `text`, without unspaced stop words if other words remain."""
    words = tokenizer.fold_text(languages.remove_unspaced_stop_words(text)).split()
    return words or tokenizer.fold_text(text).split()


def compute_idf(document_frequency: float, corpus_size: float) -> float:
    """Return the BM25 IDF of a term that occurs in `document_frequency` of `corpus_size` texts."""
    corpus_size = max(corpus_size, _MIN_CORPUS_SIZE)
    return math.log(1 + (corpus_size - document_frequency + 0.5) / (document_frequency + 0.5))


def _build_terms(
    db: Connection, words: list[bytes], first_line_words: set[bytes], corpus_size: int
) -> tuple[list[QueryTerm], list[QueryTerm]]:
    """Return a term for each distinct stem in `words`: the most important terms, and the others.

    The index has `corpus_size` chunks.
    """
    distinct_words = list(dict.fromkeys(words))
    stems = dict(zip(distinct_words, term_queries.stem_words(db, distinct_words), strict=False))
    words_by_stem: dict[bytes, list[bytes]] = {}
    for word in filter(stems.__contains__, words):
        words_by_stem.setdefault(stems[word], []).append(word)
    groups = list(words_by_stem.items())
    if len(groups) > _MAX_QUERY_WORDS:
        # Keep both ends, because the question usually precedes or follows pasted text.
        groups = groups[: _MAX_QUERY_WORDS // 2] + groups[-_MAX_QUERY_WORDS // 2 :]
    irregular_forms = languages.build_irregular_forms()
    terms = []
    for stem, (word, *repeats) in groups:
        other_forms = [form for form in irregular_forms.get(word, ()) if form != word]
        expression = " OR ".join(f'"{form.decode()}"' for form in (word, *other_forms))
        chunk_count = term_queries.count_matching_chunks(db, expression)
        stem_prefix = next(stem[:n] for n in range(len(stem), -1, -1) if word.startswith(stem[:n]))
        prefix = _choose_prefix(
            word.decode(), stem_prefix.decode(errors="ignore"), is_only_word=len(groups) == 1
        )
        is_in_first_line = word in first_line_words
        line_emphasis = 1 if is_in_first_line else _LATER_LINE_EMPHASIS
        irregular_patterns = (b" %b " % form for form in other_forms)
        terms.append(
            QueryTerm(
                word.decode(),
                (*_build_patterns(word, stem, stem_prefix), *irregular_patterns),
                # A prefix of over 4 characters also matches inside compounds and camelCase words.
                (prefix if len(prefix) != 4 else f" {prefix}").encode(),
                expression,
                chunk_count,
                compute_idf(max(chunk_count, 1), corpus_size),
                (1 + math.log1p(len(repeats))) * line_emphasis,
                is_in_first_line,
                languages.is_generic_word(word.decode()),
            )
        )
    terms.sort(key=lambda term: -term.importance)
    # A script without spaces has several overlapping terms for each word.
    max_terms = _MAX_TERMS * (3 if any(tokenizer.is_ngram(term.word) for term in terms) else 1)
    known_terms = [term for term in terms if term.chunk_count]
    unknown_terms = [term for term in terms if not term.chunk_count]
    major_terms = known_terms[:max_terms] + unknown_terms[:_MAX_UNKNOWN_TERMS]
    for term in major_terms:
        _refine_term(db, term, corpus_size)
    return major_terms, known_terms[max_terms:]


def _refine_term(db: Connection, term: QueryTerm, corpus_size: int) -> None:
    """Extend a rare `term` to the words with its prefix, and correct its weight."""
    if term.prefix and term.chunk_count < _PREFIX_EXPANSION_CHUNK_LIMIT:
        expression = f'{term.expression} OR "{term.prefix.decode().lstrip()}"*'
        if (chunk_count := term_queries.count_matching_chunks(db, expression)) > term.chunk_count:
            term.weight = compute_idf((max(term.chunk_count, 1) * chunk_count) ** 0.5, corpus_size)
            term.expression, term.chunk_count = expression, chunk_count
    if term.chunk_count * 2 > corpus_size:
        title_count = term_queries.count_matching_chunks(
            db, tables.build_title_expression(term.word)
        )
        if 0 < title_count * 100 < corpus_size:
            # A word in most chunks but few titles is in a shared footer, so use its title IDF.
            term.weight = compute_idf(title_count, corpus_size)


def _add_compounds(db: Connection, term: QueryTerm, corpus_size: int) -> None:
    """Extend a rare `term` to the compounds that end in it."""
    is_rare = term.chunk_count < _PREFIX_EXPANSION_CHUNK_LIMIT
    if is_rare and (compounds := term_queries.build_compound_expression(term.word)):
        expression = f"{term.expression} OR {compounds}"
        if (chunk_count := term_queries.count_matching_chunks(db, expression)) > term.chunk_count:
            term.weight = min(term.weight, compute_idf(chunk_count**0.5, corpus_size))
            term.expression, term.chunk_count = expression, chunk_count
            # Without a leading space, the prefix also matches inside a word.
            term.prefix = term.prefix.lstrip() or term.word.encode()


def _choose_prefix(word: str, stem_prefix: str, *, is_only_word: bool) -> str:
    """Return the prefix that `word` shares with its inflections in any language, or "".

    `stem_prefix` is the common prefix of `word` and its stem. If `is_only_word`, the result may
    exceed `_MAX_PREFIX_CHARS`, because no other term can outrank its false matches.
    """
    max_length = len(word) if is_only_word else _MAX_PREFIX_CHARS
    length = min(max(len(word) - 2, 4), len(stem_prefix), max_length)
    return word[:length] if length > 3 and not any(map(str.isdigit, word)) else ""


def _build_patterns(word: bytes, stem: bytes, stem_prefix: bytes) -> tuple[bytes, ...]:
    """Return the substrings that match the regular inflections of `word` in folded text."""
    if not word.isalpha():
        return (b" %b " % word,)
    stem_without_e = stem.removesuffix(b"e")
    if len(stem_prefix) > 3:
        if stem_prefix == stem != stem_without_e:
            return b" " + stem_prefix, b" %bing " % stem_without_e
        return (b" " + stem_prefix,)
    forms = {word, stem, stem + b"s"}
    bases = (stem_without_e, stem + stem[-1:])
    forms.update(base + suffix for base in bases for suffix in (b"ed", b"ing"))
    return tuple(b" %b " % form for form in sorted(forms))
