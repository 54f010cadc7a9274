"""`server.yaml`: the listening address, whether conversations are served, and token hashes."""

import os
from typing import Any

from awiki.core import app_directories, files
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import frontmatter, yaml_edit
from awiki.vault import settings
from awiki.vault.settings import BOOLEAN_VALUES

DEFAULT_BIND, DEFAULT_PORT = "127.0.0.1", 8731
MAX_PORT = 65535
_LOCK_TIMEOUT_SECONDS = 10.0


class ServerSettings(Record):
    bind: str
    port: int
    serve_conversations: bool
    tokens: dict[str, dict[str, Any]]
    # The host names under which a reverse proxy offers the viewer of a server on loopback.
    hosts: list[str]


def _get_settings_path() -> str:
    return os.path.join(app_directories.get_config_directory(), settings.SERVER_FILE)


def load_settings() -> ServerSettings:
    """Return the current settings. Raises `FormatError` if a value is invalid."""
    path = _get_settings_path()
    values = settings.load_settings_file(path) or {}
    port, tokens = str(values.get("port") or DEFAULT_PORT), values.get("tokens") or {}
    serve_conversations = BOOLEAN_VALUES.get(str(values.get("serve_conversations") or "no").lower())
    if not port.isdecimal() or int(port) > MAX_PORT:
        raise FormatError(f"{path}: port must be an integer from 0 to {MAX_PORT}, not {port!r}")
    if serve_conversations is None:
        raise FormatError(f"{path}: serve_conversations must be true or false")
    if not isinstance(tokens, dict) or not all(isinstance(item, dict) for item in tokens.values()):
        raise FormatError(
            f"{path}: `tokens` must map names to mappings",
            hint="remove it, and create the tokens again with `awiki token add`",
        )
    bind = str(values.get("bind") or DEFAULT_BIND)
    hosts = [host.lower() for host in frontmatter.coerce_list(values.get("hosts"), ", ")]
    return ServerSettings(bind, int(port), serve_conversations, tokens, hosts)


def lock_settings() -> files.FileLock:
    """Return the lock to hold from `load_settings` until `write_setting`."""
    return files.FileLock(
        os.path.join(app_directories.get_state_directory(), "server.lock"), _LOCK_TIMEOUT_SECONDS
    )


def write_setting(keys: list[str], value: object) -> None:
    """Set the value at the nested `keys`. A `value` of None deletes it."""
    path = _get_settings_path()
    text = yaml_edit.set_value(files.read_text(path) or "", keys, value)
    files.write_private_file(path, text.encode())
