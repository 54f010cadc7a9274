"""Private notes, and the sources that they cite, appear in no output and in no index table."""

import json
import sqlite3
from contextlib import closing

import pytest

from awiki.index import visibility
from awiki.maintenance.lint import runner
from awiki.vault.vault import Vault

TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"
TEXT = "The walrus colony migrates north in spring.\n"
QUERY = "when does the walrus colony migrate"


def run_read_commands(cli):
    hook = cli("context", stdin=json.dumps({"prompt": QUERY}))
    commands = (["search", QUERY], ["recall", QUERY], ["list"])
    return hook.stdout + "".join(cli(*command).stdout for command in commands)


@pytest.mark.parametrize(
    "frontmatter",
    [
        "---\nprivate: true\n---\n",
        "---\nprivate: 1\n---\n",
        "---\nprivate: 1\ntags: [broken\n---\n",
        "---\nprivate:\n  - true\n---\n",
        '\ufeff---\r\nPrivate: "True"\r\n---\r\n',
        "---\nprivate: yes\ntags: [broken\n---\n",
        '---\n{"private": true}\n---\n',
        "\n---\nprivate: true\n---\n",
        "---\nprivate\xa0: true\n---\n",
        "---\rtitle: Old Mac\rprivate: true\r---\r",
    ],
)
def test_note_marked_private_is_hidden_from_next_command(cli, vault, frontmatter):
    vault.write("hidden.md", TEXT)
    assert run_read_commands(cli).count("hidden.md") == 4
    vault.write("hidden.md", frontmatter + TEXT)
    assert "hidden" not in run_read_commands(cli)
    for name in ("hidden.md", "hidden", "./hidden.md"):
        assert cli("show", name, status=1).stdout == ""
    cli("save", "--page", "hidden.md", "--append", stdin="x", status=1)


@pytest.mark.parametrize("yaml_value", ["[Diary]", "diary/", "\n  - ./Diary/*"])
def test_private_directory_hides_every_file_in_it(cli, vault, yaml_value):
    vault.write("Diary/2026/hidden.md", TEXT)
    vault.write("Diary/hidden.txt", TEXT)
    vault.write("Diary notes/open.md", TEXT)
    (vault / "door.md").symlink_to(vault / "Diary/2026/hidden.md")
    cli("status")
    vault.write("wiki.yaml", f"private_folders: {yaml_value}\n")
    output = run_read_commands(cli)
    assert "hidden" not in output and "open.md" in output
    for name in ("Diary/2026/hidden.md", "hidden.txt", "door.md", "door"):
        assert cli("show", name, status=1).stdout == ""


def test_source_of_private_page_is_private(cli, vault):
    vault.write("raw/hidden-source.md", TEXT)
    vault.write("hidden.md", f"---\nprivate: true\nsources: [raw/hidden-source.md]\n---\n{TEXT}")
    assert "hidden" not in run_read_commands(cli)
    assert "private" in cli("show", "raw/hidden-source.md", status=1).stderr


def test_secrets_in_user_notes_are_masked(cli, vault):
    vault.write("keys.md", f"# Walrus {TOKEN}\n\nThe walrus colony migrates with {TOKEN}.\n")
    output = run_read_commands(cli)
    assert "keys.md" in output and TOKEN[4:20] not in output


def test_show_rejects_dot_files(cli, vault):
    vault.write(".obsidian/plugins/x/data.json", "{}")
    assert "dot file" in cli("show", ".obsidian/plugins/x/data.json", status=1).stderr


@pytest.mark.parametrize(
    "yaml_value", ["~/my wiki/Diary", "/home/me/my wiki/Diary", "[[Diary]]", "**/Diary", "Diary*"]
)
def test_private_directory_pattern_that_cannot_match_is_rejected(cli, vault, yaml_value):
    vault.write("Diary/hidden.md", TEXT)
    vault.write("wiki.yaml", f"private_folders: ['{yaml_value}']\n")
    assert f"cannot hold {yaml_value!r}" in cli("search", QUERY, status=1).stderr
    assert "hidden" not in cli("context", stdin=json.dumps({"prompt": QUERY})).stdout
    cli("config", "set", "private_folders", f"a,{yaml_value}", status=2)
    cli("config", "set", "private_folders", "Diary")
    assert cli.search_paths(QUERY) == []


def test_misspelled_or_misplaced_private_folders_setting_is_rejected(cli, vault, home):
    vault.write("wiki.yaml", "Private-folder: [Diary]\n")
    assert "write private_folders" in cli("search", QUERY, status=1).stderr
    with (home / ".config/agent-wiki/config.yaml").open("a") as file:
        file.write("private_folders: [Diary]\n")
    assert "move it to wiki.yaml" in cli("search", QUERY, status=1).stderr


