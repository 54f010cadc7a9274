"""The rules that decide which files of a vault a caller may read and change."""

import os
import re
from functools import cached_property

from awiki.core import files
from awiki.core.errors import ForbiddenError, FormatError
from awiki.markdown import conflict_copies, names
from awiki.vault import conversation_layout, settings
from awiki.vault.privacy_state import PrivacyState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.markdown.note import Note
    from awiki.vault.topic_scope import TopicScope
    from awiki.vault.vault import Vault

# The file name of a conversation page, which is derived from the conversation's title.
CONVERSATION_FILE_PATTERN = r"[^\s`'\"/]*" + conversation_layout.PAGE_SUFFIX_REGEX
# A note of this name makes its directory private. No title has it as its slug.
DIRECTORY_MARKER = "_awiki-private.md"
# Reports quote conversations, so they are hidden together with them.
_CONVERSATION_TYPES = ("conversation", "lint-report", "janitor-report")


class AccessPolicy:
    """The permissions of one caller in one vault. Immutable; available as `Vault.policy`.

    `caller` is the name of the token behind a server request, or "" for the vault's owner.
    `hides_conversations` makes conversations private; such a policy has its own index.
    `is_admin` says that the token has the admin role. With a `topic_scope`, no file outside it
    exists for the caller; such a policy has its own index too.

    A note can also be private because of its properties or of a page that cites it, which only
    the index records. For an arbitrary path, use `awiki.index.visibility`.
    """

    caller: str
    hides_conversations: bool
    is_admin: bool
    topic_scope: TopicScope | None
    _vault: Vault

    def __init__(
        self,
        vault: Vault,
        caller: str,
        hides_conversations: bool,
        is_admin: bool,
        topic_scope: TopicScope | None,
    ) -> None:
        self.__dict__.update(
            _vault=vault,
            caller=caller,
            hides_conversations=hides_conversations,
            is_admin=is_admin,
            topic_scope=topic_scope,
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set AccessPolicy.{name}; open the vault with another policy")

    @property
    def is_remote(self) -> bool:
        """Whether the caller is a client of a server and not the vault's owner."""
        return bool(self.caller)

    @property
    def sql_predicate(self) -> str:
        """The SQL condition that selects the readable rows of the index's `pages` table.

        Every row of the full-text tables satisfies it, since private notes have no rows there.
        """
        return "pages.kind != 'private'"

    def is_in_scope(self, path: str) -> bool:
        """Return whether a file at `path` would exist for the caller, even as a private one."""
        return not self.topic_scope or self.topic_scope.has_file(path)

    def can_read(self, path: str) -> bool:
        """Return whether the caller may read `path`, judged by the vault-relative path alone."""
        return not (
            is_dot_path(path)
            or not self.is_in_scope(path)
            or self.is_private_path(path)
            or (self.is_remote and self._is_owner_only(path))
            or (self.hides_conversations and self._is_missing_conversation(path))
        )

    @property
    def has_write_limits(self) -> bool:
        """Whether the caller is a token below the admin role."""
        return self.is_remote and not self.is_admin

    def require_writable(self, path: str) -> None:
        """Raise ForbiddenError unless the caller may create, change or delete `path`."""
        if self.has_write_limits:
            from awiki.vault import write_permissions

            write_permissions.require_in_scope(self._vault, path)
            if write_permissions.is_protected_path(self._vault, path):
                name = path if self.can_read(path) else "a protected file"
                raise ForbiddenError(f"changing {name} needs the role admin")

    def require_move_destination(self, path: str) -> None:
        """Raise ForbiddenError unless the caller may move a page to `path`.

        Only the directory is examined, so the error does not reveal whether `path` exists.
        """
        if self.topic_scope and self.topic_scope.is_raw_path(path):
            raise self.create_scope_error()
        self.require_writable(path)
        if self.has_write_limits and self.is_private_path(f"{os.path.dirname(path)}/_".lstrip("/")):
            raise ForbiddenError(f"moving a page to {path} needs the role admin")

    def create_scope_error(self) -> ForbiddenError:
        """Return the error for an access outside `topic_scope`. It names nothing there."""
        topics = ", ".join(self.topic_scope.topics if self.topic_scope else ())
        return ForbiddenError(f"the token {self.caller} is limited to the topics {topics}")

    def is_private_path(self, path: str) -> bool:
        """Return whether any file at `path` is private, whatever it contains."""
        key = f"{names.normalize_name(path)}/"
        return key.startswith(self._private_prefixes) or self._has_marked_ancestor(
            path.rpartition("/")[0]
        )

    def is_private_directory(self, path: str) -> bool:
        """Return whether the directory `path` is private to every caller. "" is the root."""
        directories = (*self.private_directories, *self.state.moved_directories)
        return self._has_marked_ancestor(path) or any(
            names.is_within(path, directory) for directory in directories
        )

    def has_marker(self, directory: str) -> bool:
        """Return whether `directory` itself contains a marker note, even an evicted one."""
        return any(
            os.path.lexists(os.path.join(self._vault.root, directory.lstrip("/"), name))
            for name in (DIRECTORY_MARKER, f".{DIRECTORY_MARKER}.icloud")
        )

    def _has_marked_ancestor(self, directory: str) -> bool:
        """Return whether `directory` or a directory above it contains a marker note."""
        cache, unknown_directories = self._marked_by_directory, []
        while directory not in cache:
            unknown_directories.append(directory)
            if not directory:
                break
            directory = directory.rpartition("/")[0]
        is_marked = cache.get(directory, False)
        for path in reversed(unknown_directories):
            is_marked = cache[path] = is_marked or self.has_marker(path)
        return is_marked

    @cached_property
    def _marked_by_directory(self) -> dict[str, bool]:
        return {}

    @cached_property
    def state(self) -> PrivacyState:
        """What this machine has observed to be private. Only the index update changes it."""
        return PrivacyState(self._vault)

    def reload_state(self) -> None:
        """Discard what was read from marker notes and from the stored `state`."""
        for name in ("state", "_marked_by_directory"):
            self.__dict__.pop(name, None)
        self.clear_path_cache()

    def clear_path_cache(self) -> None:
        """Apply a change of `state` to later calls."""
        self.__dict__.pop("_private_prefixes", None)

    def is_private_note(self, note: Note) -> bool:
        """Return whether `note` is private because of its own path or properties."""
        return (
            note.is_private
            or self.is_private_path(note.path)
            or (self.hides_conversations and note.get_property_text("type") in _CONVERSATION_TYPES)
        )

    @cached_property
    def private_directories(self) -> list[str]:
        """The `private_folders` setting, joined with that of each conflict copy of wiki.yaml.

        Without the key, its last known value applies. Raises FormatError for a misspelled key or
        an empty wiki.yaml, because ignoring either would expose the directories. It is validated
        on first use, so that `config set` can still correct it.
        """
        vault = self._vault
        if vault.is_initialized and not vault.wiki_yaml:
            raise FormatError(
                f"{vault.settings_file} is empty, so the private directories are unknown; restore "
                "it, or list them with `awiki config set private_folders '[A, B]'`"
            )
        for key in vault.wiki_yaml.keys() - {"private_folders"}:
            if key.lower().startswith("private"):
                raise FormatError(
                    f"{vault.settings_file}: unknown setting {key}; write private_folders"
                )
        directories: list[str] = (
            vault.get_setting("private_folders")
            if "private_folders" in vault.wiki_yaml
            else self.state.listed_directories
        )
        return list(dict.fromkeys([*directories, *self._read_conflicting_settings()]))

    def _read_conflicting_settings(self) -> list[str]:
        """Return the `private_folders` of files such as `wiki 2.yaml` and `wiki (copy).yaml`.

        Raises FormatError if iCloud has evicted wiki.yaml or one of them.
        """
        root, directories = self._vault.root, []
        file_names = os.listdir(root) if os.path.isdir(root) else []
        for name in sorted(name for name in file_names if name.startswith(("wiki", ".wiki"))):
            if name.endswith(".yaml.icloud") and name[1:-7] not in file_names:
                raise FormatError(
                    f"iCloud has not downloaded {root}/{name[1:-7]}, so the private directories "
                    "are unknown; in Finder, choose Keep Downloaded for the vault"
                )
            path = os.path.join(root, name)
            is_copy = name.endswith(".yaml") and name[4] in " -_.([" and name != settings.WIKI_FILE
            if is_copy and os.path.isfile(path) and b"private_" in (files.read_bytes(path) or b""):
                mapping = settings.load_settings_file(path) or {}
                directories += settings.get_setting(mapping, "private_folders", path)
        return directories

    @cached_property
    def _private_prefixes(self) -> tuple[str, ...]:
        """The key of each private directory or file, followed by `/`."""
        state = self.state
        directories = [*self.private_directories, *state.moved_directories, *state.conflicted_notes]
        directories += (path for paths in state.orphaned_sources.values() for path in paths)
        if self.topic_scope:
            directories += self.topic_scope.private_paths
        if self.hides_conversations:
            directories += map(self._vault.get_managed_path, ("incoming", "raw/sessions"))
        keys = (
            names.normalize_name(directory).removeprefix("./").strip("/")
            for directory in directories
        )
        return tuple("" if key in ("", ".") else f"{key}/" for key in keys)

    def _is_owner_only(self, path: str) -> bool:
        """Return whether `path` holds settings, server paths or the names of private notes."""
        key = names.normalize_name(conflict_copies.get_original_path(path))
        log_key = names.normalize_name(self._vault.get_managed_path("log.md"))
        return key in (settings.WIKI_FILE, log_key) or key.endswith(".meta.yaml")

    @cached_property
    def _conversations_directory(self) -> str:
        return self._vault.get_managed_path(self._vault.get_setting("conversations.topic"))

    def _is_missing_conversation(self, path: str) -> bool:
        """Return whether `path` does not exist and probably named a conversation page."""
        is_conversation_path = names.is_within(path, self._conversations_directory) or bool(
            re.search(CONVERSATION_FILE_PATTERN, path)
        )
        return is_conversation_path and not os.path.exists(os.path.join(self._vault.root, path))


def is_dot_path(path: str) -> bool:
    """Return whether any component of `path` starts with a dot."""
    return "/." in f"/{path}"
