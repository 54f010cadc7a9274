"""Claude Code: `projects/<directory>/<session>.jsonl`, and subagents in `<session>/subagents/`."""

import os
import re
from typing import Any

from awiki.conversations.conversation import QUOTE, USER, Conversation, extract_text
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.host_storage import HostSession

# Records that only repeat other content, and so are not parsed.
_SKIPPED_PREFIXES = ('{"type":"api-request', '{"type":"last-prompt"', '{"type":"file-history')
_IGNORED_TYPES = re.compile(
    "api-request|file-history|queue-operation|last-prompt|system|progress|summary|tools-used"
    "|cost-state|atis-latch|mode|permission-mode|agent-|tag|pr-link|worktree-state"
    "|bridge-session|content-replacement|attribution-snapshot|memory-mode"
)
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
_GENERATED_PREFIXES = ("[Request interrupted by user", "<bash-stdout>", "<bash-stderr>")
_SHELL_INPUT = re.compile(r"(?s)<bash-input>(.*)</bash-input>\s*")
# The values of `origin.kind` for a person: at the terminal, or in a chat channel.
_HUMAN_ORIGINS = ("human", "channel")
# These identify a message from another agent, in records without `origin`.
_PEER_PREFIXES = (
    "<teammate-message",
    "<cross-session-message",
    "<agent-message",
    "Another Claude session sent a message",
)
_SUMMARY_TRAILERS = (
    "\n\nIf you need specific details from before compaction",
    "\nPlease continue the conversation from where",
    "\nContinue the conversation from where",
)


def list_sessions(home: str) -> list[HostSession]:
    paths = host_storage.walk_files(host_storage.resolve_subdirectory(home, "projects"), 1)
    return [session for path in paths for session in list_file_sessions(path)]


def list_file_sessions(path: str) -> list[HostSession]:
    return [host_storage.stat_session_file(path, host_storage.get_jsonl_stem(path))]


def read_session(session: HostSession, conversation: Conversation) -> None:
    seen_uuids = set()
    titles = {}

    def handle_record(record: dict[str, Any]) -> None:
        record_type = record["type"]
        if record_type in ("user", "assistant", "attachment"):
            uuid = record.get("uuid") or ""
            if not uuid or uuid not in seen_uuids:
                seen_uuids.add(uuid)
                conversation.origin = uuid
                _add_message(record, conversation)
        elif record_type in ("custom-title", "ai-title"):
            titles.update(record)
        elif record_type == "relocated":
            conversation.add_directory(record.get("relocatedCwd"))
        elif not _IGNORED_TYPES.match(record_type):
            conversation.report_unknown_type(record_type)

    host_storage.read_records(session.path, conversation, handle_record, _SKIPPED_PREFIXES)
    conversation.title = str(titles.get("customTitle") or titles.get("aiTitle") or "")
    subagent_directory = os.path.join(session.path.removesuffix(".jsonl"), "subagents")
    paths = list(host_storage.walk_files(subagent_directory, 0))
    # A workflow's directory also has a journal, which is not a transcript.
    workflow_paths = host_storage.walk_files(os.path.join(subagent_directory, "workflows"), 1)
    paths += (path for path in workflow_paths if os.path.basename(path).startswith("agent-"))
    for path in paths:
        conversation.subagent = host_storage.get_jsonl_stem(path)
        host_storage.read_records(path, conversation, handle_record, _SKIPPED_PREFIXES)


def _add_message(record: dict[str, Any], conversation: Conversation) -> None:
    kind, origin = record["type"], record.get("origin")
    if kind == "attachment":
        attachment = record["attachment"]
        if attachment["type"] in ("hook_additional_context", "hook_success"):
            conversation.add_injected_text(extract_text(attachment.get("content")))
        # A prompt that the user types while the agent is busy is stored only as an attachment.
        is_queued = attachment["type"] == "queued_command" and not attachment.get("isMeta")
        if not is_queued or attachment.get("commandMode", "prompt") != "prompt":
            return
        kind, content, origin = USER, attachment["prompt"], attachment.get("origin") or origin
    elif record.get("isCompactSummary"):
        conversation.set_summary(_extract_summary(extract_text(record["message"]["content"])))
        return
    elif record.get("isMeta") or record.get("isApiErrorMessage"):
        return
    else:
        content = record["message"]["content"]
        # `toolUseResult` has a subagent's report without the text that Claude Code wraps it in.
        result = record.get("toolUseResult")
        if isinstance(result, dict) and "agentId" in result and "content" in result:
            content = [{"type": "tool_result", "content": result["content"]}]
    conversation.set_time(record.get("timestamp"))
    conversation.add_directory(record.get("cwd"))
    if not conversation.subagent:
        conversation.branch = str(record.get("gitBranch") or conversation.branch)
    if kind == USER:
        _add_user_content(content, origin, conversation)
    else:
        conversation.add_content(kind, content)


def _add_user_content(content: Any, origin: Any, conversation: Conversation) -> None:
    """Add the `content` of a user record, which another agent or the host may have written."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = extract_text(part for part in parts if part["type"] == "text").lstrip()
    if shell_input := _SHELL_INPUT.fullmatch(text):
        conversation.add_turn(QUOTE, f"! {shell_input[1]}")
        return
    origin_kind = origin.get("kind", "human") if isinstance(origin, dict) else "human"
    is_from_user = origin_kind in _HUMAN_ORIGINS and not text.startswith(_PEER_PREFIXES)
    conversation.add_content(
        # A subagent's prompts are all from other agents, and are rendered as its tasks.
        USER if is_from_user or conversation.subagent else QUOTE,
        [
            {**part, "text": _extract_prompt(part["text"])} if part["type"] == "text" else part
            for part in parts
        ],
    )


def _extract_summary(text: str) -> str:
    """Return the summary in `text`, without the instructions before and after it."""
    text = text.partition("\nSummary:")[2] or text.partition("\n\n")[2] or text
    for trailer in _SUMMARY_TRAILERS:
        text = text.partition(trailer)[0]
    return text


def _extract_prompt(text: str) -> str:
    """Return what the user typed to produce the message `text`.

    The result is "" for generated text, and for a built-in command without arguments (/compact).
    """
    if text.startswith("<command-") and (command := _COMMAND_NAME.search(text)):
        arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
        is_skill = text.startswith("<command-message>")
        return f"{command[1]} {arguments}" if arguments or is_skill else ""
    return "" if text.startswith(_GENERATED_PREFIXES) else text
