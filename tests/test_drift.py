"""`awiki doctor` notices that a host has changed its store, or does not run the hooks."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from conversations import Chat, append_records, install_samples, set_file_age
from fake_cron import Cron


@pytest.fixture(autouse=True)
def cron(tmp_path, monkeypatch, vault):
    return Cron(tmp_path, monkeypatch)


def get_warnings(cli, check_name):
    checks = cli.json("doctor")["checks"]
    return "\n".join(
        c["message"] for c in checks if (c["name"], c["status"]) == (check_name, "warning")
    )


def run_prompt_hook(cli):
    cli("context", "--agent", "claude", stdin=json.dumps({"prompt": "hi", "session_id": "s"}))


def test_synced_samples_have_no_drift(cli, home):
    install_samples(home)
    cli("sync", "--include-live")
    assert not get_warnings(cli, "conversations")


def test_new_files_in_unknown_layout_are_reported(cli, home):
    set_file_age(Chat(home).add_exchange().path, hours=72)
    cli("sync")
    path = append_records(home / ".claude/projects/shop/v2/s2/log.jsonl", [{"text": "x" * 2000}])
    assert f"finds no conversation ({path})" in get_warnings(cli, "conversations")


@pytest.mark.parametrize(
    ("has_old_tables", "expected"), [(True, "finds no conversation"), (False, "cannot be listed")]
)
def test_new_tables_are_reported(cli, home, has_old_tables, expected):
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    if has_old_tables:
        install_samples(home, "opencode")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE message_v3 (time_created)")
        milliseconds = max(time.time(), 1.8e9) * 1000
        connection.execute("INSERT INTO message_v3 VALUES (?)", [milliseconds])
    assert expected in get_warnings(cli, "conversations")


def test_latest_conversations_without_turns_are_reported(cli, home):
    set_file_age(Chat(home).add_exchange().path, hours=5)
    for index in range(3):
        cli("sync")
        assert not get_warnings(cli, "conversations")
        Chat(home, f"new{index}").add_message("user", [{"type": "text_v2", "value": "Why?"}])
    cli("sync")
    assert "3 of claude's conversations yielded no turns" in get_warnings(cli, "conversations")


def test_conversations_that_sweep_never_stored_are_reported(cli, home):
    for index in range(3):
        set_file_age(Chat(home, f"old{index}").add_exchange().path, hours=72)
    Chat(home).add_exchange()
    cli("hook", "install")
    assert not get_warnings(cli, "conversations")
    run_prompt_hook(cli)
    assert "3 of claude's finished conversations" in get_warnings(cli, "conversations")
    cli("sync")
    assert not get_warnings(cli, "conversations")


def test_hook_that_never_ran_or_stopped_is_reported(cli, home):
    path = Chat(home).add_exchange().path
    cli("hook", "install")
    assert not get_warnings(cli, "hooks")
    os.utime(path)
    # The second run shows that doctor's own test of the hook does not count as a run.
    for _ in range(2):
        assert "never run" in get_warnings(cli, "hooks")
    run_prompt_hook(cli)
    os.utime(path)
    assert not get_warnings(cli, "hooks")
    set_file_age(home / ".local/state/awiki/hook-runs/claude", hours=48)
    assert "stopped running" in get_warnings(cli, "hooks")


def test_outdated_plugin_is_reported_and_fixed(cli, home):
    cli("hook", "install", "--agent", "opencode")
    path = home / ".config/opencode/plugins/awiki.js"
    plugin = path.read_text()
    path.write_text(plugin.replace("export default", "export const Awiki ="))
    assert "outdated" in get_warnings(cli, "hooks")
    cli("doctor", "--fix")
    assert path.read_text() == plugin


def test_hook_for_session_without_transcript_is_not_an_error(cli):
    arguments = "sync", "--source", "copilot", "--conversation", "s1"
    assert "has no conversation s1" in cli(*arguments, status=1).stderr
    cli(*arguments, "--background")
    assert not get_warnings(cli, "hook errors")
