"""No output names a page that became private, and the index file keeps none of its text."""

import random

import pytest

from awiki import Wiki
from awiki.core import process
from awiki.index import database, tables, visibility
from awiki.vault.vault import Vault
from servers import server as server

READ_COMMANDS = (
    *(("show", "index.md"), ("show", "log.md"), ("log",), ("lint",), ("status",), ("traces",)),
    *(("undo", "--list"), ("undo", "--dry-run"), ("lint", "--dry-run")),
)


def mark_private(vault, path):
    vault.write(
        path, vault.read(path).replace("---\n", "---\nprivate: true\n", 1) + "[[missing]]\n"
    )


def move_to_private_directory(vault, path):
    (vault / path).rename(vault / "Diary/renamed.md")


@pytest.mark.parametrize("make_private", [mark_private, move_to_private_directory])
def test_reads_omit_current_and_former_names(vault, cli, make_private):
    vault.write("Diary/monday.md", "Text.\n")
    cli("config", "set", "private_folders", "Diary")
    wiki = Wiki()
    wiki.save("Public text.", title="Obsolete")
    wiki.save("Public text.", title="Retries")
    wiki.rename("Retries", "backoff")
    wiki.delete("Obsolete")
    wiki.save("Body text.", title="Layoffs March")
    wiki.write_index()
    wiki.rename("Layoffs March", "layoffs-april")
    assert wiki.search("body")[0].path == wiki.show("layoffs-april").path
    make_private(vault, "research/layoffs-april.md")
    for arguments in READ_COMMANDS:
        process = cli(*arguments, "--json", status=int(arguments == ("undo", "--dry-run")))
        assert "layoffs" not in (process.stdout + process.stderr).lower(), arguments
    assert "Retries" in cli("show", "index.md").stdout
    log = cli("log").stdout
    assert "research/retries.md" in log and "research/obsolete.md" in log


def test_lint_names_private_note_only_when_it_is_requested(vault, cli):
    vault.write("layoffs.md", "---\nprivate: true\n---\n[[missing]]\n")
    for arguments, expected_path in (([], "(private)"), (["layoffs.md"], "layoffs.md")):
        findings = cli.json("lint", *arguments, "--only", "LINK")["findings"]
        assert [finding["path"] for finding in findings] == [expected_path]


def test_server_replies_do_not_depend_on_existence(server):
    token = server.create_token("ana", "writer")
    server.vault.write("Diary/monday.md", "Text.\n")
    server.vault.write("notes/public.md", "# Public\n")
    server.run_as_owner("config", "set", "private_folders", "Diary")

    def collect_replies():
        replies = []
        for name in ("notes/layoffs.md", "notes/layoffs", "layoffs", "Diary/layoffs.md", "Diary/a"):
            requests = [
                *((operation, {"page": name}) for operation in ("show", "graph", "usage", "pin")),
                *((operation, {"page": name}) for operation in ("delete", "read_source")),
                *((operation, {"name": name}) for operation in ("find", "candidates", "raw")),
                ("reingest", {"name": name}),
                ("lint", {"paths": [name]}),
                ("link", {"page": "public", "target": name}),
                ("save", {"page": name, "text": "More.", "append": True}),
                ("rename", {"page": name, "new": "other"}),
                ("rename", {"page": "public", "new": "Diary/layoffs.md"}),
            ]
            replies += [
                (operation, name, server.call_operation(token, operation, **arguments))
                for operation, arguments in requests
            ]
        return replies

    expected_replies = collect_replies()
    assert {reply[0] for _, _, reply in expected_replies} == {200, 403, 404}
    server.vault.write("notes/layoffs.md", "---\nprivate: true\n---\nText.\n")
    server.vault.write("Diary/layoffs.md", "Text.\n")
    server.vault.write("Diary/a/b.md", "Text.\n")
    assert collect_replies() == expected_replies


def test_index_file_keeps_no_word_of_a_page_that_became_private(vault, home):
    generator, wiki = random.Random(1), Wiki()

    def write_page(index, header=""):
        words = " ".join(f"w{generator.randrange(999)}" for _ in range(generator.randrange(400)))
        marker = f"q{index:03}lymphoma"
        text = f"---\n{header}title: {marker}\n---\n# {marker}\n{words} [[{marker}]] #{marker}\n"
        vault.write(f"notes/{index}.md", text)

    public_indexes = list(range(120))
    for index in public_indexes:
        write_page(index)
    for _ in range(25):
        wiki.lint()
        for index in generator.sample(public_indexes, 10):
            write_page(index)
        wiki.search("w1")
        private_index = public_indexes.pop(generator.randrange(len(public_indexes)))
        write_page(private_index, "private: true\n")
        wiki.status()
        content = b"".join(path.read_bytes() for path in home.rglob("index.sqlite*"))
        assert f"q{public_indexes[0]:03}lymphoma".encode() in content
        assert f"{private_index:03}lymphoma".encode() not in content


@pytest.mark.parametrize("make_private", [mark_private, move_to_private_directory])
def test_owner_read_clears_text_from_served_index(vault, cli, home, make_private):
    vault.write("Diary/monday.md", "Text.\n")
    cli("config", "set", "private_folders", "Diary")
    path = Wiki().save("The lymphoma diagnosis.", title="Biopsy").path
    assert Wiki().search("lymphoma")
    served_vault = Vault(str(vault.root), caller="laptop", hides_conversations=True)
    assert visibility.can_read(served_vault, path)
    make_private(vault, path)
    Wiki().status()
    assert not any(b"lymphoma" in file.read_bytes() for file in home.rglob("index.sqlite*"))
    assert not visibility.can_read(served_vault, "Diary/monday.md")


def test_source_stays_private_if_page_is_marked_and_trashed_between_reads(vault, cli):
    [result] = cli.json("ingest", "-", "--title", "Biopsy", stdin="A lymphoma.")["results"]
    cli("show", result["raw"])
    mark_private(vault, result["path"])
    (vault / ".trash").mkdir()
    (vault / result["path"]).rename(vault / ".trash/biopsy.md")
    for _ in range(2):
        cli("show", result["raw"], status=1)


def test_index_is_rewritten_after_a_hook_saw_a_page_become_private(vault, monkeypatch):
    started_commands = []
    monkeypatch.setattr(process, "start_detached", started_commands.append)
    opened_vault = Vault(str(vault.root))
    vault.write("biopsy.md", "The lymphoma diagnosis.")
    assert not database.query_index(opened_vault, tables.is_vacuum_pending)
    vault.write("biopsy.md", "---\nprivate: true\n---\nThe lymphoma diagnosis.")
    assert database.query_index(opened_vault, tables.is_vacuum_pending, blocking=False)
    assert started_commands[0][0] == "status"
    assert not database.query_index(opened_vault, tables.is_vacuum_pending)
