"""The `save` operation: creating or updating a page, and finding similar existing pages."""

import shlex
from collections.abc import Iterable

from awiki.core import dates, files
from awiki.core.errors import AwikiError, ConflictError, UsageError
from awiki.core.record import Record
from awiki.index import catalog, database, lookup
from awiki.markdown import (
    escape,
    frontmatter,
    masked_note,
    names,
    passages,
    private_spans,
    updated_property,
)
from awiki.markdown.note import Note
from awiki.pages import (
    citation_edit,
    contradictions,
    cue_edit,
    editor,
    merge_base,
    placement,
    show,
    tag_vocabulary,
)
from awiki.pages.contradictions import SimilarPage
from awiki.vault import layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# Lines that no note contains, since a note has no NUL.
_OMISSION_MARKER = "# \0\n# \0\n"
_DEFAULT_TYPE = "note"


class SaveResult(Record):
    """`action` is created, updated or unchanged. `id` is for undo, and `hash` for `expect`.

    `redacted` lists the kinds of secret that were removed. `similar` is empty for an update.
    """

    path: str
    action: str
    id: str
    hash: str
    redacted: list[str]
    warnings: list[str]
    similar: list[SimilarPage]

    path_fields = ("path",)


class _SaveRequest(Record):
    """The arguments that creating and updating share. `properties` does not include the tags.

    `cues` maps a cue property to the values to add. `title` is an existing page's new title.
    """

    text: str
    tags: list[str]
    properties: dict[str, str | None]
    supersedes: str | None
    cues: dict[str, list[str]]
    title: str
    code: list[str]
    drop_code: list[str]
    verify: bool


def save_page(
    vault: Vault,
    text: str,
    *,
    title: str | None = None,
    topic: str | None = None,
    tags: str | Iterable[str] = (),
    type: str | None = None,
    project: str | None = None,
    page: str | None = None,
    append: bool = False,
    section: str | None = None,
    replace: bool = False,
    expect: str | None = None,
    force: bool = False,
    supersedes: str | None = None,
    tag_mode: str | None = None,
    paths: str | Iterable[str] = (),
    commands: str | Iterable[str] = (),
    errors: str | Iterable[str] = (),
    when: str | Iterable[str] = (),
    code: str | Iterable[str] = (),
    drop_code: Iterable[str] = (),
    verify: bool = False,
) -> SaveResult:
    """Create a page named `title` in `topic` from `text`, or update the existing `page`.

    An update appends `text` (`append`), replaces the body (`replace`), or replaces `section`,
    which it extends instead with `append`. Replacing text requires `force`, or `expect`, the hash
    that `show` returned. `tags` are added, checked in `tag_mode`; `type` and `project` set those
    properties, and an empty `project` removes that one. The page `supersedes` is marked as
    superseded by this one. `paths` (globs), `commands` (prefixes), `errors` (literal text) and
    `when` (situations) are added to the page's cues. `code` cites `FILE[:A-B]` of the working tree,
    and `drop_code` removes entries of that property. `verify` states that `page` still holds, which
    renews its citations and clears its staleness. With `page`, `title` is its new title, and `text`
    may be empty if only properties change.
    """
    cues = cue_edit.validate_cues(paths=paths, commands=commands, errors=errors, when=when)
    code, drop_code = citation_edit.validate_entries(code), list(drop_code)
    tags = tag_vocabulary.split_tags(tags)
    has_changes = any((cues, code, drop_code, verify, title, tags, type, supersedes))
    is_property_update = bool(page and (has_changes or project is not None)) and not (
        text.strip() or append or section or replace
    )
    if not (title.strip() if title is not None else page):
        raise UsageError("give --title to create a page, or --page to update one")
    if page and ((append and replace) or not (append or section or replace or is_property_update)):
        raise UsageError("with --page, give one of --append, --section HEADING or --replace")
    if topic if page else append or section or replace or expect or verify:
        raise UsageError(
            "--topic is for a new page; "
            "--append, --section, --replace, --expect and --verify require --page"
        )
    if not (text.strip() or is_property_update):
        raise AwikiError("there is no text to save; pass it on stdin or with --file")
    text = files.convert_cr_line_endings(files.split_bom(text)[1])
    text, title, span_warnings = _remove_private_spans(vault, text, title, page)
    input_note = Note("", text)
    input_note.require_valid_properties("the text")
    if page and input_note.is_private:
        raise AwikiError(
            f"the text is marked private, so it cannot be added to {page}; save it with --title"
        )
    frontmatter_tags = [] if page else input_note.property_tags
    requested_tags = [*frontmatter_tags, *tags]
    canonical_tags, warnings = tag_vocabulary.validate_tags(vault, requested_tags, tag_mode)
    properties: dict[str, str | None] = {"type": type} if type else {}
    if project is not None:
        properties["project"] = project.strip() or None
    title = " ".join((title or "").split())
    if len(title) > names.MAX_TITLE_CHARS:
        raise AwikiError(
            f"the title has {len(title)} characters, over the limit of {names.MAX_TITLE_CHARS}; "
            "shorten it"
        )
    request = _SaveRequest(
        text, canonical_tags, properties, supersedes, cues, title, code, drop_code, verify
    )
    if page:
        is_replacement = not (append or is_property_update)
        result = retry_on_conflict(
            lambda: _update_page(vault, page, request, section, is_replacement, expect, force)
        )
    else:
        result = _create_page(vault, topic, request)
    return result.copy_with(warnings=[*span_warnings, *warnings])


