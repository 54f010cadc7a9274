"""Purging a page: erasing it from every location where awiki has stored its text."""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError, FormatError
from awiki.curation import worker_state
from awiki.git import stores
from awiki.git.history_rewrite import UnpushedHistory
from awiki.index import catalog, database, privacy_tracker
from awiki.index.catalog import Page
from awiki.markdown import conflict_copies, escape, frontmatter, links, names
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import index_page, linker
from awiki.search import trace_log, usage_report
from awiki.vault import archive, journal, layout, privacy_markers, registry, relocation, trash
from awiki.vault.privacy_markers import SOURCES_MARKER
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

# A shorter line, such as `## Notes`, is too common to identify a page.
_MIN_DISTINCTIVE_LINE_BYTES = 16
# A line that this many other notes contain is boilerplate, and does not identify a page.
_MIN_BOILERPLATE_NOTE_COUNT = 2
_IDENTITY_PROPERTIES = ("title", "created")


class PurgePlan:
    """The plan for purging the file at `path` in `transaction`. Only `execute_plan` writes.

    `removed_paths` lists the vault files to delete, and `warnings` the copies that will remain.
    """

    def __init__(self, transaction: Transaction, path: str) -> None:
        self._transaction, self._vault = transaction, transaction.vault
        self.warnings: list[str] = []
        content = transaction.read_bytes(path) or b""
        text = content.decode(errors="replace")
        note = Note(path, text if names.is_note(path) else "")
        self.removed_paths = list(dict.fromkeys([path, *self._find_source_files(note)]))
        self._digest = journal.compute_digest(content)
        lines = _get_distinctive_lines(content)
        self._boilerplate_lines = self._find_boilerplate_lines(lines)
        self._distinctive_lines = lines - self._boilerplate_lines
        # The journal scan adds the page's former paths, and the entries that moved it to a trash.
        self._known_paths = set(self.removed_paths)
        self._deletion_entries: list[journal.JournalEntry] = []
        self._note = note
        self._histories = self._open_histories()
        self._known_paths |= self._find_former_paths()
        self._journal_entry_paths = self._scan_journal() + self._scan_orphaned_journals()
        self.removed_paths += self._find_trash_copies()
        if any(history.has_retained_copy(self._known_paths) for history in self._histories):
            self.warnings.append("git's history keeps what was pushed, tagged or stashed")
        elif not self._histories and os.path.exists(os.path.join(self._vault.root, ".git")):
            self.warnings.append("git's history keeps whatever was committed")
        self.warnings += [
            f"{copy} stays, because it is in another git worktree"
            for history in self._histories
            for copy in history.list_worktree_copies(self._known_paths)
        ]

    def _find_boilerplate_lines(self, lines: set[bytes]) -> set[bytes]:
        """Return those of `lines` that are in a template, or in several notes that remain.

        Without this, a deleted note from the same template would count as a copy of the page.
        """
        vault_layout, note_counts = layout.Layout(self._vault), Counter[bytes]()
        for path in database.query_index(self._vault, catalog.list_files) if lines else ():
            if names.is_note(path) and path not in self.removed_paths:
                content = files.read_bytes(f"{self._vault.root}/{path}") or b""
                shared_lines = lines.intersection(map(bytes.strip, content.splitlines()))
                if shared_lines and vault_layout.classify_path(path) == layout.TEMPLATE:
                    note_counts.update(dict.fromkeys(shared_lines, _MIN_BOILERPLATE_NOTE_COUNT))
                elif not conflict_copies.is_conflict_copy(path):
                    note_counts.update(shared_lines)
        return {line for line, count in note_counts.items() if count >= _MIN_BOILERPLATE_NOTE_COUNT}

    def _open_histories(self) -> list[UnpushedHistory]:
        """Return the unpushed history of each of the vault's stores in which awiki commits."""
        store_names = (name for name in stores.STORE_NAMES if name != stores.SKILLS)
        vault_stores = (stores.Store(self._vault, name) for name in store_names)
        return [UnpushedHistory(store.git) for store in vault_stores if store.is_initialized]

    def _find_former_paths(self) -> set[str]:
        """Return the paths that the page had before it was renamed outside awiki.

        Such a path is missing although no operation removed it, and contained a version of the
        page or is named after its title.
        """
        removed_paths: set[str] = set()
        former_paths: set[str] = set()
        title_slug = names.make_slug(self._note.title)
        for entry_path, header in journal.iter_entry_headers(self._vault):
            removed_paths.update(step.path for step in header.steps if step.after is None)
            missing_paths = {
                step.path
                for step in header.steps
                if names.is_note(step.path)
                and step.path not in removed_paths
                and not os.path.lexists(f"{self._vault.root}/{step.path}")
            }
            with suppress(FormatError):
                former_paths.update(
                    step.path
                    for step in (journal.load_entry(entry_path).steps if missing_paths else ())
                    if step.path in missing_paths
                    and (
                        names.make_slug(names.get_stem(step.path)) == title_slug
                        or self._is_version(step.before)
                    )
                )
        for history in self._histories:
            versions = history.iter_missing_notes()
            former_paths.update(path for path, content in versions if self._is_version(content))
        return former_paths

    def _is_version(self, content: bytes | None) -> bool:
        """Return whether `content` is a copy of the page, or has its title and creation date."""
        if not content:
            return False
        other = Note("", content.decode(errors="replace"))
        identity = [self._note.get_property_text(name) for name in _IDENTITY_PROPERTIES]
        other_identity = [other.get_property_text(name) for name in _IDENTITY_PROPERTIES]
        return (all(identity) and identity == other_identity) or self._is_copy(content)

    def _scan_orphaned_journals(self) -> list[str]:
        """Return the entries with a version of the page in the journals of vanished vaults.

        A vault that was copied and later deleted leaves one; so does one that moved under 0.1.0.
        The search traces beside such a journal are included.
        """
        entry_paths = []
        trace_file_name = os.path.basename(trace_log.get_log_path(self._vault))
        for state_directory in relocation.list_orphaned_states(self._vault):
            for entry_path in journal.list_entry_paths(self._vault, state_directory):
                with suppress(FormatError):
                    steps = journal.load_entry(entry_path).steps
                    if any(
                        step.path in self._known_paths and self._is_version(step.before)
                        for step in steps
                    ):
                        entry_paths += [entry_path, f"{state_directory}/{trace_file_name}"]
        return list(filter(os.path.exists, dict.fromkeys(entry_paths)))

    def _find_source_files(self, note: Note) -> list[str]:
        """Return the archived files of the source of `note`, or of `note` if it is a raw file.

        A source that `note` only cites is kept if another page was rendered from it.
        """
        is_source = names.is_within(note.path, self._vault.get_managed_path("raw"))
        if is_source:
            note = Note("", frontmatter.compose_note({"sources": [note.path]}, ""))
        raw_path = archive.find_raw_path(self._vault, note)
        if not raw_path:
            return []
        citing_pages = database.query_index(
            self._vault, lambda db: catalog.list_citing_pages(db, raw_path)
        )
        # The index has no properties of a private page, so it may have been rendered from the file.
        has_other_rendered_page = any(
            page.kind == layout.PRIVATE or _is_rendered(page)
            for page in citing_pages
            if page.path not in (note.path, self._vault.get_managed_path(SOURCES_MARKER))
        )
        if has_other_rendered_page and not _is_rendered(note):
            if is_source:
                raise AwikiError(f"a page was made from {raw_path}; purge the page to remove both")
            self.warnings.append(f"{raw_path} stays, because another page was made from it")
            return []
        return archive.list_source_files(self._vault, note)

    def _has_page_text(self, content: bytes | None) -> bool:
        """Return whether `content` shares a distinctive line with the page."""
        lines = map(bytes.strip, (content or b"").splitlines())
        return not self._distinctive_lines.isdisjoint(lines)

    def _scan_journal(self) -> list[str]:
        """Return the paths of the journal entries that contain or name the page, or are corrupt.

        Entries are also matched by content, because the page may have been renamed in Obsidian.
        """
        entry_paths = []
        page_name = names.get_stem(self.removed_paths[0]).encode()
        index_path = index_page.get_index_page_path(self._vault)
        for entry_path in journal.list_entry_paths(self._vault):
            try:
                entry = journal.load_entry(entry_path)
            except FormatError:
                entry_paths.append(entry_path)
                continue
            steps = entry.steps
            page_steps = [
                step
                for step in steps
                if step.path in self._known_paths or step.after == self._digest
            ]
            former_paths = {step.path for step in page_steps}
            creates_page = any(step.before is None for step in page_steps)
            if entry.action in ("rename", "undo") and creates_page:
                former_paths.update(step.path for step in steps if step.after is None)
            is_in_index_page = any(
                page_name in (step.before or b"") for step in steps if step.path == index_path
            )
            if (
                page_steps
                or is_in_index_page
                or any(self._has_page_text(step.before) for step in steps)
            ):
                entry_paths.append(entry_path)
                if entry.action == "delete" and any(self._is_copy(step.before) for step in steps):
                    self._deletion_entries.append(entry)
                    former_paths.update(step.path for step in steps)
            self._known_paths.update(
                path for path in former_paths if not os.path.exists(f"{self._vault.root}/{path}")
            )
        return entry_paths

    def _is_copy(self, content: bytes | None) -> bool:
        """Return whether `content` equals the page, or most of its distinctive lines are in it."""
        lines = _get_distinctive_lines(content) - self._boilerplate_lines
        shared_count = len(lines & self._distinctive_lines)
        return journal.compute_digest(content) == self._digest or 2 * shared_count > len(lines)

    def _find_trash_copies(self) -> list[str]:
        """Return the page's copies in the vault's trash, where a number may follow the name."""
        directory = os.path.join(self._vault.root, trash.TRASH_DIRECTORY)
        stems = tuple(archive.get_stem(path) for path in self._known_paths)
        paths = sorted(
            f"{trash.TRASH_DIRECTORY}/{entry.name}"
            for entry in (os.scandir(directory) if os.path.isdir(directory) else ())
            if entry.is_file(follow_symlinks=False) and entry.name.startswith(stems)
        )
        return [path for path in paths if self._is_copy(self._transaction.read_bytes(path))]

    def execute_plan(self) -> None:
        """Erase the copies now, and the page when the transaction is applied.

        The page is deleted last, so that a killed purge can be run again.
        """
        for entry in self._deletion_entries:
            journal.remove_trash_copies(entry)
        for entry_path in self._journal_entry_paths:
            os.unlink(entry_path)
        filters: dict[str, Callable[[bytes], bytes]] = {
            self._vault.get_managed_path("log.md"): self._remove_log_lines,
            index_page.get_index_page_path(self._vault): partial(
                self._remove_index_page_lines, linker.build_resolver(self._vault)
            ),
        }
        filters = {path: filters[path] for path in filters.keys() - self.removed_paths}
        for history in self._histories:
            if history.erase_paths(self._known_paths.union(self.removed_paths), filters):
                history.prune_objects()
        for path, remove_lines in filters.items():
            if content := self._transaction.read_bytes(path):
                self._transaction.write_file(path, remove_lines(content))
        privacy_markers.remove_sources(self._transaction, self.removed_paths)
        worker_state.purge_worker_state(self._vault, sorted(self._known_paths))
        clear_derived_data(self._vault)
        for path in self.removed_paths:
            self._transaction.delete_file(path)
        self._transaction.append_log("a page and its copies")

    def finish_purge(self) -> None:
        """Erase what can be erased only after the transaction was applied and committed."""
        # Until the file was deleted, a concurrent search could reindex it.
        clear_derived_data(self._vault)

    def _remove_log_lines(self, content: bytes) -> bytes:
        patterns = [escape.format_code_span(path) for path in self._known_paths]
        patterns += [f" {path}" for path in self._known_paths]
        return _remove_lines_containing(content, patterns)

    def _remove_index_page_lines(self, resolver: LinkResolver, content: bytes) -> bytes:
        index_path = index_page.get_index_page_path(self._vault)
        # The page's former paths no longer exist, so `resolver` does not find them.
        former_resolver = LinkResolver(self._known_paths)
        patterns = [
            link.source_text
            for link in links.parse_links(index_path, content.decode(errors="replace"))
            if former_resolver.resolve_target(link.target, index_path)
            and resolver.resolve_target(link.target, index_path) in (None, *self._known_paths)
        ]
        patterns += [f"({path})" for path in self._known_paths]
        return _remove_lines_containing(content, patterns)


