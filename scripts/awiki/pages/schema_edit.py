"""Edits of SCHEMA.md and prompt overrides. Obsidian templates are updated with the types."""

import re
from collections.abc import Callable, Sequence

from awiki.core.errors import AwikiError, ConflictError, UsageError
from awiki.core.record import Record
from awiki.markdown import masked_note, names
from awiki.markdown.note import Note
from awiki.pages import editor, page_schema, placement, show
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_TYPE_NAME_PATTERN = r"[^\W_][\w-]{0,39}"


class SchemaEditResult(Record):
    """`action` is created, updated, removed or unchanged. `id` is the transaction id for undo."""

    path: str
    action: str
    id: str
    redacted: list[str]
    warnings: list[str]

    path_fields = ("path",)


def write_schema(vault: Vault, text: str, expect: str | None = None) -> SchemaEditResult:
    """Replace SCHEMA.md with `text`. `expect`, if set, must equal the current `Schema.hash`."""
    if not text.strip():
        raise AwikiError("the new schema is empty; to use no schema, delete SCHEMA.md")

    def replace_text(old_schema: page_schema.Schema) -> str:
        _check_expected_hash("SCHEMA.md", expect, old_schema.hash)
        return text

    return retry_on_conflict(lambda: _update_schema(vault, replace_text))


def add_type(
    vault: Vault, type: str, sections: Sequence[str], *, about: str = "", topic: str = ""
) -> SchemaEditResult:
    """Add the page type `type` with the required `sections`, description `about` and `topic`.

    If all three are empty, `type` must name a built-in type, whose definition is used.
    """
    name = names.normalize_name(type.strip())
    if not re.fullmatch(_TYPE_NAME_PATTERN, name):
        raise UsageError(
            f"{type!r} is not a valid type name; use one word of up to 40 characters, "
            "such as postmortem"
        )
    headings = [" ".join(section.split()) for section in sections]
    if headings:
        topic = topic and placement.resolve_topic(vault, topic)
        page_type = page_schema.PageType(name, " ".join(about.split()), topic, headings)
        definition = page_schema.format_page_type(page_type)
        round_trip = page_schema.parse_page_types(
            Note("", f"## {page_schema.TYPES_HEADING}\n\n{definition}")
        )
        if [(other.sections, other.topic) for other in round_trip] != [(headings, topic)]:
            raise UsageError("--sections must be plain headings without colons, and --about prose")
    elif any(name in type_names for type_names in page_schema.TEMPLATE_TYPES.values()) and not (
        about or topic
    ):
        definition = page_schema.render_builtin_type(name, vault.get_setting("topics"))
    else:
        raise UsageError(f'specify the sections of type {name}, as in --sections "Impact,Cause"')

    def add_definition(old_schema: page_schema.Schema) -> str:
        if name in old_schema.topics_by_type:
            raise ConflictError(f"the type {name} exists; change it with `awiki schema edit`")
        return _append_type_definition(old_schema.text, definition)

    return retry_on_conflict(lambda: _update_schema(vault, add_definition))


def apply_schema_template(transaction: Transaction, template: str) -> None:
    """Create SCHEMA.md from the schema template `template`, or add the types that it lacks."""
    vault, topics = transaction.vault, transaction.vault.get_setting("topics")
    old_note = page_schema.load_instruction_note(vault, page_schema.get_schema_path(vault))
    text = old_note.text if old_note else page_schema.render_schema_template(template, topics)
    for name in page_schema.get_template_types(template):
        if all(
            page_type.name != name for page_type in page_schema.parse_page_types(Note("", text))
        ):
            text = _append_type_definition(text, page_schema.render_builtin_type(name, topics))
    _write_schema_and_templates(transaction, old_note.text if old_note else "", text)


def _append_type_definition(schema_text: str, definition: str) -> str:
    note = Note("SCHEMA.md", schema_text)
    return editor.write_section(note, page_schema.TYPES_HEADING, definition, replace=False)


