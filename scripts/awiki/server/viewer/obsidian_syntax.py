"""The markdown-it parser for Obsidian's syntax. `note_renderer` renders the tokens that it adds."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

from awiki.markdown import links, markup, note
from awiki.server.viewer import urls

_CALLOUT = re.compile(r"\[!([^\]|\n]{1,80})(?:\|[^\]\n]*)?\]([+-]?)[ \t]*([^\n]*)\n?")
_TASK = re.compile(r"\[([^\]\n])\](?:[ \t]+|$)")
_BLOCK_ID = re.compile(r"(?:^|(?<=[\s\]]))\^([A-Za-z0-9-]+)$")
_HIGHLIGHT = re.compile(r"==(?![\s=])(.{1,2000}?)(?<!\s)==", re.DOTALL)
_COMMENT = re.compile(r"%%.*?(?:%%|\Z)", re.DOTALL)


def remove_comments(body: str) -> str:
    """Return `body` without its `%%comments%%`. Those in code and math are text."""
    if "%%" not in body:
        return body
    segments, offset = [], 0
    for comment in _COMMENT.finditer(markup.mask_non_prose(body)):
        segments.append(body[offset : comment.start()])
        offset = comment.end()
    return "".join(segments) + body[offset:]


def _parse_wikilink(state: StateInline, silent: bool) -> bool:
    is_embed = state.src[state.pos] == "!"
    if not state.src.startswith("[[", state.pos + is_embed):
        return False
    match = links.LINK_PATTERN.match(state.src, state.pos + is_embed, state.posMax)
    if not (match and match["wiki"]):
        return False
    if not silent:
        state.push("embed" if is_embed else "wikilink", "", 0).content = match["wiki"]
    state.pos = match.end()
    return True


def _parse_tag(state: StateInline, silent: bool) -> bool:
    match = state.src[state.pos] == "#" and note.TAG_PATTERN.match(
        state.src, state.pos, state.posMax
    )
    if not match or match[1].isdecimal() or state.linkLevel:
        return False
    if not silent:
        state.push("tag", "", 0).content = match[1]
    state.pos = match.end()
    return True


def _parse_highlight(state: StateInline, silent: bool) -> bool:
    if silent or not (match := _HIGHLIGHT.match(state.src, state.pos, state.posMax)):
        return False
    outer_end = state.posMax
    state.pos, state.posMax = match.span(1)
    state.push("mark_open", "mark", 1)
    state.md.inline.tokenize(state)
    state.push("mark_close", "mark", -1)
    state.pos, state.posMax = match.end(), outer_end
    return True


def _convert_callouts(state: StateCore) -> None:
    """Turn each block quote that starts with `[!type]` into a callout with a title."""
    tokens: list[Token] = []
    open_quotes: list[Token] = []
    for index, token in enumerate(state.tokens):
        tokens.append(token)
        if token.type == "blockquote_close":
            token.tag = open_quotes.pop().tag
        if token.type != "blockquote_open":
            continue
        open_quotes.append(token)
        if state.tokens[index + 1].type != "paragraph_open":
            continue
        text = state.tokens[index + 2]
        if not (match := _CALLOUT.match(text.content)):
            continue
        callout_type, fold_marker, title = match[1].strip().lower(), match[2], match[3]
        text.content = text.content[match.end() :]
        token.tag, title_tag = ("details", "summary") if fold_marker else ("div", "div")
        token.attrs = {"class": "callout", "data-callout": callout_type}
        if fold_marker == "+":
            token.attrs["open"] = ""
        tokens += [
            Token("callout_title_open", title_tag, 1, {"class": "callout-title"}),
            Token("inline", "", 0, content=title or callout_type.capitalize(), children=[]),
            Token("callout_title_close", title_tag, -1),
        ]
    state.tokens = tokens


def _annotate_blocks(state: StateCore) -> None:
    """Mark tasks, move `^block-ids` to their elements, and align cells without `style`."""
    tokens = state.tokens
    for index, token in enumerate(tokens):
        if token.tag in ("td", "th") and (style := token.attrs.pop("style", None)):
            token.attrs["align"] = str(style).partition(":")[2]
        if token.type != "inline" or tokens[index - 1].type != "paragraph_open":
            continue
        is_item = index > 1 and tokens[index - 2].type == "list_item_open"
        element = tokens[index - 1 - is_item]
        if is_item and (task := _TASK.match(token.content)):
            is_done = task[1] != " "
            element.attrs["class"] = "task task-done" if task[1] in "xX" else "task"
            checkbox = f"<input{' checked' if is_done else ''}>"
            token.content = checkbox + token.content[task.end() :]
        if "^" in token.content and (block_id := _BLOCK_ID.search(token.content)):
            element.attrs["id"] = urls.build_element_id(block_id[0])
            token.content = token.content[: block_id.start()].rstrip()


def create_parser() -> MarkdownIt:
    """Return a parser with Obsidian's defaults, in which a line break is displayed."""
    parser = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 50})
    parser.enable(["table", "strikethrough"]).use(footnote_plugin).use(gfm_autolink_plugin)
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
    )
    parser.inline.ruler.before("link", "wikilink", _parse_wikilink)
    parser.inline.ruler.before("link", "tag", _parse_tag)
    parser.inline.ruler.before("link", "highlight", _parse_highlight)
    parser.core.ruler.before("inline", "callouts", _convert_callouts)
    parser.core.ruler.before("inline", "annotations", _annotate_blocks)
    return parser
