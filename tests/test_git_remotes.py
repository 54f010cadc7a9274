"""`push` and `pull` between two machines."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from awiki import Wiki
from awiki.search import trace_log
from conversations import Chat
from machines import Machine, create_bare_repository, read_all_objects, run_git

GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
PAGE = "research/pool.md"
TEXT = "First.\n\nSecond.\n\nThird.\n\nFourth.\n"


@pytest.fixture
def remote(tmp_path):
    return create_bare_repository(tmp_path / "the remote.git")


@pytest.fixture
def first(tmp_path, remote):
    machine = Machine(tmp_path, "one")
    machine("init", machine.root)
    machine.save_page("Pool", TEXT)
    machine("index")
    machine("git", "init")
    machine("push", remote.name)
    return machine


@pytest.fixture
def second(tmp_path, remote, first):
    machine = Machine(tmp_path, "two")
    machine("pull", remote, "--vault", machine.root)
    return machine


def sync_machines(first, second, status=0):
    first("push")
    conflicts = second.json("pull", status=status)["stores"][0]["conflicts"]
    second("push")
    first("pull")
    assert first.read_synced_files() == second.read_synced_files()
    assert first.run_git("status", "-s") == second.run_git("status", "-s") == ""
    return conflicts


def test_offline_edits_on_two_clones_converge(first, second):
    for machine, title, line, day in ((first, "Alpha", "First", 2), (second, "Beta", "Fourth", 3)):
        machine.save_page(title, "Text.")
        machine("index")
        machine.replace_text(PAGE, line, title)
        machine.write(PAGE, re.sub("updated: .*", f"updated: 2099-01-0{day}", machine.read(PAGE)))
    first("push")
    [remote_status] = second.json("pull", "--status")["stores"]
    assert (remote_status["ahead"], remote_status["uncommitted"]) == (2, [PAGE])
    assert remote_status["behind"] > 0
    assert "awiki pull" in second("push", status=1).stderr
    assert sync_machines(first, second) == []
    assert re.search(r"(?s)updated: 2099-01-03.*Alpha\..*Beta\.", first.read(PAGE))
    for name in ("index.md", "log.md"):
        assert [first.read(name).count(word) for word in ("alpha", "beta", "<<<")] == [1, 1, 0]
    assert first.json("index")["action"] == "unchanged"


def test_conflict_preserves_both_versions(first, second):
    for machine, word in ((first, "uno"), (second, "dos")):
        machine.replace_text(PAGE, "Second", word)
        machine.write("picture.png", b"\0" + word.encode())
        machine.write("both.md", f"---\nstatus: {word}\n---\n\nText.\n")
    conflicts = {conflict["path"]: conflict for conflict in sync_machines(first, second, status=1)}
    assert conflicts[PAGE]["kept"] == "markers"
    assert re.search(r"(?s)<<<<<<<.*dos.*=======.*uno", first.read(PAGE))
    for path in ("picture.png", "both.md"):
        assert ("dos" in first.read(path), "uno" in first.read(conflicts[path]["copy"])) == (
            True,
            True,
        )
    findings = first.json("lint", "--strict", status=1)["findings"]
    assert sum(finding["code"] == "CONFLICT" for finding in findings) == 3


def test_edit_is_preserved_across_remote_rename_and_deletion(first, second):
    (first / PAGE).rename(first / "research/Pool.md")
    (first / "Home.md").unlink()
    second.replace_text(PAGE, "Third", "Changed")
    second.write("Home.md", "My own home.\n")
    assert sync_machines(first, second, status=1) == [
        {"path": "Home.md", "kept": "kept", "copy": ""}
    ]
    assert os.listdir(second / "research") == ["Pool.md"]
    assert "Changed" in first.read("research/Pool.md")
    assert first.read("Home.md") == "My own home.\n"


def test_pull_preserves_uncommittable_edits_and_can_be_undone(first, second, remote):
    first.replace_text(PAGE, "Fourth", "Remote")
    first("push")
    second.replace_text(PAGE, "title:", "private: true\ntitle:")
    second.replace_text(PAGE, "First", "walrus")
    before = second.read(PAGE)
    [result] = second.json("pull")["stores"]
    assert second.read(PAGE) == before.replace("Fourth", "Remote")
    second("push")
    assert "walrus" not in read_all_objects(remote)
    second("undo", result["id"])
    assert second.read(PAGE) == before


def test_pull_with_write_failure_changes_nothing(first, second):
    first.write("a.md", "Text.\n")
    first.write("b/c.md", "Text.\n")
    first("push")
    second.write(".git/info/exclude", "/b\n")
    second.write("b", "A file in the way.\n")
    before = second.read_synced_files(), second.run_git("rev-parse", "HEAD")
    second("pull", status=1)
    assert (second.read_synced_files(), second.run_git("rev-parse", "HEAD")) == before
    (second / "b").unlink()
    second("pull")
    assert second.read_synced_files() == first.read_synced_files()


def test_independently_initialized_vault_merges_without_conflicts(tmp_path, first, remote):
    second = Machine(tmp_path, "two")
    second("init", second.root)
    second.save_page("Beta", "Text.")
    second("index")
    second.run_git("init", "-q", "-b", "trunk")
    second("pull", remote)
    assert sync_machines(first, second) == []
    assert (
        first.read("log.md").count("# Activity log") == first.read("index.md").count("# Index") == 1
    )
    assert sorted(os.listdir(first / "research")) == ["beta.md", "pool.md"]


def test_invalid_remote_creates_no_vault_or_repository(tmp_path, first):
    second = Machine(tmp_path, "two")
    second("pull", tmp_path / "nowhere", "--vault", second.root, status=1)
    second("pull", "--vault", second.root, "--", "--upload-pack=x", status=2)
    assert not second.root.exists()
    second("init", second.root)
    run_git(tmp_path, "init", "-q", "code")
    run_git(tmp_path / "code", "commit", "-q", "--allow-empty", "-m", "Start")
    assert "no wiki.yaml" in second("pull", tmp_path / "code", status=1).stderr
    assert not (second / ".git").exists()
    assert "awiki git init" in second("push", status=1).stderr
    assert "set-url" in first("push", tmp_path / "code", status=1).stderr


def test_push_rejects_secret_unless_allowed(first, remote):
    first.replace_text(PAGE, "Second", GITHUB_TOKEN)
    result = first("push", status=1)
    assert re.search(f"SECRET  {PAGE}:", result.stdout)
    assert GITHUB_TOKEN not in result.stdout + result.stderr + read_all_objects(remote)
    first("push", "--allow", PAGE)
    first.replace_text(PAGE, "Third", "Later")
    first("push")
    assert "Later" in read_all_objects(remote)


def test_push_rejects_secret_in_unpushed_commit(first, remote):
    first.replace_text(PAGE, "Second", GITHUB_TOKEN)
    first.run_git("commit", "-qam", "By hand")
    first.replace_text(PAGE, GITHUB_TOKEN, "Fixed")
    result = first("push", "--json", status=1)
    [blocked_file] = json.loads(result.stdout)["stores"][0]["held"]
    assert (blocked_file["code"], blocked_file["path"], blocked_file["committed"]) == (
        "SECRET",
        PAGE,
        True,
    )
    assert GITHUB_TOKEN not in result.stdout + result.stderr
    first("push", "--squash")
    assert "Fixed" in read_all_objects(remote)
    assert GITHUB_TOKEN not in read_all_objects(remote)


@pytest.mark.parametrize("method", ["marked", "moved"])
def test_push_rejects_page_made_private_after_commit(first, remote, method):
    path = first.save_page("Salary", "walrus")
    first("index")
    if method == "marked":
        first.replace_text(path, "title:", "private: true\ntitle:")
    else:
        first("config", "set", "private_folders", "tools")
        (first / path).rename(first / "tools/salary.md")
    assert "PRIVATE" in first("push", status=1).stdout
    first("push", "--squash")
    assert not re.search("(?i)walrus|salary", read_all_objects(remote))


def test_conversations_and_threads_are_pushed_only_to_their_own_remotes(
    tmp_path, first, second, remote
):
    for machine, word in ((first, "walrus"), (second, "narwhal")):
        chat = Chat(machine.home, session=word)
        chat.add_message("user", f"Why is the {word} slow?")
        chat.add_message("assistant", "No index.")
        machine("sync")
        day = machine.json("capture", "--user", word, "--assistant", "Yes.", "--project", word)
    first.write("threads/t.md", "An okapi.\n")
    conversations_remote = create_bare_repository(tmp_path / "talks.git")
    first("push", conversations_remote, "--store", "conversations")
    second("pull", conversations_remote, "--store", "conversations")
    first("push")
    second("pull")
    second("push")
    first("pull")
    assert not re.search("walrus|narwhal|okapi", read_all_objects(remote))
    assert not re.search("okapi|Fourth", read_all_objects(conversations_remote))
    assert first.read_synced_files() == {
        **second.read_synced_files(),
        "threads/t.md": b"An okapi.\n",
    }
    assert len(list((first / "sessions").iterdir())) == 2
    assert re.fullmatch(r"(?s)(?!.*(<<<|project:)).*narwhal.*walrus.*", first.read(day["path"]))
    assert (second / "raw/sessions/claude-code-walrus.md").stat().st_mode & 0o777 == 0o600
    first("push", remote, "--store", "threads")
    second("pull", remote, "--store", "threads")
    assert second.read("threads/t.md") == "An okapi.\n"


def test_pushed_log_and_reports_contain_no_private_names(first, remote):
    Chat(first.home).add_exchange("Why does the zeppelin leak?", "Its valve froze.")
    first("sync")
    [page] = (first / "sessions").iterdir()
    first("pin", f"sessions/{page.name}")
    first("delete", f"sessions/{page.name}")
    first("undo")
    (letter := first.home / "lawyer.md").write_text("---\nprivate: true\n---\n# Divorce\n\nText.\n")
    first("ingest", letter)
    first.write("Lint report.md", f"---\ntype: lint-report\n---\n- `sessions/{page.name}:3`\n")
    first("push")
    assert not re.search("(?i)zeppelin|lawyer|divorce", read_all_objects(remote))
    assert "ingest: (private) -> (private)" in read_all_objects(remote)
    assert f"save: `{PAGE}`" in first.read("log.md")


def test_user_skills_are_synced_and_installed(tmp_path, first, second):
    skill = "---\nname: deploy\ndescription: Use to deploy.\n---\n\nRun run.sh.\n"
    source = first.home / ".config/agent-wiki/skills/deploy"
    source.mkdir(parents=True)
    (source / "SKILL.md").write_text(skill)
    (source / "run.sh").write_text("#!/bin/sh\n")
    (source / "logo.md").write_bytes(b"\xff")
    first("push", create_bare_repository(tmp_path / "skills.git"), "--store", "skills")
    second("pull", tmp_path / "skills.git", "--store", "skills")
    second("skills", "install", "--agent", "claude")
    installed = second.home / ".claude/skills"
    assert (installed / "deploy/SKILL.md").read_text() == skill
    assert os.access(installed / "deploy/run.sh", os.X_OK)
    assert (installed / "awiki-search").exists()


def test_skills_directory_can_be_host_directory(cli, vault, home):
    skill = home / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("Mine.\n")
    cli("config", "set", "skills.folder", "~/.claude/skills")
    for action in ("install", "install", "uninstall"):
        assert cli("skills", action, "--agent", "claude").stderr == ""
        assert os.listdir(skill.parent) == ["SKILL.md"]


def test_each_trace_is_uploaded_once(cli, vault, tmp_path):
    fake_aws = tmp_path / "bin/aws"
    fake_aws.parent.mkdir()
    fake_aws.write_text(
        '#!/bin/sh\n[ -z "$DENY" ] || exit 1\n{ echo "$@"; cat; } >> "$HOME/sent"\n'
    )
    fake_aws.chmod(0o755)
    env = {"PATH": f"{fake_aws.parent}:{os.environ['PATH']}"}
    cli("config", "set", "traces.bucket", "s3://team/wiki/")
    cli("search", "first")
    assert "aws failed" in cli("push", env={**env, "DENY": "1"}, status=1).stderr
    cli("push", env=env)
    cli("search", "second")
    assert [cli.json("push", env=env)["stores"][0]["sent"] for _ in range(2)] == [1, 0]
    lines = (tmp_path / "home/sent").read_text().splitlines()
    assert [json.loads(line)["query"] for line in lines[1::2]] == ["first", "second"]
    assert all(line.startswith("s3 cp - s3://team/wiki/my-wiki/") for line in lines[::2])


def test_trace_uploaded_by_version_0_1_0_is_not_uploaded_again(cli, vault):
    cli("config", "set", "traces.bucket", "s3://team/wiki/")
    log_path = Path(trace_log.get_log_path(Wiki().vault))
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log_path.write_text('{"time": 1, "query": "q", "mode": "m", "stages": {"s": ["a.md"]}}\n')
    key_text = b"Trace(time=1, query='q', mode='m', stages={'s': ['a.md']}, read=[])"
    log_path.with_name("traces.sent").write_text(hashlib.sha256(key_text).hexdigest()[:16])
    # An empty PATH has no `aws`, so an attempt to upload would fail.
    [result] = cli.json("push", env={"PATH": ""})["stores"]
    assert (result["sent"], result["problem"]) == (0, "")
