"""Finding and editing the sections and properties of a note, preserving every other line."""

import re

from awiki.core import files
from awiki.core.errors import AwikiError, NotFoundError
from awiki.index import lookup
from awiki.markdown import escape, frontmatter, markup, names
from awiki.markdown.note import Heading, Note

_MAX_LISTED_HEADINGS = 20


def strip_heading_marks(text: str) -> str:
    """Return the heading `text` without surrounding whitespace and leading `#` marks."""
    marks, _, remainder = text.strip().partition(" ")
    return remainder.strip() if remainder and not marks.strip("#") else text.strip()


def find_headings_containing(note: Note, text: str) -> list[Heading]:
    """Return the headings that contain `text`, ignoring case. Raises NotFoundError for none."""
    key = names.normalize_name(strip_heading_marks(text))
    matches = [heading for heading in note.headings if key in names.normalize_name(heading.text)]
    if not matches:
        available = "; ".join(heading.text for heading in note.headings[:_MAX_LISTED_HEADINGS])
        raise NotFoundError(
            f"no heading in {note.path} contains {text!r}. Its headings: {available or 'none'}"
        )
    return matches


def get_child_headings(note: Note, parent: Heading | None) -> list[Heading]:
    """Return the headings directly under `parent`.

    For None, return the top-level headings, or those under a level 1 heading that spans the note.
    """
    if (
        parent is None
        and note.headings
        and note.find_section_end(note.headings[0]) == len(note.text)
    ):
        parent = note.headings[0] if note.headings[0].level == 1 else None
    start, end = (parent.end, note.find_section_end(parent)) if parent else (0, len(note.text))
    headings: list[Heading] = []
    for heading in note.headings:
        if start <= heading.start < end and (not headings or heading.level <= headings[-1].level):
            headings.append(heading)
    return headings


def _format_block(note: Note, text: str) -> str:
    """Return `text` trimmed, with any open block closed and with the line endings of `note`."""
    text = text.lstrip("\r\n").rstrip() + "\n"
    return files.match_line_endings(text + _get_block_terminator(text), note.text)


def _get_block_terminator(text: str) -> str:
    """Return the line that closes a code or HTML block left open in `text`, or "".

    An unclosed block would include all the text that follows it.
    """
    line = markup.get_closing_line(text)
    return line and line + "\n"


def _insert_block(note: Note, end_offset: int, text: str) -> str:
    """Insert `text` as a separate block after the last non-blank line before `end_offset`."""
    newline = files.detect_line_ending(note.text)
    offset = note.text.find("\n", len(note.text[:end_offset].rstrip())) + 1 or len(note.text)
    before, after = note.text[:offset], note.text[offset:]
    block = _format_block(note, text)
    if not before.strip():
        return block + after.lstrip("\r\n")
    before += "" if before.endswith("\n") else newline
    before += _get_block_terminator(before[note.body_start :]).replace("\n", newline)
    last_line = before.rstrip().rpartition("\n")[2]
    continues_list = all(markup.is_list_item(line) for line in (last_line, text.lstrip("\r\n")))
    separator = "" if continues_list else newline
    return before + separator + block + (newline if after[:1].strip() else "") + after


def update_properties(note: Note, changes: dict[str, object]) -> str:
    """Return the text of `note` with the properties in `changes` set. None removes a property."""
    if note.parse_error and changes:
        raise AwikiError(f"{note.path} has {note.parse_error}; fix them first")
    return frontmatter.update_properties(note.text, changes) if changes else note.text


def append_block(note: Note, text: str) -> str:
    """Return the text of `note` with `text` appended as a separate block."""
    return _insert_block(note, len(note.text), text)


def replace_body(note: Note, text: str) -> str:
    """Return the text of `note` with `text` as its body.

    The properties are preserved, and so is the title heading unless `text` has its own.
    """
    title_heading = None if Note("", text).title_heading else note.title_heading
    preserved_end = title_heading.end if title_heading else note.body_start
    return append_block(Note(note.path, note.text[:preserved_end]), text)


def replace_title_heading(note: Note, old_title: str, new_title: str) -> str:
    """Return the text of `note` with `new_title` as its title heading, if that was `old_title`."""
    heading = note.title_heading
    if not heading or heading.text not in (old_title, escape.escape_inline_text(old_title)):
        return note.text
    line = f"# {escape.escape_inline_text(new_title)}{files.detect_line_ending(note.text)}"
    return note.text[: heading.start] + line + note.text[heading.end :]


def find_exact_heading(note: Note, name: str) -> Heading | None:
    """Return the heading equal to `name`, ignoring case, or None if there is no such section.

    Several matches raise an error. So does a partial match, because `Limits` could mean either
    the section `Rate limits` or a new section.
    """
    key = names.normalize_name(strip_heading_marks(name))
    matches = [heading for heading in note.headings if names.normalize_name(heading.text) == key]
    if len(matches) > 1:
        candidates = [f"{heading.text!r} (line {heading.line})" for heading in matches]
        raise lookup.AmbiguousNameError(
            name, candidates, "give a heading that only one section has"
        )
    if matches:
        return matches[0]
    whole_words = re.compile(rf"(?<![a-z0-9]){re.escape(key)}(?![a-z0-9])")
    for heading in note.headings:
        if heading != note.title_heading and whole_words.search(names.normalize_name(heading.text)):
            raise AwikiError(
                f"{note.path} has no section {name!r}, but has {heading.text!r}; give that whole "
                "heading, or --append text that starts with the new heading"
            )
    return None


def write_section(note: Note, name: str, text: str, *, replace: bool) -> str:
    """Return the text of `note` with `text` appended to the section `name`, or replacing it.

    A section includes its subsections. A missing section is added at the end of the note.
    """
    heading = find_exact_heading(note, name)
    heading_text = heading.text if heading else strip_heading_marks(name)
    # Agents often repeat the heading at the start of the text.
    for first_heading in Note("", text).headings[:1]:
        is_repeated = names.normalize_name(first_heading.text) == names.normalize_name(heading_text)
        if is_repeated and not text[: first_heading.start].strip():
            text = text[first_heading.end :]
    if heading is None:
        return append_block(note, f"## {' '.join(heading_text.split())}\n\n" + text.lstrip("\r\n"))
    section_end = note.find_section_end(heading)
    if replace:
        emptied_note = Note(note.path, note.text[: heading.end] + note.text[section_end:])
        return _insert_block(emptied_note, heading.end, text)
    return _insert_block(note, section_end, text)
