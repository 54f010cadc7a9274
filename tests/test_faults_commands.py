"""Multi-step commands under a kill or a full disk, injected at their file operations."""

import json
import os
import re
import shutil
import subprocess
import time
from itertools import count

import pytest

from conftest import NoteDirectory
from conversations import Chat
from faults import FAILED, FINISHED, KILLED, run_command, run_with_fault

BUNDLE = "---\ntype: conversation\nagent: a\nsession_id: {}\ntitle: T\n---\n## user\n\nWhy?\n"
MEMORY = "---\nname: {}\ntype: feedback\nmodified: 2025-03-04T12:00:00Z\n---\n{}\n"
MEMORY_DIRECTORY = "home/.claude/projects/-ledger/memory"
EXPORT = [
    {"uuid": name, "name": name, "chat_messages": [{"sender": "human", "text": "Why?"}]}
    for name in ("First", "Second")
]
# The files that each of these setup steps writes.
SETUP_FILES = {
    "write memory": {
        f"{MEMORY_DIRECTORY}/tabs.md": MEMORY.format("Tabs", "Use tabs. See [[mocks]]."),
        f"{MEMORY_DIRECTORY}/mocks.md": MEMORY.format("Mocks", "Mock no database."),
    },
    "edit memory": {f"{MEMORY_DIRECTORY}/mocks.md": MEMORY.format("Mocks", "Mock no queue.")},
    "write export": {"export.json": json.dumps(EXPORT)},
    "write bundle": {
        "bundle/orders.md": "---\ntype: Table\n---\n# Orders\n\nSee [users](/users.md).\n",
        "bundle/users.md": "---\ntype: Table\n---\n# Users\n\nOne row per user.\n",
    },
    "write web page": {"page.html": "<h1>Pools</h1><p>Keep them small.</p>"},
    "edit code": {"docs/guide.md": "# Guide\n\nOther text.\n"},
}
# Each value is (setup steps, command line). `Sandbox.run_setup` interprets each step.
COMMANDS = {
    "init": ("", "init second --name second"),
    "init first": ("delete config", "init second"),
    "init adopting": ("delete config", "init docs"),
    "config vault": ("", "config set private_folders tools"),
    "config machine": ("", "config set model.timeout 5"),
    "vault add": ("", "vault add other docs"),
    "token": ("", "token add laptop --role reader"),
    "pin": ("", "pin a"),
    "unpin": ("pin a", "unpin a"),
    "sync": ("", "sync --source claude"),
    "sync grown": ("extend conversation", "sync --source claude"),
    "sync dropped": ("", "sync --source drop-zone"),
    "ingest-conversation": ("", "ingest-conversation chat.md"),
    "capture": ("", "capture --user Port? --assistant 8443."),
    "handoff": ("", "handoff --title Work --file docs/guide.md"),
    "tag add": ("", "tag add postgres --alias pg"),
    "tag fix": ("tag add postgres --alias pg", "tag fix --write"),
    "index": ("", "index"),
    "lint": ("", "lint --fix"),
    "reingest": ("edit raw", "reingest Guide"),
    "schema": ("", "schema add-type postmortem --sections Impact"),
    "refs add": ("commit", "refs add ./docs"),
    "refs remove": ("mirror", "refs remove docs"),
    "source add": ("", "source add docs"),
    "source remove": ("source add docs", "source remove docs"),
    "vault remove": ("vault add other docs", "vault remove other"),
    "token revoke": ("token add laptop --role reader", "token revoke laptop"),
    "hook install": ("", "hook install --agent claude"),
    "curate": ("sync", "curate --done raw/sessions/claude-code-s1.md --cite tools/a.md"),
    "janitor": ("", "janitor --left Nothing."),
    "skills install": ("", "skills install --agent codex"),
    "doctor": ("edit page", "doctor --reconcile-raw --yes"),
    "git init": ("", "git init"),
    "committed": ("git init", "pin a"),
    "graph": ("", "graph a --canvas"),
    "import memory": ("write memory", "import"),
    "import changed memory": ("write memory; import; edit memory", "import"),
    "import export": ("write export", "import export.json"),
    "import bundle": ("write bundle", "import bundle"),
    "undo import": ("write memory; import", "undo"),
    "rename across vaults": ("init second --name second", "rename a second:research/"),
    "marker note": ("delete marker", "pin b"),
    "renamed private directory": ("rename private directory; list", "pin b"),
    "save title": ("", "save --page a --title Gamma"),
    "save cues": ("", "save --page a --path docs/** --command make --when Deploying"),
    "save code": ("commit", "save --page a --code docs/guide.md:1-3"),
    "save verify": (
        "commit; save --page a --code docs/guide.md:1-3; edit code",
        "save --page a --verify",
    ),
    "handoff close": ("handoff --title Work --file docs/guide.md", "handoff --close"),
    "ingest converted": ("write web page", "ingest page.html"),
    "token topics": ("", "token add laptop --role reader --topics tools"),
    "hook install qwen": ("", "hook install --agent qwen"),
    "hook install copilot": ("", "hook install --agent copilot"),
    "sync several": ("add conversations", "sync --source claude"),
    "janitor after sync": ("sync", "janitor --left Nothing."),
}
# Times of day and SHA-256 hashes.
NONDETERMINISTIC_TEXT = rb'\d\d:\d\d(:[\d.]+)?|"?\b[0-9a-f]{64}\b"?'
# Logs, caches and state files differ if a command took two runs.
IGNORED_PATHS = (
    r"home/(\.cache|\.local|.*\.tmp)|\w+/\.git/|.*/(log\.md|\.awiki-filed/|Janitor Reports/)"
)
# test_faults.py injects a fault at every file operation. `FAULT_STEP=1 pytest` does so here too.
FAULT_STEP = int(os.environ.get("FAULT_STEP", 4))
# A second run of these commands adds a second item or fails, by design.
NON_IDEMPOTENT = (
    "capture",
    "schema",
    "token",
    "token topics",
    "token revoke",
    "undo import",
    "rename across vaults",
    "handoff close",
    "refs remove",
    "source remove",
    "vault remove",
)


