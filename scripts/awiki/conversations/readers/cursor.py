"""Cursor: `projects/<slug>/agent-transcripts/`. Records have no directories or tool results."""

import os
import re
from datetime import datetime, timedelta
from typing import Any

from awiki.conversations.conversation import ASSISTANT, USER, Conversation, extract_text
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession
from awiki.core import platform

_TRANSCRIPT_DIRECTORY = "agent-transcripts"
_SUBAGENT_DIRECTORY = "subagents"
# For example: <timestamp>Tuesday, Aug 4, 2026, 3:28 PM (UTC-7)</timestamp>
_TIMESTAMP = re.compile(r"<timestamp>([^<]{1,80})</timestamp>\s*")
_LOCAL_TIME = re.compile(r"\w+, (\w{3})\w* (.+?)(?: \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\))?")
# Cursor writes this line in place of the model's thinking.
_REDACTED_LINE = re.compile(r"(?m)^\[REDACTED\][ \t]*$")


def list_sessions(home: str) -> list[HostSession]:
    return [
        session
        for project in host_storage.list_children(
            host_storage.resolve_subdirectory(home, "projects")
        )
        for path in host_storage.walk_files(os.path.join(project, _TRANSCRIPT_DIRECTORY), 1)
        if os.path.basename(os.path.dirname(path)) != _SUBAGENT_DIRECTORY
        for session in list_file_sessions(path)
    ]


def list_file_sessions(path: str) -> list[HostSession]:
    return [host_storage.stat_session_file(path, host_storage.get_jsonl_stem(path))]


def read_session(session: HostSession, conversation: Conversation) -> None:
    def handle_record(record: dict[str, Any]) -> None:
        role = record.get("role")
        if role == "user":
            text = extract_text(record["message"]["content"])
            if timestamp := _TIMESTAMP.search(text.partition("<user_query>")[0]):
                conversation.set_time(_convert_timestamp(timestamp[1]))
                text = text[: timestamp.start()] + text[timestamp.end() :]
            query = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
            conversation.add_turn(USER, query.strip() if query or text.startswith("<") else text)
        elif role == "assistant":
            content = record["message"]["content"]
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            for part in parts:
                if part["type"] == "text":
                    part["text"] = _REDACTED_LINE.sub("", part["text"])
            conversation.add_content(ASSISTANT, parts)
        elif record.get("type") != "turn_ended":
            conversation.report_unknown_type(role or record.get("type"))

    project, separator, _ = session.path.rpartition(f"{os.sep}{_TRANSCRIPT_DIRECTORY}{os.sep}")
    if separator:
        root, slug = "/", _make_slug(os.path.basename(project))
        if platform.IS_WINDOWS:
            drive, _, slug = slug.partition("-")
            root = f"{drive.upper()}:{os.sep}"
        conversation.add_directory(_resolve_slug(root, slug))
    host_storage.read_records(session.path, conversation, handle_record)
    directory = os.path.dirname(session.path)
    if os.path.basename(directory) != session.id:
        directory = os.path.join(directory, session.id)
    for path in host_storage.walk_files(os.path.join(directory, _SUBAGENT_DIRECTORY), 0):
        conversation.subagent = host_storage.get_jsonl_stem(path)
        host_storage.read_records(path, conversation, handle_record)


def _convert_timestamp(text: str) -> str:
    """Return Cursor's timestamp `text` in ISO 8601, or unchanged if it has another form."""
    match = _LOCAL_TIME.fullmatch(" ".join(text.split()))
    if not match:
        return text
    month, rest, sign, hours, minutes = match.groups("0")
    try:
        local_time = datetime.strptime(f"{month} {rest}", "%b %d, %Y, %I:%M %p")
    except ValueError:
        return text
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    return (local_time - offset).isoformat()


def _make_slug(name: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", name).strip("-")


def _resolve_slug(parent: str, slug: str) -> str:
    """Return the directory below `parent` whose relative path Cursor encoded as `slug`.

    The encoding is lossy, so it is matched against existing names. An unmatched rest is appended.
    """
    try:
        slugs_by_name = {name: _make_slug(name) for name in os.listdir(parent)} if slug else {}
    except OSError:
        slugs_by_name = {}
    candidates = [
        _resolve_slug(os.path.join(parent, name), slug[len(prefix) + 1 :])
        for name, prefix in sorted(slugs_by_name.items(), reverse=True)
        if prefix and f"{slug}-".startswith(f"{prefix}-")
    ]
    fallback = os.path.join(parent, slug) if slug else parent
    return max(candidates, key=os.path.isdir, default=fallback)
