"""The HTTP client, the process runner and the timestamp formats."""

import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from awiki.api import transport
from awiki.core import app_directories, dates, http, process
from awiki.core.errors import AwikiError
from awiki.curation.llm import openai_client
from awiki.sources import downloads
from awiki.sources.subscriptions import x_api


@pytest.fixture
def server():
    """A loopback server that answers with `routes[path]`: status, headers and body.

    With a body of None, it sends one byte at a time until the test ends.
    """
    stop_event = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.paths.append(self.path)
            status, headers, body = server.routes.get(self.path, (404, {}, b"missing"))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            try:
                while body is None and not stop_event.wait(0.02):
                    self.wfile.write(b" ")
                self.wfile.write(body or b"")
            except ConnectionError:
                return

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.routes, server.paths = f"http://127.0.0.1:{server.server_port}", {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        stop_event.set()
        server.shutdown()


@pytest.fixture(params=[False, True], ids=["direct", "urllib"])
def fetch_path(request, server):
    def send_request(path, **options):
        options = {"socket_timeout": 30, "max_bytes": 100, "use_proxy": request.param, **options}
        return http.send_request(server.url + path, {}, **options)

    return send_request


def test_redirect_is_followed_only_on_request(server, fetch_path):
    server.routes = {"/a": (302, {"Location": "/b c?d"}, b""), "/b%20c?d": (200, {}, b"text")}
    assert (fetch_path("/a").status, server.paths) == (302, ["/a"])
    response = fetch_path("/a", follow_redirects=True)
    assert (response.url, response.body) == (f"{server.url}/b%20c?d", b"text")


def test_redirect_loop_is_an_error(server, fetch_path):
    server.routes = {"/a": (301, {"Location": "/a"}, None)}
    with pytest.raises(http.RequestError, match="more than 10 times"):
        fetch_path("/a", follow_redirects=True)


@pytest.mark.parametrize(("headers", "body"), [({}, b"x" * 101), ({"Content-Length": 101}, b"")])
def test_body_over_max_bytes_is_an_error(server, fetch_path, headers, body):
    server.routes = {"/": (200, headers, body)}
    with pytest.raises(http.ResponseTooLargeError):
        fetch_path("/")


def test_error_body_is_truncated_to_max_error_bytes(fetch_path):
    response = fetch_path("/unknown", max_error_bytes=4)
    assert (response.status, response.is_success, response.body) == (404, False, b"miss")


@pytest.mark.parametrize(("length", "expected"), [(4, True), (5, False)])
def test_is_complete_compares_body_with_content_length(server, fetch_path, length, expected):
    server.routes = {"/": (200, {"Content-Length": length}, b"text")}
    assert fetch_path("/").is_complete is expected


def test_total_timeout_ends_slow_response(server, fetch_path):
    server.routes = {"/": (200, {}, None)}
    with pytest.raises(http.RequestTimeoutError):
        fetch_path("/", total_timeout=0.2)


def test_was_sent_distinguishes_refused_connection_from_missing_response():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(http.RequestError) as before_listening:
            http.send_request(url, {}, b"{}", socket_timeout=0.2, max_bytes=100)
        listener.listen()
        with pytest.raises(http.RequestTimeoutError) as while_listening:
            http.send_request(url, {}, b"{}", socket_timeout=0.2, max_bytes=100)
    assert (before_listening.value.was_sent, while_listening.value.was_sent) == (False, True)


def test_only_downloads_use_proxy_for_loopback_url(server, monkeypatch):
    # The server is also the proxy: a proxied request has the whole URL as its path.
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv(x_api.TOKEN_VARIABLE, "token")
    with pytest.raises(AwikiError, match="HTTP 404"):
        downloads.download_url(f"{server.url}/page", 30)
    with pytest.raises(AwikiError, match="HTTP 404"):
        openai_client.request_completion(server.url, "", {}, 30)
    with pytest.raises(AwikiError, match="HTTP 404"):
        x_api.XClient(server.url, 0).fetch_json("/users", {})
    assert server.paths == [f"{server.url}/page", "/chat/completions", "/users"]


@pytest.mark.parametrize("module", [transport, process])
def test_module_loaded_by_hook_has_no_slow_imports(module):
    source = f"import sys, {module.__name__}; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-S", "-c", source], capture_output=True, check=True)
    loaded = result.stdout.decode().split()
    assert {"urllib.request", "subprocess", "tempfile", "dataclasses"}.isdisjoint(loaded)


def test_run_program_passes_stdin_and_captures_output():
    command = ["sh", "-c", "cat; echo error >&2; exit 3"]
    result = process.run_program(command, stdin=b"input ")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"input ", b"error\n")
    assert process.run_program(command, merge_stderr=True).stdout == b"error\n"


def test_run_program_timeout_names_program_and_limit():
    with pytest.raises(process.ProgramTimeoutError, match=r"sleep did not finish within 0\.1 s"):
        process.run_program(["sleep", "30"], timeout=0.1)


def test_library_directory_contains_package():
    assert os.path.isfile(os.path.join(app_directories.LIBRARY_DIRECTORY, "awiki", "__main__.py"))


def test_stored_timestamp_formats_are_stable():
    timestamp = time.mktime((2026, 3, 1, 9, 5, 7, 0, 0, -1))
    expected = {
        dates.ISO_SECONDS: "2026-03-01T09:05:07",
        dates.DATE: "2026-03-01",
        dates.DATE_AND_MINUTES: "2026-03-01 09:05",
        dates.TIME_OF_DAY: "09:05",
        dates.FILE_NAME: "20260301-090507",
    }
    assert {pattern: dates.format_local(pattern, timestamp) for pattern in expected} == expected
    assert dates.format_utc(dates.FILE_NAME_UTC, 0) == "19700101T000000Z"
    assert dates.format_utc_milliseconds(1.9996) == "1970-01-01T00:00:02.000Z"
