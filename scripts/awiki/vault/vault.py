"""An open vault: its settings, its access policy and the check that paths stay inside it."""

import os

from awiki.core import app_directories, platform
from awiki.core.errors import AwikiError, FormatError
from awiki.vault import obsidian, settings
from awiki.vault.access_policy import AccessPolicy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from awiki.vault.topic_scope import TopicScope

ADOPTED_DIRECTORY = "awiki"

# Called as `hook(vault, action, paths, apply)` under the write lock. It must call `apply()`
# exactly once, which writes `paths`, and may then record them in version control.
type CommitHook = Callable[[Vault, str, list[str], Callable[[], None]], None]


class Vault:
    """A directory of Markdown files, with the settings that it had when it was opened.

    A directory without wiki.yaml is treated as an adopted vault. `caller`, `hides_conversations`,
    `is_admin` and `topic_scope` define `policy`; see `AccessPolicy`. Every `Transaction` on it
    writes its files through `commit_hook`, if there is one.
    """

    def __init__(
        self,
        root: str,
        *,
        caller: str = "",
        hides_conversations: bool = False,
        is_admin: bool = False,
        topic_scope: TopicScope | None = None,
        commit_hook: CommitHook | None = None,
    ) -> None:
        self.root = os.path.realpath(root)
        self.commit_hook = commit_hook
        self.settings_file = os.path.join(self.root, settings.WIKI_FILE)
        self._policy = AccessPolicy(self, caller, hides_conversations, is_admin, topic_scope)
        self.apply_settings(settings.load_settings_file(self.settings_file))
        key = app_directories.hash_path(self.root)
        self.cache_dir = app_directories.get_vault_cache_directory(self.root)
        if hides_conversations:
            self.cache_dir = os.path.join(self.cache_dir, "served")
        if topic_scope:
            scope_key = app_directories.hash_path(repr(topic_scope.topics))
            self.cache_dir = os.path.join(self.cache_dir, f"topics-{scope_key}")
        self.state_dir = os.path.join(app_directories.get_state_directory(), "vaults", key)
        self.pending_file = os.path.join(self.state_dir, "pending")
        self.location_file = os.path.join(self.state_dir, "location")
        self._obsidian_directory = ""
        if not os.path.exists(self.location_file):
            from awiki.vault import relocation

            relocation.follow_move(self)

    @property
    def policy(self) -> AccessPolicy:
        return self._policy

    def reload_settings(self) -> Vault:
        """Return a new `Vault` with the current wiki.yaml and the same caller and commit hook."""
        return self.reopen_with_scope(self._policy.topic_scope)

    def reopen_with_scope(self, topic_scope: TopicScope | None) -> Vault:
        """Return the result of `reload_settings`, limited to `topic_scope` or to no topics."""
        return Vault(
            self.root,
            caller=self._policy.caller,
            hides_conversations=self._policy.hides_conversations,
            is_admin=self._policy.is_admin,
            topic_scope=topic_scope,
            commit_hook=self.commit_hook,
        )

    def apply_settings(self, wiki_yaml: dict[str, Any] | None) -> None:
        """Use `wiki_yaml` as the parsed content of wiki.yaml. None means that there is no file."""
        self.is_initialized = wiki_yaml is not None
        self.wiki_yaml = wiki_yaml or {}
        if (version := self.get_setting("vault.version")) > settings.FORMAT_VERSION:
            raise FormatError(
                f"{self.root} (format {version}) was written by a newer awiki; "
                f"upgrade this one, which supports format {settings.FORMAT_VERSION}"
            )
        directory = ADOPTED_DIRECTORY if wiki_yaml is None else self.get_setting("vault.folder")
        self.managed_directory: str = directory.strip("/")
        self.is_adopted = bool(self.managed_directory)
        # A policy caches values that it derives from the settings.
        policy = self._policy
        self._policy = AccessPolicy(
            self, policy.caller, policy.hides_conversations, policy.is_admin, policy.topic_scope
        )

    def get_setting(self, key: str) -> Any:
        """Return the value of the dotted `key`, from config.yaml or wiki.yaml as it requires."""
        if settings.SETTINGS[key].machine:
            return settings.get_machine_setting(key)
        value = settings.get_setting(self.wiki_yaml, key, self.settings_file)
        if key == "topics" and (scope := self._policy.topic_scope):
            return scope.filter_topics(value)
        return value

    def get_obsidian_settings(self, name: str) -> dict[str, Any]:
        """Return Obsidian's settings in `name`.json, such as `app` or `templates`."""
        self._obsidian_directory = self._obsidian_directory or obsidian.find_config_directory(
            self.root
        )
        return obsidian.load_config(self._obsidian_directory, name)

    def get_managed_path(self, path: str) -> str:
        """Return the vault-relative location of the managed `path`, such as `raw` or `log.md`."""
        return f"{self.managed_directory}/{path}" if self.managed_directory else path

    def resolve_path(self, path: str) -> str:
        """Return the real absolute path of the vault-relative `path`.

        Raises AwikiError if it resolves outside the vault.
        """
        absolute_path = os.path.join(self.root, path)
        # Resolving a path on another network share would connect to its host.
        is_other_share = platform.to_slashes(path).startswith("//") and (
            os.path.splitdrive(absolute_path)[0] != os.path.splitdrive(self.root)[0]
        )
        try:
            is_invalid = is_other_share or "\0" in path
            real_path = "" if is_invalid else platform.resolve_symlinks(absolute_path)
        except UnicodeEncodeError:
            raise AwikiError(
                f"{path!a} cannot name a file in this locale's encoding; use a UTF-8 locale"
            ) from None
        if not real_path.startswith(os.path.join(self.root, "")):
            raise AwikiError(f"{path} resolves outside the vault; use a path inside it")
        return real_path

    def get_relative_path(self, path: str) -> str:
        """Return the normalized vault-relative form of `path`, with symlinks resolved."""
        return platform.to_slashes(self.resolve_path(path)[len(os.path.join(self.root, "")) :])
