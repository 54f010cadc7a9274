"""The data exports of ChatGPT and Claude.ai, whose JSON files are told apart by their records."""

import json
import re
from collections.abc import Callable, Iterator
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
from awiki.conversations.reports import format_error
from awiki.core import dates, files
from awiki.core.errors import FormatError
from awiki.importers import json_stream
from awiki.importers.file_tree import READ_ERRORS, TreeFile
from awiki.importers.records import Chat, Damage, Item, Store
from awiki.markdown import escape

type _Json = dict[str, Any]

_CHATGPT, _CLAUDE = "chatgpt", "claude-ai"
_TITLES = {_CHATGPT: "ChatGPT export", _CLAUDE: "Claude.ai export"}
_MAX_PROBED_RECORDS = 20
_MEMORY_KEYS = frozenset(("conversations_memory", "project_memories"))
_EXPORT_FILE = re.compile(r"(?i)(?:conversations[^/]*|(?:projects|memories)(?:/[^/]+)?)\.json$")
# ChatGPT delimits citations and widgets with private-use characters.
_CHATGPT_MARKUP = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203-\ue206]")
_CHATGPT_ENTITY = re.compile('entity\ue202\\["[^"]*", ?"([^"]*)"')
_RECORD_ERRORS = (*host_storage.MALFORMED_RECORD_ERRORS, RecursionError)


def is_export_file(file: TreeFile) -> bool:
    """Return whether `file` is named like the conversations, projects or memories of an export."""
    return bool(_EXPORT_FILE.search(file.path))


def find_stores(path: str, export_files: list[TreeFile]) -> list[Store]:
    """Return a store at `path` for each product that wrote any of `export_files`."""
    files_by_format: dict[str, list[TreeFile]] = {}
    unknown_files = []
    for file in sorted(export_files, key=lambda file: file.path):
        if export_format := _detect_format(file):
            files_by_format.setdefault(export_format, []).append(file)
        else:
            unknown_files.append(file)
    # An unrecognized shard is read with the others, so that its damage is reported.
    next(iter(files_by_format.values()), []).extend(unknown_files)
    return [_build_store(path, *entry) for entry in files_by_format.items()]


def _build_store(path: str, export_format: str, export_files: list[TreeFile]) -> Store:
    def read_items() -> Iterator[Item]:
        for file in export_files:
            try:
                yield from _read_file(file)
            except READ_ERRORS as error:
                yield Damage(file.path, format_error(error))

    return Store(export_format, _TITLES[export_format], path, read_items)


def _get_reader(record: object) -> tuple[str, Callable[[_Json, Conversation], None]] | None:
    """Return the format of `record` and the function that reads it, or None for another value."""
    keys = record.keys() if isinstance(record, dict) else ()
    return next((reader for key, reader in _READERS_BY_KEY.items() if key in keys), None)


def _is_record(value: object) -> bool:
    return _get_reader(value) is not None


def _detect_format(file: TreeFile) -> str:
    try:
        if file.read_prefix(256).strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] not in (b"[", b"{"):
            return ""
        with file.open_stream() as stream:
            records = json_stream.iter_elements(stream, _is_record)
            for _, record in zip(range(_MAX_PROBED_RECORDS), records, strict=False):
                if reader := _get_reader(record):
                    return reader[0]
    except READ_ERRORS:
        return ""
    return ""


def _read_file(file: TreeFile) -> Iterator[Item]:
    with file.open_stream() as stream:
        for number, record in enumerate(json_stream.iter_elements(stream, _is_record), 1):
            location = f"{file.path}, record {number}"
            if isinstance(record, FormatError):
                yield Damage(location, str(record))
            elif not (reader := _get_reader(record)):
                yield Damage(location, "the record has neither `mapping` nor `chat_messages`")
            else:
                conversation = Conversation(reader[0], _get_record_id(record))
                conversation.time = dates.format_utc_milliseconds(file.modified_time)
                try:
                    reader[1](record, conversation)
                except _RECORD_ERRORS:
                    yield Damage(location, "the record has an unexpected structure")
                else:
                    yield Chat(conversation)


def _get_record_id(record: _Json) -> str:
    """Return the id of `record`, or else a digest of what stays when the conversation continues."""
    if record_id := next(filter(None, map(record.get, ("conversation_id", "uuid", "id"))), None):
        return str(record_id)
    if _MEMORY_KEYS & record.keys():
        # Memories are rewritten, not continued, so each version is a conversation of its own.
        texts = json.dumps([record.get(key) for key in sorted(_MEMORY_KEYS)], sort_keys=True)
        return f"memories-{files.compute_sha256(texts.encode())[:16]}"
    messages = record.get("mapping") or record.get("chat_messages")
    first_messages = list(messages)[:2] if isinstance(messages, dict | list) else None
    identity = [*map(record.get, ("title", "name", "create_time", "created_at")), first_messages]
    return files.compute_sha256(json.dumps(identity).encode())[:32]


def _set_time(conversation: Conversation, timestamp: object) -> None:
    """Set the time of the next turns from ISO text or epoch seconds. Other values are ignored."""
    if isinstance(timestamp, int | float) and 0 < timestamp < 1e11:
        timestamp = dates.format_utc_milliseconds(timestamp)
    conversation.set_time(timestamp)


