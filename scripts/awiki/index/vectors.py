"""The static vectors of the chunks: their tables in the index, and nearest-neighbour search."""

import marshal
import math
import zlib

from awiki.core.record import Record
from awiki.index.static_model import DIMENSIONS, split_words
from awiki.markdown import passages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from sqlite3 import Connection, Cursor

    from awiki.index.catalog import PageFilter
    from awiki.index.static_model import StaticModel

# A stored vector is a unit vector multiplied by this, as signed bytes.
VECTOR_SCALE = 127
# Increment this with any change to the tables or to what is embedded.
_VERSION = 2
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS vector_meta (version TEXT)",
    """CREATE TABLE IF NOT EXISTS vectors (
        chunk INTEGER PRIMARY KEY, checksum INTEGER, vector BLOB, titles BLOB, segments BLOB
    )""",
    "CREATE INDEX IF NOT EXISTS vectors_by_checksum ON vectors (checksum)",
    # A narrow table of its own, because every search reads all of its rows.
    "CREATE TABLE IF NOT EXISTS vector_codes (chunk INTEGER PRIMARY KEY, code TEXT)",
    """CREATE TRIGGER IF NOT EXISTS delete_vectors AFTER DELETE ON parts BEGIN
        DELETE FROM vectors WHERE chunk = old.id;
        DELETE FROM vector_codes WHERE chunk = old.id;
    END""",
)
# Embedding this much text takes about 0.1 s. Each chunk counts as `_CHUNK_OVERHEAD_CHARS` more.
_MAX_BATCH_CHARS = 150_000
_CHUNK_OVERHEAD_CHARS = 300
_MIN_SEGMENT_CHARS = 250
_MAX_TITLES = 8
_MEAN_SAMPLE_SIZE = 64
# A code is text, so that SQLite can concatenate it: the signs of the first 240 dimensions, six to
# a character, and then the chunk id in hexadecimal.
_CODE_CHARS, _BITS_PER_CHAR, _FIRST_CODE_CHAR, _ID_CHARS = 40, 6, 48, 8
_RESCORED_CHUNKS = 48
# Adds 128 to a signed byte.
_UNSIGNED_BYTES = bytes(range(128, 256)) + bytes(range(128))


class ChunkVectors(Record):
    """The vectors of a chunk, and of its segments, which are concatenated.

    Each of `titles` is the vector of a title, an alias or a `when` sentence, and the sign bits of
    each of its words.
    """

    vector: bytes
    titles: list[tuple[bytes, list[int]]]
    segments: bytes


def split_segments(passage_texts: Sequence[str]) -> list[range]:
    """Group the indexes of `passage_texts` into runs that are long enough to embed."""
    segments = []
    start = size = 0
    for index, text in enumerate(passage_texts, 1):
        size += len(text)
        if size >= _MIN_SEGMENT_CHARS or index == len(passage_texts):
            segments.append(range(start, index))
            start, size = index, 0
    return segments


def compute_similarities(query_vector: Sequence[float], stored_vectors: bytes) -> list[float]:
    """Return the dot product of `query_vector` and each of the concatenated `stored_vectors`."""
    values = memoryview(stored_vectors).cast("b")
    return [
        math.sumprod(query_vector, values[start : start + DIMENSIONS]) / VECTOR_SCALE
        for start in range(0, len(values), DIMENSIONS)
    ]


def _format_version(model: StaticModel) -> str:
    return f"{_VERSION} {model.fingerprint}"


def count_vectors(db: Connection, model: StaticModel) -> int:
    """Return the number of chunks that have vectors of `model`."""
    if not _has_tables(db, model):
        return 0
    return int(db.execute("SELECT count(*) FROM vector_codes").fetchone()[0])


def _has_tables(db: Connection, model: StaticModel) -> bool:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'vector_meta'").fetchone():
        return False
    return db.execute("SELECT version FROM vector_meta").fetchall() == [(_format_version(model),)]


def embed_batch(db: Connection, model: StaticModel, after_page_id: int = 0) -> list[int]:
    """Embed one batch of the chunks without vectors, and return their page ids in ascending order.

    Only pages with an id above `after_page_id` are read.
    """
    chunks, size = [], 0
    for chunk in _select_missing_chunks(db, model, after_page_id):
        chunks.append(chunk)
        size += len(chunk[-1]) + _CHUNK_OVERHEAD_CHARS
        if size >= _MAX_BATCH_CHARS:
            break
    _store_vectors(db, model, chunks)
    return [page_id for _, page_id, *_ in chunks]


