"""Rendering an HTML element as Markdown that Obsidian displays as a browser displays the HTML."""

import re

from lxml.html import HtmlElement

from awiki.markdown import escape
from awiki.sources.webpage import dom, inline, tables, urls

RULE = "***"
_LIST_TAGS = ("ul", "ol", "menu")
_STRUCTURE_TAGS = (*dom.HEADING_TAGS, *_LIST_TAGS, "pre", "table", "blockquote", "hr", "dl")
_BLOCK_TAGS = {
    *_STRUCTURE_TAGS,
    *("p", "div", "section", "article", "main", "aside", "header", "footer", "nav", "figure"),
    *("figcaption", "details", "summary", "dt", "dd", "li", "tr", "td", "th", "caption", "form"),
    *("fieldset", "legend", "address", "center", "hgroup", "body"),
}
_STYLE_BY_TAG = {
    **dict.fromkeys(("b", "strong"), inline.STRONG),
    **dict.fromkeys(("i", "em"), inline.EMPHASIS),
    **dict.fromkeys(("s", "del", "strike"), inline.STRIKETHROUGH),
}
_CODE_TAGS = ("code", "kbd", "samp", "tt")
_IMAGE_SOURCE_ATTRIBUTES = ("data-src", "data-original", "data-lazy-src", "src")
_MAX_ICON_PIXELS = 32


class MarkdownRenderer:
    """Renders the elements under `root`. Links and images resolve against `base_url`."""

    def __init__(self, root: HtmlElement, base_url: str) -> None:
        self._base_url = base_url
        self._block_wrappers = dom.collect_ancestors(root.iter(*_BLOCK_TAGS))
        self._structure_wrappers = dom.collect_ancestors(root.iter(*_STRUCTURE_TAGS))

    def render_block(self, element: HtmlElement) -> list[str]:
        """Return the Markdown blocks of `element`, none of which is empty."""
        tag = str(element.tag)
        if tag == "pre":
            return [escape.format_code_block(element.text or "", element.get("lang", ""))]
        if tag == "hr":
            return [RULE]
        if tag in _LIST_TAGS:
            return self._render_list(element)
        if tag == "table":
            return tables.render_table(element, self._render_children)
        if tag in dom.HEADING_TAGS and element.find(".//pre") is None:
            content = self._render_content(element, has_links=False)
            return format_heading(content, int(tag[1]))
        if tag in ("dt", "summary") and element not in self._structure_wrappers:
            return _format_paragraphs(
                inline.mark_span(self._render_content(element), inline.STRONG)
            )
        blocks = self._render_children(element)
        if tag == "blockquote" and blocks:
            return [_indent_lines("\n\n".join(blocks), "> ", "> ")]
        return blocks

    def _render_children(self, element: HtmlElement) -> list[str]:
        blocks: list[str] = []
        run = [inline.mark_text(element.text)]
        for child in element:
            is_plain_link = child.tag == "a" and child not in self._structure_wrappers
            if child in self._block_wrappers and not is_plain_link:
                blocks += _format_paragraphs("".join(run))
                blocks += self.render_block(child)
                run = []
            else:
                run.append(self._render_inline(child, has_links=True))
            run.append(inline.mark_text(child.tail))
        return blocks + _format_paragraphs("".join(run))

    def _render_list(self, element: HtmlElement) -> list[str]:
        items: list[list[str]] = []
        if element.find("li") is None or element.xpath("text()[normalize-space()]"):
            return self._render_children(element)
        for child in element:
            blocks = self.render_block(child)
            if child.tag != "li" and items:
                items[-1] += blocks
            elif blocks:
                items.append(blocks)
        start = element.get("start", "")
        first_number = int(start) if re.fullmatch(r"[0-9]{1,8}", start) else 1
        lines = []
        for number, blocks in enumerate(items, first_number):
            marker = f"{number}. " if element.tag == "ol" else "- "
            # A bullet list can follow a paragraph directly, which keeps the outer list tight.
            is_tight = (
                len(blocks) == 2 and blocks[1].startswith(("- ", "1. ")) and "|" not in blocks[0]
            )
            lines.append(
                _indent_lines(
                    ("\n" if is_tight else "\n\n").join(blocks), marker, " " * len(marker)
                )
            )
        return ["\n".join(lines)] if lines else []

    def _render_content(self, element: HtmlElement, *, has_links: bool = True) -> str:
        parts = [inline.mark_text(element.text)]
        for child in element:
            parts += (self._render_inline(child, has_links=has_links), inline.mark_text(child.tail))
        return "".join(parts)

    def _render_inline(self, element: HtmlElement, *, has_links: bool) -> str:
        tag = str(element.tag)
        if tag == "br":
            return inline.LINE_BREAK
        if tag == "img":
            return self._render_image(element) if has_links else ""
        if tag == "input" and element.get("type") == "checkbox" and element.xpath("parent::li"):
            return inline.mark_literal("[ ]" if element.get("checked") is None else "[x]") + " "
        if tag == "math":
            return _render_formula(element)
        if tag == "a" and has_links:
            return self._render_link(element)
        if tag in _CODE_TAGS:
            code = inline.mark_code(element.text_content())
            links = element.findall(".//a") if has_links else []
            url = self._resolve_link(links[0]) if len(links) == 1 else ""
            return inline.mark_link(code, url) if url else code
        content = self._render_content(element, has_links=has_links)
        if tag in _STYLE_BY_TAG:
            return inline.mark_span(content, _STYLE_BY_TAG[tag])
        if tag in ("sup", "sub") and content.strip() and element.find(".//a") is None:
            content = content.replace(inline.LINE_BREAK, " ")
            return inline.mark_literal(f"<{tag}>") + content + inline.mark_literal(f"</{tag}>")
        return f" {content} " if tag in _BLOCK_TAGS else content

    def _resolve_link(self, link: HtmlElement) -> str:
        return urls.resolve_url(link.get("href", ""), self._base_url)

    def _render_link(self, link: HtmlElement) -> str:
        if not (url := self._resolve_link(link)):
            return self._render_content(link)
        # Links do not nest, so an image inside a link becomes a link before it.
        images = filter(None, map(self._render_image, link.iter("img")))
        content = inline.mark_link(self._render_content(link, has_links=False), url)
        return " ".join([*images, *filter(None, [content])])

    def _render_image(self, image: HtmlElement) -> str:
        """Return a link to `image`, which unlike an embed loads nothing when the note is opened."""
        description = dom.get_attribute(image, "alt")
        if "emoji" in image.get("class", ""):
            return description
        width = image.get("width", "")
        is_icon = re.fullmatch("[0-9]{1,4}", width) and int(width) <= _MAX_ICON_PIXELS
        if "avatar" in image.get("class", "").lower() or (is_icon and not description):
            return ""
        sources = [image.get(name, "") for name in _IMAGE_SOURCE_ATTRIBUTES]
        sources += image.get("srcset", "").split()[:1]
        url = next(
            filter(None, (urls.resolve_url(source, self._base_url) for source in sources)), ""
        )
        label = f"Image: {description}" if description else "Image"
        return inline.mark_link(label, url) if url else label if description else ""


