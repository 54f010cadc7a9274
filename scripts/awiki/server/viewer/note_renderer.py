"""Rendering a note to HTML as Obsidian's reading view does, under the caller's access policy."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

import pygments
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.index import visibility
from awiki.index.link_graph import LinkGraph
from awiki.markdown import escape as markdown_escape
from awiki.markdown import links, markup, names, private_spans
from awiki.markdown.link_resolver import normalize_heading
from awiki.markdown.note import Note
from awiki.server.viewer import attachments, html_sanitizer, obsidian_syntax, urls
from awiki.server.viewer.context import ViewContext

# Text past this limit, which includes embedded notes, is not rendered.
MAX_RENDERED_CHARS = 500_000
_MAX_HIGHLIGHTED_CHARS = 30_000
_MAX_EMBED_DEPTH = 4
_MAX_EMBEDS = 100
_IMAGE_SIZE = re.compile(r"(?:^|\|)\s*(\d{1,4})(?:x(\d{1,4}))?\s*$")
_HTML_IMAGE = re.compile(
    r"""(?i)<img\s[^<>]{0,2000}?\bsrc=["']([^"'<>]{1,2000})["'][^<>]{0,999}>"""
)
_HTML_ATTRIBUTE = re.compile(r"""(?i)\b(alt|width)=["']([^"']*)""")
_FORMATTER: HtmlFormatter[str] = HtmlFormatter(nowrap=True, classprefix="hl-")


class OutlineEntry(Record):
    level: int
    text: str
    element_id: str


@lru_cache(256)
def _find_lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _highlight_code(code: str, language: str, _: str) -> str:
    """Return `code` as highlighted HTML, or "" to have it escaped as plain text."""
    lexer = language and len(code) <= _MAX_HIGHLIGHTED_CHARS and _find_lexer(language.lower())
    return pygments.highlight(code, lexer, _FORMATTER) if lexer else ""


@cache
def _get_parser() -> MarkdownIt:
    parser = obsidian_syntax.create_parser()
    parser.options["highlight"] = _highlight_code

    def render_token(
        _: RendererHTML, tokens: Sequence[Token], index: int, __: Any, env: Any
    ) -> str:
        renderer: NoteRenderer = env["renderer"]
        return renderer.render_token(tokens[index], env["path"])

    for name in ("wikilink", "embed", "tag", "image", "link_open", "html_inline", "html_block"):
        parser.add_render_rule(name, render_token)
    return parser


def _extract_fragment(note: Note, anchor: str) -> str | None:
    """Return the section or `^block` of `note` that `anchor` names, or None if there is none."""
    if not anchor.startswith("^"):
        key = normalize_heading(anchor.rpartition("#")[2])
        heading = next((h for h in note.headings if normalize_heading(h.text) == key), None)
        return note.text[heading.start : note.find_section_end(heading)] if heading else None
    match = re.search(rf"(?im)(?<![^\s\]]){re.escape(anchor)}[ \t]*$", note.body)
    if not match:
        return None
    # An id on its own line names the preceding block.
    block = note.body[: match.start()].rstrip().rpartition("\n\n")[2]
    last_line = note.body[: match.start()].rpartition("\n")[2]
    return last_line.strip() if markup.is_list_item(last_line) else block


def _get_plain_text(tokens: Iterable[Token]) -> str:
    return "".join(
        names.split_wikilink(token.content)[2] or token.content
        if token.type == "wikilink"
        else "#" * (token.type == "tag") + token.content
        for token in tokens
        if token.type not in ("html_inline", "embed", "image")
    )


class NoteRenderer:
    """Renders notes for one request. A link to an unreadable file looks like a broken one.

    After `render_note`, `outline` has the note's headings, and `is_truncated` says whether text
    was omitted.
    """

    def __init__(self, context: ViewContext, link_graph: LinkGraph) -> None:
        self._context = context
        self._link_graph = link_graph
        self._is_readable: dict[str, bool] = {}
        self._embed_stack: list[tuple[str, str]] = []
        self._embed_count = 0
        self._remaining_chars = MAX_RENDERED_CHARS
        self.outline: list[OutlineEntry] = []
        self.is_truncated = False

    def render_note(self, note: Note, max_chars: int = MAX_RENDERED_CHARS) -> Markup:
        """Return the body of `note`, without a first heading that repeats its title."""
        heading = note.title_heading
        title_forms = (note.title, markdown_escape.escape_inline_text(note.title))
        start = heading.end if heading and heading.text in title_forms else note.body_start
        self._embed_stack, self._remaining_chars = [(note.path, "")], max_chars
        self.outline, self.is_truncated = [], False
        rendered = self._render_markdown(note.text[start:], note.path)
        return Markup(html_sanitizer.sanitize_html(rendered))

    def render_property(self, value: str, source: str) -> Markup | str:
        """Return the property `value` of the note `source`, as a link if it is one."""
        if names.is_wikilink(value):
            return Markup(self._render_wikilink(value, source))
        if re.fullmatch(r"https?://\S+", value):
            return Markup('<a class="external" rel="noreferrer" href="{0}">{0}</a>').format(value)
        if "/" in value and " | " not in value and (path := self._resolve_target(value, source)):
            return Markup('<a href="{}">{}</a>').format(urls.build_page_url(path), value)
        return value

    def _render_markdown(self, text: str, path: str) -> str:
        text = private_spans.remove_private_spans(text.replace("\r\n", "\n"))
        self.is_truncated |= len(text) > self._remaining_chars
        text = obsidian_syntax.remove_comments(text[: self._remaining_chars])
        self._remaining_chars -= len(text)
        parser = _get_parser()
        env = {"renderer": self, "path": path, "docId": str(self._embed_count)}
        tokens = parser.parse(text, env)
        self._check_readability(
            self._link_graph.resolve_link(names.split_wikilink(child.content)[0].strip(), path)
            for token in tokens
            for child in token.children or ()
            if child.type in ("wikilink", "embed")
        )
        if len(self._embed_stack) == 1:
            self._build_outline(tokens)
        rendered: str = parser.renderer.render(tokens, parser.options, env)
        return rendered

    def _build_outline(self, tokens: list[Token]) -> None:
        id_counts: Counter[str] = Counter()
        for token, inline in pairwise(tokens):
            if token.type == "heading_open":
                element_id = urls.build_element_id(inline.content.replace("#", " "))
                id_counts[element_id] += 1
                element_id += f"-{id_counts[element_id]}" if id_counts[element_id] > 1 else ""
                token.attrs["id"] = element_id
                if text := _get_plain_text(inline.children or ()).strip():
                    self.outline.append(OutlineEntry(int(token.tag[1]), text, element_id))

    def _check_readability(self, paths: Iterable[str | None]) -> None:
        """Record, with one query, which of `paths` the caller may read."""
        if new_paths := {path for path in paths if path and path not in self._is_readable}:
            readable_paths = visibility.filter_readable(self._context.vault, new_paths)
            self._is_readable |= {path: path in readable_paths for path in new_paths}

    def _resolve_target(self, target: str, source: str) -> str:
        path = self._link_graph.resolve_link(target.strip(), source)
        self._check_readability([path])
        return path if path and self._is_readable[path] else ""

    def render_token(self, token: Token, source: str) -> str:
        """Return the HTML of `token`, which is in the note `source`."""
        match token.type:
            case "wikilink":
                return self._render_wikilink(token.content, source)
            case "embed":
                target, anchor, display = names.split_wikilink(token.content)
                return self._render_embed(target, anchor[1:].strip(), display, source)
            case "tag":
                url = urls.build_url("/search", tag=token.content)
                return f'<a class="tag" href="{url}">#{html.escape(token.content)}</a>'
            case "image":
                return self._render_image(str(token.attrs["src"]), token.content, source)
            case "link_open":
                return self._render_link_start(str(token.attrs["href"]), source)
            case _:
                escaped = html_sanitizer.escape_unknown_tags(token.content)
                return _HTML_IMAGE.sub(lambda tag: self._render_html_image(tag, source), escaped)

    def _render_link_start(self, url: str, source: str) -> str:
        if links.EXTERNAL_URL_PATTERN.match(url):
            return f'<a class="external" href="{html.escape(url)}">'
        target, _, anchor = url.partition("#")
        return self._render_start_tag(unquote(target), unquote(anchor), source)

    def _render_start_tag(self, target: str, anchor: str, source: str) -> str:
        if path := self._resolve_target(target, source):
            return f'<a href="{urls.build_page_url(path, anchor)}">'
        return '<a class="unresolved" title="No page has this name">'

    def _render_wikilink(self, content: str, source: str) -> str:
        target, anchor, display = names.split_wikilink(content)
        label = display.strip() or " › ".join(filter(None, (target + anchor).split("#")))
        return f"{self._render_start_tag(target, anchor[1:], source)}{html.escape(label)}</a>"

    def _render_html_image(self, tag: re.Match[str], source: str) -> str:
        attributes = {name.lower(): value for name, value in _HTML_ATTRIBUTE.findall(tag[0])}
        label = html.unescape(attributes.get("alt", ""))
        label += f"|{width}" if (width := attributes.get("width", "")).isdecimal() else ""
        return self._render_image(html.unescape(tag[1]), label, source)

    def _render_image(self, url: str, label: str, source: str) -> str:
        if url.startswith("data:"):
            return f'<img src="{html.escape(url)}" alt="{html.escape(label)}">'
        if links.EXTERNAL_URL_PATTERN.match(url):
            # Loading it would tell its host that this page was opened.
            text = html.escape(_IMAGE_SIZE.sub("", label) or url.rpartition("/")[2][:60] or url)
            return f'<a class="external embed-remote" href="{html.escape(url)}">{text}</a>'
        target, _, anchor = url.partition("#")
        return self._render_embed(unquote(target), unquote(anchor), label, source)

    def _render_embed(self, target: str, anchor: str, label: str, source: str) -> str:
        path = self._resolve_target(target, source)
        link = self._render_wikilink(target + (anchor and f"#{anchor}"), source)
        if names.is_note(path):
            return self._render_embedded_note(path, anchor, link)
        element, url = attachments.get_media_type(path).partition("/")[0], urls.build_file_url(path)
        if element == "image":
            size = _IMAGE_SIZE.search(label)
            dimensions = zip(("width", "height"), size.groups() if size else (), strict=False)
            attributes = "".join(f' {name}="{value}"' for name, value in dimensions if value)
            alt_text = html.escape(_IMAGE_SIZE.sub("", label) or target)
            return f'<img src="{url}" alt="{alt_text}"{attributes}>'
        if element in ("audio", "video"):
            return f'<{element} controls src="{url}"></{element}>'
        return f'<span class="embed-file">{link}</span>'

    def _render_embedded_note(self, path: str, anchor: str, link: str) -> str:
        """Return the embed of `path`, or only `link` for a cycle, a limit or a missing `anchor`."""
        if (
            (path, anchor) in self._embed_stack
            or len(self._embed_stack) > _MAX_EMBED_DEPTH
            or self._embed_count >= _MAX_EMBEDS
        ):
            return link
        self._embed_count += 1
        try:
            # `find_file` also applies the policy to the target of a symlink.
            note = self._context.load_note(self._context.find_file(f"./{path}"))
        except AwikiError:
            return link
        note = Note(path, private_spans.remove_private_spans(note.text.replace("\r\n", "\n")))
        text = _extract_fragment(note, anchor) if anchor else note.body
        if text is None:
            return link
        self._embed_stack.append((path, anchor))
        content = self._render_markdown(text, path)
        self._embed_stack.pop()
        return f'<div class="embed"><div class="embed-title">{link}</div>{content}</div>'
