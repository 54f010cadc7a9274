"""Reading the Markdown files in which the hosts keep memories, and splitting them by heading."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from awiki.conversations.reports import format_error
from awiki.importers.file_tree import READ_ERRORS, TreeFile, walk_directory
from awiki.importers.records import NOTE, RULE, Damage, Item
from awiki.markdown import names, private_spans
from awiki.markdown.note import Note
from awiki.sources import decoding

_PREFERENCE_HEADING = re.compile(r"(?i)\b(?:preferences?|feedback)\s*:?$")


class Section(NamedTuple):
    """`anchor` is unique in the file, and `end` is the offset after the section's last word."""

    heading: str
    anchor: str
    body: str
    end: int


def list_notes(directory: str) -> Iterator[TreeFile]:
    """Yield the notes below `directory`, with the symlinks that dotfile managers create."""
    files = walk_directory(directory, with_symlinks=True)
    return (file for file in files if names.is_note(file.name))


def read_note(file: TreeFile) -> Note:
    """Return `file` with LF line endings, whatever its encoding."""
    return Note(file.path, decoding.normalize_text(decoding.decode_text(file.read_bytes())[0]))


def read_each(
    files: Iterable[TreeFile], read_file: Callable[[TreeFile], Iterable[Item]]
) -> Iterator[Item]:
    """Yield the items that `read_file` finds in each of `files`, or the reason that it failed."""
    for file in files:
        try:
            yield from read_file(file)
        except READ_ERRORS as error:
            yield Damage(file.path, format_error(error))


def split_sections(note: Note, max_level: int) -> list[Section]:
    """Split the body of `note` at the headings up to `max_level`. The first may have no heading."""
    headings = [heading for heading in note.headings if heading.level <= max_level]
    starts = [("", note.body_start), *((heading.text, heading.end) for heading in headings)]
    ends = [*(heading.start for heading in headings), len(note.text)]
    anchor_counts: Counter[str] = Counter()
    sections = []
    for (heading, start), end in zip(starts, ends, strict=True):
        slug = names.make_slug(heading or "start")
        anchor_counts[slug] += 1
        anchor = slug if anchor_counts[slug] == 1 else f"{slug}~{anchor_counts[slug]}"
        body = note.text[start:end].rstrip()
        sections.append(Section(heading, anchor, body.lstrip("\n"), start + len(body)))
    return sections


def remove_private_text(note: Note) -> Note:
    """Return `note` without `<private>` spans, which may cross the sections that become pages."""
    return Note(note.path, private_spans.remove_private_spans(note.text))


def classify_section(heading: str) -> str:
    """Return the page type for the section `heading`: a rule if it has the user's preferences."""
    return RULE if _PREFERENCE_HEADING.search(heading) else NOTE