class Sandbox:
    """A vault with its settings and state, which can be backed up and restored."""

    def __init__(self, root, home):
        self.files, self.home = NoteDirectory(root), home
        run_command("init", "wiki")
        self.files.write("wiki/tools/a.md", "---\ntitle: Alpha\ntags: [pg]\n---\n[[Beta]]\n")
        self.files.write("wiki/tools/b.md", "---\ntitle: Beta\ntags: [pg]\n---\n[[Alpha]] [[a]]\n")
        self.files.write("wiki/incoming/dropped.md", BUNDLE.format("dropped"))
        self.files.write("chat.md", BUNDLE.format("named"))
        self.files.write("docs/guide.md", "# Guide\n\nText.\n")
        self.chat = Chat(home).add_exchange()

    def run_setup(self, setup):
        """Run `setup`, which is the name of a scenario, an awiki command line, or ""."""
        if setup in SETUP_FILES:
            for path, text in SETUP_FILES[setup].items():
                self.files.write(path, text)
        elif setup == "delete marker":
            self.files.write("wiki/diary/monday.md", "Tired.\n")
            run_command("config", "set", "private_folders", "diary")
            (self.files / "wiki/diary/_awiki-private.md").unlink()
        elif setup == "rename private directory":
            self.run_setup("delete marker")
            run_command("list")
            (self.files / "wiki/diary").rename(self.files / "wiki/journal")
        elif setup == "add conversations":
            for session_id in ("s2", "s3"):
                Chat(self.home, session_id).add_exchange(f"Why does {session_id} fail?")
        elif setup == "delete config":
            shutil.rmtree(self.home / ".config")
        elif setup == "extend conversation":
            run_command("sync")
            self.chat.add_exchange("And the search page?", "It has none either.")
        elif setup == "edit raw":
            run_command("ingest", "docs/guide.md")
            (raw,) = (self.files / "wiki/raw").glob("guide*.md")
            raw.write_text("# Guide\n\nOther text.\n")
        elif setup == "edit page":
            run_command("ingest", "docs/guide.md")
            page = "wiki/research/guide.md"
            self.files.write(page, self.files.read(page) + "More.\n")
        elif setup in ("commit", "mirror"):
            identity_options = "-c user.name=Test -c user.email=test@example.org"
            for step in ("init", "add .", f"{identity_options} commit -m First"):
                subprocess.run(["git", "-C", "docs", *step.split()], check=True)
            if setup == "mirror":
                run_command("refs", "add", "./docs")
        elif setup:
            run_command(*setup.split())

    def back_up(self, backup_path):
        self._backup_path = backup_path
        shutil.copytree(self.files.root, backup_path)

    def restore_backup(self):
        for path in self.files.root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(self._backup_path, self.files.root, dirs_exist_ok=True)
        os.chdir(self.files.root)

    def snapshot_user_data(self):
        """Return the content of the vaults and settings, without timestamps and token hashes."""
        return {
            path: re.sub(NONDETERMINISTIC_TEXT, b"", data)
            for path, data in self.files.snapshot().items()
            if not re.match(IGNORED_PATHS, path)
        }


