"""Reading each host's conversation format."""

import json
import sqlite3
from contextlib import closing

import pytest

from awiki import Wiki
from awiki.markdown.note import Note
from conversations import Chat, append_records, dump_vault, install_samples, list_summary_pages
from windows_support import HERMES_DIRECTORY

INVOICE_PROMPTS = (
    "Why does the invoice test fail?",
    "Should we migrate the stored totals?",
    "Write down the next step.",
    "What if we used banker's rounding?",
)
WEBHOOK = "The webhook worker retries forever. Find out why."
AUDIT = "Delegate an audit of the cache settings."
# For each sample, the number of conversations and the number of times each prompt was typed.
SAMPLE_COUNTS = {
    "claude-code": (
        4,
        {**dict.fromkeys(INVOICE_PROMPTS, 1), WEBHOOK: 1, AUDIT: 1, "/wiki-query worker": 1},
    ),
    "codex": (6, {**dict.fromkeys(INVOICE_PROMPTS, 1), WEBHOOK: 2, AUDIT: 2}),
    "gemini": (3, {**dict.fromkeys(INVOICE_PROMPTS[:2], 1), WEBHOOK: 1, AUDIT: 1}),
    "opencode": (4, {**dict.fromkeys(INVOICE_PROMPTS, 1), WEBHOOK: 1, AUDIT: 1}),
    "pi/0.73.1": (
        3,
        {**dict.fromkeys(INVOICE_PROMPTS, 1), WEBHOOK: 1, "List the cache TTL settings.": 1},
    ),
    "pi/1.12.0": (
        3,
        {**dict.fromkeys(INVOICE_PROMPTS, 1), WEBHOOK: 1, "List the cache TTL settings.": 1},
    ),
}


def read_transcripts(vault):
    return [Note(path.name, path.read_text()) for path in (vault / "raw/sessions").iterdir()]


@pytest.mark.parametrize("sample", SAMPLE_COUNTS)
def test_sample_sync_stores_each_prompt_once(cli, vault, home, sample):
    count, prompt_counts = SAMPLE_COUNTS[sample]
    install_samples(home, sample)
    host_files = {
        path: path.read_bytes()
        for path in home.glob(".*/**/*")
        if "ledger" in str(path) and path.is_file()
    }
    result = cli.json("sync", "--include-live")
    assert (len(result["filed"]), len(list_summary_pages(vault)), result["problems"]) == (
        count,
        count,
        [],
    )
    bodies = "".join(note.body for note in read_transcripts(vault))
    assert {prompt: bodies.count(prompt) for prompt in prompt_counts} == prompt_counts
    for prompt in prompt_counts:
        assert Wiki().search(f'"{prompt}"')
    for injected in ("amounts are in EUR", "Wiki index", "built-in text", "AGENTS.md"):
        assert injected not in dump_vault(vault)
    compaction_summary = "stored totals become integer cents in migration 0007"
    pages = map(vault.read, list_summary_pages(vault))
    assert compaction_summary not in bodies
    assert sum(compaction_summary in page for page in pages) == (sample != "gemini")
    assert "The failure is probably rounding" in bodies
    assert "No such file or directory" in bodies
    before = vault.snapshot()
    assert cli.json("sync", "--include-live")["unchanged"] == count
    assert vault.snapshot() == before
    assert host_files == {path: path.read_bytes() for path in host_files}


def test_forks_link_to_parents_and_subagents_are_nested(cli, vault, home):
    install_samples(home)
    cli("sync", "--include-live")
    notes = read_transcripts(vault)
    forks = [note for note in notes if note.get_property_text("parent_session")]
    agents = sorted(note.get_property_text("agent") for note in forks)
    assert agents == ["claude-code", "codex", "opencode", "pi", "pi"]
    for fork in forks:
        assert [fork.get_property_text("parent_session") in link.target for link in fork.links] == [
            True
        ]
    audits = [note for note in notes if AUDIT in note.body]
    assert len(audits) == 5
    assert all("grep -rn ttl" in note.body.partition("## subagent")[2] for note in audits)
    assert not [item for item in cli.json("lint")["findings"] if item["severity"] == "error"]


