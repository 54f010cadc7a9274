"""The host-independent conversation that readers build. It holds a bounded amount of text."""

import json
import re
from collections import deque
from typing import Any, NamedTuple

from awiki.conversations import content_filter, own_commands
from awiki.core import dates
from awiki.markdown import private_spans

USER, ASSISTANT, THINKING, TOOL, RESULT = "user", "assistant", "thinking", "tool", "result"
# The path of a file that a tool modified. It is listed on the summary page, not in the transcript.
FILE = "file"
# The text of a bundle before its first speaker heading.
NOTE = "note"
# Text that is kept in full, but is never a title or a request: a message from another agent, or the
# result of a tool that asks the user, in which the host mixes its own words with theirs.
QUOTE = "quote"
# The host's latest compaction summary. It is on the summary page, not in the transcript.
SUMMARY = "summary"
# The kinds of turn whose text is Markdown, and is normally kept in full.
PROSE_KINDS = (USER, ASSISTANT, NOTE, QUOTE)

MAX_TURN_CHARS = {THINKING: 8000, TOOL: 300, RESULT: 1000, FILE: 300, SUMMARY: 20_000}
MAX_TURN_CHARS |= dict.fromkeys(PROSE_KINDS, 1 << 20)
# Characters kept beyond MAX_TURN_CHARS until after redaction, which must see a secret in full.
_REDACTION_MARGIN_CHARS = 400
# A turn is dropped once the conversation exceeds the limit for its kind, so that every transcript
# can be read and indexed.
_MAX_CONVERSATION_BYTES = {
    USER: 30e6,
    NOTE: 30e6,
    ASSISTANT: 20e6,
    QUOTE: 8e6,
    FILE: 20e6,
    TOOL: 5e6,
    THINKING: 3e6,
    RESULT: 3e6,
}
# Above this conversation size, answers are truncated so that later prompts still fit.
_ANSWER_TRUNCATION_BYTES = 8e6
_TURN_OVERHEAD_BYTES = 40
_TRUNCATION_WARNING = "the conversation exceeds the size limit; turns were truncated or dropped"

_MAX_INJECTED_TEXTS = 200
_MAX_INJECTED_CHARS = 10_000

_UTC_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z", re.ASCII)
# Gemini CLI and Qwen Code escape the angle brackets in a hook's output.
_ESCAPED_AWIKI_TAG = re.compile(r"&lt;(/?awiki-[^&<>]{1,200})&gt;")
# A tool result that carries what the user typed when rejecting the call, as Claude Code and
# OpenCode word it.
_REJECTION_PREFIX = re.compile(
    r"(?:Error: )?(?:The user|Permission for this tool use)[^\n]{0,300}?"
    r"(?:the user said|with the following feedback|the following reason for the rejection):\s*"
)
# The tools that ask the user to approve a plan or to answer a question.
_INTERACTIVE_TOOL_NAME = re.compile(
    r"(?i)exit_?plan_?mode|create_?plan|question|clarify|request_user_input"
    r"|(?:vscode_)?ask_?(?:user_?)?(?:questions?)?"
)
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path", "target_file")
_MAIN_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", *_PATH_ARGUMENTS)
_WRITING_TOOL_NAME = re.compile(r"(?i)write|edit|replace|patch|create|delete")
_PATCHED_PATH = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\\"]+)")


def extract_text(content: Any) -> str:
    """Return the text of a message's `content`, which is None, a string or an iterable of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part if isinstance(part, str) else part.get("text") or "" for part in content)


class Turn(NamedTuple):
    """`origin` is a value that a fork's copy of the turn shares, or "" if forks copy nothing."""

    kind: str
    time: str
    origin: str
    subagent: str
    text: str


