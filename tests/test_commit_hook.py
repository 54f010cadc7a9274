"""Every write reaches git, whichever interface opened the vault."""

import pytest

from awiki import Wiki
from awiki.server import request_handler
from awiki.server.tokens import Token
from awiki.vault import loader
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault
from machines import run_git

WRITE_COMMANDS = [
    "index",
    "save --title Pool",
    "ingest - --title Paper",
    "reingest Paper",
    "link a b",
    "pin a",
    "unpin a",
    "tag add postgres --alias pg",
    "tag fix --write",
    "lint --fix",
    "rename b c",
    "graph a --canvas",
    "handoff --title Work",
    "schema add-type postmortem --sections Impact",
    "config set lint.page_max_lines 900",
    "delete c",
    "undo",
    "delete c --purge --yes",
]


@pytest.fixture
def git_vault(cli, vault):
    vault.write("tools/a.md", "---\ntags: [pg]\n---\n# Alpha\n")
    vault.write("tools/b.md", "# B\n\n[[Alpha]]\n")
    cli("git", "init")
    return vault


def count_commits(vault):
    return int(run_git(vault.root, "rev-list", "--count", "HEAD"))


def test_every_write_command_commits_its_files(cli, git_vault):
    for command in WRITE_COMMANDS:
        if command.startswith("reingest"):
            raw_path = Wiki(git_vault.root).raw("Paper")
            git_vault.write(raw_path, git_vault.read(raw_path) + "\nAn added line.\n")
            run_git(
                git_vault.root,
                "-c",
                "user.name=a",
                "-c",
                "user.email=a@b",
                "commit",
                "-qam",
                "Edit",
            )
        commit_count = count_commits(git_vault)
        cli(*command.split(), stdin="Some text.")
        if "--purge" in command:
            # A purge also drops the unpushed commits that held only the purged page.
            assert not run_git(git_vault.root, "log", "--oneline", "--", "*c.md")
        else:
            assert count_commits(git_vault) > commit_count, command
        assert run_git(git_vault.root, "status", "-s") == "", command


def test_write_through_server_commits(git_vault):
    token = Token("laptop", "writer", "")
    status, body = request_handler.handle_request(
        loader.select_vaults()[0], token, "pin", b'{"page": "a"}'
    )
    assert status == 200, body
    assert (count_commits(git_vault), run_git(git_vault.root, "status", "-s")) == (2, "")


def test_transaction_writes_inside_commit_hook_of_reloaded_vault(directory):
    calls = []

    def record_call(vault, action, paths, apply):
        existed_before = (directory / "a.md").exists()
        apply()
        calls.append((action, paths, existed_before, (directory / "a.md").exists()))

    vault = Vault(str(directory.root), commit_hook=record_call).reload_settings()
    for _ in range(2):
        with Transaction(vault, "save") as transaction:
            transaction.write_file("a.md", "Text.")
    assert calls == [("save", ["a.md", "awiki/log.md"], False, True)]
