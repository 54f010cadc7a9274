"""Load-tests the servers of awiki and agent-wiki-kb on loopback, with the Obsidian Hub vault.

Clients first only search each server. Then, against awiki, they also create pages and append to one
shared page, after which every write must be in the vault exactly once.

example: .venv/bin/python tools/bench_server.py DATA
"""

import argparse
import http.client
import json
import math
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from awiki.cli.command import parse_positive_int
from bench import BenchmarkError, datasets, runner
from bench.programs import RESULT_LIMIT, AgentWikiKb, Awiki, Program

MAX_CLIENTS = 64
MAX_SECONDS = 600
STARTUP_TIMEOUT = 120
REQUEST_TIMEOUT = 300
SHARED_PAGE_TITLE = "Shared load test page"


@dataclass
class ServerClient:
    """An HTTP client for one server, shared by the load threads, and its measurements.

    `search_durations` is in seconds. `saved_markers` has the unique text of each save, and
    `rejected_paths` the request path of each 503 response.
    """

    program: Program
    port: int
    token: str
    process_id: int = 0
    search_durations: list[float] = field(default_factory=list)
    saved_markers: list[str] = field(default_factory=list)
    rejected_paths: list[str] = field(default_factory=list)

    def send_request(self, path: str, body: object = None) -> bytes:
        """POST `body` to `path`, or GET if it is None, and return the response body.

        Retry a 503 for up to `REQUEST_TIMEOUT` seconds. Any other error status raises
        `BenchmarkError`.
        """
        headers = {"Authorization": f"Bearer {self.token}"}
        data = None if body is None else json.dumps(body)
        deadline = time.monotonic() + REQUEST_TIMEOUT
        while True:
            with closing(
                http.client.HTTPConnection("127.0.0.1", self.port, REQUEST_TIMEOUT)
            ) as connection:
                connection.request("POST" if data else "GET", path, data, headers)
                response = connection.getresponse()
                response_body = response.read()
            if response.status == 200:
                return response_body
            if response.status != 503 or time.monotonic() > deadline:
                raise BenchmarkError(
                    f"{self.program.name} returned HTTP {response.status}: {response_body[:200]!r}"
                )
            self.rejected_paths.append(path)
            time.sleep(0.1)

    def run_search(self, client_index: int, iteration: int) -> None:
        query = datasets.HUB_QUESTIONS[(client_index + iteration) % len(datasets.HUB_QUESTIONS)]
        start = time.perf_counter()
        if isinstance(self.program, Awiki):
            response_body = self.send_request("/v1/search", {"query": query, "limit": RESULT_LIMIT})
        else:
            response_body = self.send_request(
                "/v1/search?" + urlencode({"q": query, "limit": RESULT_LIMIT})
            )
        self.search_durations.append(time.perf_counter() - start)
        if b'"path"' not in response_body:
            raise BenchmarkError(f"{self.program.name} returned no results for {query!r}")

    def run_mixed_request(self, client_index: int, iteration: int) -> None:
        """Send a save in one iteration out of five, and a search in the others."""
        if (client_index + iteration) % 5:
            return self.run_search(client_index, iteration)
        marker = f"load{client_index}x{iteration}x"
        target = (
            {"page": SHARED_PAGE_TITLE, "append": True}
            if iteration % 2
            else {"title": f"Page {client_index} {iteration}"}
        )
        self.send_request("/v1/save", {"text": marker, **target})
        return self.saved_markers.append(marker)


def build_environment(program: Program) -> dict[str, str]:
    return {"HOME": str(program.home), "PATH": os.environ["PATH"]}


def create_token(program: Program) -> str:
    def run_command(*arguments: str) -> str:
        command = [*program.command, *arguments]
        return subprocess.check_output(command, env=build_environment(program), text=True)

    if isinstance(program, Awiki):
        return str(
            json.loads(run_command("token", "add", "load", "--role", "writer", "--json"))["token"]
        )
    run_command("user", "add", "load")
    run_command("user", "grant", "load", "*", "reader")
    return run_command("user", "token", "add", "load", "load").split()[-1]


