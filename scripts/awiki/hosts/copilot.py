"""GitHub Copilot: its CLI, and its agent in VS Code, which reads the same skills and hooks."""

import os

from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    SHARED_SKILL_DIRECTORY,
    Host,
    McpConfig,
    resolve_application_directory,
    resolve_directory,
)


def list_vscode_directories() -> list[str]:
    """Return the user data directories of VS Code, of its Insiders build and of its server."""
    return [
        resolve_application_directory("Code/User"),
        resolve_application_directory("Code - Insiders/User"),
        resolve_directory(".vscode-server/data/User"),
    ]


def build_host() -> Host:
    home = resolve_directory(".copilot", "COPILOT_HOME")
    return Host(
        name="copilot",
        title="GitHub Copilot",
        home=home,
        env_variables=["COPILOT_HOME"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            resolve_directory(SHARED_SKILL_DIRECTORY),
        ],
        project_skill_directories=[".github/skills", ".claude/skills", SHARED_SKILL_DIRECTORY],
        skill_call_format="/{}",
        hooks_path=os.path.join(home, "hooks", "awiki.json"),
        windows_shell="powershell",
        hooks_format="typed-json",
        # With these PascalCase names the CLI sends the same snake_case fields as VS Code.
        events=[
            ("UserPromptSubmit", ACTION_CONTEXT),
            ("SessionStart", ACTION_CONTEXT),
            ("SessionStart", ACTION_SWEEP),
            # Neither program has an event after compaction, so this one resets the offered pages.
            ("PreCompact", ACTION_CONTEXT),
            # VS Code does not fire SessionEnd.
            ("Stop", ACTION_STORE),
            ("SessionEnd", ACTION_STORE),
            # The model would see the context of PreToolUse no earlier, so one hook suffices.
            ("PostToolUse", ACTION_CONTEXT),
            ("SubagentStart", ACTION_CONTEXT),
        ],
        mcp_config=McpConfig(
            os.path.join(home, "mcp-config.json"), entry_defaults={"type": "local", "tools": ["*"]}
        ),
    )
