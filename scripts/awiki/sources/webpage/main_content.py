"""Finding the element that has a page's main content, and removing the boilerplate inside it.

Content is kept unless its markup identifies it as boilerplate. An `id` never does: documentation
generators derive ids from headings, such as "Cookies" and "Comments".
"""

import copy
import re
import warnings
from collections import Counter

from lxml.html import HtmlElement

from awiki.core.errors import MissingPackageError
from awiki.sources.webpage import dom

_BOILERPLATE_ROLES = {
    *("navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog"),
    *("menu", "menubar", "toolbar", "tooltip"),
}
_BOILERPLATE_CLASS = re.compile(
    r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(?<!tag-)(?<!category-)(?:nav(?:bar|box|igation|links)?"
    r"|menu|sidebar|footer|breadcrumbs?|toc|table-of-contents|pagination|pager|prev-next|share"
    r"|sharing|sharedaddy|social|related(?:posts)?|newsletter|subscribe|subscription|promo|ads?"
    r"|advert(?:isement)?|sponsors?|cookie-?(?:banner|consent|notice|bar)|consent|feedback|modal"
    r"|popup|tooltip|toolbar|dropdown|skip-link|jump|edit-?(?:section|link|this-page|page)|catlinks"
    r"|printfooter|author-(?:bio|box|info|card)|(?:post|entry|article)-(?:meta|tags)|byline"
    r"|cta|site-header|masthead|copyright|last-updated)(?![a-z])"
)
_COMMENTS_CLASS = re.compile(
    r"(?<![a-z])(?<!has-)(?<!tag-)(?:comments|comment-?(?:list|respond|form|thread)|disqus)(?![a-z])"
)
_WORDY_BOILERPLATE_CLASS = re.compile(
    "sidebar|footer|related|newsletter|cookie|consent|modal|popup|author|promo|sponsor|copyright|toc"
)
_IN_TEXT_XPATH = (
    "(preceding-sibling::*[1] | following-sibling::*[1])[self::p or self::pre]"
    "[ancestor::article or ancestor::main or ancestor::*[@role='main']]"
)
_SIGNUP_XPATH = ".//input[@type='email' or @type='password' or @name='email']"
_IN_QUOTATION_XPATH = "ancestor::blockquote | ancestor::figure"
_SECTION_HEADER_XPATH = (
    "ancestor::*[self::main or self::article or self::section or @role='main']"
    " | self::*[h2 or h3 or h4][not(.//h1 or .//nav or parent::body)]"
)
_NOTE_CLASS = re.compile(r"note|admonition|callout|alert|warning|tip|caution|info|aside|quote")
_CONTAINER_TAGS = {
    "div",
    "section",
    "ul",
    "ol",
    "dl",
    "table",
    "header",
    "details",
    "form",
    "center",
}
_MAIN_XPATH = ".//*[self::main or @role='main']"
_ARTICLE_XPATH = ".//*[self::article or @itemprop='articleBody']"
# The share of its parent's prose at which an element is the content, whatever its markup says.
_CONTENT_SHARE = 0.5
# The share of the prose that a landmark needs in order to be trusted.
_MAIN_SHARE, _ARTICLE_SHARE = 0.25, 0.7
_TEXT_PREFIX = r"\b\w.{23}"
_LOCATED_SHARE = 0.95
_MAX_NAVIGATION_PROSE_SHARE = 0.25
_MIN_PARAGRAPH_CHARS = 60
_MIN_CONTENTS_ENTRIES = 3
_MIN_ARTICLE_CHARS = 400
# Outside this range of prose sizes, trafilatura has too little evidence or takes too long.
_LOCATABLE_SIZES = range(600, 300_000)


def extract_main_content(
    body: HtmlElement, title_heading: HtmlElement | None, *, is_discussion: bool
) -> HtmlElement:
    """Return the element of `body` that has the main content, with its boilerplate removed.

    With `is_discussion`, readers' comments are content, and an `<article>` is only one post.
    """
    sizes = dom.TextSizes(body)
    main = max(body.xpath(_MAIN_XPATH), key=sizes.prose.__getitem__, default=None)
    protected = dom.collect_ancestors(
        element for element in (main, title_heading) if element is not None
    )
    _remove_boilerplate(body, main, protected, sizes, is_discussion=is_discussion)
    sizes, root = dom.TextSizes(body), body
    landmarks = [(_MAIN_XPATH, _MAIN_SHARE), (_ARTICLE_XPATH, _ARTICLE_SHARE)]
    for path, share in landmarks[:1] if is_discussion else landmarks:
        best = max(root.xpath(path), key=sizes.prose.__getitem__, default=None)
        if best is not None and sizes.prose[best] >= share * sizes.prose[root]:
            root = _widen_root(best, root, sizes)
    if root is body and not is_discussion and sizes.prose[body] in _LOCATABLE_SIZES:
        root = _widen_root(_locate_article(body), body, sizes)
    _remove_link_lists(root, title_heading, sizes)
    return root


def _remove_boilerplate(
    body: HtmlElement,
    main: HtmlElement | None,
    protected: set[HtmlElement],
    sizes: dom.TextSizes,
    *,
    is_discussion: bool,
) -> None:
    """Remove the elements that are marked as boilerplate, except for those in `protected`."""
    page_size = sizes.prose[body if main is None or not sizes.prose[main] else main]
    code_wrappers = dom.collect_ancestors(body.iter("pre"))
    removed, comments = [], []
    stack = list(body)
    while stack:
        element = stack.pop()
        if element not in protected:
            class_words = dom.get_class_words(element)
            if _is_comment_section(element, class_words):
                comments.append(element)
                continue
            is_content = (
                element in code_wrappers or sizes.prose[element] > _CONTENT_SHARE * page_size
            )
            if not is_content and _is_boilerplate(element, class_words, sizes):
                removed.append(element)
                continue
        stack += element
    dom.remove_elements(body, removed)
    # Without an article before them, the comments are the content of the page.
    if comments and not is_discussion:
        sizes = dom.TextSizes(body)
        if sizes.prose[body] - sum(map(sizes.prose.__getitem__, comments)) >= _MIN_ARTICLE_CHARS:
            dom.remove_elements(body, comments)


def _is_comment_section(element: HtmlElement, class_words: str) -> bool:
    # API references use the class `comment` for documentation, but not on list items.
    if element.tag == "li":
        return "comment" in class_words.split()
    return element.tag in _CONTAINER_TAGS and bool(_COMMENTS_CLASS.search(class_words))


def _is_boilerplate(element: HtmlElement, class_words: str, sizes: dom.TextSizes) -> bool:
    tag, role = element.tag, element.get("role")
    is_prose = sizes.prose[element] * 2 > sizes.total[element]
    if tag == "aside" or role == "complementary":
        is_note = role in ("note", "doc-footnote") or _NOTE_CLASS.search(class_words)
        if not (is_prose and (is_note or element.xpath(_IN_TEXT_XPATH))):
            return True
        class_words = class_words.replace("sidebar", "")
    elif tag == "nav" or role in _BOILERPLATE_ROLES:
        return True
    if tag == "footer":
        return "note" not in class_words and not element.xpath(_IN_QUOTATION_XPATH)
    if tag == "header" and not element.xpath(_SECTION_HEADER_XPATH):
        return True
    if tag == "form":
        return sizes.prose[element] < _MIN_ARTICLE_CHARS or bool(element.xpath(_SIGNUP_XPATH))
    if tag in (*dom.HEADING_TAGS, "code", "td", "th", "tr", "dt", "dd") or not class_words:
        return False
    if tag not in _CONTAINER_TAGS and _is_in_sentence(element):
        return "editsection" in class_words
    if "footnote" in class_words or not _BOILERPLATE_CLASS.search(class_words):
        return False
    # A section about menus or sharing can have that word in its class.
    is_substantial = sizes.prose[element] > _MIN_ARTICLE_CHARS or element.find(".//th") is not None
    return not (is_prose and is_substantial) or bool(_WORDY_BOILERPLATE_CLASS.search(class_words))


def _is_in_sentence(element: HtmlElement) -> bool:
    parent = element.getparent()
    return parent is not None and (
        parent.tag in ("p", "td", "code", *dom.HEADING_TAGS)
        or bool(f"{parent.text or ''}{element.tail or ''}".strip())
    )


def _locate_article(body: HtmlElement) -> HtmlElement:
    """Return the innermost element of `body` that has nearly all the text that trafilatura keeps.

    The text itself is not used, because trafilatura drops code, tables and short sections.
    """
    try:
        # urllib3 warns about SOCKS support when trafilatura imports it.
        with warnings.catch_warnings(action="ignore"):
            import trafilatura
    except ImportError:
        raise MissingPackageError("trafilatura") from None
    document = body.makeelement("html")
    document.append(copy.deepcopy(body))
    article = trafilatura.extract(document, fast=True, include_comments=False) or ""
    # A text node counts as kept if its first characters occur anywhere in `article`.
    kept_prefixes = set(re.findall(f"(?=({_TEXT_PREFIX}))", " ".join(article.split())))
    weights: Counter[HtmlElement] = Counter()
    for element in reversed(list(body.iter())):
        for text in (element.text, *(child.tail for child in element)):
            text = " ".join((text or "").split())
            if (match := re.search(_TEXT_PREFIX, text)) and match[0] in kept_prefixes:
                weights[element] += len(text)
        weights[element] += sum(weights[child] for child in element)
    containers = (element for element in body.iter(*_CONTAINER_TAGS, "td", "article"))
    threshold = max(_LOCATED_SHARE * weights[body], 1)
    return [body, *(element for element in containers if weights[element] >= threshold)][-1]


def _widen_root(root: HtmlElement, limit: HtmlElement, sizes: dom.TextSizes) -> HtmlElement:
    """Return the outermost ancestor of `root`, up to `limit`, that continues its content.

    It is continued by adjacent text, by code, and by a repeat of its markup, as in a list of posts.
    """
    code_wrappers = dom.collect_ancestors(limit.iter("pre"))
    node = root
    while node is not limit and (parent := node.getparent()) is not None:
        siblings = (sibling for sibling in parent if sibling is not node)
        if parent.xpath("boolean(text()[normalize-space()])") or any(
            sibling in code_wrappers or _is_continuation(node, sibling, sizes)
            for sibling in siblings
        ):
            root = parent
        node = parent
    return root


def _is_continuation(node: HtmlElement, sibling: HtmlElement, sizes: dom.TextSizes) -> bool:
    if node.tag == "main" or sizes.prose[sibling] * 2 <= sizes.total[sibling]:
        return False
    first_class = dom.get_classes(node)[:1]
    if (sibling.tag, dom.get_classes(sibling)[:1]) == (node.tag, first_class):
        return bool(first_class) or node.tag in ("section", "article", "tr")
    return sibling.tag in ("p", "section") and sizes.prose[sibling] > _MIN_PARAGRAPH_CHARS


def _remove_link_lists(
    root: HtmlElement, title_heading: HtmlElement | None, sizes: dom.TextSizes
) -> None:
    """Remove the tables of contents in `root`, and the navigation blocks before its title."""
    elements = list(root.iter())
    title_index = elements.index(title_heading) if title_heading in elements else 0
    paragraphs = (p for p in root.iter("p") if sizes.prose[p] > _MIN_PARAGRAPH_CHARS)
    protected = dom.collect_ancestors([*root.iter("pre"), *paragraphs, elements[title_index]])
    outbound_wrappers = dom.collect_ancestors(
        link for link in root.iter("a") if not link.get("href", "#").startswith("#")
    )
    removed = []
    for index, element in enumerate(elements):
        if element in protected or element.tag not in _CONTAINER_TAGS:
            continue
        is_link_list = sizes.prose[element] < _MAX_NAVIGATION_PROSE_SHARE * sizes.total[element]
        if index < title_index:
            is_short = sizes.prose[element] < min(sizes.total[element], _MIN_ARTICLE_CHARS / 2)
            if is_link_list or is_short:
                removed.append(element)
        elif is_link_list and element.tag in ("ul", "ol") and element not in outbound_wrappers:
            removed += [element] if len(element) >= _MIN_CONTENTS_ENTRIES else []
    dom.remove_elements(root, removed)
