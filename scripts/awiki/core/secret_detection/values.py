"""Heuristics that distinguish a secret from a placeholder, an identifier, code or prose."""

import re
from itertools import pairwise

_PLACEHOLDER_WORDS = {
    "changeme", "dummy", "example", "fake", "masked", "placeholder", "redacted", "xxx", "xxxx",
    "your", "yours",
}  # fmt: skip
# These mark a placeholder only in a value without digits.
_INSTRUCTION_WORDS = {"change", "enter", "here", "insert", "replace", "sample", "todo"}
_NON_SECRET_WORDS = {
    "any", "boolean", "bool", "bytes", "empty", "false", "hidden", "none", "null", "nil",
    "optional", "pass", "passwd", "password", "required", "same", "secret", "secretstr", "string",
    "str", "text", "token", "true", "undefined", "unchanged", "unknown", "unset", "varchar",
    "1password", "bcrypt", "scrypt", "flag", "option", "options", "passphrase", "prompt", "stdin",
    "enabled", "disabled", "securestring", "mypassword", "yourpassword", "newpassword", "value",
    "foobar", "include", "omit", "same-origin", "inherit", "write", "read", "missing", "invalid",
    # Published defaults.
    "anonymous", "anonymous@", "changeit", "guest", "minioadmin", "postgres",
}  # fmt: skip
_REFERENCE_PREFIXES = (
    "<", "{", "[[", "${", "$(", "%(", "%s", "#{", "~/", "./", "../", "op://", "!!", "!vault",
    "!Ref", "!secret", "arn:", "env:", "file:", "ENC[", "ENC(", "$env:", "--",
)  # fmt: skip
_VARIABLE_WORDS = ("pass", "pw", "secret", "token", "key", "cred", "env", "input", "value", "conf")
# Algorithms, encodings and products whose names contain digits.
_TECHNICAL_TERM = (
    r"(?i)(?:\w+[-_])?(?:sha|md|aes|base|utf|argon|pbkdf|oauth|pkcs|rsa|bip|tls|ssl|ipv|http|blake"
    r"|chacha|ed|secp|[hre]s(?=256|384|512)|x(?=509|86)|u?int|float|iso|rfc|cve|wpa|fido|log(?=4j)"
    r"|python|win|auth(?=0)|psycopg|sqlite|boto|ec(?=2)|s(?=3\b)|k(?=8s)|i(?=18n)|p(?=2[pstw]))"
    r"[-_v]?\d+[a-z]{0,4}\d?(?:[-_./][\w.-]*)?"
    r"|1password.*|[v#]?\d[\d.,:/x-]*(?:(?:[-+][a-z]{1,10}|[a-z]{1,2})\d{0,2})?"
    r"|\d+(?:bits?|bytes|chars|days|hours|min|sec)|.*-(?:[a-z]+ed|bits?|only|style)"
)
_CODE = (
    r"[&*!$@]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+[(\[<][\w.,:$*&(){\[\]<>=-]*+"
    r"|\$?[A-Za-z_]{1,20}+(?:(?:\??\.|::|->)[A-Za-z_]{1,40}+\d{0,3}+)++!?"
)
_FILE_NAME = (
    r"[\w./~\\-]+\.(?:[a-z]{1,4}|p12|properties)(?::\d+|#[\w-]+)*|[\w.+-]+@[\w-]+\.[a-z.]{2,}"
)
_SYMBOLS = frozenset("!@#$%^&*")
_ASCII85_SYMBOLS = frozenset("!#$*+;<>@^`()")
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
# Without whitespace, NUL and the escape character, which terminal output contains.
_CONTROL_CHARACTERS = frozenset(map(chr, (*range(1, 9), *range(14, 27), *range(127, 160))))
_IDENTIFIER_WORDS = ("Auth", "Config", "Key", "Pass", "Secret", "Token", "_key")
_VOWELS = frozenset("aeiouyAEIOUY")
_MIN_PASSWORD_LENGTH = 4
_MIN_TOKEN_LENGTH = 12
# Only the start of a value is classified, which bounds the time for each.
_MAX_SAMPLE_LENGTH = 200


def is_placeholder(value: str) -> bool:
    """Return whether `value` is a placeholder, such as `<token>`, `$VAR` or `your-key-here`."""
    lowercase = value.lower()
    words = lowercase.replace("_", " ").replace("-", " ").split()
    return (
        lowercase in _NON_SECRET_WORDS
        or value.startswith(_REFERENCE_PREFIXES)
        or (value[0] in "[(" and _SYMBOLS.isdisjoint(value))
        or (value[0] in "$%" and _is_variable(value.strip("$%")))
        or any(
            marker in lowercase
            for marker in ("xxxxx", "***", "...", "…", "example", "${", "{{", "redacted-")
        )
        or not _PLACEHOLDER_WORDS.isdisjoint(words)
        or not (_INSTRUCTION_WORDS.isdisjoint(words) or has_digit(value))
        or len(set(lowercase)) == 1
    )


