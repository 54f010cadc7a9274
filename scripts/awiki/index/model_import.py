"""Importing a static embedding model from a directory or from the Hugging Face hub."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from awiki.core import files, http
from awiki.core.errors import AwikiError
from awiki.index import tokenizer
from awiki.index.static_model import (
    CONTINUATION_PREFIX,
    DIMENSIONS,
    ROW_OFFSET,
    SETTING,
    get_model_path,
)

_TOKENIZER_FILE, _WEIGHTS_FILE = "tokenizer.json", "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MAX_DOWNLOAD_BYTES = 1 << 30
_SOCKET_TIMEOUT_SECONDS = 120
# The token table of Model2Vec, of a sentence-transformers static model, and of a BERT encoder.
_TENSOR_NAMES = ("embeddings", "embedding.weight", "embeddings.word_embeddings.weight")
_BUFFER_FORMATS = {"F16": "e", "F32": "f", "F64": "d", "I8": "b", "I32": "i", "I64": "q"}
# SentencePiece and byte-level BPE mark the first token of a word; WordPiece marks the others.
_WORD_START_MARKERS = ("▁", "Ġ")
_MAX_ROW_SCALE = 1023
_MIN_MULTILINGUAL_TOKEN_FRACTION = 0.25
_HINT = f"set {SETTING} to the hub name or the directory of a static embedding model"


class DownloadError(AwikiError):
    """The hub did not deliver a file of the model. Search works without it."""


def is_directory_outdated(name: str) -> bool:
    """Return whether `name` is a model directory whose current weights are not imported."""
    weights_path, model_path = Path(name, _WEIGHTS_FILE).expanduser(), Path(get_model_path(name))
    return weights_path.is_file() and (
        not model_path.is_file() or weights_path.stat().st_ctime > model_path.stat().st_mtime
    )


def import_model(name: str) -> None:
    """Convert the model `name` to the file that `StaticModel` reads. A hub model is downloaded."""
    tokenizer_data, weights_data = (
        _read_model_file(name, file_name) for file_name in (_TOKENIZER_FILE, _WEIGHTS_FILE)
    )
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE meta (fingerprint TEXT, is_multilingual INTEGER)")
        db.execute("CREATE TABLE tokens (token BLOB UNIQUE, scale INTEGER, row BLOB)")
        try:
            token_ids = _read_vocabulary(tokenizer_data)
            db.executemany(
                "INSERT INTO tokens VALUES (?, ?, ?)", _quantize_rows(token_ids, weights_data)
            )
        except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
            raise AwikiError(f"cannot read the model {name}: {error!r}", hint=_HINT) from None
        non_ascii_count = sum(not token.isascii() for token in token_ids)
        digest = hashlib.sha256(tokenizer_data)
        digest.update(weights_data)
        is_multilingual = non_ascii_count >= _MIN_MULTILINGUAL_TOKEN_FRACTION * len(token_ids)
        db.execute("INSERT INTO meta VALUES (?, ?)", (digest.hexdigest(), is_multilingual))
        db.commit()
        files.write_private_file(get_model_path(name), db.serialize())


def _read_model_file(name: str, file_name: str) -> bytes:
    if os.path.isdir(os.path.expanduser(name)):
        path = Path(name, file_name).expanduser()
        if not path.is_file():
            raise AwikiError(f"the model directory {name} has no {file_name}", hint=_HINT)
        return path.read_bytes()
    if not _HUB_NAME.fullmatch(name):
        raise AwikiError(f"the model {name} is neither a directory nor a hub name", hint=_HINT)
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        cause = "HF_HUB_OFFLINE is set"
    else:
        endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        try:
            response = http.send_request(
                f"{endpoint}/{name}/resolve/main/{file_name}",
                {"User-Agent": "awiki"},
                socket_timeout=_SOCKET_TIMEOUT_SECONDS,
                max_bytes=_MAX_DOWNLOAD_BYTES,
                use_proxy=True,
                follow_redirects=True,
            )
        except http.RequestError as error:
            cause = str(error)
        else:
            if response.is_success and response.is_complete:
                return response.body
            cause = (
                "the download was truncated" if response.is_success else f"HTTP {response.status}"
            )
    raise DownloadError(
        f"cannot download {file_name} of the model {name}: {cause}",
        hint=f"run `awiki doctor --fix` when the hub is reachable, or {_HINT}",
    )


def _read_vocabulary(tokenizer_data: bytes) -> dict[bytes, int]:
    """Return the token ids by folded token, with `CONTINUATION_PREFIX` on non-initial tokens."""
    vocabulary = json.loads(tokenizer_data)["model"]["vocab"]
    # A Unigram vocabulary is a list of (token, log probability).
    if isinstance(vocabulary, list):
        vocabulary = {token: token_id for token_id, (token, _) in enumerate(vocabulary)}
    has_start_markers = sum(token.startswith(_WORD_START_MARKERS) for token in vocabulary) > (
        len(vocabulary) / 10
    )
    token_ids: dict[bytes, int] = {}
    for token, token_id in vocabulary.items():
        if has_start_markers:
            is_initial = token.startswith(_WORD_START_MARKERS)
            text = token[1:] if is_initial else token
        else:
            is_initial, text = not token.startswith("##"), token.removeprefix("##")
        words = tokenizer.fold_text(text).split()
        if len(words) == 1 and not text.startswith(("[", "<")):
            key = words[0] if is_initial else CONTINUATION_PREFIX + words[0]
            # Of the tokens that fold alike, the one that is already folded is the most frequent.
            if key not in token_ids or words[0] == text.encode():
                token_ids[key] = token_id
    return token_ids


def _read_tensors(weights_data: bytes) -> dict[str, tuple[Sequence[Any], list[int]]]:
    """Return the flat values and the shape of each tensor in the safetensors `weights_data`."""
    header_end = 8 + int.from_bytes(weights_data[:8], "little")
    buffer: Any = memoryview(weights_data)[header_end:]
    return {
        name: (buffer[slice(*info["data_offsets"])].cast(buffer_format), info["shape"])
        for name, info in json.loads(weights_data[8:header_end]).items()
        if (buffer_format := _BUFFER_FORMATS.get(info.get("dtype"))) and all(info["shape"])
    }


def _quantize_rows(
    token_ids: dict[bytes, int], weights_data: bytes
) -> Iterator[tuple[bytes, int, bytes]]:
    """Yield (token, scale, row). Rows are truncated or zero-padded to `DIMENSIONS`."""
    tensors = _read_tensors(weights_data)
    tables = [tensors[name] for name in _TENSOR_NAMES if name in tensors]
    if not tables:
        raise ValueError(f"{_WEIGHTS_FILE} has none of the tensors {', '.join(_TENSOR_NAMES)}")
    values, (_, width) = tables[0]
    rows, peaks, magnitudes = {}, {}, {}
    for token, token_id in token_ids.items():
        # Model2Vec may share rows between tokens, and store each token's weight separately.
        start = width * (tensors["mapping"][0][token_id] if "mapping" in tensors else token_id)
        rows[token] = values[start : start + min(width, DIMENSIONS)]
        peaks[token] = max(map(abs, rows[token])) or 1
        weight = tensors["weights"][0][token_id] if "weights" in tensors else 1
        magnitudes[token] = peaks[token] * weight
    max_magnitude = max(magnitudes.values())
    for token in sorted(rows):
        factor = (ROW_OFFSET - 1) / peaks[token]
        row = bytes([round(value * factor) + ROW_OFFSET for value in rows[token]])
        scale = max(round(_MAX_ROW_SCALE * magnitudes[token] / max_magnitude), 1)
        yield token, scale, row.ljust(DIMENSIONS, bytes([ROW_OFFSET]))
