"""Assigns each file to a store: a set of files with its own git history and remote."""

import os
import re
from functools import cached_property

from awiki.core import files, platform, templates
from awiki.core.errors import UsageError
from awiki.git import config
from awiki.git.config import commit_writes
from awiki.git.repository import Repository
from awiki.hosts import skill_copy
from awiki.index import catalog, database
from awiki.markdown import conflict_copies, names
from awiki.markdown.note import Note
from awiki.vault import archive, conversation_layout, layout, settings
from awiki.vault.vault import Vault

STORE_NAMES = ("pages", "conversations", "threads", "skills")
PAGES, CONVERSATIONS, THREADS, SKILLS = STORE_NAMES
PRIVATE, LOCAL = "private", "local"
_CHAT_PAGE = re.compile(conversation_layout.PAGE_SUFFIX_REGEX + "$")
_JUNK_FILE = re.compile(r"(?:^|/)(?:\.DS_Store|\.awiki-\w+\.tmp|\.[^/]*\.icloud)$")


class Store:
    """The store `name`. Its `vault` is the working tree, and `git` is its repository.

    Conversations and threads are nested: they share the working tree of the pages.
    """

    def __init__(self, vault: Vault, name: str = PAGES) -> None:
        if name not in STORE_NAMES:
            raise UsageError(f"there is no store {name!r}; choose among {', '.join(STORE_NAMES)}")
        self.name = name
        self.is_nested = name in (CONVERSATIONS, THREADS)
        # Reopened, because settings may have changed and a served vault hides conversations.
        root = skill_copy.get_custom_skill_directory() if name == SKILLS else vault.root
        self.vault = Vault(root, commit_hook=commit_writes)
        self.git = Repository(self.vault.root)
        if self.is_nested and self.git.exists:
            self.git = Repository(self.vault.root, self.git.get_git_path(f"awiki/{name}.git"))
        elif self.is_nested:
            self.git = Repository(self.vault.root, f"{self.git.git_dir}/awiki/{name}.git")

    @property
    def is_initialized(self) -> bool:
        return self.git.exists and (self.name == SKILLS or config.is_enabled(self.vault))

    def format_command(self, command_line: str) -> str:
        """Return `awiki COMMAND_LINE` with this store's `--store` option, quoted for a message."""
        command, _, arguments = command_line.partition(" ")
        option = "" if self.name == PAGES else f"--store {self.name}"
        return "`" + " ".join(filter(None, ("awiki", command, option, arguments))) + "`"

    def create_repository(self) -> None:
        """Create the repository if it is missing, and exclude machine-specific files from it."""
        if self.is_nested:
            config.require_enabled(self.vault)
        os.makedirs(self.vault.root, exist_ok=True)
        if not self.git.exists and self.is_nested:
            os.makedirs(self.git.git_dir, 0o700)
            # A distinct branch name keeps it apart from the pages on a shared remote.
            self.git.run_command("init", "--quiet", f"--initial-branch={self.name}")
        elif not self.git.exists:
            self.git.run_command("init", "--quiet")
        exclude_rules = templates.render_template("versions/exclude").encode()
        os.makedirs(self.git.get_git_path("info"), exist_ok=True)
        with open(self.git.get_git_path("info/exclude"), "a+b") as file:
            file.seek(0)
            if exclude_rules.partition(b"\n")[0] not in file.read():
                file.write(b"\n" + exclude_rules)

    def classify_path(self, path: str) -> str:
        """Return the name of the store that owns `path`, or PRIVATE or LOCAL if none may."""
        if self.name == SKILLS:
            return SKILLS
        key = names.normalize_name(path)
        if _JUNK_FILE.search(path) or key in self._report_keys:
            return LOCAL
        # `_private_keys` is read first, because its index query brings the policy up to date.
        if any(
            names.normalize_name(candidate) in self._private_keys
            or self.vault.policy.is_private_path(candidate)
            for candidate in (path, conflict_copies.get_original_path(path))
        ) or self._is_evicted_private_note(path):
            return PRIVATE
        for prefix, category in self._categories_by_prefix:
            if key.startswith(prefix):
                return category
        if key in self._session_keys or _CHAT_PAGE.search(key):
            return LOCAL if key.startswith(".") else CONVERSATIONS
        is_private = self._is_attachment(path) and key in self._privately_linked_keys
        return PRIVATE if is_private else PAGES

    def is_moved_to_private(self, path: str) -> bool:
        """Return whether `path` is missing and a private file has its name, as after a move."""
        has_private_name = os.path.basename(names.normalize_name(path)) in self._private_file_names
        return has_private_name and not os.path.lexists(f"{self.vault.root}/{path}")

    def _is_evicted_private_note(self, path: str) -> bool:
        """Return whether `path` is a private note that the index did not download, as git would."""
        absolute_path = f"{self.vault.root}/{path}"
        if not (names.is_note(path) and os.path.lexists(absolute_path)):
            return False
        if not platform.is_evicted(os.lstat(absolute_path)):
            return False
        content = files.read_bytes(absolute_path) or b""
        return Note(path, content.decode(errors="replace")).is_private

    def _is_attachment(self, path: str) -> bool:
        is_note_or_metadata = names.is_note(path) or path.endswith(".yaml") or "/." in f"/{path}"
        return not is_note_or_metadata and os.path.isfile(f"{self.vault.root}/{path}")

    @cached_property
    def _private_keys(self) -> set[str]:
        """The path keys of the private notes and of the archived files of their sources."""
        pages = [page for page in self._special_pages if page.base_kind == layout.PRIVATE]
        # The archive looks up only a page's first source, so each source is put first in turn.
        variants = [
            page.copy_with(sources=[source, *page.sources])
            for page in pages
            for source in page.sources
        ]
        source_paths = [
            path for page in variants for path in archive.list_source_files(self.vault, page)
        ]
        return set(map(names.normalize_name, [*(page.path for page in pages), *source_paths]))

    @cached_property
    def _privately_linked_keys(self) -> set[str]:
        """The path keys of the files that only private notes link to or embed."""
        from awiki.index.link_graph import LinkGraph

        backlinks = LinkGraph(self.vault).backlinks if self._private_keys else {}
        return {
            names.normalize_name(path)
            for path, sources in backlinks.items()
            if all(names.normalize_name(source) in self._private_keys for source in sources)
        }

    @cached_property
    def _private_file_names(self) -> set[str]:
        return set() if self.name == SKILLS else set(map(os.path.basename, self._private_keys))

    @cached_property
    def _report_keys(self) -> set[str]:
        """The path keys of lint and janitor reports: they are per machine and quote chats."""
        get_path_kind = layout.Layout(self.vault).classify_path
        paths = (page.path for page in self._special_pages if page.base_kind == layout.GENERATED)
        return {
            names.normalize_name(path) for path in paths if get_path_kind(path) != layout.GENERATED
        }

    @cached_property
    def _session_keys(self) -> set[str]:
        return {
            names.normalize_name(page.path)
            for page in self._special_pages
            if page.base_kind == layout.SESSION
        }

    @cached_property
    def _special_pages(self) -> list[catalog.Page]:
        """The private, session and generated pages."""
        where = catalog.PageFilter().require_values(
            "base_kind", [layout.PRIVATE, layout.SESSION, layout.GENERATED]
        )
        return database.query_index(self.vault, lambda db: catalog.list_pages(db, where))

    @cached_property
    def _categories_by_prefix(self) -> list[tuple[str, str]]:
        """The key prefix of each directory whose files all have one category, and that category."""
        categories = {layout.THREADS_DIRECTORY: THREADS, "incoming": PRIVATE}
        categories |= dict.fromkeys(("raw/sessions", ".awiki-filed"), CONVERSATIONS)
        # A conversations.topic other than the default also holds ordinary pages.
        topic = self.vault.get_setting("conversations.topic")
        if topic == settings.SETTINGS["conversations.topic"].default:
            categories[topic] = CONVERSATIONS
        return [
            (names.normalize_name(self.vault.get_managed_path(directory)) + "/", category)
            for directory, category in categories.items()
        ]