def _list_visible_nodes(mapping: _Json, current_id: object) -> list[_Json]:
    """Return the nodes from the root to `current_id`, or to the newest leaf if that is unknown."""
    nodes = {node_id: node for node_id, node in mapping.items() if isinstance(node, dict)}
    if current_id not in nodes:
        parent_ids = {node.get("parent") for node in nodes.values()}
        current_id = max(
            (node_id for node_id in reversed(nodes) if node_id not in parent_ids),
            key=lambda node_id: (nodes[node_id].get("message") or {}).get("create_time") or 0,
            default=None,
        )
    branch = []
    # Removing each visited node ends the loop on a cycle of parents.
    while isinstance(current_id, str) and (node := nodes.pop(current_id, None)):
        branch.append(node)
        current_id = node.get("parent")
    return branch[::-1]


def _read_chatgpt_record(record: _Json, conversation: Conversation) -> None:
    conversation.title = str(record.get("title") or "")
    _set_time(conversation, record.get("create_time") or record.get("update_time"))
    for node in _list_visible_nodes(record["mapping"], record.get("current_node")):
        if message := node.get("message"):
            host_storage.dispatch_record(
                conversation, lambda item: _add_chatgpt_message(item, conversation), message
            )


def _replace_chatgpt_markup(match: re.Match[str]) -> str:
    entity = _CHATGPT_ENTITY.match(match[1] or "")
    return entity[1] if entity else ""


def _add_chatgpt_message(message: _Json, conversation: Conversation) -> None:
    role, content = message["author"]["role"], message.get("content") or {}
    if role == "system" or (message.get("metadata") or {}).get(
        "is_visually_hidden_from_conversation"
    ):
        return
    _set_time(conversation, message.get("create_time"))
    for thought in content.get("thoughts") or ():
        conversation.add_turn(THINKING, thought.get("content") or "")
    text = extract_text(filter(None, content.get("parts") or ())) or content.get("text") or ""
    text = _CHATGPT_MARKUP.sub(_replace_chatgpt_markup, text)
    recipient = message.get("recipient") or "all"
    if role == "tool":
        conversation.add_tool_result(text)
    elif role != "user" and recipient != "all" and not recipient.startswith(("bio", "canmore")):
        conversation.add_tool_call(recipient, text)
    else:
        # Saved memories (`bio`) and canvas documents (`canmore`) are kept in full, as answers are.
        is_code = text and (
            content.get("content_type") == "code" or recipient.startswith("canmore")
        )
        text = escape.format_code_block(text) if is_code else text
        conversation.add_turn(USER if role == "user" else ASSISTANT, text)


def _read_claude_record(record: _Json, conversation: Conversation) -> None:
    conversation.title = str(record.get("name") or "")
    _set_time(conversation, record.get("created_at"))
    if not isinstance(record["chat_messages"], list):
        raise TypeError("chat_messages is not a list")
    for message in record["chat_messages"]:
        host_storage.dispatch_record(
            conversation, lambda item: _add_claude_message(item, conversation), message
        )


def _add_claude_message(message: _Json, conversation: Conversation) -> None:
    kind = USER if message["sender"] == "human" else ASSISTANT
    _set_time(conversation, message.get("created_at"))
    parts = []
    for part in message.get("content") or ():
        arguments = part.get("input") if part.get("type") == "tool_use" else None
        # An artifact or a created file is the answer, so it is kept in full.
        if isinstance(arguments, dict) and (
            document := arguments.get("content") or arguments.get("file_text")
        ):
            parts.append({"type": "text", "text": escape.format_code_block(str(document))})
        elif part.get("type") in ("tool_use", "tool_result") or part.get(part.get("type")):
            parts.append(part)
    conversation.add_content(kind, parts)
    if not any(part["type"] == "text" for part in parts):
        conversation.add_turn(kind, message.get("text") or "")
    for attachment in message.get("attachments") or ():
        if text := attachment.get("extracted_content"):
            conversation.add_turn(QUOTE, f"{attachment.get('file_name') or 'Attachment'}\n\n{text}")


def _read_claude_project(record: _Json, conversation: Conversation) -> None:
    """Read a project's instructions and documents, which are as private as its conversations."""
    conversation.title = f"Project: {record.get('name') or 'untitled'}"
    _set_time(conversation, record.get("created_at"))
    for key in ("description", "prompt_template"):
        conversation.add_turn(USER, record.get(key) or "")
    for document in record.get("docs") or ():
        conversation.add_turn(QUOTE, f"{document.get('filename')}\n\n{document.get('content')}")


def _read_claude_memories(record: _Json, conversation: Conversation) -> None:
    """Read what the model remembers of the user and of each project, which is private too."""
    conversation.title = "Claude.ai memories"
    memories = record.get("project_memories") or ()
    project_texts = memories.values() if isinstance(memories, dict) else memories
    for text in (record.get("conversations_memory"), *project_texts):
        conversation.add_turn(ASSISTANT, extract_text(text))


_READERS_BY_KEY = {
    "mapping": (_CHATGPT, _read_chatgpt_record),
    "chat_messages": (_CLAUDE, _read_claude_record),
    "prompt_template": (_CLAUDE, _read_claude_project),
    **dict.fromkeys(_MEMORY_KEYS, (_CLAUDE, _read_claude_memories)),
}
