"""Qwen Code."""

import os

from awiki.hosts.host import (
    ACTION_CONTEXT,
    ACTION_STORE,
    ACTION_SWEEP,
    SHARED_SKILL_DIRECTORY,
    Host,
    McpConfig,
    list_configured_directories,
    resolve_directory,
)


def build_host() -> Host:
    home = resolve_directory(".qwen", "QWEN_HOME")
    settings_path = os.path.join(home, "settings.json")
    return Host(
        name="qwen",
        title="Qwen Code",
        home=home,
        env_variables=["QWEN_HOME", "QWEN_RUNTIME_DIR"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            resolve_directory(SHARED_SKILL_DIRECTORY),
        ],
        project_skill_directories=[".qwen/skills", SHARED_SKILL_DIRECTORY],
        skill_call_format="/{}",
        hooks_path=settings_path,
        windows_shell="cmd",
        hooks_format="grouped-jsonc",
        events=[
            ("UserPromptSubmit", ACTION_CONTEXT),
            ("SessionStart", ACTION_CONTEXT),
            ("SessionStart", ACTION_SWEEP),
            # `qwen -p` does not fire SessionEnd.
            ("Stop", ACTION_STORE),
            ("SessionEnd", ACTION_STORE),
            ("PreToolUse", ACTION_CONTEXT),
            ("PostToolUse", ACTION_CONTEXT),
            ("PostToolUseFailure", ACTION_CONTEXT),
            ("SubagentStart", ACTION_CONTEXT),
        ],
        tool_matchers={
            "PreToolUse": "run_shell_command|write_file|edit",
            "PostToolUse": "run_shell_command",
        },
        mcp_config=McpConfig(settings_path, allows_json_comments=True),
    )


def list_custom_runtime_directories() -> list[str]:
    """Return the directories that Qwen Code is configured to store conversations in."""
    settings_path = build_host().hooks_path
    return list_configured_directories("QWEN_RUNTIME_DIR", settings_path, "runtimeOutputDir")
