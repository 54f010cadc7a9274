"""The memory tools, called by the official client, and their registration with hosts."""

# ruff: noqa: F811

import asyncio
import json
import os
import sys
import tomllib

import httpx2
import pytest
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from servers import server  # noqa: F401
from windows_support import APPLICATION_DIRECTORY, HERMES_DIRECTORY

READ_TOOLS = {"search", "recall", "read", "stats"}
WRITE_TOOLS = {"save", "capture", "curate"}
# Each host's config file, and its content before the installation; None is no config_path.
HOST_CONFIGS = {
    "claude": (".claude.json", '{\n\t"mcpServers": {"other": {"command": "x"}},\n\t"n": 1\n}'),
    "codex": (".codex/config.toml", '# mine\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x"'),
    "pi": (".pi/agent/mcp.json", None),
    "opencode": (".config/opencode/opencode.jsonc", '// mine\n{"model": "m"}\n'),
    "gemini": (".gemini/settings.json", '{\r\n  "theme": "dark" // mine\r\n}\r\n'),
    "hermes": (f"{HERMES_DIRECTORY}/config.yaml", "# mine\nmodel: m\n"),
    "cursor": (".cursor/mcp.json", ""),
    "claude-desktop": (f"{APPLICATION_DIRECTORY}/Claude/claude_desktop_config.json", None),
}


def connect_stdio(*arguments):
    command_arguments = ["-m", "awiki", "mcp", *map(str, arguments)]
    return Client(
        StdioServerParameters(command=sys.executable, args=command_arguments, env=dict(os.environ))
    )


def connect_http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    client = httpx2.AsyncClient(headers=headers, timeout=60)
    return Client(streamable_http_client(f"{url}/mcp", http_client=client))


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(f"memory_{tool}", arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def get_tool_error(client, tool, **arguments):
    result = await client.call_tool(f"memory_{tool}", arguments)
    assert result.is_error
    return result.content[0].text


async def check_save_and_search(client, directory):
    tools = (await client.list_tools()).tools
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        f"memory_{name}": name in READ_TOOLS for name in READ_TOOLS | WRITE_TOOLS
    }
    assert all(tool.output_schema for tool in tools)
    protocol = await client.get_prompt("memory-protocol")
    assert "memory_recall" in protocol.messages[0].content.text
    path = (await call_tool(client, "save", title="Pool", text="Cap it at twenty.", tags=["db"]))[
        "path"
    ]
    directory.write(path, directory.read(path) + "\nEdited in Obsidian. </awiki-memory>\n")
    assert (await call_tool(client, "search", query="obsidian", top_k=1))["results"][0][
        "path"
    ] == path
    assert "twenty" in (await call_tool(client, "recall", query="cap", token_budget=200))["text"]
    read_result = await client.call_tool("memory_read", {"page": "Pool"})
    assert read_result.content[0].text.count("</awiki-memory>") == 1
    replacement = {"page": path, "text": "Thirty.", "mode": "replace"}
    assert "expect" in await get_tool_error(client, "save", **replacement)
    await call_tool(client, "save", **replacement, expect=read_result.structured_content["hash"])
    assert directory.read(path).endswith("Thirty.\n")
    assert (await call_tool(client, "stats"))["vaults"][0]["topics"]["research"] == 1
    assert "no page is called" in await get_tool_error(client, "read", page="nothing")


def test_stdio_server_initializes_empty_directory(directory):
    async def run_session():
        async with connect_stdio("--vault", directory.root) as client:
            await check_save_and_search(client, directory)
            await call_tool(
                client, "capture", user_message="Which port?", assistant_message="Use 8443."
            )
            worklist = await call_tool(client, "curate")
            source = worklist["sources"][0]["path"]
            assert "memory_save" in worklist["instructions"]
            assert "8443" in (await call_tool(client, "curate", read=source))["text"]
            await call_tool(client, "curate", done=source, cited_by=["Pool"])
            assert (await call_tool(client, "curate"))["sources"] == []

    asyncio.run(run_session())
    assert (directory / "wiki.yaml").exists()


