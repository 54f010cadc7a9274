"""A scripted model server on loopback, for the four streaming protocols that the hosts use."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

type Json = dict[str, Any]


@dataclass
class ToolCall:
    tool: str
    arguments: Json
    namespace: str = ""


type Reply = ToolCall | str
type Script = Callable[[Json], Reply]


def extract_text(value: object) -> str:
    """Join every scalar in the nested JSON `value`, since hosts structure requests differently."""
    if isinstance(value, dict):
        return extract_text(list(value.values()))
    return "\n".join(map(extract_text, value)) if isinstance(value, list) else str(value)


def _generate_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _encode_messages_events(reply: Reply) -> list[Json]:
    if isinstance(reply, ToolCall):
        block = {"type": "tool_use", "id": _generate_id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": _generate_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "mock-model",
    }
    stop_reason = "tool_use" if isinstance(reply, ToolCall) else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _encode_function_call(call: ToolCall) -> Json:
    return {"name": call.tool, "arguments": json.dumps(call.arguments)}


def _encode_responses_events(reply: Reply) -> list[Json]:
    if isinstance(reply, ToolCall):
        item = {
            "type": "function_call",
            "call_id": _generate_id("call"),
            **_encode_function_call(reply),
        }
        item |= {"namespace": reply.namespace} if reply.namespace else {}
    else:
        content = [{"type": "output_text", "text": reply}]
        item = {
            "type": "message",
            "role": "assistant",
            "id": _generate_id("msg"),
            "content": content,
        }
    response = {"id": _generate_id("resp")}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _encode_gemini_events(reply: Reply) -> list[Json]:
    part: Json = {"text": reply}
    if isinstance(reply, ToolCall):
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def _encode_chat_events(reply: Reply) -> list[Json]:
    delta: Json = {"role": "assistant", "content": reply}
    if isinstance(reply, ToolCall):
        call = {
            "index": 0,
            "id": _generate_id("call"),
            "type": "function",
            "function": _encode_function_call(reply),
        }
        delta = {"role": "assistant", "tool_calls": [call]}
    stop_reason = "tool_calls" if isinstance(reply, ToolCall) else "stop"
    choice = {"index": 0, "delta": delta, "finish_reason": stop_reason}
    return [{"id": _generate_id("chat"), "model": "mock-model", "choices": [choice]}]


_ENCODERS_BY_PATH_SUFFIX = {
    "/messages": _encode_messages_events,
    "/responses": _encode_responses_events,
    ":streamGenerateContent": _encode_gemini_events,
    "/chat/completions": _encode_chat_events,
}


class MockModel:
    """Records requests that offer tools and replies with `script`. Others get a fixed title."""

    def __init__(self) -> None:
        self.script: Script = lambda _: "Done."
        self.requests: list[Json] = []

    def generate_reply(self, request: Json) -> Reply:
        if not request.get("tools"):
            return "A title"
        self.requests.append(request)
        return self.script(request)


@contextmanager
def serve_mock_model(port: int) -> Iterator[MockModel]:
    """Serve a `MockModel` on loopback `port` until the context exits."""
    model = MockModel()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            path = self.path.partition("?")[0]
            encode_events = next(
                (
                    encoder
                    for suffix, encoder in _ENCODERS_BY_PATH_SUFFIX.items()
                    if path.endswith(suffix)
                ),
                None,
            )
            if encode_events is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in encode_events(model.generate_reply(json.loads(body))):
                event_line = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{event_line}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Suppress the access log."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
