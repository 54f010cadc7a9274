"""Detection of unknown keys and invalid values in wiki.yaml and config.yaml."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from awiki.core import files
from awiki.core.record import Record
from awiki.vault import settings
from awiki.vault.vault import Vault

# Keys of agent-wiki-kb, which awiki ignores.
_FOREIGN_KEYS = ("summarizer", "pdf_extractor", "redaction")


class SettingProblem(Record):
    """An unknown `key` or an invalid value. `key` is dotted, and `message` contains it."""

    key: str
    line: int
    is_unknown: bool
    message: str


def validate_vault_settings(vault: Vault) -> list[SettingProblem]:
    """Return the problems in the vault's wiki.yaml, in file order."""
    return _validate_file(vault.settings_file, vault.wiki_yaml, machine=False)


def validate_machine_settings() -> list[SettingProblem]:
    """Return the problems in config.yaml, in file order."""
    path = settings.get_config_path()
    return _validate_file(path, settings.load_settings_file(path) or {}, machine=True)


def _validate_file(path: str, mapping: dict[str, Any], *, machine: bool) -> list[SettingProblem]:
    valid_keys = [key for key, setting in settings.SETTINGS.items() if setting.machine == machine]
    errors = list(_validate_mapping(mapping, "", valid_keys))
    text = (files.read_text(path) or "") if errors else ""
    return [
        SettingProblem(key, _find_line_number(text, key), is_unknown, message)
        for key, is_unknown, message in errors
    ]


def _validate_mapping(
    mapping: dict[str, Any], prefix: str, valid_keys: list[str]
) -> Iterator[tuple[str, bool, str]]:
    """Yield (dotted key, is_unknown, message) for each problem in the `mapping` at `prefix`."""
    for name, value in mapping.items():
        key = prefix + name
        if "." in name and prefix != "tags.":
            nested = ": {".join(name.split(".")) + ": ..." + "}" * name.count(".")
            yield key, True, f"{key} has no effect; nest it, as in `{nested}`"
        elif key in valid_keys:
            if message := _get_value_error(key, value):
                yield key, False, message
        elif any(valid_key.startswith(f"{key}.") for valid_key in valid_keys):
            if isinstance(value, dict):
                yield from _validate_mapping(value, f"{key}.", valid_keys)
            elif value != "":
                yield key, False, f"{key} must hold `name: value` lines, not {value!r}"
        # Under `tags`, every key that is not a setting defines a tag of the vocabulary.
        elif key not in _FOREIGN_KEYS and prefix != "tags.":
            yield key, True, _describe_unknown_key(key, valid_keys)


def _get_value_error(key: str, value: object) -> str:
    try:
        if value not in ("", {}):
            settings.convert_setting(key, value)
    except ValueError as error:
        return str(error)
    return ""


def _describe_unknown_key(key: str, valid_keys: list[str]) -> str:
    if any(f"{other}.".startswith(f"{key}.") for other in settings.SETTINGS):
        scope = "a vault" if settings.SETTINGS[valid_keys[0]].machine else "the machine"
        return f"{key} has no effect here; it belongs to {scope}, so use `awiki config set`"
    sections = {valid_key.partition(".")[0] for valid_key in valid_keys}
    matches = difflib.get_close_matches(key, [*valid_keys, *sections], 1)
    hint = f"did you mean {matches[0]}?" if matches else "`awiki config` lists the settings"
    return f"there is no setting {key}; {hint}"


def _find_line_number(text: str, key: str) -> int:
    """Return the line in the YAML `text` of the dotted `key`, or of its nearest ancestor."""
    offset = 0
    for name in key.split("."):
        if match := re.compile(rf"(?m)^[ \t]*\W?{re.escape(name)}\W?[:.]").search(text, offset):
            offset = match.end()
    return text.count("\n", 0, offset) + 1
