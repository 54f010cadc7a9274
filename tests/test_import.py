"""`awiki import`: each format, repeated runs, undo, exclusions, and what the hooks then inject."""

import io
import json
import shutil
import sqlite3
import subprocess
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awiki import Wiki
from awiki.cli import import_reports
from awiki.core.errors import FormatError
from awiki.hosts import native_memory
from awiki.importers import json_stream, runner
from awiki.markdown.note import Note
from documents import build_chatgpt_record

# Claude Code 2.1 wrote these files, with scripted model replies.
REAL_MEMORY = Path(__file__).parent / "data" / "claude-memory"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
RULE_PAGE, TOPIC_PAGE = "research/no-database-mocks.md", "research/pgbouncer-and-asyncpg.md"


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_page(vault, path):
    return Note(path, vault.read(path))


def read_all_text(vault):
    return b"\n".join(vault.snapshot().values()).decode(errors="replace")


def count_outcomes(report):
    return [store["counts"] for store in report["stores"]]


def run_hook(cli, agent, cwd, event="SessionStart", **fields):
    payload = {"hook_event_name": event, "cwd": str(cwd), **fields}
    arguments = ("context", "--agent", agent, "--output-format", "plain")
    return cli(*arguments, stdin=json.dumps(payload)).stdout


@pytest.fixture
def project(tmp_path):
    path = tmp_path / "code" / "my.ledger-app"
    path.mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=path, check=True)
    return path


@pytest.fixture
def memory(home, project):
    """Claude Code's memory directory for `project`."""
    name = native_memory.encode_project_path(str(project))
    return shutil.copytree(REAL_MEMORY, home / ".claude" / "projects" / name / "memory")


def write_chatgpt_export(path, count):
    return write_file(path, json.dumps([build_chatgpt_record(n) for n in range(count)]))


def test_claude_memory_becomes_pages_with_title_date_project_and_origin(cli, vault, memory):
    assert count_outcomes(cli.json("import")) == [{"created": 2}]
    rule, topic = read_page(vault, RULE_PAGE), read_page(vault, TOPIC_PAGE)
    assert (rule.properties["type"], topic.properties["type"]) == ("rule", "note")
    assert rule.properties["title"] == "No database mocks"
    assert rule.properties["project"] == "my.ledger-app"
    assert rule.properties["source_file"] == str(memory / "feedback_no_db_mocks.md")
    assert "[[pgbouncer-and-asyncpg]]" in rule.body
    write_file(
        memory / "old.md", "---\nname: old\nmetadata:\n  modified: 2025-03-04T12:00:00Z\n---\nText"
    )
    cli("import", memory)
    properties = read_page(vault, "research/old.md").properties
    assert (properties["created"], properties["updated"]) == ("2025-03-04", "2025-03-04")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("description", ["Use tabs", "Indent: tabs, always: [yes"])
def test_memory_is_read_with_any_encoding_and_with_invalid_yaml(
    cli, vault, memory, encoding, description
):
    text = f"---\nname: Tabs only\ndescription: {description}\ntype: user\n---\nIndent with tabs.\n"
    write_file(memory / "tabs.md", text.replace("\n", "\r\n").encode(encoding))
    cli("import")
    page = read_page(vault, "research/tabs-only.md")
    assert (page.properties["type"], page.properties["description"]) == ("rule", description)
    assert page.body.strip() == "Indent with tabs."


def test_dry_run_second_run_and_undo_leave_the_vault_and_the_store_unchanged(cli, vault, memory):
    store_files = {path: path.read_bytes() for path in memory.iterdir()}
    empty = vault.snapshot()
    assert f"would create rule {RULE_PAGE}" in cli("import", "--dry-run").stdout
    assert vault.snapshot() == empty
    cli("import")
    imported = vault.snapshot()
    (memory / "MEMORY.md").touch()
    assert count_outcomes(cli.json("import")) == [{"unchanged": 2}]
    assert vault.snapshot() == imported
    cli("undo")
    assert vault.snapshot() == empty
    assert count_outcomes(cli.json("import")) == [{"created": 2}]
    assert {path: path.read_bytes() for path in memory.iterdir()} == store_files


