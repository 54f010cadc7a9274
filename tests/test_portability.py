"""What differs between Linux, macOS and Windows. These tests run on all three."""

import json
import ntpath
import os
import re
import subprocess
import sys
import threading
import time
from functools import partial
from uuid import uuid4

import pytest

from awiki import Wiki
from awiki.core import files, platform, process
from awiki.core.errors import AwikiError, BusyError
from awiki.hosts import invocation
from awiki.markdown import names
from awiki.vault import file_replacement
from hook_client import HookClient, list_offered_paths, retry_until_output

TEXT = "We cap the Postgres connection pool at twenty in Zürich and 東京.\n"
ARGUMENTS = ["C:/Users/user name/awiki.exe", "--vault", "C:\\Ann's ‘wiki’ & $notes"]
requires_windows = pytest.mark.skipif(not platform.IS_WINDOWS, reason="needs Windows")


def test_page_is_saved_found_offered_renamed_and_restored(cli, vault, tmp_path):
    hooks = HookClient(cli, tmp_path / "my project")
    path = hooks.save_page("Connection pool", TEXT, "--path", "src/db/*.py")
    assert re.fullmatch(r"[a-z]+/connection-pool\.md", path)
    assert TEXT in vault.read(path) and "\r" not in vault.read(path)
    stdout = cli("search", "Zürich").stdout
    assert path in stdout and "東京" in stdout and "\r" not in stdout
    prompt = "why do we cap the Postgres connection pool at twenty?"
    assert list_offered_paths(retry_until_output(lambda: hooks.send_prompt(prompt))) == [path]
    text = retry_until_output(lambda: hooks.send_edit("src/db/pool.py", session_id=uuid4().hex))
    assert list_offered_paths(text) == [path]
    vault.write("notes/deep/other.md", "See\r\n[[connection-pool]].\r\n")
    cli("rename", path, "archive/pool")
    assert vault.read("notes/deep/other.md") == "See\r\n[[pool]].\r\n"
    cli("undo")
    assert path in vault.snapshot()
    assert vault.read("notes/deep/other.md") == "See\r\n[[connection-pool]].\r\n"


