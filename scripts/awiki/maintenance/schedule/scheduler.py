"""Installs, finds and removes the hourly run in this system's scheduler."""

from typing import Protocol

from awiki.core import platform
from awiki.maintenance.schedule import crontab, entry, launchd, task_scheduler
from awiki.maintenance.schedule.entry import ScheduleEditResult, ScheduleEntry
from awiki.maintenance.schedule.options import ScheduleOptions
from awiki.vault.vault import Vault


class _NativeScheduler(Protocol):
    def read_entry(self) -> ScheduleEntry | None: ...

    def write_entry(self, command: list[str], environment: dict[str, str], minute: int) -> None: ...

    def delete_entry(self) -> None: ...


def _get_native_scheduler() -> _NativeScheduler | None:
    """Return the scheduler that this system uses in place of cron, or None."""
    if platform.IS_WINDOWS:
        return task_scheduler
    return launchd if platform.IS_MACOS else None


def get_scheduler_name() -> str:
    return "Task Scheduler" if platform.IS_WINDOWS else "launchd" if platform.IS_MACOS else "cron"


def find_entry() -> ScheduleEntry | None:
    """Return the installed entry, or None. On macOS it may still be a crontab entry."""
    scheduler = _get_native_scheduler()
    return (scheduler.read_entry() if scheduler else None) or crontab.find_entry()


def install_entry(
    vault: Vault, options: ScheduleOptions, *, dry_run: bool = False
) -> ScheduleEditResult:
    """Schedule the run for `vault`, replacing awiki's earlier entry, also one in the crontab."""
    if not (scheduler := _get_native_scheduler()):
        return crontab.install_entry(vault, options, dry_run=dry_run)
    command, environment = entry.build_command(vault, options), entry.build_environment(options)
    new_entry, previous = entry.parse_entry(command, environment), scheduler.read_entry()
    if new_entry != previous and not dry_run:
        scheduler.write_entry(command, environment, entry.compute_minute(vault))
    previous = crontab.uninstall_entry(dry_run=dry_run).before or previous
    action = "unchanged" if new_entry == previous else "updated" if previous else "installed"
    return ScheduleEditResult(action, new_entry.line, previous)


def uninstall_entry(*, dry_run: bool = False) -> ScheduleEditResult:
    """Remove awiki's entry from the system's scheduler and from the crontab."""
    result = crontab.uninstall_entry(dry_run=dry_run)
    if (scheduler := _get_native_scheduler()) and (previous := scheduler.read_entry()):
        if not dry_run:
            scheduler.delete_entry()
        return ScheduleEditResult("removed", "", previous)
    return result
