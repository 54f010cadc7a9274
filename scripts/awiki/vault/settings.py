"""The settings table, and the loading and type conversion of settings files."""

import os

from awiki.core import app_directories, disk_cache, files
from awiki.core.errors import FormatError
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load_settings_file(path: str) -> dict[str, Any] | None:
    """Return the mapping in the YAML or JSON file at `path`, or None if the file is missing.

    The result is cached by file content, because importing PyYAML takes as long as a search.
    """
    data = files.read_bytes(path)
    if data is None:
        return None
    cache_path = os.path.join(
        app_directories.get_cache_directory(), "settings", app_directories.hash_path(path)
    )
    return disk_cache.get_or_compute(cache_path, data, lambda: _parse_settings_file(path, data))


def _parse_settings_file(path: str, data: bytes) -> dict[str, Any]:
    import json

    from awiki.markdown import yaml_text

    text = files.split_bom(files.decode_text(data, path))[1]
    try:
        return dict(json.loads(text)) if path.endswith(".json") else yaml_text.load_mapping(text)
    except (FormatError, ValueError, TypeError) as error:
        raise FormatError(f"{path} does not parse: {error}") from None


WIKI_FILE, SERVER_FILE = "wiki.yaml", "server.yaml"
FORMAT_VERSION = 1
DEFAULT_TOPICS = ["projects", "decisions", "research", "tools", "sessions"]
BOOLEAN_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Setting(Record):
    """A setting, whose type is that of `default`.

    `machine` settings are stored in config.yaml, and the others in wiki.yaml. Paths, commands and
    endpoints are always machine settings, because a vault may come from an untrusted party.
    """

    default: bool | int | str | list[str] | dict[str, Any]
    description: str
    choices: tuple[str, ...] = ()
    machine: bool = False


SETTINGS = {
    "vault_path": Setting("", "the vault to use when none is named", machine=True),
    "default_vault": Setting("", "which of `vaults` to use when none is named", machine=True),
    "vaults": Setting({}, "vaults by name, each with a `path` or a `url`", machine=True),
    "trusted": Setting({}, "the repositories whose settings were accepted", machine=True),
    "vault.name": Setting("", "the vault's name"),
    "vault.version": Setting(FORMAT_VERSION, "the version of the vault's format"),
    "vault.folder": Setting("", "in an adopted vault, the directory for awiki's files"),
    "topics": Setting(DEFAULT_TOPICS, "the directories that pages are saved in"),
    "default_topic": Setting("research", "the topic of a page saved without one"),
    "filenames": Setting("slug", "how new files are named", ("slug", "title")),
    "private_folders": Setting([], "directories that no search, read or hook returns"),
    "auto_context": Setting(True, "whether the hooks offer pages"),
    "context.folders": Setting([], "more directories that hooks may offer; `.` is all"),
    "context.suggest_saves": Setting(True, "whether the hooks suggest saving a correction or fix"),
    "context.start_tokens": Setting(800, "the token budget of the session-start block"),
    "context.start_pages": Setting(60, "the maximum pages in that block; 0 disables it"),
    "search.mode": Setting(
        "static", "how search and the hooks rank", ("keyword", "static", "hybrid", "semantic")
    ),
    "search.embedding_model": Setting(
        "minishlab/potion-base-32M", "the static model: a hub name or directory", machine=True
    ),
    "search.model": Setting(
        "Xenova/all-MiniLM-L6-v2", "the transformer: a hub name or directory", machine=True
    ),
    "search.traces": Setting(True, "whether searches are kept for `awiki traces`", machine=True),
    "tags.mode": Setting("warn", "how writes treat an unknown tag", ("off", "warn", "strict")),
    "tags.vocabulary": Setting({}, "the vault's tags, each with its aliases"),
    "lint.page_max_lines": Setting(500, "the maximum body lines that lint accepts"),
    "lint.disable": Setting([], "the codes that lint does not report"),
    "lint.ignore_folders": Setting([], "the directories that lint does not check"),
    "conversations.topic": Setting("sessions", "the directory for conversation pages"),
    "conversations.include_live": Setting(False, "also store those active in the last hour"),
    "sources": Setting({}, "`NAME: {enabled: false}` excludes an agent's conversations"),
    "sync.enabled": Setting(True, "whether hooks store conversations", machine=True),
    "sync.paths": Setting({}, "transcript paths that replace an agent's default", machine=True),
    "sync.exclude": Setting([], "projects whose conversations are never stored", machine=True),
    "model.backend": Setting(
        "none",
        "the model backend for background jobs",
        ("none", "claude-p", "local-openai", "command"),
        True,
    ),
    "model.command": Setting("", "the command to run, or the path of claude", machine=True),
    "model.base_url": Setting("", "the `local-openai` backend's endpoint", machine=True),
    "model.api_key_env": Setting("", "the variable that holds that endpoint's key", machine=True),
    "model.name": Setting("", "the model name to request", machine=True),
    "model.jobs": Setting({}, "model name overrides, by job kind", machine=True),
    "model.timeout": Setting(300, "the timeout of a model call, in seconds", machine=True),
    "model.daily_calls": Setting(100, "the maximum model calls per day", machine=True),
    "model.input_chars": Setting(24_000, "longer input is split between calls", machine=True),
    "followed": Setting({}, "watched directories, references and accounts, by vault", machine=True),
    "git.vaults": Setting([], "the vaults where each operation is a commit", machine=True),
    "git.timeout": Setting(300, "the timeout of a fetch or a push, in seconds", machine=True),
    "skills.folder": Setting(
        "", "the user's skills; by default `skills` beside config.yaml", machine=True
    ),
    "traces.bucket": Setting("", "where `push` uploads traces: s3://BUCKET/PREFIX", machine=True),
    "follow.api_url": Setting("https://api.x.com", "the base URL of the X API", machine=True),
    "daily_notes": Setting(False, "whether handoffs go in Obsidian's own daily notes"),
}


