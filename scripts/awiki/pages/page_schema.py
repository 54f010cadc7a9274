"""A vault's schema: the conventions and page types in SCHEMA.md, and its prompt overrides."""

import re

from awiki.core import files, templates
from awiki.core.errors import AwikiError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.markdown import masked_note, names, yaml_text
from awiki.markdown.note import Note
from awiki.pages import show
from awiki.vault import layout
from awiki.vault.vault import Vault

TYPES_HEADING = "Page types"
DEFAULT_TEMPLATE = "generic"
# The built-in types of each schema template. templates/schema/types/ has each type's definition,
# including its suggested topic.
TEMPLATE_TYPES = {
    "codebase": ("overview", "module", "pattern", "invariant", "decision", "gotcha", "runbook"),
    "generic": ("overview", "concept", "how-to", "reference", "decision", "gotcha"),
}
_TOPIC_LINE = re.compile(r"(?im)^topic:[ \t]*`?([^`\n]*)")
_SECTION_ITEM = re.compile(r"(?m)^(?:[-*+]|\d+[.)])[ \t]+([^:\n]+)")


class PageType(Record):
    """`sections` lists the required headings. `topic` is the directory for such pages, or ""."""

    name: str
    about: str
    topic: str
    sections: list[str]


def parse_page_types(note: Note) -> list[PageType]:
    """Return one type per level-3 heading under "Page types". Its list names the sections."""
    types_by_name: dict[str, PageType] = {}
    is_in_types_section = False
    for heading in note.headings:
        if heading.level < 3:
            is_in_types_section = names.normalize_name(heading.text) == names.normalize_name(
                TYPES_HEADING
            )
        elif heading.level == 3 and is_in_types_section:
            text = (
                note.text[heading.end : note.find_section_end(heading)]
                .replace("\r\n", "\n")
                .strip()
            )
            name, topic_match = (
                names.normalize_name(heading.text.strip("`*")),
                _TOPIC_LINE.search(text),
            )
            topic = topic_match[1].strip() if topic_match else ""
            sections = [item.strip("*_` ") for item in _SECTION_ITEM.findall(text)]
            paragraph = text.partition("\n\n")[0]
            is_description = not (_SECTION_ITEM.match(paragraph) or _TOPIC_LINE.match(paragraph))
            description = " ".join(paragraph.split()) if is_description else ""
            types_by_name[name] = PageType(name, description, topic, sections)
    return list(types_by_name.values())


def render_builtin_type(name: str, topics: list[str]) -> str:
    """Return the SCHEMA.md definition of type `name`. A topic outside `topics` is omitted."""
    text = templates.render_template(f"schema/types/{name}.md").strip()
    return re.sub(r"Topic: (.*)\n\n", lambda match: match[0] if match[1] in topics else "", text)


def get_template_types(name: str) -> tuple[str, ...]:
    """Return the type names of the schema template `name`. Raises `UsageError` if it is unknown."""
    if name not in TEMPLATE_TYPES:
        raise UsageError(f"there is no template {name!r}; use {' or '.join(TEMPLATE_TYPES)}")
    return TEMPLATE_TYPES[name]


def format_page_type(page_type: PageType) -> str:
    """Return the SCHEMA.md definition of `page_type`."""
    topic_line = page_type.topic and f"Topic: {page_type.topic}"
    section_list = "\n".join(f"- {section}" for section in page_type.sections)
    blocks = (f"### {page_type.name}", page_type.about, topic_line, section_list)
    return "\n\n".join(filter(None, blocks))


def render_obsidian_template(page_type: PageType, default_topic: str) -> str:
    return templates.render_template(
        "vault/page-template.md",
        type=yaml_text.dump_inline(page_type.name),
        topic=yaml_text.dump_inline(page_type.topic or default_topic),
        sections="\n\n".join(f"## {section}" for section in page_type.sections),
    )


class Schema(Record):
    """`path` is "" if the vault has no SCHEMA.md. Pass `hash` to `write_schema` as `expect`."""

    path: str
    hash: str
    text: str
    types: list[PageType]

    path_fields = ("path",)

    @property
    def topics_by_type(self) -> dict[str, str]:
        """Maps each type name to its topic, or to ""."""
        return {page_type.name: page_type.topic for page_type in self.types}


def get_schema_path(vault: Vault) -> str:
    return vault.get_managed_path(layout.SCHEMA_PAGE)


def load_schema(vault: Vault) -> Schema:
    """Return the vault's writing conventions and page types.

    A vault without SCHEMA.md gets the generic schema, which lint does not enforce.
    """
    note = load_instruction_note(vault, get_schema_path(vault))
    note = note or Note("", render_schema_template(DEFAULT_TEMPLATE, vault.get_setting("topics")))
    note = masked_note.mask_spans(note)
    if vault.policy.topic_scope:
        note = Note(note.path, _remove_other_topics(vault, note.text))
    text_hash = show.compute_content_hash(note.text.encode())
    return Schema(note.path, text_hash, note.text, parse_page_types(note))


def _remove_other_topics(vault: Vault, text: str) -> str:
    """Return the schema `text` without the `Topic:` lines that name a topic outside the scope."""

    def is_in_scope(line: str) -> bool:
        match = _TOPIC_LINE.match(line)
        return not match or vault.policy.is_in_scope(f"{match[1].strip()}/_")

    return "".join(filter(is_in_scope, text.splitlines(keepends=True)))


def get_topic_for_type(vault: Vault, page_type: str) -> str | None:
    """Return the topic of `page_type`, or None if it has none or SCHEMA.md is unreadable."""
    try:
        topic = load_schema(vault).topics_by_type.get(names.normalize_name(page_type))
    except AwikiError:
        return None
    return topic if topic in vault.get_setting("topics") else None


def render_schema_template(template: str, topics: list[str]) -> str:
    """Return the initial SCHEMA.md of `template` for a vault with `topics`."""
    definitions = (render_builtin_type(name, topics) for name in get_template_types(template))
    return templates.render_template("schema/SCHEMA.md", types="\n\n".join(definitions))


def load_instruction_note(vault: Vault, path: str) -> Note | None:
    """Return the note at `path` for use in a model prompt, or None if it does not exist.

    Raises `AwikiError` if the note is private.
    """
    text = files.read_text(vault.resolve_path(path))
    if text is None:
        return None
    note = Note(path, text)
    if note.is_private or vault.policy.is_private_path(vault.get_relative_path(path)):
        raise AwikiError(f"{path} is private, so no model may read it; make it public or delete it")
    return note


PROMPT_NAMES = ("curate", "janitor", "summary", "crosslink", "code")


def get_prompt_path(vault: Vault, name: str) -> str:
    """Return the path of the override of prompt `name`. Search and lint ignore `templates/`."""
    if name not in PROMPT_NAMES:
        raise NotFoundError(
            f"there is no prompt {name!r}; the prompts are {', '.join(PROMPT_NAMES)}"
        )
    return vault.get_managed_path(f"templates/prompts/{name}.md")


def load_prompt(vault: Vault, job: str) -> str:
    """Return the vault's prompt for `job`, or the built-in one if that is missing or empty."""
    override = load_instruction_note(vault, get_prompt_path(vault, job))
    text = masked_note.remove_spans(override).body.strip() if override else ""
    return text or templates.render_template(f"prompts/{job}.md").strip()
