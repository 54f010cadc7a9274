"""Registers and unregisters `awiki mcp` in MCP clients' JSON, YAML or TOML configuration."""

import json
import os
import re
import tomllib
from typing import Any

from awiki.core import files
from awiki.core.errors import ConflictError
from awiki.core.record import Record
from awiki.hosts import copilot, hooks, invocation, ledger, registry, settings_file
from awiki.hosts.host import McpConfig, resolve_application_directory
from awiki.markdown import yaml_edit

SERVER_NAME = "awiki"
# An MCP client that has no hooks or skills, and so is not a host.
CLAUDE_DESKTOP = "claude-desktop"
# VS Code shares the skills and hooks of the host `copilot`, but has its own list of MCP servers.
VSCODE = "vscode"

type ServerEntry = dict[str, Any]


class McpClient(Record):
    """A program that starts MCP servers. It is installed if the directory `home` exists."""

    name: str
    title: str
    home: str
    config: McpConfig


def get_client(name: str, hermes_home: str | None = None) -> McpClient:
    """Return the client `name`, which is a host, `CLAUDE_DESKTOP` or `VSCODE`."""
    if name == CLAUDE_DESKTOP:
        home = resolve_application_directory("Claude")
        return McpClient(
            name,
            "Claude Desktop",
            home,
            McpConfig(os.path.join(home, "claude_desktop_config.json")),
        )
    if name == VSCODE:
        directories = copilot.list_vscode_directories()
        home = next(filter(os.path.isdir, directories), directories[0])
        config = McpConfig(
            os.path.join(home, "mcp.json"),
            "servers",
            allows_json_comments=True,
            entry_defaults={"type": "stdio"},
        )
        return McpClient(name, "VS Code", home, config)
    host = registry.get_host(name, hermes_home)
    return McpClient(name, host.title, host.home, host.mcp_config)


def build_server_entry(
    config: McpConfig, command: list[str], old_entry: ServerEntry
) -> ServerEntry:
    """Return the entry that runs `command`, with the user's other settings from `old_entry`."""
    settings = {**(config.entry_defaults or {}), **old_entry}
    if config.has_argv_command:
        return {**settings, "command": command}
    command_settings = {"command": command[0], "args": command[1:]}
    # The first operand puts the command's keys first; the last overrides their old values.
    return command_settings | settings | command_settings


def get_server_command(entry: ServerEntry) -> list[str]:
    """Return the argv that `entry` runs, whether its `command` is a string or a list."""
    values = filter(None, (entry.get("command"), entry.get("args")))
    return [
        str(item) for value in values for item in (value if isinstance(value, list) else [value])
    ]


def _parse_config(config: McpConfig, text: str) -> dict[str, Any]:
    if config.path.endswith(".toml"):
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise settings_file.build_format_error(config.path, f"invalid TOML ({error})") from None
    if config.path.endswith(".yaml"):
        return settings_file.load_yaml(text, config.path)
    return settings_file.load_json(text, config.path, allow_comments=config.allows_json_comments)


def _parse_servers(config: McpConfig, text: str) -> dict[str, ServerEntry]:
    servers = _parse_config(config, text).get(config.servers_key) or {}
    if not isinstance(servers, dict) or not isinstance(servers.get(SERVER_NAME, {}), dict):
        raise settings_file.build_format_error(
            config.path, f"{config.servers_key} is not a mapping of servers"
        )
    return servers


def parse_server_entry(config: McpConfig, text: str) -> ServerEntry:
    """Return the entry named `SERVER_NAME` in `text`, or {} if there is none."""
    return _parse_servers(config, text).get(SERVER_NAME, {})


def set_server_entry(config: McpConfig, text: str, entry: ServerEntry | None) -> str:
    """Return `text` with awiki's entry set to `entry`, or removed if `entry` is None."""
    key = config.servers_key
    servers = {**_parse_servers(config, text), SERVER_NAME: entry}
    if not entry:
        del servers[SERVER_NAME]
    if config.path.endswith(".yaml"):
        return yaml_edit.set_value(text, [key, SERVER_NAME] if servers else [key], entry)
    if not config.path.endswith(".toml"):
        return settings_file.set_json_value(text, config.path, key, servers or None)
    new_text = _set_toml_table(config, text, entry)
    # The TOML edit is textual, so verify that it changed the entry and nothing else.
    old_rest, new_rest = (
        _parse_config(config, version) | {key: None} for version in (text, new_text)
    )
    if _parse_servers(config, new_text) != servers or old_rest != new_rest:
        raise settings_file.build_format_error(
            config.path, f"{SERVER_NAME} is not in a plain table of its own"
        )
    return new_text


