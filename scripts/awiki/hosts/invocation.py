"""The command with which hooks and skills run awiki. It is absolute, as hosts restrict `PATH`."""

import os
import shlex
import sys

from awiki.core import app_directories, platform

POSIX_SHELL, POWERSHELL, CMD_SHELL = "posix", "powershell", "cmd"
_PROGRAM_NAME = f"awiki{platform.EXECUTABLE_SUFFIX}"
_MODULE_ARGUMENTS = ["-P", "-m", "awiki"]
# Windows has no `env` program, so the library's directory follows these arguments.
_CODE_ARGUMENTS = [
    "-P",
    "-c",
    "import sys;sys.path.insert(0,sys.argv.pop(1));import awiki.__main__",
]
# PowerShell treats typographic quotes as quotes too.
_POWERSHELL_QUOTES = "'\u2018\u2019\u201a\u201b"


def get_user_bin_path(name: str) -> str:
    return os.path.join(os.path.expanduser("~"), ".local", "bin", name + platform.EXECUTABLE_SUFFIX)


def get_awiki_command() -> list[str]:
    """Return the argv prefix that starts this installation of awiki, however it was invoked."""
    if os.path.basename(sys.argv[0]).removesuffix(platform.EXECUTABLE_SUFFIX) in ("awiki", "aw"):
        launcher_path = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), _PROGRAM_NAME)
        if os.path.isfile(launcher_path):
            link_path = get_user_bin_path("awiki")
            path = link_path if os.path.realpath(link_path) == launcher_path else launcher_path
            return [platform.make_shell_neutral(path)]
    # No script path is used: Python exits with status 2 if a script is missing, and hosts block
    # the prompt on that status.
    library = app_directories.LIBRARY_DIRECTORY
    if platform.IS_WINDOWS:
        python = platform.make_shell_neutral(sys.executable)
        return [python, *_CODE_ARGUMENTS, platform.to_slashes(library)]
    return [platform.ENV_PROGRAM, f"PYTHONPATH={library}", sys.executable, *_MODULE_ARGUMENTS]


def join_command(command: list[str], windows_shell: str = POSIX_SHELL) -> str:
    """Return the command line for `command`, which on Windows is quoted for `windows_shell`.

    There, a line without quotes works in all three shells. That matters because Cursor and VS Code
    also run Claude Code's hooks.
    """
    if not platform.IS_WINDOWS:
        return shlex.join(command)
    words = [_quote_word(word, windows_shell) for word in command]
    # Without the call operator, PowerShell evaluates a quoted program as a string.
    needs_operator = windows_shell == POWERSHELL and words != command
    return " ".join(["&", *words] if needs_operator else words)


def _quote_word(word: str, shell: str) -> str:
    if word and word[0] != "~" and all(char.isalnum() or char in "_./:~-" for char in word):
        return word
    if shell == POWERSHELL:
        return f"'{''.join(char * 2 if char in _POWERSHELL_QUOTES else char for char in word)}'"
    if shell == CMD_SHELL:
        # A backslash before the closing quote would escape it.
        return f'"{word}{"\\" * (len(word) - len(word.rstrip("\\")))}"'
    return shlex.quote(word)


def split_command_line(command_line: str) -> list[str]:
    """Return the argv of a `command_line` from `join_command`. Raises ValueError if malformed."""
    if not command_line.startswith("& "):
        return shlex.split(command_line)
    import re

    return [
        word or re.sub(rf"([{_POWERSHELL_QUOTES}])\1", r"\1", quoted)
        for quoted, word in re.findall(r"'((?:[^']|'')*)'|(\S+)", command_line[2:])
    ]


def format_shell_command(vault: str | None) -> str:
    """Return the shell text that replaces `awiki` to work in `vault` (None: the default vault)."""
    return join_command([*get_awiki_command(), *(["--vault", vault] if vault else [])])


def split_command(command: list[str]) -> tuple[list[str], list[str]]:
    """Return the paths that `command` requires to start awiki, and the arguments passed to awiki.

    Both lists are empty unless `command` starts with a prefix of the form of `get_awiki_command()`.
    """
    if command and os.path.isabs(command[0]) and os.path.basename(command[0]) == _PROGRAM_NAME:
        return command[:1], command[1:]
    if command[:1] == [platform.ENV_PROGRAM] and command[3:6] == _MODULE_ARGUMENTS:
        return [command[2], os.path.join(command[1].partition("=")[2], "awiki")], command[6:]
    if command[1:4] == _CODE_ARGUMENTS and command[4:]:
        return [command[0], os.path.join(command[4], "awiki")], command[5:]
    return [], []
