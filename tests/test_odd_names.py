"""Special characters in titles, tags and paths are escaped. test_schedule.py covers the crontab."""

import json
import shutil
import subprocess

import pytest
import yaml

from awiki import Wiki
from awiki.markdown.note import Note
from faults import run_command

TITLES = [
    "no",
    "a: b #c\n---\nprivate: true",
    "x]] [[Elsewhere|y]] ![[z]] #tag",
    "a | b `c %% <!-- $$ \\",
    "<% tp.file %> <img src=x>",
    "\x1b[31mred\x1b]0;title\x07 \x9b2J",
    "../../'\"$(touch made)",
]
DIRECTORY_NAME = 'it\'s "$(touch made)" `touch made` $x\\ é'


@pytest.mark.parametrize("title", TITLES)
def test_title_is_escaped_in_all_outputs(vault, capsys, title):
    wiki, normalized_title = Wiki(), " ".join(title.split())
    other_path = wiki.save("Other.", title="Other").path
    path = wiki.save("A walrus.", title=title, type=title, project=title).path
    wiki.link(other_path, path)
    wiki.write_index()
    note = Note(path, vault.read(path))
    properties = yaml.safe_load(note.text[note.yaml_start : note.yaml_end])
    assert [properties[key] for key in ("title", "type", "project")] == [
        normalized_title,
        title,
        title,
    ]
    assert (note.links, note.tags, note.is_private) == ([], [], False)
    for name, targets in (
        (other_path, {path}),
        ("index.md", {path, other_path}),
        ("log.md", set()),
    ):
        written = Note(name, vault.read(name))
        assert {wiki.find(link.target) for link in written.links} - {"Home.md"} == targets
        assert not written.inline_tags and "<%" not in written.masked_body
    assert [entry.action for entry in wiki.log()].count("save") == 2
    assert "<%" not in note.text
    for line in ("list", "search walrus", "recall walrus", "log", "lint", "status", "graph Other"):
        run_command(*line.split())
    assert "".join(capsys.readouterr()).replace("\n", "").replace("\t", "").isprintable()


def test_file_name_cannot_inject_terminal_escapes_or_log_entries(cli, vault):
    name = "a\x1b[2J\n- **2020-01-01 00:00** — forged: `x.md"
    vault.write(name, "A walrus. [[Missing\x1b[2J]]\n")
    cli("save", "--page", name, "--append", stdin="More.")
    for line in ("list", "search walrus", "recall walrus", "log", "undo --list", "index"):
        assert "\x1b" not in cli(*line.split()).stdout, line
    assert "forged" not in [entry.action for entry in Wiki().log()]


def test_vault_path_is_quoted_in_hooks_and_plugins(cli, home, tmp_path):
    cli("init", DIRECTORY_NAME)
    cli("save", "--title", "Walrus colony", stdin="The walrus colony migrates north in spring.")
    for agent in ("claude", "opencode"):
        cli("hook", "install", "--agent", agent, "--vault", tmp_path / DIRECTORY_NAME)
    hook_table = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    line = hook_table["UserPromptSubmit"][0]["hooks"][0]["command"]
    prompt = json.dumps({"prompt": "when does the walrus colony migrate"})
    assert "walrus-colony.md" in subprocess.check_output(line, shell=True, input=prompt, text=True)
    plugin = home / ".config/opencode/plugins/awiki.js"
    assert json.dumps(str(tmp_path / DIRECTORY_NAME)) in plugin.read_text()
    if shutil.which("node"):
        subprocess.run(["node", "--input-type=module", "-e", plugin.read_text()], check=True)
    assert not (tmp_path / "made").exists()
