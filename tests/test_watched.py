"""Watched code directories and the pages that cite them."""

import subprocess

import pytest

import model_server
from awiki import Wiki
from awiki.core.errors import ConflictError

model = model_server.model

DRAFT_PATH = "projects/code-in-ledger-src.md"
USER_PAGE = """---
title: Totals
status: current
sources:
  - {source}
---
# Totals

## Purpose

It adds up, as [[Home]] says.

## History

We chose this in May.
"""


@pytest.fixture
def code(tmp_path, vault, cli, directory):
    code = type(directory)(tmp_path / "ledger")
    code.write("src/totals.py", "def total(rows):\n    return sum(rows)\n")
    code.write(".gitignore", "build/\n")
    cli("source", "add", code.root)
    return code


def run_scan(cli, *options):
    return cli.json("source", "scan", *options)["results"][0]


def make_section_script(text):
    return lambda _: {"sections": [{"heading": "Purpose", "text": text}]}


def test_directory_can_be_added_listed_and_removed(cli, code, vault, home):
    cli("source", "add", code.root)
    (entry,) = cli.json("source", "list")["sources"]
    assert (entry["id"], entry["files"], entry["uncovered"]) == ("ledger", 1, ["ledger/src/"])
    assert str(code.root) in (home / ".config/agent-wiki/config.yaml").read_text()
    assert "already" in cli("source", "add", code.root, "--id", "other", status=1).stderr
    assert "in the vault" in cli("source", "add", vault / "projects", status=1).stderr
    assert "no directory" in cli("source", "add", "absent", status=1).stderr
    cli("source", "remove", "./ledger/")
    assert cli.json("source", "list")["sources"] == []


@pytest.mark.parametrize("in_git", [False, True])
def test_ignored_hidden_and_symlinked_files_are_not_sent_to_model(cli, code, model, in_git, home):
    if in_git:
        subprocess.run(["git", "init", "-q", code.root], check=True)
    for path in ("build/out.py", "src/.env", "src/server.pem", "src/uv.lock"):
        code.write(path, "excluded\n")
    code.write("src/logo.png", b"\0excluded")
    (home / "diary.txt").write_text("excluded")
    (code / "src/link.txt").symlink_to(home / "diary.txt")
    key = "ghp_" + "a1B2c3" * 6
    code.write("src/keys.py", f"TOKEN = '{key}'\n")
    assert run_scan(cli)["changed"] == ["src/keys.py"]
    cli("worker", "run")
    (prompt,) = model.prompts
    assert "sum(rows)" in prompt
    assert "excluded" not in prompt
    assert key not in prompt


@pytest.mark.parametrize(
    "source", ["ledger/src/totals.py", "src/totals.py:2", "ledger/src/", "{root}/src/totals.py"]
)
def test_changed_file_marks_citing_pages_stale(cli, code, vault, source):
    text = USER_PAGE.format(source=source.format(root=code.root))
    vault.write("projects/totals.md", text)
    vault.write("projects/other.md", USER_PAGE.format(source="ledger/docs/other.md"))
    (code / "src/totals.py").touch()
    assert run_scan(cli)["pages"] == []
    code.write("src/totals.py", "def total(rows):\n    return round(sum(rows))\n")
    result = run_scan(cli)
    assert (result["pages"], result["queued"]) == (["projects/totals.md"], 0)
    assert "status: stale\n" in vault.read("projects/totals.md")
    cli("curate", "--done", "projects/totals.md")
    assert vault.read("projects/totals.md") == text


def test_new_page_is_not_stale_from_earlier_edit(cli, code, vault):
    code.write("src/totals.py", "def total(rows):\n    return 0\n")
    cli("save", "--title", "Totals", stdin=USER_PAGE.format(source="ledger/src/totals.py"))
    assert run_scan(cli)["pages"] == []
    code.write("src/totals.py", "def total(rows):\n    return 1\n")
    cli("save", "--page", "Totals", "--append", stdin="An unrelated remark.")
    assert len(run_scan(cli)["pages"]) == 1


def test_revert_makes_watched_page_fresh(cli, code, vault, monkeypatch):
    vault.write("projects/totals.md", USER_PAGE.format(source="ledger/src/"))
    monkeypatch.chdir(code.root)
    code.write("src/tax.py", "RATE = 1\n")
    run_scan(cli)
    assert cli.json("show", "totals")["stale"] == "src/tax.py was added"
    (code / "src/tax.py").unlink()
    assert cli.json("show", "totals")["stale"] == ""
    run_scan(cli)
    assert "status: current\n" in vault.read("projects/totals.md")


def test_scan_ignores_edit_outside_cited_lines(cli, code, vault, monkeypatch):
    monkeypatch.chdir(code.root)
    cli("save", "--title", "Totals", "--code", "src/totals.py:1-2", stdin="It adds up.")
    code.write("src/totals.py", "import os\ndef total(rows):\n    return sum(rows)\n")
    assert run_scan(cli)["pages"] == []
    code.write("src/totals.py", "def total(rows):\n    return 0\n")
    cli("curate", "--done", *run_scan(cli)["pages"])
    assert cli.json("show", "Totals")["stale"] == ""


def test_read_only_page_does_not_abort_scan(cli, code, vault):
    for name in ("locked", "open"):
        vault.write(f"projects/{name}.md", USER_PAGE.format(source="ledger/src/"))
    (vault / "projects/locked.md").chmod(0o444)
    code.write("src/totals.py", "changed = True\n")
    assert run_scan(cli)["pages"] == ["projects/open.md"]


