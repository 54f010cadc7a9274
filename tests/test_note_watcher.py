"""A process that watches the notes skips their stats, and still sees each edit at once."""

import os
import shutil
import time

import pytest

from awiki import Wiki
from awiki.core import platform
from awiki.index import note_watcher, scanner

# Longer than the interval in which the scanner distrusts a signature.
_SETTLE_SECONDS = 0.03


@pytest.fixture
def watched(vault, monkeypatch):
    """Return a function that searches a watched vault, and the list of directories scanned."""
    if not platform.get_max_file_watches():
        pytest.skip("file events are unavailable")
    probe = platform.FileWatcher()
    has_events = probe.has_exact_events(os.fsencode(vault.root))
    probe.close()
    if not has_events:
        pytest.skip("the file system has no exact events")
    monkeypatch.setattr(scanner, "_row_filter", None)
    note_watcher.enable_note_watcher(1)
    scanned_directories, is_unchanged = [], scanner.is_unchanged

    def record_scan(root_prefix, row, span):
        scanned_directories.append(row[0])
        return is_unchanged(root_prefix, row, span)

    monkeypatch.setattr(scanner, "is_unchanged", record_scan)
    wiki = Wiki(vault.root)

    def search_paths(word):
        return [hit.path for hit in wiki.search(word)]

    vault.write("a/b/note.md", "walrus")
    for _ in range(3):
        time.sleep(_SETTLE_SECONDS)
        assert search_paths("walrus") == ["a/b/note.md"]
    scanned_directories.clear()
    return search_paths, scanned_directories


def test_unchanged_notes_are_not_scanned(watched):
    search_paths, scanned_directories = watched
    assert (search_paths("walrus"), scanned_directories) == (["a/b/note.md"], [])


def write_in_place(vault, outside_directory, text):
    (vault / "a/b/note.md").write_text(text)


def replace_file(vault, outside_directory, text):
    (outside_directory / "new.md").write_text(text)
    os.replace(outside_directory / "new.md", vault / "a/b/note.md")


def write_through_hard_link(vault, outside_directory, text):
    os.link(vault / "a/b/note.md", outside_directory / text)
    (outside_directory / text).write_text(text)


def replace_ancestor(vault, outside_directory, text):
    os.rename(vault / "a", outside_directory / text)
    vault.write("a/b/note.md", text)


def recreate_directory(vault, outside_directory, text):
    shutil.rmtree(vault / "a")
    vault.write("a/b/note.md", text)


@pytest.mark.parametrize(
    "edit",
    [write_in_place, replace_file, write_through_hard_link, replace_ancestor, recreate_directory],
)
def test_next_request_sees_each_edit(watched, vault, tmp_path_factory, edit):
    search_paths, _ = watched
    outside_directory = tmp_path_factory.mktemp("outside")
    for word in ("badger", "ferret"):
        edit(vault, outside_directory, word)
        for _ in range(3):
            assert (search_paths(word), search_paths("walrus")) == (["a/b/note.md"], [])
            time.sleep(_SETTLE_SECONDS)
    write_in_place(vault, outside_directory, "---\nprivate: true\n---\nferret")
    assert search_paths("ferret") == []


def test_overflow_discards_all_watches(watched, vault, monkeypatch):
    search_paths, _ = watched
    vault.write("a/b/note.md", "badger")
    monkeypatch.setattr(platform.FileWatcher, "read_events", lambda _: None)
    assert search_paths("badger") == ["a/b/note.md"]


@pytest.mark.parametrize("cause", ["limit", "file system"])
def test_unwatched_directories_are_scanned(watched, vault, monkeypatch, cause):
    search_paths, scanned_directories = watched
    if cause == "limit":
        monkeypatch.setattr(platform, "get_max_file_watches", lambda: 2)
    else:
        monkeypatch.setattr(platform.FileWatcher, "has_exact_events", lambda *_: False)
    vault.write("a/b/second.md", "otter")
    assert search_paths("otter") == ["a/b/second.md"]
    note_watcher.enable_note_watcher(1)
    for _ in range(3):
        time.sleep(_SETTLE_SECONDS)
        scanned_directories.clear()
        assert search_paths("otter") == ["a/b/second.md"]
    assert b"a/b" in scanned_directories
