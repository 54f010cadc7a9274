"""Splits a document into its prose and its fenced code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(
    r"^[ ]*(?P<fence>```+|~~~+)[ ]*(?P<language>\w*)[^\n`]*\n(?P<code>.*?)^[ ]*(?P=fence)[ ]*$",
    re.MULTILINE | re.DOTALL,
)
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(?P<code>(?:.|\n(?!\n))+?)(?<!`)\1(?!`)")


class Problem(NamedTuple):
    line: int
    message: str


class CodeBlock(NamedTuple):
    line: int
    language: str
    code: str


def get_line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def find_code_blocks(text: str) -> Iterator[CodeBlock]:
    for match in _FENCE.finditer(text):
        yield CodeBlock(
            get_line_number(text, match.start("code")), match["language"], match["code"]
        )


def blank_matches(pattern: re.Pattern[str], text: str) -> str:
    """Remove the matches of `pattern` from `text`, preserving line numbers."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def strip_code_blocks(text: str) -> str:
    return blank_matches(_FENCE, text)
