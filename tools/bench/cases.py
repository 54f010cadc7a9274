"""A typical invocation of each command, with agent-wiki-kb's equivalent where it has one."""

import json
import shlex
import time
from typing import NamedTuple

from bench import transcripts
from bench.programs import TOPIC, AgentWikiKb, Program

_SAME_COMMAND = "="
_PAGE_TEMPLATE = """\
# Retry policy {n}

Calls to the billing service are tried three times, and the delay doubles after each failure.
A request that changes data carries an idempotency key, so that a second try charges no one twice.
"""
_BUNDLE_TEMPLATE = """\
---
type: conversation
agent: example
session_id: talk-{n}
title: Retries {n}
---

## user

How often do we retry a failed call?

## assistant

Three times, with a delay that doubles.
"""
_PROMPT_EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "<n>", "prompt": "<question>"}
_START_EVENT = {"hook_event_name": "SessionStart", "session_id": "<n>", "source": "startup"}


class Case(NamedTuple):
    """Command line templates, whose placeholders in braces `CaseRunner` substitutes.

    Only `command` (`peer_command` for agent-wiki-kb) is timed. `setup` runs before it, and
    `teardown` at the start of the next iteration. `is_single_run` marks a case that fills a cache,
    so that a second run would measure something else.
    """

    command: str
    peer_command: str = ""
    label: str = ""
    setup: str = ""
    teardown: str = ""
    stdin: str = _PAGE_TEMPLATE
    is_single_run: bool = False

    @property
    def name(self) -> str:
        return self.label or self.command.partition(" {")[0].partition(" '")[0]


def _create_hook_case(label: str, event: dict[str, str], peer_command: str = "") -> Case:
    """Return a `context` case that reads `event`, in which `<name>` is a placeholder."""
    stdin_template = "{" + json.dumps(event).replace("<", "{").replace(">", "}") + "}"
    return Case("context", peer_command, label, stdin=stdin_template)


_INGEST, _SAVE = "ingest {source}", "save --title 'Backoff {n}'"
# Order matters: a case may depend on the vault state that earlier cases produce.
CASES = (
    Case("index --rebuild", is_single_run=True),
    Case("--version", _SAME_COMMAND),
    Case("--help", _SAME_COMMAND),
    Case("search {question}", _SAME_COMMAND),
    Case("search -F 'no such text'"),
    Case("recall {question}"),
    _create_hook_case("hook: prompt", _PROMPT_EVENT, _SAME_COMMAND),
    _create_hook_case("hook: start", _START_EVENT),
    Case("show {page}", _SAME_COMMAND),
    Case("show --outline {page}", _SAME_COMMAND),
    Case("list"),
    Case("status", _SAME_COMMAND),
    Case("lint", label="first lint", is_single_run=True),
    Case("lint", _SAME_COMMAND),
    Case("lint", label="lint after a save", setup=_SAVE),
    Case("graph {page}", label="first graph", is_single_run=True),
    Case("graph {page}"),
    Case("doctor --dry-run", _SAME_COMMAND),
    Case("index", _SAME_COMMAND),
    Case("tag suggest", _SAME_COMMAND),
    Case("tag add 'tag{n}'", _SAME_COMMAND),
    Case("tag fix", _SAME_COMMAND),
    Case(_SAVE, label="save"),
    Case("save --append --page {page}", label="save --append"),
    Case("search {question}", label="search after a save", setup="save --append --page {page}"),
    Case("link {page} 'Backoff {n}'", setup=_SAVE),
    Case("pin {page}", teardown="unpin {page}"),
    Case("unpin {page}", setup="pin {page}"),
    Case("rename {page} 'moved-{n}'", teardown="undo"),
    Case("delete 'Backoff {n}'", setup=_SAVE),
    Case("undo", setup=_SAVE),
    Case("capture --user {question} --assistant 'Answer {n}'", label="capture"),
    Case("handoff --title 'Retries {n}'", label="handoff"),
    Case(_INGEST, _SAME_COMMAND),
    Case("raw 'Retry policy {n}'", _SAME_COMMAND, setup=_INGEST),
    Case("reingest 'Retry policy {n}'", _SAME_COMMAND, setup=_INGEST),
    Case(
        "adapt claude {transcript} -o {n}.md", "adapt claude-code {transcript} -o {n}.md", "adapt"
    ),
    Case("ingest-conversation {bundle}", _SAME_COMMAND),
    Case("sync", _SAME_COMMAND),
    Case("log", _SAME_COMMAND),
    Case("traces"),
    Case("curate"),
    Case("janitor", label="first janitor", is_single_run=True),
    Case("janitor", label="janitor after a save", setup=_SAVE),
    Case("worker run"),
    Case("schedule run --now"),
    Case("source list"),
    Case("refs list"),
    Case("follow list"),
    Case("schema"),
    Case("config"),
    Case("guide", _SAME_COMMAND),
    Case("completion bash"),
    Case("hook install --agent claude", _SAME_COMMAND, "hook install", teardown="hook uninstall"),
    Case("hook status", _SAME_COMMAND),
    Case("skills install", _SAME_COMMAND, teardown="skills uninstall"),
    Case("skills status", _SAME_COMMAND),
    Case("mcp install", teardown="mcp uninstall"),
    Case("token add 'user{n}' --role reader", "user add 'user{n}'"),
    Case("vault list", _SAME_COMMAND),
    Case("git init", is_single_run=True),
    Case("push {remote}", label="first push", is_single_run=True),
    Case(_SAVE, label="save, with git"),
    Case("push", setup=_SAVE),
    Case("pull"),
    Case("init --name 'other{n}' 'other{n}'", _SAME_COMMAND, "init"),
)


