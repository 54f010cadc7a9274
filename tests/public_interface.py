"""Describes the public interface of the awiki on `PYTHONPATH`, as JSON on stdout.

It uses only `python -m awiki` and `awiki.Wiki`, so it runs against every release. `HOME` must be an
empty directory. The arguments are the names of the commands to describe.
"""

import argparse
import inspect
import json
import marshal
import os
import re
import runpy
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import yaml

from awiki import Wiki

HOME = Path.home()
# Each line runs with --json, in this order.
COMMAND_LINES = """
    init wiki
    config set model.backend command
    config set model.command false
    config get topics
    config show
    tag add postgres --alias pg
    save --title Pool --topic decisions --tags pg,db --file text.md
    save --title Timeouts --file text.md
    link Timeouts Pool
    pin Pool
    unpin Pool
    ingest guide.md
    raw Guide
    reingest Guide
    search pool
    recall pool
    show Pool
    list
    graph Pool
    graph stats
    lint
    tag suggest
    tag fix
    index
    rename Timeouts deadlines
    delete Pool --dry-run
    undo
    undo --list
    log
    status
    traces
    schema
    schema add-type runbook --sections Steps
    capture --user Why? --assistant Because. --project shop
    handoff --title Work --project shop --file handoff.md
    sync --include-live
    curate
    curate --review
    curate --extract
    janitor --dry-run
    worker run
    worker status
    worker log
    source add project
    source list
    refs list
    follow list
    token add ana
    token list
    token revoke ana
    token add ben
    vault list
    hook install --agent claude
    hook status --agent claude
    skills install --agent claude
    skills status --agent claude
    doctor
"""
# Stored files, by glob pattern relative to `HOME`.
STORED_FILES = (
    ".claude/skills/awiki-save/.*",
    ".config/agent-wiki/config.yaml",
    ".config/agent-wiki/server.yaml",
    ".local/state/awiki/hosts/*.json",
    ".local/state/awiki/vaults/*/journal/*",
    ".local/state/awiki/vaults/*/sync/stamps",
    ".local/state/awiki/vaults/*/traces.jsonl",
    ".local/state/awiki/vaults/*/worker/log",
    ".local/state/awiki/vaults/*/worker/queue.db",
    "wiki/raw/*.meta.yaml",
    "wiki/wiki.yaml",
)


def capture_parser(command):
    """Return the parser that `awiki COMMAND --help` prints."""
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        mock.patch.object(os, "_exit"),
        mock.patch.object(sys, "argv", ["awiki", command, "--help"]),
        suppress(SystemExit),
    ):
        runpy.run_module("awiki", run_name="__main__")
    assert print_help.called, f"there is no command {command}"
    return print_help.call_args.args[0]


def describe_arguments(command):
    """Return the flags, hidden ones included, and the positional arguments by index."""
    arguments, positional_count = {}, 0
    for action in capture_parser(command)._actions:
        names = action.option_strings or [f"positional {positional_count}"]
        positional_count += not action.option_strings
        description = {"takes_value": action.nargs != 0}
        if action.choices:
            description["choices"] = list(action.choices)
        arguments.update(dict.fromkeys(names, description))
    return arguments


def describe_parameters(method):
    """Return `NAME` or `NAME=DEFAULT` for each parameter, after its index if it is positional."""
    options = {}
    if sys.version_info >= (3, 14):  # noqa: UP036 (release 0.1.0 is described on Python 3.11)
        import annotationlib

        options["annotation_format"] = annotationlib.Format.STRING
    parameters = inspect.signature(method, **options).parameters.values()
    descriptions = []
    for index, parameter in enumerate(p for p in parameters if p.name != "vault"):
        prefix = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{index}: "
        suffix = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        descriptions.append(prefix + parameter.name + suffix)
    return descriptions


def describe_wiki(wiki):
    members = {name: getattr(wiki, name) for name in dir(wiki) if not name.startswith("_")}
    return {
        name: describe_parameters(member) if callable(member) else "property"
        for name, member in members.items()
    }


def list_key_paths(value, prefix=""):
    """Return the dotted path of each key in `value`. A key that is data, like a path, is `*`."""
    if isinstance(value, list | tuple):
        return {path for item in value for path in list_key_paths(item, prefix)}
    key_paths = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        path = prefix + (key if re.fullmatch(r"[a-z_]+(256)?", str(key)) else "*")
        key_paths |= {path, *list_key_paths(item, f"{path}.")}
    return key_paths


def run_json_command(command_line):
    command = [sys.executable, "-m", "awiki", *shlex.split(command_line), "--json"]
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert process.stdout, f"{command_line}: {process.stderr}"
    return json.loads(process.stdout)


def load_stored_file(path):
    if path.suffix == ".yaml":
        return yaml.safe_load(path.read_text())
    if path.name == "stamps":
        return marshal.loads(path.read_bytes())
    if path.suffix != ".db":
        return json.loads(path.read_bytes().partition(b"\n")[0])
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    with closing(sqlite3.connect(path)) as connection:
        return [{table: {column: None}} for table, column in connection.execute(query)]


def create_inputs():
    (HOME / "text.md").write_text("The pool is capped at twenty. [[missing]]\n")
    (HOME / "guide.md").write_text("# Guide\n\nRetry three times.\n")
    (HOME / "handoff.md").write_text("## Where we are\n\nHalfway.\n\n## Next steps\n\nFinish.\n")
    (HOME / "project").mkdir()
    (HOME / "project/main.py").write_text("print(1)\n")
    transcript = HOME / ".claude/projects/shop/s1.jsonl"
    transcript.parent.mkdir(parents=True)
    with transcript.open("w") as file:
        for role, text in [("user", "Why is checkout slow?"), ("assistant", "It has no index.")]:
            turn = {"type": role, "uuid": role, "timestamp": "2026-03-01T10:00:00.000Z"}
            turn |= {"cwd": "/srv/shop", "message": {"role": role, "content": text}}
            print(json.dumps(turn), file=file)


def main(commands):
    os.chdir(HOME)
    create_inputs()
    outputs = {line.strip(): run_json_command(line) for line in COMMAND_LINES.strip().splitlines()}
    interface = {
        "commands": {command: describe_arguments(command) for command in commands},
        "settings": sorted(outputs.pop("config show")),
        "wiki": describe_wiki(Wiki()),
        "json_fields": {line: sorted(list_key_paths(output)) for line, output in outputs.items()},
        "stored_keys": {
            pattern: sorted(list_key_paths([load_stored_file(p) for p in HOME.glob(pattern)]))
            for pattern in STORED_FILES
        },
    }
    json.dump(interface, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1:])
