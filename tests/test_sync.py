"""Sync as conversations grow, and as users edit, move and delete their pages."""

import json
import os
import shutil
import subprocess
import time

import pytest

from awiki import Wiki
from awiki.conversations.readers import host_storage
from awiki.core import files, projects
from awiki.markdown.note import Note
from conversations import Chat, dump_vault, list_summary_pages, set_file_age


@pytest.fixture
def chat(home):
    return Chat(home).add_exchange()


def run_sync(cli, *arguments, **options):
    """Run `awiki sync` with `arguments`, and return the created and updated conversations."""
    return cli.json("sync", *arguments, **options)["filed"]


def test_transcript_date_is_conversation_date_not_sync_date(cli, vault, chat):
    run_sync(cli)
    assert cli.search_paths("checkout", "--since", "7d") == []
    assert cli.search_paths("checkout", "--until", "2026-03-01", "--include", "raw") == [chat.raw]


def test_summary_page_has_request_outcome_and_files(cli, vault, chat):
    chat.add_tool_call(
        "Edit", {"file_path": "/srv/shop/db/cart.sql"}, "line\n" * 5000
    ).add_exchange("thanks", "Done.")
    [item] = run_sync(cli)
    page = Note(item["path"], vault.read(item["path"]))
    properties = [
        page.get_property_text(key) for key in ("title", "type", "project", "branch", "created")
    ]
    assert properties == ["Why is checkout slow?", "conversation", "shop", "main", "2026-03-01"]
    assert page.sources == [chat.raw] == [link.target + ".md" for link in page.links]
    for part in ("> Why is checkout slow?", "> Done.", "`db/cart.sql`"):
        assert part in page.body
    assert len(vault.read(chat.raw)) < 2000


def test_include_live_since_and_dry_run_select_conversations(cli, vault, home, chat):
    set_file_age(Chat(home, "live", day="2026-04-01").add_exchange().path, hours=0.5)
    before = vault.snapshot()
    result = cli.json("sync", "--dry-run")
    assert (len(result["filed"]), result["waiting"], vault.snapshot()) == (1, 1, before)
    assert [
        item["session_id"] for item in run_sync(cli, "--include-live", "--since", "2026-03-15")
    ] == ["live"]
    assert [item["session_id"] for item in run_sync(cli)] == ["s1"]
    assert "not a date" in cli("sync", "--since", "soon", status=2).stderr
    assert "no source" in cli("sync", "--source", "emacs", status=2).stderr


def test_update_finds_moved_page_and_preserves_user_edits(cli, vault, chat):
    path = run_sync(cli)[0]["path"]
    text = vault.read(path).replace("## Outcome", "My note.\n\n## Outcome") + "\nMy ending.\n"
    text = text.replace("> Why is checkout slow?", "> My wording.").replace(
        "topic:", "mine: 1\ntopic:"
    )
    (vault / path).unlink()
    vault.write("projects/Slow checkout.md", text.replace("\n", "\r\n"))
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    assert [(item["action"], item["path"]) for item in run_sync(cli)] == [
        ("updated", "projects/Slow checkout.md")
    ]
    updated_text = vault.read("projects/Slow checkout.md")
    for part in ("My note.", "My ending.", "> My wording.", "mine: 1", "> Yes, tenfold."):
        assert f"{part}\r\n" in updated_text
    assert "no index" not in updated_text
    assert list_summary_pages(vault) == []
    assert vault.read(chat.raw).count("no index") == 1


def test_edited_transcript_is_only_appended_to(cli, vault, chat):
    cli("sync")
    vault.write(chat.raw, vault.read(chat.raw).replace("cart query", "(removed)"))
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    cli("sync")
    assert "cart query" not in vault.read(chat.raw)
    assert vault.read(chat.raw).count("tenfold") == 1


def test_turns_deleted_by_host_are_preserved(cli, vault, chat):
    cli("sync")
    chat.path.unlink()
    cli("sync")
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    cli("sync")
    assert ["no index" in vault.read(chat.raw), "tenfold" in vault.read(chat.raw)] == [True, True]


