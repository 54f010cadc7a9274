"""The tag operations: extending the vocabulary, and replacing aliases on pages."""

import re
from collections import Counter
from collections.abc import Iterable

from awiki.core import files
from awiki.core.errors import AwikiError, ConflictError, FormatError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.index import catalog, database, note_cache
from awiki.markdown import names, yaml_edit, yaml_text
from awiki.markdown.note import Note
from awiki.pages import tag_vocabulary
from awiki.pages.tag_vocabulary import ALIAS, UNKNOWN, TagVocabulary
from awiki.vault import config_editor, layout, settings
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# Marks the insertion point for new tags in wiki.yaml. It contains spaces, so no tag equals it.
_PLACEHOLDER_KEY = "awiki adds tags here"


class AddTagResult(Record):
    """`action` is added, updated or unchanged. `aliases` includes those that `tag` already had."""

    tag: str
    aliases: list[str]
    action: str
    id: str


class TagSuggestion(Record):
    """A tag to add, or new aliases for a tag that is `known`. `uses` counts their occurrences."""

    tag: str
    aliases: list[str]
    uses: int
    known: bool


class SuggestTagsResult(Record):
    """`written` is whether the suggestions were added to wiki.yaml. `id` is for undo."""

    suggestions: list[TagSuggestion]
    written: bool
    id: str


class PageTagFixes(Record):
    """`replaced` maps the page's aliases to their tags. `problems` need a manual fix."""

    path: str
    replaced: dict[str, str]
    problems: list[str]

    path_fields = ("path",)


class FixTagsResult(Record):
    """`written` is False for a preview. `id` is for undo."""

    pages: list[PageTagFixes]
    written: bool
    id: str


def add_tag(vault: Vault, tag: str, aliases: Iterable[str] = ()) -> AddTagResult:
    """Add `tag` to the vocabulary, or add `aliases` to an existing tag.

    Raises ConflictError if one of the names belongs to another tag.
    """
    requested_tags = tag_vocabulary.normalize_tags([tag])
    requested_aliases = tag_vocabulary.normalize_tags(aliases)
    if not requested_tags:
        raise UsageError("give the tag to add")
    with Transaction(vault, "tag", redact=False) as transaction:
        vocabulary = _reload_vocabulary(vault)
        key = names.normalize_name(requested_tags[0])
        existing_tags = (name for name in vocabulary.aliases if names.normalize_name(name) == key)
        tag = next(existing_tags, requested_tags[0])
        is_new = tag not in vocabulary.aliases
        for name in [tag, *requested_aliases] if is_new else requested_aliases:
            for owner in (owner for owner in vocabulary.resolve_name(name) if owner != tag):
                role = (
                    "a tag"
                    if names.normalize_name(owner) == names.normalize_name(name)
                    else f"an alias of {owner}"
                )
                raise ConflictError(f"{name} is already {role}; to change that, edit wiki.yaml")
        unique_aliases = tag_vocabulary.merge_tags([tag], requested_aliases)[1:]
        new_aliases = [name for name in unique_aliases if not vocabulary.resolve_name(name)]
        _store_additions(transaction, vocabulary, {tag: new_aliases})
        transaction.append_log(tag)
    action = "added" if is_new else "updated" if transaction.id else "unchanged"
    return AddTagResult(tag, vocabulary.aliases[tag], action, transaction.id)


def suggest_tags(vault: Vault, *, write: bool = False) -> SuggestTagsResult:
    """Return the tags in use that the vocabulary lacks, most frequent first. `write` adds them.

    Spellings that differ only in dashes or underscores become aliases of one tag.
    """
    use_counts = Counter(tag for tags in _read_property_tags(vault, None).values() for tag in tags)
    if not write:
        return SuggestTagsResult(_build_suggestions(TagVocabulary(vault), use_counts), False, "")
    with Transaction(vault, "tag", redact=False) as transaction:
        vocabulary = _reload_vocabulary(vault)
        suggestions = _build_suggestions(vocabulary, use_counts)
        additions = {suggestion.tag: suggestion.aliases for suggestion in suggestions}
        _store_additions(transaction, vocabulary, additions)
        transaction.append_log(settings.WIKI_FILE)
    return SuggestTagsResult(suggestions, True, transaction.id)


def fix_tags(vault: Vault, *, write: bool = False, topic: str | None = None) -> FixTagsResult:
    """Replace the aliases in page properties with their tags, in `topic` or the whole vault.

    Without `write`, return a preview and change nothing.
    """
    vocabulary = TagVocabulary(vault)
    if not vocabulary:
        raise AwikiError("the vault has no tag vocabulary; create one with `awiki tag suggest`")
    tags_by_path = _read_property_tags(vault, topic)
    if topic and not tags_by_path and topic not in vault.get_setting("topics"):
        raise NotFoundError(f"no page has the topic {topic!r}; `awiki status` lists the topics")
    paths = [path for path, tags in tags_by_path.items() if vocabulary.find_problems(tags)]

    def run_transaction() -> FixTagsResult:
        with Transaction(vault, "tag fix", dry_run=not write, redact=False) as transaction:
            results = [_fix_page_tags(transaction, vocabulary, path) for path in paths]
        return FixTagsResult(results, write, transaction.id)

    return retry_on_conflict(run_transaction)