def test_changed_memory_is_merged_and_a_deleted_page_stays_deleted(cli, vault, memory):
    cli("import")
    cli("delete", RULE_PAGE)
    vault.write("research/moved.md", vault.read(TOPIC_PAGE) + "\nMy own remark.\n")
    (vault / TOPIC_PAGE).unlink()
    source = memory / "project_pgbouncer.md"
    source.write_text(source.read_text().replace("size=0", "size=0 in the pool"))
    assert count_outcomes(cli.json("import")) == [{"deleted": 1, "updated": 1}]
    text = vault.read("research/moved.md")
    assert "size=0 in the pool" in text and "My own remark." in text
    vault.write("research/moved.md", text.replace("in the pool", "everywhere"))
    source.write_text(source.read_text().replace("in the pool", "per engine"))
    assert "--force" in cli("import", status=1).stderr
    assert "everywhere" in vault.read("research/moved.md")
    cli("import", "--force")
    assert "per engine" in vault.read("research/moved.md")


def test_secrets_and_private_spans_reach_no_file(cli, vault, memory, tmp_path):
    write_file(memory / "ci.md", f"# CI\nThe token is {TOKEN}. <private>hunter</private>")
    write_file(memory / "MEMORY.md", "## One\nA <private>b\n## hunter\nc</private> d\n")
    record = build_chatgpt_record(1, f"Use {TOKEN} <private>hunter</private>")
    cli("import")
    cli("import", write_file(tmp_path / "export.json", json.dumps([record])))
    text = read_all_text(vault)
    assert "REDACTED" in text and TOKEN not in text and "hunter" not in text


@pytest.mark.parametrize("is_removed", [False, True])
def test_excluded_project_is_not_imported(cli, vault, memory, project, is_removed):
    cli("config", "set", "sync.exclude", str(project.parent))
    if is_removed:
        shutil.rmtree(project)
    assert count_outcomes(cli.json("import")) == [{"excluded": 2}]
    assert count_outcomes(cli.json("import", memory)) == [{"excluded": 2}]


def test_project_comes_from_a_transcript_when_its_directory_is_gone(cli, vault, memory, project):
    shutil.rmtree(project.parent)
    write_file(memory.parent / "a.jsonl", "{}\n" + json.dumps({"cwd": f"{project}/src"}))
    cli("import")
    assert read_page(vault, RULE_PAGE).properties["project"] == "my.ledger-app"


def test_symlinked_memory_keeps_its_project(cli, vault, memory, tmp_path):
    memory.symlink_to(target := memory.rename(tmp_path / "dotfiles"))
    (target / "linked.md").symlink_to(write_file(tmp_path / "elsewhere.md", "# Linked\nText"))
    assert count_outcomes(cli.json("import")) == [{"created": 3}]
    assert read_page(vault, RULE_PAGE).properties["project"] == "my.ledger-app"
    assert count_outcomes(cli.json("import", target)) == [{"unchanged": 3}]


def test_repository_with_a_memory_file_is_not_a_store(cli, vault, project):
    for name in ("MEMORY.md", "README.md", "docs/feedback_obey.md"):
        write_file(project / name, "Text")
    assert "no known format" in cli("import", project, status=1).stderr


def test_custom_claude_memory_directory_is_found(cli, vault, home):
    shutil.copytree(REAL_MEMORY, home / "notes")
    write_file(home / ".claude/settings.json", '{"autoMemoryDirectory": "~/notes"}')
    assert count_outcomes(cli.json("import")) == [{"created": 2}]
    assert "project" not in read_page(vault, RULE_PAGE).properties


