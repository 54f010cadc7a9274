"""Hook events of the hosts that run other hosts' hooks, or that have no event after compaction."""

import json
import shutil
import subprocess

import pytest

PROMPT = "Remind me why the Postgres connection pool has a cap of twenty"
PAGE_TEXT = "We cap the Postgres connection pool at twenty, since larger pools exhausted it."
VSCODE_TRANSCRIPT = "/data/User/workspaceStorage/1a/GitHub.copilot-chat/transcripts/s.jsonl"
PROMPT_EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "s"}
COPILOT_EVENTS = {
    "cli": {**PROMPT_EVENT, "timestamp": "2027-01-07T17:27:10.156Z"},
    "vscode": {**PROMPT_EVENT, "transcript_path": VSCODE_TRANSCRIPT},
    "vscode-camel-case": {"hookEventName": "UserPromptSubmit", "sessionId": "s"},
}


@pytest.fixture(autouse=True)
def page(cli, vault):
    cli("save", "--title", "Pool sizing", "--topic", "decisions", stdin=PAGE_TEXT)


def send_event(cli, agent, event):
    return cli("context", "--agent", agent, stdin=json.dumps({"prompt": PROMPT, **event})).stdout


@pytest.mark.parametrize("event", COPILOT_EVENTS.values(), ids=COPILOT_EVENTS)
@pytest.mark.parametrize("answering_agent", ["claude", "copilot"])
def test_copilot_gets_one_response_in_both_forms(cli, event, answering_agent):
    cli("hook", "install", "--agent", answering_agent)
    responses = {
        agent: send_event(cli, agent, event) for agent in dict.fromkeys(["claude", answering_agent])
    }
    response = json.loads(responses.pop(answering_agent))
    assert PAGE_TEXT in response["additionalContext"]
    assert response["hookSpecificOutput"]["additionalContext"] == response["additionalContext"]
    assert not any(responses.values())


@pytest.mark.parametrize("agent", ["claude", "codex", "qwen"])
def test_other_hosts_get_only_the_nested_form_when_copilot_has_hooks(cli, agent):
    cli("hook", "install", "--agent", "copilot")
    event = {**PROMPT_EVENT, "transcript_path": "/projects/s.jsonl", "timestamp": "2027-01-07"}
    assert list(json.loads(send_event(cli, agent, event))) == ["hookSpecificOutput"]


def test_copilot_offers_page_again_after_compaction(cli):
    event = COPILOT_EVENTS["cli"]
    assert PAGE_TEXT in send_event(cli, "copilot", event)
    assert not send_event(cli, "copilot", {**event, "hook_event_name": "PreCompact"})
    assert PAGE_TEXT in send_event(cli, "copilot", event)


def test_hermes_offers_page_again_after_each_compaction(cli):
    for content in ["hello", "[CONTEXT COMPACTION] first", "[CONTEXT COMPACTION] second"]:
        extra = {"conversation_history": [{"role": "user", "content": content}]}
        event = {"hook_event_name": "pre_llm_call", "session_id": "s", "extra": extra}
        assert PAGE_TEXT in send_event(cli, "hermes", event)
        assert not send_event(cli, "hermes", event)


def test_gemini_offers_page_again_after_each_compaction(cli, tmp_path):
    path = tmp_path / "session.jsonl"
    event = {"hook_event_name": "BeforeAgent", "session_id": "s", "transcript_path": str(path)}
    record = {"id": "1", "type": "gemini", "content": "Got it. Thanks for the additional context!"}
    for compaction_count in range(3):
        path.write_text(f"{json.dumps(record)}\n" * compaction_count)
        assert PAGE_TEXT in send_event(cli, "gemini", event)
        assert not send_event(cli, "gemini", event)


def test_copilot_mcp_installation_covers_vscode(cli, home):
    (home / ".config/Code/User").mkdir(parents=True)
    cli("mcp", "install", "--agent", "copilot")
    cli_config = json.loads((home / ".copilot/mcp-config.json").read_text())
    vscode_config = json.loads((home / ".config/Code/User/mcp.json").read_text())
    assert cli_config["mcpServers"]["awiki"]["args"][-1] == "mcp"
    assert vscode_config["servers"]["awiki"]["type"] == "stdio"
    cli("mcp", "uninstall")
    assert not (home / ".config/Code/User/mcp.json").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_opencode_2_plugin_adds_synthetic_message(cli, home):
    cli("hook", "install", "--agent", "opencode", "--only", "context")
    plugin = (home / ".config/opencode/plugins/awiki.js").read_text()
    driver = f"""
        await setup({{}});
        const handlers = {{}};
        await setup({{
          location: {{ directory: "." }},
          event: {{ subscribe: () => [] }},
          tool: {{ hook: async () => {{}} }},
          session: {{
            get: async () => ({{}}),
            hook: async (name, handler) => (handlers[name] = handler),
            synthetic: async (message) => console.log(JSON.stringify(message)),
          }},
        }});
        await handlers.prompt({{ sessionID: "s", prompt: {{ text: {json.dumps(PROMPT)} }} }});
    """
    command = ["node", "--input-type=module", "-e", plugin + driver]
    message = json.loads(subprocess.check_output(command))
    assert PAGE_TEXT in message["text"]
    assert message["resume"] is False