def _is_variable(name: str) -> bool:
    """Return whether `name`, which follows `$` or `%`, is a variable and not a password."""
    if not name.isidentifier():
        return name.isdigit()
    return name.isupper() or (not has_digit(name) and (name.islower() or _has_variable_word(name)))


def _has_variable_word(value: str) -> bool:
    return any(word in value.lower() for word in _VARIABLE_WORDS)


def _is_secret_name(value: str) -> bool:
    """Return whether the identifier `value` names a secret, as `db_password` or `newPass` does."""
    lowercase = value.lower()
    if "_" in value:
        return _has_variable_word(value)
    return lowercase.startswith(("cred", "passw")) or (
        value[0].islower()
        and value != lowercase
        and lowercase.endswith(("password", "pass", "pwd", "secret", "token"))
    )


def has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def is_hexadecimal(value: str) -> bool:
    """Return whether `value` has the form of a hash or a UUID."""
    return not value.lower().removeprefix("0x").strip("0123456789abcdef-")


def is_random(value: str) -> bool:
    """Return whether `value` looks generated rather than composed of words and numbers."""
    value = value[:_MAX_SAMPLE_LENGTH]
    if is_hexadecimal(value):
        return has_digit(value) and any(map(str.isalpha, value)) and len(set(value)) > 5
    segments = re.findall(r"[A-Za-z0-9]+", value)
    if len(segments) * 4 > len(value) + 4:
        return False
    if len(value) < 50 and any(word in value for word in _IDENTIFIER_WORDS):
        return False
    if any(len(re.findall(r"\d+", segment)) >= 3 for segment in segments):
        return True
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)
    if value not in (value.lower(), value.upper()) and len(value) >= 10:
        run_count = len(runs) + len(re.findall(r"\d+", value))
        uppercase_count = sum(map(str.isupper, value))
        is_balanced = 3 * len(value) < 10 * uppercase_count < 8 * len(value)
        if len(value) < run_count * (4 if is_balanced and len(value) > 14 else 2.2):
            return True
    non_word_length = sum(len(run) for run in runs if not _is_pronounceable(run))
    has_mixed_classes = has_digit(value) or len(runs) * 3 > len(value)
    return has_mixed_classes and non_word_length * 2 > max(sum(map(len, runs)), 10)


def _is_pronounceable(letters: str) -> bool:
    pattern = "".join(["v" if letter in _VOWELS else "c" for letter in letters])
    has_rare_pair = any(
        first in "jqv" and second not in "aeiou" for first, second in pairwise(letters.lower())
    )
    has_vowels = pattern.count("v") * 5 >= len(letters) and "ccccc" not in pattern
    return len(letters) >= 3 and has_vowels and not has_rare_pair


def is_high_entropy(value: str) -> bool:
    """Return whether the character class changes more often in `value` than it does in code."""
    char_classes = [(char.islower(), char.isupper(), char.isdigit()) for char in value]
    transition_count = sum(previous != current for previous, current in pairwise(char_classes))
    has_both_cases = value not in (value.lower(), value.upper())
    return len(value) >= _MIN_TOKEN_LENGTH and has_both_cases and transition_count * 2 > len(value)


def is_token(value: str, *, quoted: bool, strict: bool = False) -> bool:
    """Return whether `value`, assigned to a name such as `api_key`, is a real token.

    A `quoted` value cannot be code. With `strict`, words followed by digits are not a token.
    """
    if (
        len(value) < _MIN_TOKEN_LENGTH
        or not value.isascii()
        or any(part in value for part in (" ", "(?:", "[a-z"))
        or is_placeholder(value)
        or _is_url_or_path(value)
        or (not quoted and _is_code(value) and not is_high_entropy(value))
        or value.lower().endswith(("token", "secret", "_key", "apikey"))
    ):
        return False
    if is_random(value):
        return not (value.islower() and _matches_pattern(_FILE_NAME, value))
    longest_segment = max(re.split(r"[-_./:]", value), key=len)
    return (
        not strict
        and (quoted or not value.endswith(("Key", "Types", "Config")))
        and len(longest_segment) >= 10
        and (
            has_digit(longest_segment) or (len(value) >= 20 and value.isalpha() and value.islower())
        )
        and not _matches_pattern(_TECHNICAL_TERM, value)
    )


