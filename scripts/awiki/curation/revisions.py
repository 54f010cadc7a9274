"""`Revision`, a model's change to a page as data, and its application to the page's text."""

import re

from awiki.core.record import Record
from awiki.index import entries
from awiki.markdown import escape, frontmatter, markup, masked_note, names, updated_property
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import citation_edit, editor, linker
from awiki.search import staleness
from awiki.search.staleness import DRAFT as DRAFT
from awiki.search.staleness import STALE
from awiki.vault.vault import Vault

# The render hash of the body that the worker last wrote. A mismatch means a user edited the page.
DRAFT_HASH_PROPERTY = "draft_hash"
_CODE_SPAN = re.compile(r"(?<![`\\])`([^`\n]+)`(?!`)")
# Dataview executes spans that start with `=` or `$=`, Templater executes `<%`, and in a table `|`
# terminates the span.
_UNSAFE_SPAN_CONTENT = re.compile(r"^\s*\$?=|<%|\|")
# A private-use character that encloses the index of a code span during escaping.
_PLACEHOLDER_DELIMITER = "\ue000"


class Section(Record):
    heading: str
    text: str


class Revision(Record):
    """`sections` to add to a page, with `sources` to cite and paths of `related` pages to link.

    If `base` is set, it is the render hash of the body to which the revision applies. `sections`
    then replace those with the same heading, and the page's stale status is cleared. `renewals`
    maps entries of its `code` property to those of the code that the revision describes.
    """

    sections: list[Section]
    sources: list[str]
    related: list[str]
    base: str = ""
    renewals: dict[str, str] | None = None

    def can_apply_to(self, note: Note) -> bool:
        return self.base in ("", note.render_hash)


def is_unmodified_draft(vault: Vault, note: Note) -> bool:
    """Return whether `note` is a draft that the worker may overwrite.

    A user takes ownership by editing its body, changing `status`, or moving it out of the topics.
    """
    return (
        note.get_property_text("status") in (DRAFT, STALE)
        and note.get_property_text(DRAFT_HASH_PROPERTY) == note.render_hash
        and any(
            names.is_within(note.path, vault.get_managed_path(topic))
            for topic in vault.get_setting("topics")
        )
    )


def build_renewal(note: Note, renewals: dict[str, str]) -> dict[str, object]:
    """Return the property changes that clear the stale status of `note` and apply `renewals`."""
    entries = set(staleness.list_code_entries(note.properties))
    added = [new for old, new in renewals.items() if new and old in entries]
    changes = citation_edit.merge_citations(note, added, renewals)
    return changes | staleness.build_status_reset(note.properties)


def apply_revision(vault: Vault, resolver: LinkResolver, note: Note, revision: Revision) -> str:
    """Return the text of `note` with `revision` applied. Existing content is not duplicated."""
    stored_note = note
    revised = note = masked_note.mask_spans(stored_note)
    for section in revision.sections:
        revised = Note(note.path, _merge_section(revised, section, replace=bool(revision.base)))
    for path in revision.related:
        is_linkable = resolver.resolve_target(path, note.path) == path != note.path
        if is_linkable and not linker.find_link_text(revised, resolver, path):
            target = entries.load_note(vault.root, path)[0]
            label = "" if target.is_private else target.title
            link = linker.format_link(vault, resolver, path, note.path, label)
            revised = Note(note.path, linker.add_related_link(revised, link))
    changes = build_renewal(note, revision.renewals or {}) if revision.base else {}
    if revised.text == note.text and not changes:
        return stored_note.text
    if uncited := [source for source in revision.sources if source not in note.sources]:
        changes["sources"] = [
            *frontmatter.coerce_citations(note.properties.get("sources")),
            *uncited,
        ]
    changes |= updated_property.build_change(note)
    return masked_note.restore_spans(editor.update_properties(revised, changes), stored_note)


def escape_model_text(text: str) -> str:
    """Escape active Markdown in `text`, but preserve code spans such as `Vec<T>` or `$HOME`."""
    spans: list[str] = []
    delimiter = _PLACEHOLDER_DELIMITER

    def insert_placeholder(span: re.Match[str]) -> str:
        if _UNSAFE_SPAN_CONTENT.search(span[1]):
            return span[0]
        spans.append(span[1])
        return f"`{delimiter}{len(spans) - 1}{delimiter}`"

    escaped = escape.escape_markdown(
        _CODE_SPAN.sub(insert_placeholder, text.replace(delimiter, ""))
    )
    prose = markup.mask_non_prose(escaped)

    def restore_span(placeholder: re.Match[str]) -> str:
        content = spans[int(placeholder[1])]
        is_inside_code = prose[placeholder.start()] == markup.MASK_CHAR
        return content if is_inside_code else escape.escape_line(content)

    return re.sub(rf"{delimiter}(\d+){delimiter}", restore_span, escaped)


def _merge_section(note: Note, section: Section, *, replace: bool) -> str:
    """Return the text of `note` with `section` added. `replace` overwrites an existing section."""
    heading = escape.escape_line(editor.strip_heading_marks(section.heading))
    text = escape_model_text(section.text)
    # A model may keep the links that the page already has, but cannot add new ones.
    for link_text in {link.source_text for link in note.links if link.location == "body"}:
        text = text.replace(escape.escape_line(link_text), link_text)
    matches = [
        other
        for other in note.headings
        if names.normalize_name(other.text) == names.normalize_name(heading)
    ]
    if len(matches) == 1 and matches[0] != note.title_heading:
        old_words = _normalize_whitespace(
            note.text[matches[0].end : note.find_section_end(matches[0])]
        )
        new_words = _normalize_whitespace(text)
        if new_words == old_words or (not replace and new_words in old_words):
            return note.text
        return editor.write_section(note, heading, text, replace=replace)
    if _normalize_whitespace(f"{heading} {text}") in _normalize_whitespace(note.body):
        return note.text
    return editor.append_block(note, f"## {heading}\n\n{text}")


def _normalize_whitespace(text: str) -> str:
    """Collapse whitespace and pad with spaces, so that a substring test matches whole words."""
    return f" {' '.join(text.split())} "