def embed_new_pages(db: Connection, model: StaticModel, after_page_id: int) -> None:
    """Embed the pages with an id above `after_page_id`, the shortest first, within one batch.

    Nothing is embedded if there are too many, as in the first build of a large index.
    """
    max_count = _MAX_BATCH_CHARS // _CHUNK_OVERHEAD_CHARS
    sql = "SELECT count(*) FROM parts INDEXED BY parts_by_page WHERE page > ?"
    if not 0 < db.execute(sql, (after_page_id,)).fetchone()[0] <= max_count:
        return
    chunks, size = [], 0
    for chunk in sorted(_select_missing_chunks(db, model, after_page_id), key=lambda c: len(c[-1])):
        size += len(chunk[-1]) + _CHUNK_OVERHEAD_CHARS
        if size <= _MAX_BATCH_CHARS:
            chunks.append(chunk)
    _store_vectors(db, model, chunks)


def _select_missing_chunks(db: Connection, model: StaticModel, after_page_id: int) -> Cursor:
    """Return (chunk id, page id, names, details, text) by page id.

    The vectors of another model are deleted first.
    """
    if not _has_tables(db, model):
        for table in ("vector_meta", "vectors", "vector_codes"):
            db.execute(f"DROP TABLE IF EXISTS {table}")
        for statement in _SCHEMA:
            db.execute(statement)
        db.execute("INSERT INTO vector_meta VALUES (?)", (_format_version(model),))
    sql = """
        SELECT parts.id, page, names, details, text FROM parts JOIN pages ON pages.id = page
        WHERE page > ? AND parts.id NOT IN (SELECT chunk FROM vector_codes) ORDER BY page
    """
    return db.execute(sql, (after_page_id,))


def _store_vectors(
    db: Connection, model: StaticModel, chunks: list[tuple[int, int, str, bytes, str]]
) -> None:
    # Deferred because it loads the frontmatter parser, which a search does not need.
    from awiki.markdown import cue_properties

    for chunk_id, _, page_names, details, text in chunks:
        situations = cue_properties.get_cues(marshal.loads(details)[-1], cue_properties.WHEN)
        title_texts = page_names.split("\n")[:_MAX_TITLES] + situations[:_MAX_TITLES]
        title_words = list(map(split_words, title_texts))
        titles = [
            (_embed_words(model, words), list(map(model.compute_sign_bits, dict.fromkeys(words))))
            for words in title_words
        ]
        texts = [passage for _, passage in passages.split_passages(text, 1)]
        segment_words = [
            split_words(passages.strip_markup("\n".join(texts[segment.start : segment.stop])))
            for segment in split_segments(texts)
        ]
        vector = _embed_words(
            model, [w for words in (title_words[0], *segment_words) for w in words]
        )
        segments = b"".join([_embed_words(model, words) for words in segment_words])
        row = (chunk_id, zlib.crc32(vector), vector, marshal.dumps(titles), segments)
        db.execute("INSERT INTO vectors VALUES (?, ?, ?, ?, ?)", row)
        code = _encode_signs(vector) + f"{chunk_id:0{_ID_CHARS}x}"
        db.execute("INSERT INTO vector_codes VALUES (?, ?)", (chunk_id, code))


def _embed_words(model: StaticModel, words: list[bytes]) -> bytes:
    values = model.embed_words(words)
    factor = VECTOR_SCALE / (math.hypot(*values) or 1)
    return bytes([round(value * factor) & 0xFF for value in values])


def _encode_signs(vector: bytes) -> str:
    digits = vector.translate(b"1" * 128 + b"0" * 128)
    starts = range(0, _CODE_CHARS * _BITS_PER_CHAR, _BITS_PER_CHAR)
    return "".join([chr(_FIRST_CODE_CHAR + int(digits[i : i + _BITS_PER_CHAR], 2)) for i in starts])


def load_vectors(db: Connection, chunk_id: int) -> ChunkVectors | None:
    sql = "SELECT vector, titles, segments FROM vectors WHERE chunk = ?"
    row = db.execute(sql, (chunk_id,)).fetchone()
    return ChunkVectors(row[0], marshal.loads(row[1]), row[2]) if row else None


