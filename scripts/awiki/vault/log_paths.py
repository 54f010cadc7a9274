"""Finds and masks the paths in lines of log.md, which others read through git or a server."""

import re

PRIVATE_PLACEHOLDER = "(private)"
# A Markdown code span. Group 2 is the path.
PATH_PATTERN = re.compile(r"(`+) ?(.+?) ?\1(?!`)")


def extract_paths(line: str) -> list[str]:
    """Return the paths in `line`, without the line number that a report appends."""
    return [re.sub(r":\d+$", "", match[2]) for match in PATH_PATTERN.finditer(line)]


def mask_paths(line: str) -> str:
    """Mask every path in `line`: the path of a private page's source reveals as much as its own."""
    return PATH_PATTERN.sub(PRIVATE_PLACEHOLDER, line)
