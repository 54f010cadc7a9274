"""`awiki git`, and a commit for each operation."""

import os
import sys

import pytest

from awiki.git import commits
from awiki.vault import transaction
from machines import read_all_objects, run_git

GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def git_vault(cli, vault):
    vault.write("research/old.md", "An old note.\n")
    cli("git", "init")
    return vault


def get_commit_summary(vault, commit="HEAD"):
    subject, *paths = run_git(vault.root, "show", "--format=%s", "--name-only", commit).split("\n")
    return subject, [path for path in paths if path]


def count_commits(vault):
    return int(run_git(vault.root, "rev-list", "--count", "HEAD"))


def test_each_operation_commits_only_its_own_files(cli, git_vault):
    assert (count_commits(git_vault), run_git(git_vault.root, "status", "-s")) == (1, "")
    git_vault.write("staged.md", "Staged.\n")
    run_git(git_vault.root, "add", "staged.md")
    git_vault.write("research/old.md", "Edited.\n")
    git_vault.write("new.md", "New.\n")
    user_status = run_git(git_vault.root, "status", "-s")
    cli("save", "--title", "Pool", stdin="Ten.")
    assert get_commit_summary(git_vault) == (
        "save: research/pool.md",
        ["log.md", "research/pool.md"],
    )
    cli("delete", "Pool")
    assert get_commit_summary(git_vault)[0] == "delete: research/pool.md"
    cli("undo")
    assert get_commit_summary(git_vault)[0] == "undo: research/pool.md"
    assert (count_commits(git_vault), run_git(git_vault.root, "status", "-s")) == (4, user_status)


def test_external_edit_of_same_page_is_committed_separately(cli, git_vault):
    git_vault.write("research/old.md", "By hand.\n")
    cli("save", "--page", "old", "--append", stdin="By an agent.")
    assert "+By hand" not in run_git(git_vault.root, "show", "HEAD")
    assert "+By hand" in run_git(git_vault.root, "show", "HEAD~")


def test_repository_without_git_init_gets_no_commits_or_imports(cli, vault):
    run_git(vault.root, "init", "-q")
    result = cli("save", "--title", "Pool", stdin="Ten.", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert transaction.__name__ in result.stderr
    assert commits.__name__ not in result.stderr
    assert run_git(vault.root, "rev-list", "--all") == ""
    assert cli.json("git", "init")["action"] == "enabled"
    cli("save", "--title", "Other", stdin="Text.")
    assert run_git(vault.root, "ls-files").split() == ["log.md", "research/other.md"]
    assert cli.json("git", "init")["action"] == "unchanged"


@pytest.mark.parametrize("failure", ["index.lock", "MERGE_HEAD", "no git"])
def test_git_failure_does_not_fail_write(cli, git_vault, failure):
    git_vault.write(f".git/{failure}", "")
    env = {"PATH": os.path.dirname(sys.executable)} if failure == "no git" else {}
    assert "not committed" in cli("save", "--title", "Pool", stdin="Ten.", env=env).stderr
    assert "Ten." in git_vault.read("research/pool.md")
    assert count_commits(git_vault) == 1


def test_file_names_are_not_parsed_as_pathspecs_or_options(cli, git_vault):
    for name in (":(glob)*.md", "-n [x].md", "bystander.md"):
        git_vault.write(name, "Text.\n")
    cli("pin", "--", ":(glob)*.md")
    cli("pin", "--", "-n [x].md")
    assert run_git(git_vault.root, "status", "-s") == "?? bystander.md\n"


def test_initial_commit_excludes_private_and_machine_specific_files(cli, vault, tmp_path):
    (tmp_path / "letter.md").write_text("# Letter\n\nwalrus\n")
    page = cli.json("ingest", tmp_path / "letter.md")["results"][0]["path"]
    vault.write(page, vault.read(page).replace("---\n", "---\nprivate: true\n", 1))
    (vault / "Diary").mkdir(exist_ok=True)
    cli("config", "set", "private_folders", "Diary")
    excluded_paths = [
        "Diary/day.md",
        "Diary/photo.png",
        ".obsidian/plugins/x/data.json",
        ".trash/a.md",
    ]
    for path in (*excluded_paths, "threads/t.md", "raw/sessions/x.md", "incoming/y.md"):
        vault.write(path, "walrus\n")
    vault.write("projects/moved.md", "---\ntype: conversation\n---\nwalrus\n")
    vault.write("keys.md", f"walrus {GITHUB_TOKEN}\n")
    stderr = cli("git", "init").stderr
    assert "keys.md:1" in stderr
    assert GITHUB_TOKEN not in stderr
    assert "Home.md" in read_all_objects(vault.root)
    assert "walrus" not in read_all_objects(vault.root)


def test_image_embedded_only_by_private_notes_is_not_committed(cli, vault):
    vault.write("diary.md", "---\nprivate: true\n---\n![[scan.png]] ![[logo.png]]\n")
    vault.write("about.md", "![[logo.png]]\n")
    for name in ("scan", "logo", "loose"):
        vault.write(f"pictures/{name}.png", name)
    cli("git", "init")
    assert cli("git", "ls-files", "pictures").stdout.split() == [
        "pictures/logo.png",
        "pictures/loose.png",
    ]


def test_purge_commits_no_copy_of_uncommitted_page(cli, git_vault):
    git_vault.write("research/old.md", "A walrus that was never committed.\n")
    assert cli("delete", "old", "--purge", "--yes").stderr == ""
    assert "walrus" not in read_all_objects(git_vault.root)
    assert "research/old.md" not in run_git(git_vault.root, "ls-files")


def test_git_command_passes_through_options_and_exit_status(cli, git_vault):
    result = cli("git", "--no-pager", "log", "--format=%s", "-1", "--vault", git_vault.root)
    assert result.stdout.startswith("Start the history")
    cli("git", "cat-file", "-e", "HEAD:missing", status=128)
    cli("git", status=2)
    cli("git", "init", "--bare", status=2)


def test_git_init_warns_inside_synced_directory(cli, tmp_path):
    cli("init", tmp_path / "Dropbox" / "wiki")
    assert "Dropbox seems to sync" in cli("git", "init").stderr


def test_enclosing_repository_and_git_dir_variable_are_ignored(cli, vault, tmp_path):
    run_git(tmp_path, "init", "-q")
    env = {"GIT_DIR": str(tmp_path / ".git"), "GIT_INDEX_FILE": str(tmp_path / ".git/index")}
    cli("git", "init", env=env)
    cli("save", "--title", "Pool", stdin="Ten.", env=env)
    assert (
        count_commits(vault),
        run_git(tmp_path, "rev-list", "--all"),
        run_git(tmp_path, "ls-files"),
    ) == (
        2,
        "",
        "",
    )
