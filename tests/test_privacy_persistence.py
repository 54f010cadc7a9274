"""A private note stays private through renames, deletions, sync services and git."""

import json
import shutil

import pytest

from machines import Machine, create_bare_repository, read_all_objects, run_git

SECRET_TEXT = "The oncologist confirmed the lymphoma diagnosis.\n"
PUBLIC_TEXT = "The pelican nests in the harbour.\n"
MARKER = "_awiki-private.md"
SOURCES_MARKER = "_awiki-private-sources.md"


@pytest.fixture
def first(tmp_path):
    machine = Machine(tmp_path, "one")
    machine("init", machine.root)
    return machine


@pytest.fixture
def remote(tmp_path):
    return create_bare_repository(tmp_path / "remote.git")


def clone_vault(first, remote):
    first("git", "init")
    first("push", remote)
    second = Machine(remote.parent, "two")
    second("pull", remote, "--vault", second.root)
    return second


def copy_markdown(first, tmp_path):
    second = Machine(tmp_path, "two")
    for path, data in first.read_synced_files().items():
        second.write(path, data)
    second("init", second.root)
    return second


def is_exposed(machine):
    prompt = json.dumps({"prompt": "oncologist lymphoma diagnosis"})
    output = machine("context", stdin=prompt).stdout + machine("search", "oncologist").stdout
    return "lymphoma" in output


def mark_private(machine, path):
    machine.write(path, machine.read(path).replace("---\n", "---\nprivate: true\n", 1))


def create_diary(machine, method):
    """Create the private directory research/Diary with `config set`, or as version 0.1.0 did."""
    machine.write("research/Diary/2026/visit.md", SECRET_TEXT)
    if method == "config set":
        machine("config", "set", "private_folders", "research/diary")
    else:
        machine.replace_text(
            "wiki.yaml", "private_folders: []", "private_folders: [research/Diary]"
        )
        machine("status")


@pytest.mark.parametrize("method", ["config set", "format 1"])
@pytest.mark.parametrize("change", ["rename", "rename and edit", "copy and delete", "subdirectory"])
def test_moved_private_directory_stays_private(first, method, change):
    create_diary(first, method)
    assert not is_exposed(first)
    diary, journal = first / "research/Diary", first / "tools/Journal"
    if change == "copy and delete":
        shutil.copytree(diary, journal, copy_function=shutil.copy)
        shutil.rmtree(diary)
    else:
        (diary / "2026" if change == "subdirectory" else diary).rename(journal)
    if change == "rename and edit":
        first.write("tools/Journal/2026/visit.md", SECRET_TEXT * 2)
    snapshot = first.snapshot()
    assert not is_exposed(first)
    shutil.rmtree(first.home / ".cache")
    assert not is_exposed(first)
    assert first.snapshot() == snapshot


def test_next_write_marks_renamed_directory_and_deleting_marker_releases_it(first):
    create_diary(first, "format 1")
    (first / "research/Diary").rename(first / "research/Journal")
    assert not is_exposed(first)
    first.save_page("Pelican", PUBLIC_TEXT)
    first("undo")
    assert not is_exposed(first)
    (first / f"research/Journal/{MARKER}").unlink()
    assert is_exposed(first)


def test_listed_directory_renamed_before_first_read_stays_private(first):
    first.write("research/Diary/visit.md", SECRET_TEXT)
    first.save_page("Pelican", PUBLIC_TEXT)
    first.write("wiki.yaml", "private_folders: [research/Diary]\n")
    (first / "research/Diary").rename(first / "tools/Journal")
    assert not is_exposed(first)
    assert first.search_paths("pelican") == ["research/pelican.md"]


def test_new_directory_does_not_inherit_privacy_of_deleted_one(first):
    create_diary(first, "format 1")
    shutil.rmtree(first / "research/Diary")
    first.write("research/Birds/coast/pelican.md", PUBLIC_TEXT)
    assert first.search_paths("pelican") == ["research/Birds/coast/pelican.md"]


@pytest.mark.parametrize("method", ["config set", "format 1"])
def test_private_directory_stays_private_when_only_markdown_is_synced(first, tmp_path, method):
    create_diary(first, method)
    first.save_page("Pelican", PUBLIC_TEXT)
    second = copy_markdown(first, tmp_path)
    assert not is_exposed(second)
    assert second.search_paths("pelican") == ["research/pelican.md"]


def test_marker_that_arrives_later_hides_indexed_notes_and_attachments(first):
    first.write("research/Diary/2026/visit.md", SECRET_TEXT)
    first.write("research/Diary/scan.txt", SECRET_TEXT)
    assert is_exposed(first)
    first.write(f"research/Diary/.{MARKER}.icloud", "")
    assert not is_exposed(first)
    first("show", "research/Diary/scan.txt", status=1)


