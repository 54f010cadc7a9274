"""Checks for secrets and for absolute paths that are specific to one machine."""

import re
from collections.abc import Iterator

from awiki.core import redaction
from validation.markdown import Problem, get_line_number

_PRIVATE_PATH = re.compile(
    r"(?<![\w.~}/-])/(?:(?:home|Users)/(?!(?:user|you|me|name|example)\b)|(?:root|work)/)\w[\w./-]*"
)


def check_leaks(text: str) -> Iterator[Problem]:
    for secret in redaction.find_secrets(text):
        yield Problem(
            get_line_number(text, secret.start),
            f"possible secret ({secret.kind}); use a placeholder, or concatenate it from parts",
        )
    for match in _PRIVATE_PATH.finditer(text):
        yield Problem(
            get_line_number(text, match.start()),
            f"{match[0]} is a private path; use ~ or /home/user",
        )
