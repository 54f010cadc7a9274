"""Converting HTML to Markdown: the main content of a web page, or a whole document."""

import re
from itertools import dropwhile

from lxml.html import HtmlElement

from awiki.core.errors import FormatError
from awiki.sources.webpage import (
    code_blocks,
    controls,
    dom,
    main_content,
    markdown,
    threads,
    titles,
    urls,
    visibility,
)

MAX_HTML_CHARS = 16 << 20
# What remains of a navigation block once its links are removed.
_ORPHAN_LABEL = re.compile(r"(?i)[#* ]*(?:table of contents|on this page|in this article)[*:]*")


def convert_html(html: str, source_url: str) -> tuple[str, list[str]]:
    """Return the title and main content of the page `html` as Markdown, and warnings."""
    tree = _parse_html(html)
    base_url = urls.find_base_url(tree, html, source_url)
    declared_titles = titles.read_declared_titles(tree)
    discussion_type = threads.find_discussion_type(tree)
    body = _clean_body(tree)
    page_code = {block.text for block in body.iter("pre")}
    title, title_heading = titles.find_title(body, declared_titles)
    root = threads.extract_thread(tree, discussion_type)
    if root is None:
        root = main_content.extract_main_content(
            body, title_heading, is_discussion=bool(discussion_type)
        )
    if title_heading is not None and title_heading.find(".//pre") is None:
        dom.remove_elements(root, [title_heading])
    blocks = markdown.MarkdownRenderer(root, base_url).render_block(root)
    blocks = [block for block in blocks if not _ORPHAN_LABEL.fullmatch(block)]
    blocks = list(dropwhile(markdown.RULE.__eq__, blocks))
    if not blocks and title_heading is None:
        raise FormatError(
            "no text could be extracted; if the page needs JavaScript or a login, "
            "save it from a browser and ingest that file"
        )
    blocks[:0] = markdown.format_heading(title, 1)
    lost_count = len(page_code - {block.text for block in root.iter("pre")})
    warning = (
        f"left out {lost_count} of the page's {len(page_code)} code blocks, found outside its "
        "main content; see the original HTML"
    )
    return "\n\n".join(blocks) + "\n", [warning] if lost_count else []


def convert_document(html: str, base_url: str = "") -> str:
    """Return all visible content of `html` as Markdown, or "" if it has none."""
    body = _clean_body(_parse_html(html))
    blocks = markdown.MarkdownRenderer(body, base_url).render_block(body)
    return "\n\n".join(blocks) + "\n" if blocks else ""


def _parse_html(html: str) -> HtmlElement:
    if len(html) > MAX_HTML_CHARS:
        raise FormatError(
            f"the HTML has {len(html)} characters, over the limit of {MAX_HTML_CHARS >> 20} MB; "
            "split it or convert it to Markdown"
        )
    return dom.parse_html(html)


def _clean_body(tree: HtmlElement) -> HtmlElement:
    """Return the `<body>` of `tree` with plain code blocks, and without hidden text or controls."""
    visibility.remove_invisible(tree)
    controls.label_tab_panels(tree)
    code_blocks.normalize_code_blocks(tree)
    controls.remove_controls(tree)
    return next(tree.iter("body"), tree)