def _fix_page_tags(transaction: Transaction, vocabulary: TagVocabulary, path: str) -> PageTagFixes:
    try:
        note = Note(path, transaction.read_text(path))
        transaction.write_file(path, vocabulary.replace_aliases(note))
    except (FormatError, NotFoundError) as error:
        return PageTagFixes(path, {}, [str(error)])
    checks = vocabulary.find_problems(note.property_tags)
    replaced = {check.tag: check.canonical_tag for check in checks if check.kind == ALIAS}
    if replaced:
        transaction.append_log(path)
    return PageTagFixes(path, replaced, [check.message for check in checks if check.kind != ALIAS])


def _read_property_tags(vault: Vault, topic: str | None) -> dict[str, list[str]]:
    """Return the tags property of each written page, by path.

    Inline tags are excluded: they are part of the author's text, which is never rewritten.
    """
    page_filter = (
        catalog.PageFilter().require_labels(topic, None).require_values("kind", [layout.NOTE])
    )
    tags_by_path = note_cache.compute_for_notes(
        vault, "property tags", lambda note: note.property_tags, include_private=False
    )
    pages = database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    return {page.path: tags_by_path.get(page.path, []) for page in pages}


def _reload_vocabulary(vault: Vault) -> TagVocabulary:
    """Read the vocabulary from disk, bypassing the settings cached on `vault`.

    Call this while holding the write lock, so that a concurrent addition is not lost.
    """
    config_editor.require_wiki_file(vault)
    return TagVocabulary(vault.reload_settings())


def _store_additions(
    transaction: Transaction, vocabulary: TagVocabulary, additions: dict[str, list[str]]
) -> None:
    """Add `additions`, new aliases by new or existing tag, to `vocabulary` and to wiki.yaml."""
    text = transaction.read_text(settings.WIKI_FILE)
    entries_by_parent: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for tag, aliases in additions.items():
        is_known = tag in vocabulary.aliases
        vocabulary.register_tag(tag, aliases)
        key_path = vocabulary.key_paths[tag]
        if not is_known:
            entries_by_parent.setdefault(tuple(key_path[:-1]), {})[tag] = aliases
        elif aliases:
            text = yaml_edit.set_value(text, key_path, vocabulary.aliases[tag])
    for parent_keys, entries in entries_by_parent.items():
        text = _insert_yaml_entries(text, parent_keys, entries)
    transaction.write_file(settings.WIKI_FILE, text)


def _insert_yaml_entries(
    text: str, parent_keys: tuple[str, ...], entries: dict[str, list[str]]
) -> str:
    """Return the YAML `text` with `entries` added to the mapping at `parent_keys`.

    Each `set_value` call parses the whole file, so one call inserts a placeholder, which is then
    replaced by all the entries.
    """
    with_placeholder = yaml_edit.set_value(text, [*parent_keys, _PLACEHOLDER_KEY], [])
    before, _, after = with_placeholder.partition(f"{_PLACEHOLDER_KEY}: []")
    indent = before.rpartition("\n")[2]
    is_flow_mapping = bool(indent.strip())
    if is_flow_mapping:
        return before + yaml_text.dump_inline(entries)[1:-1] + after
    return (
        before
        + files.match_line_endings(yaml_text.dump_mapping(entries, indent).strip(), text)
        + after
    )


def _compute_spelling_key(tag: str) -> str:
    """Return `tag` case-folded and without dashes and underscores, except between digits.

    A trailing `s` is kept, because tags such as `https` and `windows` are not plurals.
    """
    return re.sub(r"(?<!\d)[-_]|[-_](?!\d)", "", names.normalize_name(tag))


def _build_suggestions(vocabulary: TagVocabulary, use_counts: Counter[str]) -> list[TagSuggestion]:
    known_tags = {
        _compute_spelling_key(name): tag
        for tag, aliases in vocabulary.aliases.items()
        for name in (*aliases, tag)
    }
    spelling_groups: dict[str, list[str]] = {}
    for tag in sorted(use_counts, key=lambda tag: (-use_counts[tag], tag)):
        is_unknown = not vocabulary or vocabulary.check_tag(tag).kind == UNKNOWN
        if is_unknown and tag_vocabulary.is_valid_tag(tag):
            key = _compute_spelling_key(tag)
            spelling_groups.setdefault(
                names.normalize_name(known_tags.get(key, "")) or key, []
            ).append(tag)
    suggestions = []
    for spellings in spelling_groups.values():
        known_tag = known_tags.get(_compute_spelling_key(spellings[0]))
        tag, *aliases = tag_vocabulary.merge_tags([known_tag] if known_tag else [], spellings)
        use_count = sum(use_counts[spelling] for spelling in spellings)
        suggestions.append(TagSuggestion(tag, aliases, use_count, bool(known_tag)))
    return sorted(suggestions, key=lambda suggestion: (-suggestion.uses, suggestion.tag))
