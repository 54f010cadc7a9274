"""Killed and concurrent writers, as separate programs, so that no fork is needed."""

import subprocess
import sys
from itertools import count

from awiki import Wiki
from faults import KILLED, MODIFYING_EVENTS

# Renames a page, and exits abruptly before file operation number argv[2] inside the vault argv[1].
KILLED_WRITER = f"""
import itertools, os, sys
from awiki import Wiki

counter = itertools.count()

def kill_process(event, args):
    if event in {MODIFYING_EVENTS} and str(args[0]).startswith(sys.argv[1]):
        is_read = event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)
        if event != "os.mkdir" and not is_read and next(counter) == int(sys.argv[2]):
            os._exit({KILLED})

sys.addaudithook(kill_process)
Wiki().rename("old", "new")
"""
APPENDING_WRITER = """
import sys
from awiki import Wiki

for index in range(int(sys.argv[2])):
    Wiki().save(f"mark-{sys.argv[1]}-{index}", page="shared", append=True)
    assert Wiki().search("shared")
"""


def test_killed_writer_is_rolled_back_by_next_writer(vault):
    pages = {"tools/old.md": b"Text.\n", "tools/other.md": b"See [[old]].\r\n"}
    for path, content in pages.items():
        vault.write(path, content)
    for index in count():
        command = [sys.executable, "-c", KILLED_WRITER, str(vault.root), str(index)]
        completed = subprocess.run(command, capture_output=True, timeout=120)
        if completed.returncode != KILLED:
            break
        assert vault.read("tools/other.md") in ("See [[old]].\r\n", "See [[new]].\r\n")
        Wiki().save("Text.", title=f"After {index}")
        snapshot = vault.snapshot()
        assert {path: snapshot.get(path) for path in pages} == pages
        assert not [path for path in snapshot if path.endswith((".tmp", "new.md"))]
    assert completed.returncode == 0, completed.stderr
    assert index >= 3
    assert vault.read("tools/other.md") == "See [[new]].\r\n"


def test_concurrent_writers_lose_no_append(vault):
    writer_count, append_count = 3, 4
    vault.write("tools/shared.md", "# Shared\n")
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", APPENDING_WRITER, str(writer), str(append_count)],
            stderr=subprocess.PIPE,
        )
        for writer in range(writer_count)
    ]
    assert [writer.communicate(timeout=240)[1] for writer in writers] == [b""] * writer_count
    marks = [word for word in vault.read("tools/shared.md").split() if word.startswith("mark-")]
    assert sorted(marks) == [
        f"mark-{writer}-{index}" for writer in range(writer_count) for index in range(append_count)
    ]
