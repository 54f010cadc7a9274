"""Finds a password near the word that announces it: in a sentence, a command, SQL or a call."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import MARKER_PREFIX, Span, get_line_after, get_line_before, values
from awiki.core.secret_detection.names import METADATA_WORDS, PASSWORD

_WINDOW_LENGTH = 160
_MAX_WORD_DISTANCE = 12
_QUOTES = "\"'`“‘«"
_OPENING_PUNCTUATION = _QUOTES + "([{*\\"
_CLOSING_PUNCTUATION = "\"'`”’»)]}*.,;:?\\"
# Words after which the value is expected.
_VERBS = {"is", "was", "be", "now", "still", "to", "ist", "lautet", "est", "es", "é"}
_CONNECTORS = {
    *_VERBS,
    "are",
    "as",
    "by",
    "it's",
    "its",
    "=",
    ":",
    "-",
    "–",
    "—",
    "->",
    "=>",
    "→",
    "/",
}
_PREDICATE_SUFFIXES = (
    "ed", "ing", "ble", "ive", "al", "ent", "ant", "less", "ly", "ic", "ous", "ful", "ry", "ect",
    "ate", "ure", "tion", "ity", "where", "en", "text", "self", "ete", "lar", "ard", "ior", "own",
)  # fmt: skip
_FUNCTION_WORDS = {
    "a", "an", "and", "are", "for", "from", "in", "is", "it", "not", "of", "on", "or", "that",
    "the", "to", "with", "you", "your",
}  # fmt: skip
# What follows these words is where a password is, or what changed it.
_LOCATION_WORDS = {"branch", "commit", "under", "version", "see", "called", "named"}
# On a line with one of these, a weak password is an example.
_EXAMPLE_WORDS = ("example.com", "example.org", "my_user", "myuser", "e.g.")
_WORD_LIST = (
    r"""["'*]{0,2}(?:[ ]?[:=]|[ ]is:?)[\s"'`*]{0,6}((?:[a-z]{2,12} ){3,23}[a-z]{2,12})\b(?! \w)"""
)
_MIN_MNEMONIC_WORDS = 12
_MIN_PASSPHRASE_WORDS = 4


def find_nearby_password(text: str, kind: str, start: int, end: int) -> Iterator[Span]:
    """Find the password that the name of `kind`, between `start` and `end`, refers to."""
    before = get_line_before(text, start, _WINDOW_LENGTH)
    after = get_line_after(text, end, _WINDOW_LENGTH)
    if span := _find_following_password(after, kind, text[start:end].lower()):
        value = after[slice(*span)]
        is_example = any(word in before + after[: span[0]] for word in _EXAMPLE_WORDS)
        if not is_example or values.is_strong_password(value):
            yield PASSWORD, end + span[0], end + span[1]
    elif kind == PASSWORD:
        words = before.split()
        for index in range(len(words) - 1, max(0, len(words) - 5), -1):
            value = _strip_punctuation(words[index - 1])
            if words[index] in ("as", "is", "for") and values.is_likely_password(value):
                offset = start - len(before) + before.rindex(value)
                yield PASSWORD, offset, offset + len(value)


