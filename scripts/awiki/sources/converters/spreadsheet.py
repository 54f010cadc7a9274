"""Converting an Excel workbook to Markdown with python-calamine, from the `office` extra."""

import re

from python_calamine import CalamineWorkbook

from awiki.core import files
from awiki.core.errors import FormatError
from awiki.sources import webpage
from awiki.sources.converters import zip_container
from awiki.sources.converters.html_builder import build_table, wrap_text

MAX_CELL_COUNT = 500_000
# The start tag of a cell that has content, with the column and the row of its reference.
_REFERENCE = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})[^<>]{0,199}+(?<!/)>"""
)
_SHARED_STRING_INDEX = re.compile(rb"""\bt=["']s["'][^<>]{0,99}+>\s*<(?:\w+:)?v>(\d{1,9})""")


def convert_document(members: dict[str, bytes]) -> str:
    """Return the xlsx archive `members` as Markdown, with a table of values for each sheet."""
    _check_expanded_size(members)
    workbook = CalamineWorkbook.from_filelike(zip_container.pack_members(members))
    sections = []
    for name in workbook.sheet_names:
        values = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        rows = [texts for row in values if any(texts := list(map(_format_value, row)))]
        columns = [column for column in zip(*rows, strict=True) if any(column)]
        if columns:
            html = wrap_text("h2", f"Sheet: {name}") + build_table(zip(*columns, strict=True))
            sections.append(webpage.convert_document(html))
    return "\n".join(sections)


def _check_expanded_size(members: dict[str, bytes]) -> None:
    """Raise FormatError if the sheets in `members` would exceed a limit once they are loaded.

    calamine allocates the whole rectangle around a sheet's cells and copies a shared string into
    each cell that uses it, so a small file can exhaust the memory.
    """
    shared_strings = re.split(rb"<(?:\w+:)?si[\s/>]", members.get("xl/sharedStrings.xml", b""))
    string_sizes = dict(enumerate(map(len, shared_strings[1:])))
    cell_count = size_bytes = 0
    for content in members.values():
        if references := _REFERENCE.findall(content):
            columns = [_parse_column(letters) for letters in {letters for letters, _ in references}]
            rows = [int(row) for _, row in references]
            cell_count += (max(columns) - min(columns) + 1) * (max(rows) - min(rows) + 1)
        indexes = _SHARED_STRING_INDEX.findall(content)
        size_bytes += sum(string_sizes.get(int(index), 0) for index in indexes)
    if cell_count > MAX_CELL_COUNT or size_bytes > files.MAX_FILE_BYTES:
        raise FormatError(
            f"the sheets span {cell_count} cells with {size_bytes} bytes of text, over the limit "
            f"of {MAX_CELL_COUNT} cells or {files.MAX_FILE_BYTES >> 20} MB",
            hint="export the part that you need as CSV",
        )


def _parse_column(letters: bytes) -> int:
    """Return the 1-based index of the column `letters`, such as 27 for `AA`."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    # Excel displays at most 15 significant digits.
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()