def _get_distinctive_lines(content: bytes | None) -> set[bytes]:
    """Return the stripped body lines of `content` that are long enough to identify a page."""
    body = Note("", (content or b"").decode(errors="replace")).body
    lines = (line.strip() for line in body.encode().splitlines())
    return {line for line in lines if len(line) >= _MIN_DISTINCTIVE_LINE_BYTES}


def _is_rendered(page: Note | Page) -> bool:
    return "render_hash" in page.properties or page.properties.get("type") == "conversation"


def _remove_lines_containing(content: bytes, substrings: list[str]) -> bytes:
    encoded = [substring.encode() for substring in substrings]
    lines = content.splitlines(keepends=True)
    return b"".join(line for line in lines if not any(substring in line for substring in encoded))


def _delete_orphaned_caches(vault: Vault) -> None:
    """Delete the caches of vaults that are not known to exist; one may be a former path's."""
    orphaned_states = relocation.list_orphaned_states(vault)
    live_keys = {
        os.path.basename(directory)
        for directory in relocation.list_sibling_directories(vault.state_dir)
        if directory not in orphaned_states
    }
    live_keys.update(
        os.path.basename(app_directories.get_vault_cache_directory(os.path.realpath(config.path)))
        for config in registry.list_configured_vaults()
        if os.path.isdir(config.path)
    )
    for directory in relocation.list_sibling_directories(vault.cache_dir):
        if os.path.basename(directory) not in live_keys and not os.path.islink(directory):
            shutil.rmtree(directory)


def clear_derived_data(vault: Vault) -> None:
    """Clear the search traces, the usage records of deleted pages, the index and the caches."""
    # The whole trace log is deleted, because a query may quote the page without naming it.
    with suppress(FileNotFoundError):
        os.unlink(trace_log.get_log_path(vault))
    usage_report.prune_reads(vault)
    privacy_tracker.prune_deleted_files(vault)
    database.clear_index(vault)
    if vault.policy.hides_conversations:
        # The cache directory of a served vault is inside its owner's, so clear the owner's.
        database.clear_index(vault := type(vault)(vault.root))
    _delete_orphaned_caches(vault)
    for entry in os.scandir(vault.cache_dir):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path)
        # Other processes may have the emptied index and the lock files open.
        elif entry.name != "index.sqlite" and not entry.name.endswith(".lock"):
            os.unlink(entry.path)