def get_config_path() -> str:
    return os.path.join(app_directories.get_config_directory(), "config.yaml")


def get_machine_setting(key: str) -> Any:
    """Return the value of `key` in config.yaml, or its default."""
    mapping = load_settings_file(get_config_path()) or {}
    section, dot, name = key.partition(".")
    # Users copy dotted keys from the output of `awiki config`. Ignoring one such as `sync.exclude`
    # would leak the excluded data.
    if dot and key in mapping:
        raise FormatError(f"{get_config_path()}: nest {key}, as in `{section}: {{{name}: ...}}`")
    return get_setting(mapping, key, get_config_path())


def get_setting(mapping: dict[str, Any], key: str, path: str) -> Any:
    """Return the typed value of `key` in `mapping`, or its default. Errors name the file `path`."""
    value: Any = mapping
    for name in key.split("."):
        if value != "" and not isinstance(value, dict):
            raise FormatError(f"{path}: expected `{name}: ...` under the key that holds {key}")
        value = value and value.get(name, "")
    try:
        return SETTINGS[key].default if value in ("", {}) else convert_setting(key, value)
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None


def convert_setting(key: str, value: object) -> Any:
    """Convert `value`, from a file or the command line, to the type of `key`. Raises ValueError."""
    converted = _convert_to_type(key, value)
    if key == "private_folders":
        return [_normalize_private_directory(path) for path in converted]
    return converted


def _normalize_private_directory(value: str) -> str:
    """Normalize `value`, such as `Diary/*` or `Diary\\2026`, to a vault-relative directory.

    Raises ValueError for a form that could match no file, and so would hide nothing.
    """
    segments = value.replace("\\", "/").split("/")
    while segments and segments[-1] in ("", "*", "**"):
        segments.pop()
    directory = "/".join(segment for segment in segments if segment not in ("", "."))
    is_absolute = value.startswith(("/", "~/", "$")) or value[1:3] in (":/", ":\\")
    if is_absolute or ".." in segments or "*" in directory or "[[" in directory:
        raise ValueError(
            f"private_folders cannot hold {value!r}; give each directory's path relative to "
            "the vault root, as in Notes/Diary, with no link or wildcard"
        )
    return directory or "."


def _convert_to_type(key: str, value: object) -> Any:
    setting = SETTINGS[key]
    value_type = type(setting.default)
    if isinstance(value, str):
        if value_type is list:
            return [item.strip() for item in value.split(",") if item.strip()]
        if value_type is bool and value.lower() in BOOLEAN_VALUES:
            return BOOLEAN_VALUES[value.lower()]
        if value_type is int and value.isdecimal():
            return int(value)
        if value_type is str and value in (setting.choices or (value,)):
            return value
    elif (
        value_type is list
        and isinstance(value, list)
        and all(isinstance(item, str) for item in value)
    ):
        return [item for item in value if item]
    elif value_type is dict and isinstance(value, dict):
        return value
    type_descriptions = {
        bool: "true or false",
        int: "a whole number",
        list: "a list",
        dict: "a mapping",
    }
    expected = " or ".join(setting.choices) or type_descriptions.get(value_type, "text")
    raise ValueError(f"{key} must be {expected}, not {value!r}")