def test_fork_stored_before_parent_drops_inherited_turns(cli, vault, home):
    install_samples(home, "claude-code")
    fork_id = "6aff0b92-1328-4e36-9fcc-4d243cdcdfc1"
    cli("sync", "--source", "claude", "--conversation", fork_id)
    assert INVOICE_PROMPTS[0] in vault.read(f"raw/sessions/claude-code-{fork_id}.md")
    cli("sync")
    assert (
        INVOICE_PROMPTS[0]
        not in Note("", vault.read(f"raw/sessions/claude-code-{fork_id}.md")).body
    )
    assert sum(INVOICE_PROMPTS[0] in note.body for note in read_transcripts(vault)) == 1


def test_sync_uses_environment_overrides_and_configured_paths(cli, vault, home, tmp_path):
    install_samples(home, "claude-code", "codex")
    (home / ".claude").rename(tmp_path / "claude")
    (home / ".codex").rename(tmp_path / "codex")
    assert len(cli.json("sync", env={"CLAUDE_CONFIG_DIR": str(tmp_path / "claude")})["filed"]) == 4
    with (home / ".config/agent-wiki/config.yaml").open("a") as file:
        file.write(f"sync:\n  paths:\n    codex: {tmp_path}/codex/sessions\n    pi: /no/such\n")
    result = cli.json("sync")
    assert len(result["filed"]) == 6
    assert [problem["place"] for problem in result["problems"]] == ["/no/such"]


def test_gemini_compaction_keeps_each_turn_once(cli, vault, home):
    turns = [
        ("user", "continue"),
        ("gemini", "First answer."),
        ("user", "Second question"),
        ("gemini", "Second answer."),
        ("user", "What went before, in short."),
        ("gemini", "Got it. Thanks for the additional context!"),
        ("user", "Second question"),
        ("gemini", "Second answer."),
        ("user", "continue"),
    ]
    messages = [
        {"id": n, "type": role, "content": [{"text": text}]} for n, (role, text) in enumerate(turns)
    ]
    append_records(
        home / ".gemini/tmp/shop/chats/session-1-g1.jsonl", [{"sessionId": "g1"}, *messages]
    )
    cli("sync")
    body = Note("", vault.read("raw/sessions/gemini-g1.md")).body
    assert [body.count(text) for text in ("continue", "Second", "in short", "Got it")] == [
        2,
        2,
        0,
        0,
    ]


def test_pi_skill_body_is_removed_from_prompt(cli, vault, home):
    text = '<skill name="review" location="/s">\nSkill body.\n</skill>\n\nthe cart code'
    message = {"type": "message", "id": "a", "message": {"role": "user", "content": text}}
    append_records(
        home / ".pi/agent/sessions/x/1_p1.jsonl", [{"type": "session", "id": "p1"}, message]
    )
    cli("sync")
    assert "/skill:review the cart code" in vault.read("raw/sessions/pi-p1.md")
    assert "Skill body" not in dump_vault(vault)


def create_hermes_database(directory, session, prompt):
    directory.mkdir(parents=True, exist_ok=True)
    call = json.dumps([{"function": {"name": "write_file", "arguments": '{"path": "cart.py"}'}}])
    rows = [
        ("user", prompt, None, None, 0, 1),
        ("assistant", "Looking.", call, "Try the index.", 0, 1),
        ("user", "[CONTEXT COMPACTION] in short", None, None, 1, 0),
        ("assistant", "Looking.", None, None, 1, 0),
        ("user", "An undone prompt", None, None, 0, 0),
        ("user", '\0json:[{"type": "text", "text": "And the picture?"}]', None, None, 1, 0),
    ]
    with closing(sqlite3.connect(directory / "state.db")) as db, db:
        db.execute("CREATE TABLE sessions (id, source, cwd, parent_session_id)")
        db.execute(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, timestamp, api_content,"
            " role, content, tool_calls, reasoning, active, compacted)"
        )
        db.execute("INSERT INTO sessions VALUES (?, 'cli', '/srv/shop', NULL)", (session,))
        for number, row in enumerate(rows):
            values = (session, 1.7e9 + number, "hook text", *row)
            db.execute(f"INSERT INTO messages VALUES (NULL{', ?' * 9})", values)


