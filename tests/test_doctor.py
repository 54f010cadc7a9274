import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from awiki import Wiki
from awiki.maintenance.schedule import history
from fake_cron import Cron
from windows_support import has_mode


@pytest.fixture(autouse=True)
def cron(tmp_path, monkeypatch):
    return Cron(tmp_path, monkeypatch)


@pytest.fixture
def claude_directory(home, cli, vault):
    (home / ".claude").mkdir()
    cli("hook", "install", "--only", "context")
    cli("skills", "install")
    return home / ".claude"


def get_problems(cli, *options, status=0):
    """Run `doctor OPTIONS`, and return the text of the results that are not ok, by check name.

    The embedding model is never installed here; test_meaning.py covers its check.
    """
    problems = {}
    for check in cli.json("doctor", *options, status=status)["checks"]:
        if check["status"] != "ok" and check["name"] != "embeddings":
            assert check["remedy"] or check["status"] == "fixed"
            text = f"{check['status']} {check['message']} -> {check['remedy']}\n"
            problems[check["name"]] = problems.get(check["name"], "") + text
    return problems


def test_unknown_key_in_config_yaml_is_reported(cli, vault, home):
    with (home / ".config/agent-wiki/config.yaml").open("a") as file:
        file.write("sync:\n  exlude: [/srv]\n")
    assert "sync.exlude" in get_problems(cli)["config"]


def test_valid_setup_has_no_problems_and_fix_changes_nothing(cli, vault, claude_directory):
    before = vault.snapshot()
    assert get_problems(cli, "--fix") == {}
    assert vault.snapshot() == before
    assert {"vault", "hooks", "skills"} <= {check.name for check in Wiki().doctor()}


def test_missing_vault_does_not_stop_other_checks(cli, vault, claude_directory):
    shutil.rmtree(vault.root)
    problems = get_problems(cli, "--fix", status=1)
    assert "there is no vault" in problems["vault"]
    assert "the prompt hook fails: there is no vault" in problems["hooks"]
    assert not vault.root.exists()
    assert "hook errors" not in get_problems(cli, status=1)


def test_settings_syntax_error_is_reported_once(cli, vault, home):
    vault.write("wiki.yaml", "topics: [a\n")
    assert "wiki.yaml does not parse: line" in get_problems(cli, status=1)["vault"]
    (home / ".config/agent-wiki/config.yaml").write_text("a: [\n")
    assert cli("doctor", status=1).stdout.count("config.yaml does not parse") == 1


def test_suspicious_vault_settings_are_reported(cli, vault):
    vault.write("wiki.yaml", "topcs: [a]\nprivate_folders: [Dairy]\ntags: {a: [x], b: [x]}\n")
    problems = get_problems(cli)["settings"]
    assert all(text in problems for text in ("topcs", "Dairy", "resolves to a and b"))


def test_fix_does_not_recreate_missing_wiki_yaml(cli, vault):
    (vault / "wiki.yaml").unlink()
    vault.write(".obsidian/core-plugins.json", '{"sync": true}')
    assert "Sync all other types" in get_problems(cli, "--fix")["vault"]
    assert not (vault / "wiki.yaml").exists()


def test_fix_applies_safe_fixes_and_dry_run_changes_nothing(cli, vault, home):
    config = home / ".config/agent-wiki/config.yaml"
    config.chmod(0o644)
    (vault / "tools").rmdir()
    assert "would be fixed" in cli("doctor", "--fix", "--dry-run").stdout
    assert not (vault / "tools").exists()
    assert get_problems(cli, "--fix")["vault"].startswith("fixed")
    assert (vault / "tools").is_dir()
    assert has_mode(config, 0o600)


def test_fix_reinstalls_broken_hook_without_enabling_sync_hook(cli, claude_directory):
    file = claude_directory / "settings.json"
    file.write_text(file.read_text().replace(sys.executable, "/gone/python"))
    assert "/gone/python is missing" in get_problems(cli, status=1)["hooks"]
    assert get_problems(cli, "--fix")["hooks"].startswith("fixed")
    assert cli.json("hook", "status")["hosts"][0]["parts"] == ["context"]


