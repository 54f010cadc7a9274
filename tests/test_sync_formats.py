"""Who wrote what in a transcript, compaction summaries, and the variants of hosts' formats."""

import hashlib
import json
import sqlite3
from compression import zstd
from contextlib import closing

import pytest

from awiki import Wiki
from awiki.conversations import bundles
from awiki.markdown.note import Note
from conversations import (
    Chat,
    append_records,
    dump_vault,
    install_samples,
    list_summary_pages,
    set_file_age,
)
from windows_support import HERMES_DIRECTORY

PROMPT = "Why is the ledger total off by a cent?"
LONG_TEXT = "Copy the next shard and compare the row counts. " * 60 + "Then retire Rotterdam."
THREAD_ID = "01a2f135-c0f1-79a3-a4d7-0aa331b06478"
SUMMARY_PREAMBLE = "This session is being continued from a previous conversation.\n\nSummary:\n"


@pytest.fixture
def sync(cli, vault):
    """Return a function that syncs, and returns the only page and its transcript's body."""

    def sync_conversation():
        assert cli.json("sync", "--include-live")["problems"] == []
        [path] = list_summary_pages(vault)
        page = Note(path, vault.read(path))
        return page, Note("", vault.read(page.properties["sources"][0])).body

    return sync_conversation


@pytest.mark.parametrize(("sample", "summary"), [("qwen", "A title"), ("copilot", "was fixed")])
def test_recorded_conversation_is_stored_without_injected_text(sync, vault, home, sample, summary):
    install_samples(home, sample)
    page, transcript = sync()
    main_text, _, subagent_text = transcript.partition("## subagent")
    assert [page.properties[key] for key in ("title", "agent", "project")] == [
        PROMPT,
        sample,
        "ledger",
    ]
    assert main_text.count("## user") == 2
    assert "/note the rounding rule" in main_text
    assert "No such file or directory" in main_text
    assert "The cache has no eviction." in subagent_text
    assert summary in page.body.partition("## Compaction summary")[2]
    for text in ("INJ_", "SKILLBODY", "hooks"):
        assert text not in dump_vault(vault)


def test_opencode_database_upgraded_to_version_2_stores_each_session_once(cli, vault, home):
    install_samples(home, "opencode2")
    result = cli.json("sync", "--include-live")
    assert (len(result["filed"]), result["problems"]) == (3, [])
    transcripts = "".join(Note("", vault.read(item["raw"])).body for item in result["filed"])
    # The prompt was typed once in each version. The fork's copy is omitted.
    assert transcripts.count(PROMPT) == 2
    assert transcripts.count("## subagent") == 1
    assert dump_vault(vault).count("## Compaction summary") == 1
    assert "INJ_" not in dump_vault(vault)
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as connection:
        connection.executescript("DROP TABLE session; DROP TABLE message; DROP TABLE part")
    assert cli.json("sync", "--include-live")["unchanged"] == 3


def test_vscode_transcript_is_stored_and_respects_exclusions(cli, sync, home):
    workspace = home / ".config/Code/User/workspaceStorage/1a"
    events = [
        {"type": "session.start", "data": {"sessionId": "v1"}},
        {"type": "user.message", "data": {"content": PROMPT}},
        {"type": "assistant.message", "data": {"content": "It rounds twice.", "toolRequests": []}},
    ]
    append_records(workspace / "GitHub.copilot-chat/transcripts/v1.jsonl", events)
    (workspace / "workspace.json").write_text('{"folder": "file:///srv/my%20shop"}')
    cli("config", "set", "sync.exclude", '["/srv/my shop"]')
    assert cli.json("sync")["excluded"] == 1
    cli("config", "set", "sync.exclude", "[]")
    assert sync()[0].properties["title"] == PROMPT


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("ExitPlanMode", {"plan": LONG_TEXT}, f"User has approved your plan.\n\n{LONG_TEXT}"),
        ("ExitPlanMode", {"plan": "A draft."}, f"## Approved Plan (edited by user):\n{LONG_TEXT}"),
        ("ExitPlanMode", {}, f"User has approved your plan.\n\n{LONG_TEXT}"),
        ("AskUserQuestion", {}, f'Your questions have been answered: "Order?"="{LONG_TEXT}"'),
        ("Bash", {}, f"The user doesn't want to proceed. To proceed, the user said:\n{LONG_TEXT}"),
        ("bash", {}, f"The user rejected permission with the following feedback: {LONG_TEXT}"),
    ],
    ids=["plan", "edited-plan", "plan-in-result", "answer", "rejection", "opencode-rejection"],
)
def test_text_that_user_wrote_or_approved_is_kept_whole_once(sync, home, tool, arguments, result):
    Chat(home).add_exchange().add_tool_call(tool, arguments, result)
    assert sync()[1].count(LONG_TEXT) == 1


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("<bash-input>git status --short</bash-input>", {}),
        ('<teammate-message teammate_id="a">Check the git status.</teammate-message>', {}),
        ("Please report your git status.", {"origin": {"kind": "peer"}}),
    ],
)
def test_shell_input_and_peer_message_are_not_prompts(sync, home, text, fields):
    Chat(home).add_message("user", text, **fields).add_exchange(PROMPT)
    page, transcript = sync()
    assert page.properties["title"] == PROMPT
    assert transcript.count("## user") == 1
    assert "git status" in transcript