def test_sources_of_private_pages_do_not_displace_public_match(cli, vault):
    for number in range(30):
        vault.write(f"raw/source-{number}.md", "walrus walrus walrus\n")
        vault.write(
            f"p{number}.md", f"---\nprivate: true\nsources: [raw/source-{number}.md]\n---\n"
        )
    vault.write("public.md", "One walrus among " + "many other animals, " * 40)
    assert cli.search_paths("walrus") == ["public.md"]


def get_index_path(home):
    (path,) = home.glob(".cache/awiki/vaults/*/index.sqlite")
    return path


def dump_index_rows(home):
    """Return the text of every row of the index's ordinary tables, and its full-text terms."""
    with closing(sqlite3.connect(get_index_path(home))) as db:
        db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, words, row)")
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'words%'"
        tables = [name for (name,) in db.execute(query)] + ["terms"]
        return repr([db.execute(f"SELECT * FROM {name}").fetchall() for name in tables]).lower()


def test_private_text_is_never_written_to_index_file(cli, vault, home):
    text = "tags: [narwhal]\n---\n# Narwhal\n\n[[narwhal#narwhal|narwhal]] [[public]]\n"
    vault.write("wiki.yaml", "private_folders: [Diary]\ntags: {postgres: [pg]}\n")
    vault.write("public.md", TEXT)
    vault.write("raw/a.md", f"---\n{text}")
    vault.write("b.md", f"---\ntype: conversation\n{text}")
    vault.write("z.md", f'---\nprivate: true\nsources: [raw/a.md, "[[b]]"]\n{text}')
    vault.write("Diary/map.canvas", '{"nodes": [{"text": "[[narwhal]] [[public]]"}]}')
    cli("lint")
    cli("tag", "fix")
    assert cli.json("delete", "public", "--dry-run")["private"] == 4
    assert b"narwhal" not in get_index_path(home).read_bytes().lower()


@pytest.mark.parametrize("change", ["made public", "uncited"])
@pytest.mark.parametrize("citation", ["raw/letter.md", '"[[Letter]]"'])
def test_source_is_unindexed_exactly_while_private_page_cites_it(
    cli, vault, home, citation, change
):
    vault.write("raw/letter.md", "# Walrus\n\nThe [[walrus]] colony.\n")
    vault.write("page.md", f"---\nsources: [{citation}]\n---\n")
    assert cli.search_paths("colony") == ["raw/letter.md"]
    cli("graph", "page")
    for name in ("page.md", "second.md"):
        vault.write(name, f"---\nprivate: true\nsources: [{citation}]\n---\n")
    assert cli.search_paths("colony") == []
    assert "walrus" not in dump_index_rows(home)
    (vault / "second.md").unlink()
    assert cli.search_paths("-e", "colony") == []
    properties = f"sources: [{citation}]" if change == "made public" else "private: true"
    vault.write("page.md", f"---\n{properties}\n---\n")
    assert cli.search_paths("colony") == ["raw/letter.md"]


def test_filter_readable_applies_policy_of_caller(vault):
    vault.write("wiki.yaml", "private_folders: [Diary]\n")
    vault.write("public.md", TEXT)
    vault.write("chat.md", "---\ntype: conversation\n---\n")
    vault.write("secret.md", "---\nprivate: true\nsources: [raw/scan.pdf]\n---\n")
    private_paths = {"secret.md", "SECRET.md", "raw/scan.pdf", "diary/missing.png", ".git/config"}
    owner_paths = {"wiki.yaml", "log.md", "raw/a.meta.yaml"}
    conversation_paths = {"chat.md", "raw/sessions/a.md", "deleted-chat-0a1b2c.md"}

    def filter_paths(**policy):
        paths = {"public.md"} | private_paths | owner_paths | conversation_paths
        return visibility.filter_readable(Vault(str(vault.root), **policy), paths) - {"public.md"}

    assert filter_paths() == owner_paths | conversation_paths
    assert filter_paths(caller="laptop") == conversation_paths
    assert filter_paths(caller="laptop", hides_conversations=True) == set()
    assert visibility.can_read(Vault(str(vault.root), caller="laptop"), "public.md")


def test_access_policy_is_immutable_and_survives_settings_reload(vault):
    open_vault = Vault(str(vault.root), caller="laptop", hides_conversations=True)
    with pytest.raises(AttributeError):
        open_vault.policy.caller = ""
    with pytest.raises(AttributeError):
        open_vault.policy = Vault(str(vault.root)).policy
    policy = open_vault.reload_settings().policy
    assert (policy.caller, policy.hides_conversations) == ("laptop", True)


def test_remote_lint_reports_nothing_about_unreadable_files(vault):
    vault.write("wiki.yaml", "private_folders: [Diary]\ntopcs: [a]\ntags: {a: [x], b: [x]}\n")
    for path in ("public.md", "Diary/a.md", "Diary/a (conflicted copy).md"):
        vault.write(path, "[[missing]]")
    report = runner.lint_vault(Vault(str(vault.root), caller="laptop"))
    assert "public.md" in {finding.path for finding in report.findings}
    assert not any(finding.path.startswith(("Diary", "wiki.yaml")) for finding in report.findings)
