"""Choosing the path of a new page: its topic directory, and a file name unique in the vault."""

import os
from itertools import count

from awiki.core.errors import AwikiError
from awiki.index import catalog, database
from awiki.markdown import names
from awiki.vault import layout, write_permissions
from awiki.vault.vault import Vault


def list_topics(vault: Vault) -> list[str]:
    """Return the topics that `vault` declares, which are none if it has no wiki.yaml."""
    return list(vault.get_setting("topics")) if vault.is_initialized else []


def resolve_topic(vault: Vault, topic: str | None) -> str:
    """Return `topic` as the vault spells it, or the default topic for None.

    Raises AwikiError unless it is a declared topic or an existing directory, and pages in it
    would be searchable.
    """
    default_topic = vault.get_setting("default_topic")
    declared_topics: list[str] = vault.get_setting("topics") or [default_topic]
    if not topic:
        is_default_declared = names.normalize_name(default_topic) in map(
            names.normalize_name, declared_topics
        )
        topic = default_topic if is_default_declared else declared_topics[0]
    requested = topic.strip().rstrip("/")
    matches = (
        name
        for name in declared_topics
        if names.normalize_name(name) == names.normalize_name(requested)
    )
    resolved = next(matches, requested)
    if not vault.policy.is_in_scope(vault.get_managed_path(f"{resolved}/_")):
        raise vault.policy.create_scope_error()
    directory = vault.resolve_path(vault.get_managed_path(resolved))
    is_known = resolved in declared_topics or (
        vault.policy.is_in_scope(vault.get_relative_path(f"{directory}/_"))
        and os.path.isdir(directory)
    )
    if not is_known or any(segment[:1] in ("", ".") for segment in resolved.split("/")):
        raise AwikiError(
            f"there is no topic {topic!r}; use {', '.join(declared_topics)}, "
            "or add it to `topics` in wiki.yaml"
        )
    if (
        layout.Layout(vault).classify_path(vault.get_relative_path(f"{directory}/page.md"))
        != layout.NOTE
    ):
        raise AwikiError(f"pages in {resolved} could not be searched; choose another topic")
    return resolved


def get_output_directory(vault: Vault, name: str) -> str:
    """Return the managed directory `name`. A token with topics has one in its first topic."""
    if vault.policy.is_in_scope(vault.get_managed_path(f"{name}/_")):
        return vault.get_managed_path(name)
    return vault.get_managed_path(f"{vault.get_setting('topics')[0]}/{name}")


class PathAllocator:
    """Allocates paths whose file names are unique in the whole vault.

    A duplicate file name would make links by that name ambiguous, and could redirect existing
    links. For a token with topics, only the names in those count. Use it inside a
    `Transaction`, whose lock keeps other writers from taking the names.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._used_names = database.query_index(vault, catalog.get_file_name_keys)
        self._counters: dict[str, count[int]] = {}

    def allocate_path(self, directory: str, name: str, extension: str = ".md") -> str:
        """Reserve and return `directory/name.md`, or `name-2.md` and so on if that is in use."""
        counter = self._counters.setdefault(names.normalize_name(name + extension), count(1))
        candidates = (
            f"{name}{f'-{number}' if number > 1 else ''}{extension}" for number in counter
        )
        file_name = next(
            candidate
            for candidate in candidates
            if names.normalize_name(candidate) not in self._used_names
            and not (
                self._vault.policy.has_write_limits
                and write_permissions.is_instruction_file_name(candidate)
            )
        )
        self._used_names.add(names.normalize_name(file_name))
        return f"{directory}/{file_name}"

    def allocate_page_path(self, topic: str, title: str) -> str:
        """Reserve a path in `topic` for the page `title`, named by the `filenames` setting."""
        uses_titles = self._vault.get_setting("filenames") == "title"
        name = names.make_file_name(title) if uses_titles else names.make_slug(title)
        return self.allocate_path(self._vault.get_managed_path(topic), name)
