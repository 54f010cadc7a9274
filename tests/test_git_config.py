"""Git settings that awiki's plumbing commands must honour, and the timeout of transfers."""

import shutil
import subprocess

import pytest

from machines import run_git


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_if_gpgsign_is_set(cli, vault, tmp_path):
    key_path = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key_path], check=True)
    cli("git", "init")
    assert "gpgsig" not in run_git(vault.root, "cat-file", "commit", "HEAD")
    settings = {"gpg.format": "ssh", "user.signingkey": str(key_path), "commit.gpgsign": "yes"}
    for key, value in settings.items():
        run_git(vault.root, "config", key, value)
    cli("save", "--title", "Pool", stdin="Ten.")
    commit = run_git(vault.root, "cat-file", "commit", "HEAD")
    assert "gpgsig" in commit
    assert "pool.md" in commit


def test_unresponsive_remote_times_out(cli, vault):
    cli("git", "init")
    cli("config", "set", "git.timeout", "1")
    run_git(vault.root, "remote", "add", "origin", str(vault.root))
    run_git(vault.root, "config", "remote.origin.uploadpack", "sleep 5; true")
    result = cli("pull", status=1)
    assert "did not finish within 1 s; see git.timeout" in result.stdout + result.stderr
