"""Checks that relative links resolve to a file and a heading, by GitHub's rules."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from validation import markdown
from validation.markdown import Problem

_LINK = re.compile(r"(?:\]\(|^\[[^\]^]+\]: +)(<[^>\n]+>|[^\s)]+)", re.MULTILINE)


def check_links(text: str, document: Path, root: Path) -> Iterator[Problem]:
    text = markdown.blank_matches(markdown.CODE_SPAN, markdown.strip_code_blocks(text))
    for match in _LINK.finditer(text):
        link = urlsplit(match[1].strip("<>"))
        if link.scheme or link.netloc:
            continue
        target = (document.parent / unquote(link.path)).resolve() if link.path else document
        line = markdown.get_line_number(text, match.start())
        if not target.exists() or not target.is_relative_to(root):
            yield Problem(line, f"link {match[1]} matches no file in the repository")
        elif (
            link.fragment
            and target.suffix == ".md"
            and unquote(link.fragment) not in _read_anchors(target)
        ):
            yield Problem(line, f"link {match[1]} matches no heading in {target.name}")


def _read_anchors(document: Path) -> set[str]:
    text = markdown.strip_code_blocks(document.read_text(encoding="utf-8"))
    headings = re.findall(r"^#{1,6} +(.+?) *$", text, re.MULTILINE)
    slug_counts = Counter(
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
    )
    return {
        f"{slug}-{index}" if index else slug
        for slug, count in slug_counts.items()
        for index in range(count)
    }