def test_hermes_sync_omits_summaries_replays_and_undone_turns(cli, vault, home):
    create_hermes_database(home / HERMES_DIRECTORY, "h1", "Why is checkout slow?")
    [item] = cli.json("sync")["filed"]
    text = vault.read(item["raw"])
    assert [text.count(part) for part in ("Looking.", "Try the index.", "the picture?")] == [1] * 3
    assert not [part for part in ("in short", "undone", "hook text") if part in text]
    assert "`cart.py`" in vault.read(item["path"])


def test_hermes_profile_with_dedicated_vault_is_isolated(cli, vault, home, tmp_path):
    create_hermes_database(home / HERMES_DIRECTORY, "usual", "Why is checkout slow?")
    create_hermes_database(
        home / f"{HERMES_DIRECTORY}/profiles/work", "work", "Who signs the contract?"
    )
    Chat(home).add_exchange()
    dedicated_root = tmp_path / "work vault"
    cli("init", dedicated_root)
    cli("config", "set", "vault_path", vault.root)
    cli("hook", "install", "--profile", "work", "--vault", dedicated_root)
    in_dedicated = cli.json("sync", "--vault", dedicated_root)["filed"]
    assert [item["session_id"] for item in in_dedicated] == ["work"]
    in_default = cli.json("sync", "--vault", vault.root)["filed"]
    assert sorted(item["session_id"] for item in in_default) == ["s1", "usual"]


def test_cursor_project_is_resolved_from_slug(cli, vault, home, tmp_path):
    project = tmp_path / "web-shop"
    project.mkdir()
    slug = "".join(c if c.isalnum() else "-" for c in str(project)).strip("-")
    prompt = "<attached_files>x.py</attached_files>\n<user_query>\nWhy so slow?\n</user_query>"
    lines = [
        {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
        for role, text in (("user", prompt), ("assistant", "No index."))
    ]
    append_records(home / ".cursor/projects" / slug / "agent-transcripts/c1/c1.jsonl", lines)
    [item] = cli.json("sync")["filed"]
    page = Note("", vault.read(item["path"]))
    assert (page.title, page.get_property_text("project")) == ("Why so slow?", "web-shop")
    assert "x.py" not in dump_vault(vault)


def test_corrupt_records_and_locked_database_do_not_block_other_conversations(cli, vault, home):
    install_samples(home, "opencode")
    chat = Chat(home).add_exchange()
    append_records(chat.path, [{"type": "novelty"}, {"type": "user"}, []])
    with chat.path.open("a") as file:
        file.write('{"type": "user", "mess')
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as db:
        db.execute("BEGIN EXCLUSIVE")
        result = cli("sync", "--include-live")
    assert "1 filed" in result.stdout
    for problem in ("locked", "novelty", "unexpected structure", "truncated"):
        assert problem in result.stderr
    assert len(cli.json("sync", "--include-live")["filed"]) == 4


def test_doctor_warns_when_conversation_yields_no_turns(cli, vault, home):
    Chat(home).add_exchange()
    cli("sync")
    assert "no turns" not in cli("doctor").stdout
    append_records(Chat(home, "s2").path, [{"type": "turn", "words": "Hello"}])
    cli("sync")
    assert "1 of claude's conversations yielded no turns" in cli("doctor").stdout


@pytest.mark.parametrize(
    ("hook_directory", "expected_default"), [("shop/.claude", ["s2"]), ("home/.claude", [])]
)
def test_hooks_with_dedicated_vault_route_conversations_to_it(
    cli, vault, home, tmp_path, hook_directory, expected_default
):
    Chat(home, "s1", tmp_path / "shop/src").add_exchange()
    Chat(home, "s2", tmp_path / "blog").add_exchange()
    dedicated_root = tmp_path / "shop vault"
    cli("init", dedicated_root)
    cli("config", "set", "vault_path", vault.root)
    settings = tmp_path / hook_directory / "settings.json"
    cli(
        "hook", "install", "--agent", "claude", "--config-path", settings, "--vault", dedicated_root
    )
    in_default, in_dedicated = (
        sorted(item["session_id"] for item in cli.json("sync", "--vault", root)["filed"])
        for root in (vault.root, dedicated_root)
    )
    assert (in_default, in_dedicated + expected_default) == (expected_default, ["s1", "s2"])
