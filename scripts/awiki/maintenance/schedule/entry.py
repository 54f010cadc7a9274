"""The scheduled command and its environment, which are the same for every scheduler."""

import os
import shutil

from awiki.core import app_directories, files, platform, process
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.curation.llm import backends
from awiki.hosts import invocation, registry
from awiki.maintenance.schedule.options import OPTIONAL_TASKS, ScheduleOptions
from awiki.vault.vault import Vault

TIMEOUT_SECONDS = 60
# A scheduler sets none of these, and takes HOME from the user's account, so the entry sets them.
_XDG_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")


class ScheduleEntry(Record):
    """An entry, shown as `line`, that runs `program` with `environment`, `options` and `vault`."""

    line: str
    vault: str
    options: ScheduleOptions
    program: list[str]
    environment: dict[str, str]


class ScheduleEditResult(Record):
    """`action` is installed, updated, removed, unchanged, or manual without a crontab program.

    `line` is the current entry, and `before` the previous one.
    """

    action: str
    line: str
    before: ScheduleEntry | None


def get_location_variables() -> dict[str, str]:
    """Return the variables set in this process that locate awiki's and the hosts' files."""
    variables = {name: os.environ[name] for name in _XDG_VARIABLES if os.environ.get(name)}
    host_variables = [
        name for host in registry.HOST_NAMES for name in registry.get_host(host).env_variables
    ]
    for name in filter(os.environ.get, ["AGENT_WIKI_CONFIG_DIR", *host_variables]):
        # Paths are made absolute because a scheduler has another working directory. A relative
        # OPENCODE_DB is resolved against OpenCode's data directory, so it is left unchanged.
        value = os.environ[name]
        variables[name] = value if name == "OPENCODE_DB" else app_directories.expand_path(value)
    return variables


def build_environment(options: ScheduleOptions) -> dict[str, str]:
    variables = get_location_variables()
    # Task Scheduler passes the user's PATH. That of cron and launchd contains neither the model's
    # program nor the Node.js that it may need.
    if "worker" in options.extras and not platform.IS_WINDOWS:
        programs = filter(None, map(shutil.which, (backends.get_program_name(), "node", "git")))
        directories = [*map(os.path.dirname, programs), *os.defpath.split(os.pathsep)]
        variables["PATH"] = os.pathsep.join(dict.fromkeys(directories))
    return {platform.HOME_VARIABLE: os.path.expanduser("~"), **variables}


def build_command(vault: Vault, options: ScheduleOptions) -> list[str]:
    arguments = ["schedule", "run", "--vault", vault.root, *options.arguments]
    return [*invocation.get_awiki_command(), *arguments]


def compute_minute(vault: Vault) -> int:
    """Return the minute of the hourly run, which is a hash of `vault.root` to spread the load."""
    return int(app_directories.hash_path(vault.root), 16) % 60


def parse_entry(command: list[str], environment: dict[str, str], line: str = "") -> ScheduleEntry:
    """Return the entry that runs `command`. Fields that cannot be parsed are left empty."""
    arguments = invocation.split_command(command)[1]
    vault = arguments[arguments.index("--vault") + 1] if "--vault" in arguments[:-1] else ""
    program = command[: -len(arguments)] if arguments else []
    extras = tuple(name for name in OPTIONAL_TASKS if f"--{name}" in arguments)
    options = ScheduleOptions("--fix" in arguments, extras)
    return ScheduleEntry(
        line or invocation.join_command(command), vault, options, program, environment
    )


def prepare_log_path() -> str:
    """Return the log for the output that cron would mail, after creating its directory."""
    directory = files.create_private_directory(app_directories.get_state_directory())
    return os.path.join(directory, "schedule.log")


def run_scheduler_program(*command: str) -> None:
    """Run `command`, and raise AwikiError with its output if it fails."""
    completed = process.run_program(command, timeout=TIMEOUT_SECONDS, merge_stderr=True)
    if completed.returncode:
        output = completed.stdout.decode(platform.get_console_encoding(), errors="replace")
        raise AwikiError(f"`{' '.join(command[:2])}` failed: {' '.join(output.split())}")
