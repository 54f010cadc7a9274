"""Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, a log of changes to a list of messages.

Removals and rewinds are not applied, because Gemini also removes real prompts when it resumes.
Older versions wrote `session-*.json`, one object with the whole list.
"""

import json
import os
import re
from typing import Any

from awiki.conversations.conversation import (
    ASSISTANT,
    THINKING,
    USER,
    Conversation,
    extract_text,
)
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession
from awiki.core import files
from awiki.hosts.protocol import GEMINI_COMPACTION_ANSWER

_IGNORED_TYPES = ("info", "error", "warning")
# Notices that Gemini sends to the model as user messages.
_GENERATED_PREFIXES = ("System: Potential loop detected.", "System: Please continue.")
_ABSOLUTE_PATH = re.compile(r"(?<![\w/:])/[^\n\"'`\\]{1,300}")
_MAX_CANDIDATE_PATHS = 2000


def list_sessions(home: str) -> list[HostSession]:
    return [
        session
        for project in host_storage.list_children(host_storage.resolve_subdirectory(home, "tmp"))
        for path in host_storage.walk_files(os.path.join(project, "chats"), 0, (".jsonl", ".json"))
        # Resuming a `.json` session copies it to a `.jsonl` file.
        if not (path.endswith(".json") and os.path.exists(f"{path}l"))
        for session in list_file_sessions(path)
    ]


def list_file_sessions(path: str) -> list[HostSession]:
    """Return the session at `path`, with the id prefix from the file name as its id."""
    return [
        host_storage.stat_session_file(path, host_storage.get_jsonl_stem(path).rpartition("-")[2])
    ]


def read_session(session: HostSession, conversation: Conversation) -> None:
    chat_directory = os.path.dirname(session.path)
    project_root_file = os.path.join(os.path.dirname(chat_directory), ".project_root")
    conversation.add_directory((files.read_text(project_root_file) or "").strip())
    if session.path.endswith(".json"):
        _read_json_session(session.path, conversation)
    else:
        header = host_storage.read_first_record(session.path)
        conversation.id = str(header.get("sessionId") or conversation.id)
        _LogParser(conversation).read_file(session.path)
    subagent_directory = os.path.join(chat_directory, os.path.basename(conversation.id))
    for path in host_storage.walk_files(subagent_directory, 0):
        conversation.subagent = host_storage.get_jsonl_stem(path)
        _LogParser(conversation).read_file(path)


def _read_json_session(path: str, conversation: Conversation) -> None:
    text = (files.read_bytes(path) or b"").decode("utf-8-sig", errors="replace")
    try:
        fields = json.loads(text)
    except ValueError, RecursionError:
        conversation.add_problem("skipped a file that is truncated or not JSON")
        return
    conversation.id = str(fields.get("sessionId") or conversation.id)
    if not conversation.directories:
        conversation.add_directory(_find_project_root(path, text, fields.get("projectHash")))
    _LogParser(conversation).add_messages(fields["messages"])


def _find_project_root(path: str, text: str, project_hash: object) -> str:
    """Return the directory whose SHA-256 is `project_hash`, or "". Exclusions depend on it.

    The candidates are Gemini's known projects, and the ancestors of the paths in `text`.
    """
    home = os.path.normpath(os.path.join(path, *[os.pardir] * 4))
    known_projects = files.read_text(os.path.join(home, "projects.json")) or ""
    paths = list(dict.fromkeys(_ABSOLUTE_PATH.findall(known_projects + text)))
    for candidate in paths[:_MAX_CANDIDATE_PATHS]:
        for boundary in re.finditer(r"[/\s]|$", candidate):
            prefix: str = candidate[: boundary.start()]
            if files.compute_sha256(prefix.encode(errors="replace")) == project_hash:
                return prefix
    return ""


class _LogParser:
    """Adds the messages of one log to `conversation`, and each part of a message only once.

    Gemini writes a message again whenever it gains a tool call or a result.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._pending_message: dict[str, Any] = {}
        self._seen_keys: set[str] = set()

    def read_file(self, path: str) -> None:
        host_storage.read_records(path, self._conversation, self._handle_record)
        self._flush_message()

    def add_messages(self, messages: list[Any]) -> None:
        for message in messages:
            host_storage.dispatch_record(self._conversation, self._handle_record, message)
        self._flush_message()

    def _handle_record(self, record: dict[str, Any]) -> None:
        if "id" in record:
            # Compaction writes its summary as a user message, followed by a fixed answer.
            if extract_text(record.get("content")) == GEMINI_COMPACTION_ANSWER:
                if self._pending_message.get("type") == "user":
                    self._conversation.set_summary(extract_text(self._pending_message["content"]))
                    self._pending_message = {}
                self._flush_message()
                self._conversation.expect_replay()
                return
            if record["id"] != self._pending_message.get("id"):
                self._flush_message()
            self._pending_message = record
        elif "$set" in record:
            for message in record["$set"].get("messages", ()):
                self._handle_record(message)
        elif record and not record.keys() & {"sessionId", "$patch", "$rewindTo"}:
            self._conversation.report_unknown_type(record.get("type") or next(iter(record)))

    def _flush_message(self) -> None:
        if self._pending_message:
            host_storage.dispatch_record(
                self._conversation, self._add_message, self._pending_message
            )
        self._pending_message = {}

    def _mark_seen(self, key: str) -> bool:
        """Record `key`, and return whether this is its first occurrence."""
        is_new = key not in self._seen_keys
        self._seen_keys.add(key)
        return is_new

    def _add_message(self, message: dict[str, Any]) -> None:
        conversation, message_type = self._conversation, message["type"]
        content = message["content"]
        conversation.set_time(message.get("timestamp"))
        parts = [{"text": content}] if isinstance(content, str) else content
        text = extract_text(part for part in parts if not part.get("thought"))
        if message_type == "user" and text.lstrip().startswith("<state_snapshot>"):
            conversation.set_summary(text)
            conversation.expect_replay()
        elif message_type == "user":
            if self._mark_seen(message["id"]) and not text.startswith(_GENERATED_PREFIXES):
                hook_context = text.partition("<hook_context>")[2].rpartition("</hook_context>")[0]
                conversation.add_injected_text(hook_context)
                conversation.add_turn(USER, extract_text(message.get("displayContent")) or text)
        elif message_type == "gemini":
            if text or message.get("thoughts"):
                self._add_answer(message, text)
            self._add_tool_calls(message.get("toolCalls") or ())
        elif message_type not in _IGNORED_TYPES:
            conversation.report_unknown_type(message_type)

    def _add_answer(self, message: dict[str, Any], text: str) -> None:
        if self._mark_seen(f"{message['id']} thoughts"):
            for thought in message.get("thoughts") or ():
                self._conversation.add_turn(THINKING, thought["description"])
        if text and self._mark_seen(message["id"]):
            self._conversation.add_turn(ASSISTANT, text)

    def _add_tool_calls(self, calls: Any) -> None:
        for call in calls:
            if self._mark_seen(call["id"]):
                self._conversation.add_tool_call(call["name"], call.get("args"), call["id"])
            if call.get("result") and self._mark_seen(f"{call['id']} result"):
                for part in call["result"]:
                    response = part.get("functionResponse", {}).get("response", {})
                    output = str(response.get("output") or response.get("error") or "")
                    output = output.removeprefix("<untrusted_context>\n")
                    output = output.removesuffix("</untrusted_context>")
                    self._conversation.add_tool_result(output, call["id"])
