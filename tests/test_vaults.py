"""Several vaults as one: merged reads, routed writes and the `vault` command."""

import json
import shutil
import time

import pytest

from awiki import Wiki
from awiki.core.errors import AwikiError
from conftest import NoteDirectory

PROMPT = json.dumps({"prompt": "when does the walrus colony migrate north"})


@pytest.fixture
def work_vault(cli, vault, tmp_path):
    """A second vault, `work`, beside the default one, `my-wiki`."""
    cli("init", tmp_path / "work wiki", "--name", "work", "--topics", "runbooks")
    vault.write("research/walrus.md", "A walrus has tusks.")
    directory = NoteDirectory(tmp_path / "work wiki")
    directory.write("runbooks/walrus.md", "The walrus colony migrates north in spring.")
    return directory


def test_reads_merge_all_vaults_into_one_ranking(cli, work_vault):
    paths = ["work:runbooks/walrus.md", "my-wiki:research/walrus.md"]
    assert cli.search_paths("walrus colony migrates") == paths
    assert cli.search_paths("walrus tusks", "--limit", "1") == paths[1:]
    assert all(f"[{path}:1]" in cli("recall", "walrus").stdout for path in paths)
    assert set(paths) < {page["path"] for page in cli.json("list")["pages"]}
    assert paths[0] in cli("context", stdin=PROMPT).stdout
    assert all(path in cli("context", "--start").stdout for path in paths)
    assert cli.search_paths("walrus", "--vault", "work") == ["runbooks/walrus.md"]
    assert cli.search_paths("walrus", "--topic", "work:runbooks") == paths[:1]
    assert cli.search_paths("walrus", "--include", "work:*/walrus.md") == paths[:1]


def test_prefix_selects_vault_and_ambiguous_name_lists_candidates(cli, work_vault):
    stderr = cli("show", "walrus", status=1).stderr
    assert "my-wiki:research/walrus.md" in stderr and "work:runbooks/walrus.md" in stderr
    assert "colony" in cli("show", "work:walrus").stdout
    assert "colony" in cli("show", "runbooks/walrus.md").stdout
    assert "colony" in cli("--vault", "work", "show", "work:walrus").stdout
    assert "one vault" in cli("link", "work:walrus", "my-wiki:walrus", status=1).stderr
    assert cli.json("rename", "work:walrus", "odobenus")["path"] == "work:runbooks/odobenus.md"
    for listing in (["log"], ["undo", "--list"]):
        assert "`work:runbooks/walrus.md` -> `work:runbooks/odobenus.md`" in cli(*listing).stdout
    cli("undo")
    assert (work_vault / "runbooks/walrus.md").exists()


def test_undo_requires_id_when_vaults_changed_in_same_second(work_vault, monkeypatch):
    now, strftime = time.localtime(), time.strftime
    monkeypatch.setattr(time, "strftime", lambda pattern, moment=now: strftime(pattern, moment))
    ids = [Wiki().save("Text.", title="A", topic=topic).id for topic in ("runbooks", "tools")]
    with pytest.raises(AwikiError, match=f"{ids[0]} .work."):
        Wiki().undo()
    assert Wiki().undo(ids[1]).operation.id == ids[1]


def test_write_is_routed_to_vault_that_declares_topic(cli, work_vault):
    def save_page(title, *options):
        return cli.json("save", "--title", title, *options, stdin="text")["path"]

    assert save_page("A", "--topic", "runbooks") == "work:runbooks/a.md"
    assert save_page("B") == "my-wiki:research/b.md"
    cli("config", "set", "topics", "runbooks,tools", "--vault", "work")
    assert save_page("C", "--topic", "Tools/") == "my-wiki:tools/c.md"
    assert save_page("C", "--topic", "work:tools") == "work:tools/c.md"
    cli("vault", "default", "work")
    assert save_page("D") == "work:runbooks/d.md"


def test_second_vault_has_no_default_topics(cli, vault, tmp_path):
    cli("init", tmp_path / "two", "--name", "two")
    assert cli.json("config", "get", "topics", "--vault", "two")["value"] == []
    assert cli.json("save", "--title", "A", "--vault", "two", stdin="x")["path"] == "research/a.md"


def test_unreachable_vault_is_skipped_with_notice(cli, work_vault):
    shutil.rmtree(work_vault.root)
    process = cli("search", "walrus")
    assert "my-wiki:research/walrus.md" in process.stdout
    assert (
        process.stderr.startswith("awiki: skipped the vault work")
        and process.stderr.count("\n") == 1
    )


def test_no_auto_context_excludes_vault_from_hook(cli, work_vault):
    cli("vault", "add", "work", work_vault.root, "--no-auto-context")
    assert "work:" not in cli("context", stdin=PROMPT).stdout + cli("context", "--start").stdout
    assert "work:runbooks/walrus.md" in cli.search_paths("walrus")


@pytest.mark.parametrize("command", ["status", "index", "doctor", "lint"])
def test_report_commands_list_each_vault(cli, work_vault, command):
    assert list(cli.json(command)["vaults"]) == ["my-wiki", "work"]
    assert "== work ==" in cli(command).stdout


def test_lint_findings_have_vault_prefix(cli, work_vault):
    work_vault.write("runbooks/broken.md", "[[nowhere]]")
    for paths in ([], ["work:runbooks"]):
        findings = cli.json("lint", *paths, "--only", "LINK", "--strict", status=1)["findings"]
        assert [finding["path"] for finding in findings] == ["work:runbooks/broken.md"]


def test_remove_preserves_notes_and_drops_path_prefixes(cli, vault, work_vault):
    assert "another name" in cli("vault", "add", "work", vault.root, status=1).stderr
    snapshot = vault.snapshot()
    (remaining,) = cli.json("vault", "remove", "my-wiki")["vaults"]
    assert (remaining["name"], remaining["default"]) == ("work", True)
    assert cli.search_paths("walrus") == ["runbooks/walrus.md"]
    assert vault.snapshot() == snapshot


def test_repository_vaults_apply_only_while_config_is_trusted(cli, vault, directory, monkeypatch):
    directory.write("docs/seal.md", "A seal.")
    config = directory.write(".agent-wiki/config.yaml", "vaults:\n  repo:\n    path: docs\n")
    directory.write("src/main.c", "")
    monkeypatch.chdir(directory / "src")
    process = cli("search", "seal", "--json")
    assert "seal.md" not in process.stdout
    assert "vault trust" in process.stderr and process.stderr.count("\n") == 1
    cli("vault", "trust", directory.root)
    assert cli.search_paths("seal") == ["repo:seal.md"]
    config.write_text(config.read_text() + "  all:\n    path: /\n")
    assert cli.search_paths("seal") == []
