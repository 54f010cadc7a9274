import os
import signal
import subprocess
import sys

import pytest

from awiki import __version__
from awiki.cli import dispatch
from awiki.cli.overview import COMMAND_GROUPS, render_overview
from awiki.core import app_directories
from conftest import REPO


def test_every_command_has_summary_and_example(cli):
    overview = cli("--help").stdout
    for name in app_directories.list_commands():
        parser = dispatch.load_command(name).parser
        assert parser.summary and parser.summary in overview
        assert f"awiki {name}" in parser.format_help().partition("example:")[2]


def test_every_command_is_in_exactly_one_help_group():
    grouped_names = " ".join(COMMAND_GROUPS.values()).split()
    assert sorted(grouped_names) == app_directories.list_commands(), "update COMMAND_GROUPS"


def test_help_lists_each_command_once_with_daily_commands_first(cli):
    lines = cli("--help").stdout.splitlines()
    names = [line.split()[0] for line in lines if line.startswith("  ")]
    assert sorted(names) == app_directories.list_commands()
    assert lines[2] == "Daily use:"
    assert names[:3] == ["search", "show", "save"]


def test_help_lists_ungrouped_command_last():
    overview = render_overview({"export": "Export pages.", "search": "Find pages."})
    first_words = [line.split()[0] for line in overview.splitlines() if line]
    assert first_words[1:-1] == ["Daily", "search", "Other:", "export"]


def test_hook_does_not_import_help_module(cli, vault):
    imports = cli("context", stdin="{}", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "awiki.cli.dispatch" in imports
    assert "awiki.cli.overview" not in imports


def test_script_runs_directly_from_any_directory(vault):
    vault.write("a.md", "walrus")
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    for command in ([REPO / "scripts/search.py"], [REPO / "bin/awiki", "search"]):
        output = subprocess.check_output([sys.executable, *command, "walrus", "-l"], env=env)
        assert output == b"a.md\n"


def test_plugin_version_matches_package_version():
    assert f'"version": "{__version__}"' in (REPO / ".claude-plugin/plugin.json").read_text()


@pytest.mark.parametrize("arguments", [["show", "a"], ["--help"]])
def test_closed_pipe_prints_no_traceback(cli, vault, arguments):
    vault.write("a.md", "line\n" * 100_000)
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    completed = subprocess.run([*cli.command, *arguments], stdout=write_fd, stderr=subprocess.PIPE)
    assert completed.stderr == b""


def test_sigint_during_command_load_prints_no_traceback():
    program = (
        "import signal; from awiki.cli import dispatch; "
        "dispatch.load_command = lambda *_: signal.raise_signal(signal.SIGINT); "
        "dispatch.launch()"
    )
    completed = subprocess.run(
        [sys.executable, "-c", program, "lint"],
        capture_output=True,
        env={**os.environ, "PYTHONPATH": str(REPO / "scripts")},
    )
    assert (completed.stderr, completed.returncode) == (b"", 130)


def test_sigint_while_reading_stdin_prints_no_traceback(cli, vault):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*cli.command, "save", "--title", "T"], **pipes) as process:
        # This exceeds the pipe buffer, so the write returns only after the command starts reading.
        process.stdin.write(b"x" * 2_000_000)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("sear", "search"),
        ("search --sco", "--scope"),
        ("--vault x search --scope no", "notes"),
        ("config s", "show set"),
    ],
)
def test_bash_completion_lists_matching_words(cli, command_line, expected):
    words = ["awiki", *command_line.split()]
    script = f"""
        awiki() {{ "{sys.executable}" -m awiki "$@"; }}
        eval "$(awiki completion bash)"
        COMP_WORDS=({" ".join(words)}) COMP_CWORD={len(words) - 1}
        _awiki awiki {words[-1]} {words[-2]}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == expected
