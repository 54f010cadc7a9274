"""Converting a Jupyter notebook to Markdown: its prose, its code and the text of its outputs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from awiki.core.errors import FormatError
from awiki.markdown import escape, markup
from awiki.sources import webpage

_ANSI_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
_INLINE_IMAGE = re.compile(r"!\[([^\[\]\n]*)\]\((?:attachment|data):[^()\n]*\)")
# The `text/plain` form of an object that only has a rich display.
_OBJECT_REPRESENTATION = re.compile(r"<[^<>\n]*>")


def convert_notebook(data: bytes) -> tuple[str, str]:
    """Return the notebook `data`, in nbformat 4, as Markdown, and all of its strings."""
    try:
        notebook = json.loads(data)
        if "worksheets" in notebook:
            raise FormatError(
                "the notebook is in nbformat 3",
                hint="upgrade it with `jupyter nbconvert --to notebook`",
            )
        language = _get_language(notebook.get("metadata", {}))
        blocks = [block for cell in notebook["cells"] for block in _render_cell(cell, language)]
        full_text = "\n".join(_list_strings(notebook))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"the file is not a valid Jupyter notebook ({type(error).__name__}: {error})"
        ) from None
    text = "\n\n".join(block.strip("\n") for block in blocks if block.strip()) + "\n"
    # JSON can contain lone surrogates, which UTF-8 cannot encode.
    return text.encode(errors="replace").decode(), full_text


def _list_strings(value: object, key: str = "") -> Iterator[str]:
    """Yield each string in the JSON `value` after its `key`, except for base64 image data."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from () if name.startswith("image/") else _list_strings(item, name)
    elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
        for item in value:
            yield from _list_strings(item, key)
    elif isinstance(value, str | list):
        yield f"{key}: {_ANSI_ESCAPE.sub('', ''.join(value))}"


def _get_language(metadata: dict[str, Any]) -> str:
    name = metadata.get("language_info", {}).get("name")
    name = name or metadata.get("kernelspec", {}).get("language") or ""
    return re.split(r"[^\w+#-]", name.lower())[0]


def _join_lines(value: str | list[str]) -> str:
    return "".join(value).replace("\r\n", "\n")


def _render_cell(cell: dict[str, Any], language: str) -> Iterator[str]:
    source = _CONTROL_CHARACTER.sub("", _join_lines(cell.get("source", "")))
    if cell["cell_type"] == "markdown":
        yield _render_markdown(source)
    elif source.strip():
        yield escape.format_code_block(source, language if cell["cell_type"] == "code" else "")
    # A kernel splits a stream into one output per flush, so consecutive ones are joined.
    stream_chunks: list[str] = []
    for output in cell.get("outputs", ()):
        if output["output_type"] == "stream":
            stream_chunks.append(_join_lines(output["text"]))
        else:
            yield _render_terminal_text("".join(stream_chunks))
            yield _render_output(output)
            stream_chunks = []
    yield _render_terminal_text("".join(stream_chunks))


def _render_markdown(text: str) -> str:
    """Return `text` without inline image data, and with any unclosed code block closed."""
    text = _INLINE_IMAGE.sub(lambda match: f"Image: {match[1]}".removesuffix(": "), text)
    return f"{text.rstrip()}\n{markup.get_closing_line(text)}"


def _render_output(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        traceback = "\n".join(output.get("traceback", ()))
        return _render_terminal_text(traceback or f"{output['ename']}: {output['evalue']}")
    data = output.get("data", {})
    text, html, markdown = (
        _join_lines(data.get(f"text/{subtype}", "")) for subtype in ("plain", "html", "markdown")
    )
    if markdown:
        return _render_markdown(_CONTROL_CHARACTER.sub("", markdown))
    is_placeholder = not text or _OBJECT_REPRESENTATION.fullmatch(text)
    if is_placeholder and any(media_type.startswith("image/") for media_type in data):
        return "*Image output*"
    if html and (is_placeholder or "<table" in html):
        return webpage.convert_document(html) or _render_terminal_text(text)
    return _render_terminal_text(text)


def _render_terminal_text(text: str) -> str:
    """Return `text` as a code block, without colors or the overwritten states of progress bars."""
    lines = _ANSI_ESCAPE.sub("", text).split("\n")
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    text = _CONTROL_CHARACTER.sub("", text).strip("\n")
    return escape.format_code_block(text, "text") if text.strip() else ""