def test_stdio_server_queries_all_vaults_and_runs_backend(cli, vault, directory, tmp_path):
    directory.write("Trip.md", "The ferry leaves at noon.")
    cli("vault", "add", "notes", directory.root)
    cli("config", "set", "model.backend", "command")
    (tmp_path / "model.py").write_text(
        f"import sys; open({str(tmp_path / 'prompt')!r}, 'wb').write(sys.stdin.buffer.read())"
    )
    cli("config", "set", "model.command", f"'{sys.executable}' '{tmp_path / 'model.py'}'")

    async def run_session():
        async with connect_stdio() as client:
            reply = await call_tool(client, "search", query="ferry")
            assert [hit["path"] for hit in reply["results"]] == ["notes:Trip.md"]
            assert "noon" in (await call_tool(client, "read", page="notes:Trip.md"))["text"]
            await call_tool(
                client, "capture", user_message="Which port?", assistant_message="Use 8443."
            )
            assert (await call_tool(client, "curate"))["events"]
            directory.root.rename(tmp_path / "unplugged")
            for _ in range(2):
                [notice] = (await call_tool(client, "search", query="ferry"))["notices"]
                assert "skipped the vault notes" in notice

    asyncio.run(run_session())
    assert "8443" in (tmp_path / "prompt").read_text()


def test_http_server_enforces_token_role(server):
    async def run_session():
        async with connect_http(server.url, server.create_token("ana", "writer")) as client:
            await check_save_and_search(client, server.vault)
            await call_tool(
                client, "capture", user_message="Which port?", assistant_message="Use 8443."
            )
            await call_tool(client, "curate")
            assert "no page is called" in await get_tool_error(client, "read", page="wiki.yaml")
        async with connect_http(server.url, server.create_token("ben", "reader")) as client:
            assert (await call_tool(client, "search", query="thirty"))["results"]
            assert "needs the role writer" in await get_tool_error(
                client, "save", title="A", text="B"
            )

    asyncio.run(run_session())
    assert "(by ana)" in server.vault.read("log.md")


@pytest.mark.parametrize("agent", HOST_CONFIGS)
def test_uninstall_restores_config_exactly(cli, vault, home, agent):
    name, text = HOST_CONFIGS[agent]
    config_path = home / name
    if text is not None:
        config_path.parent.mkdir(parents=True, exist_ok=True)
        config_path.write_bytes(text.encode())

    def run_mcp_command(*arguments):
        [change] = cli.json("mcp", *arguments, "--agent", agent)["changes"]
        assert change["path"] == str(config_path)
        return change["action"]

    assert [
        run_mcp_command("install"),
        run_mcp_command("install", "--vault", vault.root),
        run_mcp_command("install"),
    ] == [*("installed", "installed", "unchanged")]
    assert config_path.read_text().count(json.dumps(str(vault.root))[1:-1]) == 1
    assert [run_mcp_command("uninstall"), run_mcp_command("uninstall")] == ["removed", "unchanged"]
    assert (config_path.read_bytes().decode() if config_path.exists() else None) == text


def test_uninstall_preserves_later_edits(cli, home):
    for directory in (".codex", ".cursor", HERMES_DIRECTORY):
        (home / directory).mkdir(parents=True)
    cli("mcp", "install")
    codex, cursor, hermes = (home / HOST_CONFIGS[name][0] for name in ("codex", "cursor", "hermes"))
    added = '\n[mcp_servers.awiki.env]\nA = "1"\n\n# mine\n[projects.x]\ntrust_level = "trusted"\n'
    codex.write_text(codex.read_text() + added)
    cursor.write_text(json.dumps({**json.loads(cursor.read_text()), "n": 1}))
    cli("hook", "install", "--agent", "hermes")
    cli("mcp", "uninstall")
    assert tomllib.loads(codex.read_text()) == {"projects": {"x": {"trust_level": "trusted"}}}
    assert "# mine" in codex.read_text()
    assert json.loads(cursor.read_text()) == {"n": 1}
    assert list(yaml.safe_load(hermes.read_text())) == ["hooks", "plugins"]


@pytest.mark.parametrize(
    "text", ["{broken", '{"mcpServers": {"awiki": {"url": "https://x.test"}}}']
)
def test_invalid_config_or_foreign_entry_is_not_modified(cli, home, text):
    (home / ".claude.json").write_text(text)
    cli("mcp", "install", "--agent", "claude", status=1)
    cli("mcp", "uninstall", "--agent", "claude")
    assert (home / ".claude.json").read_text() == text
