"""Normalizing ("folding") text in any script into the terms that are indexed and searched."""

import re
import unicodedata

MONTHS = (
    *(b"january", b"february", b"march", b"april", b"may", b"june", b"july", b"august"),
    *(b"september", b"october", b"november", b"december"),
)

# During folding, one of these markers precedes each character that is indexed as n-grams.
_BIGRAM_MARKER, _TRIGRAM_MARKER = "\x01", "\x02"
# Scripts written without spaces: Han, kana and Hangul; Thai, Lao, Myanmar and Khmer.
_UNSEGMENTED_RANGES = (
    (0x3040, 0x9FFF, _BIGRAM_MARKER),
    (0xAC00, 0xD7AF, _BIGRAM_MARKER),
    (0x20000, 0x323AF, _BIGRAM_MARKER),
    (0x0E00, 0x0EFF, _TRIGRAM_MARKER),
    (0x1000, 0x109F, _TRIGRAM_MARKER),
    (0x1780, 0x17FF, _TRIGRAM_MARKER),
)
# Latin, Greek and Cyrillic accents; Hebrew and Arabic vowel points; variation selectors.
_IGNORED_MARK_RANGES = ((0x300, 0x36F), (0x591, 0x5C7), (0x610, 0x670), (0xFE00, 0xFE0F))
_LETTER_REPLACEMENTS = {
    "đ": "d",
    "ø": "o",
    "ł": "l",
    "ı": "i",
    "æ": "ae",
    "œ": "oe",
    "\xad": "",
    "\u0640": "",
}
_LANGUAGE_NAME_REPLACEMENTS = (
    (b" c++", b" cplusplus "),
    (b" g++", b" gplusplus "),
    (b" c#", b" csharp "),
    (b" f#", b" fsharp "),
)
# Matches the rest of a dotted number after its first component, and names such as `.NET`. It
# starts with a literal, which `re` finds much faster than a character class.
_DOTTED_TERM = re.compile(
    rb"\.(?:(?<=\d\.)(\d+(?:\.\d+)*)"
    rb"|(?:(?<!\w\.)|(?<=asp\.)|(?<=ado\.)|(?<=vb\.))(net|env)(?![a-z]))"
)
# `re` skips ASCII several times faster if the first character class is not repeated.
_NON_ASCII_RUN = r"[^\x00-\x7f](?: ?[^\x00-\x7f])*+"
# Joins the components of a version. Folding removes it from text, and FTS5 keeps it in a token.
_VERSION_SEPARATOR = "·".encode()
_MAX_MAJOR_DIGITS = 3
_MAX_VERSION_COMPONENTS = 4
# The length to which git abbreviates a hash.
_SHORT_HASH_LENGTH = 7
_MIN_COMPOUND_BYTES = 9
_MAX_COMPOUND_BYTES = 64

_UPPER = bytes(range(65, 91))
_LOWER = _UPPER.lower()
_PUNCTUATION = bytes(
    byte for byte in range(128) if not chr(byte).isalnum() and chr(byte) not in "\n+#"
)
_ASCII_FOLDING_TABLE = bytes.maketrans(_UPPER + _PUNCTUATION, _LOWER + b" " * len(_PUNCTUATION))
_SIGN_REMOVAL_TABLE = bytes.maketrans(b"+#", b"  ")
# Maps uppercase letters to `A`, lowercase letters to `a` and every other byte to a space.
_CASE_MASK_TABLE = bytes(
    65 if byte in _UPPER else 97 if byte in _LOWER else 32 for byte in range(256)
)
# Maps hexadecimal digits to `h`, keeps spaces, and maps every other byte to `x`.
_HEX_MASK_TABLE = bytes(
    104 if byte in b"0123456789abcdef" else 32 if byte == 32 else 120 for byte in range(256)
)
# Moves letters out of ASCII, so that the stemmer leaves a reversed word as it is.
_REVERSAL_TABLE = bytes.maketrans(_LOWER, bytes(range(0xA1, 0xA1 + len(_LOWER))))


class _FoldingTable(dict[int, str]):
    """A table for `str.translate` that computes and caches the folded form of each character."""

    def __missing__(self, code: int) -> str:
        if 0x4E00 <= code <= 0x9FFF:
            # Fast path: Han has thousands of characters, and normalization changes none of them.
            return self.setdefault(code, _BIGRAM_MARKER + chr(code))
        folded = ""
        for char in unicodedata.normalize(
            "NFKD", unicodedata.normalize("NFKC", chr(code)).casefold()
        ):
            category, code_point = unicodedata.category(char), ord(char)
            if category != "Mn" or not any(
                first <= code_point <= last for first, last in _IGNORED_MARK_RANGES
            ):
                folded += _LETTER_REPLACEMENTS.get(char, char if category[0] in "LNM" else " ")
        self[code] = "".join(
            _get_ngram_marker(char) + char for char in unicodedata.normalize("NFC", folded)
        )
        return self[code]


def _get_ngram_marker(char: str) -> str:
    return next(
        (marker for first, last, marker in _UNSEGMENTED_RANGES if first <= ord(char) <= last), ""
    )


