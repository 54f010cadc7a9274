"""Finding the file names in Bases, Dataview and search queries, which are not links."""

import re

from awiki.markdown import names

_QUERY_PATTERN = (
    r"(?:(`{3})|~{3})(?<![`~]{4})[`~]*+[ \t]*+(?:base|dataview(?:js)?|query|tasks)[ \t\r]*\n"
    r"(?s:.*?)(?:(?(1)```|~~~)|\Z)|`\$?=[^`\n]+`"
)
_FILE_REFERENCE_PATTERN = r"""(?=\[\[([^\[\]|#\n]++)|"([^"\n]*+)"|'([^'\n]*+)')"""
_QUERY_LANGUAGES = ("dataview", "base", "query", "tasks")


def find_query_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each query block and inline query in the note `text`."""
    has_fence = "```" in text or "~~~" in text
    may_have_block = has_fence and any(language in text for language in _QUERY_LANGUAGES)
    if not (may_have_block or "`=" in text or "`$=" in text):
        return []
    return [match.span() for match in re.finditer(_QUERY_PATTERN, text)]


def find_reference_line(text: str, spans: list[tuple[int, int]], targets: set[str]) -> int:
    """Return the first line in `spans` of `text` that names one of `targets`, or 0.

    `targets` are normalized paths without `.md`. A query names one by a wikilink or a string.
    """
    pattern = re.compile(_FILE_REFERENCE_PATTERN)
    for start, end in spans:
        for match in pattern.finditer(text, start, end):
            target = "".join(match.groups("")).strip("\\ ").removeprefix("/")
            if names.strip_md_suffix(names.normalize_name(target)) in targets:
                return text.count("\n", 0, match.start()) + 1
    return 0
