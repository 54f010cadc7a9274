"""OpenCode, which has no command hooks, so a plugin calls awiki."""

import os

from awiki.core import app_directories
from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    SHARED_SKILL_DIRECTORY,
    Host,
    McpConfig,
    resolve_directory,
)


def get_database_path() -> str:
    """Return the path of the SQLite database that holds OpenCode's conversations."""
    data_directory = os.path.join(os.path.dirname(app_directories.get_data_directory()), "opencode")
    return os.path.join(data_directory, os.environ.get("OPENCODE_DB") or "opencode.db")


def build_host() -> Host:
    home = os.path.join(app_directories.get_config_home(), "opencode")
    skill_directories = [".opencode/skills", ".claude/skills", SHARED_SKILL_DIRECTORY]
    jsonc_path = os.path.join(home, "opencode.jsonc")
    return Host(
        name="opencode",
        title="OpenCode",
        home=home,
        env_variables=["OPENCODE_DB"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            *map(resolve_directory, skill_directories),
        ],
        project_skill_directories=skill_directories,
        skill_call_format="/{}",
        hooks_path=os.path.join(home, "plugins", "awiki.js"),
        hooks_format="plugin",
        events=[("prompt", ACTION_CONTEXT), ("start", ACTION_SWEEP), ("end", ACTION_STORE)],
        mcp_config=McpConfig(
            jsonc_path if os.path.exists(jsonc_path) else os.path.join(home, "opencode.json"),
            "mcp",
            allows_json_comments=True,
            has_argv_command=True,
            entry_defaults={"type": "local"},
        ),
    )