class Conversation:
    """A conversation under construction.

    For each record, a reader sets `time`, `origin` and `subagent`, then adds the record's turns,
    which take those values. `directories` and `problems` are ordered sets.
    """

    def __init__(self, agent: str, session_id: str) -> None:
        self.agent = agent
        self.id = session_id
        self.title = self.branch = self.parent_id = ""
        self.time = self.origin = self.subagent = ""
        self.directories: dict[str, None] = {}
        self.turns: list[Turn] = []
        self.problems: dict[str, None] = {}
        self.has_private_text = False
        self.summary: Turn | None = None
        # The latest texts that hooks injected, which `summary` must not repeat.
        self.injected_texts: deque[str] = deque(maxlen=_MAX_INJECTED_TEXTS)
        # The calls that ask the user, by id ("" is the latest call), each with its plan or "".
        self._plans_by_call_id: dict[str, str] = {}
        self._size_bytes = 0
        self._replayable_turns: set[tuple[str, str]] = set()
        self._own_call_ids: set[str] = set()

    @property
    def initial_directory(self) -> str:
        """The first working directory, or "" if none is known."""
        return next(iter(self.directories), "")

    def set_time(self, timestamp: object) -> None:
        """Set the time of the next turns. A `timestamp` that is not ISO 8601 is ignored."""
        if not isinstance(timestamp, str):
            return
        if _UTC_TIME.fullmatch(timestamp):
            self.time = timestamp
        elif seconds := dates.parse_iso_time(timestamp):
            # Times are compared as strings, so they must all be in UTC.
            self.time = dates.format_utc_milliseconds(seconds)

    def add_injected_text(self, text: str) -> None:
        """Record `text`, which a hook added to the model's context."""
        if text:
            self.injected_texts.append(text[:_MAX_INJECTED_CHARS])

    def set_summary(self, text: str) -> None:
        """Record the compaction summary `text`, which replaces an earlier one that it covers."""
        if text.strip() and not self.subagent:
            # It takes the last turn's time and origin, which a fork's copy shares.
            time, origin = self.turns[-1][1:3] if self.turns else (self.time, "")
            self.summary = Turn(SUMMARY, time, origin, "", text[: 2 * MAX_TURN_CHARS[SUMMARY]])

    def add_directory(self, directory: object) -> None:
        """Record a working directory. A `directory` that is not a valid path is ignored."""
        if directory and isinstance(directory, str) and "\0" not in directory:
            self.directories[directory] = None

    def add_problem(self, message: str) -> None:
        self.problems[message] = None

    def report_unknown_type(self, record_type: object) -> None:
        self.add_problem(f"skipped records of the unknown type {str(record_type)[:40]!r}")

    def expect_replay(self) -> None:
        """Drop the next turns while they duplicate earlier ones.

        After compacting its context, a host writes the most recent turns again.
        """
        self._replayable_turns = {(turn.kind, turn.text) for turn in self.turns}

    def add_turn(self, kind: str, text: str) -> None:
        """Add `text` without its private and injected spans, within the size limits for `kind`."""
        if "&lt;awiki-" in text:
            text = _ESCAPED_AWIKI_TAG.sub(r"<\1>", text)
        if "<" in text:
            if (start := text.find("<awiki-")) >= 0:
                self.add_injected_text(text[start : text.rfind("</awiki-")])
            self.has_private_text = self.has_private_text or private_spans.has_private_tag(text)
            text = content_filter.remove_filtered_spans(text)
        text = text.rstrip().lstrip("\r\n")
        if not text:
            return
        max_chars = MAX_TURN_CHARS[kind]
        if kind == ASSISTANT and self._size_bytes > _ANSWER_TRUNCATION_BYTES:
            max_chars = 0
        if len(text) > max_chars + _REDACTION_MARGIN_CHARS:
            if kind in PROSE_KINDS:
                self.add_problem(_TRUNCATION_WARNING)
            # Truncate at a word boundary, because redaction would not recognize a partial secret.
            text = text[: max_chars + _REDACTION_MARGIN_CHARS]
            text = text[: max(text.rfind(" "), text.rfind("\n"), max_chars)] + " …"
        if self._replayable_turns:
            is_duplicate = (kind, text) in self._replayable_turns
            if not is_duplicate or (kind, text) == (self.turns[-1].kind, self.turns[-1].text):
                self._replayable_turns = set()
            if is_duplicate:
                return
        if self._size_bytes > _MAX_CONVERSATION_BYTES[kind]:
            self.add_problem(_TRUNCATION_WARNING)
            return
        text_bytes = len(text if text.isascii() else text.encode(errors="replace"))
        self._size_bytes += _TURN_OVERHEAD_BYTES + text_bytes
        self.turns.append(Turn(kind, self.time, self.origin, self.subagent, text))

    def add_tool_call(self, tool_name: str, arguments: Any, call_id: str = "") -> None:
        """Add a tool call and the files it modifies. `arguments` is a dict, JSON or free text."""
        if isinstance(arguments, str) and arguments.startswith("{"):
            try:
                arguments = json.loads(arguments)
            except ValueError:
                self.add_problem("the arguments of a tool call are not valid JSON")
        keywords = arguments if isinstance(arguments, dict) else {}
        self._plans_by_call_id.pop("", None)
        if _INTERACTIVE_TOOL_NAME.fullmatch(tool_name):
            plan = str(keywords.get("plan") or "").strip()
            self._plans_by_call_id |= {call_id: plan, "": plan}
            if plan:
                self._own_call_ids.discard("")
                self.add_turn(TOOL, tool_name)
                self.add_turn(ASSISTANT, plan)
                return
        main_argument = next(filter(None, map(keywords.get, _MAIN_ARGUMENTS)), None)
        if isinstance(main_argument, list):
            main_argument = " ".join(map(str, main_argument))
        assignments = (f"{name}={value}" for name, value in keywords.items())
        summary = str(main_argument or "\n".join(assignments) or arguments or "")
        own_summary = own_commands.summarize_call(tool_name, summary)
        if own_summary is None:
            self._own_call_ids -= {call_id, ""}
        else:
            self._own_call_ids |= {call_id, ""}
        self.add_turn(TOOL, f"{tool_name}: {own_summary or summary}")
        if _WRITING_TOOL_NAME.search(tool_name):
            self.add_turn(FILE, str(next(filter(None, map(keywords.get, _PATH_ARGUMENTS)), "")))
        if "*** Begin Patch" in summary:
            for path in _PATCHED_PATH.findall(content_filter.remove_filtered_spans(summary)):
                self.add_turn(FILE, path)

    def add_tool_result(self, text: str, call_id: str = "") -> None:
        """Add `text`, the result of the call `call_id` or, without one, of the latest call.

        What the user wrote or approved is kept in full. The output of awiki itself is dropped.
        """
        plan = self._plans_by_call_id.get(call_id)
        if rejection := _REJECTION_PREFIX.match(text):
            self.add_turn(RESULT, "The user rejected this call.")
            self.add_turn(USER, text[rejection.end() :])
        elif plan and text.rstrip().endswith(plan):
            self.add_turn(RESULT, text.rstrip().removesuffix(plan))
        elif plan is not None:
            self.add_turn(QUOTE, text)
        elif call_id not in self._own_call_ids:
            self.add_turn(RESULT, text)

    def add_content(self, kind: str, content: Any) -> None:
        """Add `content` in the format of Anthropic's Messages API, which several hosts store."""
        if isinstance(content, str):
            self.add_turn(kind, content)
            return
        # Text parts are joined, because a private span may open in one and close in the next.
        texts = []
        for part in content:
            part_type = part["type"]
            if part_type == "text":
                texts.append(part["text"])
                continue
            if texts and kind != USER:
                self.add_turn(kind, "\n\n".join(texts))
                texts = []
            if part_type == "thinking":
                self.add_turn(THINKING, part["thinking"])
            elif part_type in ("tool_use", "toolCall"):
                arguments = part.get("input") or part.get("arguments")
                self.add_tool_call(part["name"], arguments, part.get("id", ""))
            elif part_type == "tool_result":
                self.add_tool_result(extract_text(part.get("content")), part.get("tool_use_id", ""))
        if texts:
            self.add_turn(kind, "\n\n".join(texts))
