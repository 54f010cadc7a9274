"""The registry of hosts, and the selection of those that a command applies to."""

from collections.abc import Callable

from awiki.core import app_directories
from awiki.core.errors import UsageError
from awiki.hosts import claude, codex, copilot, cursor, gemini, hermes, ledger, opencode, pi, qwen
from awiki.hosts.host import Host

# Skills are installed in this order, so a host follows those whose skill directories it reads.
_HOST_BUILDERS: dict[str, Callable[[], Host]] = {
    "claude": claude.build_host,
    "codex": codex.build_host,
    "pi": pi.build_host,
    "opencode": opencode.build_host,
    "gemini": gemini.build_host,
    "hermes": hermes.build_host,
    "cursor": cursor.build_host,
    "qwen": qwen.build_host,
    "copilot": copilot.build_host,
}
HOST_NAMES = tuple(_HOST_BUILDERS)


def get_host(name: str, hermes_home: str | None = None) -> Host:
    """Return the host `name`. `hermes_home` selects a Hermes profile; other hosts ignore it."""
    if name not in HOST_NAMES:
        raise UsageError(f"unknown agent {name!r}; choose from {', '.join(HOST_NAMES)}")
    return hermes.build_host(hermes_home) if name == "hermes" else _HOST_BUILDERS[name]()


def list_present_hosts() -> list[Host]:
    """Return the hosts whose home directory exists."""
    return [host for host in map(get_host, HOST_NAMES) if host.is_present]


def select_hosts(
    agents: list[str], hermes_home: str | None = None, config_path: str | None = None
) -> list[Host]:
    """Return the hosts that `agents` or `hermes_home` names, else those present, else Claude Code.

    `config_path` overrides the hook file of a single host, by default Claude Code.
    """
    if hermes_home and agents and "hermes" not in agents:
        raise UsageError("--profile and --hermes-home apply only to --agent hermes")
    if hermes_home and not agents:
        agents = ["hermes"]
    named_hosts = [get_host(name, hermes_home) for name in HOST_NAMES if name in agents]
    if config_path is None:
        return named_hosts or list_present_hosts() or [get_host("claude")]
    if len(named_hosts) > 1:
        raise UsageError(f"--config-path applies to one --agent, but {len(named_hosts)} are named")
    host = named_hosts[0] if named_hosts else get_host("claude")
    return [host.copy_with(hooks_path=app_directories.expand_path(config_path))]


def list_hook_targets() -> list[Host]:
    """Return the present hosts, and one for each other hook file in the ledger."""
    hosts = list_present_hosts()
    default_paths = {host.hooks_path for host in hosts}
    return hosts + [
        get_host(entry.agent).copy_with(hooks_path=entry.path)
        for entry in ledger.list_entries("hooks")
        if entry.path not in default_paths
    ]


def list_skill_targets() -> list[Host]:
    """Return the present hosts, and one for each other user-scope skill directory in the ledger."""
    hosts = list_present_hosts()
    default_directories = {host.user_skill_directories[0] for host in hosts}
    return hosts + [
        # The vault named in the host's default hook file does not apply to this directory.
        get_host(entry.agent).copy_with(user_skill_directories=[entry.path], hooks_path="")
        for entry in ledger.list_entries("skills")
        if entry.path not in default_directories and entry.scope == "user"
    ]
