"""Reducing the markup of syntax highlighters to `<pre lang="...">` elements with plain text."""

import re
from itertools import pairwise

from lxml.html import HtmlElement

from awiki.sources.webpage import dom

_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:language-|lang[-:]|highlight-(?:source-|text-)?|brush: ?|sourceCode (?!sourceCode)"
    r"|mw-highlight-lang-|src-|hljs (?!lang|hljs)|sp-(?=javascript|typescript|css|html))([\w+#-]+)"
)
_LANGUAGE_ATTRIBUTES = ("data-language", "data-lang", "data-code-language", "language", "syntax")
_UNSPECIFIED_LANGUAGES = {"default", "none", "auto", "undefined", "nohighlight", "override", "id"}
# Obsidian and its plugins execute the blocks of these languages, or load URLs from them.
_EXECUTED_LANGUAGE = re.compile(r"dataview.*|datacore.*|query|base|tasks|js-engine|mermaid|run-.*")
_GUTTER_CLASS = re.compile(
    r"(?<![a-z])(?:line-?(?:nos?|num(?:ber)?s?)|gutter|lnt?|ln-(?:n|numbers)|blob-num|select-none)"
    r"(?![a-z])"
)
# Most elements are tokens, whose attributes this cheap test rules out.
_DECORATION_HINT = re.compile(r"(?i)li?n|num|gutter|select|copy|popup|true")
_NUMBER_COLUMN_XPATH = (
    "self::span[not(preceding-sibling::*[1])][not(../text()[normalize-space()])]"
    "/following-sibling::*[1][self::div]"
)
_CODE_CLASS = re.compile(r"(?i)highlight|code|hljs|syntax|chroma|crayon|blob")
_LINE_CLASSES = {"line", "code-line", "token-line", "cm-line", "ec-line"}
_LINE_TAGS = {"div", "p", "li", "tr", "pre"}
_EDITOR_XPATH = (
    "//div[contains(@class, 'cm-content') or contains(@class, 'CodeMirror-code')]"
    " | //div[contains(@style, 'monospace') and contains(@style, 'white-space')]"
    "[contains(@style, 'pre')][not(.//p)] | //xmp | //listing"
)
_LANGUAGE_ANCESTOR_COUNT = 4
_LANGUAGE_LABELS = {
    *("bash", "c", "c#", "c++", "cpp", "css", "go", "html", "java", "javascript", "js", "json"),
    *("jsx", "kotlin", "php", "powershell", "python", "ruby", "rust", "sh", "shell", "sql"),
    *("swift", "toml", "ts", "tsx", "typescript", "xml", "yaml"),
}
_LABEL_CLASS_PATTERN = "lang|label|header|title|toolbar|link|copy|action|badge"
_MAX_INLINE_NEWLINES = 3
_MAX_LABEL_CHARS = 60


def normalize_code_blocks(tree: HtmlElement) -> None:
    """Replace each code block in `tree` by a `<pre>` without line numbers, labels or buttons."""
    for table in reversed(list(tree.iter("table"))):
        _replace_numbered_table(table)
    for element in [*tree.xpath(_EDITOR_XPATH), *filter(_is_block_code, tree.iter("code"))]:
        element.tag = "pre"
    for wrapper in tree.xpath("//pre[.//pre][not(text()[normalize-space()])][not(code/text())]"):
        wrapper.tag = "div"
    blocks = dom.select_outermost(tree.iter("pre"))
    for block in blocks:
        language = _find_language(block)
        _remove_decorations(block)
        dom.replace_element(block, "pre", _get_code(block), lang=language)
    dom.remove_elements(tree, [block for block in blocks if _is_blank_or_gutter(block)])


def _is_numbering(text: str) -> bool:
    """Return whether `text` has only consecutive integers, separated by whitespace."""
    words = text.split()
    if not words or not all(word.isdecimal() and len(word) < 8 for word in words):
        return False
    return all(int(second) == int(first) + 1 for first, second in pairwise(words))


def _is_blank_or_gutter(block: HtmlElement) -> bool:
    """Return whether `block` is empty, or numbers the lines of the `<pre>` that is next to it."""
    code = block.text or ""
    if not _is_numbering(code):
        return not code.strip()
    neighbor = block.getnext()
    return (
        neighbor is not None
        and neighbor.tag == "pre"
        and 0 < code.count("\n") == (neighbor.text or "").count("\n")
        and bool(_CODE_CLASS.search(block.xpath("string(../@class)")))
    )


def _replace_numbered_table(table: HtmlElement) -> None:
    """If `table` has a column of line numbers and a column of code, replace it by the code."""
    rows = [row.findall("td") for row in table.xpath("tr | tbody/tr")]
    if not rows or any(len(cells) != 2 for cells in rows):
        return
    numbers = " ".join(text for gutter, _ in rows for text in gutter.itertext())
    has_gutter_class = bool(_GUTTER_CLASS.search(dom.get_class_words(rows[0][0])))
    is_code = (
        (len(rows) == 1 and rows[0][1].find(".//pre") is not None)
        or has_gutter_class
        or _CODE_CLASS.search(table.get("class", ""))
    )
    if is_code and (_is_numbering(numbers) or (has_gutter_class and not numbers.strip())):
        first_cell = rows[0][1]
        language = _find_language(next(first_cell.iter("pre"), first_cell))
        code = "\n".join(_get_code(next(cell.iter("pre"), cell)) for _, cell in rows)
        dom.replace_element(table, "pre", code, language=language)