def test_worker_creates_page_after_explicit_scan_and_updates_it(cli, code, vault, model):
    cli("worker", "run")
    assert model.requests == []
    run_scan(cli)
    cli("worker", "run")
    assert all(
        part in vault.read(DRAFT_PATH) for part in ("status: draft", "ledger/src/", "invoices")
    )
    code.write("src/tax.py", "RATE = 20\n")
    model.script = make_section_script("It adds up invoices, with tax.")
    cli("worker", "run")
    assert "RATE = 20" in model.prompts[-1]
    assert "status: draft" in vault.read(DRAFT_PATH)
    assert vault.read(DRAFT_PATH).endswith("## Purpose\n\nIt adds up invoices, with tax.\n")
    assert run_scan(cli)["queued"] == 0


def test_full_scan_rewrites_page_and_failed_job_changes_nothing(cli, code, vault, model):
    run_scan(cli)
    cli("worker", "run")
    before = vault.snapshot()
    assert run_scan(cli, "--full")["queued"] == 1
    model.script = lambda _: "Overloaded"
    cli("worker", "run", status=1)
    assert vault.snapshot() == before
    model.script = make_section_script("It totals rows.")
    cli("worker", "retry")
    cli("worker", "run")
    assert "It totals rows." in vault.read(DRAFT_PATH)
    assert vault.snapshot().keys() == before.keys()


@pytest.mark.parametrize("edit", [("status: draft", "status: current"), ("invoices", "bills")])
def test_user_edited_draft_gets_proposal_instead_of_update(cli, code, vault, model, edit):
    run_scan(cli)
    cli("worker", "run")
    vault.write(DRAFT_PATH, vault.read(DRAFT_PATH).replace(*edit))
    code.write("src/totals.py", "changed = True\n")
    model.script = make_section_script("It is quite different.")
    cli("worker", "run")
    assert "different" not in vault.read(DRAFT_PATH)
    assert cli.json("worker", "status")["proposals"] == 1
    assert run_scan(cli)["queued"] == 0


@pytest.fixture
def proposal(cli, code, vault, model):
    vault.write("projects/totals.md", USER_PAGE.format(source="ledger/src/totals.py"))
    code.write("src/totals.py", "changed = True\n")
    model.script = make_section_script("It rounds, as [[Home]] says.")
    cli("worker", "run")
    (pending,) = Wiki().proposals()
    return pending


def test_accepted_proposal_changes_only_its_section_and_can_be_undone(cli, vault, proposal):
    stale = vault.read("projects/totals.md")
    assert "+It rounds, as [[Home]] says." in proposal.diff
    (vault / "projects/totals.md").rename(vault / "tools/sums.md")
    Wiki().accept(proposal.id)
    expected = USER_PAGE.format(source="ledger/src/totals.py").replace("adds up", "rounds")
    assert vault.read("tools/sums.md") == expected
    assert Wiki().proposals() == []
    cli("undo")
    assert vault.read("tools/sums.md") == stale


def test_proposal_cannot_overwrite_later_edit(vault, proposal):
    edited = vault.read("projects/totals.md").replace("adds up", "sums")
    vault.write("projects/totals.md", edited)
    with pytest.raises(ConflictError, match="edited after"):
        Wiki().accept(proposal.id)
    Wiki().reject(proposal.id)
    assert (vault.read("projects/totals.md"), Wiki().proposals()) == (edited, [])


def test_private_page_is_neither_marked_nor_sent(cli, code, vault, model):
    text = USER_PAGE.format(source="ledger/src/totals.py").replace(
        "status: current", "private: true"
    )
    vault.write("projects/totals.md", text)
    code.write("src/totals.py", "changed = True\n")
    run_scan(cli, "--full")
    cli("worker", "run")
    assert vault.read("projects/totals.md") == text
    assert model.prompts
    assert "in May" not in str(model.prompts)


def test_missing_directory_is_error_and_marks_nothing_stale(cli, code, vault):
    vault.write("projects/totals.md", USER_PAGE.format(source="ledger/src/"))
    code.root.rename(code.root.with_name("moved"))
    assert "no longer exists" in cli("source", "scan", status=1).stderr
    assert "status: current" in vault.read("projects/totals.md")


def test_lint_reports_uncovered_directories(cli, code, vault):
    def list_uncovered():
        return [
            finding["target"] for finding in cli.json("lint", "--only", "UNCOVERED")["findings"]
        ]

    assert list_uncovered() == ["ledger/src/"]
    vault.write("projects/totals.md", USER_PAGE.format(source="ledger/src/totals.py"))
    assert list_uncovered() == []


def test_scan_does_not_write_to_page_with_code_citation(cli, code, vault, monkeypatch):
    monkeypatch.chdir(code.root)
    path = cli.json("save", "--title", "Totals", "--code", "src/totals.py", stdin="Adds.")["path"]
    snapshot = vault.snapshot()
    code.write("src/totals.py", "def total(rows):\n    return 0\n")
    assert run_scan(cli)["pages"] == [path]
    assert vault.snapshot() == snapshot
    assert cli.json("show", path)["stale"] == "src/totals.py changed"
    assert cli.json("source", "list")["sources"][0]["stale"] == [path]
