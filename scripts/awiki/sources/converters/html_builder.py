"""Building the HTML that `webpage.convert_document` escapes and renders as Markdown."""

from collections.abc import Iterable
from html import escape


def wrap_html(tag: str, html: str) -> str:
    return f"<{tag}>{html}</{tag}>"


def wrap_text(tag: str, text: str) -> str:
    """Return a `tag` element that displays `text` with its line breaks."""
    return wrap_html(tag, escape(text).replace("\n", "<br>"))


def build_link(html: str, url: str) -> str:
    return f'<a href="{escape(url)}">{html}</a>' if url else html


def build_code_block(code: str, language: str = "") -> str:
    attribute = f' class="language-{escape(language)}"' if language else ""
    return f"<pre><code{attribute}>{escape(code)}</code></pre>"


def build_table(rows: Iterable[Iterable[str]]) -> str:
    """Return a table of the cell texts in `rows`. The first row is the header."""
    row_elements = (
        wrap_html("tr", "".join(wrap_text("td" if index else "th", cell) for cell in row))
        for index, row in enumerate(rows)
    )
    return wrap_html("table", "".join(row_elements))
