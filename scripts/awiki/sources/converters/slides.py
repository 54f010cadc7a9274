"""Converting a PowerPoint presentation to Markdown with python-pptx, from the `office` extra."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import zip_longest
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from awiki.sources import webpage
from awiki.sources.converters import zip_container
from awiki.sources.converters.html_builder import build_link, build_table, wrap_html, wrap_text

_LIST_PLACEHOLDERS = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_FOOTER_PLACEHOLDERS = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER)


def convert_document(members: dict[str, bytes]) -> str:
    """Return the pptx archive `members` as Markdown, with a heading and notes for each slide."""
    elements = []
    for number, slide in enumerate(
        pptx.Presentation(zip_container.pack_members(members)).slides, 1
    ):
        title_shape = slide.shapes.title
        title = " ".join(title_shape.text.split()) if title_shape is not None else ""
        if number == 1:
            elements.append(wrap_text("h1", title))
        elements.append(wrap_text("h2", f"Slide {number}: {title}".removesuffix(": ")))
        elements += _render_shapes(shape for shape in slide.shapes if shape != title_shape)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            elements.append(wrap_text("blockquote", "Notes: " + notes.text.replace("\v", "\n")))
    return webpage.convert_document("".join(elements))


def _render_shapes(shapes: Iterable[Any]) -> Iterator[str]:
    """Yield the HTML of `shapes`, from top to bottom and then from left to right."""
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        placeholder_type = shape.placeholder_format.type if shape.is_placeholder else None
        if isinstance(shape, GroupShape):
            yield from _render_shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            rows = shape.table.rows
            yield build_table((cell.text.replace("\v", "\n") for cell in row.cells) for row in rows)
        elif getattr(shape, "has_chart", False):
            yield from _render_chart(shape.chart)
        elif shape.has_text_frame:
            if placeholder_type not in _FOOTER_PLACEHOLDERS:
                yield _render_text(shape.text_frame, placeholder_type in _LIST_PLACEHOLDERS)
        elif descriptions := shape.element.xpath(".//p:cNvPr/@descr[. != '']"):
            yield wrap_text("p", f"Image: {descriptions[0]}")


def _render_chart(chart: Any) -> Iterator[str]:
    """Yield the title of `chart`, and the values of each plot as a table."""
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    yield wrap_text("p", f"Chart: {title}".removesuffix(": "))
    try:
        plots = list(chart.plots)
        tables = [
            [["", *plot.categories], *([series.name, *series.values] for series in plot.series)]
            for plot in plots
        ]
    # python-pptx does not read the data of some chart types, such as 3D and stock charts.
    except ValueError, NotImplementedError:
        return
    for columns in tables:
        rows = zip_longest(*columns)
        yield build_table(
            ("" if value is None else str(value).removesuffix(".0") for value in row)
            for row in rows
        )


def _render_text(text_frame: Any, is_list: bool) -> str:
    """Return the paragraphs of `text_frame`, as a nested list if `is_list`."""
    elements, depth = [], 0
    for paragraph in text_frame.paragraphs:
        if not paragraph.text.strip():
            continue
        html = escape(paragraph.text).replace("\v", "<br>")
        for run in paragraph.runs:
            if run.text.strip() and (url := run.hyperlink.address) and "://" in url:
                html = html.replace(escape(run.text), build_link(escape(run.text), url), 1)
        has_bullet = is_list and not paragraph._p.xpath("a:pPr/a:buNone")
        new_depth = min(paragraph.level, depth) + 1 if has_bullet else 0
        elements += ["<ul>" * (new_depth - depth), "</ul>" * (depth - new_depth)]
        elements.append(wrap_html("li" if has_bullet else "p", html))
        depth = new_depth
    return "".join(elements) + "</ul>" * depth
