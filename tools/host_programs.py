"""For each real host: its package, its mock model configuration and its one-prompt command."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from mock_model import ToolCall

# Each run has its own network namespace, so a fixed port is always free.
MODEL_PORT = 8471
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"


@dataclass
class HostProgram:
    name: str
    package: str
    # The argv of a non-interactive run, to which the prompt is appended.
    command: list[str]
    # The prompt prefix that invokes the awiki-save skill.
    skill_prompt: str
    # The name of the host's shell tool, and of that tool's command parameter.
    shell_tool: tuple[str, str]
    config_files: dict[str, str]
    environment: dict[str, str] = field(default_factory=dict)
    # The tool that loads a skill, for hosts in which a prompt cannot.
    skill_tool: str = ""
    # The tool that loads an MCP tool, for hosts that do not wait for MCP servers to start.
    tool_search_tool: str = ""
    # The namespace of awiki's MCP tools, for hosts that do not prefix tool names.
    mcp_namespace: str = ""
    # The tool that calls an MCP tool by name, or from JavaScript, for hosts that do not list them.
    tool_call_tool: str = ""
    code_tool: str = ""
    # The parameter of `skill_tool` that takes the skill's name.
    skill_parameter: str = "name"
    # A separate installation directory, for a package whose command or dependencies conflict.
    prefix: str = ""
    # The Python version, for a package on PyPI.
    python_version: str = ""
    # The tool that writes a file, and its path and text parameters. Codex uses a shell command.
    write_tool: tuple[str, str, str] | None = None
    # Returns the call that starts a subagent on a prompt, and how long the parent must then wait.
    subagent_call: Callable[[str], ToolCall] | None = None
    subagent_wait_seconds: int = 0
    # The query for `tool_search_tool` that loads the subagent's tool, if the host defers it.
    subagent_tool_query: str = ""


def _define_subagent_call(tool: str, **arguments: str) -> Callable[[str], ToolCall]:
    return lambda prompt: ToolCall(
        tool, {"description": "An errand", "prompt": prompt, **arguments}
    )


_CODEX_CONFIG = f"""\
model = "mock-model"
model_provider = "mock"
# By default the first turn starts without an MCP server that is slow to start.
mcp_optional_startup_grace_ms = 30000

[model_providers.mock]
name = "mock"
base_url = "{MODEL_URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
_PI_PROVIDER = {"baseUrl": MODEL_URL, "api": "anthropic-messages", "apiKey": "dummy"}
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/anthropic",
    "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": "dummy"},
    "models": {"mock-model": {}},
}
_OPENCODE_CONFIG_FILES = {
    ".config/opencode/opencode.json": json.dumps(
        {"model": "mock/mock-model", "provider": {"mock": _OPENCODE_PROVIDER}}
    )
}
_OPENCODE_ENVIRONMENT = {
    "npm_config_offline": "true",
    **{
        f"OPENCODE_DISABLE_{feature}": "1"
        for feature in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    },
}
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
}
_HERMES_CONFIG = f"""\
model:
  default: mock-model
  provider: custom
  base_url: {MODEL_URL}/v1
  api_key: dummy
  context_length: 128000
"""

