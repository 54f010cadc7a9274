"""What the hooks remember of one conversation. Each subagent counts as another conversation."""

import os
import time

from awiki.core import app_directories, files, logs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.hosts.protocol import HookEvent
    from awiki.vault.registry import VaultConfig

_RETENTION_SECONDS = 30 * 86_400
_MAX_LOG_BYTES = 64 << 10
_LOCK_TIMEOUT_SECONDS = 0.2


def _get_log_directory() -> str:
    return os.path.join(app_directories.get_state_directory(), "offered")


class ConversationLog:
    """The log `name` of the conversation of `event`. It stays empty without a session id.

    `default_vault` separates the logs of hooks that were installed for different vaults.
    """

    def __init__(self, default_vault: VaultConfig, event: HookEvent, name: str = "") -> None:
        key = default_vault.name + default_vault.path + event.session_id + event.agent_id
        file_name = app_directories.hash_path(key) + name
        self._path = event.session_id and os.path.join(_get_log_directory(), file_name)
        self.lines = logs.read_lines(self._path) if self._path else []

    def append_lines(self, *lines: str) -> None:
        if self._path:
            self.lines += lines
            logs.append_line(self._path, "\n".join(lines), _MAX_LOG_BYTES)


class OfferLog(ConversationLog):
    """The pages in the model's context. It holds hashes, so a purge does not have to edit it."""

    def is_new(self, path: str) -> bool:
        return app_directories.hash_path(path) not in self.lines

    def record_offers(self, paths: list[str]) -> list[str]:
        """Record `paths`, and return those that were new. Hooks of parallel calls run at once."""
        if not (self._path and paths):
            return paths
        try:
            with files.FileLock(f"{_get_log_directory()}.lock", _LOCK_TIMEOUT_SECONDS):
                self.lines = logs.read_lines(self._path)
                if paths := list(filter(self.is_new, paths)):
                    self.append_lines(*map(app_directories.hash_path, paths))
        except OSError:
            # The state directory is read-only.
            return paths
        return paths

    def clear_offers(self) -> None:
        """Delete this log, and every log older than `_RETENTION_SECONDS`."""
        self.lines = []
        directory = _get_log_directory()
        cutoff = time.time() - _RETENTION_SECONDS
        for entry in os.scandir(directory) if os.path.isdir(directory) else ():
            try:
                if entry.path == self._path or entry.stat().st_mtime < cutoff:
                    os.unlink(entry.path)
            except FileNotFoundError:
                continue


def record_history(
    vault: str | None, event: HookEvent, agent: str, kind: str, paths: list[str]
) -> None:
    """Add `paths`, offered on `event` of the host `agent`, to the history of their local vaults."""
    if not (paths and event.session_id):
        return
    from awiki.core import projects
    from awiki.vault import loader, offer_history

    vault_configs = loader.select_vaults(vault, event.cwd)
    for config in [config for config in vault_configs if config.path]:
        prefix = f"{config.name}:" if len(vault_configs) > 1 else ""
        offer_history.record_offer(
            config.path,
            [path.removeprefix(prefix) for path in paths if path.startswith(prefix)],
            conversation=app_directories.hash_path(event.session_id),
            agent=agent,
            event=kind,
            project=projects.get_project_name(event.cwd) if event.cwd else "",
        )
