"""A token with topics: no reply depends on a file outside them."""

import base64
import json
import re
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest

from awiki.api import operations
from awiki.server import authorization
from servers import Server
from servers import server as server
from test_meaning import write_model

# It occurs only in the files outside the token's topics.
MARKER = "zanzibarite"
HIDDEN_PATH = "decisions/merger.md"
VISIBLE_FILES = {
    "research/pooling.md": "# Pooling\n\nThe pool has ten connections. [[merger]], [[timeouts]]\n",
    "research/timeouts.md": "# Timeouts\n\nA connection timeout is five seconds. #database\n",
    "research/typo.md": "# Typo\n\nSee [[Time-outs]] and [[Hidden plan]].\n",
    "tools/rule.md": "---\ntype: rule\nshared: true\n---\n# Lint first\n\nRun the linter.\n",
}
HIDDEN_FILES = {
    HIDDEN_PATH: f"---\ntags: [{MARKER}]\npinned: true\nshared: true\naliases: [Hidden plan]\n---\n"
    f"# Merger\n\nThe {MARKER} pool connection timeout. [[pooling]] [[timeouts]] [[missing]]\n",
    f"decisions/{MARKER}.md": f"---\ntype: rule\nshared: true\n---\n# {MARKER}\n\nPool pool.\n",
    "decisions/broken.md": f"---\na: [{MARKER}\n---\n[[timeouts]]\n",
    "decisions/private.md": f"---\nprivate: true\n---\n{MARKER} [[timeouts]]\n",
    "decisions/declared.md": f"---\ntopic: research\n---\n# Declared\n\n{MARKER} pool\n",
    "decisions/board.canvas": '{"nodes": [{"type": "file", "file": "research/timeouts.md"}]}',
    "decisions/diagram.png": MARKER,
    "extra/notes.md": f"# Notes\n\n{MARKER}\n",
    "research-old/prefix.md": f"# Prefix\n\n{MARKER} pool\n",
    "root.md": f"# Root\n\n{MARKER} pool\n",
}


def build_upload(name, text):
    data = {"$type": "bytes", "base64": base64.b64encode(text.encode()).decode()}
    return {"$type": "sources.fetching.Upload", "data": data, "name": name, "origin": f"/in/{name}"}


HIDDEN_NAMES = (
    *("merger", "Hidden plan", HIDDEN_PATH, "research/../decisions/merger.md", "diagram.png"),
    *("decisions", "extra", "root.md", "index.md", "research/link.md", "report-source"),
    "raw/report-source.md",
)
QUERIES = ("pool connection timeout", "zanzibarit", "zanzibarote pool", "merger", "tag:database")
CALLS = [
    *((name, {}) for name in ("status", "topics", "schema", "usage", "list_pages", "lint")),
    *((name, {}) for name in ("history", "openings", "last_handoff", "suggest_tags", "fix_tags")),
    *(("log", {"last": count}) for count in (1, 50)),
    ("prompt", {"job": "curate"}),
    *((name, {"query": query}) for name in ("search", "passages") for query in QUERIES),
    ("search", {"query": "pool", "scope": "sources"}),
    ("search", {"query": "", "regex": ["zanz.*"]}),
    ("context", {"prompt": "what is the pool connection timeout of the merger?"}),
    *((name, {"topic": "decisions"}) for name in ("list_pages", "fix_tags")),
    *((name, {"name": page}) for name in ("candidates", "find", "raw") for page in HIDDEN_NAMES),
    *((name, {"page": page}) for name in ("show", "graph", "usage") for page in HIDDEN_NAMES),
    *((name, {"page": page}) for name in ("pin", "unpin", "delete") for page in HIDDEN_NAMES),
    *(("lint", {"paths": [page]}) for page in HIDDEN_NAMES),
    *(("reingest", {"name": page}) for page in HIDDEN_NAMES),
    ("graph", {"page": "pooling", "canvas": True}),
    ("link", {"page": "pooling", "target": "merger"}),
    ("link", {"page": "merger", "target": "pooling"}),
    ("link", {"page": "typo", "target": "pooling"}),
    ("find", {"name": "pooling"}),
    *((name, {"page": "pooling"}) for name in ("show", "pin", "unpin")),
    ("lint", {"fix": True}),
    ("suggest_tags", {"write": True}),
    ("save", {"text": "x", "page": HIDDEN_PATH, "append": True}),
    ("save", {"text": "x", "title": "A", "supersedes": "merger"}),
    *(("save", {"text": "x", "title": "B", "topic": topic}) for topic in ("decisions", "extra")),
    ("save", {"text": "The pool connection timeout.", "title": "Merger", "topic": "research"}),
    ("save", {"text": "x", "title": "Typed", "type": "decision"}),
    *(
        ("save", {"text": f"---\nsources: [{source}]\nrender_hash: x\n---\nx", "title": title})
        for title, source in (("Full", "raw/report-source.md"), ("Bare", "report-source"))
    ),
    ("raw", {"name": "Bare"}),
    ("reingest", {"name": "Bare"}),
    ("show", {"page": "raw/report-source.md"}),
    ("ingest", {"sources": [build_upload("report.md", "# Report\n\nPool sizes.\n")]}),
    ("ingest", {"sources": [build_upload("b.md", "# B\n\nText.\n")], "topic": "decisions"}),
    ("raw", {"name": "Report"}),
    ("reingest", {"all": True}),
    *(
        ("rename", {"page": "Typed", "new": new, "dry_run": True})
        for new in ("decisions/", "extra", HIDDEN_PATH, "notes", "raw/report-source.md")
    ),
    *(
        ("receive_page", {"text": "x", "name": "notes.md", "new": new, "dry_run": True})
        for new in ("decisions/", "extra", "extra/", "research/", "raw/report-source.md")
    ),
    ("delete", {"page": "timeouts", "dry_run": True}),
    ("rename", {"page": "timeouts", "new": "tools/deadlines"}),
    ("undo", {}),
    ("delete", {"page": "Typed"}),
    ("handoff", {"text": "## State\nHalf done.", "title": "Pool work", "project": "shop"}),
    ("last_handoff", {"project": "shop"}),
    ("close_handoff", {"project": "shop"}),
    *((name, {}) for name in ("status", "log", "history", "lint", "usage", "openings")),
]
# Ids, hashes, times, and the last digits of scores, in which the weight of a read decays.
VARIABLE_TEXT = r"(?<=\.\d{3})\d+|\b[0-9a-f]{8}\b|\b[0-9a-f]{16}\b|\d{4}-\d\d-\d\d[ T][\d:+.Z-]+"


