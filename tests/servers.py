"""A real server on loopback. It has its own home directory, as if it ran on another machine."""

import http.client
import json
import os
import subprocess
from contextlib import closing, contextmanager

import pytest

from conftest import Cli, NoteDirectory


class Server:
    """A server with a new vault under `directory`. `env` adds to its environment variables."""

    def __init__(self, directory, env=None):
        self.home = directory / "server home"
        self.home.mkdir()
        self.vault = NoteDirectory(directory / "served wiki")
        self.env = {"HOME": str(self.home), "USERPROFILE": str(self.home), **(env or {})}
        self.run_as_owner("init", self.vault.root)

    def run_as_owner(self, *args, **options):
        """Run an awiki command on the server's machine."""
        return Cli()(*args, env=self.env, **options)

    def create_token(self, name, role, *options):
        """Create a token with the command-line `options`, and return its secret."""
        process = self.run_as_owner("token", "add", name, "--role", role, "--json", *options)
        return json.loads(process.stdout)["token"]

    @contextmanager
    def run_process(self):
        """Run `awiki serve` during the block, and check that it shuts down cleanly."""
        command = [*Cli.command, "serve", "--port", "0"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env={**os.environ, **self.env}, **streams) as process:
            try:
                line = process.stdout.readline()
                assert line.startswith("Serving"), process.stderr.read()
                self.url = line.split()[-1]
                yield self
            finally:
                process.terminate()
                stderr = process.communicate(timeout=60)[1]
        assert "Traceback" not in stderr and "leaked" not in stderr, stderr

    def post_request(self, token, path, body):
        """POST `body` without awiki's client, and return the reply's status and text."""
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            data = body if isinstance(body, bytes) else json.dumps(body)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request("POST", path, data, headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def call_operation(self, token, operation_name, /, **arguments):
        return self.post_request(token, f"/v1/{operation_name}", arguments)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path).run_process() as running_server:
        yield running_server


@pytest.fixture
def registered_server(server, cli):
    """`server`, registered as the test home's only vault with the writer token `ana`."""
    server.secret = server.create_token("ana", "writer")
    cli("init", "--remote", server.url, "--token", server.secret)
    return server
