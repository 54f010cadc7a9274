"""Parsing HTML, and the tree queries and edits that the other modules share."""

import re
from collections import Counter
from collections.abc import Iterable

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from awiki.core.errors import FormatError

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
# Control characters, zero-width spaces, direction overrides, and tag and supplementary variation
# characters. Joiners and direction marks are absent, because scripts and emoji need them.
_INVISIBLE_CHARACTERS = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\xad\u200b\u202a-\u202e\u2060-\u2069\ufeff\ufffe\uffff"
    "\U000e0000-\U000e01ef]"
)
_CLASS_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CLASS_HASH = re.compile(r"(?:^|_|--)(?=[a-z]{0,5}[A-Z\d])(?![A-Z][a-z]+$)[A-Za-z\d]{4,6}$")
_REMOVED_TAG = "awiki-removed"
_WRAPPER_TAGS = ("div", "span", "font", "center", "section", "b", "i", "u", "blockquote")
# The renderer is recursive. Unclosed tags nest far deeper than any layout does.
_MAX_WRAPPER_DEPTH, _MAX_DEPTH = 100, 140


def parse_html(html: str) -> HtmlElement:
    """Return the `<html>` element of `html`, without comments or invisible characters."""
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers display what follows `</body>`, and libxml2 discards it.
    html = re.sub(r"(?i)</(?:body|html)\s*>", "", html)
    tree = etree.fromstring(html.encode(errors="replace") + b"<p>", parser)
    if errors := parser.error_log.filter_from_fatals():
        raise FormatError(f"the HTML could not be parsed: {errors[0].message.split(',')[0]}")
    for depth, tags in ((_MAX_WRAPPER_DEPTH, _WRAPPER_TAGS), (_MAX_DEPTH, ("*",))):
        for element in tree.xpath("/*" * depth):
            for block in element.iterdescendants("div", "p", "li", "td"):
                block.text = "\n" + strip_invisible(block.text or "")
            etree.strip_tags(element, *tags)
    if _INVISIBLE_CHARACTERS.search(tree.text_content()):
        for element in tree.iter():
            element.text = element.text and strip_invisible(element.text)
            element.tail = element.tail and strip_invisible(element.tail)
    return tree


def strip_invisible(text: str) -> str:
    return _INVISIBLE_CHARACTERS.sub("", text)


def get_text(element: HtmlElement) -> str:
    """Return the text of `element` on one line."""
    return " ".join(element.text_content().split())


def get_attribute(element: HtmlElement, name: str) -> str:
    """Return the attribute `name` on one line and without invisible characters, or ""."""
    return strip_invisible(" ".join(element.get(name, "").split()))


def get_classes(element: HtmlElement) -> list[str]:
    return element.get("class", "").split()


def get_class_words(element: HtmlElement) -> str:
    """Return the classes of `element` in kebab case: `pageTOC_x1Yz` becomes `page-toc`.

    Generated hashes, and utility classes such as `md:w-[--sidebar]`, spell words only by accident.
    """
    classes = (name for name in get_classes(element) if ":" not in name and "[" not in name)
    names = (_CLASS_HASH.sub("", name) for name in classes)
    return " ".join("-".join(_CLASS_WORD.findall(name)).lower() for name in names)


def collect_ancestors(elements: Iterable[HtmlElement]) -> set[HtmlElement]:
    """Return `elements` and all of their ancestors."""
    ancestors: set[HtmlElement] = set()
    for element in elements:
        node: HtmlElement | None = element
        while node is not None and node not in ancestors:
            ancestors.add(node)
            node = node.getparent()
    return ancestors


def select_outermost(elements: Iterable[HtmlElement]) -> list[HtmlElement]:
    """Return those of `elements` that are not inside another of them, in the same order."""
    unique = dict.fromkeys(elements)
    return [element for element in unique if unique.keys().isdisjoint(element.iterancestors())]


def remove_elements(root: HtmlElement, elements: Iterable[HtmlElement]) -> None:
    """Remove `elements` from under `root`, and keep the text that follows each.

    `drop_tree` copies the preceding text on each call, which is quadratic over many siblings.
    """
    for element in list(elements):
        if element is not root:
            element.tag = _REMOVED_TAG
    etree.strip_elements(root, _REMOVED_TAG, with_tail=False)


def replace_element(element: HtmlElement, tag: str, text: str, **attributes: str) -> None:
    """Turn `element` into a `tag` element that has only `text` and `attributes`."""
    element.clear(keep_tail=True)
    element.tag, element.text = tag, text
    element.attrib.update(attributes)


class TextSizes:
    """The count of non-whitespace characters under each element: in `total`, and outside links."""

    def __init__(self, root: HtmlElement) -> None:
        self.total: Counter[HtmlElement] = Counter()
        self.prose: Counter[HtmlElement] = Counter()
        for element in reversed(list(root.iter())):
            total = prose = count_characters(element.text)
            for child in element:
                tail_size = count_characters(child.tail)
                total += self.total[child] + tail_size
                prose += self.prose[child] + tail_size
            self.total[element] = total
            self.prose[element] = 0 if element.tag == "a" and element.get("href") else prose


def count_characters(text: str | None) -> int:
    return len("".join(text.split())) if text else 0
