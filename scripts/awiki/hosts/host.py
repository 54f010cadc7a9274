"""The record that describes a coding agent: its paths, hook events and MCP configuration."""

import contextlib
import json
import os
import re

from awiki.core import app_directories, files, platform
from awiki.core.errors import AwikiError
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

# The hook actions. Their values appear in the JSON of `awiki hook status`.
ACTION_CONTEXT = "context"  # Add relevant pages to the model's context.
ACTION_SWEEP = "sweep"  # Store every finished conversation.
ACTION_STORE = "file"  # Store the current conversation.
SHARED_SKILL_DIRECTORY = ".agents/skills"


class McpConfig(Record):
    """The file in which a program lists its MCP servers. The suffix of `path` gives the syntax."""

    path: str
    servers_key: str = "mcpServers"
    allows_json_comments: bool = False
    # Whether an entry's `command` is the whole argv, rather than a program with separate `args`.
    has_argv_command: bool = False
    # Settings that awiki's entry gets unless the user has set them.
    entry_defaults: Mapping[str, object] | None = None


class Host(Record):
    """One coding agent.

    In both lists of skill directories, awiki installs into the first; the host reads them all.
    """

    name: str
    title: str
    home: str
    user_skill_directories: Sequence[str]
    project_skill_directories: Sequence[str]
    # What a user types to invoke a skill, with `{}` for the skill's name.
    skill_call_format: str
    hooks_path: str
    # A key of `hook_formats.FORMATS`.
    hooks_format: str
    # Pairs of the host's event name and the hook action that runs on it.
    events: Sequence[tuple[str, str]]
    mcp_config: McpConfig
    # The environment variables that locate the host's files.
    env_variables: Sequence[str] = ()
    # For a tool event, the pattern of the tool names that start the hook. By default all do.
    tool_matchers: Mapping[str, str] | None = None
    # Maps the vault's root to the steps that the user must take before hooks and skills work.
    list_manual_steps: Callable[[str], list[str]] | None = None
    # The shell that runs its hooks on Windows; see `invocation.join_command`.
    windows_shell: str = "posix"

    @property
    def is_present(self) -> bool:
        return os.path.isdir(self.home)

    def has_context_hook(self) -> bool:
        """Return whether the hook file runs `awiki context`, without parsing it."""
        return f" --agent {self.name}".encode() in (files.read_bytes(self.hooks_path) or b"")


def resolve_directory(default: str, env_variable: str = "") -> str:
    """Return the path in `env_variable` if it is set, else `default` under the user's home."""
    return app_directories.expand_path(os.environ.get(env_variable) or os.path.join("~", default))


def resolve_application_directory(name: str) -> str:
    """Return the directory in which the desktop application `name` keeps its settings."""
    if platform.IS_WINDOWS:
        return os.path.normpath(os.path.join(resolve_directory("AppData/Roaming", "APPDATA"), name))
    macos_base = resolve_directory("Library/Application Support")
    base = macos_base if os.path.isdir(macos_base) else app_directories.get_config_home()
    return os.path.join(base, name)


def list_configured_directories(env_variable: str, settings_path: str, key: str) -> list[str]:
    """Return the absolute paths in `env_variable` and under `key` in the JSON `settings_path`.

    A relative path is omitted, because it depends on the directory in which the host ran.
    """
    paths = [os.environ.get(env_variable, "")]
    pattern = rf'(?m)(?:^|[{{,])\s*"{key}"\s*:\s*("(?:[^"\\\n]|\\.)*")'
    with contextlib.suppress(AwikiError, OSError, ValueError):
        paths += map(json.loads, re.findall(pattern, files.read_text(settings_path) or ""))
    return [
        os.path.normpath(path) for path in map(os.path.expanduser, paths) if os.path.isabs(path)
    ]
