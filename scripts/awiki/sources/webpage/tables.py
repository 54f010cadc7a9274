"""Rendering a `<table>` as a Markdown table, or as consecutive blocks if it cannot be one."""

import re
from collections.abc import Callable

from lxml.html import HtmlElement

from awiki.sources.webpage import dom

type CellRenderer = Callable[[HtmlElement], list[str]]

_MAX_SPAN = 50
# Spans and short rows are padded with empty cells, at most this many for each real cell.
_MAX_PADDING_FACTOR = 10
_MAX_LAYOUT_CELL_CHARS = 1500


def render_table(table: HtmlElement, render_cell: CellRenderer) -> list[str]:
    """Return the Markdown blocks of `table`. `render_cell` returns those of a cell."""
    cells = dom.select_outermost(table.iterdescendants("td", "th", "caption"))
    rows_by_parent: dict[HtmlElement | None, list[HtmlElement]] = {}
    for cell in cells:
        if cell.tag != "caption":
            rows_by_parent.setdefault(cell.getparent(), []).append(cell)
    rows = list(rows_by_parent.values())
    has_loose_text = dom.count_characters(table.text_content()) > sum(
        dom.count_characters(cell.text_content()) for cell in cells
    )
    if not rows or has_loose_text:
        return render_cell(table)
    has_header = all(cell.tag == "th" for cell in rows[0][1:]) or bool(
        rows[0][0].xpath("ancestor::*[position() < 3][self::thead]")
    )
    grid = None if _is_layout(table, rows, has_header) else _build_grid(rows)
    if grid is None:
        return render_cell(table)
    caption = [block for cell in cells if cell.tag == "caption" for block in render_cell(cell)]
    texts = [
        [_format_cell(render_cell(cell)) if cell is not None else "" for cell in row]
        for row in grid
    ]
    if not any(map(any, texts)):
        return caption
    width = len(texts[0])
    header = texts.pop(0) if has_header else [""] * width
    lines = [header, ["---"] * width, *filter(any, texts)]
    return [*caption, "\n".join(f"| {' | '.join(line)} |" for line in lines)]


def _is_layout(table: HtmlElement, rows: list[list[HtmlElement]], has_header: bool) -> bool:
    """Return whether `table` only positions its content, or has content that no cell can hold."""
    if max(map(len, rows)) < 2 or table.xpath("boolean(.//pre | .//table)"):
        return True
    return not has_header and (
        len(rows) < 2
        or table.get("role") == "presentation"
        or table.xpath("boolean(.//h1 | .//h2 | .//h3)")
        or any(len(cell.text_content()) > _MAX_LAYOUT_CELL_CHARS for row in rows for cell in row)
    )


def _build_grid(rows: list[list[HtmlElement]]) -> list[list[HtmlElement | None]] | None:
    """Return `rows` with None in each position that a span covers. None if that is too sparse."""
    max_size = _MAX_PADDING_FACTOR * sum(map(len, rows))
    grid: list[list[HtmlElement | None]] = []
    last_row_by_column: dict[int, int] = {}
    width = 0
    for row_index, cells in enumerate(rows):
        row: list[HtmlElement | None] = []
        for cell in cells:
            while last_row_by_column.get(len(row), -1) >= row_index:
                row.append(None)
            for offset in range(_get_span(cell, "colspan") if len(cells) > 1 else 1):
                last_row_by_column[len(row)] = row_index + _get_span(cell, "rowspan") - 1
                row.append(None if offset else cell)
        grid.append(row)
        width = max(width, len(row))
        if width * len(rows) > max_size:
            return None
    return [row + [None] * (width - len(row)) for row in grid]


def _get_span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "").strip()
    return min(int(value), _MAX_SPAN) if re.fullmatch("[1-9][0-9]{0,5}", value) else 1


def _format_cell(blocks: list[str]) -> str:
    lines = (line.strip() for block in blocks for line in block.split("\n"))
    # A cell has no block syntax, so the escape of a leading marker is redundant.
    texts = (re.sub(r"^#+ |^\\(?=[-+>|:])", "", line) for line in lines if line)
    return "<br>".join(texts).replace("|", "\\|")
