"""Starts every program that awiki runs. A program that cannot be started raises OSError.

Hooks load this module for `start_detached`, so each function imports `subprocess` itself.
"""

import os
import sys
import time

from awiki.core import app_directories, files, platform
from awiki.core.errors import AwikiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from subprocess import CompletedProcess, Popen
    from typing import IO

_POLL_INTERVAL = 0.1


class ProgramTimeoutError(AwikiError):
    """A program was killed because it ran for longer than its timeout."""

    def __init__(self, program: str, timeout: float) -> None:
        super().__init__(f"{program} did not finish within {timeout} s; try again later")


class OutputTooLargeError(AwikiError):
    """A program was killed because it wrote more than its output limit."""


def build_minimal_environment(home: str) -> dict[str, str]:
    """Return the variables that any program needs, with `home` as the home directory."""
    names = filter(os.environ.get, platform.SYSTEM_VARIABLES)
    return {**{name: os.environ[name] for name in names}, platform.HOME_VARIABLE: home}


def run_program(
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    output_file: IO[bytes] | None = None,
    merge_stderr: bool = False,
    new_session: bool = False,
) -> CompletedProcess[bytes]:
    """Run `command` with `stdin` as its input, and return its exit status and captured output.

    `env` replaces the environment. Stdout goes to `output_file` if one is passed, and
    `merge_stderr` sends stderr to stdout. With `new_session` the program has no terminal to
    prompt on. Raises ProgramTimeoutError after `timeout` seconds.
    """
    import subprocess

    try:
        return subprocess.run(
            command,
            input=stdin,
            stdout=output_file or subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            cwd=cwd,
            env=env,
            timeout=timeout,
            **(platform.get_new_session_options() if new_session else {}),
        )
    except subprocess.TimeoutExpired as error:
        raise ProgramTimeoutError(command[0], timeout or error.timeout) from None


def run_interactive(
    command: Sequence[str], *, cwd: str | None = None, env: Mapping[str, str] | None = None
) -> int:
    """Run `command` on this process's standard streams, and return its exit status."""
    import subprocess

    return subprocess.run(command, cwd=cwd, env=env).returncode


def run_supervised(
    command: Sequence[str],
    *,
    stdin: bytes,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    max_output_bytes: int,
) -> CompletedProcess[bytes]:
    """Run `command` like `run_program`, and kill all its descendants when the call ends.

    They are also killed if this process dies, even by SIGKILL. Raises ProgramTimeoutError after
    `timeout` seconds, and OutputTooLargeError if stdout or stderr exceeds `max_output_bytes`.
    """
    import subprocess
    import tempfile

    if command[0].lower().endswith((".bat", ".cmd")) and any(
        set(argument) & set('"%&<>^|\n') for argument in command[1:]
    ):
        raise AwikiError(
            f"cmd.exe would interpret the arguments of the batch file {command[0]}",
            hint="name the program's .exe file in model.command",
        )
    # With pipes in place of files, a grandchild that kept one open would block the reader.
    with (
        tempfile.TemporaryFile() as input_file,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        input_file.write(stdin)
        input_file.seek(0)
        with platform.ProcessGroup() as group:
            child = group.start_program(
                command, stdin=input_file, stdout=stdout, stderr=stderr, cwd=cwd, env=env
            )
            try:
                _wait_within_limits(child, command[0], timeout, (stdout, stderr), max_output_bytes)
            finally:
                child.kill()
                child.wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, child.returncode, stdout.read(), stderr.read())


def _wait_within_limits(
    child: Popen[bytes],
    program: str,
    timeout: float,
    output_files: Sequence[IO[bytes]],
    max_output_bytes: int,
) -> None:
    """Wait for `child` to exit, polling `timeout` and the size of each of `output_files`."""
    import contextlib
    import subprocess

    deadline = time.monotonic() + timeout
    while child.returncode is None:
        if time.monotonic() > deadline:
            raise ProgramTimeoutError(program, timeout)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_INTERVAL)
        if any(os.fstat(file.fileno()).st_size > max_output_bytes for file in output_files):
            raise OutputTooLargeError(f"{program} wrote more than {max_output_bytes} bytes")


def start_detached(arguments: Sequence[str], log_path: str = os.devnull) -> None:
    """Start `awiki ARGUMENTS` in a new session, appending its output to `log_path`.

    The child inherits none of this process's pipes, so their reader does not wait for it. If it
    fails, it records the error in the error log.
    """
    import subprocess

    from awiki.core import error_log

    with open(files.open_private_log(log_path), "ab") as log_file:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "awiki", *arguments],
            env={
                **os.environ,
                "PYTHONPATH": app_directories.LIBRARY_DIRECTORY,
                error_log.BACKGROUND_VARIABLE: "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=subprocess.STDOUT,
            **platform.get_new_session_options(),
        )
