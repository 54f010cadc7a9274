"""A scripted OpenAI-compatible server on loopback, and the fixtures that use it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from awiki.vault import config_editor

FINDING = "Ledger totals are rounded half to even, because rounding half up overstated the tax."
SUMMARY = {
    "context": "The user wanted the ledger's totals fixed.",
    "decisions": ["Round half to even."],
    "key_exchanges": [],
    "open_threads": ["Refunds are untested."],
}
PAGE = {
    "title": "Rounding of ledger totals",
    "type": "decision",
    "sections": [{"heading": "Decision", "text": FINDING}],
}


def get_reply_properties(request):
    """Return the properties of the reply schema in `request`."""
    return request["response_format"]["json_schema"]["schema"]["properties"]


def build_valid_reply(request):
    """Return a valid reply for the job that sent `request`."""
    fields = get_reply_properties(request)
    if "context" in fields:
        return SUMMARY
    if "pages" in fields:
        return {"pages": [PAGE]}
    if "related" in fields:
        return {"related": fields["related"]["items"]["enum"][:1]}
    if "gaps" in fields:
        return {"gaps": ["No log mentions the rounding."], "suggestions": []}
    return {"sections": [{"heading": "Purpose", "text": "It adds up invoices."}]}


class CompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "headers": dict(self.headers)})
        response = self.server.script(request)
        if response is None:
            self.server.stop_event.wait()
            return
        if not isinstance(response, tuple):
            content = response if isinstance(response, str) else json.dumps(response)
            response = 200, json.dumps({"choices": [{"message": {"content": content}}]}), {}
        self.send_response(response[0])
        for header in response[2].items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(response[1].encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`script(request)` returns reply text or data, (status, body, headers), or None to hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), CompletionHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = build_valid_reply
        self.requests = []
        self.stop_event = threading.Event()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


def configure_model(**settings):
    """Set `model.KEY` for each of `settings`."""
    for key, value in settings.items():
        config_editor.write_setting(f"model.{key}", str(value))


@pytest.fixture
def model(vault):
    """A running ModelServer, configured as the model backend."""
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        configure_model(backend="local-openai", base_url=server.url)
        yield server
        server.stop_event.set()
        server.shutdown()


def store_conversation(cli, vault, name="one", text="Why are the ledger totals a cent out?"):
    """Store a conversation through `incoming/`, and return its entry in sync's result."""
    frontmatter = (
        f"---\ntype: conversation\nagent: bot\nsession_id: {name}\ntitle: Talk {name}\n---\n"
    )
    vault.write(
        f"incoming/{name}.md", f"{frontmatter}\n## user\n\n{text}\n\n## assistant\n\nRounding.\n"
    )
    return cli.json("sync")["filed"][0]