def _is_block_code(code: HtmlElement) -> bool:
    """Return whether `code` is displayed as a block, although it has no `<pre>`."""
    parent = code.getparent()
    if parent is None or code.xpath("ancestor::pre | .//pre"):
        return False
    is_alone = (
        code.getprevious() is None
        and code.getnext() is None
        and not f"{parent.text or ''}{code.tail or ''}".strip()
    )
    has_lines = code.find(".//br") is not None or code.find("div") is not None
    newline_count = code.text_content().strip().count("\n")
    # Forums display a log that was pasted between single backticks with its line breaks.
    if newline_count > _MAX_INLINE_NEWLINES and code.find("*") is None:
        return True
    is_preformatted = re.search(r"white-?space\W+pre|\bblock\b", " ".join(code.values()))
    return (is_alone and has_lines) or (
        newline_count > 0
        and bool(is_preformatted or (is_alone and parent.tag in ("div", "figure")))
    )


def _find_language(block: HtmlElement) -> str:
    """Return the language that `block`, its `<code>` or one of its wrappers declares, or ""."""
    wrappers = block.xpath(f"ancestor::*[position() <= {_LANGUAGE_ANCESTOR_COUNT}]")[::-1]
    for element in [*block.xpath("(.//code)[1]"), block, *wrappers]:
        if element.tag in ("body", "main", "article"):
            break
        names = [element.get(name, "") for name in _LANGUAGE_ATTRIBUTES]
        names += _LANGUAGE_CLASS.findall(element.get("class", ""))
        if element.tag in ("pre", "code") and element.get("lang", "en")[:2] != "en":
            names.append(element.get("lang", ""))
        if "rust" in dom.get_classes(element):
            names.append("rust")
        for name in map(str.lower, names):
            if re.fullmatch(r"[\w+#.-]{1,30}", name) and name not in _UNSPECIFIED_LANGUAGES:
                return "text" if _EXECUTED_LANGUAGE.fullmatch(name) else name
    return _find_language_label(block)


def _find_language_label(block: HtmlElement) -> str:
    """Return the language that a header inside or just before `block` displays, or ""."""
    headers = block.xpath("div[1][following-sibling::*]")
    headers += block.xpath(
        "ancestor-or-self::*[position() <= 8][preceding-sibling::*[1]][1]"
        "/preceding-sibling::*[1][self::div]"
    )
    for header in headers:
        label = header.xpath("normalize-space((.//text()[normalize-space()])[1])").lower()
        if label in _LANGUAGE_LABELS:
            return str(label)
    return ""


def _remove_decorations(block: HtmlElement) -> None:
    """Remove the line numbers, buttons and labels inside `block`."""
    decorations = [element for element in block.iterdescendants() if _is_decoration(element)]
    code_elements = block.findall(".//code")
    if len(code_elements) == 1 and not block.xpath("text()[normalize-space()]"):
        siblings = code_elements[0].xpath(
            "ancestor-or-self::*[ancestor::pre]/../*[not(descendant-or-self::code)]"
        )
        decorations += (
            sibling
            for sibling in siblings
            if re.search(_LABEL_CLASS_PATTERN, dom.get_class_words(sibling))
            and len(sibling.text_content().strip()) <= _MAX_LABEL_CHARS
        )
    dom.remove_elements(block, decorations)


def _is_decoration(element: HtmlElement) -> bool:
    # Twoslash repeats each error message in `error-behind`, as a spacer.
    if element.tag == "button" or element.get("class") == "error-behind":
        return True
    if (element.text or "").strip().isdecimal() and element.xpath(_NUMBER_COLUMN_XPATH):
        return True
    if element.tag == "code" or not _DECORATION_HINT.search(" ".join(element.values())):
        return False
    class_words, text = dom.get_class_words(element), " ".join(element.itertext())
    is_unselectable = element.get("aria-hidden") or "user-select" in element.get("style", "")
    if is_unselectable or _GUTTER_CLASS.search(class_words):
        return _is_numbering(text)
    return "popup" in class_words or ("copy" in class_words and text.strip().lower() == "copy")


def _get_code(block: HtmlElement) -> str:
    """Return the text of `block`, with a line break for each `<br>` and each line element."""
    parts: list[str] = []
    # Where the text has its own line breaks, they already separate the line `<span>` elements.
    has_newlines = "\n" in block.text_content().strip() or block.find(".//br") is not None

    def append_text(element: HtmlElement) -> None:
        parts.extend(filter(None, [element.text]))
        for child in element:
            is_line = child.tag in _LINE_TAGS or (
                not has_newlines and not _LINE_CLASSES.isdisjoint(dom.get_classes(child))
            )
            if is_line and parts and not parts[-1].endswith("\n"):
                parts.append("\n")
            part_count = len(parts)
            append_text(child)
            tail = child.tail or ""
            is_open_line = len(parts) == part_count or not parts[-1].endswith("\n")
            if child.tag == "br" or (is_line and is_open_line):
                parts.append("\n")
            # The whitespace between two block elements only formats the HTML.
            if tail and not (is_line and tail.isspace()):
                parts.append(tail)

    append_text(block)
    code = "".join(parts).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(r"\A(?:[ \t]*\n)+", "", code).rstrip()
