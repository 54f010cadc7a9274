"""The model backends that run a program."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from model_server import SUMMARY, configure_model, store_conversation

PRINT_REPLY = f"print({json.dumps({**SUMMARY, 'pages': []})!r})"
RECORD_CALL = """
import json, os, sys
call = {"argv": sys.argv[1:], "stdin": sys.stdin.read(), "cwd": os.getcwd()}
open(os.path.expanduser("~/calls"), "a").write(json.dumps(call) + "\\n")
"""
SPAWN_CHILD = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
open(os.path.expanduser("~/new"), "w").write(f"{os.getpid()} {child.pid}")
os.rename(os.path.expanduser("~/new"), os.path.expanduser("~/pids"))
"""


@pytest.fixture
def install_program(tmp_path, vault):
    def write_program(source, name="model", arguments=""):
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{sys.executable}\n{source}\n")
        path.chmod(0o755)
        configure_model(backend="command", command=f"{shlex.quote(str(path))} {arguments}")

    return write_program


def read_calls(home):
    return [json.loads(line) for line in (home / "calls").read_text().splitlines()]


def wait_until(condition):
    for _ in range(1000):
        if condition():
            return True
        time.sleep(0.02)
    return False


def has_process_tree_exited(home):
    pids = (home / "pids").read_text().replace(" ", ",")
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True)
    return all(state.startswith("Z") for state in states.stdout.split())


def test_command_backend_receives_prompt_on_stdin_and_per_job_model(
    cli, vault, install_program, home
):
    install_program(RECORD_CALL + PRINT_REPLY, arguments="--model {model}")
    configure_model(name="big")
    config = home / ".config/agent-wiki/config.yaml"
    config.write_text(config.read_text().replace("model:\n", "model:\n  jobs: {summary: small}\n"))
    conversation = store_conversation(cli, vault)
    cli("worker", "run")
    assert [call["argv"][1] for call in read_calls(home)] == ["small", "big"]
    assert "a cent out" in read_calls(home)[0]["stdin"]
    assert "Refunds are untested." in vault.read(conversation["path"])


def test_claude_backend_runs_without_tools_hooks_or_session_persistence(
    cli, vault, install_program, home
):
    install_program(RECORD_CALL + PRINT_REPLY, "claude")
    configure_model(backend="claude-p", name="haiku")
    store_conversation(cli, vault)
    cli("worker", "run")
    argv = read_calls(home)[0]["argv"]
    assert {"-p", "--safe-mode", "--no-session-persistence", "--model=haiku"} <= set(argv)
    assert argv[argv.index("--tools") + 1] == ""
    assert read_calls(home)[0]["cwd"].startswith(str(home / ".local/state/awiki"))


def test_hooks_are_disabled_inside_model_call(cli, vault, install_program, home):
    cli("save", "--title", "Pool sizing", stdin="The Postgres connection pool is capped at twenty.")
    call_hooks = f"""
import subprocess
def run_awiki(*args):
    prompt = '{{"prompt": "why is the Postgres connection pool capped?"}}'
    return subprocess.run([*{cli.command!r}, *args], input=prompt, text=True, capture_output=True)
open({str(home / "hook-output")!r}, "a").write(run_awiki("context").stdout)
run_awiki("sync")
"""
    install_program(call_hooks + PRINT_REPLY)
    store_conversation(cli, vault)
    incoming_file = vault.write("incoming/late.md", "not a bundle")
    cli("worker", "run")
    assert (home / "hook-output").read_text() == ""
    assert incoming_file.exists()


@pytest.mark.parametrize(("final_statement", "status"), [("time.sleep(60)", 1), (PRINT_REPLY, 0)])
def test_model_call_leaves_no_process_running(
    cli, vault, install_program, home, final_statement, status
):
    install_program(SPAWN_CHILD + final_statement)
    configure_model(timeout=2 if status else 60)
    store_conversation(cli, vault)
    assert ("no answer in 2 s" in cli("worker", "run", status=status).stdout) == bool(status)
    assert wait_until(lambda: has_process_tree_exited(home))


def test_worker_is_exclusive_and_leaves_no_process_when_killed(cli, vault, install_program, home):
    install_program(SPAWN_CHILD + "time.sleep(60)")
    store_conversation(cli, vault)
    with subprocess.Popen([*cli.command, "worker", "run"]) as worker:
        try:
            assert wait_until((home / "pids").exists)
            assert "another worker" in cli("worker", "run").stdout
            cli("save", "--title", "Meanwhile", stdin="A model call does not lock the vault.")
            assert not has_process_tree_exited(home)
        finally:
            os.kill(worker.pid, signal.SIGKILL)
    assert wait_until(lambda: has_process_tree_exited(home))


@pytest.mark.parametrize(
    ("source", "expected_error"),
    [
        (PRINT_REPLY + "; raise SystemExit('Not logged in')", "exited with 1: Not logged in"),
        ("print('Credit balance is too low')", "not the JSON"),
        ("while True: print('x' * 9999)", "over the limit"),
    ],
)
def test_failing_program_leaves_vault_unchanged(
    cli, vault, install_program, source, expected_error
):
    install_program(source)
    store_conversation(cli, vault)
    before = vault.snapshot()
    assert expected_error in cli("worker", "run", status=1).stdout
    assert vault.snapshot() == before


def test_missing_program_is_reported_without_counting_attempt_or_call(cli, vault):
    configure_model(backend="command", command="no-such-model")
    store_conversation(cli, vault)
    cli("worker", "run", status=1)
    status = cli.json("worker", "status")
    assert (status["failed"], status["failures"][0]["tries"], status["calls_today"]) == (1, 0, 0)
    assert "no program no-such-model" in cli("doctor", status=1).stdout


def test_model_settings_in_vault_are_ignored(cli, vault, tmp_path):
    model_settings = f"model:\n  backend: command\n  command: touch {tmp_path}/ran\n"
    legacy_settings = (
        "summarizer:\n  type: local-openai\n  local_openai: {base_url: 'http://127.0.0.1:9/v1'}\n"
    )
    vault.write("wiki.yaml", vault.read("wiki.yaml") + model_settings + legacy_settings)
    store_conversation(cli, vault)
    cli("worker", "run")
    (check,) = (item for item in cli.json("doctor", "--fix")["checks"] if item["name"] == "model")
    assert not (tmp_path / "ran").exists()
    assert cli.json("worker", "status")["backend"] == "none"
    for line in check["remedy"].partition("move it over: ")[2].split(" && "):
        cli(*shlex.split(line)[1:])
    assert cli.json("worker", "status")["backend"] == "local-openai"
