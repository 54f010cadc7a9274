"""The project of a page or conversation: its default and its options."""

import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from awiki import Wiki
from awiki.markdown.note import Note
from repositories import create_repository
from servers import Server


def read_project(vault, path):
    return Note(path, vault.read(path)).properties.get("project")


@pytest.fixture
def shop(vault, home, monkeypatch):
    """A repository named shop, with the working directory in a subdirectory of it."""
    path = create_repository(home / "code/shop")
    (path / "src").mkdir()
    monkeypatch.chdir(path / "src")
    return path


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ([], "Text", "shop"),
        (["--global"], "Text", None),
        (["--project", "ledger"], "Text", "ledger"),
        ([], "\ufeff---\r\nproject: billing\r\n---\r\nText", "billing"),
        (["--project", "ledger"], "---\nproject: billing\n---\nText", "ledger"),
        (["--global"], "---\nproject: billing\n---\nText", None),
    ],
)
def test_new_page_project_precedence(cli, vault, shop, options, text, expected):
    saved = cli.json("save", "--title", "Saved", *options, stdin=text)
    (ingested,) = cli.json("ingest", "-", "--title", "Ingested", *options, stdin=text)["results"]
    assert read_project(vault, saved["path"]) == expected
    assert read_project(vault, ingested["path"]) == expected


def test_no_default_project_outside_repository_or_in_vault_repository(vault, home):
    create_repository(vault.root)
    for cwd in (home, vault.root):
        assert (
            read_project(vault, Wiki(cwd=str(cwd)).save("Text", title=f"In {cwd.name}").path)
            is None
        )


def test_update_changes_project_only_on_request(cli, vault, shop):
    path = cli.json("save", "--title", "Pools", "--project", "ledger", stdin="Text")["path"]
    for options, expected in [([], "ledger"), (["--global"], None), ([], None)]:
        cli("save", "--page", path, "--append", *options, stdin="More")
        assert read_project(vault, path) == expected


def test_ingest_update_changes_project_only_on_request(cli, vault, shop):
    source = shop / "guide.md"
    source.write_text("# Guide\n\nFirst\n")
    path = cli.json("ingest", source, "--project", "ledger")["results"][0]["path"]
    source.write_text("# Guide\n\nSecond\n")
    for options, expected in [([], "ledger"), (["--project", "api"], "api"), (["--global"], None)]:
        cli("ingest", source, "--update", *options)
        assert read_project(vault, path) == expected


def test_list_filters_by_project(cli, shop):
    path = Wiki().save("Text", title="Local").path
    Wiki().save("Text", title="General", project="")
    assert [page["path"] for page in cli.json("list", "--project", "Shop")["pages"]] == [path]


def test_capture_uses_repository_of_working_directory(vault, shop):
    assert read_project(vault, Wiki().capture("Which port?", "8443").path) == "shop"


def test_remote_vault_gets_project_of_client(cli, tmp_path, shop):
    with Server(tmp_path).run_process() as server:
        cli("vault", "add", "team", server.url, "--token", server.create_token("ana", "writer"))
        cli("save", "--vault", "team", "--title", "Saved", stdin="Text")
        cli("save", "--vault", "team", "--title", "General", "--global", stdin="Text")
        cli("ingest", "-", "--vault", "team", "--title", "Ingested", stdin="Source")
        pages = cli.json("list", "--vault", "team", "--project", "shop")["pages"]
    assert [page["title"] for page in pages] == ["Ingested", "Saved"]


def test_mcp_tools_use_repository_of_working_directory(vault, shop):
    arguments = ["-m", "awiki", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    calls = [
        ("memory_save", {"title": "Local", "text": "Text"}),
        ("memory_save", {"title": "General", "text": "Text", "project": ""}),
        ("memory_capture", {"user_message": "Which port?", "assistant_message": "8443"}),
    ]

    async def call_tools():
        async with Client(server) as client:
            return [(await client.call_tool(*call)).structured_content["path"] for call in calls]

    paths = asyncio.run(call_tools())
    assert [read_project(vault, path) for path in paths] == ["shop", None, "shop"]
