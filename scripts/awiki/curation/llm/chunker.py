"""Splits long input into chunks that each fit in one model call."""

import os
import time

from awiki.core import app_directories, files, redaction
from awiki.vault import settings

_MIN_CHUNK_CHARS = 500
_SEPARATORS = ("\n## ", "\n\n", "\n", " ")
# A token is about 4 bytes. Half of the context window is left for the instructions and the reply.
_CHUNK_BYTES_PER_CONTEXT_TOKEN = 2
# A lowered limit expires, because the user may raise the server's context length.
_LOWERED_LIMIT_SECONDS = 7 * 86_400


def _get_limit_path() -> str:
    """Return the file with the lowered chunk limit for the configured server and model."""
    keys = ("backend", "base_url", "name", "input_chars")
    model_id = repr([settings.get_machine_setting(f"model.{key}") for key in keys])
    directory = os.path.join(app_directories.get_state_directory(), "chunk-limits")
    return os.path.join(directory, app_directories.hash_path(model_id))


def _get_chunk_limit() -> int:
    max_chars, path = int(settings.get_machine_setting("model.input_chars")), _get_limit_path()
    lowered_limit = files.read_text(path) or ""
    if lowered_limit.isdecimal() and time.time() - os.path.getmtime(path) < _LOWERED_LIMIT_SECONDS:
        max_chars = min(max_chars, int(lowered_limit))
    return max(max_chars, _MIN_CHUNK_CHARS)


def lower_chunk_limit(prompt: str, context_tokens: int) -> bool:
    """Make chunks of text like `prompt` fit in `context_tokens`. Return whether the limit fell."""
    chars_per_byte = len(prompt) / len(prompt.encode(errors="replace"))
    max_chars = int(context_tokens * _CHUNK_BYTES_PER_CONTEXT_TOKEN * chars_per_byte)
    # Text with many digits or symbols has shorter tokens, so a second truncation halves the limit.
    useful_limit = _get_chunk_limit() * 3 // 4
    if max_chars > useful_limit:
        max_chars //= 2
    if max(max_chars, _MIN_CHUNK_CHARS) > useful_limit:
        return False
    files.write_private_file(_get_limit_path(), str(max_chars).encode())
    return True


def split_into_chunks(text: str) -> list[str]:
    """Return `text`, redacted, in chunks of at most `model.input_chars` characters.

    The limit is lower after `lower_chunk_limit`. Each chunk ends at the first of `_SEPARATORS`
    that occurs in its second half.
    """
    # Redaction comes first, because a secret that spans two chunks would not be detected.
    text = redaction.redact_secrets(text)[0]
    max_chars = _get_chunk_limit()
    chunks, start = [], 0
    while len(text) - start > max_chars:
        middle, limit = start + max_chars // 2, start + max_chars
        offsets = (text.rfind(separator, middle, limit) for separator in _SEPARATORS)
        end = next((offset + 1 for offset in offsets if offset >= 0), limit)
        chunks.append(text[start:end])
        start = end
    return [*chunks, text[start:]]