HOST_PROGRAMS = [
    HostProgram(
        name="claude",
        package="@anthropic-ai/claude-code",
        command=["claude", "--allowedTools", "Bash,Write,mcp__awiki", "-p"],
        skill_prompt="/awiki-save",
        write_tool=("Write", "file_path", "content"),
        subagent_call=_define_subagent_call("Agent"),
        shell_tool=("Bash", "command"),
        tool_search_tool="ToolSearch",
        config_files={".claude/settings.json": "{}"},
        environment={
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
    ),
    HostProgram(
        name="codex",
        package="@openai/codex",
        command=[
            *("codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"),
            *("--sandbox", "workspace-write"),
            # The scratch home may be in /tmp, which the sandbox would otherwise leave writable.
            *("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),
        ],
        skill_prompt="$awiki-save",
        subagent_call=lambda prompt: ToolCall("spawn_agent", {"message": prompt}, "multi_agent_v1"),
        subagent_wait_seconds=5,
        shell_tool=("exec_command", "cmd"),
        config_files={".codex/config.toml": _CODEX_CONFIG},
        environment={"MOCK_KEY": "dummy"},
        mcp_namespace="mcp__awiki",
    ),
    HostProgram(
        name="pi",
        package="@earendil-works/pi-coding-agent",
        command=["pi", "-p"],
        skill_prompt="/skill:awiki-save",
        write_tool=("write", "path", "content"),
        shell_tool=("bash", "command"),
        config_files={
            ".pi/agent/models.json": json.dumps(
                {"providers": {"mock": {**_PI_PROVIDER, "models": [{"id": "mock-model"}]}}}
            ),
            ".pi/agent/settings.json": '{"defaultProvider": "mock", "defaultModel": "mock-model"}',
        },
        environment={"PI_OFFLINE": "1"},
    ),
    HostProgram(
        name="opencode",
        package="opencode-ai",
        command=["opencode", "run"],
        skill_prompt="Save this:",
        skill_tool="skill",
        write_tool=("write", "filePath", "content"),
        subagent_call=_define_subagent_call("task", subagent_type="general"),
        shell_tool=("bash", "command"),
        config_files=_OPENCODE_CONFIG_FILES,
        environment=_OPENCODE_ENVIRONMENT,
    ),
    HostProgram(
        name="opencode2",
        package="@opencode/cli",
        prefix="opencode2",
        # Without --standalone, a background server would outlive the run.
        command=["opencode", "run", "--standalone", "--auto"],
        skill_prompt="Save this:",
        skill_tool="skill",
        skill_parameter="id",
        write_tool=("write", "path", "content"),
        subagent_call=_define_subagent_call("subagent", agent="general"),
        shell_tool=("shell", "command"),
        code_tool="execute",
        config_files=_OPENCODE_CONFIG_FILES,
        environment=_OPENCODE_ENVIRONMENT,
    ),
    HostProgram(
        name="gemini",
        package="@google/gemini-cli",
        command=["gemini", "-y", "-p"],
        skill_prompt="Save this:",
        skill_tool="activate_skill",
        write_tool=("write_file", "file_path", "content"),
        shell_tool=("run_shell_command", "command"),
        config_files={".gemini/settings.json": json.dumps(_GEMINI_SETTINGS)},
        environment={
            "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
    ),
    HostProgram(
        name="hermes",
        package="hermes-agent[mcp]",
        prefix="hermes",
        python_version="3.13",
        command=["hermes", "chat", "--accept-hooks", "-q"],
        skill_prompt="Save this:",
        skill_tool="skill_view",
        write_tool=("write_file", "path", "content"),
        shell_tool=("terminal", "command"),
        config_files={".hermes/config.yaml": _HERMES_CONFIG},
    ),
    HostProgram(
        name="qwen",
        package="@qwen-code/qwen-code",
        prefix="qwen",
        command=["qwen", "-y", "-p"],
        skill_prompt="/awiki-save",
        write_tool=("write_file", "file_path", "content"),
        subagent_call=lambda prompt: ToolCall(
            "tool_call",
            {
                "name": "agent",
                "arguments": {
                    "description": "An errand",
                    "prompt": prompt,
                    "subagent_type": "general-purpose",
                },
            },
        ),
        shell_tool=("run_shell_command", "command"),
        tool_search_tool="tool_search",
        tool_call_tool="tool_call",
        subagent_tool_query="select:agent",
        subagent_wait_seconds=5,
        config_files={".qwen/settings.json": '{"security": {"auth": {"selectedType": "openai"}}}'},
        environment={
            "OPENAI_BASE_URL": f"{MODEL_URL}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_MODEL": "mock-model",
        },
    ),
    HostProgram(
        name="copilot",
        package="@github/copilot",
        prefix="copilot",
        command=["copilot", "--allow-all", "-p"],
        skill_prompt="Save this:",
        skill_tool="skill",
        skill_parameter="skill",
        write_tool=("create", "path", "file_text"),
        subagent_call=_define_subagent_call("task", name="errand", agent_type="task"),
        shell_tool=("bash", "command"),
        config_files={".copilot/settings.json": "{}"},
        environment={
            "COPILOT_PROVIDER_BASE_URL": f"{MODEL_URL}/v1",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_OFFLINE": "true",
        },
    ),
]
