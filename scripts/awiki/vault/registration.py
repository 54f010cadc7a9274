"""Adds, removes and trusts vaults in config.yaml. No function here modifies a note."""

import os
import re
from collections.abc import Callable, Mapping

from awiki.core import app_directories
from awiki.core.errors import AwikiError, ConflictError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.vault import config_editor, registry, settings


class VaultInfo(Record):
    """A vault in `awiki vault list`. `place` is a directory or URL; `origin` is its config file."""

    name: str
    place: str
    default: bool
    auto_context: bool
    send_prompts: bool
    send_conversations: bool
    origin: str


def list_vaults() -> list[VaultInfo]:
    """Return the vaults that apply in the working directory, the default one first."""
    return [
        VaultInfo(
            name=config.name,
            place=config.url or config.path,
            default=index == 0,
            auto_context=config.auto_context,
            send_prompts=config.send_prompts,
            send_conversations=config.send_conversations,
            origin=config.origin,
        )
        for index, config in enumerate(registry.list_available_vaults())
    ]


def validate_vault_name(name: str, location: str) -> None:
    """Raise an error if `name` is not a valid path prefix, or `name` or `location` is in use."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError(f"{name!r} cannot name a vault", hint="use letters, digits, _, . and -")
    explicit_names = settings.get_machine_setting("vaults")
    for config in registry.list_configured_vaults():
        config_location = config.url or config.path
        if config.name == name and location != config_location:
            raise ConflictError(f"{name} is {config_location}", hint="choose another name")
        if config.name != name and config.name in explicit_names and location == config_location:
            raise ConflictError(
                f"{location} is registered as {config.name}", hint="remove that name first"
            )


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def add_local_vault(name: str, directory: str, **flags: bool) -> None:
    """Register the existing `directory` as the vault `name`, or update that vault's `flags`."""
    directory = app_directories.expand_path(directory)
    validate_vault_name(name, directory)
    if not os.path.isdir(directory):
        raise NotFoundError(
            f"there is no directory {directory}",
            hint=f"`awiki init PATH --name {name}` creates one",
        )
    _write_vault_config(name, {"path": directory, **flags})


def add_remote_vault(
    name: str, url: str, token: str, verify_token: Callable[[str, str], None], **flags: bool
) -> None:
    """Register the server at `url` as the vault `name`, or update that vault's `flags`.

    An empty `token` keeps the stored one. Nothing is written if `verify_token(url, token)` raises.
    """
    url = url.rstrip("/")
    validate_vault_name(name, url)
    previous = _find_configured_vault(name)
    token = token or (previous.token if previous else "")
    if not token:
        raise UsageError(
            "a remote vault needs --token", hint="`awiki token add` on its server creates one"
        )
    verify_token(url, token)
    _write_vault_config(name, {"url": url, "token": token, **flags})


def _find_configured_vault(name: str) -> registry.VaultConfig | None:
    return next(
        (config for config in registry.list_configured_vaults() if config.name == name), None
    )


def _write_vault_config(name: str, fields: Mapping[str, object]) -> None:
    previous = _find_configured_vault(name)
    for key, value in fields.items():
        config_editor.edit_config_file(["vaults", name, key], value)
    if (previous and _is_at_vault_path(previous)) or not settings.get_machine_setting("vault_path"):
        set_default_vault(registry.list_configured_vaults()[0].name)


def _is_at_vault_path(config: registry.VaultConfig) -> bool:
    """Return whether the setting `vault_path`, which gives a vault no name, points to `config`."""
    vault_path = settings.get_machine_setting("vault_path")
    return bool(vault_path and config.path == app_directories.expand_path(vault_path))


def _get_user_vault(name: str) -> registry.VaultConfig:
    """Return the vault `name`. Raises an error unless it is in the user's config.yaml."""
    for config in registry.list_available_vaults():
        if config.name == name and config.origin != settings.get_config_path():
            raise AwikiError(f"{name} belongs to a repository", hint=f"edit {config.origin}")
        if config.name == name:
            return config
    raise NotFoundError(f"there is no vault called {name!r}", hint="see `awiki vault list`")


def remove_vault(name: str) -> None:
    config = _get_user_vault(name)
    if settings.get_machine_setting("default_vault") == name:
        config_editor.edit_config_file(["default_vault"], None)
    if _is_at_vault_path(config):
        config_editor.edit_config_file(["vault_path"], None)
    config_editor.edit_config_file(["vaults", name], None)


def remove_remote_vaults() -> list[str]:
    """Remove every remote vault and its token, and return the vaults' names."""
    names = [config.name for config in registry.list_configured_vaults() if config.url]
    for name in names:
        remove_vault(name)
    return names


def set_default_vault(name: str) -> None:
    config_editor.edit_config_file(["default_vault"], _get_user_vault(name).name)


def trust_repository(directory: str) -> list[registry.VaultConfig]:
    """Trust the current config of the repository around `directory`, and return its vaults."""
    config_path = registry.find_repository_config(
        os.path.realpath(app_directories.expand_path(directory))
    )
    if not config_path:
        raise NotFoundError(f"there is no {registry.REPOSITORY_CONFIG} in or above {directory}")
    fingerprint = registry.hash_config_file(config_path)
    vault_configs = registry.list_repository_vaults(config_path)
    config_editor.edit_config_file(
        ["trusted", registry.get_repository_root(config_path)], fingerprint
    )
    return vault_configs
