"""Finds the value that belongs to a secret's name, in any configuration or programming syntax."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import (
    NON_LATIN_NAMES,
    Span,
    get_line_after,
    get_line_before,
    names,
    prose,
    values,
)
from awiki.core.secret_detection.names import LOGIN, NAME_CHARACTERS, PASSWORD, SECRET

_MAX_NAME_LENGTH = 60
# A rejected value that is longer than this is not rescanned for nested assignments.
_MAX_RESCAN_LENGTH = 200
_OPERATOR = (
    r"""[\\"'`*\]]{0,4}+(?:[ ]\([\w -]{1,30}\)\**(?=:))?(?:"""
    r"""[ \t]*+(?P<assignment>(?::[ ]?&?[\w\[\]?]{2,20}|(?<=[ ])string)[ ]=(?!=)|[:?]=|=>|=(?!=)"""
    r"""|:-(?=[^\s}]{1,200}\})|<-|->[ ]|::?|：|→|%3[Dd]|\|(?=[ ])|>(?=[^<\s]{1,200}</))"""
    r"""|(?P<argument>[ ]?,|\(|[ ]?[!=]==?|\)?[ ](?:\|\||\?\??:?|or))(?=[ ]?[bru@]?\\?["'])"""
    r"""|(?P<space>[ \t]))(?:\*\*(?=[ ]))?[ \t]*+"""
)
# The second half of a record such as `name: DB_PASSWORD`, `value: ...`.
_VALUE_FIELD = (
    r"""(?i)[\\"']{0,2}+(?:</\w+>)?[\s,{]{1,40}?"""
    r"""(?:(?:--)?["']?(?:type|description|sensitive)\b[^\n,]{1,80}?[\s,]{1,20}){0,3}"""
    r"""(?:\\?"?(?:parameter)?(?:value|default)\\?"?[ ]*[:=][ ]*"""
    r"""|--(?:value|body|secret-string)[ =])"""
    r"""|["']?(?:</\w+>|>)\s{0,40}<(?:string|value)>"""
)
# A value on the next line: a YAML block scalar, an indented scalar or a Markdown code block.
_LINE_BREAK = r"(?:[|>][-+]?)?\r?\n(?:\r?\n)?(?:```\w*\r?\n)?[ \t]*+(?=\S+\r?(?:\n|$))"
_VALUE = (
    r"""[bruNE@]?(?P<quote>\\?["'`]|\*\*)"""
    r"""(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\r\n])|''){1,600}+)(?P=quote)"""
    r"""|[“‘«](?P<typographic>[^”’»\r\n]{1,200})[”’»]"""
    # An unquoted value ends before the next field of a query or connection string.
    r"""|(?P<bare>(?:(?![&;,][\w .-]{1,30}=|</|%26\w)[^\s"'`\\\0，。]|(?<=\w\w)["'](?=\w))++)"""
)
# In a .env or YAML file a value runs to the end of its line, whatever symbols it contains.
_REST_OF_LINE = (
    r"""(?m)(?:=|:[ ])(?!(["'`])\S{0,400}\1[,;]?\r?$)"""
    r"""((?:(?![&;,]\w{3,30}=)[!-~]){1,400}+)(?=\r?$)"""
)
_AUTHORIZATION = r"\W{1,8}[A-Za-z][\w-]{2,20} ((?:[\w+/~|:-]|\.(?=\w)){12,4000}+=*+)(?![\w\"]{2})"
_DECLARATION_WORDS = ("ENV", "ARG", "set", "setx", "setenv", "SetEnv", "-x", "-gx", "#define")


class _Name:
    """An occurrence of a secret's name in a text. `before` is the text before it on its line."""

    def __init__(self, text: str, offset: int) -> None:
        head = text[max(0, offset - _MAX_NAME_LENGTH) : offset]
        tail = text[offset : offset + _MAX_NAME_LENGTH]
        self.start = offset - len(head) + len(head.rstrip(NAME_CHARACTERS))
        self.end = offset + len(tail[: len(tail) - len(tail.lstrip(NAME_CHARACTERS))].rstrip(".-"))
        if tail.startswith(NON_LATIN_NAMES):
            self.start = offset
            self.end = offset + len(next(filter(tail.startswith, NON_LATIN_NAMES)))
        elif text[self.start - 1 : self.start + 1] in ("\\n", "\\t"):
            self.start += 1
        self.text = text[self.start : self.end]
        self.before = get_line_before(text, self.start, 120)
        if tail.lower().startswith("log in"):
            self.end, self.text = offset + len("log in"), LOGIN
        self.kind, self.is_unambiguous = names.classify_name(self.text, self.before)

    @property
    def marker_kind(self) -> str:
        return PASSWORD if self.kind == LOGIN else self.kind