def add_hidden_files(server):
    for path, text in HIDDEN_FILES.items():
        server.vault.write(path, text)
    (server.vault / "research/link.md").symlink_to(server.vault / HIDDEN_PATH)
    secret = server.create_token("other", "writer")
    upload = build_upload("report.md", f"# Report\n\n{MARKER} pool\n")
    assert server.call_operation(secret, "ingest", sources=[upload], topic="decisions")[0] == 200
    for index in range(12):
        server.call_operation(secret, "save", text="x", title=f"{MARKER}{index}", topic="projects")
    for page in (HIDDEN_PATH, f"decisions/{MARKER}.md"):
        server.call_operation(secret, "show", page=page)
    server.call_operation(secret, "write_index")


def snapshot_other_topics(server):
    snapshot = server.vault.snapshot()
    own_prefixes = ("research/", "tools/", "log.md", "raw/", ".")
    return {path: data for path, data in snapshot.items() if not path.startswith(own_prefixes)}


def collect_replies(directory, *, has_hidden_files):
    directory.mkdir()
    with Server(directory).run_process() as server:
        for path, text in VISIBLE_FILES.items():
            server.vault.write(path, text)
        server.run_as_owner("tag", "add", "database")
        secret = server.create_token("ana", "writer", "--topics", "research,tools")
        server.call_operation(secret, "save", text="First.", title="First")
        if has_hidden_files:
            add_hidden_files(server)
        snapshot = snapshot_other_topics(server)
        replies = [server.call_operation(secret, name, **arguments) for name, arguments in CALLS]
        assert snapshot_other_topics(server) == snapshot
    return [(status, re.sub(VARIABLE_TEXT, "", text)) for status, text in replies]


def test_replies_equal_those_of_a_vault_without_the_other_topics(tmp_path):
    assert {name for name, _ in CALLS} == authorization.TOPIC_OPERATIONS
    replies = collect_replies(tmp_path / "full", has_hidden_files=True)
    expected_replies = collect_replies(tmp_path / "bare", has_hidden_files=False)
    for call, reply, expected_reply in zip(CALLS, replies, expected_replies, strict=True):
        assert reply == expected_reply, call
        assert MARKER not in reply[1].lower() and reply[0] != 500, call
    pairs = zip(CALLS, replies, strict=True)
    succeeded = {name for (name, _), (status, _) in pairs if status == 200}
    assert succeeded == authorization.TOPIC_OPERATIONS


def test_operations_on_the_whole_vault_are_refused(server):
    secret = server.create_token("ana", "writer", "--topics", "research")
    snapshot = server.vault.snapshot()
    for name in operations.OPERATIONS.keys() - authorization.TOPIC_OPERATIONS:
        assert server.call_operation(secret, name)[0] == 403, name
    assert server.vault.snapshot() == snapshot


