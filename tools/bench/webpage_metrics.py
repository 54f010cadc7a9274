"""Comparing converted Markdown with the expected content of a web page.

Markdown is rendered as CommonMark with tables, so that each metric describes what a reader sees.
"""

import re
import unicodedata
from collections import Counter
from typing import Any

import lxml.html
from lxml.html import HtmlElement
from markdown_it import MarkdownIt

# The matched count and the total count of each metric.
type Counts = dict[str, tuple[float, int]]

_LANGUAGE_MARK = re.compile(
    r"(?:\blang(?:uage)?-|\bhighlight-|\bbrush: ?)(?!default|none|text|plain|txt)\w"
)
_BLOCK_TAGS = ("p", "div", "li", "td", "th", "br", "pre", "dt", "dd", "h1", "h2", "h3", "h4")
_HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_MIN_ROW_SHARE = 0.8


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())


def make_key(text: str) -> str:
    return "".join(split_words(text))


def render_markdown(markdown: str) -> str:
    # markdown-it would display the `file:` links of a saved page as text; Obsidian does not.
    return str(MarkdownIt("commonmark").enable("table").render(markdown.replace("](file:", "](")))


class Document:
    """The words, code blocks, tables, headings and Stack Exchange posts of `html`."""

    def __init__(self, html: str) -> None:
        parser = lxml.html.HTMLParser(encoding="utf-8")
        tree = lxml.html.document_fromstring(html.encode() + b"<p>", parser=parser)
        for element in list(tree.iter("head", "script", "style", "nav", "button", "svg")):
            element.drop_tree()
        self.headings = [make_key(heading.text_content()) for heading in tree.iter(*_HEADING_TAGS)]
        self.tables = list(map(_read_rows, tree.xpath("//table[not(.//table or .//pre)]")))
        self.posts = [
            [make_key(element.text_content()) for element in post.findall(".//p") or [post]]
            for post in tree.find_class("js-post-body")
        ]
        self.code_blocks = list(map(_read_code, tree.xpath("//pre[not(ancestor::pre)]")))
        for element in tree.iter(*_BLOCK_TAGS):
            element.tail = " " + re.sub(r"[\x00-\x1f]", " ", element.tail or "")
        self.text = tree.text_content()


def _read_rows(table: HtmlElement) -> list[tuple[str, ...]]:
    rows = ([make_key(cell.text_content()) for cell in row] for row in table.iter("tr"))
    return [cells for row in rows if len(cells := tuple(filter(None, row))) > 1]


def _read_code(block: HtmlElement) -> tuple[str, bool]:
    """Return the text of `block` without trailing whitespace, and whether it has a language."""
    for element in reversed(list(block.iter("br", "div"))):
        if not element.text_content().endswith("\n"):
            element.tail = "\n" + (element.tail or "")
    lines = block.text_content().replace("\xa0", " ").split("\n")
    classes = " ".join(block.xpath("(. | code | .. | ../..)/@class"))
    attributes = block.xpath("(. | code)/@*[name()='data-language' or name()='data-lang']")
    marks = " ".join([classes, *(f"lang-{name}" for name in attributes)])
    return "\n".join(map(str.rstrip, lines)).strip("\n"), bool(_LANGUAGE_MARK.search(marks))


def load_expected(record: dict[str, Any]) -> Document:
    """Return the expected content of `record`, from its `main_text` or its expected markup."""
    if "main_text" not in record:
        return Document(record.get("expected_html") or render_markdown(record["expected_markdown"]))
    expected = Document(record["html"])
    expected.text = record["main_text"]
    text_key, line_keys = make_key(expected.text), set(map(make_key, expected.text.splitlines()))
    expected.headings = [key for key in expected.headings if key in line_keys]
    expected.code_blocks = [item for item in expected.code_blocks if make_key(item[0]) in text_key]
    expected.tables = [
        rows
        for rows in expected.tables
        if 2 * sum("".join(row) in text_key for row in rows) >= len(rows)
    ]
    return expected


def score_page(record: dict[str, Any], markdown: str, title: str) -> Counts:
    """Return the counts of each metric for the `markdown` and `title` converted from `record`."""
    expected, actual = load_expected(record), Document(render_markdown(markdown))
    expected_words, actual_words = (Counter(split_words(page.text)) for page in (expected, actual))
    shared_count = (expected_words & actual_words).total()
    actual_key, actual_rows = make_key(actual.text), {row for rows in actual.tables for row in rows}
    actual_code = {code for code, _ in actual.code_blocks}
    code_blocks = [item for item in expected.code_blocks if make_key(item[0])]
    expected_title, actual_title = make_key(record["title"]), make_key(title)
    is_title_shortened = actual_title in expected_title and 3 * len(actual_title) > len(
        expected_title
    )
    checks = {
        "Code blocks exact": [code in actual_code for code, _ in code_blocks],
        "Labelled code blocks exact, with a language": [
            item in actual.code_blocks for item in code_blocks if item[1]
        ],
        "Stack Exchange answers": [
            2 * sum(key in actual_key for key in keys) >= len(keys) for keys in expected.posts[1:]
        ],
        "Tables": [
            sum(row in actual_rows for row in rows) >= _MIN_ROW_SHARE * len(rows)
            for rows in expected.tables
            if len(rows) > 1
        ],
        "Headings": [
            any(key in heading for heading in actual.headings) for key in expected.headings if key
        ],
        "Titles": [expected_title in actual_title or is_title_shortened] if expected_title else [],
    }
    return {
        "Words of the main text kept": (shared_count / max(expected_words.total(), 1), 1),
        "Words outside the main text": (1 - shared_count / max(actual_words.total(), 1), 1),
        **{name: (sum(results), len(results)) for name, results in checks.items()},
    }
