"""The index stays consistent with the files, and recovers from corruption."""

import os
import shutil
import sqlite3

import pytest

from awiki import Wiki
from awiki.core import platform
from awiki.index import catalog, database, scanner
from awiki.pages import save
from awiki.vault import loader
from windows_support import has_mode


def get_index_path(home):
    (path,) = home.glob(".cache/awiki/vaults/*/index.sqlite")
    return path


def write_filler_notes(vault, note_count):
    for number in range(note_count):
        vault.write(f"research/{number % 7}/note-{number}.md", f"filler word{number}\n")


@pytest.mark.parametrize("filler_count", [0, 700])
def test_next_command_sees_edits_renames_and_deletions(cli, vault, filler_count):
    write_filler_notes(vault, filler_count)
    note = vault.write("tools/deep/a.md", "walrus")
    assert cli.search_paths("walrus") == ["tools/deep/a.md"]
    stat = note.stat()
    note.write_text("badger")
    # On Windows, `stat` has no change time that would reveal this edit.
    if not platform.IS_WINDOWS:
        os.utime(note, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (cli.search_paths("walrus"), cli.search_paths("badger")) == ([], ["tools/deep/a.md"])
    (vault / "tools").rename(vault / "gear")
    assert cli.search_paths("badger") == ["gear/deep/a.md"]
    shutil.rmtree(vault / "gear")
    assert cli.search_paths("badger") == []
    assert cli.json("status")["topics"]["research"] == filler_count


def test_long_lived_wiki_sees_every_rapid_edit(vault):
    wiki = Wiki(vault.root)
    for number in range(100, 130):
        vault.write("a.md", f"word{number}")
        assert [hit.snippet for hit in wiki.search(f"word{number}")] == [f"word{number}"]


@pytest.mark.parametrize(
    "corruption", ["missing", "garbage", "truncated", "old version", "missing table"]
)
def test_corrupt_index_is_rebuilt_without_warning(cli, vault, home, corruption):
    vault.write("a.md", "walrus")
    cli("status")
    path = get_index_path(home)
    if corruption == "missing":
        shutil.rmtree(home / ".cache")
    elif corruption in ("garbage", "truncated"):
        path.write_bytes(b"garbage" * 999 if corruption == "garbage" else path.read_bytes()[:9000])
    else:
        with sqlite3.connect(path) as db:
            db.execute(
                "UPDATE meta SET version = 0" if corruption == "old version" else "DROP TABLE parts"
            )
    result = cli("search", "walrus")
    assert "a.md" in result.stdout and result.stderr == ""


def test_malformed_and_special_files_do_not_fail_search(cli, vault):
    vault.write("good.MD", "walrus")
    vault.write("broken.md", "---\ntags: [a\n---\nwalrus")
    vault.write("latin.md", b"walrus caf\xe9")
    vault.write("binary.md", b"\0\1\2")
    vault.write("folder.md/inner.md", "walrus")
    vault.write(".Evicted.md.icloud", "walrus")
    (vault / "loop").symlink_to(vault.root)
    (vault / "self.md").symlink_to(vault / "self.md")
    os.mkfifo(vault / "pipe.md")
    assert set(cli.search_paths("walrus")) == {
        "good.MD",
        "broken.md",
        "latin.md",
        "folder.md/inner.md",
    }
    assert cli.json("status")["problems"] == 2


def test_evicted_file_is_indexed_by_name_without_being_read(vault, monkeypatch):
    vault.write("Cloud plan.md", "walrus")
    monkeypatch.setattr(platform, "is_evicted", lambda status: True)
    wiki = Wiki(vault.root)
    assert wiki.search("walrus") == []
    assert wiki.search("cloud plan")[0].path == "Cloud plan.md"


def test_search_works_when_cache_cannot_be_created(cli, vault, tmp_path):
    (tmp_path / "file").write_text("")
    vault.write("a.md", "walrus")
    blocked_env = dict.fromkeys(("XDG_CACHE_HOME", "XDG_STATE_HOME"), str(tmp_path / "file"))
    assert "a.md" in cli("search", "walrus", env=blocked_env).stdout


def test_unwritable_stale_index_still_reflects_edits(cli, vault, home):
    vault.write("a.md", "walrus")
    cli("status")
    path = get_index_path(home)
    # Root ignores file modes, so the lock file is replaced by a directory instead.
    path.with_name("index.lock").unlink()
    path.with_name("index.lock").mkdir()
    before = path.read_bytes()
    vault.write("b.md", "walrus")
    assert set(cli.search_paths("walrus")) == {"a.md", "b.md"}
    assert path.read_bytes() == before


def test_index_file_is_owner_only_and_has_no_private_text(cli, vault, home):
    vault.write("a.md", "---\nprivate: true\n---\nwalrus")
    cli("status")
    assert has_mode(get_index_path(home), 0o600)
    assert b"walrus" not in get_index_path(home).read_bytes()


def test_transaction_scans_once_and_next_query_scans_again(vault, monkeypatch):
    open_vault = loader.open_vault(str(vault.root))
    database.query_index(open_vault, catalog.list_files)
    scans, start_scan = [], scanner.start_scan
    monkeypatch.setattr(
        scanner, "start_scan", lambda *args: scans.append(args) or start_scan(*args)
    )
    saved = save.save_page(open_vault, "A walrus.", title="Walrus")
    assert len(scans) == 1
    vault.write("seal.md", "A seal.")
    assert {saved.path, "seal.md"} <= set(database.query_index(open_vault, catalog.list_files))


def test_non_utf8_path_has_no_indexed_kind(vault):
    vault.write("a.md", "walrus")
    open_vault = loader.open_vault(str(vault.root))
    assert database.query_index(
        open_vault, lambda db: catalog.get_indexed_kinds(db, ["a.md", "\udcff.md"])
    ) == {"a.md": "note"}
