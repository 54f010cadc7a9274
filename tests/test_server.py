"""The server's authorization, request validation and privacy, and the client's error handling."""

# ruff: noqa: F811

import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from awiki import Wiki
from awiki.api import operations
from awiki.core import app_directories, files
from awiki.core.errors import AwikiError
from awiki.server import argument_types, authorization
from conversations import Chat, list_summary_pages
from servers import (
    registered_server,  # noqa: F401
    server,  # noqa: F401
)
from windows_support import has_mode

ROLES = ("reader", "writer", "admin")
# This duplicates the table of operations, so that serving one or changing its role fails a test.
OPERATIONS_BY_ROLE = {
    "reader": """candidates context find graph last_handoff lint list_pages log openings passages
        prompt raw read_source schema search show status suggest_tags topics usage""",
    "writer": """add_tag capture close_handoff curate delete fix_tags handoff history ingest
        ingest_conversation link mark_distilled pin receive_page reingest rename save undo unpin
        write_index""",
    "admin": "add_type decay doctor write_prompt write_schema",
}
PRIVILEGED_CALLS = [
    ("lint", {"fix": True}, "writer"),
    ("graph", {"page": "x", "canvas": True}, "writer"),
    ("suggest_tags", {"write": True}, "writer"),
    ("delete", {"page": "x", "purge": True}, "admin"),
    ("lint", {"refetch": True}, None),
    ("doctor", {"fix": True}, None),
    ("search", {"query": "x", "mode": "semantic"}, None),
]
SAMPLE_VALUES = {"str": "x", "list[str]": ["x"], "Upload | list[Upload]": []}


def build_required_arguments(name):
    return {
        parameter_name: SAMPLE_VALUES[argument_types.format_type(parameter.annotation)]
        for parameter_name, parameter in authorization.get_parameters(name).items()
        if parameter.is_required
    }


def test_each_operation_requires_its_role(server):
    roles = {name: role for role, names in OPERATIONS_BY_ROLE.items() for name in names.split()}
    cases = [(name, build_required_arguments(name), role) for name, role in roles.items()]
    cases += [(name, {}, None) for name in operations.OPERATIONS.keys() - roles.keys()]
    for rank, role in enumerate(ROLES):
        token, snapshot = server.create_token(role, role), server.vault.snapshot()
        for name, arguments, required_role in cases + PRIVILEGED_CALLS:
            status, text = server.call_operation(token, name, **arguments)
            is_allowed = required_role in ROLES[: rank + 1]
            assert status in ((200, 400, 404, 409, 422) if is_allowed else (403,)), (
                role,
                name,
                text,
            )
        assert (server.vault.snapshot() == snapshot) == (role == "reader")
    for path in (*(f"/v1/{name}" for name in operations.OPERATIONS), "/mcp", "/"):
        assert (
            server.post_request("", path, {})[0] == server.post_request("wrong", path, {})[0] == 401
        )


def test_every_served_parameter_has_checkable_type():
    values = ["x", 1, True, []]
    for name in " ".join(OPERATIONS_BY_ROLE.values()).split():
        for parameter_name, (annotation, _) in authorization.get_parameters(name).items():
            is_accepted = any(argument_types.matches_type(value, annotation) for value in values)
            assert parameter_name == "progress" or is_accepted, (name, parameter_name)


def test_token_is_hashed_logged_and_revocable(cli, registered_server):
    settings_path = registered_server.home / ".config/agent-wiki/server.yaml"
    assert registered_server.secret not in settings_path.read_text() and has_mode(
        settings_path, 0o600
    )
    assert registered_server.run_as_owner("token", "list").stdout.startswith("ana  writer")
    assert (
        "there is a token ana"
        in registered_server.run_as_owner("token", "add", "ana", status=1).stderr
    )
    registered_server.run_as_owner("token", "add", "a`b", status=2)
    cli("save", "--title", "Note", stdin="Text")
    assert "save: `research/note.md` (by ana)" in registered_server.vault.read("log.md")
    assert "needs the role admin" in cli("doctor", status=1).stderr
    assert "machine that serves it" in cli("traces", status=1).stderr
    registered_server.run_as_owner("token", "revoke", "ana")
    assert "refused the token" in cli("search", "text", status=1).stderr
    assert (
        "refused"
        in cli("vault", "add", "other", f"{registered_server.url}/x", "--token=t", status=1).stderr
    )


def test_undo_reverts_only_operations_of_same_token(cli, registered_server):
    cli("save", "--title", "Mine", stdin="Text")
    registered_server.call_operation(
        registered_server.create_token("ben", "writer"), "save", title="His", text="Text"
    )
    (registered_server.vault / "diary").mkdir()
    registered_server.run_as_owner("config", "set", "private_folders", "diary")
    cli("undo")
    assert [path.name for path in (registered_server.vault / "research").glob("*.md")] == ["his.md"]
    assert "nothing to undo" in cli("undo", status=1).stderr
    assert "diary" in registered_server.vault.read("wiki.yaml")


