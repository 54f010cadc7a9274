"""Converting a PDF to Markdown, with one heading per page, and its paragraphs and tables."""

import io
import logging
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any

from awiki.core.errors import AwikiError, FormatError, MissingPackageError
from awiki.markdown import escape
from awiki.sources import pdf_layout

# Gaps are in thousandths of the font size. Kerning is below `_MIN_WORD_GAP`; word gaps are above.
_MIN_WORD_GAP = 150
_WIDE_GAP = 1000
_MIN_COLUMN_CHARS = 24
_FULL_LINE_RATIO = 0.8
_MAX_HEADING_LINES = 3
_MAX_TITLE_LINE_INDEX = 8
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": ""})
_BULLET = re.compile(r"[•◦▪‣●*–-] |[•◦▪‣●]")
_NUMBERED_ITEM = re.compile(r"\d{1,3}(?:\.\d{1,3})*[.)] |\d{1,3}(?:\.\d{1,3})+ [A-Z]")
_HYPHENATED_WORD = re.compile(r"\b\w++-\n\w+")
_LARGE_VOCABULARY_SIZE = 500
_SENTENCE_TERMINATORS = tuple(".:!?。")
_CJK_PAIR = re.compile(r"[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")
_PLACEHOLDER_TITLE = re.compile(
    r"(?i)[\W_]*(?:(?:anonymous|unspecified|unknown|none|null|n/a|(?:no |document )?title"
    r"|untitled(?: document| presentation)?|document|presentation|powerpoint presentation|slide"
    r"|book|sheet|print|about:blank)[\W\d_]*)?|microsoft \w+ - .*"
    r"|.*\.(?:docx?|pptx?|xlsx?|od[tps]|rtf|txt|html?|dvi|e?ps|pdf|tex|indd|qx[dp])"
)


