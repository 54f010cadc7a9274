"""Running the installed commands that the checks verify."""

import os

from awiki.core import process
from awiki.core.errors import AwikiError

TIMEOUT_SECONDS = 20


def get_last_line(output: bytes) -> str:
    """Return the last non-blank line of `output`, which in stderr usually states the error."""
    return os.fsdecode(output).strip().rpartition("\n")[2]


def read_program_output(command: list[str], environment: dict[str, str], stdin: str = "") -> str:
    """Run `command` in `environment` with the input `stdin`, and return its stdout.

    Raises AwikiError if it cannot be started, times out or exits with a non-zero status.
    """
    try:
        completed = process.run_program(
            command, stdin=stdin.encode(), env=environment, timeout=TIMEOUT_SECONDS
        )
    except OSError as error:
        raise AwikiError(f"{command[0]}: {error.strerror}") from None
    if completed.returncode:
        fallback = f"{command[0]} exited with status {completed.returncode}"
        raise AwikiError(get_last_line(completed.stderr) or fallback)
    return os.fsdecode(completed.stdout)
