"""Run the real coding agents against a mock model, with awiki installed by install.sh.

    python3 tools/real_hosts.py DIRECTORY [AGENT ...]

The agents' latest releases are installed in DIRECTORY, and each gets a scratch home there. They run
with an empty environment and no network but loopback, so this needs Linux (`unshare`, `ip`) and
npm; OpenCode needs ripgrep, and Hermes uv. The model requests are saved in DIRECTORY/homes.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

import host_tool_checks
from host_programs import HOST_PROGRAMS, MODEL_PORT, HostProgram
from mock_model import Json, MockModel, Reply, ToolCall, extract_text, serve_mock_model

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
SKILL_NAMES = sorted(path.parent.name for path in REPOSITORY_ROOT.glob("skills/*/SKILL.md"))
SAVE_REQUEST = "what we learned on the zeppelin call"
PAGE_TEXT = (
    "We cap the Postgres connection pool at twenty, since larger pools exhausted the server."
)
QUESTION = "Remind me why the Postgres connection pool has a cap of twenty"
PAGE_PATH = "decisions/pool-sizing.md"
MCP_QUERY = "Postgres pool"
MAX_MCP_ATTEMPTS = 10
SYNC_TIMEOUT = 20
# The environment variables that install.sh needs to reach a package index.
INDEX_VARIABLES = re.compile(r"(?i)PATH|(PIP|UV|SSL)_.*|.*_PROXY|REQUESTS_CA_BUNDLE")


def has_search_result(model: MockModel) -> bool:
    """Return whether the page's text reached `model` again after its first request."""
    initial_count = extract_text(model.requests[:1]).count(PAGE_TEXT)
    later_texts = map(extract_text, model.requests[1:])
    return any("snippet" in text and text.count(PAGE_TEXT) > initial_count for text in later_texts)


