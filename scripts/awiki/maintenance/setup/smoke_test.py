"""The installer's smoke test: save, search, the prompt hook, and the hooks' background work."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from awiki.core import process
from awiki.core.errors import AwikiError

_TITLE = "Connection pool sizing"
_PAGE_FILE = "connection-pool-sizing.md"
_BODY = "We cap the Postgres connection pool at twenty, because larger pools exhausted the server."
_QUERY = "why do we cap the Postgres connection pool at twenty?"
_BACKGROUND_TIMEOUT = 30.0
_POLL_INTERVAL = 0.1
_HOOK_RETRIES = 3
# More text than the hook indexes by itself, so that it starts a background process.
_LARGE_NOTE_BYTES = 4 << 20


class _ScratchInstallation:
    """The installed `program`, with `home` as its home directory."""

    def __init__(self, program: str, home: Path) -> None:
        self._program = program
        self.home = home
        self.vault = home / "wiki"

    def run_command(self, *arguments: str, stdin: str = "", expected: str = "") -> str:
        """Return the command's stdout. Raise if it fails or does not print `expected`."""
        environment = process.build_minimal_environment(str(self.home))
        result = process.run_program(
            [self._program, *arguments],
            stdin=stdin.encode(),
            env={**environment, "PATH": os.environ.get("PATH", "")},
            cwd=str(self.home),
        )
        stdout = os.fsdecode(result.stdout)
        if result.returncode or expected not in stdout:
            output = (os.fsdecode(result.stderr) or stdout).strip()
            raise self._build_error(f"`awiki {arguments[0]}`", output or "no output")
        return stdout

    def run_prompt_hook(self, expected: str = "") -> str:
        event = {"hook_event_name": "UserPromptSubmit", "prompt": _QUERY, "cwd": str(self.home)}
        return self.run_command("context", stdin=json.dumps(event), expected=expected)

    def wait_until(self, is_done: Callable[[], bool], description: str) -> None:
        deadline = time.monotonic() + _BACKGROUND_TIMEOUT
        while not is_done():
            if time.monotonic() > deadline:
                raise self._build_error(description, f"no result in {_BACKGROUND_TIMEOUT:.0f} s")
            time.sleep(_POLL_INTERVAL)

    def _build_error(self, description: str, reason: str) -> AwikiError:
        """Hooks exit with 0 and log their errors, so the message includes the last logged one."""
        for log in self.home.rglob("hook-errors.log"):
            reason += f" (last logged: {log.read_text('utf-8').strip().rpartition('\n')[2]})"
        return AwikiError(f"{description} failed in the new installation: {reason}")


def _check_background_sync(installation: _ScratchInstallation) -> None:
    transcript = installation.home / ".claude/projects/smoke-test/session.jsonl"
    transcript.parent.mkdir(parents=True)
    record = {
        "type": "user",
        "uuid": "1",
        "sessionId": "session",
        "cwd": str(installation.home),
        "timestamp": "2026-01-01T00:00:00Z",
        "message": {"role": "user", "content": "Is this conversation stored?"},
    }
    transcript.write_text(json.dumps(record) + "\n")
    event = json.dumps({"hook_event_name": "SessionEnd", "transcript_path": str(transcript)})
    installation.run_command("sync", "--detach", "--hook", "claude", stdin=event)
    installation.wait_until(
        lambda: any(installation.vault.glob("sessions/*.md")), "background conversation sync"
    )


def _check_background_indexing(installation: _ScratchInstallation) -> None:
    line = "filler " * 100 + "\n\n"
    (installation.vault / "large.md").write_text(line * (_LARGE_NOTE_BYTES // len(line)))
    installation.wait_until(
        lambda: _PAGE_FILE in installation.run_prompt_hook(), "background indexing"
    )


def run_smoke_test(program: str) -> None:
    """Test the installed `program` on a temporary vault and home; raise if a step fails."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        installation = _ScratchInstallation(program, Path(home))
        installation.run_command("init", str(installation.vault))
        installation.run_command("save", "--title", _TITLE, stdin=_BODY, expected=_PAGE_FILE)
        installation.run_command("search", _QUERY, expected=_PAGE_FILE)
        # The first runs may time out while an antivirus scanner inspects the new files.
        if not any(_PAGE_FILE in installation.run_prompt_hook() for _ in range(_HOOK_RETRIES)):
            installation.run_prompt_hook(expected=_PAGE_FILE)
        _check_background_sync(installation)
        _check_background_indexing(installation)
