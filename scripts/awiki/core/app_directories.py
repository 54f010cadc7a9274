"""The directories that awiki uses outside the vault, and the paths of its bundled files."""

import os
import zlib

from awiki.core.errors import UsageError

# A script named after these commands would shadow a module: Python's `token`, the SDK's `mcp`.
# `import` is a keyword, so a module of that name could not be imported.
_SCRIPT_BY_COMMAND = {"token": "tokens", "mcp": "mcp_server", "import": "import_memory"}
_PACKAGE_DIRECTORY = os.path.abspath(__file__).rsplit(os.sep, __name__.count("."))[0]
# The directory that must be on `sys.path` to import this copy of awiki.
LIBRARY_DIRECTORY = os.path.dirname(_PACKAGE_DIRECTORY)


def _get_xdg_directory(variable: str, default: str) -> str:
    # The XDG specification says to ignore a relative path.
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else os.path.normpath(os.path.expanduser(default))


def get_cache_directory() -> str:
    return os.path.join(_get_xdg_directory("XDG_CACHE_HOME", "~/.cache"), "awiki")


def get_vault_cache_directory(root: str) -> str:
    """Return the owner's cache directory for the vault at the real path `root`."""
    return os.path.join(get_cache_directory(), "vaults", hash_path(root))


def get_state_directory() -> str:
    return os.path.join(_get_xdg_directory("XDG_STATE_HOME", "~/.local/state"), "awiki")


def get_data_directory() -> str:
    return os.path.join(_get_xdg_directory("XDG_DATA_HOME", "~/.local/share"), "awiki")


def get_config_home() -> str:
    return _get_xdg_directory("XDG_CONFIG_HOME", "~/.config")


def get_config_directory() -> str:
    override = os.environ.get("AGENT_WIKI_CONFIG_DIR")
    return expand_path(override) if override else os.path.join(get_config_home(), "agent-wiki")


def get_bundled_path(kind: str, *names: str) -> str:
    """Return the path of `names` under `kind`, which is `scripts`, `skills` or `templates`.

    A wheel has those directories in `awiki/_bundle`; a clone or a bundle has them at its root.
    """
    base = os.path.join(_PACKAGE_DIRECTORY, "_bundle")
    if not os.path.isdir(base):
        base = os.path.dirname(LIBRARY_DIRECTORY)
    return os.path.join(base, kind, *names)


def expand_path(path: str) -> str:
    """Return the user-supplied `path` as an absolute path with `~` expanded.

    Raises UsageError if it contains a `${VARIABLE}` that no shell expanded.
    """
    if "${" in path:
        raise UsageError(f"the path {path} contains an unexpanded variable; pass the real path")
    return os.path.abspath(os.path.expanduser(path))


def make_relative(path: str, directory: str) -> str:
    """Return the absolute `path` relative to `directory`, with `/`; unchanged if it is outside."""
    prefix = os.path.join(directory, "")
    if not os.path.normcase(path).startswith(os.path.normcase(prefix)):
        return path
    return path[len(prefix) :].replace(os.sep, "/")


def hash_path(path: str) -> str:
    """Return a stable 16-digit hexadecimal hash of `path`, for use as a file name."""
    # zlib's checksums are used because hashlib is slow to import.
    data = os.fsencode(path)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def list_commands() -> list[str]:
    """Return one name per script, sorted; `ingest_conversation.py` gives `ingest-conversation`."""
    scripts = [
        name[:-3] for name in os.listdir(get_bundled_path("scripts")) if name.endswith(".py")
    ]
    command_by_script = {script: command for command, script in _SCRIPT_BY_COMMAND.items()}
    return sorted(command_by_script.get(script, script).replace("_", "-") for script in scripts)


def get_script_path(command: str) -> str:
    script = _SCRIPT_BY_COMMAND.get(command, command).replace("-", "_")
    return get_bundled_path("scripts", f"{script}.py")