def find_named_secrets(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the values of the names that contain `offsets`, which are in ascending order."""
    scanned_end = table_end = 0
    for offset in offsets:
        if offset < scanned_end:
            continue
        name = _Name(text, offset)
        scanned_end = name.end
        yield from prose.find_mnemonic(text, name.text, name.before, name.end)
        if "|" in name.before and "echo" in name.before:
            from awiki.core.secret_detection import commands

            yield from commands.find_piped_password(text, name.start)
        if name.text.lower().endswith("authorization"):
            yield from _find_authorization(text, name.end)
        # The name is the user in `scheme://apikey:password@host`, which `connections` handles.
        if not name.kind or name.before.endswith("://") or values.is_in_base64_data(text, offset):
            continue
        if offset >= table_end and _is_column_name(text, name):
            from awiki.core.secret_detection import tables

            spans, table_end = tables.find_column_secrets(text, name.start)
            yield from spans
        span, scanned_end = _find_value(text, name)
        if span:
            yield span
        elif _can_announce_password(text, name):
            yield from prose.find_nearby_password(text, name.kind, name.start, name.end)


def _can_announce_password(text: str, name: _Name) -> bool:
    """Return whether a password can be near `name` without being assigned to it."""
    if name.text == "identified":
        return any(word in name.before.lower() for word in ("create ", "alter ", "grant "))
    if name.kind == LOGIN:
        return name.is_unambiguous or text.startswith("(", name.end)
    # `PASS` starts a line of a test report.
    is_password_name = name.kind == PASSWORD and name.text != "PASS"
    return is_password_name or (name.kind == SECRET and name.text.isalpha())


def _find_authorization(text: str, offset: int) -> Iterator[Span]:
    """Find the credentials of the `Authorization` header whose name ends at `offset`."""
    separator = text[offset : offset + 5]
    if set(separator).isdisjoint(":=,") and not separator.startswith((' "', " '")):
        return
    match = _match_at(_AUTHORIZATION, text, offset)
    if match and values.is_token(match[1], quoted=True):
        yield "authorization", *match.span(1)


def _is_column_name(text: str, name: _Name) -> bool:
    left, right = name.before.rstrip(' "`*')[-1:], get_line_after(text, name.end, 40)
    right = right.lstrip(' "`*')[:1]
    return right in "|,;\t)" and (left in "|,;\t(" or right == "|") and bool(left or right)


def _match_at(pattern: str, text: str, offset: int) -> re.Match[str] | None:
    return re.compile(pattern, re.ASCII).match(text, offset)


def _find_value(text: str, name: _Name) -> tuple[Span | None, int]:
    """Return the secret that is assigned to `name`, if any, and the offset to resume at."""
    after = text[name.end : name.end + _MAX_RESCAN_LENGTH]
    if not _can_have_value(text, name, after):
        return None, name.end
    line_match = (
        name.kind in (PASSWORD, SECRET)
        and after.startswith(("=", ": "))
        and _match_at(_REST_OF_LINE, text, name.end)
    )
    if (
        line_match
        and values.is_high_entropy(line_match[2])
        and (name.is_unambiguous or not values.is_placeholder(line_match[2]))
        and set(name.before).isdisjoint("\"'`({")
        and not line_match[2].startswith("${")
        and "REDACTED" not in line_match[2]
    ):
        return (name.kind, *line_match.span(2)), line_match.end()
    if _has_value_field(after) and (field := _match_at(_VALUE_FIELD, text, name.end)):
        operator, offset = ":", field.end()
    elif match := _match_at(_OPERATOR, text, name.end):
        operator, offset = match["assignment"] or match["argument"] or " ", match.end()
    else:
        return None, name.end
    if operator in (":", "=") and (line_break := _match_at(_LINE_BREAK, text, offset)):
        operator, offset = "\n", line_break.end()
    if not (value_match := _match_at(_VALUE, text, offset)):
        return None, name.end
    if value_match[0].endswith("(") and (argument := _match_at(_VALUE, text, value_match.end())):
        # The value is wrapped in a call, such as `SecretStr("...")`.
        value = argument["quoted"] or ""
        if value and (
            values.is_likely_password(value) or values.is_token(value, quoted=True, strict=True)
        ):
            return (name.marker_kind, *argument.span("quoted")), argument.end()
    if span := _extract_secret(name, operator, value_match):
        return span, span[2]
    return None, value_match.end() if len(value_match[0]) > _MAX_RESCAN_LENGTH else name.end


def _can_have_value(text: str, name: _Name, after: str) -> bool:
    """Return False for most names in sentences, so that no pattern is compiled for them."""
    if name.kind not in (PASSWORD, SECRET) and not any(
        len(word) >= 16 or (len(word) >= 8 and values.has_digit(word)) for word in after.split()
    ):
        return False
    if after[:1] == " " and after[1:2].isalpha():
        return _takes_argument(text, name)
    return (
        not after.startswith(("/", ".", "`/", "`,", "` ")) or "=" in after[:4] or "|" in after[:4]
    )


def _has_value_field(after: str) -> bool:
    return any(word in after.lower() for word in ("value", "default", "string", "--body"))


def _takes_argument(text: str, name: _Name) -> bool:
    """Return whether the word after `name` and a space is its value, as after a flag or `ENV`."""
    previous_words = name.before.split()
    following_words = get_line_after(text, name.end, _MAX_RESCAN_LENGTH).split()
    return (
        name.text.startswith("-")
        or following_words[:1] in (["string"], ["or"])
        or (bool(previous_words) and previous_words[-1] in _DECLARATION_WORDS)
        or (previous_words[-2:-1] in (["login"], ["user"]) and name.text.islower())
        or (not previous_words and len(following_words) == 1 and not name.text.istitle())
    )


def _extract_secret(name: _Name, operator: str, match: re.Match[str]) -> Span | None:
    """Return the value in `match`, a match of `_VALUE` after `name`, if it is a secret."""
    group = "bare" if match["bare"] else "quoted" if match["quoted"] else "typographic"
    value, start, quoted = match[group], match.start(group), group != "bare"
    if not quoted:
        if value.endswith("...") or (operator == "\n" and value.endswith(":")):
            return None
        value = value.rstrip(",;.:)]}*")
    if not value:
        return None
    end = start + len(value)
    if name.kind == LOGIN:
        user, separator, password = value.partition(":")
        if separator and user.replace("@", "").strip(NAME_CHARACTERS) == "":
            is_secret = bool(password) and values.is_password(password)
            return (PASSWORD, end - len(password), end) if is_secret else None
        is_variable = name.text.isupper() and name.is_unambiguous and "LOGIN" not in name.text
        is_secret = (is_variable and values.is_strong_password(value)) or (
            "login" not in name.text.lower()
            and ";" not in value
            and values.is_token(value, quoted=quoted, strict=True)
        )
    elif name.kind in (PASSWORD, SECRET):
        is_secret = _is_password(name, operator, match.string, (start, end), quoted=quoted)
    else:
        is_assigned = operator in ("=", ":") and name.is_unambiguous
        is_secret = values.is_token(value, quoted=quoted, strict=not is_assigned) or (
            is_assigned and values.is_strong_password(value)
        )
        # A hash is more often mentioned after such a word than it is the value.
        is_secret &= operator != " " or _takes_argument(match.string, name)
    return (name.marker_kind, start, end) if is_secret else None


def _is_password(
    name: _Name, operator: str, text: str, span: tuple[int, int], *, quoted: bool
) -> bool:
    """Return whether the value at `span`, which follows `name` and `operator`, is a password."""
    value, after = text[slice(*span)], text[span[1] : span[1] + 2]
    if name.text.endswith("PIN"):
        return value.isdigit() and 4 <= len(value) <= 8 and "GPIO" not in name.text
    if not name.is_unambiguous:
        if name.text == "PASS" and operator != "=" and not name.before.strip("- "):
            return False
        if name.text.lower() in ("pass", "pwd", "passe", "psk") and operator != " ":
            return values.is_password(value)
        # A secret can also be the name of a resource, such as `tls-cert-2`.
        if name.text.lower() == SECRET and operator != " " and value.isalnum():
            return values.is_password(value) or (value.isdigit() and len(value) >= 6)
        return values.is_strong_password(value) or (
            operator != " " and values.is_token(value, quoted=quoted, strict=True)
        )
    is_shell_word = text[name.end : span[0]] == "=" and name.text.isupper()
    is_file_name = name.text == "passwd" and name.before.endswith("/")
    if is_file_name or name.text.lower() in (value.lower(), "identified"):
        return False
    if _is_literal(name, operator, text, after, quoted=quoted) or (
        value.isdigit() and operator in (":", "=", "|", "：")
    ):
        is_flag_description = operator == " " and not quoted and value.islower() and "-" in value
        return values.is_literal_password(value, quoted=quoted, is_shell_word=is_shell_word) and (
            not is_flag_description or values.has_digit(value)
        )
    return values.is_password(value) or values.is_token(value, quoted=quoted, strict=True)


def _is_literal(name: _Name, operator: str, text: str, after: str, *, quoted: bool) -> bool:
    """Return whether a plain word after `name` and `operator`, and before `after`, is a literal.

    It is one in a string, in shell and in YAML, but not as a variable or in prose.
    """
    if operator.strip() == ",":
        return name.before.endswith(("('", '("')) and name.text.isupper() and "_" in name.text
    if operator == "(":
        return name.text.lower().startswith(("set", "with")) or name.text.endswith("assword")
    if operator == " ":
        if quoted:
            return text[name.end + 1 : name.end + 2] in "'\" \t" or _takes_argument(text, name)
        if not _takes_argument(text, name):
            return False
    if quoted:
        return not operator.strip().startswith(("==", "!="))
    if operator == "=":
        is_statement = text[name.end] == " " and (
            name.before.endswith(("  ", "\t\t", ", ")) or name.text.startswith(("self.", "this."))
        )
        return name.text.isupper() or not (is_statement or after.startswith((",", ")", " =")))
    ends_value = not after or after.startswith(("\n", "\r", "\\n", " #", " -", " \\", "</"))
    return operator == ":-" or (operator in (":", " ", ">", "：") and ends_value)
