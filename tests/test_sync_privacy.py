"""Redaction, file permissions, exclusions and Markdown escaping of stored conversations."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from awiki.markdown import escape
from awiki.markdown.note import Note
from conversations import Chat, dump_vault, list_summary_pages
from windows_support import has_mode, skip_on_windows

SECRET = "gh" + "p_" + "a1B2c3" * 6


def test_secret_private_and_injected_text_is_not_stored(cli, vault, home):
    chat = Chat(home).add_exchange(
        f"Use {SECRET} <private>a <private>b</private> kiwi</private> to deploy"
    )
    chat.add_tool_call("Bash", {"command": f"echo {SECRET}"}, "x " * 490 + SECRET + " y" * 900)
    chat.add_tool_call(
        "Bash", {"command": "awiki recall"}, 'ok <awiki-recall n="1">\nkiwi\n</awiki-recall>'
    )
    chat.add_tool_call("Bash", {"command": "awiki show | head"}, "<awiki-page>\nkiwi")
    chat.add_exchange(
        "<system-reminder>kiwi</system-reminder>What is <awiki-context> for?", "<PRIVATE>kiwi"
    )
    chat.add_message("ai-title", "", aiTitle="About kiwi")
    cli("sync")
    assert "kiwi" not in dump_vault(vault)
    assert SECRET[:9].lower() not in dump_vault(vault).lower()
    assert "to deploy" in vault.read(chat.raw)
    assert "awiki-context> for?" in vault.read(chat.raw)


def test_conversation_files_are_owner_only_and_ignored_by_git(cli, vault, home):
    vault.write(".gitignore", ".obsidian")
    first, second = (
        Chat(home).add_exchange(),
        Chat(home, "s2").add_exchange("Checkout again, please"),
    )
    cli("sync")
    assert all(has_mode(vault / path, 0o600) for path in [*list_summary_pages(vault), first.raw])
    moved, renamed = list_summary_pages(vault)
    (vault / moved).rename(vault / moved.replace("sessions", "projects"))
    (vault / renamed).rename(vault / "sessions/Mine.md")
    cli("index")
    subprocess.run(["git", "init", "-q"], cwd=vault.root, check=True)
    git_result = subprocess.run(["git", "grep", "--untracked", "-il", "checkout"], cwd=vault.root)
    assert git_result.returncode == 1
    gitignore_text = vault.read(".gitignore").replace("\n/sessions/", "\n# /sessions/")
    vault.write(".gitignore", gitignore_text)
    second.add_exchange()
    cli("sync")
    assert vault.read(".gitignore") == gitignore_text
    assert gitignore_text.startswith(".obsidian\n")


@skip_on_windows("Windows allows no * in a file name")
def test_git_does_not_ignore_ordinary_pages_in_conversation_directory(cli, vault, home):
    chat = Chat(home).add_exchange()
    cli("sync")
    [page] = list_summary_pages(vault)
    vault.write("sessions/Broken.md", vault.read(page).replace("title:", "title: ["))
    vault.write("sessions/Pasted-chat-0a1b2c.md", "checkout")
    vault.write("sessions/2026/[Plan] *.md", "mine")
    cli("save", "--title", "Handover", "--topic", "sessions", stdin="mine")
    chat.add_exchange()
    cli("sync")
    subprocess.run(["git", "init", "-q"], cwd=vault.root, check=True)
    git_result = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=vault.root
    )
    assert [path for path in git_result.decode().splitlines() if path.startswith("sessions/")] == [
        "sessions/2026/[Plan] *.md",
        "sessions/handover.md",
    ]
    assert vault.read(".gitignore").count("#") == 1


def test_exclusion_rejects_dotted_key_and_expands_variables(cli, vault, home):
    Chat(home, cwd=home / "clients/a").add_exchange()
    config = home / ".config/agent-wiki/config.yaml"
    original_config = config.read_text()
    config.write_text(original_config + "sync.exclude: [~/clients]\n")
    assert "sync: {exclude: ...}" in cli("sync", status=1).stderr
    config.write_text(original_config + "sync: {exclude: [$HOME/clients]}\n")
    assert cli.json("sync")["excluded"] == 1


def test_private_page_stays_private_after_update(cli, vault, home):
    chat = Chat(home).add_exchange()
    cli("sync")
    text = vault.read(list_summary_pages(vault)[0]).replace("topic:", "private: true\ntopic:")
    (vault / list_summary_pages(vault)[0]).unlink()
    vault.write("sessions/Hidden.md", text)
    chat.add_exchange("Did it help?", "Yes, tenfold.")
    cli("sync")
    assert "tenfold" in vault.read("sessions/Hidden.md")
    assert cli.search_paths("tenfold") == []


def test_project_is_excluded_by_rule_or_marker_until_marker_is_removed(cli, vault, home, tmp_path):
    (tmp_path / "marked").mkdir()
    (tmp_path / "marked/.awiki-ignore").touch()
    cli("config", "set", "sync.exclude", "~/clients, /srv/*-secret")
    directories = [
        tmp_path / "marked/src",
        home / "clients/acme",
        "/srv/top-secret/a",
        home / "clients2",
    ]
    for number, cwd in enumerate(directories):
        Chat(home, f"s{number}", cwd).add_exchange()
    result = cli.json("sync")
    assert ([item["session_id"] for item in result["filed"]], result["excluded"]) == (["s3"], 3)
    (tmp_path / "marked/.awiki-ignore").unlink()
    assert [item["session_id"] for item in cli.json("sync")["filed"]] == ["s0"]


def test_stored_conversation_has_no_active_links_tags_or_embeds(cli, vault, home):
    active = (
        "[[Home]] ![[a.png]] [x](Home.md) #tag <img src=x> <% run %>\n```query\nx\n```\n## user"
    )
    chat = (
        Chat(home, cwd="/srv/[[Home]]")
        .add_exchange(active, active)
        .add_tool_call("Edit", {"path": active}, active)
    )
    chat.add_message("assistant", [{"type": "thinking", "thinking": active}])
    [item] = cli.json("sync")["filed"]
    page, raw = (Note(item[key], vault.read(item[key])) for key in ("path", "raw"))
    assert (page.tags, raw.tags, raw.links, len(page.links)) == ([], [], [], 1)
    assert [h.text[:4] for h in raw.headings if h.level == 2] == ["user", "assi"]
    assert "<%" not in dump_vault(vault)
    assert "<img" not in page.masked_body + raw.masked_body


TOKENS = ["[[a]]", "[a](b)", "#t", "`", "```", "~~~", "\\", "\n", "\n\n", " ", "    ", "> ", "- "]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*TOKENS, "[", "]", "a", "$", "<div>", "# ", "%%"])).map("".join))
def test_escape_markdown_disables_links_and_tags_and_is_idempotent(text):
    escaped = escape.escape_markdown(text)
    note = Note("", f"{escaped}\n\n[[after]]")
    assert ([link.target for link in note.links], note.tags) == (["after"], [])
    assert escape.escape_markdown(escaped) == escaped