def format_heading(content: str, level: int) -> list[str]:
    """Return inline `content` as one heading block of `level`, or no block if it is blank."""
    text = " ".join(inline.finish_lines(re.sub(f"[{inline.STRONG}]", "", content)))
    # After the heading's marker, a leading number cannot start a list.
    text = re.sub(r"^(\d+)\\", r"\1", text).strip()
    return [f"{'#' * level} {text}"] if text else []


def _render_formula(element: HtmlElement) -> str:
    """Return `element` as inline TeX in which no parser can find HTML, a link or a comment."""
    source = re.sub(r"[$`%]", "", dom.get_text(element)).replace("<", r"\lt ").rstrip("\\ ")
    return (
        inline.mark_literal("$" + re.sub(r"(?<=[\[\]])(?=[\[(])", " ", source) + "$")
        if source
        else ""
    )


def _format_paragraphs(content: str) -> list[str]:
    """Return the paragraphs of inline `content`, in which two line breaks end a paragraph."""
    if not content.strip():
        return []
    paragraphs = "\n".join(inline.finish_lines(content)).split("\n\n")
    return [text.replace("\n", "  \n") for paragraph in paragraphs if (text := paragraph.strip())]


def _indent_lines(text: str, first_prefix: str, prefix: str) -> str:
    first_line, *lines = text.split("\n")
    indented = (prefix + line if line else prefix.rstrip() for line in lines)
    return "\n".join([first_prefix + first_line, *indented])