def test_removing_entry_makes_directory_public_and_undo_reverts_it(first):
    create_diary(first, "config set")
    assert not is_exposed(first)
    first("config", "set", "private_folders", "")
    assert is_exposed(first)
    first("undo")
    assert not is_exposed(first)


def test_config_set_rejects_only_new_entries_that_name_no_directory(first):
    create_diary(first, "config set")
    error = first("config", "set", "private_folders", "Diary", status=2).stderr
    assert "'Diary', which is not a directory" in error
    assert not is_exposed(first)
    shutil.rmtree(first / "research/Diary")
    first("config", "set", "private_folders", "research/diary,tools")


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("wiki.yaml", "", "is empty"),
        ("wiki.yaml", "\ufeff# Settings\r\n", "is empty"),
        (".wiki.yaml.icloud", "", "iCloud has not downloaded"),
    ],
)
def test_empty_or_evicted_settings_stop_reads(first, path, content, message):
    first.write("research/Diary/visit.md", SECRET_TEXT)
    (first / "wiki.yaml").unlink()
    first.write(path, content)
    assert message in first("search", "oncologist", status=1).stderr
    prompt = json.dumps({"prompt": "oncologist lymphoma diagnosis"})
    assert "lymphoma" not in first("context", stdin=prompt).stdout


@pytest.mark.parametrize("content", [None, "vault:\n  name: truncated\n"])
def test_last_known_directories_apply_when_setting_is_lost(first, content):
    create_diary(first, "format 1")
    (first / "wiki.yaml").unlink()
    if content:
        first.write("wiki.yaml", content)
    assert not is_exposed(first)
    first("init", first.root)
    assert not is_exposed(first)


@pytest.mark.parametrize(
    "name",
    ["wiki 2.yaml", "wiki (conflicted copy).yaml", "wiki.sync-conflict-20260102-120000-AB.yaml"],
)
def test_entries_in_conflict_copy_of_settings_apply(first, name):
    first.write("research/Diary/visit.md", SECRET_TEXT)
    assert is_exposed(first)
    first.write(name, "private_folders: [research/Diary]\n")
    assert not is_exposed(first)


def test_git_merge_keeps_entries_of_both_machines(first, remote):
    second = clone_vault(first, remote)
    create_diary(first, "config set")
    first("push")
    (second / "Health").mkdir()
    second("config", "set", "private_folders", "Health")
    for machine in (second, first):
        machine("pull")
        machine("push")
        entries = machine.json("config", "get", "private_folders")["value"]
        assert sorted(entries) == ["Health", "research/diary"]
        assert not is_exposed(machine)
    assert "lymphoma" not in read_all_objects(remote)


@pytest.mark.parametrize("other_change", ["none", "edit", "rename", "pushed edit", "pushed rename"])
def test_pushed_page_made_private_is_hidden_on_other_machines(first, remote, other_change):
    path = first.save_page("Biopsy", SECRET_TEXT)
    second = clone_vault(first, remote)
    assert is_exposed(second)
    mark_private(first, path)
    if "edit" in other_change:
        second.write(path, second.read(path) + "\nAn edit on the second machine.\n")
    elif "rename" in other_change:
        (second / path).rename(second / "tools/result.md")
    if "pushed" in other_change:
        second("push")
        first("pull")
    first("push")
    second("pull", status=int(other_change in ("edit", "rename")))
    assert not is_exposed(first) and not is_exposed(second)
    assert "lymphoma" in str(first.read_synced_files())
    assert not {"research/biopsy.md", "tools/result.md"} & set(
        run_git(remote, "ls-tree", "-r", "--name-only", "HEAD").split()
    )
    if "edit" in other_change:
        editor = first if "pushed" in other_change else second
        assert "An edit on the second machine." in editor.read(path)


def test_withdrawn_page_returns_when_made_public_again(first, remote):
    path = first.save_page("Biopsy", SECRET_TEXT)
    second = clone_vault(first, remote)
    mark_private(first, path)
    first("push")
    first.replace_text(path, "private: true\n", "")
    first("push")
    second("pull")
    assert is_exposed(second)


def ingest_private_report(machine):
    (report := machine.home / "report.md").write_text(f"# Biopsy\n\n{SECRET_TEXT}")
    machine("ingest", report)
    mark_private(machine, "research/biopsy.md")
    assert not is_exposed(machine)


@pytest.mark.parametrize("change", ["deleted", "replaced", "broken properties"])
def test_source_stays_private_without_its_private_page(first, remote, change):
    ingest_private_report(first)
    clone_vault(first, remote)
    if change == "deleted":
        (first / "research/biopsy.md").unlink()
    elif change == "replaced":
        first.write("research/biopsy.md", PUBLIC_TEXT)
    else:
        first.replace_text("research/biopsy.md", "private: true\n", "private: true\nx: [\n")
    shutil.rmtree(first.home / ".cache")
    first("push")
    assert not is_exposed(first)
    assert "lymphoma" not in read_all_objects(remote)
    assert "biopsy-source.meta" not in read_all_objects(remote)


