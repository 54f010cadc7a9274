"""Finds secrets in text and replaces them with markers.

The hooks mask every excerpt, and compiling one pattern takes longer than scanning them all.
Candidates are therefore located here by substring search, and a module of `secret_detection` is
imported only once it has a candidate. Each candidate takes bounded time.
"""

from awiki.core.record import Record
from awiki.core.secret_detection import MARKER_PREFIX, NON_LATIN_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from awiki.core.secret_detection import Span

_LETTERS = b"abcdefghijklmnopqrstuvwxyz"
_DIGITS = b"0123456789"
_NAME_CHARACTERS = _LETTERS + _DIGITS + b"_-."
# Maps each lowercase letter to "a", each uppercase letter to "A" and each digit to "0".
_CHARACTER_CLASSES = bytes.maketrans(
    _LETTERS + _LETTERS.upper() + _DIGITS, b"a" * 26 + b"A" * 26 + b"0" * 10
)
_TOKEN_MASK = bytes(code in _NAME_CHARACTERS + b"+/" for code in range(256))
_MIN_TOKEN_RUN = b"\1" * 16
_SEGMENT_MASK = bytes.maketrans(b"A0-", b"aa_")
_PREFIXED_SEGMENT = b"_" + b"a" * 16
_LONG_SEGMENT = b"a" * 30

# Substrings of names. A password can be an ordinary word, so its name is always a candidate.
_PASSWORD_NAMES = (b"passw", b"passp", b"passc", b"pwd", b"passe ", b"authoriz")
_PASSWORD_NEEDLES = (b"pass", b"pw", b"secret", b"cred", b"login", b"log in", b"auth", b"psk")
_TOKEN_NEEDLES = (b"key", b"token", b"phrase")
_ACCOUNT_NEEDLES = (b"user", b"admin", b"root", b"connect", b"account")
_ACCOUNT_PREFIXES = (b"user ", b"user:", b"admin:", b"admin/", b"root:")
# These are always candidates.
_RARE_NEEDLES = (b"identified by", b"mnemonic", b"kennwort", b"wachtwoord", b"contrase", b"senha")
# These start with a needle, but never name a secret.
_COMMON_WORDS = (b"author", b"keyboard", b"keyword", b"passed", b"passing", b"credit")
_OPERATORS = (b":", b"=", b"|", b">", b",", b"(", b"?", b"<", b"%3", b";")
# Each value takes one scan of the text, so their number is limited to keep the time linear.
_MAX_REPEATED_VALUES = 200


class Secret(Record):
    """The `kind` of a secret, and the character offsets of its value."""

    kind: str
    start: int
    end: int


def find_secrets(text: str) -> list[Secret]:
    """Return the secrets in `text`, sorted by offset, with overlapping ones merged."""
    spans = list(_find_spans(text)) if text else []
    if not spans:
        return []
    spans += _find_repetitions(text, spans)
    secrets: list[Secret] = []
    for kind, start, end in sorted(spans, key=lambda span: span[1]):
        if secrets and start < secrets[-1].end:
            secrets[-1].end = max(secrets[-1].end, end)
        else:
            secrets.append(Secret(kind, start, end))
    return secrets


def find_new_secrets(text: str, old_text: str) -> list[Secret]:
    """Return the secrets in `text` that `old_text` has neither as a secret nor as a word."""
    secrets = find_secrets(text)
    if not (secrets and old_text):
        return secrets
    old_values = {old_text[secret.start : secret.end] for secret in find_secrets(old_text)}
    old_values.update(old_text.split())
    return [secret for secret in secrets if text[secret.start : secret.end] not in old_values]


def redact_secrets(text: str, keep: str = "") -> tuple[str, list[str]]:
    """Return `text` with each secret replaced by a marker, and the kinds of those secrets.

    The number of lines is preserved. A secret that `keep` also contains is not replaced.
    """
    redacted, kinds = _replace_secrets(text, keep)
    # A second pass is needed because the text around a marker can form a new match.
    return (_replace_secrets(redacted, keep)[0] if kinds else redacted), kinds


