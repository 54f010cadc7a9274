"""A delete can be unresult, and a purge leaves no copy of the text."""

import json
import sys

import pytest

from awiki.core.errors import AwikiError
from awiki.maintenance import delete
from awiki.vault.vault import Vault


@pytest.fixture
def cron_page(vault):
    vault.write("tools/cron.md", "# Cron\n")
    vault.write("projects/jobs.md", "# Jobs\n\nSee [[cron|Cron]].\n")
    return "tools/cron.md"


def list_files_containing(root, word):
    files = (path for path in root.rglob("*") if path.is_file())
    return sorted(path.name for path in files if word.encode() in path.read_bytes().lower())


def test_delete_dry_run_lists_broken_links(cli, vault, cron_page):
    vault.write("diary.md", "---\nprivate: true\n---\n[[cron|my fear]]")
    vault.write("research/old/cron.md", "")
    result = cli.json("delete", cron_page, "--dry-run")
    assert result["broken"] == [
        {
            "path": "projects/jobs.md",
            "line": 3,
            "link": "[[cron|Cron]]",
            "now": "research/old/cron.md",
        }
    ]
    assert result["private"] == 1
    assert (vault / cron_page).exists()


@pytest.mark.parametrize("option", ["system", "local", "none"])
def test_delete_uses_configured_trash_and_undo_restores_it(cli, vault, cron_page, home, option):
    vault.write(".obsidian/app.json", json.dumps({"trashOption": option}))
    vault.write(".trash/cron.md", "an older one")
    system_trash = home / (".Trash" if sys.platform == "darwin" else ".local/share/Trash/files")
    before = vault.snapshot()
    assert "projects/jobs.md:3" in cli("delete", "Cron").stdout
    assert not (vault / cron_page).exists()
    if sys.platform == "win32" and option == "system":
        option = "local"
    assert (system_trash / "cron.md").exists() == (option == "system")
    assert (vault / ".trash/cron 2.md").exists() == (option == "local")
    cli("undo")
    assert vault.snapshot() == before
    assert not (system_trash / "cron.md").exists()


def test_purge_requires_confirmation(cli, vault, cron_page):
    assert "--yes" in cli("delete", cron_page, "--purge", status=1).stderr
    cli("delete", cron_page, "--purge", "--dry-run")
    assert (vault / cron_page).exists()


def test_purge_removes_text_from_every_file(cli, vault, tmp_path):
    source = tmp_path / "letter.md"
    source.write_text("# Zanzibar\n\nThe zanzibar merger closes in May.\n")
    path = cli.json("ingest", source)["results"][0]["path"]
    cli("save", "--page", path, "--append", stdin="More on zanzibar.")
    cli("rename", path, "zanzibar-deal")
    (vault / "research/zanzibar-deal.md").rename(vault / "research/zanzibar-moved.md")
    cli("delete", "zanzibar-moved")
    cli("undo")
    cli("index")
    other = cli.json("save", "--title", "Other", stdin="Unrelated text.")
    assert cli.search_paths("zanzibar")
    cli("show", "zanzibar-moved")
    source.unlink()
    assert len(list_files_containing(tmp_path, "zanzibar")) > 6
    cli("delete", "zanzibar-moved", "--purge", "--yes")
    assert list_files_containing(tmp_path, "zanzibar") == []
    assert cli.search_paths("unrelated") == [other["path"]]
    cli("undo", other["id"])


@pytest.mark.parametrize("text", ["Findings.", "---\nprivate: true\n---\nFindings."])
def test_purge_keeps_source_that_page_only_cites(cli, vault, text):
    ingested = cli.json("ingest", "-", "--title", "Paper", stdin=text)["results"][0]
    vault.write("research/mine.md", f"---\nsources:\n  - {ingested['raw']}\n---\nMine.")
    assert ingested["raw"] in cli("delete", "mine", "--purge", "--yes").stderr
    assert (vault / ingested["raw"]).exists()


@pytest.mark.parametrize("option", ["system", "local"])
def test_purge_accepts_source_of_deleted_page(cli, vault, tmp_path, option):
    vault.write(".obsidian/app.json", json.dumps({"trashOption": option}))
    text = "The zanzibar merger closes in May."
    ingested = cli.json("ingest", "-", "--title", "Letter", stdin=text)["results"][0]
    assert "purge the page" in cli("delete", ingested["raw"], "--purge", "--yes", status=1).stderr
    cli("delete", ingested["path"])
    cli("delete", ingested["raw"], "--purge", "--yes")
    assert list_files_containing(tmp_path, "zanzibar") == []


def test_purge_accepts_private_page_only_by_path_from_owner(cli, vault, tmp_path):
    text = "---\nprivate: true\n---\nThe zanzibar merger closes in May."
    ingested = cli.json("ingest", "-", "--title", "Letter", stdin=text)["results"][0]
    cli("delete", ingested["path"], status=1)
    cli("delete", "Letter", "--purge", "--yes", status=1)
    cli("delete", ingested["raw"], "--purge", "--yes", status=1)
    with pytest.raises(AwikiError, match="no page is called"):
        delete.delete_page(Vault(str(vault.root), caller="laptop"), ingested["path"], purge=True)
    cli("delete", ingested["path"], "--purge", "--yes")
    assert list_files_containing(tmp_path, "zanzibar") == []


def test_delete_does_not_name_private_file_with_same_name(cli, vault, cron_page):
    vault.write("research/affair/cron.md", "---\nprivate: true\n---\n")
    assert "affair" not in cli("delete", cron_page).stdout
