"""The journal and `undo`."""

from awiki import Wiki
from awiki.vault import journal
from awiki.vault.transaction import Transaction


def test_repeated_undo_reverts_older_operations_and_is_undoable(cli, vault):
    empty = vault.snapshot()
    path = cli.json("save", "--title", "Plan", stdin="One.")["path"]
    first = vault.read(path)
    cli("save", "--page", path, "--append", stdin="Two.")
    second = vault.read(path)
    undo_id = cli.json("undo")["id"]
    assert vault.read(path) == first
    cli("undo", undo_id)
    assert vault.read(path) == second
    cli("undo")
    cli("undo")
    assert {**vault.snapshot(), "log.md": b""} == {**empty, "log.md": b""}
    assert "nothing to undo" in cli("undo", status=1).stderr


def test_undo_refuses_to_discard_later_edit(cli, vault):
    vault.write("a.md", "[[b]]")
    vault.write("b.md", "B")
    result = cli.json("rename", "b", "c")
    vault.write("a.md", "[[c]] and my words")
    before = vault.snapshot()
    assert "a.md" in cli("undo", result["id"], status=1).stderr
    assert vault.snapshot() == before


def test_undo_by_id_reverts_only_that_operation(cli, vault):
    first, second = (cli.json("save", "--title", title, stdin="Text.") for title in "AB")
    cli("undo", first["id"], "--dry-run")
    assert (vault / first["path"]).exists()
    cli("undo", first["id"])
    assert not (vault / first["path"]).exists()
    assert (vault / second["path"]).exists()
    assert "undo: save" in vault.read("log.md")
    assert "already" in cli("undo", first["id"], status=1).stderr
    assert "--list" in cli("undo", "ffffffff", status=1).stderr
    operations = cli.json("undo", "--list")["operations"][:3]
    assert [operation["undone"] for operation in operations] == [False, False, True]


def test_manually_reverted_operation_does_not_block_earlier_undo(cli, vault):
    first, second = (cli.json("save", "--title", title, stdin="Text.") for title in "AB")
    (vault / second["path"]).unlink()
    assert "already" in cli("undo").stderr
    cli("undo")
    assert not (vault / first["path"]).exists()


def test_background_entries_are_skipped_and_evict_no_user_entry(vault, monkeypatch):
    monkeypatch.setattr(journal, "MAX_ENTRIES", 3)
    wiki = Wiki()
    results = [wiki.save("Text.", title=f"Page {number}") for number in range(5)]
    for number in range(9):
        with Transaction(wiki.vault, "sync", background=True) as transaction:
            transaction.write_file("sessions/talk.md", str(number))
    assert [operation.background for operation in wiki.history()] == [True] * 3 + [False] * 3
    assert wiki.undo().operation.id == results[-1].id
    assert vault.read("sessions/talk.md") == "8"


def test_refreshed_index_does_not_block_undo(cli, vault):
    cli("save", "--title", "Plan", stdin="Text.")
    cli("index")
    result = cli.json("rename", "plan", "roadmap")
    vault.write("tools/new.md", "# New")
    cli("index")
    assert "awiki index" in cli("undo", result["id"]).stderr
    assert (vault / "research/plan.md").exists()