def _replace_secrets(text: str, keep: str) -> tuple[str, list[str]]:
    segments, kinds, copied_end = [], [], 0
    for secret in find_new_secrets(text, keep):
        value = text[secret.start : secret.end]
        marker = MARKER_PREFIX + secret.kind
        if "\n" in value:
            import re

            # Each line keeps its indent and quotes, which the YAML or JSON around it needs.
            marker = re.sub(r"""[\w+/=-]{2}[^\r\n"']*""", marker, value)
        segments += [text[copied_end : secret.start], marker]
        kinds.append(secret.kind)
        copied_end = secret.end
    return "".join([*segments, text[copied_end:]]), kinds


def _find_spans(text: str) -> Iterator[Span]:
    """Run each detector that has a candidate. Of spans with one start, the first names the kind."""
    # Each character becomes one byte, so offsets in these copies are valid in `text`.
    data = text.encode("ascii", "replace")
    lowercase, classes = data.lower(), data.translate(_CHARACTER_CLASSES)
    if runs := _find_token_runs(lowercase, classes):
        from awiki.core.secret_detection import key_formats

        yield from key_formats.find_private_keys(text, _find_offsets(data, b"-----BEGIN "))
        yield from key_formats.find_provider_keys(text, runs)
    for span in _find_contextual_spans(text, lowercase, classes, runs):
        from awiki.core.secret_detection import values

        if not values.is_in_binary_data(text, *span[1:]):
            yield span


def _find_contextual_spans(
    text: str, lowercase: bytes, classes: bytes, runs: list[tuple[int, int]]
) -> Iterator[Span]:
    """Find the secrets that have no format of their own, by the text around them."""
    yield from _find_connection_spans(text, lowercase, classes)
    if flag_offsets := [
        offset
        for needle in (b" -a", b" -A")
        for offset in _find_offsets(classes, needle)
        if lowercase[offset + 2] in b"abknpsuwx"
    ] + _find_offsets(lowercase, b" --user"):
        from awiki.core.secret_detection import commands

        yield from commands.find_password_arguments(text, flag_offsets)
    if account_offsets := _find_account_offsets(lowercase, classes):
        from awiki.core.secret_detection import prose

        yield from prose.find_account_passwords(text, account_offsets)
    if name_offsets := _find_name_offsets(text, lowercase, classes):
        from awiki.core.secret_detection import assignments

        yield from assignments.find_named_secrets(text, name_offsets)
    if runs:
        from awiki.core.secret_detection import random_tokens

        yield from random_tokens.find_random_tokens(text, runs)


def _find_offsets(data: bytes, needle: bytes) -> list[int]:
    offsets = []
    offset = data.find(needle)
    while offset >= 0:
        offsets.append(offset)
        offset = data.find(needle, offset + len(needle))
    return offsets


def _find_token_runs(lowercase: bytes, classes: bytes) -> list[tuple[int, int]]:
    """Return the offsets of long runs of token characters that are not just joined words."""
    mask = lowercase.translate(_TOKEN_MASK) + b"\0"
    runs, end = [], 0
    while (start := mask.find(_MIN_TOKEN_RUN, end)) >= 0:
        end = mask.find(0, start)
        run = classes[start:end]
        segments = run.translate(_SEGMENT_MASK)
        if (
            (run.find(b"0") >= 0 and _has_random_digits(run))
            or (run.find(b"AA") >= 0 and _has_random_case(run))
            or segments.find(_PREFIXED_SEGMENT) >= 0
            or segments.find(_LONG_SEGMENT) >= 0
        ):
            runs.append((start, end))
    return runs


def _has_random_digits(run: bytes) -> bool:
    return sum(map(run.count, (b"0a", b"0A", b"a0"))) >= 3 or b"0" * 9 in run


def _has_random_case(run: bytes) -> bool:
    return run.count(b"aA") + run.count(b"A0") >= 3 or b"A" * 16 in run.replace(b"0", b"A")


def _find_connection_spans(text: str, lowercase: bytes, classes: bytes) -> Iterator[Span]:
    at_offsets = [
        offset for offset in _find_offsets(lowercase, b"@") if _is_in_login(lowercase, offset)
    ]
    cookie_offsets = [
        offset
        for offset in _find_offsets(lowercase, b"cookie")
        if b"=" in lowercase[offset : offset + 80]
    ]
    port_offsets = [
        offset
        for needle in (b":0000:", b":00000:", b":*:")
        for offset in _find_offsets(classes, needle)
    ]
    if at_offsets or cookie_offsets or port_offsets:
        from awiki.core.secret_detection import connections

        yield from connections.find_login_passwords(text, at_offsets)
        yield from connections.find_cookies(text, cookie_offsets)
        yield from connections.find_pgpass_passwords(text, port_offsets)


