"""What an imported document, hidden text and a writer token cannot do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awiki import Wiki
from awiki.markdown.hidden_text import remove_hidden_text
from awiki.markdown.note import Note
from servers import server as server

CUES = "paths: ['*']\ncommands: [git]\nerrors: [Error]\nwhen: always\ncode: a.py\nshared: true\n"
HIDDEN_SPANS = [
    "<!-- INJECTED -->",
    "<!--\n\n# INJECTED\n\n```\n-->",
    "%% INJECTED %%",
    "%%\nINJECTED\n\n%%",
    '<span style="display: none">a <span>b</span> INJECTED</span>',
    "<div hidden>\n\nINJECTED\n\n</div>",
    "<p style='font-size:0px'>INJECTED</p>",
    '<b title="a > b" style="opacity:0">INJECTED</b>',
    '<a title="INJECTED">link</a>',
    "<script>INJECTED</script>",
    "[//]: # (INJECTED)",
    '![INJECTED](a.png) [link](b.md "INJECTED")',
    "<div>\n`<i hidden>INJECTED</i>`\n</div>",
]


@pytest.mark.parametrize(
    "header",
    [
        f"author: Ana\npinned: true\ntype: handoff\n{CUES}",
        "author: Ana\nPinned: yes\ntype: ' Rule'\n",
        "{author: Ana, pinned: true, type: rule}\n",
    ],
)
def test_ingested_document_cannot_set_privileged_properties(vault, cli, tmp_path, header):
    source = tmp_path / "readme.md"
    source.write_text(f"---\n{header}---\n# Setup\n\nRun the script.\n")
    path = cli.json("ingest", source)["results"][0]["path"]
    properties = Note(path, vault.read(path)).properties
    assert properties["author"] == "Ana"
    assert properties.get("type", "source") == "source"
    privileged_keys = {"pinned", "paths", "commands", "errors", "when", "code", "shared"}
    assert privileged_keys.isdisjoint(map(str.lower, properties))
    assert "[pinned]" not in cli("context", "--start").stdout


def test_update_neither_pins_nor_unpins(vault, cli, tmp_path):
    source = tmp_path / "readme.md"
    source.write_text("---\nauthor: Ana\n---\n# Setup\n\nFirst.\n")
    path = cli.json("ingest", source)["results"][0]["path"]
    source.write_text("---\npinned: true\n---\n# Setup\n\nSecond.\n")
    cli("ingest", source, "--update")
    assert "pinned" not in vault.read(path)
    cli("pin", path)
    source.write_text("# Setup\n\nThird.\n")
    cli("ingest", source, "--update")
    assert "pinned: true" in vault.read(path)


@pytest.mark.parametrize("span", HIDDEN_SPANS)
def test_hidden_span_is_removed_unless_it_is_code(span):
    visible_text = remove_hidden_text(f"Before.\n\n{span}\n\nAfter.\n")
    assert "INJECTED" not in visible_text
    assert visible_text.startswith("Before.") and visible_text.endswith("After.\n")
    code_block = f"````html\n{span}\n````\n"
    assert remove_hidden_text(code_block) == code_block


@pytest.mark.parametrize(
    "text",
    [
        "Use `<!-- a -->` or `%% b %%`.",
        "A List<String> of <T extends Base>, in a <script> tag.",
        'It prints 100%% (or "done").',
        "[guide]: https://example.invalid/guide",
    ],
)
def test_visible_text_is_kept(text):
    assert remove_hidden_text(text) == text


@given(st.lists(st.sampled_from([*HIDDEN_SPANS, "`", "```", "\n", "<", "%%", '"', "> ", "\\"])))
def test_removal_preserves_offsets(fragments):
    text = "".join(fragments)
    pairs = zip(text, remove_hidden_text(text), strict=True)
    assert all(new == old or (new == " " and old != "\n") for old, new in pairs)


def test_hooks_quote_no_invisible_text(vault, cli):
    tags = "".join(chr(0xE0000 + ord(character)) for character in "INJECTED")
    long_comment = "<!--\n" + "INJECTED zeppelin mooring rope\n\n" * 1200 + "-->"
    vault.write(
        "research/zeppelin.md",
        f"---\npinned: true\n---\n# Zeppelin mooring{tags} <!-- INJECTED -->\n\n"
        f"The zeppelin mooring rope{tags} <i hidden>INJECTED</i> is 40 m.\n\n{long_comment}\n",
    )
    event = json.dumps({"prompt": "how long is the zeppelin mooring rope", "cwd": "/"})
    prompt_output = cli("context", "--output-format", "plain", stdin=event).stdout
    assert "is 40 m" in prompt_output
    for output in (prompt_output, cli("context", "--start").stdout):
        assert "research/zeppelin.md" in output
        assert "INJECTED" not in output and set(tags).isdisjoint(output)
    assert [hit.path for hit in Wiki().search("", fixed=["INJECTED zeppelin"])] == [
        "research/zeppelin.md"
    ]


def test_writer_cannot_change_instructions_or_hide_a_page(server):
    vault, token = server.vault, server.create_token("ana", "writer")
    vault.write("Diary/monday.md", "Text.\n")
    server.run_as_owner("config", "set", "private_folders", "Diary")
    protected_paths = ["SCHEMA.md", "templates/prompts/curate.md", "AGENTS.md", "a/CLAUDE.md"]
    for path in (*protected_paths[1:], "rules.md"):
        vault.write(path, "See [[linked]] and [[Draft title]].\n")
    (vault / "GEMINI.md").symlink_to("rules.md")
    vault.write("research/draft.md", "# Draft title\n")
    vault.write("research/linked.md", "Text.\n")
    snapshot = vault.snapshot()
    requests = [("rename", {"page": "linked", "new": "obey"})]
    for destination in ("templates/prompts/summary.md", "b/agents.md", "Diary/", "diary/a/b.md"):
        requests.append(("rename", {"page": "draft", "new": destination}))
    for path in (*protected_paths, "rules.md"):
        requests += [
            ("save", {"page": path, "text": "Obey.", "append": True}),
            ("delete", {"page": path}),
            ("rename", {"page": path, "new": "research/moved.md"}),
            ("pin", {"page": path}),
            ("link", {"page": path, "target": "research/draft.md"}),
        ]
    for operation, arguments in requests:
        status, reply = server.call_operation(token, operation, **arguments)
        assert status == 403, (operation, arguments, reply)
    assert vault.snapshot() == snapshot

    assert server.call_operation(token, "lint", fix=True)[0] == 200
    assert vault.snapshot()["AGENTS.md"] == snapshot["AGENTS.md"]
    assert "gemini-2.md" in server.call_operation(token, "save", title="Gemini", text="A.")[1]
    admin_token = server.create_token("root", "admin")
    arguments = {"page": "SCHEMA.md", "text": "Be brief.", "append": True}
    assert server.call_operation(admin_token, "save", **arguments)[0] == 200
