"""A Python that is too old gets one line from every entry point."""

import ast
import json
import subprocess
import sys

import pytest

from conftest import REPO

RUN_AS_OLD_PYTHON = (
    "import runpy, sys; sys.version_info = (3, 11, 7); del sys.argv[0]; "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def run_with_old_python(script, *arguments, stdin=""):
    command = [sys.executable, "-c", RUN_AS_OLD_PYTHON, REPO / script, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def test_entry_points_parse_on_old_python():
    for path in [
        *REPO.glob("scripts/*.py"),
        REPO / "bin/awiki",
        REPO / "scripts/awiki/__init__.py",
    ]:
        assert ast.parse(path.read_text(), path, feature_version=(3, 9)).body


@pytest.mark.parametrize("script", ["bin/awiki", "scripts/search.py"])
def test_command_prints_one_line(script):
    result = run_with_old_python(script, "search")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "needs Python 3.14" in line


def test_plugin_hook_tells_the_user_at_session_start_and_blocks_nothing():
    start, prompt = (
        run_with_old_python("bin/awiki", "context", stdin=json.dumps({"hook_event_name": name}))
        for name in ("SessionStart", "UserPromptSubmit")
    )
    assert "needs Python 3.14" in json.loads(start.stdout)["systemMessage"]
    assert (start.returncode, prompt.returncode, prompt.stdout) == (0, 0, "")
