"""Page types, SCHEMA.md, prompt overrides, and the SECTIONS lint rule."""

import os
import subprocess

import pytest

from windows_support import open_terminal

CODEBASE_TYPES = ["overview", "module", "pattern", "invariant", "decision", "gotcha", "runbook"]
GENERIC_TYPES = ["overview", "concept", "how-to", "reference", "decision", "gotcha"]


def get_page_types(cli):
    return {page_type["name"]: page_type for page_type in cli.json("schema", "show")["types"]}


def get_missing_sections(cli):
    return {
        finding["path"]: finding["target"]
        for finding in cli.json("lint", "--only", "SECTIONS")["findings"]
    }


@pytest.mark.parametrize(
    ("options", "names"), [((), GENERIC_TYPES), (("--template", "codebase"), CODEBASE_TYPES)]
)
def test_pages_from_obsidian_templates_satisfy_schema(cli, directory, options, names):
    cli("init", directory.root, *options)
    assert list(get_page_types(cli)) == names
    assert cli.search_paths("conventions") == []
    for name in names:
        text = directory.read(f"templates/{name.capitalize()} template.md")
        assert f"type: {name}\n" in text
        directory.write(f"research/{name}.md", text)
    assert get_missing_sections(cli) == {}


def test_second_template_adds_types_and_preserves_user_edits(cli, vault):
    vault.write("SCHEMA.md", vault.read("SCHEMA.md").replace("- Cause", "- Root") + "\n## Mine\n")
    assert cli.json("init", vault.root, "--template", "codebase")["action"] == "updated"
    assert set(get_page_types(cli)) == {*GENERIC_TYPES, *CODEBASE_TYPES}
    assert get_page_types(cli)["gotcha"]["sections"] == ["Symptom", "Root", "Fix"]
    assert cli.json("init", vault.root, "--template", "codebase")["action"] == "unchanged"


def test_lint_reports_missing_sections_except_in_preexisting_notes(cli, directory):
    page = "---\ntype: Decision\n---\n## Why we did\n"
    directory.write("Mine.md", page)
    directory.write("awiki/decisions/a.md", page)
    directory.write("awiki/decisions/b.md", page.replace("---\n", "---\nstatus: draft\n", 1))
    cli("init", directory.root)
    assert (list(get_page_types(cli)), get_missing_sections(cli)) == (GENERIC_TYPES, {})
    cli("init", directory.root, "--template", "generic")
    assert get_missing_sections(cli) == {"awiki/decisions/a.md": "Decision, What was rejected"}
    assert {path.name for path in directory.root.iterdir()} == {"Mine.md", "awiki", "wiki.yaml"}


def test_added_type_gets_template_and_is_linted(cli, vault):
    cli("schema", "add-type", "Postmortem", "--sections", "Impact, Cause", "--topic", "projects")
    assert "topic: projects\ntype: postmortem" in vault.read("templates/Postmortem template.md")
    page = cli.json("save", "--title", "Outage", "--type", "postmortem", stdin="## Cause\nDNS.")
    assert get_missing_sections(cli) == {page["path"]: "Impact"}
    cli("schema", "add-type", "runbook")
    assert "Rollback" in get_page_types(cli)["runbook"]["sections"]
    before = vault.snapshot()
    cli("schema", "add-type", "postmortem", "--sections", "A", status=1)
    cli("schema", "add-type", "../x", "--sections", "A", status=2)
    cli("schema", "add-type", "x", "--sections", "A: b", status=2)
    cli("schema", "add-type", "x", status=2)
    assert vault.snapshot() == before


def test_edit_updates_unmodified_templates_and_rejects_stale_hash(cli, vault):
    vault.write("templates/Decision template.md", "mine")
    old_schema = cli.json("schema", "show")
    new_text = old_schema["text"].replace("- Cause", "- Root").replace("- Why:", "- Reason:")
    cli("schema", "edit", "--expect", old_schema["hash"], stdin=new_text)
    assert "## Root" in vault.read("templates/Gotcha template.md")
    assert vault.read("templates/Decision template.md") == "mine"
    assert (
        "changed"
        in cli("schema", "edit", "--expect", old_schema["hash"], stdin="x", status=1).stderr
    )
    assert "empty" in cli("schema", "edit", status=1).stderr
    assert vault.read("SCHEMA.md") == new_text


def test_editor_opens_at_terminal_and_conflict_preserves_both_texts(cli, vault, tmp_path):
    def run_editor(script):
        controller_fd, terminal_fd = open_terminal()
        env = {**os.environ, "EDITOR": script, "TMPDIR": str(tmp_path)}
        command = [*cli.command, "schema", "edit"]
        result = subprocess.run(command, stdin=terminal_fd, env=env, capture_output=True, text=True)
        os.close(controller_fd)
        os.close(terminal_fd)
        return result

    assert run_editor("echo First >>").returncode == 0
    assert vault.read("SCHEMA.md").endswith("First\n")
    result = run_editor(f"echo Theirs >> '{vault / 'SCHEMA.md'}'; echo Second >>")
    [saved_copy] = tmp_path.glob("awiki-*.md")
    assert str(saved_copy) in result.stderr
    assert saved_copy.read_text().endswith("Second\n")
    assert vault.read("SCHEMA.md").endswith("Theirs\n")


def test_prompt_override_applies_until_emptied(cli, vault):
    cli("capture", "--user", "Hello")
    builtin_instructions = cli.json("curate")["instructions"]
    path = cli.json("schema", "edit-prompt", "curate", stdin="Only walruses.")["path"]
    assert cli.json("curate")["instructions"].startswith("Only walruses.\n\n# Schema")
    assert cli.search_paths("walruses") == []
    vault.write(path, "---\nprivate: true\n---\nOnly walruses.")
    assert "private" in cli("schema", "show", "curate", status=1).stderr
    vault.write(path, "Only seals.")
    cli("schema", "edit-prompt", "curate")
    assert cli.json("curate")["instructions"] == builtin_instructions
    assert "janitor" in cli("schema", "edit-prompt", "../x", stdin="x", status=1).stderr


def test_page_type_selects_topic_unless_topic_is_given(cli, vault):
    def save_and_get_topic(title, *options):
        return cli.json("save", "--title", title, *options, stdin="Text.")["path"].split("/")[0]

    default_topic = save_and_get_topic("Plain")
    assert save_and_get_topic("Chosen", "--type", "Decision") == "decisions" != default_topic
    assert (
        save_and_get_topic("Placed", "--type", "decision", "--topic", default_topic)
        == default_topic
    )
    assert save_and_get_topic("Odd", "--type", "recipe") == default_topic