def test_external_edit_of_same_size_is_noticed(directory):
    wiki, note = Wiki(str(directory.root)), directory.write("a/b/note.md", "alpha\n")
    time.sleep(0.05)
    assert [hit.path for hit in wiki.search("alpha")] == ["a/b/note.md"]
    note.write_bytes(b"omega\n")
    directory.write("a/new.md", "omega\n")
    assert {hit.path for hit in wiki.search("omega")} == {"a/b/note.md", "a/new.md"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_from_powershell_is_decoded(cli, vault, encoding):
    data = TEXT.replace("\n", "\r\n").encode(encoding)
    text = vault.read(cli.json("save", "--title", "Pool", stdin=data)["path"])
    assert text.endswith(TEXT) and "\ufeff" not in text


@pytest.mark.parametrize("title", ["con", "CON.txt", "nul .tar.gz", "COM¹", "lpt1.md"])
def test_generated_name_is_not_a_windows_device(title):

    assert not ntpath.isreserved(f"{names.make_file_name(title)}.md")
    assert not ntpath.isreserved(f"{names.make_slug(title)}.md")


@pytest.mark.parametrize("destination", ["aux", "con.txt", "nul/page", "Tools/sub/page"])
def test_rename_creates_only_portable_paths(directory, destination):
    directory.write("tools/page.md", "Text.\n")
    wiki = Wiki(str(directory.root))
    if destination.startswith("Tools"):
        assert wiki.rename("page", destination).path == "tools/sub/page.md"
        return
    with pytest.raises(AwikiError, match=r"reserved on Windows|outside the vault"):
        wiki.rename("page", destination)


def test_file_that_another_program_is_reading_is_replaced(directory):
    note = directory.write("note.md", "old\n")
    replacement = file_replacement.FileReplacement(str(note), b"old\n", b"new\n", None)
    with open(note, "rb") as reader:
        threading.Timer(0.2, reader.close).start()
        file_replacement.apply_replacements([replacement])
    assert directory.snapshot() == {"note.md": b"new\n"}


@requires_windows
def test_write_while_replacement_waits_is_not_lost(directory):
    note = directory.write("note.md", "old\n")
    replacement = file_replacement.FileReplacement(str(note), b"old\n", b"new\n", None)
    with open(note, "ab") as editor:
        threading.Timer(0.2, lambda: (editor.write(b"typed\n"), editor.close())).start()
        with pytest.raises(file_replacement.ConcurrentModificationError):
            file_replacement.apply_replacements([replacement])
    assert directory.snapshot() == {"note.md": b"old\ntyped\n"}


@requires_windows
def test_file_that_stays_open_gives_error_and_leaves_no_temporary_file(directory):
    note = directory.write("note.md", "old\n")
    replacement = file_replacement.FileReplacement(str(note), b"old\n", b"new\n", None)
    with open(note, "rb"), pytest.raises(PermissionError, match="open in another program"):
        file_replacement.apply_replacements([replacement])
    assert directory.snapshot() == {"note.md": b"old\n"}


def test_lock_is_exclusive(tmp_path):
    path = str(tmp_path / "a.lock")
    with files.FileLock(path, 0), pytest.raises(BusyError), files.FileLock(path, 0):
        pytest.fail("the lock was acquired twice")
    with files.FileLock(path, 5):
        assert os.path.exists(path)


def test_alarm_interrupts_regular_expression():
    try:
        with pytest.raises(TimeoutError):
            platform.set_timeout_alarm(0.1)
            re.fullmatch(r"(a+)+b", "a" * 60)
    finally:
        platform.set_timeout_alarm(0)


def test_supervised_program_leaves_no_descendant(tmp_path):
    lock_path = str(tmp_path / "held.lock")
    holder = (
        "import sys, time; from awiki.core import files; "
        "files.FileLock(sys.argv[1], 9).__enter__(); print(flush=True); time.sleep(300)"
    )
    parent = (
        "import sys; from subprocess import *; print(Popen(sys.argv[1:], stdout=-1).stdout.read(1))"
    )
    completed = process.run_supervised(
        [sys.executable, "-c", parent, sys.executable, "-c", holder, lock_path],
        stdin=b"",
        cwd=str(tmp_path),
        env=os.environ,
        timeout=120,
        max_output_bytes=1000,
    )
    assert completed.stdout.strip() in (rb"b'\n'", rb"b'\r'"), completed.stderr
    with files.FileLock(lock_path, 60):
        assert completed.returncode == 0


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        ("powershell", "& 'C:/Users/user name/awiki.exe' --vault 'C:\\Ann''s ‘‘wiki’’ & $notes'"),
        ("posix", "'C:/Users/user name/awiki.exe' --vault 'C:\\Ann'\"'\"'s ‘wiki’ & $notes'"),
        ("cmd", '"C:/Users/user name/awiki.exe" --vault "C:\\Ann\'s ‘wiki’ & $notes"'),
    ],
)
def test_windows_command_line_is_quoted_for_shell(monkeypatch, shell, expected):
    monkeypatch.setattr(platform, "IS_WINDOWS", True)
    assert invocation.join_command(ARGUMENTS, shell) == expected
    assert invocation.split_command_line(expected) == ARGUMENTS
    plain_line = "C:/Users/user~1/awiki.exe context"
    assert invocation.join_command(plain_line.split(), shell) == plain_line


def test_installed_hook_command_runs_in_system_shell(cli, vault, home):
    vault.write("tools/pool.md", f"# Postgres connection pool\n\n{TEXT}")
    cli("search", "pool")
    cli("hook", "install", "--agent", "qwen", "--vault", vault.root)
    settings = json.loads((home / ".qwen/settings.json").read_bytes())
    run_hook = partial(
        subprocess.check_output,
        settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"],
        shell=True,
        input=b'{"prompt": "why do we cap the Postgres connection pool at twenty?"}',
        env={**os.environ, "PYTHONPATH": ""},
    )
    assert b"tools/pool.md" in retry_until_output(run_hook)
