"""Write operations under a kill or a full disk, injected at each file operation."""

import signal
from itertools import count

import pytest

from awiki import Wiki
from awiki.core.errors import AwikiError
from awiki.vault.transaction import Transaction
from faults import FAILED, FINISHED, KILLED, back_up_directories, run_in_child, run_with_fault

resource = pytest.importorskip(
    "resource", reason="Windows has no fork; see test_writer_processes.py"
)

OPERATIONS = {
    "save": lambda: Wiki().save("Text.", title="New"),
    "append": lambda: Wiki().save("More.", page="b", append=True),
    "ingest": lambda: Wiki().ingest("source.md"),
    "link": lambda: Wiki().link("a", "c"),
    "rename": lambda: Wiki().rename("a", "new/directory/z"),
    "rename case": lambda: Wiki().rename("a", "A"),
    "delete": lambda: Wiki().delete("a"),
    "undo": lambda: Wiki().undo(),
}


@pytest.fixture
def restore_state(vault, home, tmp_path):
    """Build a vault whose last operation is a rename. Return a function that restores it."""
    (tmp_path / "source.md").write_text("# Source\n\nText.\n")
    vault.write("tools/first.md", "[[first#Top]] [[../b]]\n")
    vault.write("b.md", "[[first]]\n")
    vault.write("c.md", "![[first]]\n")
    Wiki().rename("first", "a")
    return back_up_directories(
        {vault.root: tmp_path / "vault copy", home / ".local": tmp_path / "state copy"}
    )


def snapshot_pages(vault):
    """Return each page's content. Other files contain timestamps, which differ between runs."""
    contents = vault.snapshot().items()
    return {path: data for path, data in contents if path.endswith(".md") and path != "log.md"}


@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_fault_leaves_no_partial_page_and_next_command_recovers(vault, restore_state, name, fault):
    old_snapshot, old_pages = vault.snapshot(), snapshot_pages(vault)
    OPERATIONS[name]()
    new_pages = snapshot_pages(vault)
    assert new_pages != old_pages
    for fault_index in count():
        restore_state()
        status = run_with_fault(fault, fault_index, OPERATIONS[name])
        if status == FINISHED:
            break
        assert status == (KILLED if fault == "kill" else FAILED)
        for path, data in snapshot_pages(vault).items():
            assert data in (old_pages.get(path), new_pages.get(path))
        Wiki().status()
        assert vault.snapshot() == old_snapshot or snapshot_pages(vault) == new_pages
    assert fault_index > 2
    assert snapshot_pages(vault) == new_pages


def test_killed_recovery_resumes_and_preserves_later_edit(vault, restore_state):
    old_pages = snapshot_pages(vault)
    fault_indexes = count()
    while vault.read("c.md") == old_pages["c.md"].decode():
        restore_state()
        run_with_fault("kill", next(fault_indexes), OPERATIONS["rename"])
    vault.write("b.md", "Edited since.")
    for fault_index in count():
        if run_with_fault("kill", fault_index, Wiki().status) == FINISHED:
            break
    assert fault_index > 0
    assert snapshot_pages(vault) == {**old_pages, "b.md": b"Edited since."}


def test_killed_purge_can_be_repeated(vault, restore_state, home):
    def purge_page():
        Wiki().delete("tools/a.md", purge=True)

    for fault_index in count():
        restore_state()
        if run_with_fault("kill", fault_index, purge_page) == FINISHED:
            break
        Wiki().status()
        if (vault / "tools/a.md").exists():
            purge_page()
        state_files = [path for path in (home / ".local").rglob("*") if path.is_file()]
        assert not [path for path in state_files if b"[[../b]]" in path.read_bytes()]
    assert fault_index > 2


@pytest.mark.parametrize("large_file", ["page", "log"])
def test_truncated_write_leaves_vault_unchanged(vault, restore_state, large_file):
    limit_bytes = 1 << 20
    vault.write("log.md", "-" * (limit_bytes - 10 if large_file == "log" else 10))
    before = vault.snapshot()

    def append_over_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))
        Wiki().save(
            "word " * (limit_bytes // 4 if large_file == "page" else 1), page="b", append=True
        )

    assert run_in_child(append_over_limit) == FAILED
    assert vault.snapshot() == before


def test_concurrent_obsidian_edit_aborts_transaction(vault, restore_state):
    old_pages = snapshot_pages(vault)
    with (
        pytest.raises(AwikiError, match="someone else"),
        Transaction(Wiki().vault, "edit") as transaction,
    ):
        transaction.write_file("b.md", "Ours.")
        transaction.write_file("c.md", "Ours.")
        vault.write("c.md", "Theirs.")
    assert snapshot_pages(vault) == {**old_pages, "c.md": b"Theirs."}
