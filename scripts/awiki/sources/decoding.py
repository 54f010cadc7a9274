"""Decoding the bytes of a source as text."""

import math

from awiki.core import files
from awiki.core.errors import FormatError, MissingPackageError

# With all encodings as candidates, charset-normalizer misdetects most Windows-1252 text.
DETECTABLE_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp932"]
_UTF16_WITHOUT_BOM = ["utf-16-le", "utf-16-be"]
# charset-normalizer's default for the share of implausible characters in a text.
_MAX_CHAOS = 0.2


def decode_text(data: bytes, encoding: str = "") -> tuple[str, str, list[str]]:
    """Return the text of `data`, its encoding, and a warning if the encoding was guessed."""
    if encoding:
        try:
            return data.decode(encoding), encoding, []
        except LookupError, ValueError:
            raise FormatError(
                f"the content cannot be decoded as {encoding}; pass --encoding NAME"
            ) from None
    try:
        import charset_normalizer
    except ImportError:
        raise MissingPackageError("charset-normalizer") from None
    matches = charset_normalizer.from_bytes(
        data,
        # Any even number of bytes is valid UTF-16, so those codecs need a NUL byte as evidence.
        cp_isolation=DETECTABLE_ENCODINGS + (_UTF16_WITHOUT_BOM if b"\0" in data else []),
        # No match is discarded, because `best()` prefers another to valid UTF-8 such as `a→b`.
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    text_matches = [match for match in matches if "\0" not in str(match)]
    for match in text_matches:
        if "utf_8" in match.could_be_from_charset:
            return str(match), "utf-8", []
    if not text_matches or text_matches[0].chaos >= _MAX_CHAOS:
        raise FormatError(
            "the content is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS; "
            "if it is text, pass --encoding NAME"
        )
    encoding = text_matches[0].encoding.replace("_", "-")
    warning = f"decoded as {encoding}; if that is wrong, run again with --update --encoding NAME"
    return str(text_matches[0]), encoding, [warning]


def normalize_text(text: str) -> str:
    """Return `text` without a byte order mark and with LF line endings. Rejects NUL characters."""
    if "\0" in text:
        raise FormatError(
            "the decoded content contains NUL characters; if it is text, pass another --encoding"
        )
    return files.split_bom(text)[1].replace("\r\n", "\n").replace("\r", "\n")