@pytest.fixture
def sandbox(tmp_path, home, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    # Freeze the clock, because file names and hashes are derived from the time.
    now, localtime, strftime, gmtime = time.time(), time.localtime, time.strftime, time.gmtime
    monkeypatch.setattr(time, "time", lambda: now)
    monkeypatch.setattr(time, "localtime", lambda timestamp=now: localtime(timestamp))
    monkeypatch.setattr(time, "gmtime", lambda timestamp=now: gmtime(timestamp))
    monkeypatch.setattr(
        time,
        "strftime",
        lambda time_format, timestamp=None: strftime(time_format, timestamp or localtime(now)),
    )
    return Sandbox(tmp_path, home)


@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.parametrize("name", COMMANDS)
def test_fault_leaves_no_partial_file_and_rerun_completes(sandbox, tmp_path_factory, name, fault):
    setup, command_line = COMMANDS[name]

    def run_tested_command():
        run_command(*command_line.split())

    for step in setup.split("; "):
        sandbox.run_setup(step)
    sandbox.back_up(tmp_path_factory.mktemp("copy") / "all")
    old_data = sandbox.snapshot_user_data()
    run_tested_command()
    new_data = sandbox.snapshot_user_data()
    assert new_data != old_data
    for fault_index in count(0, FAULT_STEP):
        sandbox.restore_backup()
        status = run_with_fault(fault, fault_index, run_tested_command)
        if status == FINISHED:
            break
        assert status == (KILLED if fault == "kill" else FAILED), fault_index
        for path, data in sandbox.snapshot_user_data().items():
            assert data in (old_data.get(path), new_data.get(path)) or path.endswith(".tmp"), (
                fault_index,
                path,
            )
        if name in NON_IDEMPOTENT:
            run_command("status")
        if name not in NON_IDEMPOTENT or sandbox.snapshot_user_data() != new_data:
            run_tested_command()
        assert sandbox.snapshot_user_data() == new_data, fault_index
    assert fault_index > 0


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_interrupted_purge_of_commits_is_completed_by_a_rerun(sandbox, tmp_path_factory, fault):
    def purge_page():
        run_command("delete", "tools/secret.md", "--purge", "--yes")

    def read_git_objects():
        command = ["git", "-C", "wiki", "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, check=True, capture_output=True).stdout

    page = sandbox.files.write("wiki/tools/secret.md", "The walrus migrates in March.\n")
    run_command("git", "init")
    run_command("pin", "a")
    assert b"walrus" in read_git_objects()
    sandbox.back_up(tmp_path_factory.mktemp("copy") / "all")
    # Each purge starts dozens of git processes, so fewer faults are injected.
    for fault_index in count(0, max(1, 4 * (FAULT_STEP - 1))):
        sandbox.restore_backup()
        if run_with_fault(fault, fault_index, purge_page) == FINISHED:
            break
        run_command("status")
        if page.exists():
            purge_page()
        git_objects = read_git_objects()
        assert b"walrus" not in git_objects and b"pinned" in git_objects, fault_index
    assert fault_index > 0
