"""Shared fixtures. Every test has a temporary HOME and runs awiki through its command line."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import windows_support
from awiki.core import platform

REPO = Path(__file__).resolve().parent.parent
INHERITED_VARIABLES = {"PATH", "TMPDIR", "LANG", "LC_ALL", "PYTEST_CURRENT_TEST"}
INHERITED_VARIABLES |= {*platform.SYSTEM_VARIABLES, *filter(re.compile("WINE").match, os.environ)}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty HOME, in an environment cleared of all but `INHERITED_VARIABLES`."""
    path = tmp_path / "home"
    path.mkdir()
    for name in set(os.environ) - INHERITED_VARIABLES:
        monkeypatch.delenv(name)
    for name in ("HOME", platform.HOME_VARIABLE):
        monkeypatch.setenv(name, str(path))
    monkeypatch.setenv("PYTHONPATH", str(REPO / "scripts"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    if platform.IS_WINDOWS:
        windows_support.add_skip_conditions(monkeypatch)
    return path


class Cli:
    """Runs `awiki ARGS` as a subprocess, and asserts exit status `status` and no traceback."""

    command = (sys.executable, "-m", "awiki")

    def __call__(self, *args, stdin="", status=0, env=None):
        if env and "HOME" in env:
            env = {**env, platform.HOME_VARIABLE: env["HOME"]}
        completed = subprocess.run(
            [*self.command, *map(str, args)],
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=120,
        )
        completed.stdout, completed.stderr = completed.stdout.decode(), completed.stderr.decode()
        windows_support.skip_if_git_is_missing(completed.stderr)
        assert "Traceback" not in completed.stderr, completed.stderr
        assert completed.returncode == status, completed.stdout + completed.stderr
        return completed

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def search_paths(self, *args):
        """Return the paths that `awiki search ARGS` finds, in rank order."""
        return [hit["path"] for hit in self.json("search", *args)["results"]]


@pytest.fixture
def cli():
    return Cli()


class NoteDirectory:
    """A directory of notes, read and written directly on disk as an external editor would."""

    def __init__(self, root):
        self.root = root

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return target

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def snapshot(self):
        """Return the contents of every file, by relative path."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def directory(tmp_path):
    """An empty directory that is not registered as a vault."""
    (tmp_path / "my notes").mkdir()
    return NoteDirectory(tmp_path / "my notes")


@pytest.fixture
def vault(tmp_path, cli):
    """A new vault, registered as the default."""
    cli("init", tmp_path / "my wiki")
    return NoteDirectory(tmp_path / "my wiki")
