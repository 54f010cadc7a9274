"""A running `awiki ui`, and an HTTP client that keeps its login cookie."""

import http.client
import os
import re
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import quote, urlencode, urlsplit

from conftest import Cli


@contextmanager
def run_viewer(*options, env=None):
    """Run `awiki ui` during the block, yield its login URL, and check that it logged no error."""
    command = [*Cli.command, "ui", "--port", "0", *options]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, **(env or {})}, **streams) as process:
        try:
            login_url = process.stdout.readline().strip()
            assert login_url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield login_url
        finally:
            process.terminate()
            stderr = process.communicate(timeout=60)[1]
    assert "Traceback" not in stderr, stderr


class HttpClient:
    """Sends requests to the server of `url`, without following redirects."""

    def __init__(self, url):
        self.address = urlsplit(url).netloc
        self.cookie = ""

    def send_request(self, path, form=None, headers=None):
        """GET `path`, or POST `form` to it. The response has its body as `text`."""
        with closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request(
                "GET" if form is None else "POST",
                quote(path, safe="/?&=%+"),
                None if form is None else urlencode(form),
                {"Cookie": self.cookie, **(headers or {})},
            )
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
        self.cookie = response.headers.get("Set-Cookie", self.cookie).partition(";")[0]
        return response

    def log_in(self, secret):
        assert self.send_request("/login", {"token": secret}).status == 303
        return self

    def get_html(self, path):
        response = self.send_request(path)
        assert response.status == 200, response.text
        return response.text

    def post_form(self, path, **fields):
        csrf_token = re.search(r'name="csrf" value="(.+?)"', self.get_html("/recall"))[1]
        return self.send_request(path, {"csrf": csrf_token, **fields})
