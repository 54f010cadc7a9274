"""The interactive elements of a page: tabs, buttons and permalinks."""

import re
from collections import defaultdict
from itertools import islice

from lxml import etree
from lxml.html import HtmlElement

from awiki.sources.webpage import dom

_TAB_LIST_XPATH = "//*[@role='tablist' or contains(@class, 'tabbed-labels')]"
_PANEL_XPATH = ".//*[@role='tabpanel' or contains(@class, 'tabbed-block')]"
_MAX_GROUP_DISTANCE = 4
_PERMALINK_TEXTS = {"¶", "#", "§", "🔗", "⚓", "⚓\ufe0e"}
_PERMALINK_CLASS = re.compile(r"headerlink|hash-link|header-anchor|permalink")
_COMMAND_LABEL = re.compile(r"(?i)cop(?:y|ied)\b.{0,20}|select all|edit|permalink")
_TEXT_TAGS = (*dom.HEADING_TAGS, "p", "td", "th", "dt")


def label_tab_panels(tree: HtmlElement) -> None:
    """Move the label of each tab to the start of its panel, so that panels stay distinguishable."""
    panels_by_group = defaultdict(list)
    for panel in tree.xpath(_PANEL_XPATH):
        for group in islice(panel.iterancestors(), _MAX_GROUP_DISTANCE):
            panels_by_group[group].append(panel)
    labels = []
    for tab_list in tree.xpath(_TAB_LIST_XPATH):
        tabs = tab_list.xpath(".//*[@role='tab' or self::label]")
        groups = islice(tab_list.iterancestors(), _MAX_GROUP_DISTANCE)
        nearest = next(filter(panels_by_group.__contains__, groups), tab_list)
        panels = dom.select_outermost(panels_by_group.pop(nearest, []))
        if len(tabs) == len(panels):
            labels += tabs
            for tab, panel in zip(tabs, panels, strict=True):
                paragraph = panel.makeelement("p")
                etree.SubElement(paragraph, "strong").text = dom.get_text(tab)
                paragraph.tail, panel.text = panel.text, None
                panel.insert(0, paragraph)
    dom.remove_elements(tree, labels)


def remove_controls(tree: HtmlElement) -> None:
    """Remove the permalinks, buttons and text fields of `tree`, and the menus in its headings."""
    menus = (
        element
        for heading in tree.iter(*dom.HEADING_TAGS)
        for element in heading.iterchildren("div")
        if element.find(".//button") is not None and "dropdown" in dom.get_class_words(element)
    )
    links, buttons = tree.iter("a"), tree.iter("button")
    dom.remove_elements(
        tree,
        [
            *menus,
            *tree.iter("textarea"),
            *filter(_is_control_link, links),
            *(button for button in buttons if not _is_content_button(button)),
        ],
    )


def _is_control_link(link: HtmlElement) -> bool:
    text, href = dom.get_text(link), link.get("href", "")
    if href == "#":
        return text in _PERMALINK_TEXTS or bool(_COMMAND_LABEL.fullmatch(text))
    is_permalink = href.startswith("#") and _PERMALINK_CLASS.search(link.get("class", ""))
    return text in _PERMALINK_TEXTS or bool(is_permalink and len(text) < 3)


def _is_content_button(button: HtmlElement) -> bool:
    """Return whether `button` is a term in a sentence, an accordion's title or an image."""
    if _COMMAND_LABEL.fullmatch(dom.get_text(button)) or button.get("aria-haspopup") == "menu":
        return False
    return (
        next(button.iterancestors(*_TEXT_TAGS), None) is not None
        or next(button.iter(*dom.HEADING_TAGS, "pre", "code", "img"), None) is not None
        or bool(button.get("aria-expanded") and button.get("aria-controls"))
    )