def test_failing_hook_and_skill_commands_are_reported(cli, claude_directory, tmp_path):
    failing_python = tmp_path / "python"
    failing_python.write_text("#!/bin/sh\necho 'No module named awiki' >&2; exit 1\n")
    failing_python.chmod(0o755)
    for file in (
        claude_directory / "settings.json",
        claude_directory / "skills/awiki-save/SKILL.md",
    ):
        file.write_text(file.read_text().replace(sys.executable, str(failing_python)))
    problems = get_problems(cli, "--fix", status=1)
    assert "No module named awiki" in problems["hooks"]
    assert "No module named awiki" in problems["skills"]


def test_fix_reinstalls_missing_skill(cli, claude_directory):
    shutil.rmtree(claude_directory / "skills/awiki-save")
    assert "awiki-save" in get_problems(cli)["skills"]
    cli("doctor", "--fix")
    assert (claude_directory / "skills/awiki-save/SKILL.md").exists()


def test_only_recent_hook_errors_are_reported(cli, vault, home):
    (home / ".local/state/awiki/hook-errors.log").write_text("2001-01-01T00:00:00 Old\n")
    assert "hook errors" not in get_problems(cli)
    cli("context", "--vault", "/gone", stdin=json.dumps({"prompt": "why did we drop redis"}))
    assert "1 in the last" in get_problems(cli)["hook errors"]


def test_schedule_without_recent_success_is_reported(cli, vault, cron):
    cli("schedule", "install")
    assert "Full Disk Access" in get_problems(cli)["schedule"]
    cron.run_entry()
    assert "schedule" not in get_problems(cli)
    history.save_history(vault.root, history.RunHistory(1e9, {}, {}))
    assert "last success was on 2001" in get_problems(cli)["schedule"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_private_notes_tracked_by_git_are_reported(cli, vault):
    vault.write("research/pay.md", "---\nprivate: true\n---\n")
    subprocess.run(["git", "init", "-q"], cwd=vault.root, check=True)
    assert "git" not in get_problems(cli)
    subprocess.run(["git", "add", "."], cwd=vault.root, check=True)
    assert "research/pay.md" in get_problems(cli)["git"]


def test_reconcile_requires_confirmation_and_is_not_part_of_fix(cli, vault, tmp_path):
    (tmp_path / "pool.md").write_text("# Pool\n\nCapped at 20.\n")
    (ingested,) = cli.json("ingest", tmp_path / "pool.md")["results"]
    vault.write(ingested["path"], vault.read(ingested["path"]).replace("at 20", "at 30"))
    vault.write("raw/sessions/chat.md", "said")
    properties = "sources: [raw/sessions/chat.md]\nrender_hash: sha256:0"
    vault.write("sessions/chat.md", f"---\n{properties}\n---\nedited")
    before = vault.snapshot()
    cli("doctor", "--fix")
    assert ingested["raw"] in cli("doctor", "--reconcile-raw", status=1).stderr
    assert "would copy" in cli("doctor", "--reconcile-raw", "--dry-run").stdout
    assert vault.snapshot() == before
    assert cli.json("doctor", "--reconcile-raw", "--yes")["copied"] == {
        ingested["path"]: ingested["raw"]
    }
    assert "at 30" in vault.read(ingested["raw"])
    assert vault.read("raw/sessions/chat.md") == "said"
    assert cli.json("doctor", "--reconcile-raw")["copied"] == {}


def test_conversation_format_without_turns_is_reported(cli, vault, home):
    file = home / ".claude/projects/app/3f2b8c1e-5d47-4a90-b6e2-7c1d9e0a4f55.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text('{"kind": "future", "said": "hello"}\n')
    os.utime(file, (time.time() - 7200,) * 2)
    cli("sync")
    assert file.name in get_problems(cli)["conversations"]


def test_named_vault_without_topics_gets_no_default_topic_warning(cli, vault, tmp_path):
    cli("init", tmp_path / "work", "--name", "work")
    assert "default_topic" not in cli("doctor", "--vault", "work").stdout
    cli("config", "set", "topics", "runbooks", "--vault", "work")
    assert "default_topic" in cli("doctor", "--vault", "work").stdout