_FOLDING_TABLE = _FoldingTable()


def _split_into_ngrams(match: re.Match[str]) -> str:
    """Return the matched run as overlapping n-grams, so that any substring of it is a phrase."""
    run = match[0][1::2]
    if match[0][0] == _TRIGRAM_MARKER:
        ngrams = [run[offset : offset + 3] for offset in range(max(len(run) - 2, 1))]
    else:
        ngrams = [
            gram for offset in range(len(run)) for gram in (run[offset], run[offset : offset + 2])
        ][:-1]
    return f" {' '.join(ngrams)} "


def _fold_run(match: re.Match[str]) -> str:
    text = unicodedata.normalize("NFC", match[0]).translate(_FOLDING_TABLE)
    if _BIGRAM_MARKER in text or _TRIGRAM_MARKER in text:
        return re.sub("(?:\x01.)+|(?:\x02.)+", _split_into_ngrams, text)
    # Strip the Arabic definite article, and a particle before it, which are written as prefixes.
    return re.sub(r"\b(?:[وبكف]?ال|لل)(?=\w\w)", "", text) if "ل" in text else text


def is_ngram(word: str) -> bool:
    """Return whether the folded `word` is an n-gram of a script that is written without spaces."""
    return bool(_get_ngram_marker(word[0]))


def fold_text(text: str, *, expand: bool = True) -> bytes:
    """Return the words of `text` between spaces, without case, accents or punctuation.

    Line breaks are preserved. `expand` adds terms for versions, dotted names and hashes, which
    follow the words that they are derived from.
    """
    if not text.isascii():
        text = re.sub(_NON_ASCII_RUN, _fold_run, text)
    data = text.encode(errors="replace")
    if expand:
        data = _DOTTED_TERM.sub(_expand_dotted_term, data.lower())
    words = b" %b " % data.translate(_ASCII_FOLDING_TABLE).replace(b"\n", b" \n ")
    for name, replacement in _LANGUAGE_NAME_REPLACEMENTS:
        # A search for one byte is several times faster than one for the name.
        if name[-1] in words:
            words = words.replace(name, replacement)
    words = words.translate(_SIGN_REMOVAL_TABLE)
    return _add_short_hashes(words) if expand else words


def _expand_dotted_term(match: re.Match[bytes]) -> bytes:
    """Expand `.net` to `dotnet net`, and the end of `v2.14.3` to `2 14 2·14 3 2·14·3`."""
    if name := match[2]:
        return b" dot%b %b " % (name, name)
    context = match.string[max(match.start() - _MAX_MAJOR_DIGITS - 1, 0) : match.start()]
    prefix = context.rstrip(b"0123456789")
    version, components = context[len(prefix) :], match[1].split(b".")
    if len(version) > _MAX_MAJOR_DIGITS or len(components) >= _MAX_VERSION_COMPONENTS:
        return match[0]
    terms = [b"", version] if prefix[-1:].isalpha() else [b""]
    for component in components:
        version += _VERSION_SEPARATOR + component
        terms += [component, version]
    return b" ".join([*terms, b""])


def _add_short_hashes(words: bytes) -> bytes:
    """Return the folded `words` with each long hexadecimal word followed by its abbreviation."""
    mask, pattern = words.translate(_HEX_MASK_TABLE), b" " + b"h" * (_SHORT_HASH_LENGTH + 1)
    parts: list[bytes] = []
    copied_end = end = 0
    while (start := mask.find(pattern, end) + 1) > 0:
        end = mask.find(b" ", start)
        if b"x" not in mask[start:end] and not words[start:end].isdigit():
            parts += [words[copied_end:end], words[start : start + _SHORT_HASH_LENGTH]]
            copied_end = end + 1
    return b" ".join([*parts, words[copied_end:]])


def reverse_words(words: bytes) -> bytes:
    """Return the folded `words` reversed, so that a prefix query can match the end of a word."""
    return words[::-1].translate(_REVERSAL_TABLE).decode("latin-1").encode()


def build_compound_terms(words: bytes) -> bytes:
    """Return those of the folded `words` that are long enough to be compounds, reversed.

    English prose is skipped: it writes most compounds apart, and its long words have affixes.
    """
    if b" the " in words or b" and " in words:
        return b""
    long_words = [
        word
        for word in set(words.split())
        if _MIN_COMPOUND_BYTES <= len(word) <= _MAX_COMPOUND_BYTES
    ]
    return reverse_words(b" ".join(sorted(long_words)))


def split_camel_case(text: str) -> bytes:
    """Return the lowercase subwords of the camelCase words, which `fold_text` does not split."""
    data = text.encode(errors="replace")
    case_mask = data.translate(_CASE_MASK_TABLE)
    words = set()
    end = 0
    while (boundary := case_mask.find(b"aA", end)) >= 0:
        end = case_mask.find(b" ", boundary) % (len(case_mask) + 1)
        words.add(data[case_mask.rfind(b" ", 0, boundary) + 1 : end])
    if not words:
        return b""
    return b" ".join(re.findall(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", b" ".join(sorted(words)))).lower()
