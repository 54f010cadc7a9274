"""Codex CLI."""

import json
import os
import tomllib
from functools import partial

from awiki.core import app_directories, files
from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    SHARED_SKILL_DIRECTORY,
    Host,
    McpConfig,
    resolve_directory,
)

# Codex starts an MCP server with only the environment variables that its entry lists.
_MCP_ENV_VARIABLES = [
    "AGENT_WIKI_CONFIG_DIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
]


def build_host() -> Host:
    home = resolve_directory(".codex", "CODEX_HOME")
    config_path = os.path.join(home, "config.toml")
    return Host(
        name="codex",
        title="Codex",
        home=home,
        env_variables=["CODEX_HOME"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            resolve_directory(SHARED_SKILL_DIRECTORY),
        ],
        project_skill_directories=[".codex/skills", SHARED_SKILL_DIRECTORY],
        skill_call_format="${}",
        hooks_path=os.path.join(home, "hooks.json"),
        windows_shell="powershell",
        hooks_format="grouped-json",
        events=[
            ("UserPromptSubmit", ACTION_CONTEXT),
            ("SessionStart", ACTION_CONTEXT),
            ("SessionStart", ACTION_SWEEP),
            ("PreCompact", ACTION_STORE),
            # Unlike Claude Code, Codex does not fire SessionStart again after compaction.
            ("PostCompact", ACTION_CONTEXT),
            ("SessionEnd", ACTION_STORE),
            ("PreToolUse", ACTION_CONTEXT),
            ("PostToolUse", ACTION_CONTEXT),
            ("SubagentStart", ACTION_CONTEXT),
        ],
        tool_matchers={"PreToolUse": "Bash|apply_patch", "PostToolUse": "Bash"},
        mcp_config=McpConfig(
            config_path, "mcp_servers", entry_defaults={"env_vars": _MCP_ENV_VARIABLES}
        ),
        list_manual_steps=partial(_list_manual_steps, config_path),
    )


def _list_manual_steps(config_path: str, vault_root: str) -> list[str]:
    """Return the steps that make Codex run the hooks and let its sandbox write to `vault_root`."""
    try:
        config = tomllib.loads(files.read_text(config_path) or "")
    except tomllib.TOMLDecodeError as error:
        return [f"fix {config_path}, which Codex cannot parse: {error}"]
    steps = ["trust the hooks with /hooks in Codex, which skips them until you have"]
    writable_roots = config.get("sandbox_workspace_write", {}).get("writable_roots", [])
    missing_roots = [
        directory
        for directory in filter(
            None,
            (
                vault_root,
                app_directories.get_cache_directory(),
                app_directories.get_state_directory(),
            ),
        )
        if not any(
            os.path.join(directory, "").startswith(os.path.join(root, ""))
            for root in writable_roots
        )
    ]
    if missing_roots:
        roots_json = json.dumps([*writable_roots, *missing_roots], ensure_ascii=False)
        steps.append(
            f"let its sandbox save pages; in {config_path}, set\n"
            f"[sandbox_workspace_write]\nwritable_roots = {roots_json}"
        )
    return steps
