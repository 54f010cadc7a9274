"""The canonical tags and aliases in wiki.yaml, and the validation of tags against them."""

import re
import shlex
from collections.abc import Iterable

from awiki.core.errors import AwikiError, FormatError, UsageError
from awiki.core.record import Record
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.vault import settings
from awiki.vault.vault import Vault

KNOWN = "known"
ALIAS = "alias"
UNKNOWN = "unknown"
CONFLICT = "conflict"
# These keys under `tags:` in wiki.yaml are settings. In the flat layout, any other key is a tag.
_RESERVED_KEYS = ("mode", "vocabulary")


class TagCheck(Record):
    """The result of checking `tag` against the vocabulary.

    `kind` is KNOWN, ALIAS, UNKNOWN or CONFLICT, and `canonical_tag` is the tag to write.
    `message` states the problem and its fix, and is "" for KNOWN.
    """

    tag: str
    kind: str
    canonical_tag: str
    message: str


class TagVocabulary:
    """The tags that `vault` declares. An empty vocabulary is falsy and accepts every tag.

    Matching ignores case, as Obsidian does. A nested tag such as `pg/pool` is matched by its
    longest prefix in the vocabulary. `aliases` maps each tag to its aliases, and `key_paths` maps
    it to its nested key in wiki.yaml.
    """

    def __init__(self, vault: Vault) -> None:
        nested_entries = vault.get_setting("tags.vocabulary")
        section = vault.wiki_yaml.get("tags") or {}
        flat_entries = {key: value for key, value in section.items() if key not in _RESERVED_KEYS}
        self._has_flat_layout = bool(flat_entries) and not nested_entries
        self.aliases: dict[str, list[str]] = {}
        self.key_paths: dict[str, list[str]] = {}
        self._tags_by_name: dict[str, list[str]] = {}
        layouts = (["tags"], flat_entries), (["tags", "vocabulary"], nested_entries)
        for parent_keys, entries in layouts:
            for key, value in entries.items():
                if isinstance(value, dict) and value:
                    raise FormatError(
                        f"{vault.settings_file}: the tag {key} takes a list of aliases, "
                        "not a mapping"
                    )
                tag = key.lstrip("#")
                self.key_paths[tag] = [*parent_keys, key]
                self.register_tag(
                    tag, [alias.lstrip("#") for alias in frontmatter.coerce_list(value)]
                )

    def __bool__(self) -> bool:
        return bool(self.aliases)

    def register_tag(self, tag: str, aliases: Iterable[str]) -> None:
        """Add `tag` and `aliases` in memory only. A new tag's key follows the layout in use."""
        is_flat = self._has_flat_layout and tag not in _RESERVED_KEYS
        self.key_paths.setdefault(tag, ["tags", tag] if is_flat else ["tags", "vocabulary", tag])
        all_aliases = self.aliases.setdefault(tag, [])
        all_aliases += aliases
        for name in (tag, *all_aliases):
            tags = self._tags_by_name.setdefault(names.normalize_name(name), [])
            if names.normalize_name(tag) not in map(names.normalize_name, tags):
                tags.append(tag)

    def resolve_name(self, name: str) -> list[str]:
        """Return the tags that have `name` as their name or alias. More than one is a conflict."""
        return self._tags_by_name.get(names.normalize_name(name), [])

    def find_conflicts(self) -> list[TagCheck]:
        """Return a result for each name that resolves to more than one tag."""
        return [self.check_tag(name) for name, tags in self._tags_by_name.items() if len(tags) > 1]

    def check_tag(self, tag: str) -> TagCheck:
        """Classify `tag` as known, an alias, unknown or ambiguous."""
        prefix = tag
        while prefix and not self.resolve_name(prefix):
            prefix = prefix.rpartition("/")[0]
        if not prefix:
            if not self:
                return TagCheck(tag, KNOWN, tag, "")
            hint = f"use an existing tag, or run `awiki tag add {shlex.quote(tag)}`"
            return TagCheck(tag, UNKNOWN, tag, f"the tag {tag} is not in the vocabulary; {hint}")
        matches = self.resolve_name(prefix)
        if len(matches) > 1:
            message = f"the tag {prefix} resolves to {' and '.join(matches)}; keep one in wiki.yaml"
            return TagCheck(tag, CONFLICT, tag, message)
        canonical_tag = matches[0] + tag[len(prefix) :]
        if names.normalize_name(canonical_tag) == names.normalize_name(tag):
            return TagCheck(tag, KNOWN, canonical_tag, "")
        message = f"the tag {tag} is an alias of {canonical_tag}; run `awiki tag fix --write`"
        return TagCheck(tag, ALIAS, canonical_tag, message)

    def find_problems(self, tags: Iterable[str]) -> list[TagCheck]:
        """Return the results for the aliases, unknown tags and conflicts among `tags`."""
        return [check for check in map(self.check_tag, tags) if check.kind != KNOWN]

    def replace_aliases(self, note: Note) -> str:
        """Return the text of `note` with each alias in its tags property replaced by its tag.

        The body is unchanged. Raises FormatError if the other properties cannot be preserved.
        """
        if all(self.check_tag(tag).kind != ALIAS for tag in note.property_tags):
            return note.text
        property_name = "tags" if note.properties.get("tags") else "tag"
        value = note.properties[property_name]
        items_by_key: dict[str, object] = {}
        for item in value if isinstance(value, list) else note.property_tags:
            check = self.check_tag(frontmatter.coerce_text(item).lstrip("#"))
            new_item = check.canonical_tag if check.kind == ALIAS else item
            items_by_key.setdefault(
                names.normalize_name(check.canonical_tag) or repr(item), new_item
            )
        return frontmatter.update_properties(
            note.text, {property_name: list(items_by_key.values())}
        )