@contextmanager
def run_server(program: Program) -> Iterator[ServerClient]:
    """Start the server of `program` on a free loopback port; yield a client once it responds."""
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        client = ServerClient(program, probe_socket.getsockname()[1], create_token(program))
    with subprocess.Popen(
        [*program.command, "serve", "--bind", "127.0.0.1", "--port", str(client.port)],
        env=build_environment(program),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        client.process_id = process.pid
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT
            while not client.search_durations:
                try:
                    client.run_search(0, 0)
                except ConnectionRefusedError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise BenchmarkError(
                            f"{program.name} did not start; install its server extra"
                        ) from None
                    time.sleep(0.2)
            yield client
        finally:
            process.terminate()


def read_cpu_seconds(process_id: int) -> float:
    """Return the CPU time of `process_id` and its descendants, or NaN without Linux's /proc."""
    directory = Path(f"/proc/{process_id}")
    if not directory.exists():
        return math.nan
    # The fields after the name start with the state; 11 to 14 are the own and the reaped times.
    fields = (directory / "stat").read_text().rpartition(")")[2].split()
    child_ids = [
        word for path in directory.glob("task/*/children") for word in path.read_text().split()
    ]
    child_seconds = [read_cpu_seconds(int(child_id)) for child_id in child_ids]
    own_seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own_seconds + sum(filter(math.isfinite, child_seconds))


def run_load(
    client: ServerClient,
    label: str,
    send_request: Callable[[int, int], None],
    args: argparse.Namespace,
) -> list[str]:
    """Call `send_request` from `args.clients` threads for `args.seconds`; return a table row.

    Requests that are in flight at the deadline run to completion.
    """
    client.search_durations.clear()
    client.rejected_paths.clear()
    start_cpu_seconds = read_cpu_seconds(client.process_id)
    start = time.perf_counter()

    def run_client(client_index: int) -> None:
        iteration = 0
        while time.perf_counter() - start < args.seconds:
            send_request(client_index, iteration := iteration + 1)

    with ThreadPoolExecutor(args.clients) as pool:
        list(pool.map(run_client, range(args.clients)))
    durations = sorted(client.search_durations)
    cpu_seconds = read_cpu_seconds(client.process_id) - start_cpu_seconds
    return [
        f"{client.program.name}, {label}",
        f"{len(durations) / (time.perf_counter() - start):.2f}",
        *(
            f"{durations[len(durations) * percentile // 100] * 1000:,.0f}"
            for percentile in (50, 95)
        ),
        f"{cpu_seconds * 1000 / (len(durations) + len(client.saved_markers)):.1f}",
        *map(str, (len(client.saved_markers), len(client.rejected_paths))),
    ]


def build_report(benchmark: runner.BenchmarkRun) -> str:
    rows = []
    for program in benchmark.programs:
        if not isinstance(program, Awiki | AgentWikiKb):
            continue
        print(f"Loading {program.name}", file=sys.stderr)
        with run_server(program) as client:
            # The server starts its worker processes on demand, which is not measured.
            with ThreadPoolExecutor(benchmark.args.clients) as pool:
                list(pool.map(partial(client.run_search, 0), range(benchmark.args.clients)))
            rows.append(run_load(client, "search", client.run_search, benchmark.args))
            if isinstance(program, Awiki):
                client.send_request(
                    "/v1/save", {"text": "Lines follow.", "title": SHARED_PAGE_TITLE}
                )
                rows.append(run_load(client, "mix", client.run_mixed_request, benchmark.args))
                vault_text = "".join(
                    page.read_text() for page in program.vault.glob("research/*.md")
                )
                if invalid_markers := [
                    marker for marker in client.saved_markers if vault_text.count(marker) != 1
                ]:
                    raise BenchmarkError(
                        f"{len(invalid_markers)} lost or duplicated writes: {invalid_markers[:5]}"
                    )
    header = ["Server", "Searches a second", "Median ms", "95th percentile ms"]
    header += ["CPU ms a request", "Saves", "503s"]
    summary = (
        f"{benchmark.args.clients} clients for {benchmark.args.seconds} s; {os.cpu_count()} cores"
    )
    table = runner.format_markdown_table(header, rows)
    return f"{summary}. Every save is in the vault once.\n\n{table}"


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [AgentWikiKb.name])
    runner.add_program_option(parser, Awiki)
    parser.add_argument(
        "--clients", type=parse_positive_int, default=16, help="concurrent clients (default: 16)"
    )
    parser.add_argument(
        "--seconds", type=parse_positive_int, default=60, help="duration of each load (default: 60)"
    )
    parser.set_defaults(copies=1)
    args = parser.parse_args(argv)
    if args.clients > MAX_CLIENTS or args.seconds > MAX_SECONDS:
        parser.error(f"the limits are {MAX_CLIENTS} clients and {MAX_SECONDS} seconds")
    return args


if __name__ == "__main__":
    Awiki.requirement += "[server]"
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
