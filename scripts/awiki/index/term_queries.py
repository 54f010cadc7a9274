"""Queries about the terms in the full-text index."""

from awiki.index import tables, tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

# A shorter word is within one edit of too many other words.
_CORRECTABLE_LENGTHS = range(5, 25)
_MIN_RELIABLE_STEM_LENGTH = 5
_MAX_ALPHABET_SIZE = 40
# A shorter word ends too many unrelated words.
_MIN_COMPOUND_HEAD_LENGTH = 4
_PLURAL_SUFFIXES = ("", "s", "n", "en", "er")


def build_compound_expression(word: str) -> str:
    """Return the FTS expression for long words that end in the folded `word`, or ""."""
    if len(word) < _MIN_COMPOUND_HEAD_LENGTH or not word.isalpha():
        return ""
    terms = (tokenizer.reverse_words(f"{word}{suffix}".encode()) for suffix in _PLURAL_SUFFIXES)
    return " OR ".join(f'"{term.decode()}"*' for term in terms)


def count_matching_chunks(db: Connection, expression: str) -> int:
    """Return the number of chunks that match the FTS `expression`."""
    return int(db.execute("SELECT count(*) FROM words(?)", (expression,)).fetchone()[0])


def stem_words(db: Connection, words: list[bytes]) -> list[bytes]:
    """Return the stem of each of `words`, as computed by the index's own tokenizer."""
    db.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.input"
        f" USING fts5 (text, content='', columnsize=0, tokenize='{tables.TOKENIZER}')"
    )
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab (input, instance)")
    db.execute("INSERT INTO input (rowid, text) VALUES (1, ?)", (b" ".join(words),))
    rows = db.execute("SELECT CAST(term AS BLOB) FROM stems ORDER BY offset").fetchall()
    db.execute("INSERT INTO input (input) VALUES ('delete-all')")
    return [stem for (stem,) in rows]


def correct_typo(db: Connection, word: str) -> bytes:
    """Return the most frequent indexed word within one edit of `word`, or b"".

    Edits are tried by likelihood: transposition, deletion or doubling, insertion, substitution.
    """
    if len(word) not in _CORRECTABLE_LENGTHS or not word.isalpha():
        return b""
    # For a non-Latin script, the code point range of the word approximates the alphabet.
    first, last = ("a", "z") if word.isascii() else (min(word), max(word))
    code_points = range(ord(first), ord(last) + 1)[:_MAX_ALPHABET_SIZE]
    alphabet = [char for char in map(chr, code_points) if char.isalpha()]
    splits = [(word[:offset], word[offset:]) for offset in range(len(word))]
    for variants in (
        [head + tail[1] + tail[0] + tail[2:] for head, tail in splits[:-1]],
        [head + ending for head, tail in splits[1:] for ending in (tail[1:], tail[0] + tail)],
        [head + letter + tail for head, tail in splits[1:] for letter in alphabet],
        [head + letter + tail[1:] for head, tail in splits[1:] for letter in alphabet],
    ):
        indexed_variants = [variant.encode() for variant in _filter_indexed(db, variants)]
        # The index holds stems, so a non-word such as "newative" matches "new". A stem much
        # shorter than its variant is therefore rejected.
        corrections = [
            variant
            for variant, stem in zip(
                indexed_variants, stem_words(db, indexed_variants), strict=False
            )
            if len(stem) >= min(len(variant) - 1, _MIN_RELIABLE_STEM_LENGTH)
        ]
        if corrections:
            return max(
                corrections, key=lambda variant: count_matching_chunks(db, f'"{variant.decode()}"')
            )
    return b""


def _filter_indexed(db: Connection, words: list[str]) -> list[str]:
    """Return those of `words` that are indexed. Testing groups is faster than testing each word."""
    expression = " OR ".join(f'"{word}"' for word in words)
    if not db.execute("SELECT 1 FROM words(?) LIMIT 1", (expression,)).fetchone():
        return []
    if len(words) == 1:
        return words
    group_size = len(words) // 8 + 1
    groups = (words[start : start + group_size] for start in range(0, len(words), group_size))
    return [word for group in groups for word in _filter_indexed(db, group)]
