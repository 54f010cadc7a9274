"""Failures of hooks and background work reach the next conversation, once a day."""

import json
import os
import time

import pytest

from awiki.core import error_log, process

NOTICE = "run `awiki doctor`"


@pytest.fixture
def start_conversation(cli):
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "1"})
    return lambda: cli("context", "--output-format", "plain", stdin=event).stdout


def test_notice_is_shown_once_a_day(cli, vault, home, start_conversation):
    assert NOTICE not in start_conversation()
    cli("context", stdin="not JSON")
    assert NOTICE not in cli("context", "--start").stdout
    assert start_conversation().count(NOTICE) == 1
    cli("context", stdin="not JSON")
    assert NOTICE not in start_conversation()
    os.utime(home / ".local/state/awiki/hook-errors.log.reported", (0, time.time() - 90_000))
    assert NOTICE in start_conversation()


def test_notice_is_shown_when_the_start_block_itself_fails(vault, start_conversation):
    vault.write("wiki.yaml", "topics: [unclosed")
    assert NOTICE in start_conversation()


def test_transient_errors_are_reported_only_when_repeated(vault, start_conversation):
    error_log.log_error(TimeoutError("slow start"))
    assert NOTICE not in start_conversation()
    for _ in range(9):
        error_log.log_error(TimeoutError("slow start"))
    assert "10 times" in start_conversation()


def test_failure_of_a_detached_process_is_reported(vault, home, start_conversation):
    process.start_detached(["status", "--vault", str(home / "missing")])
    deadline = time.monotonic() + 30
    while not error_log.list_recent_errors():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert NOTICE in start_conversation()


def test_failure_of_a_foreground_command_is_not_logged(cli, home):
    cli("status", "--vault", home / "missing", status=1)
    assert not error_log.list_recent_errors()
