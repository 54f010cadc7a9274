"""The style sheet rules that determine whether a reader can see an element's text.

Inline styles and `<style>` elements are read. External style sheets are not fetched.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from lxml.html import HtmlElement

from awiki.markdown.css import COMMENT, Style, has_tiny_font, is_hidden, parse_style
from awiki.sources.webpage import dom

# A compound selector, as the set of its tag, `.class` and `#id` parts.
type Compound = frozenset[str]

_SUPPORTED_SELECTOR = re.compile(r"[\w\s.#>-]{1,200}")
# Bounds the work per element on a style sheet that repeats one selector.
_MAX_RULES_PER_KEY = 64


class StyleSheet:
    """The rules of a document whose selectors have only tags, classes, ids and combinators."""

    def __init__(self, tree: HtmlElement) -> None:
        self._rules: dict[str, list[tuple[tuple[int, ...], list[Compound], Style]]] = defaultdict(
            list
        )
        sheets = (sheet for sheet in tree.iter("style") if sheet.get("media") != "print")
        css = "\n".join(sheet.text or "" for sheet in sheets if not _is_in_noscript(sheet))
        for index, (selectors, declarations, is_conditional) in enumerate(_parse_rules(css)):
            style = parse_style(declarations)
            # A rule for some screen sizes can reveal text, but does not hide it from everyone.
            if not style or (is_conditional and (is_hidden(style) or has_tiny_font(style))):
                continue
            for selector in filter(_SUPPORTED_SELECTOR.fullmatch, selectors.split(",")):
                parts = [re.findall(r"[.#]?[\w-]+", part) for part in re.split(r"[\s>]+", selector)]
                if parts := list(filter(None, parts)):
                    rank = (selector.count("#"), selector.count("."), len(parts), index)
                    rules = self._rules[parts[-1][-1]]
                    if len(rules) < _MAX_RULES_PER_KEY:
                        rules.append((rank, list(map(frozenset, parts)), style))

    def compute_style(self, element: HtmlElement) -> Style:
        """Return the declarations that apply to `element` itself, without inherited ones."""
        style: Style = {}
        if self._rules:
            keys = _get_selector_keys(element)
            rules = [rule for key in keys for rule in self._rules.get(key, ())]
            for _, compounds, declarations in sorted(rules, key=lambda rule: rule[0]):
                if compounds[-1] <= keys and _has_ancestors(element, compounds[:-1]):
                    style |= declarations
        if inline_style := element.get("style"):
            style |= parse_style(inline_style)
        return style


def _is_in_noscript(element: HtmlElement) -> bool:
    return next(element.iterancestors("noscript"), None) is not None


def _parse_rules(css: str) -> Iterator[tuple[str, str, bool]]:
    """Yield the selectors and declarations of each screen rule, and whether it is conditional."""
    preludes: list[str] = []
    tokens = re.split(r"([{}])", COMMENT.sub("", css))
    for text, brace in zip(tokens[::2], tokens[1::2], strict=False):
        if brace == "{":
            preludes.append(text.rpartition(";")[2].strip())
        elif preludes:
            selectors = preludes.pop()
            outer = preludes[0] if preludes else "@layer"
            if outer.startswith("@") and not outer.startswith("@media print"):
                yield selectors, text, not re.fullmatch(r"@layer.*|@media (?:screen|all)", outer)


def _get_selector_keys(element: HtmlElement) -> set[str]:
    classes = (f".{name}" for name in dom.get_classes(element))
    return {str(element.tag), f"#{element.get('id', '')}", *classes}


def _has_ancestors(element: HtmlElement, compounds: list[Compound]) -> bool:
    ancestors = element.iterancestors()
    return all(
        any(compound <= _get_selector_keys(ancestor) for ancestor in ancestors)
        for compound in reversed(compounds)
    )