def _remove_private_spans(
    vault: Vault, text: str, title: str | None, page: str | None
) -> tuple[str, str | None, list[str]]:
    """Return `text` and `title` without private spans, and a warning if any was removed.

    A span that `page` already has is kept, and so is the placeholder that `show` gives for it.
    """
    page_text = ""
    if page and private_spans.has_private_tag(text):
        page_data = files.read_bytes(vault.resolve_path(lookup.find_note(vault, page))) or b""
        page_text = page_data.decode(errors="replace").replace("\r\n", "\n")
        page_text = f"{masked_note.mask_spans(Note(page, page_text)).text}\n{page_text}"
        text = text.replace("\r\n", "\n")
    public_text = private_spans.remove_private_spans(text, page_text)
    public_title = title and private_spans.remove_private_spans(title)
    if (text.strip() and not public_text.strip()) or (
        title and title.strip() and not str(public_title).strip()
    ):
        raise AwikiError(
            "the whole text or title is inside <private>, so nothing was saved; "
            "to store it as a private page, remove the tags and add the property `private: true`"
        )
    is_changed = (public_text, public_title) != (text, title)
    return public_text, public_title, [private_spans.REMOVAL_WARNING] if is_changed else []


def _create_page(vault: Vault, topic: str | None, request: _SaveRequest) -> SaveResult:
    if not topic and (page_type := request.properties.get("type")):
        # Deferred, so that a save without a type does not load the schema modules.
        from awiki.pages import page_schema

        topic = page_schema.get_topic_for_type(vault, page_type)
    topic = placement.resolve_topic(vault, topic)
    with Transaction(vault, "save") as transaction:
        title = transaction.redact_secrets(request.title)
        _reject_duplicate_title(vault, title)
        input_note = Note("", transaction.redact_secrets(request.text.replace("\r\n", "\n")))
        page_text = _render_new_page(title, topic, input_note, request)
        similar_pages = contradictions.find_similar_pages(vault, Note("", page_text))
        if request.supersedes:
            old_path = lookup.find_note(vault, request.supersedes)
            similar_pages = [page for page in similar_pages if page.path != old_path]
        path = placement.PathAllocator(vault).allocate_page_path(topic, title)
        transaction.create_file(path, page_text)
        new_hash = _finish_save(transaction, path, request)
    return SaveResult(
        path, "created", transaction.id, new_hash, transaction.redacted_kinds, [], similar_pages
    )


def _reject_duplicate_title(vault: Vault, title: str, own_path: str = "") -> None:
    page_filter = catalog.PageFilter().require_name(title).require_values("kind", [layout.NOTE])
    page_filter.exclude_values("path", [own_path])
    if duplicates := database.query_index(vault, lambda db: catalog.list_pages(db, page_filter)):
        path = duplicates[0].path
        raise ConflictError(
            f"{path} is already called {title!r}; add to it with "
            f"`awiki save --page {shlex.quote(path)} --append`, or choose another title"
        )


def _render_new_page(title: str, topic: str, input_note: Note, request: _SaveRequest) -> str:
    """Return the text of a new page. awiki's properties are merged into those of `input_note`."""
    has_properties = bool(input_note.properties)
    body = input_note.body if has_properties else input_note.text
    if not Note("", body).title_heading:
        body = f"# {escape.escape_inline_text(title)}\n\n" + body.lstrip("\n")
    properties = {
        "title": title,
        "topic": topic,
        "tags": request.tags or None,
        # The Open Knowledge Format requires a type on every page.
        "type": input_note.get_property_text("type") or _DEFAULT_TYPE,
        **request.properties,
        **cue_edit.merge_cues(input_note, request.cues),
        **citation_edit.merge_citations(input_note, request.code),
        "created": input_note.get_property_text("created") or dates.format_today(),
        "updated": dates.format_today(),
    }
    if has_properties:
        header = input_note.text[: input_note.body_start].rstrip("\n")
        return frontmatter.update_properties(
            f"{header}\n\n{body.strip('\n').rstrip()}\n", properties
        )
    return frontmatter.compose_note(properties, body)