class CaseRunner:
    """Runs cases with one program. `{page}` expands to the largest of the program's pages."""

    def __init__(self, program: Program, questions: tuple[str, ...]) -> None:
        self.program = program
        self.name = program.name
        self._questions = questions
        self._iteration = 0
        self._pending_teardown = ""
        notes = (
            note for topic in (TOPIC, "sessions") for note in program.vault.glob(f"{topic}/**/*.md")
        )
        largest_note = max(notes, key=lambda note: (note.is_file() and note.stat().st_size, note))
        (program.home / ".claude").mkdir(exist_ok=True)
        transcripts.generate_transcripts(program.home / "sample", 1)
        self.placeholders = {
            "page": str(largest_note.relative_to(program.vault)),
            "transcript": str(next(program.home.glob("sample/**/*.jsonl"))),
            "remote": str(program.home / "remote.git"),
        }

    def prepare_case(self, case: Case) -> None:
        """Start an iteration: run the pending teardown, write new input files and set up `case`."""
        self._run_template(self._pending_teardown, _PAGE_TEMPLATE)
        self._pending_teardown = case.teardown
        self._iteration += 1
        question = self._questions[self._iteration % len(self._questions)]
        self.placeholders |= {"n": str(self._iteration), "question": question}
        for placeholder, template in (("source", _PAGE_TEMPLATE), ("bundle", _BUNDLE_TEMPLATE)):
            path = self.program.home / f"{placeholder}-{self._iteration}.md"
            path.write_text(template.format(**self.placeholders), encoding="utf-8")
            self.placeholders[placeholder] = str(path)
        self._run_template(case.setup, _PAGE_TEMPLATE)
        # awiki rereads a file whose mtime is too recent to rule out a second edit; wait that out.
        time.sleep(0.03)

    def run_case(self, case: Case) -> bool:
        """Run the timed command of `case` and return True. Raise `BenchmarkError` if it fails."""
        uses_peer_command = (
            isinstance(self.program, AgentWikiKb) and case.peer_command != _SAME_COMMAND
        )
        self._run_template(case.peer_command if uses_peer_command else case.command, case.stdin)
        return True

    def _run_template(self, command: str, stdin: str) -> None:
        if arguments := [word.format(**self.placeholders) for word in shlex.split(command)]:
            self.program.run_on_default_vault(*arguments, stdin=stdin.format(**self.placeholders))
