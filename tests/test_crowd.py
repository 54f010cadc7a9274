"""Many processes use one vault concurrently, while a user edits it in Obsidian."""

import json
import os
import re
import subprocess
import time
from functools import partial

from awiki import Wiki
from awiki.markdown.note import Note
from conversations import Chat, list_summary_pages
from faults import CRASHED, FINISHED, run_command, start_child, wait_for_child

PROCESSES_PER_OPERATION, ROUNDS = 8, 2


def run_concurrently(functions):
    """Call each of `functions` in a child process, all at once. Return their exit statuses."""
    # Each child blocks on reading this pipe, so closing its write end starts all of them at once.
    read_fd, write_fd = os.pipe()

    def run_after_start(function):
        os.close(write_fd)
        os.read(read_fd, 1)
        function()

    pids = [start_child(partial(run_after_start, function)) for function in functions]
    os.close(write_fd)
    os.close(read_fd)
    return [wait_for_child(pid) for pid in pids]


def test_concurrent_processes_lose_no_write_and_all_succeed(vault, home):
    vault.write("shared.md", "# Shared\n")
    vault.write("mine.md", "# Mine\n")
    vault.write("walrus.md", "The walrus migrates.\n")
    for number in range(PROCESSES_PER_OPERATION):
        Chat(home, f"s{number}").add_exchange(f"Question {number}?")
    Wiki().search("walrus")

    def save_page(marker):
        Wiki().save(marker, title=f"Page {marker}")
        assert Wiki().search(marker)

    def append_text(marker):
        Wiki().save(marker, page="shared.md", append=True)

    def search_vault(marker):
        assert Wiki().search("walrus migrates")[0].path == "walrus.md"

    def sync_conversations(marker):
        assert not Wiki().sync().problems

    def edit_note(marker):
        # Obsidian truncates the file and writes it in place, and takes no lock.
        text = vault.read("mine.md")
        vault.write("mine.md", f"{text}\n{marker}\n")
        vault.write(f"new/{marker}.md", "Untitled.\n").rename(vault / f"new/{marker} moved.md")
        time.sleep(0.05)

    markers = []

    def build_rounds(operation, number, rounds=ROUNDS):
        """Return a function that calls `operation` with a new marker in each of `rounds`."""
        kind = operation.__name__.partition("_")[0]
        own_markers = [f"{kind}{number}x{iteration}z" for iteration in range(rounds)]
        markers.extend(own_markers)
        return lambda: list(map(operation, own_markers))

    functions = [
        build_rounds(operation, number)
        for number in range(PROCESSES_PER_OPERATION)
        for operation in (save_page, append_text, search_vault, sync_conversations)
    ]
    assert run_concurrently([*functions, build_rounds(edit_note, 0, rounds=30)]) == [FINISHED] * 33

    markers.sort()
    saved_text = "".join(path.read_text() for path in (vault / "research").iterdir())
    for kind, path in (("append", "shared.md"), ("edit", "mine.md"), ("save", "")):
        written = re.findall(rf"(?m)^{kind}\w+$", vault.read(path) if path else saved_text)
        assert sorted(written) == [marker for marker in markers if marker.startswith(kind)]
        assert all(Wiki().search(marker) for marker in written)
    assert len(list_summary_pages(vault)) == PROCESSES_PER_OPERATION
    log_entries = re.findall("— (save|update):", vault.read("log.md"))
    assert len(log_entries) == 2 * PROCESSES_PER_OPERATION * ROUNDS


def test_concurrent_imports_store_each_record_once(vault, home, directory):
    for name in ("tabs", "mocks"):
        directory.write(f"memory/{name}.md", f"---\nname: {name}\ntype: user\n---\nNo {name}.\n")
    directory.write("memory/MEMORY.md", "- [tabs](tabs.md)\n")
    messages = [{"sender": "human", "text": "Why?"}]
    records = [{"uuid": f"c{n}", "name": f"Chat {n}", "chat_messages": messages} for n in range(5)]
    paths = [directory / "memory", directory.write("export.json", json.dumps(records))]
    Chat(home).add_exchange()
    functions = [partial(run_command, "import", path) for path in paths * 3]
    assert run_concurrently([*functions, partial(run_command, "sync")]) == [FINISHED] * 7
    assert sorted(os.listdir(vault / "research")) == ["mocks.md", "tabs.md"]
    assert len(list_summary_pages(vault)) == 6


def test_concurrent_property_edits_and_appends_all_apply(vault, directory):
    vault.write("shared.md", "# Shared\n")
    vault.write("diary/monday.md", "Tired.\n")
    run_command("config", "set", "private_folders", "diary")
    (marker_note := vault / "diary/_awiki-private.md").unlink()
    Wiki().handoff("## Goal\n\nShip.\n", title="Work")
    options = ["--title Renamed", "--verify", "--path a/**", "--path b/**", "--command make"]
    functions = [
        *(partial(run_command, "save", "--page", "shared.md", *text.split()) for text in options),
        *(partial(Wiki().save, f"Line {n}.", page="shared.md", append=True) for n in range(3)),
        partial(run_command, "handoff", "--close"),
    ]
    assert run_concurrently(functions) == [FINISHED] * 9
    page = Note("shared.md", vault.read("shared.md"))
    assert (page.title, sorted(page.properties["paths"])) == ("Renamed", ["a/**", "b/**"])
    assert page.properties["commands"] == ["make"]
    assert sorted(re.findall(r"Line (\d)", page.body)) == ["0", "1", "2"]
    assert marker_note.exists() and not Wiki().last_handoff()


def test_move_across_vaults_loses_no_concurrent_append(vault, tmp_path):
    vault.write("shared.md", "# Shared\n")
    run_command("init", team_root := tmp_path / "team", "--name", "team")
    functions = [
        *(partial(Wiki().save, f"Line {n}.", page="shared.md", append=True) for n in range(4)),
        partial(run_command, "rename", "shared.md", "team:research/"),
    ]
    statuses = run_concurrently(functions)
    copies = [*vault.root.rglob("shared.md"), *team_root.rglob("shared.md")]
    text = "".join(path.read_text() for path in copies)
    assert CRASHED not in statuses and FINISHED in statuses and "# Shared" in text
    assert [f"Line {n}." in text for n in range(4)] == [s == FINISHED for s in statuses[:4]]


def test_purge_of_commits_loses_no_concurrent_commit(vault):
    vault.write("secret.md", "The walrus migrates in March.\n")
    run_command("git", "init")
    functions = [partial(Wiki().save, f"Line {n}.", title=f"Page {n}") for n in range(3)]
    functions.insert(1, partial(run_command, "delete", "secret.md", "--purge", "--yes"))
    assert run_concurrently(functions) == [FINISHED] * 4
    history = subprocess.check_output(["git", "-C", vault.root, "log", "--all", "-p"], text=True)
    assert "walrus" not in history and all(f"+Line {n}." in history for n in range(3))
