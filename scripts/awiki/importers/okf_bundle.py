"""Recognizing an Open Knowledge Format bundle. Its Markdown files are ingested as they are."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from awiki.importers import memory_files
from awiki.importers.file_tree import READ_ERRORS, TreeFile
from awiki.importers.records import Document, Item, Store
from awiki.markdown import names
from awiki.sources import bundle_links
from awiki.sources.fetching import SourceLocation, Upload

_MAX_PROBED_FILES = 2000
_MAX_PROBED_NOTES = 50


def find_stores(path: str, list_files: Callable[[], Iterable[TreeFile]]) -> list[Store]:
    """Return the bundle at `path`, if its files declare `okf_version` or mostly have a `type`."""

    def read_file(file: TreeFile) -> Iterator[Item]:
        if os.path.isdir(path):
            yield Document(file.path, SourceLocation(file.path, path))
        else:
            yield Document(file.path, Upload(file.read_bytes(), file.name, file.path))

    def read_items() -> Iterator[Item]:
        return memory_files.read_each(_filter_notes(list_files()), read_file)

    sample = islice(_filter_notes(islice(list_files(), _MAX_PROBED_FILES)), _MAX_PROBED_NOTES)
    if not _is_bundle(sample):
        return []
    return [Store("okf", "Open Knowledge Format bundle", path, read_items)]


def _filter_notes(files: Iterable[TreeFile]) -> Iterator[TreeFile]:
    return (file for file in files if names.is_note(file.name))


def _is_bundle(files: Iterable[TreeFile]) -> bool:
    has_types = []
    for file in files:
        try:
            note = memory_files.read_note(file)
        except READ_ERRORS:
            continue
        if file.name not in bundle_links.RESERVED_NAMES:
            has_types.append(bool(note.get_property_text("type")))
        elif "okf_version" in note.properties:
            return True
    return any(has_types) and 2 * sum(has_types) >= len(has_types)