def is_literal_password(value: str, *, quoted: bool, is_shell_word: bool = False) -> bool:
    """Return whether `value` is a password, in a position where even a plain word is one.

    A `quoted` value cannot be code, and a shell word is not an attribute access.
    """
    if len(value) < _MIN_PASSWORD_LENGTH or is_placeholder(value) or _is_url_or_path(value):
        return False
    if not any(char.isascii() and char.isalnum() for char in value):
        return quoted and value.isalpha() and len(value) >= 6
    if _has_variable_word(value) and value.isupper() and value.isidentifier() and "_" in value:
        return False
    if quoted:
        is_label = " " in value and (
            "pass" in value.lower() or value[0].isupper() or value[-1] in ".:"
        )
        return value == value.strip() and not (is_label and not is_password(value.split()[-1]))
    if value.isidentifier() and not has_digit(value) and _is_secret_name(value):
        return is_shell_word and value.isalpha()
    if _is_code(value):
        is_dotted = value.replace(".", "").isalnum() and not _has_variable_word(value)
        return is_dotted and (is_shell_word or (value[0].isupper() and has_digit(value)))
    return not (
        value[0].isalpha() and has_digit(value) and _matches_pattern(_TECHNICAL_TERM, value)
    )


def is_password(value: str) -> bool:
    """Return whether `value` is a password, in a position that can also hold prose or a name."""
    has_symbol = not _SYMBOLS.isdisjoint(value[1:-1])
    return (
        len(value) >= 6
        and (has_digit(value) or has_symbol)
        and any(map(str.isalpha, value))
        and value.isascii()
        and " " not in value
        and is_literal_password(value, quoted=False)
        and not _matches_pattern(_TECHNICAL_TERM, value)
        and not _matches_pattern(_FILE_NAME, value)
        and not (value.islower() and not has_symbol and "/" in value)
    )


def is_strong_password(value: str) -> bool:
    """Return whether `value` is a password, with only a related word nearby as evidence."""
    if not 8 <= len(value) <= 64 or is_hexadecimal(value):
        return False
    if not (set(value).isdisjoint("=/\\()[]{}<>:`") and is_password(value)):
        return False
    has_both_cases = value not in (value.lower(), value.upper())
    if not _SYMBOLS.isdisjoint(value):
        return has_digit(value) and (has_both_cases or value[-1] in _SYMBOLS)
    if is_random(value) and (value.isalnum() or is_high_entropy(value)):
        return True
    # Several words followed by a number, or a word with digits in place of letters.
    pattern = r"(?:[A-Z][a-z]{2,}[.-]?){2,}\d{2,}|[A-Za-z]+(?:\d[a-z]+\d?){2,}"
    return has_both_cases and _matches_pattern(pattern, value)


def is_likely_password(value: str) -> bool:
    """Return whether `value` is a password, in a position where a user name is also possible."""
    word = value.rstrip("0123456789")
    is_numbered_word = word.isalpha() and 5 <= len(word) < len(value)
    return (is_numbered_word and is_password(value)) or is_strong_password(value)


def is_distinctive(value: str) -> bool:
    """Return whether another occurrence of the secret `value` must be the same secret."""
    return is_strong_password(value) or (len(value) >= 16 and is_random(value))


def is_in_binary_data(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is a chance match in an image or a PDF's ASCII85 stream."""
    if any(char in _CONTROL_CHARACTERS for char in text[max(0, start - 10) : end][:100]):
        return True
    return all(
        " " not in side and len(_ASCII85_SYMBOLS.intersection(side)) >= 6
        for side in (text[max(0, start - 80) : start], text[start : start + 80])
    )


def is_in_base64_data(text: str, offset: int) -> bool:
    """Return whether the word at `offset` is a chance sequence of letters in Base64 data."""
    before, after = text[max(0, offset - 30) : offset], text[offset : offset + 30]
    data = before[len(before.rstrip(_BASE64)) :] + after.removesuffix(after.lstrip(_BASE64))
    return len(data) >= 20 and not data.islower() and is_random(data)


def _is_url_or_path(value: str) -> bool:
    return "://" in value or value[1:3] == ":\\" or (value[0] == "/" and not is_high_entropy(value))


def _is_code(value: str) -> bool:
    """Return whether `value` is a call, a subscript, a generic type or an attribute access."""
    return not value.isalnum() and _matches_pattern(_CODE, value)


def _matches_pattern(pattern: str, value: str) -> bool:
    return bool(re.fullmatch(pattern, value[:_MAX_SAMPLE_LENGTH]))
