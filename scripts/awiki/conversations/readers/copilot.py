"""GitHub Copilot. Its CLI and VS Code write the same events, to different files.

The CLI writes `session-state/<session>/events.jsonl`. VS Code, while any hook is installed, writes
`workspaceStorage/<workspace>/GitHub.copilot-chat/transcripts/<session>.jsonl`.
"""

import json
import os
from typing import Any

from awiki.conversations.conversation import ASSISTANT, QUOTE, THINKING, USER, Conversation
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession
from awiki.core import files

_EVENTS_FILE = "events.jsonl"
_VSCODE_TRANSCRIPT_DIRECTORY = os.path.join("GitHub.copilot-chat", "transcripts")
# Records that only repeat other content, and so are not parsed.
_SKIPPED_PREFIXES = ('{"type":"model.', '{"type":"system.message"', '{"type":"session.usage')
_HOOK_GUIDANCE = "Additional guidance from postToolUse hooks:"


def list_sessions(home: str) -> list[HostSession]:
    state_directory = host_storage.resolve_subdirectory(home, "session-state")
    paths = [
        os.path.join(child, _EVENTS_FILE) for child in host_storage.list_children(state_directory)
    ]
    paths = list(filter(os.path.isfile, paths))
    workspace_root = host_storage.resolve_subdirectory(home, "workspaceStorage")
    for workspace in host_storage.list_children(workspace_root):
        paths += host_storage.walk_files(os.path.join(workspace, _VSCODE_TRANSCRIPT_DIRECTORY), 0)
    return [session for path in paths for session in list_file_sessions(path)]


def list_file_sessions(path: str) -> list[HostSession]:
    directory, name = os.path.split(path)
    session_id = (
        os.path.basename(directory) if name == _EVENTS_FILE else host_storage.get_jsonl_stem(path)
    )
    return [host_storage.stat_session_file(path, session_id)]


def read_session(session: HostSession, conversation: Conversation) -> None:
    def handle_record(record: dict[str, Any]) -> None:
        conversation.set_time(record.get("timestamp"))
        conversation.origin = record.get("id") or ""
        conversation.subagent = str(record.get("agentId") or "")
        _add_event(record["type"], record.get("data") or {}, conversation)

    host_storage.read_records(session.path, conversation, handle_record, _SKIPPED_PREFIXES)
    if os.path.dirname(session.path).endswith(_VSCODE_TRANSCRIPT_DIRECTORY):
        conversation.add_directory(_read_workspace_directory(session.path))


def _read_workspace_directory(transcript_path: str) -> str:
    """Return the local directory of the VS Code workspace that has `transcript_path`, or ""."""
    # Deferred, because every session start imports this module.
    from urllib.request import url2pathname

    storage_directory = os.path.dirname(transcript_path).removesuffix(_VSCODE_TRANSCRIPT_DIRECTORY)
    try:
        fields = json.loads(
            files.read_bytes(os.path.join(storage_directory, "workspace.json")) or b""
        )
        path = url2pathname(fields.get("folder") or fields["workspace"], require_scheme=True)
    except (OSError, *host_storage.MALFORMED_RECORD_ERRORS):
        return ""
    return path if "folder" in fields else os.path.dirname(path)


def _add_event(event_type: str, data: dict[str, Any], conversation: Conversation) -> None:
    """Add one event. Copilot has many types without text, so no type is reported as unknown."""
    match event_type:
        case "session.start" | "session.resume" | "session.context_changed":
            context = data.get("context") or data
            conversation.add_directory(context.get("cwd"))
            conversation.branch = str(context.get("branch") or conversation.branch)
        case "session.title_changed" if not conversation.subagent:
            conversation.title = str(data["title"])
        case "user.message":
            # `source` names the skill, agent or system component that wrote the message.
            source = data.get("source") or "user"
            if source.startswith("agent-"):
                conversation.add_turn(USER if conversation.subagent else QUOTE, data["content"])
            elif source == "user" and not data.get("isAutopilotContinuation"):
                conversation.add_turn(USER, data["content"])
        case "assistant.message":
            conversation.add_turn(THINKING, data.get("reasoningText") or "")
            conversation.add_turn(ASSISTANT, data.get("content") or "")
            for request in data.get("toolRequests") or ():
                conversation.add_tool_call(
                    request["name"], request.get("arguments"), request["toolCallId"]
                )
        case "tool.execution_complete":
            result, error = data.get("result") or {}, data.get("error") or {}
            text = result.get("content") or error.get("message") or ""
            if _HOOK_GUIDANCE in text:
                text = text.rpartition(_HOOK_GUIDANCE)[0].rpartition("\n\nTool ")[0]
            conversation.add_tool_result(text, data["toolCallId"])
        case "permission.completed":
            conversation.add_turn(USER, (data.get("result") or {}).get("feedback") or "")
        case "exit_plan_mode.requested":
            conversation.add_turn(ASSISTANT, data.get("planContent") or "")
        case "exit_plan_mode.completed":
            conversation.add_turn(USER, data.get("feedback") or "")
        case "hook.end":
            conversation.add_injected_text(
                (data.get("output") or {}).get("additionalContext") or ""
            )
        case "session.compaction_complete":
            conversation.set_summary(data.get("summaryContent") or "")
