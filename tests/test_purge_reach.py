"""Purge reaches unpushed commits and former paths, and a vault's state follows it when it moves."""

import shutil
import subprocess

import pytest

from conftest import NoteDirectory

SECRET_TEXT = "The oncologist confirmed the lymphoma diagnosis."


def run_git(directory, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    command = ["git", *identity, "-C", directory, *arguments]
    return subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")


def read_all_objects(directory):
    return run_git(directory, "cat-file", "--batch-all-objects", "--batch").lower()


def list_files_containing(directory, word):
    contents = NoteDirectory(directory).snapshot()
    return [path for path, content in contents.items() if word.encode() in content.lower()]


@pytest.fixture
def remote(vault, cli, tmp_path):
    path = tmp_path / "remote.git"
    run_git(tmp_path, "init", "--bare", path)
    cli("git", "init")
    cli("push", path)
    return path


def test_purge_erases_page_from_unpushed_commits_and_keeps_the_others(vault, cli, remote):
    cli("save", "--title", "Biopsy", stdin=SECRET_TEXT)
    cli("index")
    cli("save", "--title", "Retries", stdin="Retry three times.")
    cli("rename", "Biopsy", "results")
    cli("save", "--page", "Retries", "--append", stdin="Then give up.")
    vault.write("research/retries.md", vault.read("research/retries.md") + "Stashed line.\n")
    run_git(vault.root, "stash")
    stash = run_git(vault.root, "stash", "list")
    assert "stashed" in cli.json("delete", "results", "--purge", "--dry-run")["warnings"][0]
    assert run_git(vault.root, "stash", "list") == stash
    run_git(vault.root, "stash", "drop")

    assert cli.json("delete", "results", "--purge", "--yes")["warnings"] == []

    assert run_git(vault.root, "status", "--porcelain") == ""
    assert len(run_git(vault.root, "log", "--oneline", "research/retries.md").splitlines()) == 2
    run_git(vault.root, "fsck", "--strict")
    cli("push")
    for repository in (vault.root, remote):
        objects = read_all_objects(repository)
        assert "then give up" in objects
        assert [word for word in ("lymphoma", "biopsy", "results.md") if word in objects] == []


def test_purge_of_pushed_page_warns_and_erases_later_versions(vault, cli, remote):
    cli("save", "--title", "Biopsy", stdin="A routine appointment.")
    cli("push")
    cli("save", "--page", "Biopsy", "--append", stdin=SECRET_TEXT)
    assert "pushed" in cli.json("delete", "Biopsy", "--purge", "--yes")["warnings"][0]
    cli("push")
    assert "lymphoma" not in read_all_objects(remote)
    assert "biopsy" not in run_git(vault.root, "ls-tree", "-r", "HEAD")


def test_purge_reaches_page_renamed_and_rewritten_outside_awiki(vault, cli, home):
    cli("git", "init")
    cli("save", "--title", "Biopsy", stdin="lymphoma")
    cli("save", "--page", "Biopsy", "--append", stdin="stage two")
    cli("index")
    text = vault.read("research/biopsy.md").replace("lymphoma", "see the letter")
    (vault / "research/biopsy.md").unlink()
    vault.write("health/results.md", text)
    cli("delete", "health/results.md", "--purge", "--yes")
    for word in ("lymphoma", "biopsy"):
        assert list_files_containing(home, word) + list_files_containing(vault.root, word) == []
        assert word not in read_all_objects(vault.root)


def test_state_follows_moved_vault(vault, cli, home, tmp_path):
    cli("git", "init")
    cli("save", "--title", "Biopsy", stdin=SECRET_TEXT)
    cli("save", "--page", "Biopsy", "--append", stdin="Follow-up in March.")
    cli("search", "lymphoma")
    moved = NoteDirectory(vault.root.rename(tmp_path / "moved"))
    cli("init", moved.root)
    cli("undo")
    assert "March" not in moved.read("research/biopsy.md")
    cli("delete", "Biopsy", "--purge", "--yes")
    assert list_files_containing(home, "lymphoma") == []
    assert "lymphoma" not in read_all_objects(moved.root)


def test_unrelated_vault_and_copy_inherit_no_history(vault, cli, directory, home, tmp_path):
    cli("save", "--title", "Biopsy", stdin=SECRET_TEXT)
    cli("save", "--page", "Biopsy", "--append", stdin="Follow-up in March.")
    cli("search", "lymphoma")
    copy = shutil.copytree(vault.root, tmp_path / "copy")
    assert "nothing to undo" in cli("undo", "--vault", copy, status=1).stderr
    shutil.rmtree(vault.root)
    cli("save", "--vault", directory.root, "--title", "Other", stdin="Other text.")
    assert "biopsy" not in cli("undo", "--list", "--vault", directory.root).stdout
    cli("delete", "Biopsy", "--purge", "--yes", "--vault", copy)
    assert list_files_containing(home, "lymphoma") == []


def commit_note(vault, path, text):
    vault.write(path, text)
    run_git(vault.root, "add", path)
    run_git(vault.root, "commit", "-m", "Edit a note")
    return run_git(vault.root, "rev-parse", "HEAD").strip()


def test_purge_keeps_commits_that_only_a_reflog_or_nothing_refers_to(vault, cli):
    cli("git", "init")
    cli("save", "--title", "Biopsy", stdin=SECRET_TEXT)
    commit_note(vault, "research/draft.md", "A draft that was reset.\n")
    run_git(vault.root, "reset", "--hard", "HEAD~")
    vault.write("Home.md", "A stash that was dropped.\n")
    run_git(vault.root, "stash")
    run_git(vault.root, "stash", "drop")

    assert cli.json("delete", "Biopsy", "--purge", "--yes")["warnings"] == []

    objects = read_all_objects(vault.root)
    assert "lymphoma" not in objects and "biopsy" not in objects
    assert "a stash that was dropped" in objects
    assert "A draft that was reset" in run_git(vault.root, "log", "--walk-reflogs", "--patch")
    assert "awiki-purge" not in run_git(vault.root, "for-each-ref")
    run_git(vault.root, "fsck", "--strict")


def test_purge_rewrites_merges_and_other_branches(vault, cli, remote):
    run_git(vault.root, "switch", "-c", "side")
    commit_note(vault, "research/biopsy.md", f"{SECRET_TEXT}\n")
    commit_note(vault, "research/side.md", "From the side branch.\n")
    run_git(vault.root, "switch", "-")
    commit_note(vault, "research/trunk.md", "From the first branch.\n")
    run_git(vault.root, "merge", "--no-edit", "side")

    cli("delete", "biopsy", "--purge", "--yes")

    assert "lymphoma" not in read_all_objects(vault.root)
    assert len(run_git(vault.root, "rev-list", "--merges", "HEAD").split()) == 1
    assert "side branch" in run_git(vault.root, "show", "side:research/side.md")
    assert run_git(vault.root, "status", "--porcelain") == ""
    cli("push")


def test_purge_names_copies_in_older_stash_and_other_worktree(vault, cli, tmp_path):
    cli("git", "init")
    vault.write("research/biopsy.md", SECRET_TEXT)
    run_git(vault.root, "stash", "--include-untracked")
    vault.write("Home.md", "A later stash.\n")
    run_git(vault.root, "stash")
    commit_note(vault, "research/biopsy.md", SECRET_TEXT)
    run_git(vault.root, "worktree", "add", tmp_path / "worktree")
    stashes = run_git(vault.root, "stash", "list", "--format=%H")
    warnings = cli.json("delete", "biopsy", "--purge", "--yes")["warnings"]
    assert "stashed" in warnings[0] and "worktree/research/biopsy.md" in warnings[1]
    assert run_git(vault.root, "stash", "list", "--format=%H") == stashes


def test_purge_keeps_deleted_note_from_the_same_template(vault, cli):
    template = "## Attendees of the meeting\n## Decisions of the meeting\n## Actions to follow up\n"
    vault.write("templates/meeting.md", template)
    cli("git", "init")
    cli("save", "--title", "Budget", stdin=f"{template}We approved the walrus budget.")
    cli("save", "--title", "Biopsy", stdin=template + SECRET_TEXT)
    deletion_id = cli.json("delete", "Budget")["id"]

    cli("delete", "Biopsy", "--purge", "--yes")

    objects = read_all_objects(vault.root)
    assert "walrus" in objects and "lymphoma" not in objects
    cli("undo", deletion_id)
    assert "walrus" in vault.read("research/budget.md")


def test_purge_erases_conversation_from_nested_store(vault, cli):
    cli("git", "init")
    result = cli.json("capture", "--user", "What did it say?", "--assistant", SECRET_TEXT)
    cli("git", "init", "--store", "conversations")
    store = vault / ".git/awiki/conversations.git"
    assert "lymphoma" in read_all_objects(store)
    assert cli.json("delete", result["path"], "--purge", "--yes")["warnings"] == []
    assert "lymphoma" not in read_all_objects(store) + read_all_objects(vault.root)


def test_purge_removes_source_from_list_of_private_sources(vault, cli, home):
    raw_paths = []
    for title in ("Biopsy", "Salary"):
        text = f"---\nprivate: true\n---\nA letter about the {title}."
        [result] = cli.json("ingest", "-", "--title", title, stdin=text)["results"]
        cli("search", "letter")
        (vault / result["path"]).unlink()
        cli("search", "letter")
        raw_paths.append(result["raw"])
    cli("delete", raw_paths[0], "--purge", "--yes")
    assert "biopsy" not in vault.read("_awiki-private-sources.md")
    cli("show", raw_paths[1], status=1)
    cli("delete", raw_paths[1], "--purge", "--yes")
    assert not (vault / "_awiki-private-sources.md").exists()