def sum_sample_vectors(db: Connection) -> list[int]:
    """Return the sum of a sample of the chunks' vectors, which depends only on their content."""
    rows = db.execute("SELECT vector FROM vectors ORDER BY checksum LIMIT ?", (_MEAN_SAMPLE_SIZE,))
    # Unsigned bytes are summed several times faster than the items of a signed `memoryview`.
    values = b"".join([vector for (vector,) in rows]).translate(_UNSIGNED_BYTES)
    offset = 128 * (len(values) // DIMENSIONS)
    return [sum(values[dimension::DIMENSIONS]) - offset for dimension in range(DIMENSIONS)]


class NearestChunks:
    """Finds the chunks whose vectors are most similar to `query_vector`.

    All chunks are scored by the signs of their vectors, and the best are rescored exactly.
    """

    def __init__(self, db: Connection, query_vector: Sequence[float]) -> None:
        self._db = db
        self._query_vector = query_vector
        self._similarities: dict[int, float] = {}
        self._tables = self._build_score_tables()
        self._top_chunk_ids = self._scan_codes("SELECT group_concat(code, '') FROM vector_codes")

    def select_chunks(self, page_filter: PageFilter, count: int) -> dict[int, int]:
        """Return the most similar chunk id by page id, for up to `count` pages in `page_filter`."""
        chunks = self._rescore_chunks(self._top_chunk_ids, page_filter, count)
        if len(chunks) < count and len(self._top_chunk_ids) == _RESCORED_CHUNKS:
            # Filtering every code costs more than scoring it, so it is done only when needed.
            sql = f"""
                SELECT group_concat(code, '') FROM pages CROSS JOIN parts ON page = pages.id
                CROSS JOIN vector_codes ON chunk = parts.id WHERE {page_filter.sql}
            """
            chunks = self._rescore_chunks(
                self._scan_codes(sql, page_filter.values), page_filter, count
            )
        return chunks

    def _build_score_tables(self) -> list[bytes]:
        """Return a translation table for each character of a code, from character to its score.

        The scores of one code sum to at most 255.
        """
        values = self._query_vector[: _CODE_CHARS * _BITS_PER_CHAR]
        factor = (255 - _CODE_CHARS / 2) / (sum(map(abs, values)) or 1)
        tables = []
        for start in range(0, len(values), _BITS_PER_CHAR):
            scores = [0.5]
            for value in reversed(values[start : start + _BITS_PER_CHAR]):
                gain = abs(value) * factor
                increased = [score + gain for score in scores]
                scores = scores + increased if value > 0 else increased + scores
            tables.append((bytes(_FIRST_CODE_CHAR) + bytes(map(int, scores))).ljust(256, b"\0"))
        return tables

    def _scan_codes(self, sql: str, values: Sequence[object] = ()) -> list[int]:
        """Return the chunk ids of the best `_RESCORED_CHUNKS` of the codes that `sql` returns."""
        codes = (self._db.execute(sql, values).fetchone()[0] or "").encode()
        stride = _CODE_CHARS + _ID_CHARS
        # Each byte of this integer is the score of one chunk.
        total = sum(
            int.from_bytes(codes[column::stride].translate(table))
            for column, table in enumerate(self._tables)
        )
        scores = total.to_bytes(len(codes) // stride)
        chunk_ids: list[int] = []
        for score in range(255, -1, -1):
            index = scores.find(score)
            while index >= 0 and len(chunk_ids) < _RESCORED_CHUNKS:
                end = (index + 1) * stride
                chunk_ids.append(int(codes[end - _ID_CHARS : end], 16))
                index = scores.find(score, index + 1)
        return chunk_ids

    def _rescore_chunks(
        self, chunk_ids: list[int], page_filter: PageFilter, count: int
    ) -> dict[int, int]:
        sql = f"""
            SELECT page, chunk, vector FROM vectors CROSS JOIN parts ON parts.id = chunk
            CROSS JOIN pages ON pages.id = page
            WHERE chunk IN ({", ".join(map(str, chunk_ids))}) AND {page_filter.sql}
        """
        rows = self._db.execute(sql, page_filter.values).fetchall()
        for _, chunk_id, vector in rows:
            if chunk_id not in self._similarities:
                self._similarities[chunk_id] = compute_similarities(self._query_vector, vector)[0]
        rows.sort(key=lambda row: -self._similarities[row[1]])
        best_chunks: dict[int, int] = {}
        for page_id, chunk_id, _ in rows:
            if len(best_chunks) < count:
                best_chunks.setdefault(page_id, chunk_id)
        return best_chunks
