"""Qwen Code: `projects/<directory>/chats/<session>.jsonl`, and `subagents/<session>/` beside it."""

import os
from typing import Any

from awiki.conversations.conversation import (
    ASSISTANT,
    QUOTE,
    THINKING,
    USER,
    Conversation,
    extract_text,
)
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession

_HOOK_CONTEXT_PREFIX = "<qwen:"
_SUMMARY_TRAILER = "\n\nResume the prior task using the summary above."
_TYPED_SUBTYPES = (None, "mid_turn_user_message")


def list_sessions(home: str) -> list[HostSession]:
    projects = host_storage.list_children(host_storage.resolve_subdirectory(home, "projects"))
    return [
        session
        for project in projects
        for path in host_storage.walk_files(os.path.join(project, "chats"), 1)
        for session in list_file_sessions(path)
    ]


def list_file_sessions(path: str) -> list[HostSession]:
    session_id = host_storage.get_jsonl_stem(path)
    # `<session>.<name>.jsonl` is a file with other data about the session.
    return [] if "." in session_id else [host_storage.stat_session_file(path, session_id)]


def read_session(session: HostSession, conversation: Conversation) -> None:
    def handle_record(record: dict[str, Any]) -> None:
        record_type = record["type"]
        if record_type == "system":
            _apply_system_record(record, conversation)
        elif record_type in ("user", "assistant", "tool_result"):
            _add_message(record, conversation)
        else:
            conversation.report_unknown_type(record_type)

    host_storage.read_records(session.path, conversation, handle_record)
    project = os.path.dirname(os.path.dirname(session.path))
    for path in host_storage.walk_files(os.path.join(project, "subagents", session.id), 0):
        conversation.subagent = host_storage.get_jsonl_stem(path)
        host_storage.read_records(path, conversation, handle_record)


def _apply_system_record(record: dict[str, Any], conversation: Conversation) -> None:
    subtype, payload = record.get("subtype"), record.get("systemPayload") or {}
    if subtype == "custom_title" and not conversation.subagent:
        conversation.title = str(payload["customTitle"])
    elif subtype == "chat_compression" and (history := payload.get("compressedHistory")):
        summary, trailer, _ = extract_text(history[0]["parts"]).partition(_SUMMARY_TRAILER)
        # A compression that only clears tool output has no summary, and starts with a prompt.
        if trailer:
            conversation.set_summary(summary)


def _add_message(record: dict[str, Any], conversation: Conversation) -> None:
    conversation.set_time(record.get("timestamp"))
    conversation.add_directory(record.get("cwd"))
    fork_source = record.get("forkedFrom") or {}
    conversation.origin = fork_source.get("messageUuid") or record.get("uuid") or ""
    if not conversation.subagent:
        conversation.branch = str(record.get("gitBranch") or conversation.branch)
        conversation.parent_id = str(fork_source.get("sessionId") or conversation.parent_id)
    parts = record["message"]["parts"]
    if record["type"] == "user":
        _add_prompt(record, parts, conversation)
        return
    for part in parts:
        if call := part.get("functionCall"):
            conversation.add_tool_call(call["name"], call.get("args"), call.get("id", ""))
        elif result := part.get("functionResponse"):
            response = result.get("response") or {}
            output = str(response.get("output") or response.get("error") or "")
            conversation.add_tool_result(output, result.get("id", ""))
        elif record["type"] == "assistant":
            conversation.add_turn(
                THINKING if part.get("thought") else ASSISTANT, extract_text([part])
            )


def _add_prompt(record: dict[str, Any], parts: list[Any], conversation: Conversation) -> None:
    payload = record.get("systemPayload") or {}
    conversation.add_injected_text(str(payload.get("hookContext") or ""))
    text = extract_text(
        part for part in parts if not part.get("text", "").startswith(_HOOK_CONTEXT_PREFIX)
    )
    is_typed = (
        record.get("provenance", "real_user") == "real_user"
        and record.get("subtype") in _TYPED_SUBTYPES
    )
    # `displayText` is the prompt before a skill or a file was expanded into it. It has only a
    # placeholder for pasted text, however.
    display_text = payload.get("displayText") or ""
    if display_text and "[Pasted " not in display_text:
        text = display_text
    conversation.add_turn(USER if is_typed or conversation.subagent else QUOTE, text)
