"""pi, which has no command hooks, so an extension calls awiki."""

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
    home = resolve_directory(".pi/agent", "PI_CODING_AGENT_DIR")
    return Host(
        name="pi",
        title="pi",
        home=home,
        env_variables=["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
        user_skill_directories=[
            os.path.join(home, "skills"),
            resolve_directory(SHARED_SKILL_DIRECTORY),
        ],
        project_skill_directories=[".pi/skills", SHARED_SKILL_DIRECTORY],
        skill_call_format="/skill:{}",
        hooks_path=os.path.join(home, "extensions", "awiki.ts"),
        hooks_format="plugin",
        events=[("prompt", ACTION_CONTEXT), ("start", ACTION_SWEEP), ("end", ACTION_STORE)],
        # Without direct exposure, pi offers the tools only through its own `codemode` tool.
        mcp_config=McpConfig(os.path.join(home, "mcp.json"), entry_defaults={"exposure": "direct"}),
    )


def list_custom_session_directories() -> list[str]:
    """Return the session directories that pi's environment variable and settings name."""
    settings_path = os.path.join(build_host().home, "settings.json")
    return list_configured_directories("PI_CODING_AGENT_SESSION_DIR", settings_path, "sessionDir")
