"""The words of a page or a tool call, and the keys of the cue table.

`index.tokenizer` is not used, because importing it takes as long as a whole silent tool hook.
"""

import zlib

from awiki.core import path_globs

# The namespaces of the keys. A declared cue is one from a page's properties.
TERM, RULE_TITLE, FILE, COMMAND, QUOTE = b"t", b"r", b"f", b"c", b"q"
DECLARED_PATH, DECLARED_COMMAND, DECLARED_ERROR = b"F", b"C", b"E"

_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_WORD_TABLE = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_IDENTIFIER_SEPARATORS = _SEPARATORS.translate(None, b"_-")
_IDENTIFIER_TABLE = bytes.maketrans(_IDENTIFIER_SEPARATORS, b" " * len(_IDENTIFIER_SEPARATORS))
_CASE_TABLE = bytes(65 if 65 <= byte <= 90 else 97 for byte in range(256))
_SUFFIXES = (b"ing", b"ies", b"ed", b"es", b"s", b"e", b"y")
# Typographic quotation marks, box drawing and the CJK scripts all follow this character.
_FIRST_UNSEGMENTED_CHAR = "\u2000"
_MIN_STEM_BYTES = 3
_MAX_TERM_BYTES = 60
# Marks a term that is a whole identifier of several words.
IDENTIFIER_MARKER = b"="


def hash_key(namespace: bytes, value: bytes | str) -> int:
    data = value if isinstance(value, bytes) else value.encode(errors="replace")
    return zlib.crc32(namespace + data)


def split_words(text: str) -> list[bytes]:
    """Return the lowercase words of `text`, in order. All numbers become the same word."""
    if not text.isascii():
        # Han and kana have no spaces, so each character is a word. Punctuation is none.
        special_chars = [char for char in set(text) if char >= _FIRST_UNSEGMENTED_CHAR]
        text = text.translate({ord(c): f" {c} " if c.isalnum() else " " for c in special_chars})
    words = text.lower().encode(errors="replace").translate(_WORD_TABLE).split()
    return [b"0" if word.isdigit() else word for word in words]


def remove_directories(text: str) -> str:
    """Return `text` with each path reduced to its last segment.

    The directories in a stack trace are the same for unrelated failures.
    """
    return " ".join([word.rstrip("/").rpartition("/")[2] for word in text.split()])


def list_ngrams(words: list[bytes], size: int) -> list[bytes]:
    return list(map(b" ".join, zip(*[words[start:] for start in range(size)], strict=False)))


def stem_word(word: bytes) -> bytes:
    if word.endswith(_SUFFIXES) and not word.endswith(b"ss"):
        for suffix in _SUFFIXES:
            if word.endswith(suffix) and len(word) - len(suffix) >= _MIN_STEM_BYTES:
                return word[: -len(suffix)]
    return word


def split_terms(text: str) -> dict[bytes, bytes]:
    """Return the terms of `text`, in order, each with the word that it was derived from.

    An identifier such as `maxRetries` gives its stemmed words, and itself with `IDENTIFIER_MARKER`.
    """
    terms = {}
    for token in dict.fromkeys(text.encode(errors="replace").translate(_IDENTIFIER_TABLE).split()):
        if len(token) > _MAX_TERM_BYTES:
            continue
        words = [token] if token.isalnum() and token.islower() else _split_identifier(token)
        if len(words) > 1 or token.startswith((b"--", b"__")):
            terms[IDENTIFIER_MARKER + b"".join(words)] = token
        for word in words:
            if len(word) > 1 and not (word.isdigit() and len(word) < 4):
                terms[stem_word(word)] = word
    return terms


def _split_identifier(token: bytes) -> list[bytes]:
    words = []
    for part in token.translate(_WORD_TABLE).split():
        cases, start = part.translate(_CASE_TABLE), 0
        while (end := cases.find(b"aA", start) + 1) > 0:
            words.append(part[start:end].lower())
            start = end
        words.append(part[start:].lower())
    return words


def normalize_output(text: str) -> str:
    """Return `text` in lowercase, with single spaces and without terminal escape sequences."""
    return " ".join(remove_escape_sequences(text).lower().split())


def remove_escape_sequences(text: str) -> str:
    first, *others = text.split("\x1b[")
    return first + "".join([segment.lstrip("0123456789;?")[1:] for segment in others])


def get_path_anchor(glob: str) -> str:
    """Return a value that `list_path_anchors` has for every path that `glob` matches."""
    segments = [segment for segment in glob.lower().split("/") if segment not in ("", ".")]
    literals = [segment for segment in segments if not path_globs.has_wildcard(segment)]
    extension = "".join("".join(segments[-1:]).rpartition(".")[1:])
    is_literal_extension = extension.startswith(".") and not path_globs.has_wildcard(extension)
    return literals[-1] if literals else extension if is_literal_extension else ""


def list_path_anchors(path: str) -> set[str]:
    segments = path.lower().split("/")
    return {"", *segments, *[f".{name.rpartition('.')[2]}" for name in segments if "." in name]}


def get_error_anchor(error: str) -> bytes:
    """Return a word that every text which contains `error` has, or b"" if there is none."""
    # The first and the last word may be parts of longer words.
    return max(split_words(error)[1:-1], key=len, default=b"")
