"""The `author` of a served page, and whose conversations its rules, pins and handoffs reach."""

import json

import pytest

from awiki.markdown.note import Note
from hook_client import HookClient
from servers import server as server
from test_topic_tokens import build_upload, call_for_result


@pytest.fixture
def secrets(server):
    return {name: server.create_token(name, "writer") for name in ("ana", "ben")}


def read_properties(server, path):
    return Note(path, server.vault.read(path)).properties


def test_author_is_the_token_and_cannot_be_forged(server, secrets):
    headers = ("author: ben", "Author: ben", '"author": [ben]', "author: ben\npinned_by: [ben]")
    texts = ["Plain.", *(f"---\n{header}\n---\nText." for header in headers)]
    texts += ["\ufeff---\r\nauthor: ben\r\n---\r\nText.", "---\n{author: ben}\n---\nText."]
    for index, text in enumerate(texts):
        upload = build_upload(f"{index}.md", f"{text}\n\n# Source {index}\n")
        calls = (
            ("save", {"text": text, "title": f"Page {index}"}),
            ("ingest", {"sources": [upload]}),
            ("receive_page", {"text": text, "name": f"moved-{index}.md", "new": "research"}),
        )
        for name, arguments in calls:
            server.call_operation(secrets["ana"], name, **arguments)
    paths = [path for path in server.vault.snapshot() if path.startswith("research/")]
    assert len(paths) >= 3 * (len(texts) - 1)
    for path in paths:
        properties = read_properties(server, path)
        assert properties["author"] == "ana" and not {"Author", "pinned_by"} & set(properties), path


def test_edits_and_renames_keep_the_author(server, secrets):
    saved = call_for_result(server, secrets["ana"], "save", text="One.", title="Plan")
    assert saved["hash"] == call_for_result(server, secrets["ben"], "show", page="Plan")["hash"]
    call_for_result(server, secrets["ben"], "save", text="Two.", page="Plan", append=True)
    call_for_result(server, secrets["ben"], "rename", page="Plan", new="tools/")
    assert read_properties(server, "tools/plan.md")["author"] == "ana"
    server.vault.write("tools/empty.md", "")
    text = "---\nauthor: ana\n---\nText."
    call_for_result(server, secrets["ben"], "save", text=text, page="empty", append=True)
    assert "author" not in read_properties(server, "tools/empty.md")


def test_writer_cannot_put_words_into_a_teammates_rule(server, secrets):
    call_for_result(server, secrets["ana"], "save", text="Notes.", title="Notes")
    call_for_result(server, secrets["ana"], "save", text="See [[notes]].", title="R", type="rule")
    snapshot = server.vault.snapshot()
    for arguments in ({"page": "R"}, {"page": "Notes", "type": "rule"}):
        reply = server.call_operation(secrets["ben"], "save", text="x", append=True, **arguments)
        assert reply[0] == 403 and "ana" in reply[1]
    assert server.vault.snapshot() == snapshot
    call_for_result(server, secrets["ben"], "rename", page="Notes", new="memo")
    assert "[[memo]]" in server.vault.read("research/r.md")


def test_handoffs_with_one_title_stay_separate(server, secrets):
    paths = {
        name: call_for_result(
            server, secret, "handoff", text=f"## State\nBy {name}.", title="Work", project="shop"
        )["path"]
        for name, secret in secrets.items()
    }
    assert paths["ana"] != paths["ben"]
    closed = call_for_result(server, secrets["ben"], "close_handoff", project="shop")["closed"]
    assert closed == [paths["ben"]]


def test_pins_are_personal(server, secrets):
    def list_pins(name):
        (context,) = call_for_result(server, secrets[name], "openings")
        return sorted(page["title"] for page in context["pages"] if page["pinned"])

    call_for_result(server, secrets["ana"], "save", text="Text.", title="Plan")
    server.vault.write("tools/own.md", "---\npinned: true\n---\n# Own\n")
    server.vault.write("tools/all.md", "---\npinned: true\nshared: true\n---\n# All\n")
    call_for_result(server, secrets["ben"], "pin", page="Plan")
    server.run_as_owner("pin", "Plan")
    assert (list_pins("ana"), list_pins("ben")) == (["All"], ["All", "Plan"])
    call_for_result(server, secrets["ana"], "pin", page="Plan")
    call_for_result(server, secrets["ben"], "unpin", page="Plan")
    assert (list_pins("ana"), list_pins("ben")) == (["All", "Plan"], ["All"])
    assert read_properties(server, "research/plan.md")["pinned_by"] == ["(owner)"]


def save_standing_pages(cli, name):
    """Save a rule and a handoff, each with the marker word `NAMEword`, in the project `shop`."""
    text = f"Run the {name}word checks before a terraform apply on the staging cluster."
    cues = ("--command", "terraform apply", "--path", "*.tf", "--error", "state lock is held")
    cli("save", "--title", f"Terraform {name}", "--type=rule", "--project=shop", *cues, stdin=text)
    cli("handoff", "--title", "Terraform", "--project", "shop", stdin=f"## State\n{text}")


def collect_hook_output(cli, directory, session_prefix):
    """Return the text of every kind of hook. Each event starts a conversation of its own."""
    events = (
        lambda client: client.send_event("SessionStart"),
        lambda client: client.send_event("SubagentStart", agent_id="helper"),
        lambda client: client.send_prompt("where were we?"),
        lambda client: client.send_prompt("run terraform apply on the staging cluster"),
        lambda client: client.send_command("terraform apply"),
        lambda client: client.send_edit("main.tf"),
        lambda client: client.send_failure("Error: state lock is held"),
    )
    return [
        send_event(HookClient(cli, directory, session_id=f"{session_prefix}-{index}"))
        for index, send_event in enumerate(events)
    ]


def test_no_hook_injects_a_teammates_rule_or_handoff(server, secrets, cli, tmp_path):
    def create_client(name):
        def run_command(*args, **options):
            return cli(*args, env={"HOME": str(tmp_path / name)}, **options)

        (tmp_path / name).mkdir()
        run_command("vault", "add", "team", server.url, "--token", secrets[name], "--send-prompts")
        return run_command

    clients = {name: create_client(name) for name in secrets} | {"owner": server.run_as_owner}
    for name, client in clients.items():
        save_standing_pages(client, name)
    shared_rule = "---\nshared: true\n---\nEnd commit messages with sharedword."
    clients["ana"]("save", "--title", "Commits", "--type=rule", "--global", stdin=shared_rule)
    for name, client in clients.items():
        # The hook gives up on a server that is slow because it is updating its index.
        assert len(json.loads(client("search", "terraform", "--json").stdout)["results"]) >= 6
        outputs = collect_hook_output(client, tmp_path / "shop", name)
        assert f"{name}word" in outputs[0] and "sharedword" in outputs[0], name
        if name == "owner":
            assert all("ownerword" in text for text in outputs), outputs
        for other_name in clients.keys() - {name}:
            assert f"{other_name}word" not in "".join(outputs), (name, outputs)
    server.run_as_owner("token", "revoke", "ana")
    assert "anaword" not in "".join(collect_hook_output(clients["owner"], tmp_path / "shop", "x"))


def test_author_of_an_unserved_vault_hides_nothing(cli, vault, tmp_path):
    cli("token", "add", "ana")
    vault.write("tools/rule.md", "---\ntype: rule\nauthor: ana\n---\n# Tabs\n\nIndent with tabs.\n")
    assert "Indent with tabs" in HookClient(cli, tmp_path / "shop").send_event("SessionStart")
