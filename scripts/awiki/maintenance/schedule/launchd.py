"""awiki's launchd agent on macOS. Unlike cron, launchd makes up for a run missed during sleep."""

import os
import plistlib
from xml.parsers.expat import ExpatError

from awiki.core import files, process
from awiki.maintenance.schedule import entry
from awiki.maintenance.schedule.entry import ScheduleEntry

_LABEL = "awiki.schedule"


def _get_plist_path() -> str:
    return os.path.expanduser(f"~/Library/LaunchAgents/{_LABEL}.plist")


def _get_domain() -> str:
    return f"gui/{os.getuid()}"


def _unload_agent() -> None:
    """Unload the agent. The exit status is ignored, because it may not be loaded."""
    command = ["launchctl", "bootout", f"{_get_domain()}/{_LABEL}"]
    process.run_program(command, timeout=entry.TIMEOUT_SECONDS)


def read_entry() -> ScheduleEntry | None:
    """Return the installed agent, with empty fields if its file is malformed, or None."""
    if (data := files.read_bytes(_get_plist_path())) is None:
        return None
    try:
        agent = plistlib.loads(data)
        return entry.parse_entry(agent["ProgramArguments"], agent["EnvironmentVariables"])
    except ExpatError, KeyError, TypeError, ValueError:
        return entry.parse_entry([], {}, _get_plist_path())


def write_entry(command: list[str], environment: dict[str, str], minute: int) -> None:
    """Install and load an agent that runs `command` in `environment` at `minute` of each hour."""
    log_path = entry.prepare_log_path()
    agent = {
        "Label": _LABEL,
        "ProgramArguments": command,
        "EnvironmentVariables": environment,
        "StartCalendarInterval": {"Minute": minute},
        "ProcessType": "Background",
        "StandardOutPath": log_path,
        "StandardErrorPath": log_path,
    }
    path = _get_plist_path()
    files.write_private_file(path, plistlib.dumps(agent))
    try:
        _unload_agent()
        entry.run_scheduler_program("launchctl", "bootstrap", _get_domain(), path)
    except BaseException:
        os.unlink(path)
        raise


def delete_entry() -> None:
    _unload_agent()
    os.unlink(_get_plist_path())
