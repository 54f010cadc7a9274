"""Locating the secrets in a text by line, for lint and for the check before a git commit."""

from awiki.core import redaction


def find_secret_lines(text: str) -> list[tuple[int, str]]:
    """Return the 1-based line number and the kind of each secret in `text`, in order."""
    secrets = redaction.find_secrets(text)
    line_numbers = get_line_numbers(text, [secret.start for secret in secrets])
    return [(line, secret.kind) for line, secret in zip(line_numbers, secrets, strict=True)]


def get_line_numbers(text: str, offsets: list[int]) -> list[int]:
    """Return the 1-based line number in `text` of each of the ascending `offsets`, in one pass."""
    line_numbers = [1]
    for start, end in zip([0, *offsets], offsets, strict=False):
        line_numbers.append(line_numbers[-1] + text.count("\n", start, end))
    return line_numbers[1:]
