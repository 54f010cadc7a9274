"""Simulates several machines in one test, each with its own home directory and vault."""

import subprocess

from conftest import Cli, NoteDirectory


def run_git(directory, *args):
    identity = ("-c", "user.name=A Person", "-c", "user.email=person@example.com")
    command = [
        "git",
        "-C",
        str(directory),
        "-c",
        "core.quotePath=false",
        *identity,
        *map(str, args),
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def create_bare_repository(path):
    path.mkdir()
    run_git(path, "init", "--bare", "--quiet")
    return path


def read_all_objects(repository):
    """Return the contents of all objects in `repository`, including unreachable ones."""
    command = ["git", "-C", str(repository), "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")


class Machine(Cli, NoteDirectory):
    def __init__(self, base_directory, name):
        self.home = base_directory / "Users" / name
        self.home.mkdir(parents=True)
        self.root = self.home / f"{name} wiki"

    def __call__(self, *args, env=None, **options):
        return super().__call__(*args, env={"HOME": str(self.home), **(env or {})}, **options)

    def save_page(self, title, text):
        return self.json("save", "--title", title, stdin=text)["path"]

    def replace_text(self, path, old_text, new_text):
        assert old_text in self.read(path)
        self.write(path, self.read(path).replace(old_text, new_text))

    def run_git(self, *args):
        return run_git(self.root, *args)

    def read_synced_files(self):
        """Return the files that Obsidian Sync transfers by default, by path."""
        return {
            path: data
            for path, data in self.snapshot().items()
            if path.endswith(".md") and "/." not in f"/{path}"
        }
