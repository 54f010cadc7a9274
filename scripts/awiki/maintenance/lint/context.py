"""The view of the vault that lint rules share. Each attribute is loaded on first use."""

from functools import cached_property

from awiki.index import catalog, database, entries, visibility
from awiki.index.link_graph import LinkGraph
from awiki.index.link_table import LinkTable
from awiki.maintenance.lint.link_summary import LinkSummary, summarize_links
from awiki.maintenance.lint.link_targets import LinkTargetFinder
from awiki.maintenance.lint.note_facts import NoteFacts, collect_note_facts
from awiki.markdown import names
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import index_page
from awiki.vault import layout
from awiki.vault.vault import Vault

BROKEN_PROPERTIES_PREFIX = "broken properties"
_UNCHECKED_KINDS = (layout.GENERATED, layout.TEMPLATE, layout.EXCLUDED)


def _build_prefixes(directories: list[str]) -> tuple[str, ...]:
    return tuple(map(names.build_directory_prefix, directories))


def _has_prefix(path: str, prefixes: tuple[str, ...]) -> bool:
    """Return `names.is_within` for `path` and any of the directories that have `prefixes`."""
    return f"{names.normalize_name(path)}/".startswith(prefixes)


class LintContext:
    """The input of the lint rules. `scope_paths` limits them to some files and directories.

    The owner's private notes are in scope. For a remote caller, only readable files are.
    """

    def __init__(self, vault: Vault, scope_paths: list[str]) -> None:
        self.vault = vault
        self._scope_paths = scope_paths
        self._layout = layout.Layout(vault)
        self._scope_prefixes = _build_prefixes(scope_paths or [""])
        self._ignored_prefixes = _build_prefixes(vault.get_setting("lint.ignore_folders"))
        self._conversation_prefixes = _build_prefixes(
            [vault.get_managed_path(vault.get_setting("conversations.topic"))]
        )
        pages, files = database.query_index(
            vault, lambda db: (catalog.list_pages(db), catalog.list_files(db))
        )
        self.pages = {page.path: page for page in pages}
        # A note's path is one string in every collection.
        self.files = [page.path if (page := self.pages.get(path)) else path for path in files]
        raw_prefix = names.normalize_name(vault.get_managed_path("raw/"))
        self._raw_paths = {
            path for path in self.files if names.normalize_name(path).startswith(raw_prefix)
        }

    @cached_property
    def link_graph(self) -> LinkGraph:
        return LinkGraph(self.vault)

    @cached_property
    def resolver(self) -> LinkResolver:
        return LinkResolver(self.files)

    @cached_property
    def links(self) -> LinkSummary:
        def counts_as_backlink(path: str) -> bool:
            is_generated = self.get_kind(path) in (layout.GENERATED, layout.TEMPLATE)
            return not (is_generated or self.is_raw(path))

        index_path = index_page.get_index_page_path(self.vault)
        return LinkTable(self.vault).reduce_all_links(
            lambda links: summarize_links(links, self.resolver, index_path, counts_as_backlink)
        )

    @cached_property
    def note_facts(self) -> dict[str, NoteFacts]:
        return collect_note_facts(self.vault)

    @cached_property
    def targets(self) -> LinkTargetFinder:
        """The files that a broken link may have been meant for."""
        pages = [page for page in self.pages.values() if self.is_page(page.path)]
        return LinkTargetFinder(pages, [path for path in self.files if self._can_suggest(path)])

    @cached_property
    def checked_paths(self) -> list[str]:
        """Every file that a finding may be about, sources and attachments included."""
        paths = [path for path in self.files if self.get_kind(path) not in _UNCHECKED_KINDS]
        is_limited = self._scope_paths or self._ignored_prefixes or self.vault.policy.is_remote
        return list(filter(self.is_in_scope, paths)) if is_limited else paths

    @cached_property
    def checked_notes(self) -> list[tuple[catalog.Page, NoteFacts]]:
        """The notes in `checked_paths`, except for sources and notes deleted in the meantime."""
        paths = (
            path for path in self.checked_paths if path in self.pages and path in self.note_facts
        )
        return [
            (self.pages[path], self.note_facts[path]) for path in paths if not self.is_raw(path)
        ]

    @cached_property
    def file_set(self) -> set[str]:
        """`files` as a set."""
        return set(self.files)

    @cached_property
    def _unreadable_attachments(self) -> set[str]:
        """The files in `raw/` that have no row in `pages` and that the caller may not read."""
        has_private_citers = any(
            page.kind == layout.PRIVATE and page.sources for page in self.pages.values()
        )
        if not has_private_citers:
            return set()
        paths = self._raw_paths - self.pages.keys()
        return paths - visibility.filter_readable(self.vault, paths)

    def is_in_scope(self, path: str) -> bool:
        """Return whether findings about `path` should be reported."""
        if self.vault.policy.is_remote and not self.can_read(path):
            return False
        return _has_prefix(path, self._scope_prefixes) and not self.is_ignored(path)

    def is_ignored(self, path: str) -> bool:
        """Return whether `path` is under one of `lint.ignore_folders`."""
        return bool(self._ignored_prefixes) and _has_prefix(path, self._ignored_prefixes)

    def get_kind(self, path: str) -> str:
        page = self.pages.get(path)
        return page.kind if page else self._layout.classify_path(path)

    def is_raw(self, path: str) -> bool:
        return path in self._raw_paths

    def is_page(self, path: str) -> bool:
        """Return whether `path` is a written page or a conversation page, and not private."""
        return self.get_kind(path) in (layout.NOTE, layout.SESSION) and not self.is_raw(path)

    def can_read(self, path: str) -> bool:
        """Return `visibility.can_read` for `path`, from the data that is already loaded."""
        return (
            self.get_kind(path) != layout.PRIVATE
            and self.vault.policy.can_read(path)
            and path not in self._unreadable_attachments
        )

    def is_conversation(self, page: catalog.Page) -> bool:
        return page.base_kind == layout.SESSION or _has_prefix(
            page.path, self._conversation_prefixes
        )

    def has_read_error(self, path: str) -> bool:
        """Return whether the text of `path` is unavailable, as when iCloud has evicted it."""
        page = self.pages.get(path)
        return not page or bool(
            page.problem and not page.problem.startswith(BROKEN_PROPERTIES_PREFIX)
        )

    def load_note(self, path: str) -> Note:
        return entries.load_note(self.vault.root, path)[0]

    def _can_suggest(self, path: str) -> bool:
        return self.get_kind(path) not in (layout.PRIVATE, layout.TEMPLATE) and not self.is_raw(
            path
        )
