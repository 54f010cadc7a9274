"""Finds secrets in a named column of a Markdown table, CSV, query output or an SQL `INSERT`."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import Span, get_line_after, get_line_before, names, values

_MAX_ROW_LENGTH = 1000
_SQL_ROW = r"""(?i)\s{0,40}(?:values|,)\s{0,40}\(((?:'[^'\n]{0,400}'|[^()'\n]|\(\)){1,200}+)\)"""


def find_column_secrets(text: str, offset: int) -> tuple[list[Span], int]:
    """Return the secrets below the header row that contains `offset`, and the table's end."""
    before = get_line_before(text, offset, _MAX_ROW_LENGTH)
    after = get_line_after(text, offset, _MAX_ROW_LENGTH)
    if "insert " in before.lower() and "(" in before and ")" in after:
        header = before.rpartition("(")[2] + after.partition(")")[0]
        delimiter, end = ",", offset + after.index(")") + 1
        rows = _read_sql_rows(text, end)
    else:
        header, end = before + after, offset + len(after)
        delimiter = next((char for char in "|\t;" if char in header), ",")
        rows = _read_rows(text, end, delimiter, header.count(delimiter))
    titles = [cell.strip(' "`*') for cell in header.split(delimiter)]
    if any(title.count(" ") > 3 or not set(title).isdisjoint("=:'.") for title in titles):
        return [], end
    if sum(map(bool, titles)) < 2 or (delimiter == "," and not titles[-1]):
        return [], end
    kinds = [names.classify_name(*title.rpartition(" ")[::-2]) for title in titles]
    has_accounts = any(title.lower().startswith(("user", "login", "email")) for title in titles)
    spans = []
    for start, row in rows:
        end = start + len(row)
        for (kind, is_unambiguous), cell in zip(kinds, _split_row(row, delimiter), strict=False):
            value = cell.strip(" \"'`*")
            if kind and _is_secret(kind, value, is_literal=is_unambiguous and has_accounts):
                value_start = start + cell.index(value)
                marker_kind = names.PASSWORD if kind == names.LOGIN else kind
                spans.append((marker_kind, value_start, value_start + len(value)))
            start += len(cell) + 1
    return spans, end


def _read_rows(text: str, offset: int, delimiter: str, count: int) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each line after `offset` that has `count` delimiters."""
    while start := text.find("\n", offset, offset + 2) + 1:
        row = get_line_after(text, start, _MAX_ROW_LENGTH)
        is_rule = bool(row) and not row.strip("-+|=: ")
        if not is_rule:
            if len(_split_row(row, delimiter)) != count + 1:
                return
            yield start, row
        offset = start + len(row)


def _read_sql_rows(text: str, offset: int) -> Iterator[tuple[int, str]]:
    while match := re.compile(_SQL_ROW).match(text, offset):
        yield match.start(1), match[1]
        offset = match.end()


def _split_row(row: str, delimiter: str) -> list[str]:
    """Split `row` at each `delimiter` that is not in a quoted cell."""
    cell = rf"""(?:^|[{delimiter}])([ ]*(?:"[^"]*"|'[^']*')?[^{delimiter}]*)"""
    return row.split(delimiter) if delimiter == "|" else re.findall(cell, row)


def _is_secret(kind: str, value: str, *, is_literal: bool) -> bool:
    if not value or " " in value:
        return False
    if kind == names.PASSWORD:
        if is_literal and len(value) >= 6 and "_" not in value and "(" not in value:
            return values.is_literal_password(value, quoted=False)
        return values.is_password(value)
    is_password = kind == names.SECRET and values.is_strong_password(value)
    return is_password or (kind != names.LOGIN and values.is_token(value, quoted=True, strict=True))
