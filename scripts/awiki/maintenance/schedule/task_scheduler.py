"""awiki's task in the Windows Task Scheduler.

A task cannot set environment variables, and a console program would open a window. So the task
runs a generated script with `pythonw.exe`, and that script starts awiki.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from xml.sax.saxutils import escape

from awiki.core import app_directories, files, process, templates
from awiki.maintenance.schedule import entry
from awiki.maintenance.schedule.entry import ScheduleEntry


def _get_task_name() -> str:
    """Return a name that differs between users, because they share one namespace of tasks."""
    return f"awiki schedule {app_directories.hash_path(os.path.expanduser('~'))}"


def _get_script_path() -> str:
    return os.path.join(app_directories.get_state_directory(), "schedule-task.pyw")


def read_entry() -> ScheduleEntry | None:
    """Return the installed task, with empty fields if its script is malformed, or None."""
    if (script := files.read_text(_get_script_path())) is None:
        return None
    query = ["schtasks", "/Query", "/TN", _get_task_name()]
    if process.run_program(query, timeout=entry.TIMEOUT_SECONDS).returncode:
        return None
    try:
        task = json.loads("".join(re.findall(r"(?m)^TASK = (.*)$", script)))
        return entry.parse_entry(task["command"], task["environment"])
    except KeyError, TypeError, ValueError:
        return entry.parse_entry([], {}, _get_script_path())


def write_entry(command: list[str], environment: dict[str, str], minute: int) -> None:
    """Register a task that runs `command` in `environment` at `minute` of each hour."""
    definition = templates.render_template(
        "schedule/task.xml",
        minute=f"{minute:02}",
        program=escape(os.path.join(os.path.dirname(sys.executable), "pythonw.exe")),
        arguments=escape(subprocess.list2cmdline(["-I", _get_script_path()])),
    )
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "task.xml")
        files.replace_file(path, definition.encode("utf-16"), durable=False)
        options = ("/TN", _get_task_name(), "/XML", path, "/F")
        entry.run_scheduler_program("schtasks", "/Create", *options)
    task = {"command": command, "environment": environment, "log": entry.prepare_log_path()}
    # Without `ensure_ascii`, JSON that holds only strings is also a Python literal.
    task_json = json.dumps(task, ensure_ascii=False)
    script = templates.render_template("schedule/task-script.txt", task=task_json)
    files.write_private_file(_get_script_path(), script.encode())


def delete_entry() -> None:
    entry.run_scheduler_program("schtasks", "/Delete", "/TN", _get_task_name(), "/F")
    os.unlink(_get_script_path())