def test_viewer_shows_no_other_topic(server):
    for path, text in VISIBLE_FILES.items():
        server.vault.write(path, text)
    server.vault.write("research/embed.md", "![[merger]] ![[diagram.png]] [[Hidden plan]]\n")
    add_hidden_files(server)
    secret = server.create_token("ana", "writer", "--topics", "research")
    opener = request.build_opener(request.ProxyHandler({}), request.HTTPCookieProcessor())
    opener.open(f"{server.url}/login", urlencode({"token": secret}).encode()).close()
    page_paths = ("/page/research/embed.md", "/page/research/timeouts.md")
    for path in ("/", "/search?q=pool", "/search", "/review", "/recall", "/graph", *page_paths):
        with opener.open(server.url + path) as response:
            html = response.read().decode()
        assert MARKER not in html and "decisions" not in html, path
        assert "five seconds" in html or "timeouts" not in path
    for path in (f"/page/{HIDDEN_PATH}", "/file/decisions/diagram.png"):
        with pytest.raises(HTTPError, match="404") as error:
            opener.open(server.url + path)
        error.value.close()


def call_for_result(server, secret, operation_name, /, **arguments):
    status, text = server.call_operation(secret, operation_name, **arguments)
    assert status == 200, text
    return json.loads(text)["result"]


def test_scope_follows_moves_sources_and_privacy(server):
    secret = server.create_token("ana", "writer", "--topics", "Research")
    other_secret = server.create_token("ben", "writer")

    def search_paths(scope):
        hits = call_for_result(server, secret, "search", query="pooling", scope=scope)
        return [hit["path"] for hit in hits]

    upload = build_upload("report.md", "# Report\n\nPooling.\n")
    call_for_result(server, other_secret, "ingest", sources=[upload], topic="decisions")
    assert search_paths("all") == []
    (server.vault / "decisions/report.md").rename(server.vault / "research/report.md")
    assert search_paths("notes") == ["research/report.md"]
    assert search_paths("sources") == ["raw/report-source.md"]
    assert "Pooling" in call_for_result(server, secret, "show", page="report-source")["text"]
    server.vault.write("tools/x.md", "---\nprivate: true\nsources: [raw/report-source.md]\n---\n")
    assert search_paths("sources") == []
    assert server.call_operation(secret, "show", page="raw/report-source.md")[0] == 404
    (server.vault / "research/report.md").rename(server.vault / "tools/report.md")
    assert search_paths("all") == []


def test_ingested_source_can_be_updated(server):
    secret = server.create_token("ana", "writer", "--topics", "research")
    for text, action in (("One.", "created"), ("One.", "unchanged"), ("Two.", "updated")):
        upload = build_upload("report.md", f"# Report\n\n{text}\n")
        batch = call_for_result(server, secret, "ingest", sources=[upload], update=True)
        assert batch["results"][0]["action"] == action, batch
    assert "Two." in server.vault.read("research/report.md")


def test_topics_of_an_adopted_vault(server):
    (server.vault / "wiki.yaml").unlink()
    server.vault.write("Recipes/soup.md", "# Soup\n\nLentils.\n")
    server.vault.write("Diary/monday.md", f"# Monday\n\nLentils, {MARKER}.\n")
    secret = server.create_token("ana", "writer", "--topics", "Recipes")
    saved = call_for_result(server, secret, "save", text="Lentils.", title="Stew")
    paths = {hit["path"] for hit in call_for_result(server, secret, "search", query="lentils")}
    assert paths == {"Recipes/soup.md", saved["path"]}


@pytest.mark.parametrize(
    "options",
    [("--topics", value) for value in ("", " , ", "raw", "..", "a/../b", ".obsidian", "/")]
    + [("--topics", "research", "--role", "admin")],
)
def test_invalid_topics_create_no_token(cli, options):
    cli("token", "add", "ana", *options, status=2)
    assert cli.json("token", "list") == {"tokens": []}


def test_token_list_shows_topics(cli):
    assert cli.json("token", "add", "ana", "--topics", "a, b c/")["topics"] == ["a", "b c"]
    assert cli("token", "list").stdout.endswith("  a,b c\n")


def test_search_by_meaning_finds_only_the_token_topics(server, tmp_path):
    write_model(tmp_path / "model")
    server.vault.write("research/journal.md", "# Journal\n\nThe car broke down.\n")
    server.vault.write("decisions/fleet.md", f"# Car\n\nThe {MARKER} car is an automobile.\n")
    server.run_as_owner("config", "set", "search.embedding_model", tmp_path / "model")
    server.run_as_owner("index", "--vectors")
    limited_secret = server.create_token("ana", "reader", "--topics", "research")
    full_secret = server.create_token("bo", "reader")
    assert MARKER in server.call_operation(full_secret, "search", query="vehicle")[1]
    for name in ("search", "passages"):
        reply = server.call_operation(limited_secret, name, query="vehicle")[1]
        assert "research/journal.md" in reply and "decisions" not in reply and MARKER not in reply
    reply = server.call_operation(limited_secret, "context", prompt="which vehicle broke down?")[1]
    assert "research/journal.md" in reply and MARKER not in reply
