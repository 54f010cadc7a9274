"""Installing, parsing and removing awiki's single entry in the user's crontab."""

import os
import re
import shlex
import shutil
from itertools import takewhile

from awiki.core import process
from awiki.core.errors import AwikiError
from awiki.maintenance.schedule import entry
from awiki.maintenance.schedule.entry import ScheduleEditResult, ScheduleEntry
from awiki.maintenance.schedule.options import ScheduleOptions
from awiki.vault.vault import Vault

# `crontab -l` also fails if the user has no crontab. This matches the stderr of that case in Vixie
# cron and BusyBox, and an empty stderr.
_NO_CRONTAB_PATTERN = r"no crontab|No such file|\A\Z"


def is_available() -> bool:
    """Return whether the `crontab` program is on PATH."""
    return shutil.which("crontab") is not None


def _run_crontab(argument: str, stdin: str = "") -> tuple[int, str, str]:
    """Run `crontab ARGUMENT`, and return its exit status, its stdout and its stderr as one line."""
    environment = {**os.environ, "LC_ALL": "C"}
    completed = process.run_program(
        ["crontab", argument],
        stdin=os.fsencode(stdin),
        env=environment,
        timeout=entry.TIMEOUT_SECONDS,
    )
    stderr = " ".join(os.fsdecode(completed.stderr).split())
    return completed.returncode, os.fsdecode(completed.stdout), stderr


def read_crontab() -> list[str]:
    """Return the crontab's lines. An unreadable one raises, so it is never overwritten as empty."""
    exit_status, stdout, stderr = _run_crontab("-l")
    if exit_status and not re.search(_NO_CRONTAB_PATTERN, stderr):
        raise AwikiError(f"`crontab -l` failed: {stderr}")
    return stdout.removesuffix("\n").split("\n") if stdout and not exit_status else []


def write_crontab(lines: list[str]) -> None:
    """Replace the whole crontab with `lines`."""
    exit_status, _, stderr = _run_crontab("-", "".join(f"{line}\n" for line in lines))
    if exit_status:
        raise AwikiError(f"crontab rejected the change: {stderr}")


def quote_argument(argument: str) -> str:
    """Return `argument` quoted so that it passes unchanged through cron and its shell.

    Most crons end the command at a bare `%` and drop the backslash of `\\%`; BusyBox does neither.
    Outside quotes, `\\%` reaches the program as `%` in both cases. Debian's cron also collapses
    `\\\\` to one backslash, so a pair of quotes follows each backslash.
    """
    if "\n" in argument or "\r" in argument:
        raise AwikiError(f"a crontab cannot contain the line break in {argument!r}; rename it")
    segments = (
        segment and shlex.quote(segment).replace("\\", "\\''") for segment in argument.split("%")
    )
    return "\\%".join(segments)


_ENTRY_MARKER = " # awiki schedule"


def _is_awiki_entry(line: str) -> bool:
    return line.rstrip().endswith(_ENTRY_MARKER) and not line.lstrip().startswith("#")


def _format_entry(vault: Vault, options: ScheduleOptions) -> str:
    """Return the hourly crontab line."""
    minute, command = entry.compute_minute(vault), entry.build_command(vault, options)
    environment = entry.build_environment(options)
    assignments = [f"{name}={quote_argument(value)}" for name, value in environment.items()]
    fields = [f"{minute} * * * *", *assignments, *map(quote_argument, command)]
    return " ".join(fields) + _ENTRY_MARKER


def _parse_entry(line: str) -> ScheduleEntry:
    """Parse `line`, in which the user may have changed the times or added a redirection.

    Fields that cannot be parsed are left empty.
    """
    try:
        tokens = shlex.split(line.rstrip().removesuffix(_ENTRY_MARKER))
    except ValueError:
        tokens = []
    tokens = tokens[1 if line.lstrip().startswith("@") else 5 :]
    assignments = list(takewhile(lambda token: "=" in token.partition("/")[0], tokens))
    environment = dict(assignment.partition("=")[::2] for assignment in assignments)
    return entry.parse_entry(tokens[len(assignments) :], environment, line)


def _select_own_entries(lines: list[str]) -> list[ScheduleEntry]:
    """Return awiki's entries among `lines` that belong to the current HOME.

    A crontab is per user and not per HOME, so it may hold the entry of another installation.
    """
    home = os.path.expanduser("~")
    entries = map(_parse_entry, filter(_is_awiki_entry, lines))
    return [item for item in entries if item.environment.get("HOME", home) == home]


def find_entry() -> ScheduleEntry | None:
    """Return the entry of the current HOME, or None."""
    if not is_available():
        return None
    return next(iter(_select_own_entries(read_crontab())), None)


def install_entry(
    vault: Vault, options: ScheduleOptions, *, dry_run: bool = False
) -> ScheduleEditResult:
    """Add the entry for `vault`, replacing awiki's earlier ones. All other lines are preserved."""
    line = _format_entry(vault, options)
    if not is_available():
        return ScheduleEditResult("manual", line, None)
    old_lines = read_crontab()
    index = next((i for i, text in enumerate(old_lines) if _is_awiki_entry(text)), len(old_lines))
    new_lines = [text for text in old_lines if not _is_awiki_entry(text)]
    new_lines.insert(index, line)
    previous = _parse_entry(old_lines[index]) if index < len(old_lines) else None
    if new_lines != old_lines and not dry_run:
        write_crontab(new_lines)
    action = "unchanged" if new_lines == old_lines else "updated" if previous else "installed"
    return ScheduleEditResult(action, line, previous)


def uninstall_entry(*, dry_run: bool = False) -> ScheduleEditResult:
    """Remove the entries of the current HOME. All other lines are preserved."""
    lines = read_crontab() if is_available() else []
    entries = _select_own_entries(lines)
    if not entries:
        return ScheduleEditResult("unchanged", "", None)
    if not dry_run:
        removed_lines = {item.line for item in entries}
        write_crontab([line for line in lines if line not in removed_lines])
    return ScheduleEditResult("removed", "", entries[0])