def _is_in_login(lowercase: bytes, offset: int) -> bool:
    """Return whether the `@` at `offset` can follow a password, or be in the user before one."""
    before = lowercase[max(0, offset - 400) : offset]
    word = before[max(before.rfind(b" "), before.rfind(b"\n")) + 1 :]
    if word.find(b":") >= 0 or word.find(b"/") >= 0:
        return not word.endswith(b"/")
    after = lowercase[offset + 1 : offset + 80].lstrip(_NAME_CHARACTERS)
    return bool(word) and word != b"git" and after.startswith((b":", b" / "))


def _find_name_offsets(text: str, lowercase: bytes, classes: bytes) -> list[int]:
    """Return the sorted offsets of words that can name a secret and can have a value nearby."""
    offsets = []
    for needle in (*_PASSWORD_NEEDLES, *_TOKEN_NEEDLES):
        for offset in _find_offsets(lowercase, needle):
            is_password_name = lowercase.startswith(_PASSWORD_NAMES, offset)
            if not is_password_name and lowercase.startswith(_COMMON_WORDS, offset):
                continue
            after = lowercase[offset : offset + 60].lstrip(_NAME_CHARACTERS)
            if (
                is_password_name
                or after.lstrip(b"\"'`*\\] \t").startswith(_OPERATORS)
                or (needle in _PASSWORD_NEEDLES and _has_mixed_word(classes, offset, 40, 100))
                or (needle == b"phrase" and after.startswith(b" is "))
                # The end of a variable or a flag, whose value can follow a space.
                or classes[offset - 1 : offset + 1] in (b"_A", b"-a")
            ):
                offsets.append(offset)
    for needle in _RARE_NEEDLES:
        offsets += _find_offsets(lowercase, needle)
    for name in ("PIN", *(NON_LATIN_NAMES if b"??" in lowercase else ())):
        offset = -1
        while (offset := text.find(name, offset + 1)) >= 0:
            offsets.append(offset)
    return sorted(offsets)


def _find_account_offsets(lowercase: bytes, classes: bytes) -> list[int]:
    """Return the offsets of words that start a pair of a user name and a password."""
    offsets = []
    for needle in _ACCOUNT_NEEDLES:
        for offset in _find_offsets(lowercase, needle):
            line = lowercase[offset : offset + 100].partition(b"\n")[0]
            has_separator = line.startswith(_ACCOUNT_PREFIXES) or (
                line.find(b" / ") >= 0 or line.find(b'",') >= 0 or line.find(b"',") >= 0
            )
            if has_separator and _has_mixed_word(classes, offset, 0, 100):
                offsets.append(offset)
    return offsets


def _has_mixed_word(classes: bytes, offset: int, max_before: int, max_after: int) -> bool:
    """Return whether a letter and a digit are adjacent near `offset`, on its line."""
    start = max(0, offset - max_before)
    if classes.find(b"0", start, offset + max_after) < 0:
        return False
    before = classes[start:offset].rpartition(b"\n")[2]
    line = (before + classes[offset : offset + max_after].partition(b"\n")[0]).lower()
    return b"a0" in line or b"0a" in line


def _find_repetitions(text: str, spans: list[Span]) -> list[Span]:
    """Find the values of `spans` where they are repeated without a context, as in a reply."""
    from awiki.core.secret_detection.values import is_distinctive

    kinds = {text[start:end]: kind for kind, start, end in reversed(spans)}
    repetitions = []
    for value in [value for value in kinds if is_distinctive(value)][-_MAX_REPEATED_VALUES:]:
        end = 0
        while (start := text.find(value, end)) >= 0:
            end = start + len(value)
            neighbors = text[start - 1 : start] + text[end : end + 1]
            if not any(char.isascii() and char.isalnum() for char in neighbors):
                repetitions.append((kinds[value], start, end))
    return repetitions
