"""Adapters that set up and query awiki and each peer as subprocesses."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
import uuid
from abc import ABC, abstractmethod
from pathlib import Path

from awiki.core.app_directories import hash_path
from awiki.search.static_signals import STATIC_SIGNALS
from bench import BenchmarkError
from bench.environments import REPOSITORY_ROOT

# The peers read only their own topic directories; this topic is common to all of them.
TOPIC = "projects"
RESULT_LIMIT = 10
_VECTOR_BUILD_DELAY_SECONDS = 3600


class Program(ABC):
    """A benchmarked program with its own scratch home and vault."""

    name: str
    requirement: str
    executable: str
    has_hook = True
    search_path = os.environ["PATH"]

    def __init__(self, command: list[str], directory: Path) -> None:
        self.command = command
        self.home = directory / "home"
        self.vault = directory / "vault"
        if not self.vault.exists():
            self.home.mkdir(parents=True)
            self.create_vault()

    def run_command(
        self, *arguments: str, stdin: str = "", expected_statuses: tuple[int, ...] = (0,)
    ) -> str:
        """Run the program with `--vault` and `arguments`, and return its stdout."""
        return self.run_on_default_vault(
            "--vault", str(self.vault), *arguments, stdin=stdin, expected_statuses=expected_statuses
        )

    def run_on_default_vault(
        self, *arguments: str, stdin: str = "", expected_statuses: tuple[int, ...] = (0,)
    ) -> str:
        """Run the program without `--vault`, and return its stdout.

        Raise `BenchmarkError` if the exit status is not in `expected_statuses`.
        """
        argv = [*self.command, *arguments]
        result = subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": self.search_path, "PYTHONUTF8": "1"},
        )
        if result.returncode not in expected_statuses:
            raise BenchmarkError(
                f"{shlex.join(argv)} exited with {result.returncode}:\n{result.stderr}"
            )
        return result.stdout

    def create_vault(self) -> None:
        self.run_on_default_vault("init", str(self.vault))

    def copy_notes(self, source_directory: Path, subdirectory: str = "") -> None:
        """Copy `source_directory`, without hidden files, to `subdirectory` of the vault."""
        ignore_hidden = shutil.ignore_patterns(".*")
        shutil.copytree(
            source_directory, self.vault / subdirectory, ignore=ignore_hidden, dirs_exist_ok=True
        )

    def update_index(self) -> None:  # noqa: B027
        """Make changed notes searchable, if the program needs an explicit indexing step."""

    def ensure_index(self) -> None:
        """Index the vault, which an earlier run may have done already."""
        self.update_index()

    @abstractmethod
    def search_paths(self, query: str) -> list[str]:
        """Return the result paths for `query`, best match first."""

    def run_prompt_hook(self, prompt: str) -> list[str]:
        """Return the paths that the prompt hook offers for `prompt` in a new conversation."""
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": str(uuid.uuid4()),
            "cwd": str(self.home),
            "prompt": prompt,
        }
        stdout = self.run_on_default_vault("context", stdin=json.dumps(event))
        text = (
            json.loads(stdout)["hookSpecificOutput"]["additionalContext"] if stdout.strip() else ""
        )
        return re.findall(rf"\b{TOPIC}/.+?\.md", text)


class Awiki(Program):
    name = executable = "awiki"
    requirement = str(REPOSITORY_ROOT)

    def search_paths(self, query: str) -> list[str]:
        stdout = self.run_command("search", "--json", "--limit", str(RESULT_LIMIT), "--", query)
        return [hit["path"] for hit in json.loads(stdout)["results"]]

    def update_index(self) -> None:
        """Build the vectors, which would otherwise take CPU time from the first measurements."""
        self.run_command("index", "--vectors")

    def is_ranking_by_meaning(self, query: str) -> bool:
        """Return whether a vector signal contributes to a result of `query`."""
        hits = json.loads(self.run_command("search", "--json", "--", query))["results"]
        return any(hit["signals"].keys() & STATIC_SIGNALS for hit in hits)

    def drop_index(self) -> None:
        """Delete the index, and keep the next search from building vectors in the background.

        That build would outlast the search, and take a core from the next measurement.
        """
        cache_directory = self.home / ".cache/awiki/vaults" / hash_path(str(self.vault))
        shutil.rmtree(cache_directory, ignore_errors=True)
        cache_directory.mkdir(parents=True)
        activity_marker = cache_directory / "vectors.started"
        activity_marker.touch()
        os.utime(activity_marker, (0, time.time() + _VECTOR_BUILD_DELAY_SECONDS))


class Llmwiki(Program):
    name = executable = "llmwiki"
    requirement = "llmwiki-harness==0.6.0"
    has_hook = False
    # With ripgrep on PATH, it may use that in place of its SQLite index, and ranks far worse.
    search_path = os.devnull

    def create_vault(self) -> None:
        self.vault.mkdir()

    def update_index(self) -> None:
        """Make changed notes searchable, if the program needs an explicit indexing step."""
        self.run_command("index")

    def ensure_index(self) -> None:
        if not (self.vault / ".llmwiki.sqlite").exists():
            self.update_index()

    def search_paths(self, query: str, limit: int = RESULT_LIMIT) -> list[str]:
        stdout = self.run_command("search", "--json", "--top-k", str(limit), "--", query)
        return [hit["path"] for hit in json.loads(stdout)]

    def search_reversed(self, query: str) -> list[str]:
        """Return the top paths in corrected order: llmwiki 0.6.0 lists its best match last."""
        return self.search_paths(query, 10_000)[::-1][:RESULT_LIMIT]

    def drop_index(self) -> None:
        (self.vault / ".llmwiki.sqlite").unlink()
        shutil.rmtree(self.vault / ".llmwiki")


class AgentWikiKb(Program):
    name = "agent-wiki-kb"
    executable = "awiki"
    requirement = "agent-wiki-kb==0.13.3"

    def search_paths(self, query: str) -> list[str]:
        stdout = self.run_command("search", "--limit", str(RESULT_LIMIT), "--", query)
        return re.findall(rf"^ +({TOPIC}/.+\.md)$", stdout, re.MULTILINE)


PEERS: tuple[type[Program], ...] = (Llmwiki, AgentWikiKb)
