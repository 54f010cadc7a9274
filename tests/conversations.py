"""Host storage for tests: the recorded samples, and generated Claude Code conversations."""

import json
import os
import shutil
import time
from pathlib import Path

SAMPLE_DIRECTORY = Path(__file__).parent / "data" / "transcripts"
HOST_HOMES = {
    "claude-code": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "opencode": ".local/share/opencode",
    "pi/0.73.1": ".pi/agent",
    "pi/1.12.0": ".pi/agent",
}
# These samples have other conversations than those above, and are installed only by name.
EXTRA_HOST_HOMES = {"opencode2": ".local/share/opencode", "qwen": ".qwen", "copilot": ".copilot"}


def install_samples(home, *samples):
    """Copy `samples`, or all of them, to the hosts' directories in `home`."""
    for sample in samples or HOST_HOMES:
        shutil.copytree(
            SAMPLE_DIRECTORY / sample,
            home / (HOST_HOMES | EXTRA_HOST_HOMES)[sample],
            dirs_exist_ok=True,
        )
    for path in home.rglob("*.jsonl"):
        set_file_age(path)


def set_file_age(path, hours=2):
    """Set the mtime of `path` to `hours` ago. After one hour, a conversation is not live."""
    os.utime(path, (time.time() - hours * 3600,) * 2)


def append_records(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    set_file_age(path)
    return path


class Chat:
    """A Claude Code conversation file with an mtime two hours ago."""

    def __init__(self, home, session="s1", cwd="/srv/shop", day="2026-03-01"):
        self.path = home / ".claude/projects/shop" / f"{session}.jsonl"
        self.raw = f"raw/sessions/claude-code-{session}.md"
        self._session, self._cwd, self._day = session, str(cwd), day
        self._turn_count = 0

    def add_message(self, role, content, **extra_fields):
        self._turn_count += 1
        record = {
            "type": role,
            "uuid": f"{self._session}-{self._turn_count}",
            "timestamp": f"{self._day}T10:{self._turn_count:02}:00.000Z",
            "cwd": self._cwd,
            "gitBranch": "main",
            "message": {"role": role, "content": content},
        }
        append_records(self.path, [record | extra_fields])
        return self

    def add_exchange(self, prompt="Why is checkout slow?", answer="The cart query has no index."):
        return self.add_message("user", prompt).add_message(
            "assistant", [{"type": "text", "text": answer}]
        )

    def add_tool_call(self, tool, arguments, result):
        self.add_message("assistant", [{"type": "tool_use", "name": tool, "input": arguments}])
        return self.add_message("user", [{"type": "tool_result", "content": result}])


def dump_vault(vault):
    """Return the paths and contents of all files in `vault` as one string."""
    return "\n".join(f"{path}\n{data.decode()}" for path, data in vault.snapshot().items())


def list_summary_pages(vault):
    """Return the sorted paths of the pages in the conversations' directory of `vault`."""
    return sorted(f"sessions/{path.name}" for path in (vault / "sessions").glob("*.md"))
