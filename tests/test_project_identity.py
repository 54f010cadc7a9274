"""One project for all worktrees and clones of a repository, and exclusions that outlive them."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from awiki.core import projects, repositories
from conversations import Chat
from repositories import create_repository, run_git

REMOTE = "https://git.example.org/acme/shop.git"


def get_name(path):
    return projects.get_project_name(str(path))


def run_start_hook(cli, cwd):
    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(cwd)}
    return cli("context", stdin=json.dumps(event)).stdout


@pytest.mark.parametrize(
    "url",
    [
        REMOTE,
        "git@git.example.org:acme/shop.git",
        "ssh://git@Git.Example.org:2222/acme/shop",
        "https://user:p" + "@ss@git.example.org/acme/shop/",
        "https://git.example.org/scm/acme/shop.git?token=1",
    ],
)
def test_remote_forms_are_normalized(url):
    assert repositories.normalize_remote(url, "/") == "git.example.org/acme/shop"


def test_clones_share_name_of_remote_without_subprocess(home, monkeypatch):
    first = create_repository(home / "wip", REMOTE)
    second = create_repository(home / "shop-2", "git@git.example.org:Acme/Shop")
    run_git(home, "clone", first, "local-clone")
    run_git(second, "worktree", "add", home / "fix")
    monkeypatch.delattr(subprocess, "Popen")
    paths = (home / "local-clone", first, second, home / "fix")
    assert [get_name(path) for path in paths] == ["shop"] * 4


@pytest.mark.parametrize("has_remote", [True, False])
def test_equal_names_are_qualified(home, has_remote):
    for owner, expected in [("client-a", "api"), ("client-b", "client-b/api")] * 2:
        path = home / owner / "api"
        if not path.exists():
            create_repository(path, f"https://git.example.org/{owner}/api" if has_remote else "")
        assert get_name(path) == expected


def test_concurrent_registrations_get_distinct_names(home):
    paths = [create_repository(home / f"client-{number}/api") for number in range(4)]
    with ThreadPoolExecutor(4) as executor:
        names = list(executor.map(get_name, paths))
    assert len(set(names)) == 4
    assert list(map(get_name, paths)) == names


def test_name_survives_move_and_remote_changes(home):
    path = create_repository(home / "shop")
    assert get_name(path) == "shop"
    path = path.rename(home / "store")
    assert get_name(path) == "shop"
    run_git(path, "remote", "add", "origin", "https://git.example.org/me/webshop")
    assert get_name(path) == "shop"
    run_git(path, "remote", "set-url", "origin", "git@alias:acme/webshop")
    assert get_name(path) == "shop"


def test_only_root_commit_with_files_identifies_copy(home):
    empty = create_repository(home / "empty")
    (home / "shop").mkdir()
    (home / "shop/README").write_text("Shop")
    shop = create_repository(home / "shop")
    assert (get_name(empty), get_name(shop)) == ("empty", "shop")
    assert get_name(shutil.copytree(empty, home / "blog")) == "blog"
    assert get_name(shutil.copytree(shop, home / "shop copy")) == "shop"


def test_reused_path_is_another_project(home):
    assert get_name(create_repository(home / "work", REMOTE)) == "shop"
    shutil.rmtree(home / "work")
    (home / "work").mkdir()
    (home / "work/README").write_text("Other")
    assert get_name(create_repository(home / "work", "git@example.org:other/shop")) == "other/shop"


def test_handoff_is_offered_to_own_project_only(cli, vault, home, monkeypatch):
    first, second = (
        create_repository(home / owner / "api", f"https://git.example.org/{owner}/api.git")
        for owner in ("client-a", "client-b")
    )
    for path, title in ((first, "Falcon exporter"), (second, "Heron importer")):
        assert "last handoff" not in run_start_hook(cli, path)
        monkeypatch.chdir(path)
        cli("handoff", "--title", title, stdin="## State\nHalf migrated.\n")
        lines = run_start_hook(cli, path).splitlines()
        assert [title in line for line in lines if "last handoff" in line] == [True]


def test_conversation_of_removed_worktree_keeps_project(cli, vault, home):
    shop, worktree = create_repository(home / "shop"), home / "shop.worktrees/issue-7"
    run_git(shop, "worktree", "add", worktree)
    run_start_hook(cli, worktree)
    Chat(home, "s1", worktree / "src").add_exchange()
    run_git(shop, "worktree", "remove", worktree)
    assert "project: shop\n" in vault.read(cli.json("sync")["filed"][0]["raw"])


def test_capture_is_refused_in_excluded_directory(cli, vault, home, monkeypatch):
    shop = create_repository(home / "shop", REMOTE)
    (shop / ".awiki-ignore").touch()
    before = vault.snapshot()
    for path in (shop, create_repository(home / "clone", REMOTE)):
        monkeypatch.chdir(path)
        assert ".awiki-ignore" in cli("capture", "--user", "Terms", status=1).stderr
    assert vault.snapshot() == before


@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.parametrize("observer", ["hook", "sync"])
@pytest.mark.parametrize("change", ["move", "remove", "remove worktree"])
def test_exclusion_outlives_directory(cli, vault, home, change, observer, is_replaced):
    cwd = merger = create_repository(home / "merger")
    if change == "remove worktree":
        run_git(merger, "worktree", "add", cwd := home / "merger-fix")
    (merger / ".awiki-ignore").touch()
    Chat(home, "old", cwd).add_exchange()
    if observer == "hook":
        run_start_hook(cli, cwd)
    else:
        assert cli.json("sync")["excluded"] == 1
    if change == "move":
        cwd.rename(home / "archive")
    else:
        shutil.rmtree(cwd)
    if is_replaced:
        cwd.mkdir()
        Chat(home, "new", cwd, day="2999-01-01").add_exchange()
    result = cli.json("sync")
    stored_ids = [item["session_id"] for item in result["filed"]]
    assert (stored_ids, result["excluded"]) == (["new"] * is_replaced, 1)


def test_exclusion_survives_rule_that_follows_moved_directory(cli, vault, home):
    (home / "acme").mkdir()
    Chat(home, "s1", home / "acme").add_exchange()
    cli("config", "set", "sync.exclude", "~/acme")
    assert cli.json("sync")["excluded"] == 1
    (home / "acme").rename(home / "acme-old")
    cli("config", "set", "sync.exclude", "~/acme-old")
    assert cli.json("sync")["excluded"] == 1


def test_pages_under_directory_name_stay_in_project(cli, vault, home):
    path = create_repository(home / "shop-backend", REMOTE)
    vault.write("Session Logs/refunds.md", "---\ntype: handoff\nproject: shop-backend\n---\nState")
    assert "last handoff" in run_start_hook(cli, path)
    assert "refunds.md" in cli("list", "--project", "shop").stdout
