"""A static embedding model: one vector for each token, read with the standard library alone.

A text's vector is a weighted sum of its tokens' vectors. For that sum a vector is packed into one
Python integer, with 32 bits for each dimension, so that adding two vectors is a single addition.
"""

import math
import os
import sqlite3

from awiki.core import app_directories
from awiki.index import languages, tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from awiki.vault.vault import Vault

SETTING = "search.embedding_model"
DIMENSIONS = 256
CONTINUATION_PREFIX = b"##"
# Stored rows are unsigned bytes with this offset.
ROW_OFFSET = 128
# Increment this with any change to the model file's format.
_FORMAT_VERSION = 1
# A longer word is a hash or encoded data.
_MAX_WORD_BYTES = 40
_MAX_CACHED_WORDS = 30_000
# Weights are rounded to multiples of the inverse of this.
_WEIGHT_RESOLUTION = 4
_PACKED_BYTES = 4 * DIMENSIONS
_PACKED_MASK = (1 << 8 * _PACKED_BYTES) - 1
_PACKED_ONES = int.from_bytes(b"\1\0\0\0" * DIMENSIONS, "little")
_PACKED_ROW_OFFSETS = ROW_OFFSET * _PACKED_ONES
_PACKED_SIGN_BITS = _PACKED_ONES << 31
_SIGN_DIGITS = b"1" * 128 + b"0" * 128


def get_model_path(name: str) -> str:
    """Return the path of the file into which the model `name` is imported."""
    file_name = f"{app_directories.hash_path(name)}-{_FORMAT_VERSION}.sqlite"
    return os.path.join(app_directories.get_cache_directory(), "models", file_name)


def open_model(vault: Vault) -> StaticModel | None:
    """Return the model that `vault` is set to use, or None if it is not imported or unreadable."""
    name = vault.get_setting(SETTING)
    if not name or not os.path.isfile(path := get_model_path(name)):
        return None
    try:
        return StaticModel(path)
    except sqlite3.Error:
        return None


def get_active_model_name(vault: Vault) -> str | None:
    """Return the name of the model that a search of `vault` uses by default, if any."""
    model = None if vault.get_setting("search.mode") == "keyword" else open_model(vault)
    if not model:
        return None
    model.close_file()
    return str(vault.get_setting(SETTING))


def split_words(text: str) -> list[bytes]:
    """Return the folded words and camelCase subwords of `text`, without English stop words."""
    words = (tokenizer.fold_text(text) + tokenizer.split_camel_case(text)).split()
    return [word for word in words if word not in languages.ENGLISH_STOP_WORDS]


def normalize_vector(vector: Sequence[float]) -> list[float]:
    """Return `vector` with the length 1, or the zero vector."""
    length = math.hypot(*vector) or 1
    return [value / length for value in vector]


def _unpack_bytes(packed: int) -> bytes:
    """Return the dimensions of `packed` as little-endian 32-bit integers."""
    # The bias stops a negative dimension from borrowing from the next one.
    unsigned = (packed + _PACKED_SIGN_BITS) & _PACKED_MASK
    return (unsigned ^ _PACKED_SIGN_BITS).to_bytes(_PACKED_BYTES, "little")


class StaticModel:
    """The imported model in the file `path`. As a context manager, it closes that file.

    `fingerprint` changes with the model's vectors.
    """

    def __init__(self, path: str) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        try:
            # One transaction saves the file locking of every lookup.
            self._db.execute("BEGIN")
            row = self._db.execute("SELECT fingerprint, is_multilingual FROM meta").fetchone()
        except sqlite3.Error:
            self._db.close()
            raise
        self.fingerprint: str = row[0]
        self.is_multilingual = bool(row[1])
        self._words: dict[bytes, tuple[int, int]] = {}

    def __enter__(self) -> StaticModel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_file()

    def close_file(self) -> None:
        self._db.close()

    def embed_words(self, words: Iterable[bytes]) -> Sequence[int]:
        """Return the vector of a text with `words`. A repeated word has the weight 1 + ln count."""
        counts: dict[bytes, int] = {}
        for word in words:
            counts[word] = counts.get(word, 0) + 1
        single_total = repeated_total = 0
        for word, count in counts.items():
            packed = self._load_word(word)[0]
            if count == 1:
                single_total += packed
            else:
                repeated_total += packed * round(_WEIGHT_RESOLUTION * (1 + math.log(count)))
        total = single_total * _WEIGHT_RESOLUTION + repeated_total
        return memoryview(_unpack_bytes(total)).cast("i")

    def embed_weighted_words(self, weighted_words: Iterable[tuple[bytes, float]]) -> list[float]:
        """Return the unit vector of the sum of `weighted_words`, which are (word, weight) pairs."""
        total = sum(
            self._load_word(word)[0] * round(2 * _WEIGHT_RESOLUTION * weight)
            for word, weight in weighted_words
        )
        return normalize_vector(memoryview(_unpack_bytes(total)).cast("i"))

    def compute_sign_bits(self, word: bytes) -> int:
        """Return one bit for the sign of each dimension of the vector of `word`."""
        return int(_unpack_bytes(self._load_word(word)[0])[3::4].translate(_SIGN_DIGITS), 2)

    def count_tokens(self, word: bytes) -> int:
        return self._load_word(word)[1]

    def _load_word(self, word: bytes) -> tuple[int, int]:
        """Return the packed vector of the folded `word`, and the number of its tokens."""
        entry = self._words.get(word)
        if entry is None:
            if len(self._words) >= _MAX_CACHED_WORDS:
                self._words.clear()
            rows = self._tokenize_word(word) if len(word) <= _MAX_WORD_BYTES else []
            total, buffer = 0, bytearray(_PACKED_BYTES)
            for scale, row in rows:
                buffer[::4] = row
                total += scale * (int.from_bytes(buffer, "little") - _PACKED_ROW_OFFSETS)
            entry = self._words[word] = total, len(rows)
        return entry

    def _tokenize_word(self, word: bytes) -> list[tuple[int, bytes]]:
        """Return (scale, row) for each token of `word`, by greedy longest match."""
        rows = []
        prefix = b""
        while word:
            match = self._find_longest_token(prefix, word)
            if match:
                rows.append(match[1:])
                word = word[len(match[0]) - len(prefix) :]
            elif prefix:
                word = word[1:]
            prefix = CONTINUATION_PREFIX
        return rows

    def _find_longest_token(self, prefix: bytes, word: bytes) -> tuple[bytes, int, bytes] | None:
        """Return the row of the longest token that consists of `prefix` and a prefix of `word`."""
        sql = "SELECT token, scale, row FROM tokens WHERE token <= ? ORDER BY token DESC LIMIT 1"
        text = prefix + word
        while len(text) > len(prefix):
            row: tuple[bytes, int, bytes] | None = self._db.execute(sql, (text,)).fetchone()
            if not row or text.startswith(row[0]):
                return row
            # Any token that is a prefix of `text` is also a prefix of its predecessor.
            length = next(i for i, (a, b) in enumerate(zip(text, row[0], strict=False)) if a != b)
            text = text[:length]
        return None
