"""OpenCode: one SQLite database with tables of sessions and messages.

Version 2 copies version 1's sessions to new tables and leaves the old ones, so a database may have
both. A session is read from the tables in which it was updated last.
"""

import json
import os
import re
from functools import partial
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
from awiki.core import dates
from awiki.core.errors import FormatError

# The message table for the session table of each version.
_MESSAGE_TABLES = {"session": "message", "session_v2": "session_message"}
_SESSIONS_QUERY = """
    SELECT id, parent_id, directory, title, time_created, time_updated,
        (SELECT max(time_created) FROM {1} WHERE session_id = {0}.id) AS last_message_time
    FROM {0}
"""
_V2_MESSAGES_QUERY = "SELECT * FROM session_message WHERE session_id = ? ORDER BY seq"
_V2_IGNORED_TYPES = ("idle", "system", "agent-switched", "model-switched")
_V2_SUBAGENT_PREAMBLE = "You are a subagent spawned by another session.\n"
_PARTS_QUERY = """
    SELECT message.time_created AS time, message.data AS message, part.data AS part
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""
_PLACEHOLDER_TITLE = re.compile(r"^New session - |^Child session - |\(fork #\d+\)$")
_SKILL_DIRECTORY_PREFIX = "\nBase directory for this skill: "


def list_sessions(home: str) -> list[HostSession]:
    return list_file_sessions(os.path.join(home, "opencode.db") if os.path.isdir(home) else home)


def list_file_sessions(path: str) -> list[HostSession]:
    return [
        HostSession(
            path=path,
            id=row["id"],
            signature=f"{row['time_updated']} {row['last_message_time']}",
            modified_time=_get_update_time(row) / 1000,
            delegator_id=row["parent_id"] or "",
            created_time=dates.format_utc_milliseconds(row["time_created"] / 1000),
        )
        for row in _query_sessions(path)
    ]


def _get_update_time(row: dict[str, Any]) -> int:
    return int(max(row["time_updated"], row["last_message_time"] or 0))


def _query_sessions(path: str, session_id: str = "") -> list[dict[str, Any]]:
    """Return the row of each session, or only of `session_id`, with the name of its `table`."""
    tables = host_storage.list_tables(path)
    if tables and tables.isdisjoint(_MESSAGE_TABLES):
        raise FormatError("the database has no known table of sessions; upgrade awiki")
    condition, parameters = (" WHERE id = ?", [session_id]) if session_id else ("", [])
    rows_by_id: dict[str, dict[str, Any]] = {}
    for table, message_table in _MESSAGE_TABLES.items():
        if table not in tables:
            continue
        query = _SESSIONS_QUERY.format(table, message_table) + condition
        for row in host_storage.query_rows(path, query, *parameters):
            v1_row = rows_by_id.get(row["id"])
            if not v1_row or _get_update_time(row) > _get_update_time(v1_row):
                rows_by_id[row["id"]] = {**row, "table": table}
    return list(rows_by_id.values())


def read_session(session: HostSession, conversation: Conversation) -> None:
    for session_row in _query_sessions(session.path, session.id):
        conversation.add_directory(session_row["directory"])
        title = session_row["title"] or ""
        if not conversation.subagent and not _PLACEHOLDER_TITLE.search(title):
            conversation.title = title
        is_v1 = session_row["table"] == "session"
        query, add_row = (
            (_PARTS_QUERY, _add_part) if is_v1 else (_V2_MESSAGES_QUERY, _add_v2_message)
        )
        for row in host_storage.query_rows(session.path, query, session.id):
            host_storage.dispatch_record(conversation, partial(add_row, conversation), row)


def _set_time(conversation: Conversation, milliseconds: int) -> None:
    # The time is the origin, because a fork's copies have new ids but the original times.
    conversation.time = conversation.origin = dates.format_utc_milliseconds(milliseconds / 1000)


def _add_v2_message(conversation: Conversation, row: dict[str, Any]) -> None:
    message = json.loads(row["data"])
    _set_time(conversation, row["time_created"])
    match row["type"]:
        case "user":
            prompt = _extract_prompt(message["text"].removeprefix(_V2_SUBAGENT_PREAMBLE))
            conversation.add_turn(USER, prompt)
        case "assistant":
            for part in message["content"]:
                _add_assistant_part(conversation, part)
        case "skill":
            conversation.add_tool_call("skill", message["name"])
        case "shell":
            conversation.add_turn(QUOTE, f"! {message['command']}")
        case "synthetic":
            if message.get("metadata"):
                conversation.add_injected_text(message["text"])
        case "compaction":
            if message["status"] == "completed":
                conversation.set_summary(message["summary"])
        case "location-switched":
            conversation.add_directory(message["location"]["directory"])
        case message_type if message_type not in _V2_IGNORED_TYPES:
            conversation.report_unknown_type(message_type)


def _add_part(conversation: Conversation, row: dict[str, Any]) -> None:
    message, part = json.loads(row["message"]), json.loads(row["part"])
    if part.get("synthetic"):
        if part.get("metadata"):
            conversation.add_injected_text(part.get("text") or "")
        return
    if message.get("summary") is True:
        if part["type"] == "text":
            conversation.set_summary(part["text"])
        return
    _set_time(conversation, row["time"])
    if part["type"] == "text" and message["role"] == "user":
        conversation.add_turn(USER, _extract_prompt(part["text"]))
    else:
        _add_assistant_part(conversation, part)


def _add_assistant_part(conversation: Conversation, part: dict[str, Any]) -> None:
    """Add `part`, in the format of either version."""
    if part["type"] == "text":
        conversation.add_turn(ASSISTANT, part["text"])
    elif part["type"] == "reasoning":
        conversation.add_turn(THINKING, part["text"])
    elif part["type"] == "tool":
        state, tool_name = part["state"], part.get("tool") or part["name"]
        conversation.add_tool_call(tool_name, state.get("input"))
        error = state.get("error") or ""
        error_text = error["message"] if isinstance(error, dict) else error
        output = state.get("output") or error_text or extract_text(state.get("content"))
        conversation.add_tool_result("" if tool_name == "skill" else output)


def _extract_prompt(text: str) -> str:
    """Return what the user typed to produce the message `text`."""
    # A skill that is run as a command is stored as its body, its directory, and the arguments.
    if _SKILL_DIRECTORY_PREFIX in text:
        directory, _, tail = text.partition(_SKILL_DIRECTORY_PREFIX)[2].partition("\n")
        arguments = tail.partition("\n\n")[2]
        return f"/{os.path.basename(directory.strip().rstrip('/'))} {arguments}"
    # `opencode run` quotes an argument that contains spaces.
    unquoted = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in unquoted and '"' not in unquoted.replace('\\"', ""):
        return unquoted.replace('\\"', '"')
    return text
