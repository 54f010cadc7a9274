"""Gemini CLI."""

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
    user_home = resolve_directory("", "GEMINI_CLI_HOME")
    home = os.path.join(user_home, ".gemini")
    settings_path = os.path.join(home, "settings.json")
    return Host(
        name="gemini",
        title="Gemini CLI",
        home=home,
        env_variables=["GEMINI_CLI_HOME"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            os.path.join(user_home, SHARED_SKILL_DIRECTORY),
        ],
        project_skill_directories=[".gemini/skills", SHARED_SKILL_DIRECTORY],
        skill_call_format="/{}",
        hooks_path=settings_path,
        windows_shell="powershell",
        hooks_format="grouped-jsonc-milliseconds",
        # SessionStart adds no context, because that makes Gemini drop the first prompt on resume.
        # PreCompress has no hook, because it fires before every request.
        events=[
            ("BeforeAgent", ACTION_CONTEXT),
            ("SessionStart", ACTION_SWEEP),
            ("SessionEnd", ACTION_STORE),
            ("AfterTool", ACTION_CONTEXT),
        ],
        tool_matchers={"AfterTool": "run_shell_command|write_file|replace"},
        mcp_config=McpConfig(settings_path, allows_json_comments=True),
    )
