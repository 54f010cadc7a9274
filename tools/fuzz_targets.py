"""Invariants of every parser for any input, checked by both the fuzzer and the tests."""

import os
from contextlib import ExitStack, suppress

from awiki.conversations import bundles, discovery, drafts, summary_page, transcript
from awiki.conversations.readers import host_storage, registry
from awiki.core import code_citations, path_globs, shell_commands
from awiki.core.errors import AwikiError, FormatError
from awiki.importers import discovery as import_discovery
from awiki.importers import page_writer, records
from awiki.index import tokenizer
from awiki.markdown import frontmatter, markup, passages
from awiki.markdown.note import Note
from awiki.pages import editor
from awiki.search.cues import terms
from awiki.sources import extraction
from awiki.sources.fetching import Upload

ADDED_LINE = "An added line."
# The Markdown of a notebook's cells is kept as written, so it may have links and tags.
_MARKDOWN_EXTENSIONS = (".ipynb", ".md")


def check_note(text: str) -> None:
    """Assert that `text` parses as a note, and that an edit is rejected or preserves the rest."""
    note = Note("a.md", text)
    # Evaluate the lazy properties, none of which may raise.
    _ = note.is_private, note.title, note.aliases, note.sources
    _ = note.tags, note.block_ids, note.render_hash
    assert len(note.masked_body) == len(note.body)
    assert all(text[offset + 1 :].startswith(tag) for tag, offset in note.inline_tags[:9])
    for link in note.links:
        assert link.location == "property" or text[link.start : link.end] == link.source_text
    parts = passages.split_chunks(note.body, note.body_line)
    assert "".join(part for _, part in parts) == note.body
    for line, part in parts:
        assert passages.strip_markup(part).count("\n") == part.count("\n")
        passages.split_passages(part, line)
        tokenizer.fold_text(part)
        tokenizer.split_camel_case(part)
    editor.get_child_headings(note, None)
    for heading in note.headings[-2:]:
        assert heading.line == text.count("\n", 0, heading.start) + 1
        assert heading.start < heading.end <= note.find_section_end(heading)
    _check_edits(note)


def _check_edits(note: Note) -> None:
    for name in [heading.text for heading in note.headings[-1:]] or ["New"]:
        with suppress(AwikiError):
            edited_text = editor.write_section(note, name, ADDED_LINE, replace=False)
            assert ADDED_LINE in edited_text
            remaining = iter(edited_text)
            assert all(char in remaining for char in "".join(note.text.split()))
    with suppress(AwikiError):
        updated_note = Note("a.md", editor.update_properties(note, {"status": "done"}))
        assert updated_note.properties == {**note.properties, "status": "done"}
        assert updated_note.body == note.body


def check_transcript(host_name: str, path: str) -> None:
    """Assert that the file at `path` is rejected or yields valid notes, as in `sync`."""
    try:
        conversations = discovery.group_sessions(
            host_name,
            os.path.dirname(path),
            registry.READERS[host_name].list_file_sessions(path),
            {},
        )
        conversation_drafts = [
            drafts.build_draft(discovery.read_conversation(conversation))
            for conversation in conversations
        ]
    except (AwikiError, OSError, *host_storage.MALFORMED_RECORD_ERRORS):
        return
    for draft in conversation_drafts:
        if draft.blocks:
            _check_draft(draft)


def check_bundle(text: str) -> None:
    """Assert that `text` is rejected as a bundle or yields a valid transcript and page."""
    try:
        draft = bundles.parse_bundle(text)
    except FormatError:
        return
    _check_draft(draft)


def _check_draft(draft: drafts.Draft) -> None:
    """Assert that both notes of `draft` are storable, have no links, and update idempotently."""
    name = summary_page.build_file_name(draft, by_title=True) + draft.name
    assert "/" not in name and name.encode()
    raw_note = Note("raw.md", transcript.render_transcript(draft))
    page_note = Note("page.md", summary_page.render_page(draft, "sessions", "raw.md", "", ""))
    for note in (raw_note, page_note):
        assert "\0" not in note.text
        assert not (note.parse_error or note.links or note.inline_tags)
        assert note.get_property_text("session_id") == frontmatter.coerce_text(
            transcript.escape_property_links(draft.id)
        )
    assert transcript.update_transcript(raw_note, draft, "") == raw_note.text
    assert summary_page.update_page(page_note, draft, "") == page_note.text


def check_source(name: str, data: bytes) -> None:
    """Assert that the file `name` with `data` is rejected or becomes storable, inert Markdown."""
    try:
        source = extraction.load_source(Upload(data, name, name), redact=True)
    except AwikiError:
        return
    assert source.text.encode() and "\0" not in source.text
    if source.extension == ".md" and not name.endswith(_MARKDOWN_EXTENSIONS):
        note = Note("a.md", source.text)
        assert not (note.properties or note.inline_tags or markup.get_closing_line(source.text))
        assert not any(link.is_embed or link.style == "wiki" for link in note.links)


def check_import(path: str) -> None:
    """Assert that the store at `path` is rejected, or that each record is reported or valid."""
    with ExitStack() as resources:
        try:
            stores = import_discovery.recognize_stores(path, resources)
        except AwikiError:
            return
        for item in (item for store in stores for item in store.read_items()):
            if isinstance(item, records.Chat):
                if (draft := drafts.build_draft(item.conversation, item.project)).blocks:
                    _check_draft(draft)
            elif isinstance(item, records.Memory):
                with suppress(AwikiError):
                    assert not Note("a.md", page_writer.prepare_page(item).source.text).parse_error


def check_cue(text: str) -> None:
    """Assert that `text` is accepted as a command line, a glob, an error and a code citation."""
    assert all(shell_commands.split_commands(text))
    for glob in path_globs.expand_braces(text):
        for path in (text, "src/a.py"):
            if path_globs.is_path_match(glob, path):
                assert terms.get_path_anchor(glob) in terms.list_path_anchors(path)
    terms.split_terms(terms.remove_directories(terms.normalize_output(text)))
    terms.get_error_anchor(text)
    if citation := code_citations.parse_entry(text):
        assert ".." not in citation.path.split("/") and not citation.path.startswith("/")
        assert code_citations.parse_entry(citation.format_entry()) == citation
