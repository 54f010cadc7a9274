"""Random edits, moves, syncs, pushes and purges never expose a word of the private notes."""

import json
import random
import shutil
from contextlib import suppress
from itertools import count

import pytest

from awiki.core.errors import AwikiError
from faults import run_command
from machines import Machine, create_bare_repository, read_all_objects
from servers import Server

SECRET_WORD = "zanzibarite"
QUERY = "walrus colony migration"
PUBLIC_PATH = "research/beacon.md"
STEP_COUNT = 24
READ_COMMANDS = [
    ("search", QUERY),
    ("search", "-e", "zanzi.*"),
    ("recall", QUERY),
    ("list", "--json"),
    ("log",),
    ("lint",),
    ("undo", "--list"),
    ("graph", PUBLIC_PATH),
    ("status",),
    ("tag", "suggest"),
    ("curate",),
    ("show", "index.md"),
]
SERVER_CALLS = {
    "search": {"query": QUERY},
    "passages": {"query": QUERY},
    "context": {"prompt": QUERY},
    "list_pages": {},
    "log": {},
    "lint": {},
    "history": {},
    "curate": {},
}


class PrivacyModel:
    """An owner's served vault, its git clone, and a copy that receives only Markdown.

    Each method whose name starts with `step_` is one thing that the owner or a sync service does.
    """

    def __init__(self, server, seed, tmp_path, monkeypatch, capsys):
        self.random = random.Random(seed)
        self.numbers = count()
        self.monkeypatch, self.capsys = monkeypatch, capsys
        self.server, self.token = server, server.create_token("laptop", "writer")
        self.owner = Machine(tmp_path, "owner")
        self.owner.home, self.owner.root = server.home, server.vault.root
        self.clone, self.mirror = Machine(tmp_path, "clone"), Machine(tmp_path, "mirror")
        self.remote = create_bare_repository(tmp_path / "remote.git")
        self.private_directories = []
        self.owner.write(PUBLIC_PATH, f"# Beacon\n\nThe {QUERY} is public.\n")
        for arguments in (("index",), ("git", "init"), ("push", self.remote)):
            self.run_on(self.owner, *arguments)
        self.run_on(self.clone, "pull", self.remote, "--vault", self.clone.root)
        self.step_sync_markdown()

    def run_on(self, machine, *arguments, stdin=""):
        """Run a command on `machine`, and return its stdout and stderr even if it fails."""
        self.monkeypatch.setenv("HOME", str(machine.home))
        with suppress(AwikiError):
            run_command(*arguments, stdin=stdin)
        return "".join(self.capsys.readouterr())

    def create_name(self):
        return f"item-{next(self.numbers)}"

    def create_secret_body(self):
        word = SECRET_WORD
        return (
            f"# {word} {self.create_name()}\n\nThe {QUERY}: {word} #{word} [[{word}]] [[beacon]]\n"
        )

    def list_secret_paths(self, machine):
        files = machine.read_synced_files()
        return sorted(path for path, data in files.items() if SECRET_WORD.encode() in data)

    def choose_flagged_page(self):
        """Return a random note that has the secret word and `private: true`, or None."""
        paths = [
            path
            for path in self.list_secret_paths(self.owner)
            if "private: true" in self.owner.read(path) and not path.startswith("raw/")
        ]
        return self.random.choice(paths) if paths else None

    def step_write_private_note(self):
        text = f"---\nprivate: true\n---\n{self.create_secret_body()}"
        self.owner.write(f"research/{self.create_name()}.md", text)

    def step_save_public_page(self):
        self.run_on(self.owner, "save", "--title", self.create_name(), stdin=f"The {QUERY}.")

    def step_make_pushed_page_private(self):
        name = self.create_name()
        self.run_on(self.owner, "save", "--title", name, stdin="Public at first.")
        self.step_push_and_pull()
        self.owner.write(
            f"research/{name}.md", f"---\nprivate: true\n---\n{self.create_secret_body()}"
        )

    def step_create_private_directory(self):
        directory = f"tools/{self.create_name()}"
        self.owner.write(f"{directory}/inner/{self.create_name()}.md", self.create_secret_body())
        entries = json.loads(self.run_on(self.owner, "config", "get", "private_folders", "--json"))
        setting = ",".join([*entries["value"], directory])
        if self.random.random() < 0.5:
            self.run_on(self.owner, "config", "set", "private_folders", setting)
        else:
            # An edit of wiki.yaml leaves no marker note until the next write.
            self.owner.write("wiki.yaml", f"private_folders: [{setting}]\n")
        self.private_directories.append(directory)

    def step_move_private_directory(self):
        if not self.private_directories:
            return
        old_path = self.private_directories.pop(
            self.random.randrange(len(self.private_directories))
        )
        new_path = f"{self.random.choice(['research', 'tools'])}/{self.create_name()}"
        if self.random.random() < 0.5:
            (self.owner / old_path).rename(self.owner / new_path)
        else:
            shutil.copytree(self.owner / old_path, self.owner / new_path)
            shutil.rmtree(self.owner / old_path)
        self.private_directories.append(new_path)

    def step_add_private_page_with_source(self):
        raw_path = f"raw/{self.create_name()}.md"
        self.owner.write(raw_path, body := self.create_secret_body())
        text = f"---\nprivate: true\nsources: [{raw_path}]\n---\n{body}"
        self.owner.write(f"research/{self.create_name()}.md", text)

    def step_move_private_page(self):
        if path := self.choose_flagged_page():
            (self.owner / path).rename(self.owner / f"decisions/{self.create_name()}.md")

    def step_break_properties(self):
        if path := self.choose_flagged_page():
            self.owner.replace_text(path, "private: true\n", "private: true\ntags: [\n")

    def step_create_conflict_copy(self):
        if path := self.choose_flagged_page():
            copy_path = path.replace(".md", f" (conflicted copy {next(self.numbers)}).md")
            self.owner.write(copy_path, self.create_secret_body())

    def step_delete_private_page(self):
        if path := self.choose_flagged_page():
            (self.owner / path).unlink()

    def step_purge_private_page(self):
        if path := self.choose_flagged_page():
            self.run_on(self.owner, "delete", "--purge", "--yes", path)
            assert not (self.owner / path).exists()

    def step_delete_caches(self):
        machine = self.random.choice([self.owner, self.mirror])
        shutil.rmtree(machine.home / ".cache", ignore_errors=True)

    def step_push_and_pull(self):
        for machine, command in ((self.owner, "push"), (self.clone, "pull"), (self.clone, "push")):
            self.run_on(machine, command)

    def step_sync_markdown(self):
        # Any write records in marker notes what only the owner's machine knows to be private.
        self.run_on(self.owner, "index")
        files = self.owner.read_synced_files()
        for path in self.mirror.read_synced_files().keys() - files.keys():
            (self.mirror / path).unlink()
        for path, data in files.items():
            self.mirror.write(path, data)
        self.run_on(self.mirror, "init", self.mirror.root)

    def check_machine(self, machine):
        show_commands = [("show", path) for path in self.list_secret_paths(machine)]
        for command in (*READ_COMMANDS, *show_commands):
            assert SECRET_WORD not in self.run_on(machine, *command).lower(), command
        for event in ({"prompt": QUERY}, {"hook_event_name": "SessionStart"}):
            assert SECRET_WORD not in self.run_on(machine, "context", stdin=json.dumps(event))
        assert PUBLIC_PATH in self.run_on(machine, "search", "beacon")

    def check_server(self):
        show_calls = [("show", {"page": path}) for path in self.list_secret_paths(self.owner)]
        for name, arguments in (*SERVER_CALLS.items(), *show_calls):
            status, reply = self.server.call_operation(self.token, name, **arguments)
            assert SECRET_WORD not in reply.lower(), name
            assert (status == 200) == (name != "show"), (name, reply)


@pytest.mark.parametrize("seed", range(3))
def test_secret_word_appears_in_no_output(tmp_path, monkeypatch, capsys, seed):
    with Server(tmp_path).run_process() as server:
        model = PrivacyModel(server, seed, tmp_path, monkeypatch, capsys)
        step_names = [name for name in dir(model) if name.startswith("step_")]
        # The first steps create private notes for the later ones to change.
        history = ["step_add_private_page_with_source", "step_create_private_directory"]
        history += model.random.sample(step_names * 2, STEP_COUNT)
        for step_index, name in enumerate([*history, "step_push_and_pull", "step_sync_markdown"]):
            getattr(model, name)()
            try:
                model.check_machine(model.owner)
                model.check_server()
                if name == "step_sync_markdown":
                    model.check_machine(model.mirror)
                if name == "step_push_and_pull":
                    model.check_machine(model.clone)
                    assert SECRET_WORD not in read_all_objects(model.remote)
            except AssertionError as error:
                error.add_note(f"steps: {history[: step_index + 1]}")
                raise
        assert model.list_secret_paths(model.owner)
