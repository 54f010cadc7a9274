"""The `follow` command, against a mock X API server."""

import json
import shutil
import threading
import time

import pytest

from awiki.markdown.note import Note
from x_server import TOKEN, USER_ID, XApiServer

THREAD = "threads/ledger/ledger-2026-03-01-10.md"


@pytest.fixture
def x_server(cli, vault, monkeypatch):
    """The mock server, with the default vault configured to follow @ledger on it."""
    with XApiServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("X_BEARER_TOKEN", TOKEN)
        cli("config", "set", "follow.api_url", server.url)
        cli("follow", "add", "@Ledger")
        yield server
        server.shutdown()


def run_update(cli, *args, **options):
    return cli.json("follow", "update", *args, **options)["results"][0]


def test_threads_contain_only_originals_self_replies_and_quotes(cli, vault, x_server):
    x_server.add_post(10, "Rounding matters &amp; here is why")
    x_server.add_post(11, "You are wrong", thread=5, reply_to="7")
    x_server.add_post(12, "RT borrowed words", referenced_tweets=[{"type": "retweeted", "id": "6"}])
    link = {"url": "https://t.co/a1", "expanded_url": "https://example.org/half"}
    long_post = {"text": "Cut short, but whole here https://t.co/a1", "entities": {"urls": [link]}}
    x_server.add_post(13, "Cut sh…", thread=10, reply_to=USER_ID, note_tweet=long_post)
    x_server.add_post(14, "Agreed", referenced_tweets=[{"type": "quoted", "id": "8"}])
    x_server.includes = {
        "tweets": [{"id": "8", "text": "Money is\nnot a float", "author_id": "7"}],
        "users": [{"id": "7", "username": "bank"}],
    }
    result = run_update(cli)
    assert result["changed"] == ["10", "13", "14"]
    thread, quote = map(vault.read, result["pages"])
    assert thread.index("matters & here is why\n") < thread.index("here https://example.org/half")
    assert "@bank" in quote and "> Money is not a float" in quote
    assert "wrong" not in thread + quote and "borrowed" not in thread + quote
    assert cli.json("follow", "list")["accounts"][0]["threads"] == 2


def test_update_appends_only_new_posts_to_edited_and_renamed_note(cli, vault, x_server, home):
    x_server.add_post(10, "First")
    run_update(cli)
    moved_path = "threads/mine.md"
    edited_text = vault.read(THREAD).replace("type:", "rating: 5\ntype:") + "\nMy remark"
    vault.write(moved_path, edited_text)
    (vault / THREAD).unlink()
    shutil.rmtree(home / ".local/state/awiki")
    x_server.add_post(11, "Second", thread=10, reply_to=USER_ID)
    assert run_update(cli)["pages"] == [moved_path]
    assert x_server.requests[-1][1]["since_id"] == "10"
    assert vault.read(moved_path).startswith(
        edited_text.replace('post: "10"', 'post: "11"') + "\n\n## "
    )
    before = vault.snapshot()
    assert run_update(cli, "ledger")["changed"] == run_update(cli, "--full")["changed"] == []
    assert vault.snapshot() == before and vault.read(moved_path).count("Second") == 1
    cli("follow", "remove", "https://x.com/Ledger")
    assert vault.snapshot() == before and cli.json("follow", "list")["accounts"] == []


def test_threads_are_found_only_in_communications_scope(cli, vault, x_server):
    query = "Zeppelin mooring masts need ballast"
    x_server.add_post(10, query)
    run_update(cli)
    assert cli.search_paths(query, "--scope", "communications") == [THREAD]
    assert "ballast" in cli("recall", query, "--scope", "communications").stdout
    assert cli.search_paths(query) == cli.search_paths("-F", "ballast") == []
    assert THREAD not in cli("recall", query).stdout
    assert THREAD not in cli("save", "--title", query, "--json", stdin=query).stdout
    vault.write("threads/locks.md", f"{query}, says my note on locks.")
    hook_output = cli("context", stdin=json.dumps({"prompt": query})).stdout
    assert "zeppelin-mooring" in hook_output and THREAD not in hook_output
    assert "threads/locks.md" in cli.search_paths(query)


def test_post_creates_no_links_or_tags_and_is_redacted(cli, vault, x_server):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    x_server.add_post(10, f"[[Home]] #hot ![a](b.md) &lt;% run %&gt; {key}\n---\n```dataviewjs\nx")
    run_update(cli)
    note = Note(THREAD, vault.read(THREAD))
    assert (note.links, note.tags, note.parse_error) == ([], [], "")
    assert key not in note.text and "<%" not in note.text and "```dataviewjs\n" not in note.text
    assert [f for f in cli.json("lint")["findings"] if f["path"] == THREAD] == []


