"""awiki's plugin for Hermes, whose shell hooks cannot add anything to a tool's result."""

import os
import shutil
from typing import Any

from awiki.core import files, templates
from awiki.core.errors import ConflictError
from awiki.hosts import ledger
from awiki.hosts.host import Host
from awiki.markdown import yaml_edit

_NAME = "awiki"
_MANIFEST = "plugin.yaml"
_HEADER = "# Written by `awiki hook install`"


def _get_directory(host: Host) -> str:
    return os.path.join(host.home, "plugins", _NAME)


def _render_files(host: Host, command: list[str]) -> dict[str, str]:
    """Return the text by path of a plugin that runs `command`."""
    directory = _get_directory(host)
    return {
        os.path.join(directory, _MANIFEST): templates.render_template("hosts/hermes-plugin.yaml"),
        os.path.join(directory, "__init__.py"): templates.render_template(
            "hosts/hermes-plugin.txt", command=repr(command)
        ),
    }


def is_installed(host: Host) -> bool:
    manifest = files.read_text(os.path.join(_get_directory(host), _MANIFEST))
    return (manifest or "").startswith(_HEADER)


def is_current(host: Host, command: list[str]) -> bool:
    """Return whether the plugin runs `command`, or for [] whether there is none."""
    if not command:
        return not is_installed(host)
    return all(files.read_text(path) == text for path, text in _render_files(host, command).items())


def write_plugin(host: Host, command: list[str]) -> None:
    """Write the plugin that runs `command`, or for [] delete it."""
    directory = _get_directory(host)
    if not command:
        shutil.rmtree(directory)
        ledger.delete_entry(directory)
        return
    if os.path.lexists(directory) and not is_installed(host):
        raise ConflictError(f"{directory} was not written by awiki; move it and try again")
    ledger.save_entry(ledger.prepare_entry("plugin", host.name, directory, directory))
    for path, text in _render_files(host, command).items():
        files.replace_file(path, text.encode())


def set_enabled(config_text: str, config: dict[str, Any], *, is_enabled: bool) -> str:
    """Return `config_text`, parsed as `config`, with the plugin in or out of `plugins.enabled`."""
    section = config.get("plugins") or {}
    names = (section.get("enabled") or []) if isinstance(section, dict) else None
    if not isinstance(names, list) or (_NAME in names) == is_enabled:
        return config_text
    names = [*names, _NAME] if is_enabled else [name for name in names if name != _NAME]
    if not names and set(section) == {"enabled"}:
        return yaml_edit.remove_value(config_text, ["plugins"])
    return yaml_edit.set_value(config_text, ["plugins", "enabled"], names or None)
