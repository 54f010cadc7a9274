"""Where hosts store conversations, which vault each belongs to, and which are excluded."""

import math
import os
from collections.abc import Mapping

from awiki.conversations.readers import host_storage
from awiki.conversations.readers.registry import READERS, normalize_source_name
from awiki.core import app_directories, dates, exclusions, projects, repositories
from awiki.core.errors import FormatError
from awiki.hosts import copilot, hermes, hooks, ledger, opencode, pi, qwen, registry
from awiki.hosts.host import Host
from awiki.vault import conversation_layout, loader, settings


def is_source_enabled(source: str, sources_setting: Mapping[str, object]) -> bool:
    """Return False if `sources_setting`, a vault's `sources`, disables `source`."""
    values = (
        entry.get("enabled") if isinstance(entry, dict) else entry
        for name, entry in sources_setting.items()
        if normalize_source_name(name) == source
    )
    return all(settings.BOOLEAN_VALUES.get(str(value).lower(), True) for value in values)


def list_configured_homes(source: str) -> list[str]:
    """Return the paths that the `sync.paths` setting gives for `source`."""
    homes = []
    for name, value in settings.get_machine_setting("sync.paths").items():
        if normalize_source_name(name) not in READERS or isinstance(value, dict):
            raise FormatError(
                f"{settings.get_config_path()}: sync.paths has an invalid entry {name!r}; "
                f"it takes a path or a list of paths for {', '.join(READERS)}"
            )
        if normalize_source_name(name) == source:
            paths = value if isinstance(value, list) else [value]
            homes += [app_directories.expand_path(str(path)) for path in paths if path]
    return homes


def list_homes(source: str) -> list[str]:
    """Return the paths where `source` stores conversations. Each Hermes profile is one."""
    if configured_homes := list_configured_homes(source):
        return configured_homes
    if source == "opencode":
        return [opencode.get_database_path()]
    homes = [registry.get_host(source).home]
    if source == "copilot":
        homes += copilot.list_vscode_directories()
    elif source == "pi":
        homes += pi.list_custom_session_directories()
    elif source == "qwen":
        homes += qwen.list_custom_runtime_directories()
    elif source == "hermes":
        profile_root = os.path.join(str(hermes.resolve_profile_home("default", None)), "profiles")
        profiles = host_storage.list_children(profile_root)
        homes += [path for path in profiles if not os.path.basename(path).startswith(".")]
        hook_paths = (entry.path for entry in ledger.list_entries("hooks") if entry.agent == source)
        homes += map(os.path.dirname, hook_paths)
    return list(dict.fromkeys(homes))


def _get_dedicated_vault_id(host: Host) -> str:
    """Return the id of the vault that the hooks of `host` name with `--vault`, or ""."""
    vault_name = os.path.isfile(host.hooks_path) and hooks.get_dedicated_vault(host)
    if not vault_name:
        return ""
    entry = loader.select_vaults(vault_name)[0]
    return (
        conversation_layout.get_remote_vault_id(entry.url)
        if entry.url
        else os.path.realpath(entry.path)
    )


class SyncScope:
    """Decides which conversations belong in the vault `vault_id`.

    Hooks that name a vault dedicate their host's or project's conversations to it. Unless it is
    also the default vault, that vault receives no other conversations.
    """

    def __init__(self, vault_id: str) -> None:
        self._vault_id = vault_id
        self._exclusion_rules = settings.get_machine_setting("sync.exclude")
        self._exclusion_end_times: dict[str, float] = {}
        hosts_by_path = {
            host.hooks_path: host for host in map(registry.get_host, registry.HOST_NAMES)
        }
        hook_files = [(entry.agent, entry.path) for entry in ledger.list_entries("hooks")]
        hook_files += [
            ("hermes", hermes.build_host(home).hooks_path) for home in list_homes("hermes")
        ]
        for agent, path in hook_files:
            hosts_by_path.setdefault(path, registry.get_host(agent).copy_with(hooks_path=path))
        # Dedicated vault ids by (source, home) and by (source, project directory). The home is
        # "" except for Hermes, whose profiles have separate hooks.
        self._vault_by_home: dict[tuple[str, str], str] = {}
        self._vault_by_project: dict[tuple[str, str], str] = {}
        for host in hosts_by_path.values():
            if dedicated_id := _get_dedicated_vault_id(host):
                self._add_dedicated_vault(host, dedicated_id)
        is_dedicated = vault_id in (*self._vault_by_home.values(), *self._vault_by_project.values())
        self._accepts_undedicated = not is_dedicated or vault_id == os.path.realpath(
            app_directories.expand_path(loader.get_default_path() or "/")
        )

    def _add_dedicated_vault(self, host: Host, vault_id: str) -> None:
        directory = os.path.dirname(host.hooks_path)
        project, name = os.path.split(directory)
        if host.name == "copilot" and os.path.basename(project) == ".github":
            project, name = os.path.dirname(project), ".copilot"
        if host.name == "hermes":
            self._vault_by_home[host.name, directory] = vault_id
        elif (
            name == f".{host.name}"
            and directory != host.home
            and project != app_directories.expand_path("~")
        ):
            self._vault_by_project[host.name, project] = vault_id
        else:
            self._vault_by_home.setdefault((host.name, ""), vault_id)

    def _is_destination(self, dedicated_id: str) -> bool:
        """Return whether this vault gets conversations dedicated to `dedicated_id`, or to none."""
        return dedicated_id == self._vault_id if dedicated_id else self._accepts_undedicated

    def _get_home_vault_id(self, source: str, home: str) -> str:
        directory = os.path.dirname(home) if os.path.isfile(home) else home
        return self._vault_by_home.get((source, directory if source == "hermes" else ""), "")

    def is_home_in_scope(self, source: str, home: str) -> bool:
        """Return whether any conversation of `source` in `home` can belong in the vault."""
        return self._is_destination(self._get_home_vault_id(source, home)) or any(
            agent == source and vault_id == self._vault_id
            for (agent, _), vault_id in self._vault_by_project.items()
        )

    def is_conversation_in_scope(
        self, source: str, home: str, directories: list[str], start_time: str
    ) -> bool:
        """Return whether a conversation with these working `directories` belongs in the vault.

        The ISO `start_time` tells whether it ran in an excluded directory that was since replaced.
        """
        ancestors = (
            repositories.list_ancestors(directories[0])
            if directories and self._vault_by_project
            else []
        )
        project_ids = (self._vault_by_project.get((source, ancestor)) for ancestor in ancestors)
        dedicated_id = next(filter(None, project_ids), self._get_home_vault_id(source, home))
        return self._is_destination(dedicated_id) and not any(
            self.is_excluded(cwd, start_time) for cwd in directories
        )

    def is_excluded(self, cwd: str, start_time: str) -> bool:
        """Return whether the directory `cwd` is excluded, or was at the ISO `start_time`."""
        if cwd not in self._exclusion_end_times:
            # awiki's own model calls run in its state directory.
            is_excluded = projects.is_excluded(cwd, self._exclusion_rules) or (
                app_directories.get_state_directory() in repositories.list_ancestors(cwd)
            )
            end_time = math.inf if is_excluded else exclusions.get_exclusion_end_time(cwd)
            self._exclusion_end_times[cwd] = end_time
        end_time = self._exclusion_end_times[cwd]
        return end_time == math.inf or (
            end_time > 0 and start_time < dates.format_utc_milliseconds(end_time)
        )