def _update_schema(
    vault: Vault, compute_text: Callable[[page_schema.Schema], str]
) -> SchemaEditResult:
    """Replace SCHEMA.md with the text that `compute_text` returns for the current schema."""
    with Transaction(vault, "schema") as transaction:
        path = page_schema.get_schema_path(vault)
        # Reading through the transaction makes it detect a concurrent edit of the file.
        transaction.read_bytes(path)
        old_schema = page_schema.load_schema(vault)
        text = compute_text(old_schema)
        _write_schema_and_templates(transaction, old_schema.text if old_schema.path else "", text)
        transaction.append_log(path)
    page_types = page_schema.parse_page_types(Note(path, text))
    warnings = (
        [] if page_types else [f"no page type was found under `## {page_schema.TYPES_HEADING}`"]
    )
    warnings += [
        f"{page_type.name} names the topic {page_type.topic}, "
        "which is not among `topics` in wiki.yaml"
        for page_type in page_types
        if page_type.topic not in ("", *vault.get_setting("topics"))
    ]
    return _build_result(transaction, path, bool(old_schema.path), warnings)


def _write_with_private_spans(transaction: Transaction, path: str, text: str) -> None:
    """Write `text` to `path`, with the private spans that the file has now."""
    old_text = "" if transaction.read_bytes(path) is None else transaction.read_text(path)
    transaction.write_file(path, masked_note.restore_spans(text, Note(path, old_text)))


def _write_schema_and_templates(transaction: Transaction, old_text: str, new_text: str) -> None:
    """Write SCHEMA.md and update its templates, except those that a user edited or deleted."""
    vault = transaction.vault
    _write_with_private_spans(transaction, page_schema.get_schema_path(vault), new_text)
    old_templates = _render_obsidian_templates(vault, old_text)
    new_templates = _render_obsidian_templates(vault, new_text)
    for path in old_templates | new_templates:
        if transaction.read_bytes(path) == old_templates.get(path):
            if path in new_templates:
                transaction.write_file(path, new_templates[path].decode())
            else:
                transaction.delete_file(path)


def _render_obsidian_templates(vault: Vault, schema_text: str) -> dict[str, bytes]:
    """Return the content of the template of each type in `schema_text`, keyed by path."""
    default_topic, topics = vault.get_setting("default_topic"), vault.get_setting("topics")
    topic = default_topic if default_topic in topics or not topics else topics[0]
    return {
        vault.get_managed_path(
            f"templates/{names.make_file_name(page_type.name.capitalize())} template.md"
        ): (page_schema.render_obsidian_template(page_type, topic).encode())
        for page_type in page_schema.parse_page_types(
            masked_note.remove_spans(Note("", schema_text))
        )
    }


def write_prompt(vault: Vault, job: str, text: str, expect: str | None = None) -> SchemaEditResult:
    """Override the prompt for `job` with `text`. Empty `text` restores the built-in prompt.

    If `expect` is set, it must equal the hash of the current prompt.
    """
    path, text = page_schema.get_prompt_path(vault, job), text.strip()

    def run_transaction() -> SchemaEditResult:
        with Transaction(vault, "schema") as transaction:
            existed = transaction.read_bytes(path) is not None
            old_text = page_schema.load_prompt(vault, job)
            _check_expected_hash(path, expect, hash_prompt(old_text))
            if not text:
                transaction.delete_file(path)
            elif text != old_text:
                _write_with_private_spans(transaction, path, text + "\n")
            transaction.append_log(path)
        result = _build_result(transaction, path, existed, [])
        return result.copy_with(action="removed") if transaction.id and not text else result

    return retry_on_conflict(run_transaction)


def hash_prompt(text: str) -> str:
    """Return the hash of the prompt `text` that `write_prompt` accepts as `expect`."""
    return show.compute_content_hash(text.encode())


def _check_expected_hash(path: str, expected_hash: str | None, actual_hash: str) -> None:
    if expected_hash and expected_hash != actual_hash:
        raise ConflictError(f"{path} has changed since it was read; read it again and retry")


def _build_result(
    transaction: Transaction, path: str, existed: bool, warnings: list[str]
) -> SchemaEditResult:
    action = "unchanged" if not transaction.id else "updated" if existed else "created"
    return SchemaEditResult(path, action, transaction.id, transaction.redacted_kinds, warnings)
