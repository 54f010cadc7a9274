"""What awiki's own commands printed or were given is not copied into a stored transcript."""

import pytest

from awiki.conversations.conversation import RESULT, Conversation
from awiki.core import redaction
from conversations import Chat

PAGE_TEXT = "The oncologist confirmed the lymphoma diagnosis."


def list_results(conversation):
    return [turn.text for turn in conversation.turns if turn.kind == RESULT]


@pytest.mark.parametrize(
    ("tool_name", "arguments"),
    [
        ("Bash", {"command": "awiki show Biopsy"}),
        ("Bash", {"command": "awiki import --dry-run"}),
        ("Bash", {"command": "cd /srv && ~/.local/bin/aw search lymphoma | head"}),
        ("Bash", {"command": "'/my bin/awiki' --vault '/my wiki' recall lymphoma"}),
        ("Bash", {"command": "/usr/bin/env PYTHONPATH=/a python3 -P -m awiki list"}),
        ("shell", '{"command": ["bash", "-lc", "awiki --vault=work show Biopsy"]}'),
        ("exec", 'await tools.exec_command({cmd: "awiki show Biopsy"})'),
        ("mcp__notes__memory_read", {"path": "research/biopsy.md"}),
    ],
)
def test_output_of_own_command_is_dropped(tool_name, arguments):
    conversation = Conversation("claude-code", "s1")
    conversation.add_tool_call(tool_name, arguments)
    conversation.add_tool_result(PAGE_TEXT)
    conversation.add_tool_call("Bash", {"command": "cd awiki && grep -r awiki src; awk show"})
    conversation.add_tool_result("3 matches")
    assert list_results(conversation) == ["3 matches"]


def test_parallel_results_are_matched_by_call_id():
    conversation = Conversation("claude-code", "s1")
    conversation.add_tool_call("Bash", {"command": "awiki show Biopsy"}, "first")
    conversation.add_tool_call("Bash", {"command": "pytest"}, "second")
    conversation.add_tool_result("7 passed", "second")
    conversation.add_tool_result(PAGE_TEXT, "first")
    assert list_results(conversation) == ["7 passed"]


def test_stored_transcript_has_no_text_of_shown_or_saved_page(vault, cli, home):
    chat = Chat(home).add_exchange()
    chat.add_tool_call("Bash", {"command": f"awiki save --title A <<EOF\n{PAGE_TEXT}\nEOF"}, "ok")
    chat.add_tool_call("mcp__awiki__memory_save", {"title": "B", "text": PAGE_TEXT}, "ok")
    chat.add_tool_call("Bash", {"command": "awiki show A"}, PAGE_TEXT)
    cli("sync")
    assert "awiki show A" in vault.read(chat.raw)
    assert not any(b"lymphoma" in content for content in vault.snapshot().values())


def test_session_reference_is_not_a_secret_but_a_session_cookie_is():
    value = "d3973000-b83a-4c04-" + "8370-f8a7961178d2"
    assert not redaction.find_secrets(f"parent_session: {value}\n")
    assert redaction.find_secrets(f"shop_session={value}\n")
