"""Codex: `sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl`. Each subagent has a separate file.

A revert continues the thread in `rollout-<time>-<id>_<rollout id>.jsonl`. Reverted turns are kept.
"""

import os
import re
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

_ID_CHARS = 36
_IGNORED_TYPES = (
    "event_msg",
    "turn_context",
    "world_state",
    "token_usage_record",
    "inter_agent_communication_metadata",
)
# These identify injected parts of a user message, in versions without `content_item_kinds`.
_INJECTED_PREFIXES = (
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<skill>",
    "<subagent_notification>",
    "<hook_prompt",
    "<turn_aborted>",
)
_SHELL_COMMAND_PREFIX = "<user_shell_command>"
# The IDE extension and the desktop application put open files and attachments before this heading.
_REQUEST_HEADING = re.compile(r"(?m)^## My request(?: for Codex)?:")
_SUMMARY_PREAMBLE = "Another language model started to solve this problem"


def list_sessions(home: str) -> list[HostSession]:
    roots = (
        host_storage.resolve_subdirectory(home, "sessions"),
        os.path.join(home, "archived_sessions"),
    )
    paths = (
        path
        for root in roots
        for path in host_storage.walk_files(root, 3, (".jsonl", ".jsonl.zst"))
    )
    return [session for path in paths for session in list_file_sessions(path)]


def list_file_sessions(path: str) -> list[HostSession]:
    session_id = host_storage.get_jsonl_stem(path)[-_ID_CHARS:]
    return [host_storage.stat_session_file(path, session_id, _get_reverted_thread_id(path) or None)]


def _get_reverted_thread_id(path: str) -> str:
    """Return the id of the thread that the file at `path` continues after a revert, or ""."""
    stem = host_storage.get_jsonl_stem(path)
    return stem[-2 * _ID_CHARS - 1 : -_ID_CHARS - 1] if stem[:-_ID_CHARS].endswith("_") else ""


def read_delegator_id(path: str) -> str:
    """Return the id of the conversation whose subagent wrote the file at `path`, or ""."""
    metadata = host_storage.read_first_record(path).get("payload")
    if not isinstance(metadata, dict) or metadata.get("thread_source") != "subagent":
        return ""
    return str(metadata.get("parent_thread_id") or metadata.get("session_id") or "")


def read_session(session: HostSession, conversation: Conversation) -> None:
    if conversation.subagent and (thread_id := _get_reverted_thread_id(session.path)):
        conversation.subagent = "" if thread_id == conversation.id else thread_id
    metadata: dict[str, Any] = {}

    def handle_record(record: dict[str, Any]) -> None:
        record_type = record["type"]
        if record_type == "session_meta":
            if not metadata:
                metadata.update(record["payload"])
                _apply_metadata(metadata, conversation)
        elif record_type == "response_item":
            first_own_ordinal = metadata.get("subagent_history_start_ordinal") or 0
            is_inherited = record.get("ordinal", 0) < first_own_ordinal
            if not is_inherited and not (record.get("metadata") or {}).get("compaction_output"):
                conversation.set_time(record.get("timestamp"))
                _add_item(record["payload"], conversation)
        elif record_type == "compacted":
            summary = record["payload"].get("message") or ""
            has_preamble = summary.startswith(_SUMMARY_PREAMBLE)
            conversation.set_summary(summary.partition("\n")[2] if has_preamble else summary)
        elif record_type not in _IGNORED_TYPES:
            conversation.report_unknown_type(record_type)

    host_storage.read_records(session.path, conversation, handle_record)


def _apply_metadata(metadata: dict[str, Any], conversation: Conversation) -> None:
    conversation.add_directory(metadata.get("cwd"))
    if not conversation.subagent:
        conversation.id = str(metadata["id"])
        parent_id = metadata.get("forked_from_id") or metadata.get("parent_thread_id")
        conversation.parent_id = str(parent_id or conversation.parent_id)
        conversation.branch = str((metadata.get("git") or {}).get("branch") or conversation.branch)


def _add_item(item: dict[str, Any], conversation: Conversation) -> None:
    item_type = item["type"]
    if item_type == "message" and item["role"] == "assistant":
        conversation.add_turn(ASSISTANT, extract_text(item["content"]))
    elif item_type == "message" and item["role"] == "user":
        _add_prompt(_extract_prompt(item), conversation)
    elif item_type == "message" and item["role"] == "developer":
        if "<awiki-" in (text := extract_text(item["content"])):
            conversation.add_injected_text(text[text.index("<awiki-") :])
        elif "hooks.additional_context" in _list_content_kinds(item):
            conversation.add_injected_text(text)
    elif item_type == "reasoning":
        conversation.add_turn(THINKING, extract_text(item.get("summary") or item.get("content")))
    elif item_type in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments") or item.get("input")
        conversation.add_tool_call(item["name"], arguments, item.get("call_id", ""))
    elif item_type in ("function_call_output", "custom_tool_call_output"):
        output = extract_text(item["output"])
        if output.startswith(("Chunk ID: ", "Script completed")):
            output = output.partition("\nOutput:\n")[2]
        conversation.add_tool_result(output, item.get("call_id", ""))


def _add_prompt(text: str, conversation: Conversation) -> None:
    if text.startswith(_SHELL_COMMAND_PREFIX):
        command = text.partition("<command>")[2].partition("</command>")[0]
        conversation.add_turn(QUOTE, f"! {command.strip()}")
    elif text.lstrip().startswith(("# ", "<")) and (heading := _REQUEST_HEADING.search(text)):
        conversation.add_turn(USER, text[heading.end() :].lstrip())
    else:
        conversation.add_turn(USER, text)


def _list_content_kinds(item: dict[str, Any]) -> list[str]:
    metadata = item.get("internal_chat_message_metadata_passthrough") or {}
    return metadata.get("content_item_kinds") or []


def _extract_prompt(item: dict[str, Any]) -> str:
    """Return the parts of the user message `item` that the user typed."""
    kinds, parts = _list_content_kinds(item), item["content"]
    if len(kinds) == len(parts):
        pairs = zip(parts, kinds, strict=True)
        return extract_text(part for part, kind in pairs if kind == "user.text")
    return extract_text(
        part for part in parts if not part.get("text", "").lstrip().startswith(_INJECTED_PREFIXES)
    )
