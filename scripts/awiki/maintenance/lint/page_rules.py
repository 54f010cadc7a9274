"""The META, SIZE, INDEX and TAG rules."""

import re
from collections.abc import Iterator

from awiki.index import entries
from awiki.index.catalog import Page
from awiki.maintenance.lint.context import BROKEN_PROPERTIES_PREFIX, LintContext
from awiki.maintenance.lint.finding import ERROR, INFO, WARNING, Finding, NoteFixer
from awiki.markdown.note import Note
from awiki.pages import index_page
from awiki.pages.tag_vocabulary import ALIAS, UNKNOWN, TagVocabulary
from awiki.vault import layout, settings, settings_validation

_REQUIRED_PROPERTIES = ("title", "topic", "created", "updated")
# Captures the line number, if any, and the parser's message.
_PARSE_ERROR_PATTERN = rf"(?s){BROKEN_PROPERTIES_PREFIX}: (?:line (\d+): )?(.*)"


def check_properties(context: LintContext) -> Iterator[Finding]:
    """Yield the unreadable notes, the invalid or missing properties, and the invalid settings."""
    vault = context.vault
    topic_directories = {
        vault.get_managed_path(topic)
        for topic in vault.get_setting("topics")
        if vault.is_initialized
    }
    for page, facts in context.checked_notes:
        # The index stores nothing about a private note, including its parse error.
        error = (
            context.load_note(page.path).parse_error
            if page.kind == layout.PRIVATE
            else page.problem
        )
        if parse_error := error and re.match(_PARSE_ERROR_PATTERN, error):
            message = f"the properties do not parse ({parse_error[2]}); fix or quote the value"
            yield Finding("META", ERROR, page.path, int(parse_error[1] or 1), "", message)
        elif facts.has_unclosed_frontmatter:
            message = "the properties block is not closed; add a line `---` after it"
            yield Finding("META", ERROR, page.path, 1, "", message)
        elif error and error != entries.EVICTED:
            yield Finding("META", ERROR, page.path, 1, "", f"cannot be read: {error}")
        elif not error and _is_managed(page, topic_directories):
            missing = [name for name in _REQUIRED_PROPERTIES if not page.properties.get(name)]
            if missing:
                message = "these required properties are missing; add them"
                yield Finding("META", WARNING, page.path, 1, ", ".join(missing), message)
    if context.is_in_scope(settings.WIKI_FILE):
        for problem in settings_validation.validate_vault_settings(vault):
            severity = WARNING if problem.is_unknown else ERROR
            yield Finding(
                "META", severity, settings.WIKI_FILE, problem.line, problem.key, problem.message
            )


def _is_managed(page: Page, topic_directories: set[str]) -> bool:
    """Return whether `page` is not private, and is directly in a topic or was rendered."""
    is_in_topic = page.path.rpartition("/")[0] in topic_directories
    return page.kind != layout.PRIVATE and (is_in_topic or "render_hash" in page.properties)


def check_page_sizes(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each note whose body has more than `lint.page_max_lines` lines.

    Conversations are exempt, and so are Excalidraw drawings, whose lines are data.
    """
    max_lines = context.vault.get_setting("lint.page_max_lines")
    for page, facts in context.checked_notes:
        is_drawing = "excalidraw-plugin" in page.properties
        if facts.body_line_count > max_lines and page.kind != layout.SESSION and not is_drawing:
            message = f"{facts.body_line_count:,} lines, over the limit of {max_lines:,}; split it"
            yield Finding("SIZE", WARNING, page.path, 1, "", message)


def check_index_page(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each page that a refresh would add to index.md."""
    index_path = index_page.get_index_page_path(context.vault)
    linked_paths = context.links.indexed_paths
    paths = index_page.find_unlisted_pages(context.vault, context.pages.values(), linked_paths)
    for path in filter(context.is_in_scope, paths):
        message = f"not in {index_path}; run `awiki index`"
        yield Finding("INDEX", INFO, path, 1, "", message, fixable=True)


def check_tags(context: LintContext) -> Iterator[Finding]:
    """Yield the vocabulary's conflicts, and the aliases and unknown tags in page properties.

    Unknown tags are allowed in the user's own notes in an adopted vault.
    """
    vocabulary = TagVocabulary(context.vault)
    if not vocabulary or context.vault.get_setting("tags.mode") == "off":
        return
    if context.is_in_scope(settings.WIKI_FILE):
        for check in vocabulary.find_conflicts():
            yield Finding("TAG", WARNING, settings.WIKI_FILE, 1, check.tag, check.message)
    for page in filter(None, map(context.pages.get, context.checked_paths)):
        if page.kind != layout.NOTE or not page.tags:
            continue
        is_managed = page.path.startswith(context.vault.get_managed_path(""))
        checks = vocabulary.find_problems(page.tags)
        checks = [check for check in checks if is_managed or check.kind != UNKNOWN]
        if not checks:
            continue
        note = context.load_note(page.path)
        for check in checks:
            if check.tag in note.property_tags:
                line, is_fixable = _find_tag_line(note, check.tag), check.kind == ALIAS
                yield Finding("TAG", WARNING, page.path, line, check.tag, check.message, is_fixable)


def create_tag_fixer(context: LintContext) -> NoteFixer:
    """Return a fixer that replaces each alias in a note's tags property with its tag."""
    return TagVocabulary(context.vault).replace_aliases


def _find_tag_line(note: Note, tag: str) -> int:
    """Return the 1-based line of `tag` in the tags property of `note`, or 1 if it is not found."""
    header = note.text[: note.yaml_end]
    key_match = re.search(r"(?m)^\W?tags?\W?:", header)
    offset = header.find(tag, key_match.end() if key_match else 0)
    return header.count("\n", 0, max(offset, 0)) + 1