def test_rewound_turns_are_preserved_when_replaced(cli, vault, chat):
    original_bytes = chat.path.read_bytes()
    chat.add_exchange("Try a cache?", "It served stale carts.")
    cli("sync")
    chat.path.write_bytes(original_bytes)
    for answer in ("It was tenfold faster.", "It is deployed."):
        chat.add_exchange("And the index?", answer)
        cli("sync")
    answers = ("no index", "stale carts", "tenfold", "deployed")
    assert [vault.read(chat.raw).count(text) for text in answers] == [1] * 4


def test_missing_file_is_reported_and_other_files_are_stored(vault, home, chat, monkeypatch):
    missing_path = str(Chat(home, "gone").add_exchange().path)
    walk_files = host_storage.walk_files

    def walk_with_missing_file(directory, max_depth, *args):
        return [*walk_files(directory, max_depth, *args)] + [missing_path] * (max_depth == 1)

    monkeypatch.setattr(host_storage, "walk_files", walk_with_missing_file)
    os.unlink(missing_path)
    result = Wiki().sync(source="claude")
    assert [item.session_id for item in result.filed] == ["s1"]
    assert {problem.place for problem in result.problems} == {missing_path}


def test_sync_ignores_subdirectory_in_register_directory(cli, vault, chat):
    (vault / ".awiki-filed/@eaDir").mkdir(parents=True)
    assert len(run_sync(cli)) == 1


@pytest.mark.parametrize("with_transcript", [False, True])
def test_deleted_page_is_not_recreated(cli, vault, home, chat, with_transcript):
    (vault / run_sync(cli)[0]["path"]).unlink()
    if with_transcript:
        (vault / chat.raw).unlink()
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    shutil.rmtree(home / ".local/state")
    assert run_sync(cli) == list_summary_pages(vault) == []
    assert (vault / chat.raw).exists() != with_transcript


def test_new_vault_at_same_path_resets_sync_state(cli, vault, chat):
    cli("sync")
    shutil.rmtree(vault.root)
    cli("init", vault.root)
    assert len(run_sync(cli)) == 1


def test_two_machines_write_separate_state_and_no_duplicates(cli, vault, home, chat, tmp_path):
    cli("sync")
    before = vault.snapshot()
    other_home = tmp_path / "other machine"
    shutil.copytree(home / ".claude", other_home / ".claude")
    Chat(other_home, "s2").add_exchange("Where are the logs kept?")
    results = run_sync(cli, "--vault", vault.root, env={"HOME": str(other_home)})
    assert [item["session_id"] for item in results] == ["s2"]
    assert [path for path, data in before.items() if vault.snapshot()[path] != data] == ["log.md"]


def test_conversation_stored_by_agent_wiki_kb_is_not_duplicated(cli, vault, home, chat):
    frontmatter = "---\ntype: conversation\nagent: claude-code\nsession_id: s1\nturns: 2\n"
    frontmatter += "ended: '2026-03-01T10:02:00+00:00'\n"
    vault.write(chat.raw, f"{frontmatter}---\n\n## [10:01:00] user\n\nWhy is checkout slow?\n")
    vault.write(
        "sessions/claude-code-s1.md", f"{frontmatter}sources:\n- {chat.raw}\n---\n\n# Old\n"
    )
    Chat(home, "gone").add_exchange("A page that was deleted")
    vault.write(
        ".awiki-sync-state.json", json.dumps({"claude-code:s1": {}, "claude-code:gone": {}})
    )
    assert run_sync(cli) == []
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    assert (
        [item["path"] for item in run_sync(cli)]
        == list_summary_pages(vault)
        == ["sessions/claude-code-s1.md"]
    )
    assert [vault.read(chat.raw).count(text) for text in ("checkout", "tenfold")] == [1, 1]


def test_disabled_source_is_never_synced(cli, vault, chat):
    vault.write(
        "wiki.yaml", vault.read("wiki.yaml") + "sources:\n  claude_code: {enabled: false}\n"
    )
    cli("sync", "--hook", "claude", stdin=json.dumps({"transcript_path": str(chat.path)}))
    assert run_sync(cli) == run_sync(cli, "--source", "claude") == list_summary_pages(vault) == []


