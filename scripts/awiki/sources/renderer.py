"""Rendering a raw file as a page. The same raw text always produces the same body."""

import re
from collections.abc import Mapping
from contextlib import suppress

from awiki.core.errors import AwikiError
from awiki.markdown import escape, frontmatter, names, privileges
from awiki.markdown.note import Note
from awiki.sources import formats

# Marks a page whose raw file was edited manually. The sidecar records this too, but a sync service
# may not copy the sidecar.
EDITED_PROPERTY = "source_edited"
# A source's own values for these properties are never merged into an existing page.
MANAGED_PROPERTIES = (
    *("topic", "created", "updated", "render_hash"),
    *("sources", "source_url", "source_file", EDITED_PROPERTY),
)


def render_source(raw_path: str, text: str) -> Note:
    """Return `text` as a note with the source's own properties, if any, and the page's body.

    The extension of `raw_path` determines the format. Properties that would make the hooks inject
    the page are omitted.
    """
    if language := formats.get_language(raw_path):
        return Note(raw_path, escape.format_code_block(text, language) + "\n")
    note = Note(raw_path, text)
    if raw_path.endswith(".txt") and "[[" in text:
        note = Note(raw_path, text := _escape_wikilinks(note))
    if privileged_keys := privileges.find_privileged_keys(note.properties):
        note = Note(raw_path, text := _remove_properties(note, privileged_keys))
    if note.properties or (note.yaml_start and not note.parse_error):
        header = text[: note.body_start].rstrip("\n")
        return Note(raw_path, f"{header}\n\n{normalize_body(note.body)}")
    # Text that resembles frontmatter but does not parse stays in the body, after an empty block.
    private_line = "private: true\n" if note.is_private else ""
    return Note(raw_path, f"---\n{private_line}---\n\n{normalize_body(text)}")


def _remove_properties(note: Note, keys: list[str]) -> str:
    """Return the text of `note` without the properties `keys`, keeping the others' format."""
    kept_properties = {key: value for key, value in note.properties.items() if key not in keys}
    with suppress(AwikiError):
        edited = Note("", frontmatter.update_properties(note.text, dict.fromkeys(keys)))
        if edited.properties == kept_properties and not edited.parse_error:
            return edited.text
    # A flow mapping, an anchor or a merge key cannot be edited line by line.
    header = frontmatter.compose_note(kept_properties, "") if kept_properties else "---\n---"
    return f"{header.rstrip()}\n\n{note.body}"


def _escape_wikilinks(note: Note) -> str:
    """Return the text of `note` with `[[` escaped; in plain text, `[[ -f x ]]` is not a link."""
    offsets = [match.start() for match in re.finditer(r"\[(?=\[)", note.masked_body)]
    ranges = zip([0, *offsets], [*offsets, None], strict=True)
    return note.text[: note.body_start] + "\\".join(note.body[start:end] for start, end in ranges)


def normalize_body(body: str) -> str:
    """Return `body` with LF line endings and no surrounding blank lines, to compare or merge it."""
    return body.replace("\r\n", "\n").strip("\n") + "\n"


def extract_title(rendered: Note) -> str:
    """Return the `title` property of `rendered`, else its leading heading, else its first H1."""
    leading_headings = [
        heading
        for heading in rendered.headings[:1]
        if not rendered.text[rendered.body_start : heading.start].strip()
        and not re.match(r"(?:Page|Slide) \d|Sheet: ", heading.text)
    ]
    headings = leading_headings or [heading for heading in rendered.headings if heading.level == 1]
    title = rendered.get_property_text("title") or (
        _strip_markup(headings[0].text) if headings else ""
    )
    return title[: names.MAX_TITLE_CHARS].strip()


def _strip_markup(heading: str) -> str:
    text = heading[: names.MAX_TITLE_CHARS * 4]
    if "](" in text:
        text = re.sub(r"!\[[^\]]*\]\([^)]*\)", "", text)
        text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", text)
    return " ".join(re.sub(r"\\([^\w\s]|_)|`|\*\*", r"\1", text).split())


def compose_page(rendered: Note, properties: Mapping[str, object]) -> str:
    """Return the text of `rendered` with `properties` set. Other properties keep their format."""
    if rendered.properties:
        return frontmatter.update_properties(rendered.text, properties)
    header = frontmatter.compose_note(properties, "").rstrip("\n")
    return f"{header}\n\n{normalize_body(rendered.body)}"