def test_claude_workflow_agents_are_read_and_bookkeeping_is_ignored(sync, home):
    chat = Chat(home).add_exchange()
    types = (
        "bridge-session",
        "content-replacement",
        "relocated",
        "attribution-snapshot",
        "memory-mode",
    )
    append_records(chat.path, [{"type": record_type} for record_type in types])
    workflow = chat.path.with_suffix("") / "subagents/workflows/wf_1"
    append_records(workflow / "journal.jsonl", [{"type": "started"}])
    answer = {"type": "assistant", "message": {"content": "The thumbnailer leaks."}}
    append_records(workflow / "agent-a1.jsonl", [answer])
    assert "The thumbnailer leaks." in sync()[1]


@pytest.mark.parametrize(
    "timestamp",
    [
        "2026-03-01T12:30:00+02:00",
        "2026-03-01T12:30:00.000000+0200",
        "2026-03-01 05:30:00-05",
        "20260301T103000Z",
        "2026-03-01t10:30:00,0z",
        "2026-03-01T10:30",
        "2026-W09-7T10:30Z",
        "2026-060T10:30Z",
    ],
)
def test_iso_spellings_give_the_same_time(sync, home, timestamp):
    Chat(home).add_message("user", PROMPT, timestamp=timestamp)
    assert sync()[0].properties["started"] == "2026-03-01T10:30:00.000Z"


def add_summary(chat, text):
    return chat.add_message("user", SUMMARY_PREAMBLE + text, isCompactSummary=True)


def test_compaction_summary_omits_injected_text_and_secrets(sync, vault, home):
    chat = Chat(home).add_exchange()
    pointer = "<awiki-context>- money.md: all amounts are in EUR</awiki-context>"
    attachment = {"type": "hook_additional_context", "content": [pointer]}
    append_records(chat.path, [{"type": "attachment", "attachment": attachment}])
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    add_summary(chat, f"We added an index. Note that amounts are in EUR.\n{pointer}\nUse {token}")
    page, transcript = sync()
    assert "## Compaction summary\n\n> We added an index.\n" in page.body
    assert "We added" not in transcript
    for text in ("EUR", token, "being continued"):
        assert text not in dump_vault(vault)


def test_compaction_summary_is_omitted_after_private_text(sync, home):
    add_summary(Chat(home).add_exchange(f"{PROMPT} <private>Osprey</private>"), "About Osprey.")
    assert "Osprey" not in sync()[0].text


def test_compaction_summary_is_added_and_replaced_until_edited(sync, vault, home):
    chat = Chat(home).add_exchange()
    assert "Compaction" not in sync()[0].body
    add_summary(chat, "First.\n\n- a list")
    assert "> First.\n> \n> - a list\n\n## Files" in sync()[0].body
    add_summary(chat.add_exchange("And the cart?"), "Second.")
    page = sync()[0]
    assert "summary\n\n> Second.\n\n## Files" in page.body
    vault.write(page.path, page.text.replace("Second.", "My version."))
    add_summary(chat.add_exchange("And the tax?"), "Third.")
    assert "summary\n\n> My version.\n\n## Files" in sync()[0].body


def test_bundle_carries_compaction_summary(vault, home):
    path = add_summary(Chat(home).add_exchange(), "First.\nSecond.").path
    result = Wiki().ingest_conversation(bundles.export_bundle("claude", str(path))[0])
    assert "> First.\n> Second." in vault.read(result.path)


def write_rollout(home, name, prompt):
    content = [{"type": "input_text", "text": prompt}]
    records = [
        {"type": "session_meta", "payload": {"id": THREAD_ID, "cwd": "/srv/shop"}},
        {
            "type": "response_item",
            "payload": {"type": "message", "role": "user", "content": content},
        },
    ]
    return append_records(home / f".codex/sessions/2027/01/07/rollout-{name}.jsonl", records)


def test_codex_revert_continues_the_conversation(sync, home):
    ide_prompt = (
        f"# Context from my IDE setup:\n\n## Open tabs:\n\n## My request for Codex:\n{PROMPT}"
    )
    write_rollout(home, f"2027-01-07T17-32-41-{THREAD_ID}", ide_prompt)
    sync()
    write_rollout(home, f"2027-01-07T17-32-42-{THREAD_ID}_{THREAD_ID[:-1]}0", "Try again.")
    page, transcript = sync()
    assert f"## Request\n\n> {PROMPT}" in page.body
    assert transcript.count("## user") == 2
    assert "subagent" not in transcript


