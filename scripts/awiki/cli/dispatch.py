"""The `awiki` entry point, which loads and runs only the script of the requested command."""

import gc

# `from importlib.machinery import ...` would import `warnings` too, which takes 1 ms.
import importlib.machinery
import os
import sys

from awiki.cli import fast_imports
from awiki.core import app_directories
from awiki.core.errors import EXIT_INTERRUPTED
from awiki.core.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_LATENCY_CRITICAL_COMMANDS = ("context", "search")


def _read_summary(command: str) -> str:
    """Return the first docstring line of `command`, as text: loading all scripts takes 100 ms."""
    with open(app_directories.get_script_path(command), encoding="utf-8") as script:
        return script.readline().strip().strip('"')


def load_command(command: str) -> ModuleType:
    """Return the script of `command` as a module, which defines `parser` and `main(argv)`."""
    module = type(sys)(f"awiki_{command}")
    loader = importlib.machinery.SourceFileLoader(
        module.__name__, app_directories.get_script_path(command)
    )
    loader.exec_module(module)
    return module


def split_command(argv: list[str]) -> tuple[str, list[str]]:
    """Split `argv` into the command name and its arguments, which include a leading `--vault`."""
    first = argv[0] if argv else ""
    command_index = 2 if first == "--vault" else 1 if first.startswith("--vault=") else 0
    if len(argv) <= command_index:
        return "", []
    return argv[command_index], argv[:command_index] + argv[command_index + 1 :]


def _render_help() -> str:
    from awiki.cli.overview import render_overview

    return render_overview({name: _read_summary(name) for name in app_directories.list_commands()})


def main(argv: list[str]) -> int:
    command, arguments = split_command(argv)
    if command == "help" and arguments:
        command, arguments = arguments[0], ["--help"]
    if command in app_directories.list_commands():
        return int(load_command(command).main(arguments))
    if command == "--version":
        print(f"awiki {__version__}")
        return 0
    if command in ("help", "--help", "-h"):
        print(_render_help())
        return 0
    if not command:
        print(_render_help(), file=sys.stderr)
        return 2
    import difflib

    matches = difflib.get_close_matches(command, app_directories.list_commands(), 1)
    hint = f"did you mean `awiki {matches[0]}`?" if matches else "`awiki --help` lists the commands"
    print(f"awiki: there is no command {command!r}; {hint}", file=sys.stderr)
    return 2


def launch() -> None:
    """Run `sys.argv` and exit without interpreter finalization, which costs 2 ms per prompt.

    Installed launchers import `awiki.cli.dispatch.launch`, so this name is public.
    """
    gc.set_threshold(100_000)
    fast_imports.install_finder(lazy=split_command(sys.argv[1:])[0] in _LATENCY_CRITICAL_COMMANDS)
    try:
        exit_status = main(sys.argv[1:])
    except KeyboardInterrupt:
        exit_status = EXIT_INTERRUPTED
    except Exception as error:
        from awiki.core import error_log

        error_log.log_background_error(error)
        raise
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(exit_status)
