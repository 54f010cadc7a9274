"""Directives and roles that docutils does not define, such as those of Sphinx and its extensions.

docutils replaces unknown markup by an error message. These definitions keep its text instead.
"""

import re
from itertools import takewhile
from typing import Any

from docutils import nodes, utils
from docutils.parsers.rst import Directive, directives, languages, roles

_DIRECTIVE_NAME = re.compile(r"\.\. +(?:\|[^|\n]{1,200}\| +)?(\w[\w.:+-]{0,60}?) ?::(?!\S)")
_ROLE_NAME = re.compile(r":(\w[\w.:+-]{0,60}):(?=`)|(?<=`):(\w[\w.:+-]{0,60}):")
_OPTION = re.compile(r":([\w -]+):(?:\s+(.*))?")
# The directives that docutils renders itself. The others need files or have unknown options.
_STANDARD_DIRECTIVES = {
    *("replace", "unicode", "table", "list-table", "csv-table", "image", "figure", "line-block"),
    *("epigraph", "highlights", "pull-quote", "parsed-literal", "header", "footer"),
}
_CODE_DIRECTIVES = {"code", "code-block", "sourcecode", "code-cell", "code-tab"}
_LANGUAGE_BY_DIRECTIVE = {
    **dict.fromkeys(("testcode", "testsetup", "testcleanup", "ipython", "plot"), "python"),
    **dict.fromkeys(("testoutput", "productionlist", "graphviz", "uml", "prompt"), "text"),
    "doctest": "pycon",
    "math": "latex",
    "mermaid": "text",
}
_INVISIBLE_DIRECTIVES = {
    *("contents", "sectnum", "index", "meta", "role", "default-role", "default-domain", "title"),
    *("currentmodule", "tabularcolumns", "target-notes", "program", "spelling"),
}
_CONTAINER_DIRECTIVES = {
    *("only", "container", "compound", "glossary", "hlist", "tabs", "tab-set", "grid"),
    *("rst-class", "cssclass", "ifconfig"),
}
_TITLED_DIRECTIVES = {"admonition", "topic", "sidebar", "rubric", "tab", "tab-item", "dropdown"}
_ADMONITION_LABELS = {
    **{name: name.title() for name in ("note", "tip", "hint", "important", "attention", "todo")},
    **{name: name.title() for name in ("warning", "caution", "danger", "error")},
    "seealso": "See also",
    "versionadded": "Added in version",
    "versionchanged": "Changed in version",
    "versionremoved": "Removed in version",
    "deprecated": "Deprecated since version",
}
_PROSE_ROLES = {"ref", "doc", "term", "abbr", "dfn", "guilabel", "menuselection", "numref"}


def register_missing_markup(text: str) -> None:
    """Register a definition with docutils for each non-standard directive and role in `text`."""
    for name in {name.lower() for name in _DIRECTIVE_NAME.findall(text)} - _STANDARD_DIRECTIVES:
        directives.register_directive(name, _GenericDirective)
    standard_roles = getattr(languages.get_language("en"), "roles", {})
    for name in {"".join(groups).lower() for groups in _ROLE_NAME.findall(text)}:
        if name not in standard_roles:
            roles.register_local_role(name, _render_role)  # type: ignore[arg-type]


def _render_role(name: str, source: str, text: str, *_: Any) -> tuple[list[nodes.Node], list[Any]]:
    """Return the title of a cross-reference such as `title <target>`, or else its target."""
    text = utils.unescape(text)
    title, separator, _target = text.rpartition("<")
    if separator and text.endswith(">") and title[-1:].isspace():
        return [nodes.Text(title.strip())], []
    if name.lower().rpartition(":")[2] in _PROSE_ROLES:
        return [nodes.Text(text)], []
    text = text.rpartition(".")[2].lstrip("~") if text.startswith("~") else text.removeprefix("!")
    return [nodes.literal(source, text)], []


class _GenericDirective(Directive):
    """Accepts any argument and options: with none declared, docutils passes all as `content`."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        name = self.name.lower()
        if name.rpartition(":")[2] in _INVISIBLE_DIRECTIVES:
            return []
        if name in _ADMONITION_LABELS:
            return self._render_admonition(_ADMONITION_LABELS[name])
        arguments, options, body_index = self._split_header()
        argument, body = " ".join(arguments), self.content[body_index:]
        body.disconnect()
        body.trim_left(min((len(line) - len(line.lstrip()) for line in body if line), default=0))
        code = "\n".join(body).strip("\n")
        if name == "highlight":
            return [nodes.comment(default_language=argument)]
        if name in _CODE_DIRECTIVES or name in _LANGUAGE_BY_DIRECTIVE:
            language = _LANGUAGE_BY_DIRECTIVE.get(name) or argument.partition(" ")[0]
            # The argument of these two is their first line, not a language.
            lines = arguments if name in ("math", "productionlist") else arguments[1:]
            code = "\n".join([*lines, code]).strip("\n")
            caption = nodes.paragraph(text=options.get("caption", ""))
            return [caption, nodes.literal_block(code, code, language=language)]
        if name == "raw":
            return [nodes.raw(code, code)] if argument == "html" else []
        if name == "toctree":
            entries = (nodes.paragraph(text=line) for line in body if line)
            return [nodes.bullet_list("", *(nodes.list_item("", entry) for entry in entries))]
        container = nodes.container()
        if name in _TITLED_DIRECTIVES:
            title = self.state.inline_text(argument, self.lineno)[0]
            container += nodes.paragraph("", "", nodes.strong("", "", *title))
        elif name not in _CONTAINER_DIRECTIVES:
            for signature in arguments:
                label = nodes.emphasis(text=name.rpartition(":")[2])
                container += nodes.paragraph(
                    "", "", label, nodes.Text(" "), nodes.literal(text=signature)
                )
        if members := options.get("members"):
            container += nodes.paragraph(text=f"Members: {members}")
        self.state.nested_parse(body, self.content_offset + body_index, container)
        return [container]

    def _split_header(self) -> tuple[list[str], dict[str, str], int]:
        """Return the argument lines, the options, and the index of the body in `content`."""
        first_line, *next_lines = self.block_text.split("\n")
        has_argument = bool(first_line.partition("::")[2].strip())
        if not has_argument and not (next_lines and _OPTION.fullmatch(next_lines[0].strip())):
            return [], {}, 0
        header = [line.strip() for line in takewhile(str.strip, self.content)]
        arguments = list(takewhile(lambda line: not _OPTION.fullmatch(line), header))
        # An option's value continues on the lines up to the next option.
        entries = re.split(r"\n(?=:)", "\n".join(header[len(arguments) :]))
        matches = filter(None, (_OPTION.fullmatch(entry.replace("\n", " ")) for entry in entries))
        if self.name.lower() in _CODE_DIRECTIVES and len(arguments) == len(header):
            # Code that follows the language without a blank line keeps its indentation.
            return arguments[:1], {}, 1
        return arguments, {match[1]: match[2] or "" for match in matches}, len(header)

    def _render_admonition(self, label: str) -> list[nodes.Node]:
        content = self.content[:]
        content.disconnect()
        if label.endswith("version") and content:
            version, _, content[0] = content[0].partition(" ")
            label += f" {version}"
        quote = nodes.block_quote("", nodes.paragraph("", "", nodes.strong(text=label)))
        self.state.nested_parse(content, self.content_offset, quote)
        return [quote]