def test_sync_writes_only_to_managed_directory_of_adopted_vault(cli, directory, chat):
    directory.write("Diary.md", "Mine.")
    cli("init", directory.root)
    before = directory.snapshot()
    assert len(run_sync(cli, "--vault", directory.root)) == 1
    assert all(path.startswith("awiki/") for path in directory.snapshot().keys() - before.keys())


def test_sync_stores_all_conversations_across_batches(cli, vault, home):
    for number in range(120):
        Chat(home, f"s{number}").add_exchange()
    assert len(run_sync(cli)) == len(list_summary_pages(vault)) == 120


def test_worktree_project_is_its_main_repository(cli, vault, home, tmp_path):
    git_directory = tmp_path / "shop/.git/worktrees/fix"
    git_directory.mkdir(parents=True)
    (git_directory / "commondir").write_text("../..\n")
    (git_directory / "HEAD").write_text("ref: refs/heads/fix/cart\n")
    (tmp_path / "fix/src").mkdir(parents=True)
    (tmp_path / "fix/.git").write_text(f"gitdir: {git_directory}\n")
    assert projects.get_current_branch(str(tmp_path / "fix/src")) == "fix/cart"
    assert projects.get_project_name("/gone/shop/.claude/worktrees/brave-otter") == "shop"
    Chat(home, cwd=tmp_path / "fix/src").add_exchange()
    assert "project: shop\n" in vault.read(run_sync(cli)[0]["raw"])


def wait_for_log(line_count):
    log_path = f"{Wiki().vault.state_dir}/sync.log"
    for _ in range(1200):
        with open(log_path) as file:
            if len(lines := file.readlines()) >= line_count:
                return lines
        time.sleep(0.05)
    raise AssertionError(f"{log_path} has fewer than {line_count} lines after 60 s")


def test_hook_stores_live_conversation_while_full_sync_holds_lock(cli, vault, home, chat):
    live = Chat(home, "live").add_exchange("Where are the logs kept?")
    set_file_age(live.path, hours=0)
    with files.FileLock(f"{Wiki().vault.state_dir}/sweep.lock", 0):
        assert cli("sync", "--detach").stdout == ""
        assert "0 filed" in wait_for_log(1)[0]
        result = cli("sync", "--detach", "--hook", "claude", stdin='{"session_id": "live"}')
        assert result.stdout == result.stderr == ""
        assert "1 filed" in wait_for_log(2)[1]
    assert "logs kept" in dump_vault(vault)
    assert "checkout" not in dump_vault(vault)
    cli("sync", "--detach")
    assert "1 filed" in wait_for_log(3)[2]


def test_hook_times_out_when_host_keeps_stdin_open(cli, vault):
    command = [*cli.command, "sync", "--detach", "--hook", "claude"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as hook:
        assert hook.wait(timeout=20) == 0


def test_hook_always_exits_zero_and_can_be_disabled(cli, vault, chat):
    assert cli("sync", "--detach", "--hook", "claude", stdin="[").stdout == ""
    assert cli("sync", "--detach", "--no-such-option").stdout == ""
    cli("config", "set", "sync.enabled", "false")
    cli("sync", "--detach")
    with pytest.raises(FileNotFoundError):
        wait_for_log(1)


def test_oversized_conversation_preserves_prompts(cli, vault, home):
    chat = Chat(home)
    for _ in range(12):
        chat.add_exchange(answer="word " * 200_000)
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    assert "exceeds the size limit" in cli("sync").stderr
    assert vault.read(chat.raw).endswith("Yes, tenfold.\n")
    assert (vault / chat.raw).stat().st_size < 10_000_000


def test_dry_run_creates_no_state_directory(cli, vault, home):
    Chat(home).add_exchange()
    state = home / "no state"
    assert len(cli.json("sync", "--dry-run", env={"XDG_STATE_HOME": str(state)})["filed"]) == 1
    assert not state.exists()
