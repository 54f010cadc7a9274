"""Runs the `git` program with a controlled environment."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from subprocess import CompletedProcess
from typing import IO

from awiki.core import files, process
from awiki.core.errors import AwikiError

# When awiki runs inside a git hook, these variables point to that hook's repository.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(?:DIR|COMMON_DIR|WORK_TREE|NAMESPACE|QUARANTINE_PATH|\w+_FILE|\w*OBJECT_\w+|\w+_PATHSPECS)"
)
# Prefixes of the only GIT_* variables that an unattended git inherits: it needs them for remotes.
_TRANSPORT_VARIABLES = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG_", "GIT_EXEC_PATH")
# These settings name programs for git to run, and the repository may be untrusted.
_DISABLE_HOOKS_OPTIONS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


class MissingGitError(AwikiError):
    """git is not installed."""


@contextmanager
def _report_missing_git() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise MissingGitError("this needs git, which is not on PATH; install it") from None


def _build_user_environment(variables: Mapping[str, str]) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not _REPOSITORY_VARIABLES.fullmatch(name)
    }
    return {**inherited, **variables}


def run_captured(
    directory: str,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    stdin: bytes,
    output_file: IO[bytes] | None = None,
    timeout: float | None = None,
) -> CompletedProcess[bytes]:
    """Run git in `directory` with the user's configuration and the extra environment `variables`.

    Stdout goes to `output_file` if one is passed, and is captured otherwise. Raises
    ProgramTimeoutError after `timeout` seconds.
    """
    with _report_missing_git():
        return process.run_program(
            ["git", *arguments],
            stdin=stdin,
            cwd=directory,
            env=_build_user_environment(variables),
            output_file=output_file,
            timeout=timeout,
        )


def run_interactive(directory: str, arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Run git like `run_captured`, but on the standard streams, and return its exit status."""
    with _report_missing_git():
        environment = _build_user_environment(variables)
        return process.run_interactive(["git", *arguments], cwd=directory, env=environment)


def run_unattended(
    directory: str, *arguments: str, stdin: bytes = b"", timeout: int = 120, **variables: str
) -> CompletedProcess[bytes]:
    """Run git in `directory` without prompts or hooks, and with its messages in English.

    `variables` are added to its environment. Raises ProgramTimeoutError after `timeout` seconds.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_TRANSPORT_VARIABLES)
    }
    with _report_missing_git():
        return process.run_program(
            ["git", *_DISABLE_HOOKS_OPTIONS, *arguments],
            stdin=stdin,
            cwd=directory,
            env={**inherited, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **variables},
            timeout=timeout,
            # Without a controlling terminal, ssh fails instead of prompting.
            new_session=True,
        )


def merge_file(ours: bytes, base: bytes, theirs: bytes, *options: str) -> CompletedProcess[bytes]:
    """Run `git merge-file OPTIONS`. Stdout is the merged text; the status counts the conflicts."""
    versions = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory(prefix="awiki-") as directory:
        for name, content in versions.items():
            files.replace_file(os.path.join(directory, name), content, durable=False)
        return run_unattended(directory, "merge-file", "--stdout", *options, *versions)
