"""`install.cmd`, with real venv and pip. tools/test_windows.sh downloads the wheels for it."""

import json
import os
import subprocess

import pytest

from awiki.hosts import invocation
from conftest import REPO
from hook_client import retry_until_output

WHEEL_DIRECTORY = os.environ.get("AWIKI_TEST_WHEELS")


def run_in_shell(command_line, stdin=""):
    completed = subprocess.run(command_line, shell=True, input=stdin.encode(), capture_output=True)
    assert completed.returncode == 0, (completed.stdout + completed.stderr).decode(errors="replace")
    return completed.stdout.decode()


@pytest.mark.skipif(not WHEEL_DIRECTORY, reason="needs Windows, and wheels in AWIKI_TEST_WHEELS")
def test_install_and_uninstall_in_home_with_space(tmp_path, monkeypatch):
    home = tmp_path / "Ann Lee"
    (home / ".claude").mkdir(parents=True)
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("PIP_FIND_LINKS", WHEEL_DIRECTORY)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    # The packages for ingest are thousands of files, and this test needs only PyYAML.
    monkeypatch.setenv("PIP_NO_DEPS", "1")
    (tmp_path / "requirements.txt").write_text("pyyaml\n")
    monkeypatch.setenv("PIP_REQUIREMENT", str(tmp_path / "requirements.txt"))
    installer, program = REPO / "install.cmd", home / ".local/bin/awiki.exe"
    assert "worked on a scratch vault" in run_in_shell(f'"{installer}" --vault "~/my wiki"')

    run_in_shell(f'"{program}" save --title "Redis sessions"', "Redis evicted the sessions.")
    settings = json.loads((home / ".claude/settings.json").read_bytes())
    command_line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert invocation.split_command_line(command_line) == command_line.split()
    event = json.dumps({"prompt": "why did redis evict the sessions?"})
    assert "redis-sessions.md" in retry_until_output(lambda: run_in_shell(command_line, event))

    run_in_shell(f'"{installer}" --uninstall')
    assert not program.exists()
    assert not (home / ".claude/settings.json").exists()
    assert list((home / "my wiki").rglob("redis-sessions.md"))
