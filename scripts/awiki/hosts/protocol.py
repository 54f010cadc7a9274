"""The JSON that hosts send to a hook, and the JSON that each accepts in response.

The event tables are here rather than in the `Host` records so that the prompt hook loads no host
module. tests/test_hooks_install.py checks that the two agree.
"""

from awiki.core import json_codec
from awiki.core.record import Record
from awiki.hosts import tool_calls

PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent", "pre_llm_call", "beforeSubmitPrompt")
START_EVENTS = ("SessionStart", "sessionStart")
SUBAGENT_START_EVENT = "SubagentStart"
# These hosts have no start event whose response reaches the model intact, so the start block is
# sent with the first prompt.
HOSTS_WITHOUT_START_EVENT = ("gemini", "hermes", "opencode", "pi")
# Gemini CLI and Hermes have no event after compaction, which leaves these texts in their history.
GEMINI_COMPACTION_ANSWER = "Got it. Thanks for the additional context!"
HERMES_COMPACTION_PREFIX = "[CONTEXT COMPACTION"
# The sources and the opening tags of the prompts that a host or another agent wrote.
_GENERATED_SOURCES = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")
_GENERATED_PROMPT_PREFIXES = (
    *("<task-notification", "<teammate-message", "<cross-session-message", "<channel "),
    *("<subagent_notification", "<system_notification", "<local-command-", "<bash-stdout"),
)


class HookEvent(Record):
    """`name` is the host's name for the event; `source` is the reason that a session started.

    `sender` is `cursor` or `copilot`, which also run Claude Code's hooks, or "" for other hosts.
    `compaction_id` changes with each compaction, on the hosts that have no event for it.
    `agent_id` is set in a subagent. `is_generated` marks a prompt that no user typed.
    """

    name: str
    source: str
    prompt: str
    session_id: str
    cwd: str
    transcript_path: str
    sender: str
    compaction_id: str
    agent_id: str = ""
    is_generated: bool = False
    tool_call: tool_calls.ToolCall | None = None


def parse_event(data: bytes) -> HookEvent:
    """Parse the hook input `data` of any host. An event without a name is a prompt event."""
    payload = json_codec.decode_json(data)
    fields = {**payload.get("extra", {}), **payload}

    def get_string(*keys: str) -> str:
        return next(
            (value for value in map(fields.get, keys) if value and isinstance(value, str)), ""
        )

    # Copilot's CLI sends no name when a subagent starts.
    default_name = SUBAGENT_START_EVENT if "agentName" in fields else PROMPT_EVENTS[0]
    name = get_string("hook_event_name", "hookEventName") or default_name
    prompt = get_string("prompt", "user_message")
    transcript_path = get_string("transcript_path", "transcriptPath")
    sender = _identify_sender(fields, transcript_path)
    return HookEvent(
        name=name,
        source=get_string("source"),
        prompt=prompt,
        session_id=get_string("session_id", "sessionId", "conversation_id"),
        cwd=get_string("cwd") or next(iter(fields.get("workspace_roots") or ()), ""),
        transcript_path=transcript_path,
        sender=sender,
        compaction_id=_find_compaction_id(name, fields, transcript_path),
        agent_id=get_string("agent_id"),
        is_generated=_is_generated_prompt(prompt, fields.get("source")),
        tool_call=tool_calls.parse_tool_call(name, fields, sender),
    )


def _is_generated_prompt(prompt: str, source: object) -> bool:
    # Qwen Code describes the session that sent a prompt in a mapping.
    return (
        source in _GENERATED_SOURCES
        or isinstance(source, dict)
        or prompt.lstrip().startswith(_GENERATED_PROMPT_PREFIXES)
    )


def _identify_sender(fields: dict[str, object], transcript_path: str) -> str:
    if "cursor_version" in fields:
        return "cursor"
    # Claude Code always sends a transcript path, and no timestamp.
    is_copilot = (
        "hookEventName" in fields
        or ("timestamp" in fields and not transcript_path)
        or "github.copilot-chat" in transcript_path.lower()
        or transcript_path.endswith("events.jsonl")
    )
    return "copilot" if is_copilot else ""


def _find_compaction_id(event_name: str, fields: dict[str, object], transcript_path: str) -> str:
    """Return a value that identifies the latest compaction in Hermes or Gemini CLI, or ""."""
    history = fields.get("conversation_history")
    if event_name == "pre_llm_call" and isinstance(history, list):
        import zlib

        texts = (str(message.get("content")) for message in history if isinstance(message, dict))
        summaries = "".join(text for text in texts if HERMES_COMPACTION_PREFIX in text)
        return summaries and str(zlib.crc32(summaries.encode(errors="replace")))
    if event_name == "BeforeAgent" and transcript_path:
        import mmap

        try:
            with (
                open(transcript_path, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                offset = data.rfind(f'"{GEMINI_COMPACTION_ANSWER}"'.encode())
        except OSError, ValueError:
            return ""
        return str(offset) if offset >= 0 else ""
    return ""


def get_sending_host(event: HookEvent, agent: str | None) -> str:
    """Return the host that sent `event` to a hook that was installed for the host `agent`."""
    return event.sender if event.sender and agent in ("claude", None) else agent or ""


def is_duplicate_event(event: HookEvent, agent: str | None) -> bool:
    """Return whether a host that has its own hook also sent `event` to Claude Code's."""
    if not event.sender or agent != "claude":
        return False
    # The registry would import every host, and tomllib.
    from awiki.hosts import copilot, cursor

    build_host = cursor.build_host if event.sender == "cursor" else copilot.build_host
    return build_host().has_context_hook()


def format_response(event: HookEvent, text: str, agent: str | None) -> str:
    """Return the JSON response to `event` that adds `text` to the context. `agent` has the hook."""
    host_name = get_sending_host(event, agent)
    response: dict[str, object] = {
        "hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}
    }
    if event.sender == "cursor":
        response = {"additional_context": text}
    elif event.name == "pre_llm_call":
        response = {"context": text}
    elif host_name == "copilot":
        # Copilot's CLI reads only the top-level key, and VS Code prefers the nested one. Codex
        # discards a response that has both.
        response["additionalContext"] = text
    return json_codec.encode_json(response, ensure_ascii=True)
