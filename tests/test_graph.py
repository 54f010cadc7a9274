"""The `link` and `graph` commands."""

import json

import pytest


@pytest.mark.parametrize(
    ("app_settings", "link"),
    [
        ({}, "[[my cron|Cron (jobs)]]"),
        ({"newLinkFormat": "absolute"}, "[[tools/my cron|Cron (jobs)]]"),
        (
            {"newLinkFormat": "relative", "useMarkdownLinks": True},
            "[Cron (jobs)](../tools/my%20cron.md)",
        ),
    ],
)
def test_link_is_added_once_in_vault_link_format(cli, vault, app_settings, link):
    vault.write(".obsidian/app.json", json.dumps(app_settings))
    vault.write("tools/my cron.md", "# Cron [jobs]\n")
    vault.write("projects/jobs.md", "## Unrelated\r\n\r\nText.\r\n")
    assert cli.json("link", "jobs", "my cron")["action"] == "linked"
    assert cli.json("link", "jobs", "my cron")["action"] == "unchanged"
    assert vault.read("projects/jobs.md") == (
        f"## Unrelated\r\n\r\nText.\r\n\r\n## Related\r\n\r\n- {link}\r\n"
    )


def test_link_extends_existing_list_and_closes_open_code_fence(cli, vault):
    vault.write("a.md", "## See also\n\n- [[x]]\n\n## End\n")
    vault.write("b.md", "```\nunclosed\n")
    cli("link", "a", "b")
    assert vault.read("a.md") == "## See also\n\n- [[x]]\n- [[b]]\n\n## End\n"
    cli("link", "b", "a")
    assert vault.read("b.md") == "```\nunclosed\n```\n\n## Related\n\n- [[a]]\n"


@pytest.fixture
def linked_vault(vault):
    texts = {
        "hub": "[[out]] [[Missing]] [[diary]]",
        "out": "[[far]]",
        "in": "[[hub]]",
        "far": "[[farther]]",
        "farther": "",
        "diary": "---\nprivate: true\n---\n[[hub]] [[farther]]",
        "index": "[[hub]] [[farther]]",
    }
    for name, text in texts.items():
        vault.write(f"{name}.md", text)
    return vault


def test_graph_reaches_two_steps_without_private_or_generated_notes(cli, linked_vault):
    graph = cli.json("graph", "hub")
    assert (graph["links"], graph["backlinks"]) == (["out.md"], ["in.md"])
    assert graph["nearby"] == [{"path": "far.md", "via": ["out.md"]}]
    assert graph["broken"] == ["Missing"]
    assert "far.md  (via out.md)" in cli("graph", "hub").stdout


def test_canvas_is_written_once_and_edited_canvas_is_kept(cli, linked_vault):
    path = cli.json("graph", "hub", "--canvas")["canvas"]
    canvas = json.loads(linked_vault.read(path))
    cards = {node["id"]: node["file"] for node in canvas["nodes"]}
    arrows = {(cards[edge["fromNode"]], cards[edge["toNode"]]) for edge in canvas["edges"]}
    assert arrows == {("in.md", "hub.md"), ("hub.md", "out.md"), ("out.md", "far.md")}
    assert len({(node["x"], node["y"]) for node in canvas["nodes"]}) == 4
    second_result = cli.json("graph", "hub", "--canvas")
    assert (second_result["canvas"], second_result["id"]) == (path, "")
    linked_vault.write(path, '{"nodes": []}')
    assert cli.json("graph", "hub", "--canvas")["canvas"] != path
    assert linked_vault.read(path) == '{"nodes": []}'


def test_graph_lists_pages_read_together(cli, linked_vault):
    cli("show", "hub")
    cli("show", "farther")
    assert cli.json("graph", "hub")["read_with"] == ["farther.md"]
    assert "farther.md + hub.md" in cli("graph", "stats").stdout
    (linked_vault / "farther.md").unlink()
    assert cli.json("graph", "decay") == {"forgotten": 1}
