"""Hermes: `state.db` in each profile, with tables of sessions and messages."""

import json
import os
import re
from functools import partial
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
from awiki.core import dates
from awiki.hosts.protocol import HERMES_COMPACTION_PREFIX

_SESSIONS_QUERY = """
    SELECT sessions.id, source, parent_session_id, max(messages.id) AS last_message_id,
        min(timestamp) AS first_time, max(timestamp) AS last_time
    FROM sessions JOIN messages ON session_id = sessions.id GROUP BY sessions.id
"""
_MESSAGES_QUERY = (
    "SELECT * FROM messages WHERE session_id = ? AND (active OR compacted) ORDER BY id"
)
_JSON_CONTENT_PREFIX = "\0json:"
_SUMMARY_PREFIXES = (HERMES_COMPACTION_PREFIX, "[CONTEXT SUMMARY]:")
# Hermes merges a summary into an adjacent message as: header, message, delimiter, summary.
_MERGED_HEADER = "[PRIOR CONTEXT"
_MERGED_DELIMITER = re.compile(r"\[END OF PRIOR CONTEXT[^\n]*")
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]*")
_SKILL_HEADER = re.compile(r'\[IMPORTANT: The user has invoked the "([^"\n]*)"([^\n]*)')
_SKILL_ARGUMENTS = (
    "The user has provided the following instruction alongside the skill invocation: "
)
# Notices that Hermes sends to the model as user messages.
_GENERATED_PREFIXES = ("[IMPORTANT: ", "[System: ", "[System note: ", "[Your active task list")


def list_sessions(home: str) -> list[HostSession]:
    return list_file_sessions(os.path.join(home, "state.db") if os.path.isdir(home) else home)


def list_file_sessions(path: str) -> list[HostSession]:
    """Return the sessions at `path`, except those that a program such as a summarizer started."""
    return [
        HostSession(
            path=path,
            id=row["id"],
            signature=str(row["last_message_id"]),
            modified_time=float(row["last_time"]),
            delegator_id=(row["source"] == "subagent" and row["parent_session_id"]) or "",
            created_time=dates.format_utc_milliseconds(row["first_time"]),
        )
        for row in host_storage.query_rows(path, _SESSIONS_QUERY)
        if row["source"] != "tool"
    ]


def read_session(session: HostSession, conversation: Conversation) -> None:
    for row in host_storage.query_rows(
        session.path, "SELECT * FROM sessions WHERE id = ?", session.id
    ):
        conversation.add_directory(row["cwd"])
        if not conversation.subagent:
            conversation.title = row.get("title") or ""
            conversation.parent_id = row["parent_session_id"] or ""
    was_active = True
    for row in host_storage.query_rows(session.path, _MESSAGES_QUERY, session.id):
        if row["active"] and not was_active:
            conversation.expect_replay()
        was_active = row["active"]
        host_storage.dispatch_record(conversation, partial(_add_message, conversation), row)


def _add_message(conversation: Conversation, row: dict[str, Any]) -> None:
    text = row["content"] or ""
    if text.startswith(_JSON_CONTENT_PREFIX):
        text = extract_text(json.loads(text.removeprefix(_JSON_CONTENT_PREFIX)))
    conversation.time = conversation.origin = dates.format_utc_milliseconds(row["timestamp"])
    if text.startswith((_MERGED_HEADER, *_SUMMARY_PREFIXES)):
        summary, text = _split_summary(text)
        conversation.set_summary(summary)
        conversation.expect_replay()
    if row["role"] == "user":
        # `api_content` is the prompt followed by what hooks added to it.
        conversation.add_injected_text((row.get("api_content") or "").removeprefix(text))
        conversation.add_turn(USER, _extract_prompt(text))
    elif row["role"] == "tool":
        conversation.add_tool_result(text, row.get("tool_call_id") or "")
    elif row["role"] == "assistant":
        conversation.add_turn(THINKING, row["reasoning"] or "")
        conversation.add_turn(ASSISTANT, text)
        for call in json.loads(row["tool_calls"] or "[]"):
            function = call.get("function", call)
            conversation.add_tool_call(
                function["name"], function.get("arguments"), call.get("id", "")
            )


def _split_summary(text: str) -> tuple[str, str]:
    """Return the compaction summary in `text`, and the message that it was merged with or ""."""
    message = ""
    if text.startswith(_MERGED_HEADER):
        message, text = [*_MERGED_DELIMITER.split(text.partition("\n")[2], maxsplit=1), ""][:2]
    summary, following_text = [*_SUMMARY_END.split(text, maxsplit=1), ""][:2]
    summary = summary.strip()
    # This prefix is a line of instructions to the model.
    if summary.startswith(HERMES_COMPACTION_PREFIX):
        summary = summary.partition("\n")[2]
    return summary.removeprefix(_SUMMARY_PREFIXES[1]), (message + following_text).strip()


def _extract_prompt(text: str) -> str:
    """Return what the user typed to produce the message `text`, or "" if Hermes wrote it."""
    skill = _SKILL_HEADER.match(text)
    if not skill:
        return "" if text.startswith(_GENERATED_PREFIXES) else text
    # A bundle's arguments precede its skills, and a single skill's follow its body.
    if "skill bundle," in skill[2]:
        header = text.partition("\n\n[Loaded as part of the ")[0]
        arguments = header.partition("\nUser instruction: ")[2]
    else:
        _, marker, tail = text.rpartition(_SKILL_ARGUMENTS)
        arguments = tail.partition("\n\n[Runtime note:")[0] if marker else ""
    return f"/{skill[1].removeprefix('/')} {arguments}"