def test_update_waits_for_short_rate_limit_and_resumes_after_long_one(cli, vault, x_server):
    for post_id in range(10, 18):
        x_server.add_post(post_id, f"Post {post_id}")
    x_server.scripted_responses = [
        None,
        None,
        (429, {"x-rate-limit-reset": int(time.time()) + 86400}, {}),
    ]
    assert "rate limit ends in" in run_update(cli, status=1)["error"]
    x_server.add_post(18, "Meanwhile")
    reset_time = int(time.time()) + 1
    x_server.scripted_responses, x_server.requests = (
        [(429, {"x-rate-limit-reset": reset_time}, {})],
        [],
    )
    assert run_update(cli)["changed"] == [str(post_id) for post_id in range(10, 18)]
    assert time.time() >= reset_time
    assert [query["pagination_token"] for _, query in x_server.requests] == ["15", "15", "12"]
    assert run_update(cli)["changed"] == ["18"]


def test_api_failures_are_reported_without_leaking_token(cli, vault, x_server, tmp_path):
    assert "set X_BEARER_TOKEN" in run_update(cli, status=1, env={"X_BEARER_TOKEN": ""})["error"]
    error = run_update(cli, status=1, env={"X_BEARER_TOKEN": "mistaken-value"})["error"]
    assert "401" in error and "mistaken-value" not in error
    x_server.scripted_responses, x_server.requests = (
        [(302, {"Location": f"{x_server.url}/elsewhere"}, {})],
        [],
    )
    assert "redirect" in run_update(cli, status=1)["error"] and len(x_server.requests) == 1
    x_server.scripted_responses = [
        (429, {}, {"type": "https://api.x.com/2/problems/usage-capped", "title": "Cap"})
    ]
    assert "Cap" in run_update(cli, status=1)["error"]
    x_server.scripted_responses = [(200, {}, {"data": {"name": "no id"}})]
    assert "documented format" in run_update(cli, status=1)["error"]
    cli("follow", "add", "../nobody", status=2)
    cli("follow", "add", "nobody")
    x_server.add_post(10, "Still fetched")
    x_server.scripted_responses = [(503, {}, {})]
    assert "Could not find user" in cli("follow", "update", status=1).stderr
    assert "Still fetched" in vault.read(THREAD)
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and TOKEN.encode() in f.read_bytes()]


def test_adopted_vault_stores_threads_in_managed_directory(cli, directory, x_server):
    directory.write("Mine.md", "A note.")
    vault_arguments = ("--vault", directory.root)
    cli("init", directory.root, "--name", "personal")
    cli("follow", "add", "ledger", *vault_arguments)
    x_server.add_post(10, "Zeppelins")
    assert run_update(cli, *vault_arguments)["pages"] == [f"awiki/{THREAD}"]
    assert cli.search_paths("zeppelins", *vault_arguments) == []
    assert cli.search_paths("zeppelins", "--scope", "communications", *vault_arguments) == [
        f"awiki/{THREAD}"
    ]


def test_curate_lists_thread(cli, x_server):
    x_server.add_post(10, "Totals are rounded half to even.")
    run_update(cli)
    assert THREAD in cli("curate").stdout


def test_renamed_fields_are_requested_after_rejection_and_parsed(cli, vault, x_server):
    created_at = "2026-03-01T09:30:00.000Z"
    reply_fields = {
        "in_reply_to_user_id": "7",
        "referenced_posts": [{"type": "replied_to", "id": "5"}],
    }
    posts = [
        {"id": "11", "text": "You are wrong", "created_at": created_at, **reply_fields},
        {"id": "10", "text": "Cut…", "note_post": {"text": "Whole text"}, "created_at": created_at},
    ]
    rejection = 400, {}, {"errors": [{"message": "tweet.fields is not one of the parameters"}]}
    x_server.scripted_responses = [None, rejection, (200, {}, {"data": posts, "meta": {}})]
    assert run_update(cli)["changed"] == ["10"]
    assert "note_post" in x_server.requests[-1][1]["post.fields"]
    assert "Whole text" in vault.read(THREAD)


def test_first_update_reads_only_newest_posts_unless_full(cli, x_server):
    for post_id in range(1000, 1120):
        x_server.add_post(post_id, f"Post {post_id}")
    assert len(run_update(cli)["changed"]) == 102
    assert run_update(cli)["changed"] == []
    assert len(run_update(cli, "--full")["changed"]) == 18