def _update_page(
    vault: Vault,
    page: str,
    request: _SaveRequest,
    section: str | None,
    replace: bool,
    expected_hash: str | None,
    force: bool,
) -> SaveResult:
    with Transaction(vault, "update") as transaction:
        path = lookup.find_note(vault, page)
        is_append = not (section or replace)
        stored_note, omitted_bytes = _read_page(transaction, path, can_omit_middle=is_append)
        note = masked_note.mask_spans(stored_note)
        current_hash = show.compute_content_hash(transaction.read_bytes(path) or b"")
        if expected_hash and expected_hash != current_hash:
            raise ConflictError(f"{path} has changed since it was read; read it again and retry")
        discards_text = replace and (not section or editor.find_exact_heading(note, section))
        if discards_text and not (expected_hash or force):
            raise ConflictError(
                f"replacing text in {path} needs --expect HASH (from `awiki show --json`), "
                "or --force; --append needs neither"
            )
        if request.title and request.title != note.title:
            request = request.copy_with(title=transaction.redact_secrets(request.title))
            _reject_duplicate_title(vault, request.title, path)
        merge_base.preserve_merge_base(transaction, stored_note)
        text = _render_updated_page(note, request, section, replace)
        text = masked_note.restore_spans(text, stored_note)
        if omitted_bytes:
            head, tail = transaction.redact_secrets(text, note.text).split(_OMISSION_MARKER, 1)
            parts = (files.encode_text(head, path), omitted_bytes, files.encode_text(tail, path))
            transaction.write_file(path, b"".join(parts))
        else:
            transaction.write_file(path, text)
        new_hash = _finish_save(transaction, path, request)
    action = "updated" if transaction.id else "unchanged"
    return SaveResult(path, action, transaction.id, new_hash, transaction.redacted_kinds, [], [])


def _read_page(
    transaction: Transaction, path: str, *, can_omit_middle: bool
) -> tuple[Note, memoryview | None]:
    """Return the note at `path`, and any bytes that `_OMISSION_MARKER` replaces in its text.

    The middle of a large note is not decoded if `can_omit_middle`, unless its whole text is
    needed to check a client's write or to compare it with its `render_hash`.
    """
    data = transaction.read_bytes(path) or b""
    is_large = len(data) > passages.LARGE_NOTE_BYTES
    can_omit_middle = can_omit_middle and not private_spans.may_have_private_tag(data)
    if can_omit_middle and is_large and not transaction.vault.policy.is_remote:
        from awiki.markdown import segments

        head, middle, tail = segments.split_middle(path, data)
        note = Note(path, head + _OMISSION_MARKER + tail)
        if middle and "render_hash" not in note.properties:
            return note, middle
    return Note(path, transaction.read_text(path)), None


def _render_updated_page(
    note: Note, request: _SaveRequest, section: str | None, replace: bool
) -> str:
    if section:
        text = editor.write_section(note, section, request.text, replace=replace)
    elif replace:
        text = editor.replace_body(note, _strip_unchanged_properties(note, request.text))
    else:
        text = editor.append_block(note, request.text) if request.text.strip() else note.text
    changes: dict[str, object] = {**request.properties, **cue_edit.merge_cues(note, request.cues)}
    changes |= citation_edit.merge_citations(note, request.code, request.drop_code)
    changes |= citation_edit.build_verification(note) if request.verify else {}
    if request.title and request.title != note.title:
        changes["title"] = request.title
        text = editor.replace_title_heading(Note(note.path, text), note.title, request.title)
    all_tags = tag_vocabulary.merge_tags(note.property_tags, request.tags)
    if request.tags and all_tags != note.property_tags:
        changes["tags"] = all_tags
    if changes or text != note.text:
        changes |= updated_property.build_change(note)
    return editor.update_properties(Note(note.path, text), changes)


def _strip_unchanged_properties(note: Note, text: str) -> str:
    """Return the body of `text`. Raises AwikiError if its properties differ from those of `note`.

    The output of `show`, edited and sent back, starts with the page's properties.
    """
    input_note = Note("", text)
    for key, value in input_note.properties.items():
        if key != "updated" and note.properties.get(key) != value:
            raise AwikiError(
                f"the text starts with properties other than those of {note.path}; "
                "--replace takes the body alone, and --tags, --type and --project set properties"
            )
    return input_note.body if input_note.properties else input_note.text


def _finish_save(transaction: Transaction, path: str, request: _SaveRequest) -> str:
    """Log the write to `path`, mark the page that it supersedes, and return its new hash."""
    transaction.append_log(path)
    if request.supersedes:
        # Deferred, so that an ordinary save does not load the link parser and resolver.
        from awiki.pages import page_flags

        old_path = lookup.find_note(transaction.vault, request.supersedes)
        page_flags.supersede_page(transaction, old_path, path)
    return show.compute_content_hash(transaction.read_bytes(path) or b"")
