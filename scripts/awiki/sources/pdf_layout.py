"""Recognizing the tables and headings of a PDF page, which has only positioned text."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, groupby

_CELL = re.compile(r"\S+(?: {1,2}\S+)*+")
_LIST_MARKER = re.compile(r"[^\w\s]|\w{1,3}[.)]|\[\w{1,8}\]")
_MIN_HEADING_SCALE = 1.18
_MAX_HEADING_CHARS = 120
_MAX_COLUMN_COUNT = 50


@dataclass
class PageText:
    """`text` is in reading order. `layout_text` has spaces that reproduce the page's layout.

    `font_sizes` maps the `get_line_key` of a line to the smallest font size in it.
    """

    text: str = ""
    layout_text: str = ""
    font_sizes: dict[str, float] = field(default_factory=dict)


@dataclass
class Table:
    """A table that replaces the lines of its page from `start_index` up to `end_index`."""

    start_index: int
    end_index: int
    rows: list[list[str]]


@dataclass
class _Row:
    start_index: int
    end_index: int
    cells: list[re.Match[str]]


def get_line_key(line: str) -> str:
    """Return `line` without whitespace, in which the two extraction modes of pypdf differ."""
    return "".join(line.split())


def collect_font_sizes(fragments: list[tuple[str, float]]) -> dict[str, float]:
    """Return `PageText.font_sizes` for `fragments`, each of which is a text and its font size."""
    lines: list[list[tuple[str, float]]] = [[]]
    for text, size in fragments:
        for index, segment in enumerate(text.split("\n")):
            lines += [[]] if index else []
            lines[-1] += [(segment, size)] if segment.strip() else []
    return {
        get_line_key("".join(text for text, _ in line)): min(size for _, size in line)
        for line in lines
        if line
    }


def compute_heading_size(pages: list[PageText]) -> float:
    """Return the smallest font size of a heading, relative to the most common size in `pages`."""
    char_counts: Counter[float] = Counter()
    for page in pages:
        for key, size in page.font_sizes.items():
            char_counts[size] += len(key)
    return max(char_counts, key=char_counts.__getitem__, default=0) * _MIN_HEADING_SCALE


def get_heading_size(page: PageText, line: str, min_size: float) -> float:
    """Return the font size of `line` if it is a heading of at least `min_size`, else 0."""
    size = page.font_sizes.get(get_line_key(line), 0)
    has_heading_text = len(line) <= _MAX_HEADING_CHARS and re.search(r"[^\W\d]{2}", line)
    is_contents_entry = "...." in get_line_key(line)
    return size if size >= min_size and has_heading_text and not is_contents_entry else 0


def find_tables(lines: list[str], layout_text: str) -> list[Table]:
    """Return the tables in `lines`: consecutive rows whose cells are aligned in `layout_text`."""
    runs: list[list[_Row]] = []
    for row in _match_rows(lines, layout_text):
        if runs and runs[-1][-1].end_index == row.start_index:
            runs[-1].append(row)
        else:
            runs.append([row])
    return [
        Table(run[0].start_index, run[-1].end_index, rows)
        for run in runs
        if _has_aligned_cells(run) and (rows := _align_cells(run))
    ]


def _has_aligned_cells(rows: list[_Row]) -> bool:
    """Return whether most cells after the first share a start, center or end with another row.

    The stretched spaces of justified prose also look like gaps, but do not line up.
    """
    anchors = [
        [("start", cell.start()), ("center", sum(cell.span()) // 2), ("end", cell.end())]
        for row in rows
        for cell in row.cells[1:]
    ]
    counts = Counter(anchor for cell_anchors in anchors for anchor in cell_anchors)
    aligned_count = sum(
        any(sum(counts[side, offset + error] for error in (-1, 0, 1)) > 1 for side, offset in cell)
        for cell in anchors
    )
    return len(rows) > 1 and aligned_count * 2 > len(anchors)


def _match_rows(lines: list[str], layout_text: str) -> list[_Row]:
    """Return the layout lines that have several cells and are consecutive whole `lines`.

    Two columns of prose share layout lines too, but are not adjacent in reading order.
    """
    cells_by_key = {}
    for layout_line in layout_text.split("\n"):
        cells = list(_CELL.finditer(layout_line))
        is_list_item = len(cells) == 2 and _LIST_MARKER.fullmatch(cells[0][0])
        if len(cells) > 1 and not is_list_item and not cells[0][0].startswith("• "):
            cells_by_key[get_line_key(layout_line)] = cells
    keys = list(map(get_line_key, lines))
    rows, index = [], 0
    while index < len(keys):
        prefixes = enumerate(accumulate(keys[index : index + _MAX_COLUMN_COUNT]), 1)
        line_count, key = next((item for item in prefixes if item[1] in cells_by_key), (1, ""))
        rows += [_Row(index, index + line_count, cells_by_key[key])] if key else []
        index += line_count
    return rows


def _align_cells(rows: list[_Row]) -> list[list[str]]:
    """Return the text of `rows` by column, or [] if no gap runs through all of them."""
    column_starts, column_end = [], -1
    for start, end in sorted(cell.span() for row in rows for cell in row.cells):
        if start > column_end:
            column_starts.append(start)
        column_end = max(column_end, end)
    if not 1 < len(column_starts) <= _MAX_COLUMN_COUNT:
        return []
    aligned_rows = []
    for row in rows:
        texts = [""] * len(column_starts)
        for number, cells in groupby(row.cells, lambda c: bisect_right(column_starts, c.start())):
            texts[number - 1] = " ".join(cell[0] for cell in cells)
        aligned_rows.append(texts)
    return aligned_rows
