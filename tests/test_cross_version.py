"""A 0.1.0 client works with the current server, and the current client with a 0.1.0 server."""

import io
import json
import os
import subprocess
import sys
import tarfile

import pytest

from conftest import REPO
from servers import Server

RELEASE_COMMIT = "08ab628"
PINNED = json.loads((REPO / "tests/data/public-interface-0.1.0.json").read_text())
# 0.1.0 passes sqlite3's `timeout` by position, which Python 3.15 rejects.
SITECUSTOMIZE = """
import sqlite3

def connect(database, timeout=5.0, _connect=sqlite3.connect, **options):
    return _connect(database, timeout=timeout, **options)

sqlite3.connect = connect
"""


@pytest.fixture
def release_env(tmp_path):
    """The environment variables with which this interpreter runs release 0.1.0."""
    git = ["git", "-C", REPO, "-c", "safe.directory=*"]
    if subprocess.run([*git, "cat-file", "-e", RELEASE_COMMIT], capture_output=True).returncode:
        pytest.skip(f"this clone does not have {RELEASE_COMMIT}, the commit of release 0.1.0")
    command = [*git, "archive", RELEASE_COMMIT, "scripts", "skills", "templates"]
    directory = tmp_path / "release"
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(directory)
    (directory / "sitecustomize.py").write_text(SITECUSTOMIZE)
    return {"PYTHONPATH": f"{directory / 'scripts'}{os.pathsep}{directory}"}


@pytest.mark.parametrize("old_side", ["client", "server"])
def test_every_served_operation_works_across_versions(cli, tmp_path, release_env, old_side):
    client_env, server_env = (release_env, {}) if old_side == "client" else ({}, release_env)
    with Server(tmp_path, server_env).run_process() as server:
        token = server.create_token("ana", "admin")
        with (server.home / ".config/agent-wiki/server.yaml").open("a") as settings:
            settings.write("serve_conversations: true\n")
        options = ["--token", token, "--send-prompts", "--send-conversations"]
        cli("vault", "add", "team", server.url, *options, env=client_env)
        process = subprocess.run(
            [sys.executable, REPO / "tests/remote_session.py"],
            env=os.environ | client_env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert process.returncode == 0, process.stderr
        for name in PINNED["result_fields"].keys() - process.stdout.split():
            assert "is not served" in server.call_operation(token, name)[1], name


def test_calls_from_a_repository_work_with_old_server(cli, tmp_path, release_env, monkeypatch):
    repository = tmp_path / "shop"
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    monkeypatch.chdir(repository)
    with Server(tmp_path, release_env).run_process() as server:
        token = server.create_token("ana", "writer")
        cli("vault", "add", "team", server.url, "--token", token, "--send-conversations")
        cli("ingest", "-", "--title", "Walrus", stdin="A walrus dives.")
        cli("save", "--title", "Seal", stdin="A seal swims.")
        cli("capture", "--user", "Why?", "--assistant", "To eat.")
        assert "walrus.md" in cli("search", "dives").stdout
        assert "seal.md" in cli("recall", "swims").stdout
