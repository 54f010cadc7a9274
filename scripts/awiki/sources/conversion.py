"""Choosing the converter for a format. Each is imported on first use, to save start-up time."""

__lazy_modules__ = ["urllib.parse"]

import importlib
import os
from types import ModuleType
from urllib.parse import quote

from awiki.core import platform
from awiki.core.errors import AwikiError, FormatError, MissingPackageError
from awiki.sources import formats

_OFFICE_MODULES = {formats.DOCX: "word", formats.PPTX: "slides", formats.XLSX: "spreadsheet"}


def convert_text(kind: str, text: str, address: str, timeout: float) -> tuple[str, list[str]]:
    """Return `text`, in a format of `CONVERTED_TEXT_KINDS`, as Markdown, and warnings.

    `address` is the URL or path of the source. `timeout` limits parsing, in seconds.
    """
    if kind == formats.RST:
        return _import_converter("restructuredtext").convert_restructuredtext(text, timeout), []
    if kind == formats.WEBVTT:
        return _import_converter("webvtt").convert_captions(text), []
    try:
        from awiki.sources import webpage
    except ImportError:
        raise MissingPackageError("lxml") from None
    base_url = address
    if os.path.isabs(address):
        drive, path = os.path.splitdrive(platform.to_slashes(address))
        base_url = f"file://{drive and '/'}{drive}{quote(path, errors='replace')}"
    return webpage.convert_html(text, base_url)


def convert_binary(kind: str, data: bytes, timeout: float) -> tuple[str, str, list[str]]:
    """Return `data`, in a format of `BINARY_KINDS`, as Markdown, all of its text, and warnings.

    The second value includes what the Markdown omits, such as metadata and attachments.
    """
    if kind == formats.PDF:
        from awiki.sources import pdf

        return pdf.convert_pdf(data, timeout)
    if kind == formats.NOTEBOOK:
        text, full_text = _import_converter("notebook").convert_notebook(data)
        return text, full_text, []
    if kind == formats.EMAIL:
        text, full_text = _import_converter("mail").convert_message(data)
        return text, full_text, []
    from awiki.sources.converters import zip_container

    members = zip_container.read_members(data)
    if kind == formats.EPUB:
        text = _import_converter("epub").convert_book(members)
    else:
        text = _convert_office_document(kind, members)
    return text, zip_container.extract_full_text(members), []


def _import_converter(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"awiki.sources.converters.{name}")
    except ImportError as error:
        if name in _OFFICE_MODULES.values():
            raise AwikiError(
                "Word, PowerPoint and Excel files require the office extra",
                hint="run ./install.sh --office, "
                "or in awiki's clone: python3 -m pip install '.[office]'",
            ) from None
        raise MissingPackageError(str(error.name).partition(".")[0]) from None


def _convert_office_document(kind: str, members: dict[str, bytes]) -> str:
    converter = _import_converter(_OFFICE_MODULES[kind])
    try:
        text: str = converter.convert_document(members)
    except AwikiError, KeyboardInterrupt, SystemExit:
        raise
    # The libraries raise almost any exception for a corrupt file. A panic in calamine is not
    # even an `Exception`.
    except BaseException as error:
        raise FormatError(
            f"the file is not a valid {kind} document ({type(error).__name__}: {error})",
            hint="open it and save a new copy",
        ) from None
    return text