def validate_tags(
    vault: Vault, tags: str | Iterable[str], mode: str | None = None
) -> tuple[list[str], list[str]]:
    """Return `tags` as they are to be written, and warnings. `mode` overrides `tags.mode`.

    A tag that Obsidian rejects raises AwikiError. Unless the mode is `off`, an alias is replaced
    by its tag, and an unknown or ambiguous tag is a warning, or an error in `strict` mode.
    """
    try:
        mode = (
            settings.convert_setting("tags.mode", mode) if mode else vault.get_setting("tags.mode")
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    unique_tags = merge_tags([], normalize_tags(tags))
    if mode == "off":
        return unique_tags, []
    checks = list(map(TagVocabulary(vault).check_tag, unique_tags))
    problems = [check.message for check in checks if check.kind in (UNKNOWN, CONFLICT)]
    if problems and mode == "strict":
        raise AwikiError(f"tags.mode is strict, so nothing was written: {'. '.join(problems)}")
    alias_warnings = [
        f"the tag {check.tag} was written as {check.canonical_tag}"
        for check in checks
        if check.kind == ALIAS
    ]
    return merge_tags([], [check.canonical_tag for check in checks]), alias_warnings + problems


def split_tags(tags: str | Iterable[str]) -> list[str]:
    """Return `tags`, a comma-separated string or an iterable of tags, as a list."""
    return frontmatter.coerce_list(tags if isinstance(tags, str) else list(tags))


def normalize_tags(tags: str | Iterable[str]) -> list[str]:
    """Return `tags` without a leading `#` and with dashes for whitespace.

    Raises AwikiError for a tag that Obsidian rejects.
    """
    normalized_tags = [re.sub(r"\s+", "-", tag.lstrip("#")) for tag in split_tags(tags)]
    for tag in normalized_tags:
        if not is_valid_tag(tag):
            raise AwikiError(
                f"Obsidian does not accept the tag {tag!r}; "
                "use letters, digits, _, - and /, and not digits alone"
            )
    return normalized_tags


def is_valid_tag(tag: str) -> bool:
    """Return whether Obsidian parses `#` followed by `tag` as exactly that tag."""
    return Note("", f"#{tag}").tags == [tag]


def merge_tags(existing_tags: list[str], new_tags: list[str]) -> list[str]:
    """Concatenate the lists and drop case-insensitive duplicates, keeping the first spelling."""
    tags_by_key: dict[str, str] = {}
    for tag in (*existing_tags, *new_tags):
        tags_by_key.setdefault(names.normalize_name(tag), tag)
    return list(tags_by_key.values())
