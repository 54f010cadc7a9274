"""Reading and writing settings by dotted key. Edits preserve the comments in the YAML files."""

import difflib
import os
from typing import Any

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError, FormatError, UsageError
from awiki.markdown import yaml_edit, yaml_text
from awiki.vault import loader, privacy_markers, settings
from awiki.vault.transaction import Transaction
from awiki.vault.vault import CommitHook, Vault

_LOCK_TIMEOUT_SECONDS = 10.0


def _get_definition(key: str) -> settings.Setting:
    """Return the definition of the setting `key`. An unknown key raises AwikiError."""
    if key not in settings.SETTINGS:
        matches = difflib.get_close_matches(key, settings.SETTINGS, 1)
        hint = f"did you mean {matches[0]}?" if matches else "`awiki config` lists the settings"
        raise AwikiError(f"there is no setting {key!r}; {hint}")
    return settings.SETTINGS[key]


def read_setting(key: str, vault: str | None = None) -> Any:
    """Return the value of the setting `key`, with tokens masked.

    `vault` selects the vault, as `--vault` does. It is not opened for a machine setting.
    """
    if _get_definition(key).machine:
        return _mask_tokens(settings.get_machine_setting(key))
    return loader.open_vault(vault).get_setting(key)


def read_all_settings(vault: str | None = None) -> dict[str, Any]:
    """Return every setting by key, or only the machine settings if no vault is selected."""
    has_vault = bool(loader.get_selected_path(vault))
    keys = (key for key, setting in settings.SETTINGS.items() if has_vault or setting.machine)
    return {key: read_setting(key, vault) for key in keys}


def _mask_tokens(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: "(hidden)" if key == "token" else _mask_tokens(item) for key, item in value.items()
    }


def write_setting(
    key: str, text: str, vault: str | None = None, *, commit_hook: CommitHook | None = None
) -> Any:
    """Parse `text` as the value of the setting `key`, store it, and return the parsed value.

    A machine setting goes to the user's config file, any other to the wiki.yaml of `vault`.
    """
    setting = _get_definition(key)
    try:
        is_yaml_list = isinstance(setting.default, list) and text.startswith("[")
        value = settings.convert_setting(key, _parse_yaml_list(key, text) if is_yaml_list else text)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if key == "vault_path":
        set_default_vault(value := app_directories.expand_path(value))
    elif setting.machine:
        edit_config_file(key.split("."), value)
    else:
        opened_vault = loader.open_vault(vault, commit_hook=commit_hook)
        require_wiki_file(opened_vault)
        with Transaction(opened_vault, "config", redact=False) as transaction:
            if key == "private_folders":
                privacy_markers.stage_setting_change(transaction, value)
            edit_wiki_file(transaction, key, value)
    return value


def _parse_yaml_list(key: str, text: str) -> object:
    try:
        return yaml_text.load_mapping(f"list: {text}")["list"]
    except FormatError as error:
        raise ValueError(f"{key} takes a list, such as a,b or [a, b]; {error}") from None


def require_wiki_file(vault: Vault) -> None:
    """Raise AwikiError unless `vault` has a wiki.yaml."""
    if not vault.is_initialized:
        raise AwikiError(f"{vault.root} has no wiki.yaml yet; run `awiki init` on it first")


def edit_wiki_file(transaction: Transaction, key: str, value: object) -> None:
    """Set the dotted `key` to `value` in wiki.yaml, as part of `transaction`."""
    text = yaml_edit.set_value(transaction.read_text(settings.WIKI_FILE), key.split("."), value)
    transaction.write_file(settings.WIKI_FILE, text.encode())


def edit_config_file(key_path: list[str], value: object) -> None:
    """Set the nested key `key_path` to `value` in the user's config file. None removes the key."""
    path = settings.get_config_path()
    with files.FileLock(
        os.path.join(app_directories.get_state_directory(), "config.lock"), _LOCK_TIMEOUT_SECONDS
    ):
        text = yaml_edit.set_value(files.read_text(path) or "", key_path, value)
        files.write_private_file(path, text.encode())


def set_default_vault(root: str) -> None:
    """Make the vault at the absolute path `root` the default, in place of any named default."""
    edit_config_file(["vault_path"], root)
    edit_config_file(["default_vault"], None)
