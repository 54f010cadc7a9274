"""Formatting of text output: counts, truncated lists and terminal styles."""

import os
import re
import sys

from awiki.cli.output import replace_control_characters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from awiki.index.link_graph import BrokenLink

_DEFAULT_MAX_ITEMS = 20


def format_truncated_list(items: Iterable[str], max_items: int = _DEFAULT_MAX_ITEMS) -> list[str]:
    """Return the first `max_items` of `items` as indented lines, then the count of the rest."""
    lines = [f"  {item}" for item in items]
    if len(lines) <= max_items:
        return lines
    return [*lines[:max_items], f"  and {len(lines) - max_items:,} more; --json lists all"]


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, pluralized with "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_broken_links(links: Sequence[BrokenLink], private_count: int) -> list[str]:
    """Return the report of `links` and of `private_count` more in private notes, or no line."""
    if not (links or private_count):
        return []
    lines = format_truncated_list(
        f"{link.path}:{link.line}  {link.link}" + (f"  (now means {link.now})" if link.now else "")
        for link in links
    )
    private_lines = [f"  {private_count} in private notes"] if private_count else []
    total_count = len(links) + private_count
    return [f"this breaks {format_count(total_count, 'link')}:", *lines, *private_lines]


def is_styled() -> bool:
    """Return whether stdout is a terminal on which escape sequences are allowed."""
    is_disabled = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not is_disabled


def format_hyperlink(text: str, path: str) -> str:
    """Return `text` as an OSC 8 hyperlink that opens the absolute `path` in Obsidian."""
    from urllib.parse import quote

    uri = f"obsidian://open?path={quote(path, safe='')}"
    return f"\x1b]8;;{uri}\x1b\\\x1b[36m{replace_control_characters(text)}\x1b[0m\x1b]8;;\x1b\\"


def highlight_words(text: str, words: list[str]) -> str:
    """Return `text` with `words` in bold. A word of 4 or more characters matches by prefix."""
    word_patterns = [
        re.escape(word[: max(len(word) - 2, 4)]) + r"[a-z]*" * (len(word) > 3)
        for word in words
        if word
    ]
    if not word_patterns:
        return replace_control_characters(text)
    pattern = rf"(?i)(?<![a-z])(?:{'|'.join(word_patterns)})(?![a-z])"
    return re.sub(pattern, "\x1b[1;33m\\g<0>\x1b[0m", replace_control_characters(text))