class HostTest:
    """Tests one host in a scratch home, whose name contains a space to detect quoting bugs."""

    def __init__(self, program: HostProgram, work_directory: Path) -> None:
        self.program = program
        self.work_directory = work_directory
        self.home = work_directory / "homes" / f"{program.name} home"
        self.vault = self.home / "my wiki"
        self.prefix = work_directory / program.prefix
        bin_directory = self.prefix / ("bin" if program.python_version else "node_modules/.bin")
        path = os.pathsep.join([str(bin_directory), os.environ["PATH"]])
        self.environment = {"PATH": path, "HOME": str(self.home), **program.environment}

    def install_agent(self) -> None:
        """Install the latest release of the host, or upgrade to it."""
        prefix, package = str(self.prefix), self.program.package
        if not self.program.python_version:
            npm = ["npm", "install", "--silent", "--prefix", prefix, f"{package}@latest"]
            subprocess.run(npm, check=True)
            return
        if not self.prefix.exists():
            subprocess.run(
                ["uv", "venv", "--python", self.program.python_version, prefix], check=True
            )
        subprocess.run(["uv", "pip", "install", "-qU", "--python", prefix, package], check=True)

    def install_awiki(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        for name, text in self.program.config_files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        index_environment = {
            name: value for name, value in os.environ.items() if INDEX_VARIABLES.fullmatch(name)
        }
        environment = {
            "UV_CACHE_DIR": str(self.work_directory / "uv"),
            **index_environment,
            "HOME": str(self.home),
        }
        stdout = subprocess.check_output(
            [REPOSITORY_ROOT / "install.sh", "--server", "--vault", self.vault],
            env={**environment, "AWIKI_PYTHON": sys.executable},
            stdin=subprocess.DEVNULL,
            text=True,
        )
        # Apply the sandbox configuration that the installer prints for Codex users.
        if suggested_config := re.search(r" *\[sandbox_workspace_write\]\n.*\n", stdout):
            with (self.home / ".codex" / "config.toml").open("a") as config:
                config.write("\n" + textwrap.dedent(suggested_config[0]))

    def run_command(self, command: Sequence[str], project: str) -> str:
        """Run `command` in the `project` directory, log its output and return its stdout."""
        (self.home / project).mkdir(exist_ok=True)
        result = subprocess.run(
            command,
            cwd=self.home / project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        with (self.home / "output.log").open("a") as log:
            log.write(f"$ {' '.join(command)}\n{result.stdout}{result.stderr}\n")
        return result.stdout

    def run_conversation(self, model: MockModel, prompt: str, project: str) -> str:
        """Run the host on `prompt` in `project`, and return the text of the first model request."""
        model.requests.clear()
        self.run_command([*self.program.command, prompt], project)
        (self.home / f"{project}.json").write_text(json.dumps(model.requests, indent=1))
        return extract_text(model.requests[:1])

    def follow_skill(self, model: MockModel, request: Json) -> Reply:
        """Model script: load the skill if the prompt did not, then run its save command."""
        needs_skill_load = bool(self.program.skill_tool)
        if needs_skill_load and len(model.requests) == 1:
            return ToolCall(self.program.skill_tool, {self.program.skill_parameter: "awiki-save"})
        command = re.search(r"this skill says `awiki`, run `(.*?)`", extract_text(request))
        if command is None or len(model.requests) > 1 + needs_skill_load:
            return "Done."
        tool, argument = self.program.shell_tool
        save_command = (
            f"{command[1]} save --title 'Pool sizing' --topic decisions <<'END'\n{PAGE_TEXT}\nEND"
        )
        return ToolCall(tool, {argument: save_command, "description": "Save the page"})

    def search_over_mcp(self, model: MockModel, request: Json) -> Reply:
        """Model script: call `memory_search`, under whatever prefix the host gives its name."""
        if self.program.code_tool:
            return self.search_from_code(model)
        needs_tool_search = bool(self.program.tool_search_tool)
        if needs_tool_search and len(model.requests) == 1:
            return ToolCall(self.program.tool_search_tool, {"query": "awiki memory_search"})
        name_pattern = (
            r"mcp__\w+memory_search"
            if self.program.tool_call_tool
            else r"(?m)^[\w-]*memory_search$"
        )
        tool = re.search(name_pattern, extract_text(request))
        is_call_due = len(model.requests) == 1 + needs_tool_search
        if not (tool and is_call_due):
            return "Done."
        arguments = {"query": MCP_QUERY}
        if self.program.tool_call_tool:
            return ToolCall(self.program.tool_call_tool, {"name": tool[0], "arguments": arguments})
        return ToolCall(tool[0], arguments, self.program.mcp_namespace)

    def search_from_code(self, model: MockModel) -> Reply:
        """Model script: call `memory_search` from JavaScript, until the MCP server has started."""
        if has_search_result(model) or len(model.requests) > MAX_MCP_ATTEMPTS:
            return "Done."
        time.sleep(1)
        code = f"return await tools.awiki.memory_search({json.dumps({'query': MCP_QUERY})})"
        return ToolCall(self.program.code_tool, {"code": code})

    def can_call_mcp(self, model: MockModel) -> bool:
        self.run_command([str(self.home / ".local/bin/awiki"), "mcp", "install"], "warehouse")
        model.script = lambda request: self.search_over_mcp(model, request)
        self.run_conversation(model, "Look it up", "warehouse")
        return has_search_result(model)

    def is_conversation_indexed(self) -> bool:
        """Return whether the host's hooks make the first conversation searchable in time."""
        search_command = [str(self.home / ".local/bin/awiki"), "search", "zeppelin", "--json"]
        deadline = time.monotonic() + SYNC_TIMEOUT
        while "sessions/" not in self.run_command(search_command, "ledger"):
            if time.monotonic() > deadline:
                return False
            time.sleep(1)
        return True

    def is_doctor_clean(self) -> bool:
        """Return whether `awiki doctor` sees that the hooks ran, and no problem in the store."""
        output = self.run_command(
            [str(self.home / ".local/bin/awiki"), "doctor", "--json"], "ledger"
        )
        return all(
            check["status"] == "ok" and "not run yet" not in check["message"]
            for check in json.loads(output)["checks"]
            if check["name"] in ("hooks", "hook errors", "conversations")
        )

    def check_tool_events(self, model: MockModel) -> dict[str, bool]:
        """Return whether each page reached the model right after the call that it concerns."""
        project = host_tool_checks.PROJECT
        for name, (options, text) in host_tool_checks.PAGES.items():
            (self.home / "page.md").write_text(text)
            save = [
                str(self.home / ".local/bin/awiki"),
                "save",
                "--file",
                str(self.home / "page.md"),
            ]
            self.run_command([*save, f"--title=Note on {name}", "--global", *options], project)
        scenario = host_tool_checks.ToolScenario(self.program, self.home / project)
        model.script = scenario.generate_reply
        self.run_conversation(model, host_tool_checks.PROMPT, project)
        return scenario.list_results()

    def run_checks(self, model: MockModel) -> dict[str, bool]:
        model.script = lambda request: self.follow_skill(model, request)
        self.run_conversation(model, f"{self.program.skill_prompt} {SAVE_REQUEST}", "ledger")
        is_saved = (self.vault / PAGE_PATH).exists() and PAGE_TEXT in (
            self.vault / PAGE_PATH
        ).read_text()
        model.script = lambda _: "Done."
        request_text = self.run_conversation(model, QUESTION, "storefront")
        return {
            "skills listed": all(skill in request_text for skill in SKILL_NAMES),
            "save": is_saved,
            # The session-start context also has the path; only the prompt hook adds the text.
            "pointer": bool(re.search(f"{PAGE_PATH}.*\n.*{PAGE_TEXT}", request_text)),
            "conversation found": self.is_conversation_indexed(),
            "MCP": self.can_call_mcp(model),
            **self.check_tool_events(model),
            "doctor": self.is_doctor_clean(),
        }


def check_hosts(host_tests: list[HostTest]) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    has_failure = False
    with serve_mock_model(MODEL_PORT) as model:
        for host_test in host_tests:
            version_output = host_test.run_command(
                [host_test.program.command[0], "--version"], "ledger"
            )
            results = host_test.run_checks(model)
            verdicts = (f"{name}: {'yes' if passed else 'NO'}" for name, passed in results.items())
            version_number = "".join(re.findall(r"\d+\.\d+\.\d+", version_output)[:1])
            print(
                f"{host_test.program.name:<11}{version_number:<9}", *verdicts, sep="  ", flush=True
            )
            has_failure |= not all(results.values())
    return int(has_failure)


def main() -> int:
    programs = {program.name: program for program in HOST_PROGRAMS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("agents", nargs="*", help=f"of {', '.join(programs)} (default: all)")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.agents) - set(programs):
        parser.error(f"unknown agent {unknown.pop()}; choose from {', '.join(programs)}")
    host_tests = [
        HostTest(programs[name], args.work_directory.resolve()) for name in args.agents or programs
    ]
    if args.isolated:
        return check_hosts(host_tests)
    for host_test in host_tests:
        host_test.install_agent()
        host_test.install_awiki()
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    return subprocess.call([*unshare, sys.executable, __file__, *sys.argv[1:], "--isolated"])


if __name__ == "__main__":
    sys.exit(main())