def find_account_passwords(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the password that directly follows a user name, at or after each of `offsets`."""
    for offset in offsets:
        line = get_line_after(text, offset, _WINDOW_LENGTH)
        separated = line.replace(",", ", ").replace(":", ": ").replace("/", " / ")
        words = separated.split()[:_MAX_WORD_DISTANCE]
        for index, word in enumerate(words[1:], 1):
            value = _strip_punctuation(word)
            if _follows_user(words[:index], word, line) and values.is_strong_password(value):
                start = offset + line.index(value)
                if _is_whole_word(text, start, start + len(value)):
                    yield PASSWORD, start, start + len(value)
                break


def _follows_user(previous_words: list[str], word: str, line: str) -> bool:
    """Return whether `previous_words`, the start of `line`, end with a user name before `word`."""
    keyword = previous_words[0].lower()
    is_argument = word[0] in "\"'" and previous_words[-1].endswith(("',", '",'))
    if keyword.startswith("connect"):
        return is_argument and "(" in keyword and len(previous_words) > 2
    is_user_name = _strip_punctuation(keyword) in ("admin", "administrator", "root")
    if previous_words[-1] == "/":
        return f" / {word}" in line or (len(previous_words) == 2 and keyword == "admin")
    if is_user_name:
        return len(previous_words) == 1 and (is_argument or line.startswith(f"{keyword}:{word}"))
    return len(previous_words) == 2 and keyword in ("user", "user:") and word == line.split()[-1]


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return (
        text[end : end + 1] not in ("/", ":")
        and "://" not in (get_line_before(text, start, _WINDOW_LENGTH).rpartition(" ")[2])
    )


def _strip_punctuation(word: str) -> str:
    """Return `word` without punctuation, or without the extension if it ends a file name."""
    value = word.lstrip(_OPENING_PUNCTUATION).rstrip(_CLOSING_PUNCTUATION)
    stem = value.removesuffix(".md").removesuffix(".txt")
    return stem if stem != value and values.is_strong_password(stem) else value


def _find_following_password(line: str, kind: str, name: str) -> tuple[int, int] | None:
    """Return the offsets in `line`, the text after `name`, of the first word like a password."""
    if not line.isascii():
        # Chinese and Japanese have no spaces around a value.
        line = "".join([char if char < "\u2e80" else " " for char in line])
    if line.startswith(("/", "#")):
        return None
    words = line.replace(",", ", ").replace("(", "( ").split()[:_MAX_WORD_DISTANCE]
    end, previous_words = 0, [name]
    for index, word in enumerate(words):
        start = line.index(word, end)
        end = start + len(word)
        value = _strip_punctuation(word)
        if MARKER_PREFIX in word or (not index and value in METADATA_WORDS - {"user", "username"}):
            return None
        if value and "://" not in word and not word.startswith("-"):
            # Only the password is taken from `user:password` and `user/password`.
            password = value.replace("/", ":").partition(":")[2]
            is_last = index == len(words) - 1 or word[-1] in ".,;"
            if values.is_likely_password(password) or _is_password_word(
                word, kind, previous_words, is_last=is_last
            ):
                value = password if values.is_likely_password(password) else value
                return start + word.rindex(value), start + word.rindex(value) + len(value)
        if word.endswith((".", ";")) or value in _LOCATION_WORDS:
            return None
        previous_words.append(word.lower())
    return None


def _is_password_word(word: str, kind: str, previous_words: list[str], *, is_last: bool) -> bool:
    """Return whether `word` is a password. `previous_words` start with the name, of `kind`."""
    value = _strip_punctuation(word)
    name, previous_word = previous_words[0], previous_words[-1]
    has_connector = previous_word in _CONNECTORS or previous_word.endswith(":")
    if name == "pin":
        return has_connector and value.isdigit() and 4 <= len(value) <= 8
    if name == "identified":
        is_quoted = word[0] in "'\""
        return previous_word == "by" and (
            values.is_literal_password(value, quoted=True)
            if is_quoted
            else values.is_likely_password(value)
        )
    if kind == PASSWORD and name != "pass" and has_connector:
        return _is_stated_password(value, word, previous_word, is_last=is_last)
    if name == "secret" and previous_word == "is":
        return values.is_likely_password(value)
    is_second_argument = word[0] in "\"'" and previous_word.endswith(("',", '",'))
    is_adjacent = len(previous_words) == 1 and (kind == PASSWORD or (name == "auth" and is_last))
    if name == "passwd" and is_adjacent:
        return values.is_strong_password(value)
    if is_second_argument or is_adjacent or previous_word == "/" or name.endswith("passwd"):
        return values.is_likely_password(value)
    has_verb = not {"with", "using", "and", "is", "are"}.isdisjoint(previous_words)
    return (
        kind == PASSWORD or has_verb or word[0] in _QUOTES or len(previous_words) == 2
    ) and values.is_strong_password(value)


def _is_stated_password(value: str, word: str, connector: str, *, is_last: bool) -> bool:
    """Return whether `value`, which is `word` without punctuation, completes "the password is"."""
    if values.is_strong_password(value):
        return True
    if connector not in _VERBS:
        return (
            (connector.endswith(":") or is_last) and value.isalnum() and values.is_password(value)
        )
    if values.is_password(value):
        return connector != "to" or value.isalnum() or not value.islower()
    if not values.is_literal_password(value, quoted=False):
        return False
    if word[0] in "\"'“‘«":
        return word.rstrip(".,;)")[-1] in "\"'”’»" and "_" not in value
    if connector != "is" or not is_last or not value.isascii():
        return False
    if value.isdigit():
        return len(value) >= 6
    is_words = value.replace("-", "").isalpha() and value.count("-") not in (1, 2)
    return is_words and len(value) >= 9 and not value.lower().endswith(_PREDICATE_SUFFIXES)


def find_mnemonic(text: str, name: str, before: str, end: int) -> Iterator[Span]:
    """Find the unquoted words of a passphrase or a wallet's seed after `name`, ending at `end`."""
    name = name.lower()
    is_seed = name.endswith("mnemonic") or (before.lower() + name).replace("_", " ").endswith(
        ("seed phrase", "recovery phrase", "secret phrase", "seedphrase")
    )
    if not (is_seed or name.endswith("passphrase")):
        return
    if match := re.compile(_WORD_LIST).match(text, end):
        words = match[1].split()
        min_count = _MIN_MNEMONIC_WORDS if is_seed else _MIN_PASSPHRASE_WORDS
        if len(set(words)) >= min_count - is_seed * 2 and _FUNCTION_WORDS.isdisjoint(words):
            yield PASSWORD, *match.span(1)
