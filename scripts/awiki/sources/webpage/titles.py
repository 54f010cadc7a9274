"""Choosing a page's title among its headings and its metadata."""

import re
from itertools import islice

from lxml.html import HtmlElement

from awiki.sources.webpage import dom

_SEPARATOR = re.compile(r" (?:[-|–—·•»/]|::|--) ")
_MAX_CANDIDATES = 50
_MAX_UNCONFIRMED_H1_COUNT = 4
_CONFIRMED_SCORE = 4
_GENERIC_SITE_KEYS = {"blog", "docs", "documentation", "home", "news", "wiki"}
_CONTENT_XPATH = "boolean(ancestor::*[self::main or self::article or @role='main'])"
_LOGO_XPATH = "boolean((ancestor::a | .//a)[@href='/' or @rel='home'] | ancestor::nav)"


def read_declared_titles(tree: HtmlElement) -> list[str]:
    """Return the `<title>` and the Open Graph title of `tree`, if it has them."""
    paths = ("//title[not(ancestor::svg)]", "//meta[@property='og:title']/@content")
    titles = (dom.strip_invisible(tree.xpath(f"normalize-space({path})")) for path in paths)
    return [title for title in titles if title]


def find_title(body: HtmlElement, declared_titles: list[str]) -> tuple[str, HtmlElement | None]:
    """Return the title of a page, and the heading of `body` that displays it, if any."""
    headings = [*body.iter("h1"), *body.iter("h2"), *body.iter("h3")][:_MAX_CANDIDATES]
    segments = [list(map(_make_key, _SEPARATOR.split(title))) for title in declared_titles]
    scores = {heading: _score_heading(heading, segments) for heading in headings}
    if segments and (confirmed := _find_heading_after_site_name(body, segments[0])) is not None:
        scores = {confirmed: _CONFIRMED_SCORE}
    heading = max(scores, key=scores.__getitem__, default=None)
    # Among many `<h1>` elements that nothing confirms, the first is only a chapter.
    is_chapter = (
        max(scores.values(), default=0) < _CONFIRMED_SCORE
        and (bool(segments) and body.xpath("count(.//h1)") > _MAX_UNCONFIRMED_H1_COUNT)
        and heading is not None
        and heading.tag == "h1"
    )
    if heading is None or not scores[heading] or is_chapter:
        return _SEPARATOR.sub(" - ", next(iter(declared_titles), "")), None
    for line_break in heading.iter("br"):
        line_break.tail = f" {line_break.tail or ''}"
    text = dom.get_text(heading)
    # In a vault, one word such as "Introduction" does not identify a page without its site.
    keys, key = set(segments[0] if segments else ()), _make_key(text)
    if re.fullmatch("[A-Za-z]+", text) and key in keys and keys - {key} - _GENERIC_SITE_KEYS:
        text = " - ".join(dict.fromkeys(_SEPARATOR.split(declared_titles[0])))
    return text, heading


def _find_heading_after_site_name(body: HtmlElement, keys: list[str]) -> HtmlElement | None:
    """For a title "Page - Site" with `keys`, return the heading "Page" that follows "Site"."""
    has_site_heading = False
    for heading in islice(body.iter("h1", "h2"), _MAX_CANDIDATES):
        key = _make_key(dom.get_text(heading))
        if has_site_heading and key == keys[0]:
            return heading
        has_site_heading = has_site_heading or (len(keys) > 1 and key == keys[-1])
    return None


def _score_heading(heading: HtmlElement, segments: list[list[str]]) -> int:
    """Return the evidence that `heading` is the page's title and not the site's, or 0 for none.

    `segments` has the keys of the parts of each declared title. The last usually names the site.
    """
    key = _make_key(dom.get_text(heading))
    if not key or heading.xpath(_LOGO_XPATH):
        return 0
    is_top_level, is_in_content = heading.tag == "h1", heading.xpath(_CONTENT_XPATH)
    if not is_in_content and any(len(keys) > 1 and key == keys[-1] for keys in segments):
        return int(is_top_level and all(len(key) >= len(other) for other in segments[0]))
    if is_top_level:
        is_confirmed = any(
            key in keys or (key in "".join(keys) and len(key) * 2 > len("".join(keys)))
            for keys in segments
        )
        if is_confirmed or is_in_content:
            return 3 + is_confirmed + (is_confirmed and is_in_content)
        return int(not (segments and heading.xpath("ancestor::header")))
    is_confirmed = any(
        key == "".join(keys) or (key in keys[:-1] and len(key) * 4 > len("".join(keys)))
        for keys in segments
    )
    return 2 * is_confirmed


def _make_key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
