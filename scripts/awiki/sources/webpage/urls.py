"""Resolving the URLs of a page's links and images."""

import re
from urllib.parse import quote, urljoin, urlsplit

from lxml.html import HtmlElement

from awiki.sources.webpage import dom

_SAFE_SCHEMES = ("http", "https", "ftp", "mailto", "tel")
_CANONICAL_XPATH = "//link[@rel='canonical']/@href | //meta[@property='og:url']/@content"
_SAVED_FROM_COMMENT = re.compile(r"<!-- saved from url=\(\d+\)(\S+)")
_UNSAFE_CHARACTERS = re.compile(r"[\s()<>\[\]\\`|\"$]|%(?=%)")


def find_base_url(tree: HtmlElement, html: str, source_url: str) -> str:
    """Return the URL against which the links of the page at `source_url` resolve.

    A saved page uses the address that it was saved from, if it declares one.
    """
    if not source_url.startswith(("http:", "https:")):
        declared = [*tree.xpath(_CANONICAL_XPATH), *_SAVED_FROM_COMMENT.findall(html[:2048])]
        urls = (resolve_url(url, "") for url in declared)
        source_url = next((url for url in urls if url.startswith(("http:", "https:"))), source_url)
    return resolve_url(tree.xpath("string(//base/@href)"), source_url) or source_url


def resolve_url(reference: str, base_url: str) -> str:
    """Return `reference` as a Markdown link destination, or "" if it is invalid or runs code."""
    reference = dom.strip_invisible(reference).strip()
    try:
        scheme = urlsplit(reference).scheme
        url = urljoin(base_url, reference)
    except ValueError:
        return ""
    if not reference or (scheme and scheme not in _SAFE_SCHEMES) or url.startswith("#"):
        return ""
    return _UNSAFE_CHARACTERS.sub(lambda match: quote(match[0]), url)
