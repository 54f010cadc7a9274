"""Finds and removes the text that its writer put between `<private>` and `</private>`."""

import re
from collections.abc import Iterator

# Group 1 is the slash of a closing tag.
_TAG = r"(?i)<(/?)private(?:\s[^<>]{0,999})?>"
# A code span ends on its line, so that a stray backtick cannot expose a later private span.
_BACKTICKS_OR_NEWLINE = r"(?<!\\)`+|\n"

REMOVAL_WARNING = "text from <private> to </private>, or to the end, was removed"


def has_private_tag(text: str) -> bool:
    """Return whether `text` has an opening or closing tag outside code spans."""
    return bool(_find_tags(text))


def remove_private_spans(text: str, keep: str = "") -> str:
    """Return `text` without its private spans, except those that `keep` also has.

    Spans nest, and an unclosed one extends to the end. A tag in a code span is ordinary text.
    """
    kept_spans = {normalize_span(keep[start:end]) for start, end in find_spans(keep)}
    parts, offset = [], 0
    for start, end in find_spans(text):
        if normalize_span(text[start:end]) not in kept_spans:
            parts.append(text[offset:start])
            offset = end
    return "".join(parts) + text[offset:]


def may_have_private_tag(data: bytes) -> bool:
    """Return False only if `data` has no opening tag, without decoding it."""
    return bool(re.search(rb"<(?i:private)", data))


def normalize_span(span: str) -> str:
    """Return `span` without whitespace, for comparing it with an edited copy."""
    return "".join(span.split())


def close_span(span: str) -> str:
    """Return `span` with the closing tags that it lacks."""
    depth = sum(-1 if tag[1] else 1 for tag in _find_tags(span))
    return span + "</private>" * depth


def find_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each outermost span."""
    start = depth = 0
    for tag in _find_tags(text):
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def _find_tags(text: str) -> list[re.Match[str]]:
    tags = list(re.finditer(_TAG, text)) if "<" in text else []
    if tags and "`" in text:
        is_code = bytearray(len(text))
        for start, end in _find_code_spans(text):
            is_code[start:end] = b"\1" * (end - start)
        tags = [tag for tag in tags if not is_code[tag.start()]]
    # `ssh -i <private key>` names an argument, unless a closing tag follows.
    last_closing = max((tag.start() for tag in tags if tag[1]), default=-1)
    return [
        tag
        for tag in tags
        if tag.start() <= last_closing or "=" in tag[0] or len(tag[0][:-1].split()) == 1
    ]


def _find_code_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each pair of equally long backtick runs on one line."""
    runs: list[re.Match[str]] = []
    for match in re.finditer(_BACKTICKS_OR_NEWLINE, text + "\n"):
        if match[0] != "\n":
            runs.append(match)
            continue
        last_runs = {run[0]: run for run in runs}
        opening = None
        for run in runs:
            if not opening:
                opening = None if last_runs[run[0]] is run else run
            elif run[0] == opening[0]:
                yield opening.start(), run.end()
                opening = None
        runs = []
