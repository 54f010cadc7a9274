"""The registry of vaults: those in config.yaml, and those of a trusted repository."""

import os

from awiki.core import app_directories, files
from awiki.core.errors import FormatError, NotFoundError, issue_notice
from awiki.core.record import Record
from awiki.vault import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPOSITORY_CONFIG = os.path.join(".agent-wiki", "config.yaml")


class VaultConfig(Record):
    """A local vault at `path`, or a remote one at `url`. `origin` is the file that defines it.

    A remote vault receives prompts only with `send_prompts`, and conversations only with
    `send_conversations`.
    """

    name: str
    path: str
    url: str = ""
    token: str = ""
    auto_context: bool = True
    send_prompts: bool = False
    send_conversations: bool = False
    origin: str = ""


def _parse_vault_configs(
    mapping: dict[str, Any], config_path: str, base_directory: str
) -> list[VaultConfig]:
    """Parse `vaults` in `mapping`, read from `config_path`. Paths start at `base_directory`."""
    configs = []
    for name, value in settings.get_setting(mapping, "vaults", config_path).items():
        fields = value if isinstance(value, dict) else {"path": value}
        path, url, token = (str(fields.get(key, "")) for key in ("path", "url", "token"))
        if not path and not url:
            raise FormatError(f"{config_path}: the vault {name!r} needs a path or a url")
        options = {
            key: settings.BOOLEAN_VALUES.get(str(fields[key]).lower(), False)
            for key in ("auto_context", "send_prompts", "send_conversations")
            if key in fields
        }
        path = (
            ""
            if url
            else app_directories.expand_path(os.path.join(base_directory, os.path.expanduser(path)))
        )
        configs.append(VaultConfig(name, path, url, token, origin=config_path, **options))
    return configs


def list_configured_vaults() -> list[VaultConfig]:
    """Return the vaults in config.yaml, the default vault first."""
    config_path = settings.get_config_path()
    mapping = settings.load_settings_file(config_path) or {}
    if "private_folders" in mapping:
        raise FormatError(
            f"{config_path}: private_folders has no effect here; move it to wiki.yaml"
        )
    configs = _parse_vault_configs(mapping, config_path, os.path.dirname(config_path))
    default_name = settings.get_setting(mapping, "default_vault", config_path)
    if vault_path := settings.get_setting(mapping, "vault_path", config_path):
        path = app_directories.expand_path(vault_path)
        match = next((config for config in configs if config.path == path), None)
        if not match:
            name = os.path.basename(path).replace(":", "-").replace(" ", "-")
            is_name_used = any(config.name == name for config in configs)
            configs.append(
                match := VaultConfig(
                    f"{name}-1" if is_name_used else name, path, origin=config_path
                )
            )
        default_name = default_name or match.name
    if default_name and all(config.name != default_name for config in configs):
        raise NotFoundError(
            f"{config_path}: default_vault {default_name!r} is not among its vaults"
        )
    return sorted(configs, key=lambda config: config.name != default_name)


def find_repository_config(directory: str) -> str:
    """Return the nearest repository config file in `directory` or its ancestors, or ""."""
    while True:
        config_path = os.path.join(directory, REPOSITORY_CONFIG)
        if os.path.isfile(config_path) and config_path != settings.get_config_path():
            return config_path
        if directory == (directory := os.path.dirname(directory)):
            return ""


def get_repository_root(config_path: str) -> str:
    """Return the root of the repository whose config file is `config_path`."""
    return os.path.dirname(os.path.dirname(config_path))


def hash_config_file(config_path: str) -> str:
    """Return the content hash of `config_path`, as the `trusted` setting stores it."""
    return files.compute_sha256(files.read_bytes(config_path) or b"")


def list_repository_vaults(config_path: str) -> list[VaultConfig]:
    """Return the vaults in a repository's `config_path`. It cannot enable the `send_*` options."""
    configs = _parse_vault_configs(
        settings.load_settings_file(config_path) or {},
        config_path,
        get_repository_root(config_path),
    )
    return [config.copy_with(send_prompts=False, send_conversations=False) for config in configs]


def list_available_vaults(cwd: str = "") -> list[VaultConfig]:
    """Return the configured vaults, default first, and those of a trusted repository at `cwd`."""
    configs = list_configured_vaults()
    try:
        config_path = find_repository_config(os.path.realpath(cwd or os.getcwd()))
    except FileNotFoundError:
        return configs
    if not config_path:
        return configs
    if settings.get_machine_setting("trusted").get(
        get_repository_root(config_path)
    ) != hash_config_file(config_path):
        import shlex

        command = f"awiki vault trust {shlex.quote(get_repository_root(config_path))}"
        issue_notice(f"{config_path} was ignored; read it, then run `{command}`")
        return configs
    used_identifiers = {config.name for config in configs} | {
        config.path for config in configs if config.path
    }
    return configs + [
        config
        for config in list_repository_vaults(config_path)
        if used_identifiers.isdisjoint((config.name, config.path))
    ]