def _set_toml_table(config: McpConfig, text: str, entry: ServerEntry | None) -> str:
    """Return `text` with awiki's table set to `entry`, or removed with its subtables if None."""
    header_pattern = rf'^\[{config.servers_key}\.(?:{SERVER_NAME}|"{SERVER_NAME}")(?:\..+)?\].*\n?'
    table_pattern = re.compile(header_pattern + r"(?:(?:\s*\n)?(?![\[#\r\n]).+\n?)*", re.MULTILINE)
    if entry is None:
        return table_pattern.sub("", text)
    old_table = table_pattern.search(text)
    table = old_table[0].rstrip() if old_table else f"[{config.servers_key}.{SERVER_NAME}]"
    for key in ("command", "args", *(config.entry_defaults or ())):
        # JSON strings and arrays of strings are also valid TOML.
        line = f"{key} = {json.dumps(entry[key], ensure_ascii=False)}"
        old_line = re.search(rf"(?m)^{key} *=[^\r\n]*", table)
        table = table.replace(old_line[0], line) if old_line else f"{table}\n{line}"
    if old_table:
        table = files.match_line_endings(f"{table}\n", text)
        return text[: old_table.start()] + table + text[old_table.end() :]
    separator = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + files.match_line_endings(f"{separator}{table}\n", text)


# Appended to a path in the ledger, because hooks in the same file have a separate ledger entry.
_LEDGER_SUFFIX = "#mcp"


class RegistrationResult(Record):
    """`action` is installed, removed or unchanged."""

    agent: str
    path: str
    action: str
    backup: str | None = None


def select_clients(agents: list[str], hermes_home: str | None) -> list[McpClient]:
    """Return the clients that `agents` or `hermes_home` names; by default, the installed ones."""
    if names := agents or (["hermes"] if hermes_home else []):
        if "copilot" in names and os.path.isdir(get_client(VSCODE).home):
            names = [*names, VSCODE]
        return [get_client(name, hermes_home) for name in dict.fromkeys(names)]
    clients = map(get_client, (*registry.HOST_NAMES, CLAUDE_DESKTOP, VSCODE))
    return [client for client in clients if os.path.isdir(client.home)]


def list_known_clients() -> list[McpClient]:
    """Return the installed clients, and one for each other MCP configuration in the ledger."""
    clients_by_path = {client.config.path: client for client in select_clients([], None)}
    for entry in ledger.list_entries("mcp"):
        path = entry.path.removesuffix(_LEDGER_SUFFIX)
        client = get_client(entry.agent)
        clients_by_path.setdefault(
            path, client.copy_with(config=client.config.copy_with(path=path))
        )
    return list(clients_by_path.values())


def _get_awiki_arguments(entry: ServerEntry) -> list[str]:
    """Return the arguments that `entry` passes to awiki, or [] if it runs another program."""
    return invocation.split_command(get_server_command(entry))[1]


def _get_hook_vault(client: McpClient) -> str | None:
    host_name = "copilot" if client.name == VSCODE else client.name
    if host_name not in registry.HOST_NAMES:
        return None
    return hooks.get_dedicated_vault(registry.get_host(host_name, client.home))


def register_server(
    client: McpClient, vault: str | None, *, dry_run: bool = False
) -> RegistrationResult:
    """Register awiki's server with `client`.

    Without `vault`, an existing entry keeps its vault and a new one uses that of the host's hooks.
    """
    config, path = client.config, client.config.path
    text = files.read_text(path)
    old_entry = parse_server_entry(config, text or "")
    old_arguments = _get_awiki_arguments(old_entry)
    if old_entry and not old_arguments:
        raise ConflictError(f"{path} has another server named {SERVER_NAME}; remove it first")
    vault = vault or (None if old_entry else _get_hook_vault(client))
    arguments = ["mcp", "--vault", vault] if vault else old_arguments or ["mcp"]
    entry = build_server_entry(config, [*invocation.get_awiki_command(), *arguments], old_entry)
    if entry == old_entry:
        return RegistrationResult(client.name, path, "unchanged")
    new_text = set_server_entry(config, text or "", entry)
    if dry_run:
        return RegistrationResult(client.name, path, "installed")
    original_text = _compute_original_config(config, text) if text and old_entry else text
    backup_path = ledger.write_backup(client.name, path, text)
    ledger_entry = ledger.prepare_entry(
        "mcp", client.name, path + _LEDGER_SUFFIX, os.path.dirname(path)
    )
    files.replace_file(path, new_text.encode())
    ledger.save_entry(ledger_entry.copy_with(before=original_text, after=new_text))
    return RegistrationResult(client.name, path, "installed", backup_path)


def unregister_server(client: McpClient, *, dry_run: bool = False) -> RegistrationResult:
    """Remove awiki's entry from `client`. An entry that runs another program is preserved."""
    config, path = client.config, client.config.path
    text = files.read_text(path) or ""
    # A syntax error in a file that has no awiki entry must not fail the uninstallation.
    is_registered = SERVER_NAME in text and _get_awiki_arguments(parse_server_entry(config, text))
    result = RegistrationResult(client.name, path, "removed" if is_registered else "unchanged")
    if dry_run:
        return result
    if is_registered:
        original_text = _compute_original_config(config, text)
        result.backup = ledger.write_backup(client.name, path, text)
        ledger.restore_file(path, original_text)
    ledger.delete_entry(path + _LEDGER_SUFFIX)
    return result


def _compute_original_config(config: McpConfig, text: str) -> str | None:
    """Return `text` without awiki's entry, or None if no file should remain.

    If the file is unmodified since awiki wrote it, the result is the original, byte for byte.
    """
    entry = ledger.find_entry(config.path + _LEDGER_SUFFIX)
    if entry and entry.after == text:
        return entry.before
    return set_server_entry(config, text, None)