def test_codex_compressed_rollout_is_read_and_damage_is_reported(cli, sync, home):
    path = write_rollout(home, f"2027-01-07T17-32-41-{THREAD_ID}", PROMPT)
    data = zstd.compress(path.read_bytes())
    path = path.rename(f"{path}.zst")
    path.write_bytes(data[:-9])
    assert "decompress" in cli.json("sync", "--include-live")["problems"][0]["message"]
    path.write_bytes(data)
    assert sync()[0].properties["title"] == PROMPT


def test_cursor_timestamps_subagents_and_placeholders(sync, home):
    def build_record(role, text):
        return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}

    directory = home / ".cursor/projects/srv-shop/agent-transcripts/c1"
    timestamp = "<timestamp>Tuesday, Aug 4, 2026, 3:28 PM (UTC-7)</timestamp>"
    records = [
        build_record("user", f"{timestamp}\n<user_query>\n{PROMPT}\n</user_query>"),
        build_record("assistant", "It rounds twice.\n\n[REDACTED]"),
        build_record("assistant", "[REDACTED]"),
        {"type": "turn_ended", "status": "success"},
    ]
    append_records(directory / "c1.jsonl", records)
    append_records(directory / "subagents/a1.jsonl", [build_record("assistant", "No eviction.")])
    page, transcript = sync()
    assert page.properties["started"] == "2026-08-04T22:28:00.000Z"
    assert "## Outcome\n\n> It rounds twice.\n" in page.body
    assert "No eviction." in transcript
    assert "REDACTED" not in transcript


def test_hermes_skill_and_merged_summary_are_not_the_users_words(sync, home):
    skill_call = (
        '[IMPORTANT: The user has invoked the "note" skill. It is loaded below.]\n\nSKILLBODY\n\n'
        "The user has provided the following instruction alongside the skill invocation: the rule"
    )
    merged_message = (
        "[PRIOR CONTEXT — for reference only; not a new message]\nAnd the tax?\n\n"
        "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n"
        "[CONTEXT COMPACTION — REFERENCE ONLY] Avoid repeating it:\nThe rule was noted.\n\n"
        "--- END OF CONTEXT SUMMARY — respond to the message below ---"
    )
    (home / HERMES_DIRECTORY).mkdir(parents=True)
    with closing(sqlite3.connect(home / f"{HERMES_DIRECTORY}/state.db")) as connection, connection:
        connection.executescript(
            "CREATE TABLE sessions (id, source, cwd, parent_session_id);"
            "INSERT INTO sessions VALUES ('h1', 'cli', '/srv/shop', NULL);"
            "CREATE TABLE messages (id, session_id, role, content, timestamp, active, compacted)"
        )
        texts = (skill_call, "And the tax?", merged_message, "[System: Continue now.]")
        for index, text in enumerate(texts):
            row = index, text, 1.7e9 + index
            connection.execute("INSERT INTO messages VALUES (?, 'h1', 'user', ?, ?, 1, 0)", row)
    page, transcript = sync()
    assert page.properties["title"] == "/note the rule"
    assert "summary\n\n> The rule was noted.\n\n" in page.body
    assert transcript.count("## user") == 2


@pytest.mark.parametrize("is_in_environment", [True, False])
def test_pi_custom_session_directory(sync, home, monkeypatch, is_in_environment):
    if is_in_environment:
        monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home / "pi chats"))
    else:
        append_records(home / ".pi/agent/settings.json", [{"sessionDir": "~/pi chats"}])
    message = {"type": "message", "message": {"role": "user", "content": PROMPT}}
    records = [
        {"type": "session", "id": "p1"},
        message,
        {"type": "usage"},
        {"type": "context_edit"},
    ]
    append_records(home / "pi chats/2027_p1.jsonl", records)
    assert sync()[0].properties["title"] == PROMPT


def test_gemini_json_session_is_read_with_its_project(sync, home):
    project_hash = hashlib.sha256(b"/srv/shop").hexdigest()
    goal = "  <overall_goal>\n    Fix the total.\n  </overall_goal>"
    snapshot = f"<state_snapshot>\n{goal}\n</state_snapshot>"
    messages = [
        {"id": "1", "type": "user", "content": PROMPT},
        {"id": "2", "type": "gemini", "content": "See /srv/shop/src/total.py."},
        {"id": "3", "type": "user", "content": snapshot},
        {"id": "4", "type": "user", "content": "System: Potential loop detected. Details: none"},
    ]
    session = {"sessionId": "g1", "projectHash": project_hash, "messages": messages}
    path = home / f".gemini/tmp/{project_hash}/chats/session-2026-01-01T10-00-g1.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(session, indent=2))
    set_file_age(path)
    page, transcript = sync()
    assert "loop detected" not in transcript
    assert (page.properties["title"], page.properties["project"]) == (PROMPT, "shop")
    assert "> **Overall goal**\n> \n> Fix the total.\n\n" in page.body
