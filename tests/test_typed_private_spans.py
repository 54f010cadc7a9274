"""A `<private>` span typed into a note is in no output, and no edit loses it."""

import json

import pytest

from awiki import Wiki
from awiki.curation import revisions
from awiki.curation.jobs import model_input
from awiki.markdown import masked_note
from awiki.markdown.note import Note
from awiki.pages import linker
from awiki.vault import loader
from servers import server as server

MARKER = "zanzibarite"
PATH = "research/pool.md"
SPAN = f"<private>\n## Plan {MARKER}\n\nThe pool {MARKER} #{MARKER} [[{MARKER}-link]]\n</private>"
TEXT = (
    f"---\ntype: rule\npinned: true\nshared: true\ncommands: [pgbouncer]\n"
    f"aliases: [<private>{MARKER}</private>, Pooling]\n"
    f'description: "Pool <private>{MARKER}"\ntags: [database]\n---\n'
    f"# Pool size <PRIVATE>{MARKER}</PRIVATE>\n\n## Fix\n\n"
    f"Keep the pgbouncer connection pool at ten <private>{MARKER}</private> connections.\n\n"
    f"{SPAN}\n\n## Later\n\nThe walrus line.\n\n<private>unclosed {MARKER}\n"
)
PROMPT = "what size should the pgbouncer connection pool have?"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_no_command_or_hook_prints_a_span(vault, cli, newline):
    vault.write(PATH, TEXT.replace("\n", newline).encode())
    tool_call = {"tool_name": "Bash", "tool_input": {"command": "pgbouncer -R"}}
    for index, event in enumerate(
        (
            {"hook_event_name": "SessionStart"},
            {"hook_event_name": "SubagentStart"},
            {"hook_event_name": "UserPromptSubmit", "prompt": PROMPT},
            {"hook_event_name": "PreToolUse", **tool_call},
        )
    ):
        output = cli("context", stdin=json.dumps(event | {"session_id": str(index)})).stdout
        assert "at ten" in output and MARKER not in output, event
    for command in (
        ("search", "pool"),
        ("search", "-e", "pool.*"),
        ("recall", PROMPT),
        ("list",),
        ("show", PATH),
        ("show", PATH, "--outline"),
        ("graph", PATH),
    ):
        output = cli(*command, "--json").stdout
        assert PATH in output and MARKER not in output, command
    assert cli.search_paths(MARKER) == cli.search_paths("-F", MARKER) == []
    assert MARKER not in cli("show", PATH, "--section", "absent", status=1).stderr
    cli("index")
    assert MARKER not in vault.read("index.md")


def test_server_reply_has_no_span(server):
    server.vault.write(PATH, TEXT)
    token = server.create_token("reader", "reader")
    for name, arguments in (
        ("show", {"page": PATH}),
        ("search", {"query": "pool"}),
        ("passages", {"query": "pool"}),
        ("context", {"prompt": PROMPT}),
    ):
        reply = str(server.call_operation(token, name, **arguments))
        assert PATH in reply and MARKER not in reply, name


def test_line_numbers_are_those_of_the_file(vault, cli):
    vault.write(PATH, TEXT)
    line = TEXT.split("\n").index("The walrus line.") + 1
    assert cli.json("search", "-F", "walrus")["results"][0]["line"] == line
    assert cli("show", PATH, "--lines", str(line)).stdout == "The walrus line.\n"


def test_span_across_the_segments_of_a_large_note(vault, cli):
    filler = "".join(f"Paragraph {number} of the filler text.\n\n" for number in range(40_000))
    vault.write(PATH, f"# Pool\n\n<private>\n\n{filler}{MARKER}\n\n</private>\n\nwalrus\n")
    assert (cli.search_paths(MARKER), cli.search_paths("walrus")) == ([], [PATH])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_shown_text_can_be_edited_and_saved(vault, newline):
    vault.write(PATH, TEXT.replace("\n", newline).encode())
    shown = Wiki().show(PATH)
    Wiki().save(shown.text.replace("walrus", "otter"), page=PATH, replace=True, expect=shown.hash)
    stored = Note(PATH, (vault / PATH).read_bytes().decode())
    expected = Note(PATH, TEXT.replace("walrus", "otter").replace("\n", newline))
    assert stored.body.strip() == expected.body.strip()
    assert stored.properties.items() >= expected.properties.items()


@pytest.mark.parametrize(
    "options",
    [
        {"replace": True},
        {"replace": True, "section": "Fix"},
        {"section": "Later"},
        {"append": True},
    ],
)
def test_edit_keeps_every_span_and_its_own_text_is_public(vault, options):
    vault.write(PATH, TEXT)
    Wiki().save("An otter.", page=PATH, force=True, **options)
    assert vault.read(PATH).count(MARKER) == TEXT.count(MARKER)
    assert SPAN in vault.read(PATH)
    shown_text = Wiki().show(PATH).text
    assert "An otter." in shown_text and MARKER not in shown_text


def test_model_job_gets_no_span_and_its_revision_keeps_them(vault):
    vault.write(PATH, TEXT)
    opened_vault = loader.open_vault(str(vault.root))
    note = model_input.load_public_note(opened_vault, PATH)
    assert MARKER not in note.text and note.render_hash == Note(PATH, TEXT).render_hash
    revision = revisions.Revision([revisions.Section("Fix", "Use 20.")], [], [], note.render_hash)
    resolver = linker.build_resolver(opened_vault)
    text = revisions.apply_revision(opened_vault, resolver, Note(PATH, TEXT), revision)
    assert "Use 20." in text and text.count(MARKER) == TEXT.count(MARKER)


def test_schema_edit_keeps_a_span(vault):
    wiki = Wiki()
    vault.write("SCHEMA.md", f"{wiki.schema().text}\n{SPAN}\n")
    assert MARKER not in wiki.schema().text
    wiki.add_type("postmortem", ["Impact"])
    assert SPAN in vault.read("SCHEMA.md")


def test_span_cannot_hide_the_private_property():
    note = Note(PATH, "---\na: <private>x\nprivate: true\nb: y</private>\n---\nText\n")
    assert masked_note.remove_spans(note).is_private


def test_argument_placeholder_is_no_span():
    note = Note(PATH, "```\nssh -i <private key> host\n```\nText\n")
    assert masked_note.remove_spans(note).text == note.text


def test_rename_rewrites_a_link_inside_a_span(vault, cli):
    vault.write("research/old.md", "# Old\n")
    vault.write(PATH, "<private>See [[old]].</private>\n")
    cli("rename", "research/old.md", "new")
    assert vault.read(PATH) == "<private>See [[new]].</private>\n"


def test_link_neither_quotes_nor_extends_a_span(vault, cli):
    vault.write("research/old.md", "# Old\n")
    vault.write(PATH, f"Text.\n\n<private>[[old|{MARKER}]]\n")
    assert MARKER not in cli("link", PATH, "research/old.md", "--json").stdout
    assert "[[old" in cli("show", PATH).stdout and MARKER in vault.read(PATH)
