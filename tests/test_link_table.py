"""The link table is filled on demand, follows edits, and is resolved at query time."""

import json
import os
import time

import pytest

from awiki import Wiki
from awiki.index import entries
from awiki.index.link_graph import LinkGraph
from awiki.markdown import links


def wait_for_stable_signatures():
    """Wait until the files just written are old enough for the index to trust their stats."""
    time.sleep(0.05)


@pytest.fixture
def wiki(directory):
    directory.write("target.md", "# Target\n")
    directory.write("source.md", "[[target]]")
    directory.write("unrelated.md", "[[source]]")
    wait_for_stable_signatures()
    return Wiki(directory.root)


def test_search_parses_no_links(wiki, monkeypatch):
    monkeypatch.setattr(links, "parse_note_links", lambda note: pytest.fail(f"parsed {note.path}"))
    assert wiki.search("target")


def test_link_query_loads_only_changed_notes_and_matching_private_notes(
    wiki, directory, monkeypatch
):
    directory.write("diary.md", "---\nprivate: true\n---\n[[target]]")
    directory.write("other diary.md", "---\nprivate: true\n---\n[[source]]")
    wait_for_stable_signatures()
    wiki.graph("target")
    directory.write("new.md", "[[Target.md]]")
    wait_for_stable_signatures()
    loaded_paths, load_note = set(), entries.load_note
    monkeypatch.setattr(
        entries,
        load_note.__name__,
        lambda root, path, *args: loaded_paths.add(path) or load_note(root, path, *args),
    )
    assert set(LinkGraph(wiki.vault).find_incoming_edges(["target.md"])) == {
        "source.md",
        "new.md",
        "diary.md",
    }
    assert loaded_paths == {"new.md", "diary.md"}


def test_stored_link_is_resolved_against_current_files(wiki, directory):
    directory.write("a/page.md", "[[target]] [[later]]")
    wait_for_stable_signatures()
    assert wiki.graph("page").links == ["target.md"]
    (directory / "target.md").rename(directory / "a/target.md")
    directory.write("later.md", "")
    assert wiki.graph("page").links == ["a/target.md", "later.md"]
    assert wiki.graph("later").backlinks == ["a/page.md"]


def test_backlinks_follow_edited_and_deleted_notes(wiki, directory):
    assert wiki.graph("target").backlinks == ["source.md"]
    directory.write("unrelated.md", "[[target]]")
    (directory / "source.md").unlink()
    assert wiki.graph("target").backlinks == ["unrelated.md"]


def test_backlinks_follow_edited_and_deleted_canvases(wiki, directory):
    def write_canvas(target):
        nodes = [{"file": target}, {"text": "[[\ud800]]"}]
        directory.write("map.canvas", json.dumps({"nodes": nodes}))
        wait_for_stable_signatures()

    write_canvas("target.md")
    for _ in range(2):
        assert wiki.graph("target").backlinks == ["map.canvas", "source.md"]
    write_canvas("source.md")
    assert wiki.graph("target").backlinks == ["source.md"]
    assert "map.canvas" in wiki.graph("source").backlinks
    (directory / "map.canvas").unlink()
    assert wiki.graph("source").backlinks == ["unrelated.md"]


def test_rename_rewrites_private_note_whose_links_are_stored_as_hashes(wiki, directory):
    directory.write("diary.md", "---\nprivate: true\n---\n[[target]]")
    wait_for_stable_signatures()
    wiki.graph("target")
    assert wiki.rename("target", "moved").private == 1
    assert directory.read("diary.md").endswith("[[moved]]")


def test_link_queries_work_when_index_is_unwritable(wiki, directory, home):
    wiki.status()
    (lock_path,) = home.glob(".cache/awiki/vaults/*/index.lock")
    # Root ignores file modes, so the lock file is replaced by a directory instead.
    os.unlink(lock_path)
    lock_path.mkdir()
    directory.write("new.md", "[[target]]")
    assert wiki.graph("target").backlinks == ["new.md", "source.md"]