def test_sources_marker_is_synced_and_releases_source_removed_from_it(first, tmp_path):
    ingest_private_report(first)
    (first / "research/biopsy.md").unlink()
    assert not is_exposed(first)
    first.save_page("Pelican", PUBLIC_TEXT)
    assert not is_exposed(copy_markdown(first, tmp_path))
    assert not is_exposed(first)
    first.write(SOURCES_MARKER, "---\nprivate: true\nsources: []\n---\n")
    assert is_exposed(first)


COPY_NAMES = [
    "biopsy (Sam's conflicted copy 2026-01-02).md",
    "biopsy.sync-conflict-20260102-120000-ABCDEFG.md",
    "biopsy-DESKTOP-4K2J9QX.md",
    "biopsy 2.md",
]


@pytest.mark.parametrize("name", COPY_NAMES)
def test_conflict_copy_is_not_offered_or_ambiguous(first, name):
    path = first.save_page("Biopsy", SECRET_TEXT)
    first.write(f"research/{name}", first.read(path) + "\nMore.\n")
    assert first.search_paths("oncologist") == [path]
    assert first.json("show", "Biopsy")["path"] == path
    assert "More." in first("show", f"research/{name}").stdout


@pytest.mark.parametrize("name", COPY_NAMES)
@pytest.mark.parametrize("flagged", ["original", "copy"])
def test_flag_on_original_or_conflict_copy_hides_both(first, name, flagged):
    paths = {"original": first.save_page("Biopsy", SECRET_TEXT), "copy": f"research/{name}"}
    first.write(paths["copy"], first.read(paths["original"]) + "\nMore.\n")
    assert is_exposed(first)
    mark_private(first, paths[flagged])
    assert not is_exposed(first)
    for path in paths.values():
        first("show", path, status=1)
    (first / paths[flagged]).unlink()
    assert is_exposed(first) == (flagged == "copy")
    if flagged == "original":
        first("show", paths["copy"], status=1)


def test_numbered_note_with_other_text_is_not_a_conflict_copy(first):
    first.write("Chapter.md", f"---\nprivate: true\n---\n{SECRET_TEXT}")
    first.write("Chapter 2.md", PUBLIC_TEXT)
    assert first.search_paths("pelican") == ["Chapter 2.md"]


def test_conflict_copy_of_private_source_is_private(first, remote):
    copy_path = "raw/biopsy-source (conflicted copy).md"
    first.write(copy_path, SECRET_TEXT)
    ingest_private_report(first)
    first("show", copy_path, status=1)
    clone_vault(first, remote)
    assert "lymphoma" not in read_all_objects(remote)


@pytest.mark.parametrize("command", [("save", "--title", "Pay"), ("ingest", "-", "--title", "Pay")])
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("---\nprivate: true\ndescription: Salaries: spring review\n---\n", 3),
        ("\ufeff---\r\ntitle: Pay\r\n\ttags: [a]\r\n---\r\n", 3),
        ("\n---\nprivate: true\n---\n", 1),
        ("---\nprivate: true\n", 1),
    ],
)
def test_properties_that_do_not_parse_are_rejected_with_line(first, command, header, line):
    snapshot = first.snapshot()
    result = first(*command, stdin=header + SECRET_TEXT, status=1)
    assert f"broken properties: line {line}" in result.stdout + result.stderr
    assert first.snapshot() == snapshot


def test_text_between_horizontal_rules_is_saved_as_body(first):
    path = first.save_page("Pelican", f"---\n{PUBLIC_TEXT}---\nMore.\n")
    assert PUBLIC_TEXT in first.read(path)


def test_private_text_is_not_appended_to_public_page(first):
    path = first.save_page("Pelican", PUBLIC_TEXT)
    text = f"---\nprivate: true\n---\n{SECRET_TEXT}"
    assert "private" in first("save", "--page", path, "--append", stdin=text, status=1).stderr
    assert not is_exposed(first)


def test_purge_leaves_no_name_in_privacy_state(first):
    ingest_private_report(first)
    first("delete", "--purge", "--yes", "research/biopsy.md")
    (state_path,) = first.home.glob(".local/state/awiki/vaults/*/privacy.json")
    assert "biopsy" not in state_path.read_text()


def test_source_of_deleted_private_page_can_be_purged(first):
    ingest_private_report(first)
    (first / "research/biopsy.md").unlink()
    assert not is_exposed(first)
    first("delete", "--purge", "--yes", "raw/biopsy-source.md")
    assert "lymphoma" not in str(first.snapshot())
