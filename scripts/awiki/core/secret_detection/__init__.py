"""The detectors that `redaction` runs on its candidate offsets, one module for each structure."""

MARKER_PREFIX = "REDACTED-"
# "Password" in other scripts. The Russian word lacks its first letter, which can be in either case.
NON_LATIN_NAMES = ("ароль", "密码", "密碼", "パスワード", "비밀번호")

# The kind of a secret, and the start and end offsets of its value.
type Span = tuple[str, int, int]


def get_line_before(text: str, offset: int, max_length: int) -> str:
    """Return up to `max_length` characters before `offset`, on the same line."""
    return text[max(0, offset - max_length) : offset].rpartition("\n")[2]


def get_line_after(text: str, offset: int, max_length: int) -> str:
    """Return up to `max_length` characters from `offset`, without the line ending."""
    return text[offset : offset + max_length].partition("\n")[0].removesuffix("\r")


def get_escape_length(text: str, offset: int) -> int:
    r"""Return the number of characters at `offset` that end an escape such as `\n` or `%3D`."""
    return {"\\": 1, "%": 2}.get(text[offset - 1], 0) if offset else 0
