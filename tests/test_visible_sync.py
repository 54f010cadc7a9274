"""Two homes that exchange only visible Markdown files, as Obsidian Sync does by default."""

import shutil

import pytest

from conversations import Chat
from machines import Machine


def mirror_visible_files(source, target):
    """Make the visible Markdown files in the vault of `target` equal to those of `source`."""
    for path in target.read_synced_files().keys() - source.read_synced_files().keys():
        (target / path).unlink()
    for path, data in source.read_synced_files().items():
        target.write(path, data)


def run_workload(machine, source):
    """Ingest the temporary file `source`, sync, capture and index on `machine`."""
    source.write_text("# Guide\n\nHow to deploy.\n")
    machine("ingest", source)
    # The machines share no file system, so the other one must not find `source`.
    source.unlink()
    machine("sync")
    machine("capture", "--user", "Ready?", "--assistant", "Yes.")
    machine("index")


@pytest.mark.parametrize("order", ["set up first", "synced first"])
@pytest.mark.parametrize("source_location", ["the same path", "each home"])
def test_visible_only_sync_creates_no_duplicate_pages(tmp_path, order, source_location):
    first, second = Machine(tmp_path, "one"), Machine(tmp_path, "two")
    homes = (first.home, second.home)
    sources = [
        (tmp_path if source_location == "the same path" else home) / "guide.md" for home in homes
    ]
    chat = Chat(first.home)
    chat.add_message("user", "Why is checkout slow?")
    chat.add_message("assistant", "No index.")
    shutil.copytree(first.home / ".claude", second.home / ".claude")
    first("init", first.root)
    first.save_page("Pool", "Ten.")
    run_workload(first, sources[0])
    (first / "research/guide.md").rename(first / "tools/Deploying.md")
    if order == "set up first":
        second("init", second.root)
    mirror_visible_files(first, second)
    second("init", second.root)
    before = sorted(first.read_synced_files())

    run_workload(second, sources[1])
    second("save", "--title", "Pool", stdin="Twenty.", status=1)
    second("save", "--page", "Pool", "--append", stdin="Twenty.")
    assert sorted(second.read_synced_files()) == before
    mirror_visible_files(second, first)
    run_workload(first, sources[0])
    assert sorted(first.read_synced_files()) == before
    assert "Twenty." in first.read("research/pool.md")


def test_source_changed_on_other_machine_updates_existing_page(tmp_path):
    first, second = Machine(tmp_path, "one"), Machine(tmp_path, "two")
    for machine in (first, second):
        machine("init", machine.root)
    run_workload(first, first.home / "guide.md")
    mirror_visible_files(first, second)
    (second.home / "guide.md").write_text("# Guide\n\nHow to roll back.\n")
    assert "--update" in second("ingest", second.home / "guide.md", status=1).stderr
    [result] = second.json("ingest", second.home / "guide.md", "--update")["results"]
    assert (result["action"], result["path"]) == ("updated", "research/guide.md")
    assert "roll back" in second.read(result["path"])
