"""The memory file that a host loads by itself, whose imported copy the hooks do not repeat."""

import os
from contextvars import ContextVar

CLAUDE_INDEX, CODEX_SUMMARY = "MEMORY.md", "memory_summary.md"

# The host whose hook this process answers, and its working directory.
calling_host: ContextVar[tuple[str, str]] = ContextVar("calling_host", default=("", ""))


def encode_project_path(path: str) -> str:
    """Return the name of the directory in which Claude Code stores the project at `path`."""
    # Claude Code replaces each UTF-16 code unit.
    return "".join(
        char if char.isascii() and char.isalnum() else "-" * (1 + (char > "\uffff"))
        for char in path
    )


def _read_claude_setting(paths: list[str], key: str) -> object:
    """Return the value of `key` in the first of the settings files `paths` that has it, or None."""
    for path in paths:
        try:
            with open(path, "rb") as file:
                data = file.read()
            if key.encode() in data:
                import json

                return json.loads(data)[key]
        except OSError, ValueError, LookupError, TypeError:
            continue
    return None


def get_custom_claude_directory(home: str) -> str:
    """Return the `autoMemoryDirectory` of the user's settings in Claude Code's `home`, or ""."""
    value = _read_claude_setting([f"{home}/settings.json"], "autoMemoryDirectory")
    return os.path.realpath(os.path.expanduser(value)) if value and isinstance(value, str) else ""


def _find_claude_index(cwd: str) -> str:
    from awiki.core import projects
    from awiki.hosts.host import resolve_directory

    home = resolve_directory(".claude", "CLAUDE_CONFIG_DIR")
    root = checkout.root if (checkout := projects.find_checkout(cwd)) else os.path.realpath(cwd)
    directory = get_custom_claude_directory(home)
    path = f"{directory or f'{home}/projects/{encode_project_path(root)}/memory'}/{CLAUDE_INDEX}"
    if not os.path.isfile(path) or os.environ.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY") in (
        "1",
        "true",
    ):
        return ""
    project_paths = [f"{root}/.claude/settings.local.json", f"{root}/.claude/settings.json"]
    setting = _read_claude_setting([*project_paths, f"{home}/settings.json"], "autoMemoryEnabled")
    return "" if setting is False else path


def _find_codex_summary() -> str:
    from awiki.core import files
    from awiki.hosts.host import resolve_directory

    home = resolve_directory(".codex", "CODEX_HOME")
    if not os.path.isfile(path := f"{home}/memories/{CODEX_SUMMARY}"):
        return ""
    import re

    # tomllib takes longer to import than the hook's whole query.
    switch = rb"(?m)^[ \t]*(?:\w+\.)?(?:use_)?memories[ \t]*=[ \t]*false\b"
    return "" if re.search(switch, files.read_bytes(f"{home}/config.toml") or b"") else path


def find_loaded_file() -> str:
    """Return the path of the memory file that `calling_host` has loaded, or ""."""
    host, cwd = calling_host.get()
    if host == "claude" and cwd:
        path = _find_claude_index(cwd)
    else:
        path = _find_codex_summary() if host == "codex" else ""
    directory, name = os.path.split(path)
    return path and os.path.join(os.path.realpath(directory), name)