def convert_pdf(data: bytes, timeout: float) -> tuple[str, str, list[str]]:
    """Return the PDF `data` as Markdown, its unprocessed text and metadata, and warnings.

    Raises AwikiError if parsing takes longer than `timeout` seconds.
    """
    metadata, page_labels, page_texts = _parse_pdf(data, timeout)
    pages = [_split_lines(page.text) for page in page_texts]
    if not any(pages):
        raise FormatError("the PDF has no text, so it is probably a scan; run OCR on it first")
    unhyphenated_text = _HYPHENATED_WORD.sub(" ", "\n".join(chain(*pages)).lower())
    vocabulary = set(re.findall(r"\w+", unhyphenated_text))
    line_lengths = sorted(len(line) for lines in pages for line in lines)
    column_width = max(line_lengths[len(line_lengths) * 4 // 5], _MIN_COLUMN_CHARS)
    min_heading_size = pdf_layout.compute_heading_size(page_texts)
    title = metadata.get("/Title", "").strip()
    if _PLACEHOLDER_TITLE.fullmatch(title):
        title = _find_title(page_texts[0], pages[0], min_heading_size)
    blocks = [f"# {escape.escape_inline_text(title)}"] if title else []
    labeled_pages = zip(page_labels, page_texts, _remove_running_headers(pages), strict=True)
    for number, (label, page, lines) in enumerate(labeled_pages, 1):
        if not lines:
            continue
        suffix = "" if label == str(number) else f" (printed as {escape.escape_inline_text(label)})"
        blocks.append(f"## Page {number}{suffix}")
        for prose_lines, table in _split_at_tables(lines, page.layout_text):
            for size, group in _group_by_heading_size(page, prose_lines, min_heading_size):
                if size:
                    blocks.append(f"### {escape.escape_inline_text(' '.join(group))}")
                else:
                    blocks += _join_paragraphs(group, vocabulary, column_width)
            blocks += [table] if table else []
    warnings = []
    if blank_count := sum(not lines for lines in pages):
        warnings.append(f"{blank_count} of {len(pages)} pages have no text: blank, or scanned")
    metadata_lines = [f"{name.lstrip('/')}: {value}" for name, value in metadata.items()]
    full_text = "\n".join([*metadata_lines, *(page.text for page in page_texts)])
    return "\n\n".join(blocks) + "\n", full_text, warnings


def _group_by_heading_size(
    page: pdf_layout.PageText, lines: list[str], min_size: float
) -> list[tuple[float, list[str]]]:
    """Return each run of `lines` with its font size if it is a heading, else with 0."""
    groups = groupby(lines, lambda line: pdf_layout.get_heading_size(page, line, min_size))
    runs = [(size, list(group)) for size, group in groups]
    return [(size if len(run) <= _MAX_HEADING_LINES else 0, run) for size, run in runs]


def _find_title(page: pdf_layout.PageText, lines: list[str], min_size: float) -> str:
    """Return the largest heading in the first `lines` of `page`, or ""."""
    runs = _group_by_heading_size(page, lines[:_MAX_TITLE_LINE_INDEX], min_size)
    size, title_lines = max(runs, key=lambda run: run[0], default=(0, []))
    return " ".join(title_lines) if size else ""


def _split_at_tables(lines: list[str], layout_text: str) -> Iterator[tuple[list[str], str]]:
    """Yield the `lines` before each table with the table's Markdown, then the rest with ""."""
    index = 0
    for table in pdf_layout.find_tables(lines, layout_text):
        header, *rows = ([*map(escape.escape_inline_text, row)] for row in table.rows)
        table_lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
        yield lines[index : table.start_index], "\n".join(table_lines)
        index = table.end_index
    yield lines[index:], ""


def _parse_pdf(
    data: bytes, timeout: float
) -> tuple[dict[str, str], list[str], list[pdf_layout.PageText]]:
    """Return the document's metadata, the label of each page, and the text of each page."""
    try:
        import pypdf
    except ImportError:
        raise MissingPackageError("pypdf") from None
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    deadline = time.monotonic() + timeout

    def visit_operator(operator: bytes, operands: Any, *_: object) -> None:
        if time.monotonic() > deadline:
            raise AwikiError(
                f"parsing the PDF exceeded the time limit of {timeout} s; increase --timeout"
            )
        if operator == b"TJ" and operands and isinstance(operands[0], list):
            operands[0][:] = chain.from_iterable(map(_widen_word_gap, operands[0]))

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        texts = [_extract_page(page, visit_operator) for page in reader.pages]
        info = reader.metadata
        metadata = {name: str(info[name]) for name in info} if info else {}
        return metadata, reader.page_labels, texts
    except pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError:
        raise FormatError(
            "the PDF is encrypted; save a copy without a password and ingest that"
        ) from None
    except AwikiError:
        raise
    # pypdf can raise almost any built-in exception on a corrupt file.
    except Exception as error:
        raise FormatError(f"the PDF is damaged ({error}); get a new copy") from None


def _extract_page(page: Any, visit_operator: Callable[..., None]) -> pdf_layout.PageText:
    """Return the text of the pypdf `page`. `visit_operator` is called before each operator."""
    fragments: list[tuple[str, float]] = []

    def visit_text(text: str, matrix: Any, text_matrix: Any, _font: Any, size: float) -> None:
        scale = math.hypot(*matrix[2:4]) * math.hypot(*text_matrix[2:4])
        fragments.append((_clean_text(text), round(size * scale, 1)))

    text = page.extract_text(visitor_operand_before=visit_operator, visitor_text=visit_text)
    try:
        layout_text = page.extract_text(
            extraction_mode="layout", layout_mode_space_vertically=False
        )
    # The layout mode supports fewer fonts. Without it, the page only loses its tables' columns.
    except Exception:
        layout_text = ""
    return pdf_layout.PageText(
        text, _clean_text(layout_text), pdf_layout.collect_font_sizes(fragments)
    )


def _widen_word_gap(item: object) -> tuple[object, ...]:
    """Return the replacement for `item`, an element of a `TJ` operand array.

    TeX encodes spaces as gaps, and pypdf misses the narrow gaps of a tightly set line. A word gap
    is replaced by a wide gap and a compensating negative one, so the next word does not move.
    """
    if isinstance(item, int | float) and -_WIDE_GAP < item <= -_MIN_WORD_GAP:
        return -_WIDE_GAP, _WIDE_GAP + item
    return (item,)


def _clean_text(text: str) -> str:
    """Return `text` with ligatures expanded and lone surrogates replaced."""
    return text.translate(_LIGATURES).encode(errors="replace").decode()


def _split_lines(text: str) -> list[str]:
    """Return the non-blank lines of `text`, cleaned and with whitespace collapsed."""
    return [" ".join(line.split()) for line in _clean_text(text).splitlines() if line.strip()]


def _remove_running_headers(pages: list[list[str]]) -> list[list[str]]:
    """Keep only the first occurrence of a header or footer that most `pages` repeat verbatim."""
    counts = Counter(line for lines in pages for line in {*lines[:1], *lines[-1:]})
    repeated = {line for line, count in counts.items() if count > max(len(pages) // 2, 3)}
    seen: set[str] = set()
    filtered_pages = []
    for lines in pages:
        last_index = len(lines) - 1
        filtered_pages.append(
            [line for index, line in enumerate(lines) if line not in seen or 0 < index < last_index]
        )
        seen.update(repeated.intersection(lines))
    return filtered_pages


def _join_paragraphs(lines: list[str], vocabulary: set[str], column_width: int) -> list[str]:
    """Join `lines` into Markdown paragraphs.

    A line continues the previous one if that fills `column_width` or ends in mid-sentence.
    """
    paragraphs: list[list[str]] = []
    previous = ""
    for line in lines:
        is_full = len(previous) >= column_width * _FULL_LINE_RATIO and ". . . ." not in previous
        is_mid_sentence = (
            len(previous) >= column_width / 2
            and not previous.endswith(_SENTENCE_TERMINATORS)
            and line[0].islower()
        )
        is_list_item = _BULLET.match(line) or _NUMBERED_ITEM.match(line)
        if previous and not is_list_item and (is_full or is_mid_sentence):
            paragraphs[-1][-1] = _adjust_line_end(previous, line, vocabulary)
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
        previous = line
    return [_format_paragraph("".join(paragraph)) for paragraph in paragraphs]


def _adjust_line_end(line: str, next_line: str, vocabulary: set[str]) -> str:
    """Return `line` with its end adjusted for concatenation with `next_line`.

    `vocabulary` is the set of the document's unhyphenated words. A trailing hyphen is removed if
    `vocabulary` contains the joined word, or if it is large and contains neither half.
    """
    if line[-1] in "-‐\xad" and line[-2:-1].isalpha():
        head, tail = re.split(r"\W", line[:-1])[-1].lower(), re.split(r"\W", next_line)[0].lower()
        is_split = len(vocabulary) > _LARGE_VOCABULARY_SIZE and vocabulary.isdisjoint((head, tail))
        return line[:-1] if head + tail in vocabulary or is_split or line[-1] != "-" else line
    return line if _CJK_PAIR.match(line[-1] + next_line[0]) else line + " "


def _format_paragraph(paragraph: str) -> str:
    if bullet := _BULLET.match(paragraph):
        return "- " + escape.escape_inline_text(paragraph[bullet.end() :])
    return re.sub(r"^(?=>|~~~)", r"\\", escape.escape_inline_text(paragraph))
