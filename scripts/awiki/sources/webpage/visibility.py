"""Removing what a reader of the page cannot see. Tabs and collapsed sections count as visible."""

import re

from lxml import etree
from lxml.html import HtmlElement

from awiki.markdown import css
from awiki.sources.webpage import dom, styles

_UNRENDERED_TAGS = (
    *("head", "title", "script", "style", "template", "svg", "canvas", "iframe", "object", "embed"),
    *("audio", "video", "select", "datalist", "noembed", "noframes", "rp", "annotation", "map"),
)
_REVEALING_CLASS = re.compile(
    r"(?:(?<!print)(?<!focus):|\bd-(?:sm|md|lg|x+l)-)!?(?:block|flex|inline|grid|table|contents|visible)"
)
_PANEL_CLASS = re.compile(
    r"(?<![a-z])(?:tab-?(?:pane|panel|content|item|body)|tabs-(?:panel|content)|tabbed-block"
    r"|code-tab|accordion-(?:body|content|panel|collapse)|collapse|collapsible-content)(?![a-z])"
)
_TAB_GROUP_CLASS = re.compile(r"(?<![a-z])(?:tabs|tab-?(?:content|set|group)|code-group)(?![a-z])")
# React streams content in hidden elements with these ids, and a script then moves it into place.
_STREAMED_ID = re.compile(r"S:[0-9a-f]+")
_MAX_APPLICATION_SHELL_CHARS = 300


def remove_invisible(tree: HtmlElement) -> None:
    """Remove from `tree` the elements and text that a browser does not display."""
    sheet = styles.StyleSheet(tree)
    _replace_formulas(tree)
    for template in tree.xpath("//template[@shadowrootmode]"):
        template.tag = "div"
    etree.strip_elements(tree, *_UNRENDERED_TAGS, with_tail=False)
    controlled_ids = {
        name for value in tree.xpath("//@aria-controls") for name in str(value).split()
    }
    hidden_elements = []
    # Each entry has an element, and whether it inherits a tiny font and an invisible color.
    stack = [(child, False, False) for body in tree.iter("body") for child in body]
    while stack:
        element, is_tiny, is_colorless = stack.pop()
        style = sheet.compute_style(element)
        if _is_hidden(element, style) and not _can_be_revealed(element, controlled_ids):
            hidden_elements.append(element)
            continue
        if style:
            is_tiny = css.has_tiny_font(style) or (is_tiny and not css.has_font_size(style))
            is_colorless = css.has_invisible_color(style) if "color" in style else is_colorless
        if is_tiny or is_colorless:
            element.text = None
            for child in element:
                child.tail = None
        stack += ((child, is_tiny, is_colorless) for child in element)
    dom.remove_elements(tree, hidden_elements)
    _resolve_noscript(tree)


def _is_hidden(element: HtmlElement, style: css.Style) -> bool:
    classes = element.get("class", "")
    return (
        element.get("hidden", "until-found") != "until-found"
        or (element.tag == "dialog" and element.get("open") is None)
        or (element.tag == "img" and element.get("width") in ("0", "1"))
        or bool(css.HIDING_CLASS.search(classes) and not _REVEALING_CLASS.search(classes))
        or (bool(style) and css.is_hidden(style))
    )


def _can_be_revealed(element: HtmlElement, controlled_ids: set[str]) -> bool:
    """Return whether `element` is an inactive tab, a collapsed section or streamed content."""
    parent, identifier = element.getparent(), element.get("id", "")
    if element.tag in ("span", "a", "img", "input", "dialog") or parent is None:
        return False
    return (
        element.get("role") == "tabpanel"
        or identifier in controlled_ids
        or any(name in element.attrib for name in ("data-tab", "data-tab-content", "x-show"))
        or bool(_STREAMED_ID.fullmatch(identifier))
        or bool(_PANEL_CLASS.search(dom.get_class_words(element)))
        or bool(_TAB_GROUP_CLASS.search(dom.get_class_words(parent)))
    )


def _resolve_noscript(tree: HtmlElement) -> None:
    """Remove `<noscript>` text, unless it is the server-rendered version of an empty page."""
    elements = dom.select_outermost(tree.iter("noscript"))
    if not elements:
        return
    sizes = {element: dom.count_characters(element.text_content()) for element in elements}
    shell_size = dom.count_characters(tree.text_content()) - sum(sizes.values())
    is_shell = shell_size < _MAX_APPLICATION_SHELL_CHARS
    dom.remove_elements(
        tree,
        (
            element
            for element in elements
            if not (is_shell and element.xpath(".//main | .//article | .//*[@role='main']"))
            and not (shell_size == 0 and sizes[element] > _MAX_APPLICATION_SHELL_CHARS)
        ),
    )


def _replace_formulas(tree: HtmlElement) -> None:
    """Replace each typeset formula by a `<math>` element that has only its TeX source.

    KaTeX, MathJax and MediaWiki emit a formula twice: hidden as MathML, and visible as glyphs.
    """
    for formula in dom.select_outermost(tree.iter("math")):
        annotation = formula.xpath("string(.//annotation[@encoding='application/x-tex'])")
        source = " ".join(annotation.split()) or dom.get_attribute(formula, "alttext")
        wrappers = formula.xpath(
            "ancestor::*[position() <= 2]"
            "[self::mjx-container or @class='katex' or contains(@class, 'mwe-math-element')]"
        )
        if source or wrappers:
            target = wrappers[0] if wrappers else formula
            dom.replace_element(target, "math", source or dom.get_text(formula))
