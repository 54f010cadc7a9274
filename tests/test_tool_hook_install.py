"""The tool hooks that `awiki hook` and the Claude Code plugin install, and the hosts' plugins."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from awiki.hosts import hooks, protocol, registry, tool_calls
from awiki.hosts.host import ACTION_CONTEXT
from windows_support import HERMES_DIRECTORY

TEXT = "Releases leave from the pipeline alone."
HERMES_CONFIG = "plugins:\n  enabled:\n    - mine\n"
NODE_CALLS = {
    "pi": """
        const handlers = {};
        plugin({ on: (name, handler) => (handlers[name] = handler) });
        const sessionManager = { getSessionId: () => "s", getSessionFile: () => "" };
        const event = { toolName: "bash", input, content: [{ text: "ok" }], isError: false };
        const result = await handlers.tool_result(event, { cwd: ".", sessionManager });
        console.log(result.content.map((part) => part.text).join());
    """,
    "opencode": """
        const handlers = await plugin.server({ directory: "." });
        const result = { output: "ok", metadata: { exit: 0 } };
        await handlers["tool.execute.after"]({ tool: "bash", sessionID: "s", args: input }, result);
        console.log(result.output);
    """,
}


@pytest.fixture
def saved_page(cli, vault):
    cli("save", "--title=Releasing", "--global", "--command=make release", stdin=TEXT)


def test_upgrade_adds_tool_hooks_and_uninstall_removes_them(cli, home):
    path = home / ".claude/settings.json"
    cli("hook", "install", "--agent=claude", "--only=context")
    installed = json.loads(path.read_text())["hooks"]
    assert "Edit" in installed["PreToolUse"][0]["matcher"].split("|")
    old_hooks = {name: installed[name] for name in ("UserPromptSubmit", "SessionStart")}
    path.write_text(json.dumps({"model": "big", "hooks": old_hooks}))
    assert "PreToolUse" in hooks.get_hook_status(registry.get_host("claude")).problem
    cli("hook", "install", "--agent=claude", "--only=context")
    assert json.loads(path.read_text())["hooks"] == installed
    cli("hook", "uninstall", "--agent=claude")
    assert json.loads(path.read_text()) == {"model": "big"}


def test_claude_plugin_has_the_installed_context_hooks():
    host = registry.get_host("claude")
    manifest = json.loads((Path(__file__).parent.parent / ".claude-plugin/plugin.json").read_text())
    matchers = {name: entry.get("matcher") for name, (entry,) in manifest["hooks"].items()}
    events = [name for name, action in host.events if action == ACTION_CONTEXT]
    assert matchers == {name: host.tool_matchers.get(name) for name in events}
    assert {*tool_calls.FAILURE_EVENTS, protocol.SUBAGENT_START_EVENT} & set(events)


def test_hermes_plugin_is_installed_run_and_removed(cli, home, saved_page):
    config, directory = (
        home / f"{HERMES_DIRECTORY}/config.yaml",
        home / f"{HERMES_DIRECTORY}/plugins/awiki",
    )
    config.parent.mkdir()
    config.write_text(HERMES_CONFIG)
    cli("hook", "install", "--agent=hermes")
    assert yaml.safe_load(config.read_text())["plugins"]["enabled"] == ["mine", "awiki"]
    add_context = runpy.run_path(directory / "__init__.py")["add_context"]
    result = '{"output": "ok", "exit_code": 0}'
    assert add_context("terminal", {"command": "make"}, result) is None
    response = json.loads(add_context("terminal", {"command": "make release"}, result))
    assert response["output"] == "ok" and TEXT in response["context"]
    (directory / "__init__.py").write_text("")
    assert hooks.is_plugin_outdated(registry.get_host("hermes"))
    cli("hook", "uninstall", "--agent=hermes", "--only=context")
    assert yaml.safe_load(config.read_text())["plugins"]["enabled"] == ["mine"]
    cli("hook", "uninstall", "--agent=hermes")
    assert config.read_text() == HERMES_CONFIG and not directory.parent.exists()


def test_foreign_hermes_plugin_is_kept(cli, home):
    (directory := home / f"{HERMES_DIRECTORY}/plugins/awiki").mkdir(parents=True)
    (directory / "plugin.yaml").write_text("name: awiki\n")
    assert "not written by awiki" in cli("hook", "install", "--agent=hermes", status=1).stderr
    cli("hook", "uninstall", "--agent=hermes")
    assert (directory / "plugin.yaml").read_text() == "name: awiki\n"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("agent", NODE_CALLS)
def test_plugin_appends_context_to_the_result(cli, saved_page, agent):
    cli("hook", "install", "--agent", agent, "--only=context")
    source = Path(registry.get_host(agent).hooks_path).read_text()
    source = source.replace("export default", "const plugin =")
    script = f'{source};\nconst input = {{ command: "make release" }};{NODE_CALLS[agent]}'
    output = subprocess.check_output(["node", "--input-type=module", "-e", script], text=True)
    assert output.startswith("ok") and TEXT in output
