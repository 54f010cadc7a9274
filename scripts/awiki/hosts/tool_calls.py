"""A tool call in a hook's input, in one form for all hosts."""

from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BEFORE_EVENTS = ("PreToolUse", "preToolUse")
FAILURE_EVENTS = ("PostToolUseFailure", "postToolUseFailure")
# Gemini CLI and awiki's plugins send this event. Their hosts take no context before a call.
AFTER_ONLY_EVENT = "AfterTool"
EVENTS = (*BEFORE_EVENTS, *FAILURE_EVENTS, AFTER_ONLY_EVENT, "PostToolUse", "postToolUse")

# The lowercase names of the tools that run a shell command, and parts of those that edit a file.
_SHELL_TOOLS = (
    *("bash", "shell", "powershell", "terminal"),
    *("run_shell_command", "run_in_terminal", "exec_command", "shell_command"),
)
_EDIT_TOOL_PARTS = ("edit", "write", "patch", "replace", "create", "insert")
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "target_file")
_NEW_TEXT_KEYS = (
    *("new_string", "newString", "new_str", "newText", "new_source"),
    *("content", "contents", "file_text", "code"),
)
_PATCH_KEYS = ("command", "input", "patch", "patchText")
_PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_OUTPUT_KEYS = ("llmContent", "text_result_for_llm", "output", "stdout", "stderr", "error")
_EXIT_STATUS_KEYS = ("exit_code", "exitCode")
# Gemini CLI, Qwen Code, Copilot and VS Code report the exit status only in the output.
_EXIT_STATUS_LABELS = ("\nExit Code: ", "completed with exit code ", "Command exited with code ")


class ToolCall(Record):
    """A shell `command`, or an edit that writes `new_text` to `paths`.

    `is_new` is false if an earlier event announced this call. `exit_status` is None before the
    call and where the host does not report it; `output` is empty after a success.
    """

    command: str
    paths: list[str]
    new_text: str
    is_new: bool
    is_finished: bool
    exit_status: int | None
    output: str


def parse_tool_call(event_name: str, fields: dict[str, Any], sender: str) -> ToolCall | None:
    """Return the call that the hook input `fields` describes, or None if it is of no interest.

    `sender` is that of `protocol.HookEvent`. Copilot has a hook only after a call.
    """
    tool_name, arguments = str(fields.get("tool_name")).lower(), fields.get("tool_input")
    if isinstance(arguments, str):
        arguments = {"input": arguments}
    if event_name not in EVENTS or not isinstance(arguments, dict) or fields.get("is_interrupt"):
        return None
    is_new = event_name in (*BEFORE_EVENTS, AFTER_ONLY_EVENT) or sender == "copilot"
    call = ToolCall("", [], "", is_new, event_name not in BEFORE_EVENTS, None, "")
    if tool_name in _SHELL_TOOLS:
        command = arguments.get("command") or arguments.get("cmd") or ""
        call.command = _join_words(command) if isinstance(command, list) else str(command)
        if call.command.lstrip().startswith("apply_patch"):
            # Codex takes a patch as a shell command too.
            _read_edit({"patch": call.command}, call)
    elif any(part in tool_name for part in _EDIT_TOOL_PARTS) and "__" not in tool_name:
        _read_edit(arguments, call)
    if event_name in FAILURE_EVENTS:
        call.exit_status = 1
        call.output = "\n".join(_list_strings(fields, ("error", "error_message")))
    elif call.is_finished and call.command:
        _read_result(fields, call, sender)
    return call if call.command or call.paths or call.output else None


def _join_words(words: list[object]) -> str:
    return " ".join("'{}'".format(str(word).replace("'", "'\\''")) for word in words)


def _list_strings(mapping: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    return [value for value in map(mapping.get, keys) if value and isinstance(value, str)]


def _read_edit(arguments: dict[str, Any], call: ToolCall) -> None:
    nested_edits = arguments.get("edits") or arguments.get("replacements")
    texts = []
    for edit in [arguments, *(nested_edits if isinstance(nested_edits, list) else ())]:
        if isinstance(edit, dict):
            call.paths += _list_strings(edit, _PATH_KEYS)
            texts += _list_strings(edit, _NEW_TEXT_KEYS)
    for patch in _list_strings(arguments, _PATCH_KEYS):
        for line in patch.splitlines():
            if line.startswith(_PATCH_HEADERS):
                call.paths.append(line.partition(":")[2].strip())
            elif line.startswith("+"):
                texts.append(line[1:])
    call.new_text = "\n".join(texts)


def _read_result(fields: dict[str, Any], call: ToolCall, sender: str) -> None:
    """Set the exit status and the output of the command `call`, after its host's ordinary event."""
    result = fields.get("tool_response") or fields.get("tool_result") or fields.get("tool_output")
    if isinstance(result, str) and result.startswith('{"') and sender == "cursor":
        import json

        result = json.loads(result)
    is_structured = isinstance(result, dict)
    result = result if isinstance(result, dict) else {"output": result}
    output = "\n".join(_list_strings(result, _OUTPUT_KEYS))
    statuses = [result[key] for key in _EXIT_STATUS_KEYS if isinstance(result.get(key), int)]
    for label in _EXIT_STATUS_LABELS:
        _, is_found, remainder = output.rpartition(label)
        digits = remainder[: len(remainder) - len(remainder.lstrip("0123456789"))][:4]
        # Claude Code sends a failure as another event, so such text is the command's own.
        if is_found and digits and "stdout" not in result:
            statuses.append(int(digits))
    call.exit_status = statuses[0] if statuses else 0 if is_structured else None
    call.output = "" if call.exit_status == 0 else output