def test_undo_selects_latest_operation_across_time_zones(cli, registered_server, home):
    western_zone = {"TZ": "WEST+23"}
    cli("init", home / "wiki", "--name", "own", "--topics", "notes", env=western_zone)
    cli("save", "--title", "Theirs", stdin="Text", env=western_zone)
    # Journal timestamps have a resolution of one second.
    time.sleep(1)
    cli("save", "--title", "Mine", "--topic", "notes", stdin="Text", env=western_zone)
    assert "own:notes/mine.md" in cli("undo", env=western_zone).stdout
    assert (registered_server.vault / "research/theirs.md").exists()


def test_invalid_requests_are_rejected_without_changes(server, tmp_path):
    token, snapshot = server.create_token("ana", "writer"), server.vault.snapshot()
    (outside := tmp_path / "outside.md").write_text("Not for the vault")
    located = {"$type": "sources.fetching.Located", "source": str(outside)}
    upload = {"$type": "sources.fetching.Upload", "data": "not bytes"}
    for name, body in [
        ("ingest", {"sources": [str(outside)]}),
        ("ingest", {"sources": server.url}),
        ("ingest", {"sources": [located]}),
        ("ingest", {"sources": [upload]}),
        ("show", {"page": str(outside)}),
        ("show", {"page": "[[../outside.md]]"}),
        ("lint", {"paths": ["~/"]}),
        ("show", {}),
        ("search", {"query": 5}),
        ("search", {"query": "x", "limit": 10**30}),
        ("search", {"query": "x", "regex": "x"}),
        ("search", {"query": "x", "vault": "/"}),
        ("search", b"[" * 100_000),
        ("search", b"[]"),
    ]:
        assert server.post_request(token, f"/v1/{name}", body)[0] == 400, body
    assert server.call_operation(token, "nothing")[0] == 404
    assert server.call_operation(token, "search", query="x" * (2 << 20))[0] == 413
    assert server.vault.snapshot() == snapshot
    server.vault.write("research/long.md", "a" * 60 + "!")
    assert "simplify it" in server.call_operation(token, "search", query="", regex=["(a+)+$"])[1]
    assert server.call_operation(token, "status")[0] == 200


def test_replies_omit_conversations_settings_and_server_paths(server, tmp_path):
    token, directory = server.create_token("root", "admin"), server.vault
    chat = Chat(server.home).add_exchange(
        "Why does the zeppelin leak?", "Its valve froze. [[nowhere]]"
    )
    server.run_as_owner("sync")
    server.run_as_owner(
        "capture", "--user", "Is the zeppelin safe?", "--assistant", "The valve froze."
    )
    (source := tmp_path / "manual.md").write_text("# Manual\n\nHow to fly.")
    server.run_as_owner("ingest", source)
    (private_source := tmp_path / "valve.md").write_text(
        "---\nprivate: true\n---\n# Patent\n\nText."
    )
    server.run_as_owner("ingest", private_source)
    [page] = list_summary_pages(directory)
    directory.write(page, directory.read(page) + "\n[[manual]] [[zeppelin plans]]\n")
    directory.write(".obsidian/app.json", '{"valve": 1}')
    for command in (["show", page], ["show", "manual"], ["pin", page], ["index"]):
        server.run_as_owner(*command)
    replies = [
        server.call_operation(token, name, **build_required_arguments(name))
        for name in [
            "log",
            "status",
            "history",
            "list_pages",
            "lint",
            "usage",
            "openings",
            "doctor",
            "curate",
        ]
    ]
    replies += [
        server.call_operation(token, name, page="manual") for name in ("graph", "usage", "show")
    ]
    replies += [
        server.call_operation(token, name, query="zeppelin valve")
        for name in ("search", "passages")
    ]
    replies += [
        server.call_operation(
            token, "context", prompt="Why does the zeppelin leak, and its valve?"
        ),
        server.call_operation(token, "search", query="", regex=["."], full=True),
        server.call_operation(token, "lint", dry_run=True),
        server.call_operation(token, "rename", page="manual", new="handbook"),
        server.call_operation(token, "delete", page="handbook", dry_run=True),
        server.call_operation(token, "write_index"),
        server.call_operation(token, "show", page="index.md"),
    ]
    assert {status for status, _ in replies} == {200}
    for path in (
        page,
        chat.raw,
        "wiki.yaml",
        "log.md",
        ".obsidian/app.json",
        "raw/manual-source.meta.yaml",
    ):
        assert (directory / path).exists()
        for name in ("show", "read_source"):
            assert server.call_operation(token, name, page=path)[0] != 200, path
    for _, text in replies:
        # `source_file` is part of the page's text, so it may contain a path on the server.
        text = text.replace(f'source_file: \\"{source}', "")
        assert not any(word in text.lower() for word in ("zeppelin", "valve")), text
        assert str(tmp_path) not in text
    with (server.home / ".config/agent-wiki/server.yaml").open("a") as settings:
        settings.write("serve_conversations: true\n")
    assert page in server.call_operation(token, "search", query="zeppelin")[1]
    assert server.call_operation(token, "show", page="wiki.yaml")[0] != 200


