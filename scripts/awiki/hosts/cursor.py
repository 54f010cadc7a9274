"""Cursor, which also reads Claude Code's and Codex's skills and runs Claude Code's hooks."""

import os

from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    SHARED_SKILL_DIRECTORY,
    Host,
    McpConfig,
    resolve_directory,
)


def build_host() -> Host:
    home = resolve_directory(".cursor")
    skill_directories = [
        ".cursor/skills",
        ".claude/skills",
        ".codex/skills",
        SHARED_SKILL_DIRECTORY,
    ]
    return Host(
        name="cursor",
        title="Cursor",
        home=home,
        user_skill_directories=[resolve_directory(path) for path in skill_directories],
        project_skill_directories=skill_directories,
        skill_call_format="/{}",
        hooks_path=os.path.join(home, "hooks.json"),
        windows_shell="powershell",
        hooks_format="versioned-json",
        events=[
            ("beforeSubmitPrompt", ACTION_CONTEXT),
            ("sessionStart", ACTION_CONTEXT),
            ("sessionStart", ACTION_SWEEP),
            ("preCompact", ACTION_STORE),
            ("sessionEnd", ACTION_STORE),
            ("preToolUse", ACTION_CONTEXT),
            ("postToolUse", ACTION_CONTEXT),
        ],
        mcp_config=McpConfig(os.path.join(home, "mcp.json")),
    )
