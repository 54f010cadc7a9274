"""pi: `sessions/<directory>/<time>_<id>.jsonl`, a tree. All branches are kept, in file order."""

import re
from typing import Any

from awiki.conversations.conversation import ASSISTANT, QUOTE, USER, Conversation, extract_text
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession

_IGNORED_TYPES = (
    "model_change",
    "thinking_level_change",
    "custom",
    "usage",
    "context_edit",
    "branch_summary",
    "label",
)
_SKILL_BLOCK = re.compile(r'(?s)<skill name="([^"]*)".*?\n</skill>\s*')


def list_sessions(home: str) -> list[HostSession]:
    nested_paths = host_storage.walk_files(host_storage.resolve_subdirectory(home, "sessions"), 1)
    # A custom session directory holds its files directly.
    paths = dict.fromkeys([*nested_paths, *host_storage.walk_files(home, 0)])
    return [session for path in paths for session in list_file_sessions(path)]


def list_file_sessions(path: str) -> list[HostSession]:
    return [host_storage.stat_session_file(path, _parse_session_id(path))]


def _parse_session_id(path: str) -> str:
    return host_storage.get_jsonl_stem(path).rpartition("_")[2]


def read_session(session: HostSession, conversation: Conversation) -> None:
    def handle_record(record: dict[str, Any]) -> None:
        record_type = record["type"]
        if record_type == "message":
            conversation.set_time(record.get("timestamp"))
            conversation.origin = record.get("id") or ""
            _add_message(record["message"], conversation)
        elif record_type == "session":
            parent_id = _parse_session_id(record.get("parentSession") or "")
            conversation.id, conversation.parent_id = str(record["id"]), parent_id
            conversation.add_directory(record.get("cwd"))
        elif record_type == "session_info":
            conversation.title = str(record.get("name") or "")
        elif record_type == "custom_message":
            conversation.add_injected_text(extract_text(record.get("content")))
        elif record_type == "compaction":
            conversation.set_summary(record["summary"])
        elif record_type not in _IGNORED_TYPES:
            conversation.report_unknown_type(record_type)

    host_storage.read_records(session.path, conversation, handle_record)


def _add_message(message: dict[str, Any], conversation: Conversation) -> None:
    role = message["role"]
    if role == "user":
        text = extract_text(message["content"])
        skill = _SKILL_BLOCK.match(text)
        conversation.add_turn(USER, f"/skill:{skill[1]} {text[skill.end() :]}" if skill else text)
    elif role == "assistant":
        conversation.add_content(ASSISTANT, message["content"])
    elif role == "toolResult":
        conversation.add_tool_result(
            extract_text(message["content"]), message.get("toolCallId", "")
        )
    elif role == "bashExecution" and not message.get("excludeFromContext"):
        conversation.add_turn(QUOTE, f"! {message['command']}")
