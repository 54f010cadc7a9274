"""Behaviour that must be the same for a local vault and for a served one."""

import functools
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from awiki import Wiki
from awiki.core.errors import ConflictError, NotFoundError
from awiki.index.lookup import AmbiguousNameError
from conversations import Chat, dump_vault, list_summary_pages
from servers import (
    registered_server,  # noqa: F401
    server,  # noqa: F401
)

POOL_PATH = "decisions/pool-sizing.md"


@pytest.fixture(params=["local", "served"])
def vault_directory(request, cli):
    """The directory of the default vault, which contains the page `POOL_PATH`."""
    if request.param == "local":
        directory = request.getfixturevalue("vault")
    else:
        remote_server = request.getfixturevalue("registered_server")
        cli("vault", "add", "remote", remote_server.url, "--send-prompts", "--send-conversations")
        directory = remote_server.vault
    text = "We cap the Postgres connection pool at twenty.\n\n## Why\n\nLarger pools ran out."
    cli("save", "--title", "Pool sizing", "--topic", "decisions", "--tags", "db", stdin=text)
    return directory


def test_read_commands_return_saved_page(cli, vault_directory):
    assert cli.search_paths("postgres pool") == cli.search_paths("-e", "twent[y]") == [POOL_PATH]
    assert "Pool sizing" in cli("search", "pool").stdout
    assert cli("show", "Pool sizing").stdout == vault_directory.read(POOL_PATH)
    assert (
        cli("show", "pool-sizing", "--section", "why").stdout == "## Why\n\nLarger pools ran out.\n"
    )
    assert f"[{POOL_PATH}:" in cli("recall", "connection pool").stdout
    assert POOL_PATH in cli("list", "--tag", "db").stdout
    assert cli.json("status")["topics"]["decisions"] == 1
    assert f"save: `{POOL_PATH}`" in cli("log").stdout
    prompt = '{"prompt": "why is the Postgres connection pool capped at twenty?"}'
    assert Wiki().context(prompt)[0].path == POOL_PATH
    vault_directory.write("tools/$type/ünï.md", "Written in Obsidian, about zeppelins.")
    vault_directory.write("$type/odd.md", "A directory named like the type key of the wire format.")
    assert cli.search_paths("zeppelins") == ["tools/$type/ünï.md"]
    assert cli.json("status")["topics"]["$type"] == 1


def test_errors_preserve_class_message_and_exit_status(cli, vault_directory):
    assert "no page is called 'nothing'" in cli("show", "nothing", status=1).stderr
    assert "does not parse" in cli("search", "-e", "(", status=2).stderr
    vault_directory.write("tools/pool-sizing.md", "Another")
    with pytest.raises(
        AmbiguousNameError, match=f"'pool-sizing' could be {POOL_PATH}, tools/pool-sizing"
    ):
        Wiki().show("pool-sizing")
    with pytest.raises(NotFoundError):
        Wiki().pin("nothing")


def test_concurrent_edits_conflict_instead_of_overwriting(vault_directory):
    ana, ben = Wiki(), Wiki()
    stale_hash = ana.show(POOL_PATH).hash
    ben.save("Ben's line.", page=POOL_PATH, append=True)
    for expect in (stale_hash, None):
        with pytest.raises(ConflictError):
            ana.save("Ana's text.", page=POOL_PATH, replace=True, expect=expect)
    ana.save("Ana's line.", page=POOL_PATH, append=True)
    assert "Ben's line.\n\nAna's line." in vault_directory.read(POOL_PATH)


def test_link_rename_and_delete_can_be_undone(cli, vault_directory):
    cli("save", "--title", "Timeouts", stdin="Thirty seconds. [[missing]]")
    cli("link", "Timeouts", "Pool sizing")
    cli("rename", "Pool sizing", "pool-limits")
    assert "[[pool-limits|" in vault_directory.read("research/timeouts.md")
    assert cli.json("graph", "pool-limits")["backlinks"] == ["research/timeouts.md"]
    assert [finding.target for finding in Wiki().lint(only=["LINK"]).findings] == ["missing"]
    cli("delete", "Timeouts")
    cli("undo")
    cli("undo")
    assert "[[pool-sizing|" in vault_directory.read("research/timeouts.md")
    cli("index")
    assert "Timeouts" in vault_directory.read("index.md")


def test_ingest_stores_files_images_and_urls(cli, vault_directory, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "retry.md").write_text("# Retry policy\n\nThree tries. ![](plot.png) ![](gone.png)\n")
    (docs / "plot.png").write_bytes(b"\x89PNG\xff")
    (docs / "limits.txt").write_text("Rate limits are per minute.")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=docs)
    with HTTPServer(("127.0.0.1", 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{http_server.server_port}/limits.txt"
        results = cli.json("ingest", "docs/retry.md", url, "absent.md", status=1)["results"]
        http_server.shutdown()
    by_source = {result["source"]: result for result in results}
    assert {source: result["action"] for source, result in by_source.items()} == {
        "docs/retry.md": "created",
        url: "created",
        "absent.md": "failed",
    }
    assert "gone.png" in by_source["docs/retry.md"]["warnings"][0]
    assert b"\x89PNG\xff" in vault_directory.snapshot().values()
    assert f"source_url: {url}" in vault_directory.read(by_source[url]["path"])
    (docs / "retry.md").write_text("# Retry policy\n\nFive tries.\n")
    cli("ingest", "docs/retry.md", "--update")
    assert "Five tries" in cli("show", "Retry policy").stdout
    assert cli.json("raw", "Retry policy")["raw"] == by_source["docs/retry.md"]["raw"]


def test_sync_creates_then_updates_conversation(cli, vault_directory, home):
    chat = Chat(home).add_exchange()
    assert len(cli.json("sync", "--dry-run")["filed"]) == 1
    assert list_summary_pages(vault_directory) == []
    assert [entry["action"] for entry in cli.json("sync")["filed"]] == ["created"]
    assert cli.json("sync")["unchanged"] == 1
    chat.add_exchange("And the search page?", "It lacks a cache.")
    assert [entry["action"] for entry in cli.json("sync")["filed"]] == ["updated"]
    assert len(list_summary_pages(vault_directory)) == 1
    assert vault_directory.read(chat.raw).count("The cart query has no index.") == 1
    assert "It lacks a cache." in dump_vault(vault_directory)
