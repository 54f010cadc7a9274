"""Checks of this machine: Python, config.yaml, directories, the error log and the cron entry."""

import os
import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from awiki.core import app_directories, error_log, files, platform, process
from awiki.core.errors import AwikiError, FormatError, MissingPackageError
from awiki.maintenance.doctor import programs
from awiki.maintenance.doctor.result import ERROR, OK, WARNING, CheckResult, split_remedy
from awiki.maintenance.schedule import entry, history, scheduler
from awiki.maintenance.setup import environment
from awiki.vault import settings, settings_validation

_PACKAGE_BY_MODULE = {
    "yaml": "pyyaml",
    "trafilatura": "trafilatura",
    "pypdf": "pypdf",
    "docutils": "docutils",
    "charset_normalizer": "charset-normalizer",
}


def check_python() -> Iterator[CheckResult]:
    environment.check_sqlite()
    yield CheckResult(OK, f"SQLite {sqlite3.sqlite_version}, with FTS5")
    for module, package in _PACKAGE_BY_MODULE.items():
        if not find_spec(module):
            status = ERROR if module == "yaml" else WARNING
            remedy = MissingPackageError(package).hint
            yield CheckResult(status, f"the package {package} is missing", remedy)


def check_config() -> Iterator[CheckResult]:
    """Check the syntax, settings and permissions of config.yaml, if it exists."""
    path = settings.get_config_path()
    try:
        if settings.load_settings_file(path) is None:
            return
        for key, setting in settings.SETTINGS.items():
            if setting.machine:
                settings.get_machine_setting(key)
    except FormatError as error:
        remedy = "correct the file, or delete it and run `awiki init PATH`"
        yield CheckResult(ERROR, str(error), remedy)
        return
    yield from convert_setting_problems(
        "config.yaml", settings_validation.validate_machine_settings()
    )
    if platform.is_accessible_to_others(os.stat(path)):
        message = f"other users have access to {path}, which may hold tokens"
        restrict_access = partial(os.chmod, path, files.PRIVATE_FILE_MODE)
        yield CheckResult(WARNING, message, "chmod 600 it", restrict_access)
    else:
        yield CheckResult(OK, path)


def convert_setting_problems(
    file_name: str, problems: list[settings_validation.SettingProblem]
) -> Iterator[CheckResult]:
    """Yield a warning for each unknown key among `problems`, and an error for each bad value."""
    for problem in problems:
        message, remedy = split_remedy(problem.message)
        status = WARNING if problem.is_unknown else ERROR
        yield CheckResult(status, f"{file_name}:{problem.line}: {message}", remedy or "correct it")


def check_directories() -> Iterator[CheckResult]:
    """Check that the state and cache directories are writable, or can be created."""
    for directory, status, consequence in (
        (app_directories.get_state_directory(), ERROR, "nothing can be saved"),
        (app_directories.get_cache_directory(), WARNING, "every search is slow"),
    ):
        ancestor = directory
        while not os.path.exists(ancestor):
            ancestor = os.path.dirname(ancestor)
        if not os.path.isdir(ancestor) or not os.access(ancestor, os.W_OK):
            remedy = f"make {ancestor} a writable directory, in your agent's sandbox too"
            yield CheckResult(status, f"{directory} cannot be written, so {consequence}", remedy)


def check_error_log() -> Iterator[CheckResult]:
    period = f"in the last {error_log.RECENT_DAYS} days"
    if errors := error_log.list_recent_errors():
        message = f"{len(errors)} {period}; the latest: {errors[-1]}"
        yield CheckResult(
            WARNING, message, f"fix the cause, then delete {error_log.get_log_path()}"
        )
    else:
        yield CheckResult(OK, f"none {period}")


_OVERDUE_DAYS = 2
_SCHEDULER_REMEDY = (
    f"check that {scheduler.get_scheduler_name()} runs the entry. On macOS, a vault in iCloud or "
    "Documents needs Full Disk Access for Python. "
    "`awiki schedule run --now` runs the tasks immediately"
)


def check_schedule() -> Iterator[CheckResult]:
    """Check that the entry works in the scheduler's environment and has succeeded recently."""
    installed = scheduler.find_entry()
    if not installed:
        yield CheckResult(OK, "none; `awiki schedule install` has the vault checked daily")
        return
    remedy = f"run `{' '.join(['awiki schedule install', *installed.options.arguments])}`"
    if not installed.program or not os.path.isdir(installed.vault):
        yield CheckResult(ERROR, f"the entry names no vault that exists: {installed.line}", remedy)
        return
    variables = installed.environment
    try:
        command = [*installed.program, "--version"]
        base_environment = process.build_minimal_environment(os.path.expanduser("~"))
        programs.read_program_output(command, {**base_environment, "PATH": os.defpath, **variables})
    except AwikiError as error:
        message = f"the entry's command fails in the scheduler's environment: {error}"
        yield CheckResult(ERROR, message, remedy)
        return
    expected = entry.get_location_variables()
    if names := ", ".join(name for name in expected if variables.get(name) != expected[name]):
        yield CheckResult(ERROR, f"the entry does not set {names} as this shell does", remedy)
    runs = history.load_history(installed.vault)
    for failure in dict.fromkeys(runs.failures.values()):
        message = f"the last run failed: {failure}"
        yield CheckResult(ERROR, message, f"fix the cause, and {_SCHEDULER_REMEDY}")
    if not runs.last_success:
        yield CheckResult(
            WARNING, "no run has succeeded yet", f"wait an hour, then {_SCHEDULER_REMEDY}"
        )
        return
    message = f"the last success was on {runs.last_success_text}, for {installed.vault}"
    is_overdue = time.time() - runs.last_success > _OVERDUE_DAYS * history.SECONDS_PER_DAY
    yield (
        CheckResult(WARNING, message, _SCHEDULER_REMEDY) if is_overdue else CheckResult(OK, message)
    )