def test_served_purge_also_clears_owner_index(server):
    server.vault.write("research/plan.md", "The xylophone plan.")
    server.run_as_owner("search", "plan")
    assert (
        server.call_operation(
            server.create_token("root", "admin"), "delete", page="plan", purge=True
        )[0]
        == 200
    )
    stored_files = (path for path in server.home.rglob("*") if path.is_file())
    assert not [path for path in stored_files if b"xylophone" in path.read_bytes()]


def test_conversations_are_sent_only_with_send_conversations(cli, registered_server, home):
    Chat(home).add_exchange()
    assert "--send-conversations" in cli("sync", status=1).stderr
    with pytest.raises(AwikiError, match="--send-conversations"):
        Wiki().capture("Question", "Answer")
    cli("sync", "--detach")
    assert list_summary_pages(registered_server.vault) == [] and not list(home.rglob("*.log"))
    cli("init", home / "wiki", "--name", "own")
    cli("vault", "default", "own")
    cli("vault", "add", "remote", registered_server.url, "--send-conversations")
    cli("sync", "--detach")
    for _ in range(600):
        if list_summary_pages(registered_server.vault):
            break
        time.sleep(0.05)
    assert len(list_summary_pages(registered_server.vault)) == 1


def test_agent_can_be_bound_to_remote_vault(cli, registered_server, home):
    Chat(home).add_exchange()
    cli("init", home / "wiki", "--name", "own")
    cli("vault", "default", "own")
    cli("vault", "add", "remote", registered_server.url, "--send-conversations")
    for command in ("hook", "mcp"):
        cli(command, "install", "--agent", "claude", "--vault", "remote")
    assert (
        json.loads((home / ".claude.json").read_text())["mcpServers"]["awiki"]["args"][-1]
        == "remote"
    )
    assert [len(cli.json("sync", "--vault", name)["filed"]) for name in ("own", "remote")] == [0, 1]


def test_busy_vault_returns_503_and_client_retries(registered_server):
    key = app_directories.hash_path(os.path.realpath(registered_server.vault.root))
    lock = registered_server.home / ".local/state/awiki/vaults" / key / "write.lock"
    with ThreadPoolExecutor() as pool:
        with files.FileLock(str(lock), 5):
            pending_save = pool.submit(Wiki().save, "Text", title="Retried")
            for _ in range(2):
                assert (
                    registered_server.call_operation(
                        registered_server.secret, "save", title="Rejected", text="Text"
                    )[0]
                    == 503
                )
            assert (
                registered_server.call_operation(registered_server.secret, "search", query="text")[
                    0
                ]
                == 200
            )
        assert pending_save.result().action == "created"


@contextmanager
def run_stub_server(status, body=b"", **headers):
    """Run a server that always sends the same reply. Yield its URL and the requested paths."""
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            requested_paths.append(self.path)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}", requested_paths
        http_server.shutdown()


def test_client_does_not_follow_redirect(cli):
    with (
        run_stub_server(200) as (target_url, requested_paths),
        run_stub_server(307, Location=target_url) as (url, _),
    ):
        assert "redirects to" in cli("init", "--remote", url, "--token", "t", status=1).stderr
    assert requested_paths == []


@pytest.mark.parametrize("name", ["system.Lock", "os.PathLike", "__main__.X", "vault.vault.Vault"])
def test_client_rejects_unregistered_type_in_reply(cli, name):
    body = json.dumps({"result": {"$type": name}, "notices": []}).encode()
    with run_stub_server(200, body) as (url, _):
        assert "is unknown" in cli("init", "--remote", url, "--token", "t", status=1).stderr


def test_hook_skips_unresponsive_server_during_cooldown(cli, vault, home):
    vault.write("research/pool.md", "# Pool\n\nWe cap the Postgres connection pool at twenty.")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (home / ".config/agent-wiki/config.yaml").open("a") as config:
            config.write(f"vaults:\n  team: {{url: '{url}', token: t, send_prompts: true}}\n")

        def get_context():
            return Wiki().context("Why cap the Postgres connection pool?", patient=False)

        with pytest.warns(match="did not answer"):
            assert [hit.path for hit in get_context()] == ["my-wiki:research/pool.md"]
        listener.accept()[0].close()
        assert len(get_context()) == 1
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_serve_prints_systemd_unit_and_reports_port_in_use(cli, vault):
    unit = cli("serve", "--print-unit", "--port", "9000").stdout
    assert '"serve" "--port=9000"\n' in unit and 'ExecStart="/' in unit
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "cannot listen" in cli("serve", "--port", listener.getsockname()[1], status=1).stderr