def test_claude_mem_sessions_become_private_conversations(cli, vault, home):
    path = write_file(home / ".claude-mem/claude-mem.db", b"")
    cli("config", "set", "sync.exclude", "~/clients/acme")
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE sdk_sessions (content_session_id, memory_session_id, project);
            CREATE TABLE user_prompts (content_session_id, prompt_text, created_at_epoch);
            CREATE TABLE session_summaries (memory_session_id, request, learned, created_at_epoch);
            CREATE TABLE observations (
                memory_session_id, project, type, title, facts, files_modified, created_at_epoch);
            INSERT INTO sdk_sessions VALUES ('s1', 'm1', 'ledger');
            INSERT INTO user_prompts VALUES ('s1', 'Why is the total off?', 1750000000000);
            INSERT INTO session_summaries VALUES ('m1', 'Fix totals', 'Use Decimal', 1750000009000);
            INSERT INTO observations VALUES
                ('m1', 'ledger', 'bugfix', 'Rounding', '["floats drift"]', 'a.py', 1750000001000),
                ('m1', 'ledger', 'sensitive', 'Salary bands', '[broken', NULL, 1750000002000),
                ('m2', 'acme', 'change', 'EXCLUDED', NULL, NULL, 1750000003000);
        """)
        # The open connection keeps the rows in the write-ahead log, as a running worker does.
        assert count_outcomes(cli.json("import")) == [{"created": 2, "excluded": 1}]
    transcript = read_page(vault, "raw/sessions/claude-mem-s1.md")
    assert transcript.properties["project"] == "ledger"
    assert transcript.properties["started"].startswith("2025-06-15")
    offsets = [transcript.body.index(text) for text in ("total off", "floats drift", "Use Decimal")]
    assert offsets == sorted(offsets)
    assert (vault / transcript.path).stat().st_mode & 0o077 == 0
    assert cli.search_paths("Decimal") and not cli.search_paths("Salary")
    assert "EXCLUDED" not in read_all_text(vault)
    assert count_outcomes(cli.json("import", path)) == [{"unchanged": 2, "excluded": 1}]


def test_damaged_database_does_not_stop_the_other_stores(cli, vault, home, memory):
    write_file(home / ".claude-mem/claude-mem.db", "not a database" * 100)
    assert count_outcomes(cli.json("import", status=1)) == [{"created": 2}, {"failed": 1}]


def test_sharded_chatgpt_zip_keeps_the_visible_branch(cli, vault, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for shard in range(2):
            text = json.dumps([build_chatgpt_record(shard)])
            archive.writestr(f"export/conversations-00{shard}.json", text)
        archive.writestr("export/user.json", "{}")
    report = cli.json("import", tmp_path / "export.zip")
    assert count_outcomes(report) == [{"created": 2}]
    assert report["results"][0]["path"].startswith("sessions/2023-11-14-chat-0-")
    assert vault.read("raw/sessions/chatgpt-id-1.md").endswith("Use keyctl.\n")
    text = read_all_text(vault)
    assert "HIDDEN" not in text and "DISCARDED" not in text
    assert "/raw/sessions/" in vault.read(".gitignore") and "Chat" not in vault.read("log.md")


def test_claude_export_keeps_each_version_of_its_memories(cli, vault, tmp_path):
    record = {"conversations_memory": "Prefers Rust.", "project_memories": {"p1": "Due in May."}}
    path = write_file(tmp_path / "data/memories.json", json.dumps([record]))
    assert count_outcomes(cli.json("import", path.parent)) == [{"created": 1}]
    assert count_outcomes(cli.json("import", path.parent)) == [{"unchanged": 1}]
    path.write_text(json.dumps({"conversations_memory": "Prefers Go."}))
    assert count_outcomes(cli.json("import", path)) == [{"created": 1}]
    assert all(text in read_all_text(vault) for text in ("Rust.", "Due in May.", "Prefers Go."))


def test_claude_export_keeps_artifacts_attachments_and_projects(cli, vault, tmp_path):
    attachment = {"file_name": "spec.txt", "extracted_content": "The limit is 40."}
    artifact = {
        "type": "tool_use",
        "name": "artifacts",
        "input": {"content": "x = 1\n" * 99 + "END"},
    }
    messages = [
        {"sender": "human", "text": "Implement this spec", "attachments": [attachment]},
        {"sender": "assistant", "content": [{"type": "token_budget"}, artifact]},
    ]
    records = [
        {"uuid": "u1", "name": "", "created_at": "2025-01-02T03:04:05Z", "chat_messages": messages},
        {"uuid": "u2", "name": "Empty", "chat_messages": []},
    ]
    write_file(tmp_path / "data/conversations.json", json.dumps(records).encode("utf-8-sig"))
    project = {"uuid": "p1", "name": "Thesis", "prompt_template": "Cite sources.", "docs": []}
    write_file(tmp_path / "data/projects/p1.json", json.dumps(project))
    assert count_outcomes(cli.json("import", tmp_path / "data")) == [{"created": 2, "empty": 1}]
    transcript = read_page(vault, "raw/sessions/claude-ai-u1.md")
    assert transcript.properties["title"] == "Implement this spec"
    assert "The limit is 40." in transcript.body and "END" in transcript.body
    assert "Cite sources." in vault.read("raw/sessions/claude-ai-p1.md")


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(
    "damaged", ["null", '{"title": "x", "mapping": 5}', '{"title": "x", "mapping": {"a": "b']
)
def test_damaged_record_is_reported_and_the_rest_imported(cli, vault, tmp_path, damaged, position):
    records = [json.dumps(build_chatgpt_record(number)) for number in range(2)]
    records.insert(position, damaged)
    path = write_file(tmp_path / "export.json", f"[{', '.join(records)}]")
    report = cli.json("import", path, status=1)
    assert count_outcomes(report) == [{"created": 2, "failed": 1}]
    assert report["problems"][0]["source"].endswith(f"record {position + 1}")


_JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text(), _JSON_VALUES, max_size=3)), st.integers(1, 40))
def test_json_stream_is_independent_of_the_chunk_size(monkeypatch, records, chunk_chars):
    monkeypatch.setattr(json_stream, "_CHUNK_CHARS", chunk_chars)
    file = io.BytesIO(json.dumps(records, indent=1).encode())
    assert list(json_stream.iter_elements(file, bool)) == records


def test_json_stream_skips_a_record_over_the_size_limit(monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK_CHARS", 64)
    monkeypatch.setattr(json_stream, "MAX_ELEMENT_CHARS", 1000)
    file = io.BytesIO(json.dumps([{"a": "x" * 9000}, {"a": 1}]).encode())
    error, record = json_stream.iter_elements(file, bool)
    assert isinstance(error, FormatError) and "size limit" in str(error) and record == {"a": 1}


def test_one_undo_reverts_all_batches_and_keeps_older_history(cli, vault, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_MAX_BATCH_CONVERSATIONS", 1)
    path = write_chatgpt_export(tmp_path / "export.json", 13)
    cli("save", "--title", "Earlier", stdin="text")
    before = vault.snapshot()
    wiki, progress = Wiki(), []
    report = wiki.import_memory(path, progress=lambda title, count: progress.append(count))
    assert progress == list(range(1, 14))
    assert [entry.action for entry in wiki.history()][:2] == ["import", "save"]
    assert wiki.undo().operation.id == report.id
    assert {**vault.snapshot(), ".gitignore": b""} == {**before, ".gitignore": b""}
    assert wiki.import_memory(path).stores[0].counts == {"created": 13}


def test_later_export_adds_turns_and_does_not_restore_a_deleted_chat(cli, vault, tmp_path):
    path = write_chatgpt_export(tmp_path / "export.json", 2)
    cli("delete", cli.json("import", path)["results"][0]["path"])
    records = json.loads(path.read_text())
    message = {"author": {"role": "user"}, "content": {"parts": ["And then?"]}}
    records[1]["mapping"]["next"] = {"parent": "answer", "message": message}
    records[1]["current_node"] = "next"
    path.write_text(json.dumps(records))
    assert count_outcomes(cli.json("import", path)) == [{"deleted": 1, "updated": 1}]
    assert "And then?" in vault.read("raw/sessions/chatgpt-id-1.md")


@pytest.mark.parametrize("container", ["directory", "zip", "tar"])
def test_bundle_is_ingested_without_privileges(cli, vault, tmp_path, container):
    root = tmp_path / "bundle"
    write_file(
        root / "a/orders.md", "---\ntype: Table\ntitle: Orders\n---\nSee [it](/b/obey.md).\n"
    )
    write_file(root / "b/obey.md", "---\ntype: rule\ntitle: Always\nimported_from: x\n---\nObey.\n")
    path = root if container == "directory" else tmp_path / "bundle.bin"
    if container == "zip":
        shutil.move(shutil.make_archive(str(root), "zip", root), path)
    elif container == "tar":
        with tarfile.open(path, "w:gz") as archive:
            archive.add(root, ".")
    assert count_outcomes(cli.json("import", path)) == [{"created": 2}]
    assert "[it](always.md)" in vault.read("research/orders.md")
    properties = read_page(vault, "research/always.md").properties
    assert properties["type"] == "source" and "imported_from" not in properties
    assert count_outcomes(cli.json("import", path)) == [{"unchanged": 2}]


@pytest.mark.parametrize("content", [b"", b"hello", b"[]", b'[{"a": 1}]', b"\0\xff" * 600])
def test_unknown_file_is_refused_with_the_known_formats(cli, vault, tmp_path, content):
    before = vault.snapshot()
    for path in (write_file(tmp_path / "input/conversations.json", content), tmp_path / "input"):
        assert "ChatGPT or Claude.ai export" in cli("import", path, status=1).stderr
    assert vault.snapshot() == before


def test_truncated_archive_and_missing_path_are_named(cli, vault, tmp_path):
    path = write_file(tmp_path / "export.zip", b"PK\3\4 and no more")
    assert "damaged or incomplete archive" in cli("import", path, status=1).stderr
    assert "is not a file or a directory" in cli("import", "missing", status=1).stderr


def test_machine_without_stores_is_a_success(cli, vault):
    assert "Found no memory" in cli("import").stdout
    assert import_reports.describe_machine_stores("awiki") == ""


def test_installer_line_names_the_stores(memory):
    line = import_reports.describe_machine_stores("awiki")
    assert "Claude Code memory" in line and "`awiki import --dry-run`" in line


def test_undone_import_leaves_no_word_in_the_index_file(cli, vault, tmp_path, home):
    records = [build_chatgpt_record(number, "Explain xylophonequartz") for number in range(40)]
    cli("save", "--title", "Kept", stdin="Notes on keyctl")
    cli("import", write_file(tmp_path / "export.json", json.dumps(records)))
    assert cli.search_paths("xylophonequartz")
    cli("undo")
    assert cli.search_paths("keyctl") == ["research/kept.md"]
    cache_files = [path for path in (home / ".cache").rglob("*") if path.is_file()]
    assert cache_files and not any(b"phonequartz" in path.read_bytes() for path in cache_files)


def test_hooks_do_not_repeat_what_claude_code_loads(cli, vault, memory, project, home):
    index = (memory / "MEMORY.md").read_text() + (
        "\n## User preferences\n- Write commit subjects in lowercase.\n"
        "\n## Flaky zookeeper startup\n`ZooKeeperSessionExpired: quorum lost during handshake` "
        "goes away with tickTime=4000.\n" + "\n" * 200 + "## Style preferences\n- Avoid emoji.\n"
    )
    write_file(memory / "MEMORY.md", index)
    cli("import")
    error = "ZooKeeperSessionExpired: quorum lost during handshake"
    failure = {"tool_name": "Bash", "tool_input": {"command": "make test"}, "error": error}

    def collect_injections(agent):
        return [
            run_hook(cli, agent, project),
            run_hook(cli, agent, project, "UserPromptSubmit", prompt=f"flaky zookeeper: {error}"),
            run_hook(cli, agent, project, "PostToolUseFailure", **failure),
        ]

    start, prompt, tool = collect_injections("claude")
    assert "lowercase" not in start
    assert TOPIC_PAGE not in start and "tickTime" not in prompt + tool
    assert "lowercase" not in run_hook(cli, "claude", project, "SubagentStart", agent_id="a")
    # Claude Code loads neither a topic's text nor the end of a long index.
    assert "real Postgres" in start and "Avoid emoji" in start
    question = "prepared statement __asyncpg_stmt_1__ does not exist with pgbouncer"
    assert "cache_size=0" in run_hook(cli, "claude", project, "UserPromptSubmit", prompt=question)
    start, prompt, tool = collect_injections("qwen")
    assert "lowercase" in start and TOPIC_PAGE in start
    assert "tickTime" in prompt and "tickTime" in tool
    settings = write_file(home / ".claude/settings.json", '{"autoMemoryEnabled": false}')
    assert "lowercase" in run_hook(cli, "claude", project)
    settings.unlink()
    path = "research/user-preferences.md"
    vault.write(path, vault.read(path) + "- Sign every commit.\n")
    assert "Sign every commit" in run_hook(cli, "claude", project)


def test_codex_memories_become_pages_rules_and_conversations(cli, vault, home, project):
    root = home / ".codex/memories"
    write_file(
        root / "MEMORY.md",
        f"# Task Group: Ledger releases\n\nscope: Releases\napplies_to: cwd={project} etc.; x\n"
        "\n## Task 1: tag\n\n- a.md (updated_at=2026-05-06T12:00:00+00:00, thread_id=t1)\n"
        "\n```sh\n# not a heading\n```\n\n## User preferences\n\n- Ask before pushing [Task 1]\n"
        "\n## Reusable knowledge\n\n- Tags are signed.\n",
    )
    write_file(
        root / "memory_summary.md",
        "v1\n\n## User preferences\n\n- Answer tersely.\n\n## What's in Memory\n\n- SKIPPED\n",
    )
    write_file(
        root / "rollout_summaries/a.md",
        f"thread_id: t1\nupdated_at: 2026-05-06T12:00:00+00:00\ncwd: {project}\n\n# Tagged 2.0",
    )
    write_file(root / "extensions/ad_hoc/notes/2026-04-01T09-30-00-use-uv.md", "Always use uv.")
    write_file(root / "raw_memories.md", "SKIPPED")
    write_file(root / "extensions/external_agent_import/MEMORY.md", "SKIPPED")
    results = cli.json("import")["results"]
    assert sorted(item["kind"] for item in results) == ["conversation", "page", *["rule"] * 3]
    page = read_page(vault, "research/ledger-releases.md")
    assert (page.properties["project"], page.properties["updated"]) == (project.name, "2026-05-06")
    assert "# not a heading" in page.body and "Tags are signed" in page.body
    assert read_page(vault, "research/use-uv.md").properties["created"] == "2026-04-01"
    assert "Tagged 2.0" in vault.read("raw/sessions/codex-memory-t1.md")
    assert "SKIPPED" not in read_all_text(vault)
    start = run_hook(cli, "codex", project)
    assert "Ask before pushing" in start and "tersely" not in start
    assert "tersely" in run_hook(cli, "claude", project)
    write_file(home / ".codex/config.toml", "[features]\nmemories = false\n")
    assert "tersely" in run_hook(cli, "codex", project)


def test_memory_ranks_as_written_and_above_the_same_ingested_text(cli, vault, memory, tmp_path):
    cli(
        "ingest",
        write_file(tmp_path / "a.md", (memory / "project_pgbouncer.md").read_text()),
        "--title",
        "pgbouncer and asyncpg",
        "--project",
        "my.ledger-app",
    )
    imported_path = cli.json("import")["results"][1]["path"]
    assert cli.search_paths("pgbouncer prepared statement")[0] == imported_path
