"""Claude Code."""

import os

from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    Host,
    McpConfig,
    resolve_directory,
)


def build_host() -> Host:
    home = resolve_directory(".claude", "CLAUDE_CONFIG_DIR")
    # By default `.claude.json` is beside `home`; with CLAUDE_CONFIG_DIR it is inside.
    mcp_path = os.path.join(resolve_directory("", "CLAUDE_CONFIG_DIR"), ".claude.json")
    return Host(
        name="claude",
        title="Claude Code",
        home=home,
        env_variables=["CLAUDE_CONFIG_DIR"],
        user_skill_directories=[os.path.join(home, "skills")],
        project_skill_directories=[".claude/skills"],
        skill_call_format="/{}",
        hooks_path=os.path.join(home, "settings.json"),
        hooks_format="grouped-json",
        events=[
            ("UserPromptSubmit", ACTION_CONTEXT),
            ("SessionStart", ACTION_CONTEXT),
            ("SessionStart", ACTION_SWEEP),
            ("PreCompact", ACTION_STORE),
            ("SessionEnd", ACTION_STORE),
            ("PreToolUse", ACTION_CONTEXT),
            ("PostToolUse", ACTION_CONTEXT),
            ("PostToolUseFailure", ACTION_CONTEXT),
            ("SubagentStart", ACTION_CONTEXT),
        ],
        tool_matchers={
            "PreToolUse": "Bash|PowerShell|Edit|MultiEdit|Write|NotebookEdit",
            "PostToolUse": "Bash|PowerShell",
        },
        mcp_config=McpConfig(mcp_path),
    )
