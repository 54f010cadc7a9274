"""The long-running interfaces. Each context manager yields a function that calls an operation."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bench import BenchmarkError
from bench.environments import REPOSITORY_ROOT
from bench.programs import Program
from bench_server import build_environment, run_server

type OperationCaller = Callable[[str, dict[str, str]], object]

_LIBRARY_CLIENT_SOURCE = f"""
import json, sys
sys.path.insert(0, {str(REPOSITORY_ROOT / "scripts")!r})
from awiki import Wiki
wiki = Wiki()
for name, arguments in map(json.loads, sys.stdin):
    getattr(wiki, name)(**arguments)
    print("null", flush=True)
"""
_MCP_TOOL_NAMES = {"search": "memory_search", "show": "memory_read", "save": "memory_save"}
_MCP_INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


@contextmanager
def _open_json_lines_process(
    program: Program, command: list[str]
) -> Iterator[Callable[..., object]]:
    """Start `command`; yield a function that writes JSON lines to it and reads one response."""
    pipe, env = subprocess.PIPE, build_environment(program)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, cwd=program.home) as process:

        def send_messages(*messages: object) -> object:
            assert process.stdin and process.stdout
            process.stdin.writelines(json.dumps(message).encode() + b"\n" for message in messages)
            process.stdin.flush()
            if not (line := process.stdout.readline()):
                raise BenchmarkError("awiki exited without a response; see its stderr above")
            return json.loads(line)

        yield send_messages


@contextmanager
def open_python_interface(program: Program, meter_command: list[str]) -> Iterator[OperationCaller]:
    """Call this repository's `Wiki` class in a child process of the current interpreter."""
    with _open_json_lines_process(
        program, [*meter_command, os.path.abspath(sys.executable), "-c", _LIBRARY_CLIENT_SOURCE]
    ) as send_messages:
        yield lambda name, arguments: send_messages([name, arguments])


@contextmanager
def open_mcp_interface(program: Program, meter_command: list[str]) -> Iterator[OperationCaller]:
    def build_message(method: str, **fields: object) -> dict[str, object]:
        return {"jsonrpc": "2.0", "method": method, **fields}

    with _open_json_lines_process(program, [*program.command, "mcp"]) as send_messages:
        send_messages(build_message("initialize", id=0, params=_MCP_INITIALIZE_PARAMS))
        pending_messages = [build_message("notifications/initialized")]

        def call_tool(name: str, arguments: dict[str, str]) -> None:
            params = {"name": _MCP_TOOL_NAMES[name], "arguments": arguments}
            response = send_messages(
                *pending_messages, build_message("tools/call", id=1, params=params)
            )
            pending_messages.clear()
            if (
                not isinstance(response, dict)
                or "error" in response
                or response["result"].get("isError")
            ):
                raise BenchmarkError(f"{params['name']} failed: {str(response)[:300]}")

        yield call_tool


@contextmanager
def open_http_interface(program: Program, meter_command: list[str]) -> Iterator[OperationCaller]:
    with run_server(program) as server:
        yield lambda name, arguments: server.send_request(f"/v1/{name}", arguments)


INTERFACES = {
    "Python": open_python_interface,
    "MCP": open_mcp_interface,
    "HTTP": open_http_interface,
}
