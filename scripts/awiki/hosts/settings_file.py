"""Parses a host's JSON or YAML settings, and edits one JSON value without reformatting others."""

import json
import re
from typing import Any

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import yaml_text

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_BEFORE_KEY = re.compile(r'\s*,?\s*(?=")')
_COLON = re.compile(r"\s*:\s*")


class _MemberSpan(Record):
    """The character offsets of a top-level `"key": value` pair."""

    key: str
    start: int
    end: int


def build_format_error(path: str, reason: str) -> FormatError:
    return FormatError(f"{path} was not modified: {reason}; fix it and try again")


def load_yaml(text: str, path: str) -> dict[str, Any]:
    """Return the mapping in `text`, which may be empty. `path` is used in error messages."""
    try:
        return yaml_text.load_mapping(text) if text else {}
    except FormatError as error:
        raise build_format_error(path, f"invalid YAML ({error})") from None


def load_json(text: str, path: str, *, allow_comments: bool = False) -> dict[str, Any]:
    """Return the object in `text`, which may be empty. `path` is used in error messages."""
    text = files.split_bom(text)[1]
    try:
        settings = json.loads((_mask_comments(text) if allow_comments else text).rstrip() or "{}")
    except (ValueError, RecursionError) as error:
        raise build_format_error(path, f"invalid JSON ({error})") from None
    if not isinstance(settings, dict):
        raise build_format_error(path, "the top-level value is not a JSON object")
    return settings


def _mask_comments(text: str) -> str:
    """Return `text` with comments replaced by spaces, so that all offsets are preserved."""
    return _STRING_OR_COMMENT.sub(
        lambda match: re.sub(r"\S", " ", match[1]) if match[1] else match[0], text
    )


def _list_member_spans(masked_text: str) -> list[_MemberSpan]:
    decoder, members = json.JSONDecoder(), []
    offset = masked_text.index("{") + 1
    while separator := _BEFORE_KEY.match(masked_text, offset):
        key, offset = decoder.raw_decode(masked_text, separator.end())
        colon = _COLON.match(masked_text, offset)
        _, offset = decoder.raw_decode(masked_text, colon.end() if colon else offset)
        members.append(_MemberSpan(key, separator.end(), offset))
    return members


def set_json_value(text: str, path: str, key: str, value: object) -> str:
    """Return `text` with the top-level `key` set to `value`, or removed if `value` is None.

    `text` must be valid for `load_json`. `path` is used in error messages.
    """
    if "{" not in _mask_comments(text):
        text += "{}\n"
    masked_text = _mask_comments(text)
    members = _list_member_spans(masked_text)
    target = next((member for member in reversed(members) if member.key == key), None)
    if target and text[target.start : target.end] != masked_text[target.start : target.end]:
        raise build_format_error(path, f'the comments inside "{key}" would be lost')
    if value is None:
        return _remove_member(text, masked_text, members, target) if target else text
    indent_match = re.search(r'^[ \t]+(?=")', masked_text, re.MULTILINE)
    indent = indent_match[0] if indent_match else "  "
    member_text = json.dumps({key: value}, ensure_ascii=False, indent=indent)[1:-1]
    # A lone surrogate has no UTF-8 encoding, so it is written back as an escape sequence.
    member_text = files.match_line_endings(
        member_text.encode(errors="backslashreplace").decode(), text
    )
    if target:
        return text[: target.start] + member_text.strip() + text[target.end :]
    if members:
        return f"{text[: members[-1].end]},{member_text.rstrip()}{text[members[-1].end :]}"
    body_offset = masked_text.index("{") + 1
    return text[:body_offset] + member_text + text[body_offset:]


def _remove_member(
    text: str, masked_text: str, members: list[_MemberSpan], target: _MemberSpan
) -> str:
    """Return `text` without `target`, which is one of `members`, and its separating comma."""
    prefix, suffix = text[: target.start], text[target.end :]
    # Whitespace after a comment is kept, because its newline may terminate the comment.
    if len(masked_text[: target.start].rstrip()) == len(prefix.rstrip()):
        prefix = prefix.rstrip()
    if target is not members[-1]:
        comma_offset = masked_text.index(",", target.end) - target.end
        suffix = suffix[:comma_offset] + suffix[comma_offset + 1 :]
    elif len(members) > 1:
        comma_offset = masked_text.index(",", members[-2].end)
        prefix = prefix[:comma_offset] + prefix[comma_offset + 1 :]
    return prefix + suffix
