"""Converting reStructuredText to Markdown with docutils. No other file or URL is read."""

import re
import time
from html import escape

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser
from docutils.readers.standalone import Reader
from docutils.transforms import references

from awiki.core.errors import AwikiError, FormatError
from awiki.sources import webpage
from awiki.sources.converters import sphinx_markup
from awiki.sources.converters.html_builder import build_code_block, build_link, wrap_html

MAX_SOURCE_CHARS = 2 << 20
# docutils takes quadratic time in the number of parts of a word such as `a-b-c`.
_MAX_WORD_PARTS = 300
_LONG_WORD = re.compile(rf"(?<![\w.+:-])[\w.+:-]{{{2 * _MAX_WORD_PARTS},}}")
_SETTINGS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "syntax_highlight": "none",
    "line_length_limit": MAX_SOURCE_CHARS,
    # Above the highest severity, so that no message is printed and none stops the parser.
    "report_level": 5,
    "halt_level": 5,
}
_TRANSFORMS = (
    references.Substitutions,
    references.PropagateTargets,
    references.AnonymousHyperlinks,
    references.IndirectHyperlinks,
    references.Footnotes,
    references.ExternalTargets,
)
_NODE_NAMES_BY_TAG = {
    "p": "paragraph caption attribution",
    "div": "line line_block container figure legend",
    "em": "emphasis title_reference",
    "strong": "strong",
    "code": "literal option_string math",
    "sub": "subscript",
    "sup": "superscript",
    "ul": "bullet_list",
    "ol": "enumerated_list",
    "li": "list_item",
    "dl": "definition_list field_list option_list",
    "dt": "term classifier field_name option_group",
    "dd": "definition field_body description",
    "blockquote": "block_quote",
    "table": "table",
    "thead": "thead",
    "tr": "row",
    "hr": "transition",
}
_TAG_BY_NODE_NAME = {
    name: tag for tag, names in _NODE_NAMES_BY_TAG.items() for name in names.split()
}


def convert_restructuredtext(text: str, timeout: float) -> str:
    """Return `text` as Markdown. Raises AwikiError after `timeout` seconds of parse errors."""
    if len(text) > MAX_SOURCE_CHARS:
        raise FormatError(
            f"the reStructuredText has {len(text)} characters, over the limit of "
            f"{MAX_SOURCE_CHARS >> 20} MB",
            hint="split it, or rename it to .txt",
        )
    if any(
        len(re.findall(r"[^\W_]+", word)) > _MAX_WORD_PARTS for word in _LONG_WORD.findall(text)
    ):
        raise FormatError(
            f"the reStructuredText has a word of more than {_MAX_WORD_PARTS} parts",
            hint="rename it to .txt",
        )
    try:
        html = _HtmlRenderer().render_node(_parse_document(text, timeout))
    except AwikiError:
        raise
    # docutils raises built-in exceptions for some malformed tables and for very deep nesting.
    except Exception as error:
        raise FormatError(
            f"the reStructuredText cannot be parsed ({error!r})", hint="rename it to .txt"
        ) from None
    return webpage.convert_document(html)


def _parse_document(text: str, timeout: float) -> nodes.document:
    settings = frontend.get_default_settings(Parser, Reader)
    vars(settings).update(_SETTINGS)
    document = utils.new_document("source", settings)
    deadline = time.monotonic() + timeout

    def check_deadline(_message: nodes.system_message) -> None:
        # Unclosed inline markup takes quadratic time, and reports a message for each occurrence.
        if time.monotonic() > deadline:
            raise AwikiError(
                f"parsing the reStructuredText exceeded the time limit of {timeout} s",
                hint="increase --timeout",
            )

    document.reporter.attach_observer(check_deadline)
    sphinx_markup.register_missing_markup(text)
    Parser().parse(text, document)
    document.transformer.add_transforms(_TRANSFORMS)
    document.transformer.apply_transforms()
    return document


class _HtmlRenderer:
    """Renders nodes in document order, since `highlight` sets the language of later blocks."""

    def __init__(self) -> None:
        self._default_language = ""

    def render_node(self, node: nodes.Node, section_depth: int = 0) -> str:
        if not isinstance(node, nodes.Element):
            return escape(node.astext())
        match node:
            case nodes.comment() | nodes.substitution_definition():
                self._default_language = node.get("default_language", self._default_language)
                return ""
            case nodes.system_message():
                # The source of a block that failed to parse is a child of its error message.
                blocks = node.findall(nodes.literal_block) if node["level"] > 2 else ()
                return "".join(build_code_block(block.astext()) for block in blocks)
            case nodes.doctest_block():
                return build_code_block(node.astext(), "pycon")
            case nodes.literal_block():
                language = node.get("language") or self._default_language
                return build_code_block(node.astext(), language)
            case nodes.raw():
                return node.astext()
            case nodes.image():
                uri, description = node["uri"], node.get("alt") or node["uri"]
                source = f' src="{escape(uri)}"' if "://" in uri else ""
                return f'<img alt="{escape(description)}"{source}>'
        section_depth += isinstance(node, nodes.section)
        html = "".join(self.render_node(child, section_depth) for child in node.children)
        return _wrap_content(node, html, section_depth)


def _wrap_content(node: nodes.Element, html: str, section_depth: int) -> str:
    """Return the element for `node`, whose children were rendered as `html`."""
    match node:
        case nodes.title() if isinstance(node.parent, nodes.section):
            return wrap_html(f"h{min(section_depth, 6)}", html)
        case nodes.title():
            return wrap_html("caption" if isinstance(node.parent, nodes.table) else "p", html)
        case nodes.reference():
            return build_link(html, node.get("refuri", ""))
        case nodes.footnote_reference() | nodes.citation_reference() | nodes.label():
            return f"[{html}]"
        case nodes.footnote() | nodes.citation():
            return wrap_html("div", html.replace("<p>", " ", 1))
        case nodes.entry():
            tag = "th" if isinstance(node.parent.parent, nodes.thead) else "td"
            columns, rows = node.get("morecols", 0) + 1, node.get("morerows", 0) + 1
            return f'<{tag} colspan="{columns}" rowspan="{rows}">{html}</{tag}>'
        case nodes.enumerated_list():
            return f'<ol start="{node.get("start", 1)}">{html}</ol>'
        case nodes.option():
            return html + " "
        case nodes.option_argument():
            return escape(node.get("delimiter", " ")) + html
    tag = _TAG_BY_NODE_NAME.get(node.tagname, "")
    return wrap_html(tag, html) if tag else html
