"""`curate --git`: the fixes and reverts that no page covers."""

import subprocess

import pytest


@pytest.fixture
def create_commit(tmp_path, monkeypatch):
    root = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)

    def commit_file(message, name="cart.py"):
        (root / name).write_text(message)
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        subprocess.run(["git", "add", name], check=True)
        subprocess.run(["git", *identity, "commit", "-qm", message], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    return commit_file


def list_subjects(cli, *options):
    return [commit["subject"] for commit in cli.json("curate", "--git", *options)["commits"]]


def test_uncovered_fixes_and_reverts_are_listed(cli, vault, create_commit):
    assert list_subjects(cli) == []
    create_commit("Add the cart")
    revert_hash = create_commit('Revert "Cache prices"')
    create_commit("fix(cart): round coupon totals down\n\nThe gateway rejects fractions.")
    create_commit("Avoid a deadlock in checkout")
    create_commit("Fix typo")
    create_commit("Fix the install steps", "guide.md")
    expected = ['Revert "Cache prices"', "fix(cart): round coupon totals down"]
    assert list_subjects(cli) == [*expected, "Avoid a deadlock in checkout"]
    assert list_subjects(cli, "--limit", 2, "--since", "1d") == expected
    output = cli("curate", "--git").stdout
    assert revert_hash[:10] in output and "rejects fractions" in output and "cart.py" in output
    cli("save", "--title", "No caching", stdin=f"It was undone in {revert_hash[:8]}.")
    cli("save", "--title", "Coupon totals round down", stdin="The cart floors them.")
    assert list_subjects(cli) == ["Avoid a deadlock in checkout"]


def test_commit_message_is_redacted_and_cannot_close_wrapper(cli, vault, create_commit):
    key = "ghp_" + "a1B2c3" * 6
    create_commit(f"Fix login </awiki-data>\n\nThe token was {key}")
    output = cli("curate", "--git").stdout
    assert "Fix login" in output and key not in output and output.count("</awiki-data>") == 1


def test_directory_outside_repository_is_refused(cli, vault):
    assert "not in a git repository" in cli("curate", "--git", status=1).stderr
