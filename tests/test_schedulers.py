"""The entries for launchd and Task Scheduler, against mocks of their command-line programs."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from awiki import Wiki
from awiki.core import platform, process
from awiki.core.errors import AwikiError
from awiki.maintenance.schedule import crontab, history, scheduler
from awiki.maintenance.schedule.options import ScheduleOptions

OPTIONS = ScheduleOptions(True, ("sync",))


class MockPrograms:
    """Replaces `launchctl`, `schtasks` and `crontab`. `definition` is the registered file."""

    def __init__(self):
        self.definition, self.table, self.is_refusing = b"", b"", False

    def run_program(self, command, stdin=b"", **_):
        action, status = command[1], 0
        if action in ("bootstrap", "/Create") and self.is_refusing:
            return subprocess.CompletedProcess(command, 1, b"Access is denied.\r\n", b"")
        if action in ("bootstrap", "/Create"):
            self.definition = Path(command[3 if action == "bootstrap" else 5]).read_bytes()
        elif action in ("bootout", "/Delete"):
            self.definition = b""
        elif action == "/Query":
            status = int(not self.definition)
        elif action == "-":
            self.table = stdin
        return subprocess.CompletedProcess(command, status, self.table, b"")


@pytest.fixture
def programs(vault, monkeypatch):
    programs = MockPrograms()
    monkeypatch.setattr(process, "run_program", programs.run_program)
    monkeypatch.setattr(crontab, "is_available", lambda: True)
    return programs


def select_system(monkeypatch, system):
    monkeypatch.setattr(platform, "IS_WINDOWS", system == "windows")
    monkeypatch.setattr(platform, "IS_MACOS", system == "macos")
    monkeypatch.setattr(os, "getuid", lambda: 501, raising=False)


@pytest.mark.parametrize("system", ["windows", "macos"])
def test_entry_is_installed_updated_and_removed(vault, programs, monkeypatch, system):
    select_system(monkeypatch, system)
    opened_vault = Wiki().vault
    programs.is_refusing = True
    with pytest.raises(AwikiError, match="failed: Access is denied"):
        scheduler.install_entry(opened_vault, OPTIONS)
    programs.is_refusing = False
    assert scheduler.install_entry(opened_vault, OPTIONS, dry_run=True).action == "installed"
    assert scheduler.find_entry() is None
    all_options = (ScheduleOptions(False), OPTIONS, OPTIONS)
    actions = [scheduler.install_entry(opened_vault, options).action for options in all_options]
    assert actions == ["installed", "updated", "unchanged"]
    entry = scheduler.find_entry()
    assert (entry.vault, entry.options) == (str(vault.root), OPTIONS)
    assert scheduler.uninstall_entry().action == "removed"
    assert (programs.definition, scheduler.find_entry()) == (b"", None)


def test_launchd_agent_replaces_crontab_entry(vault, programs, monkeypatch, home):
    programs.table = b"@daily backup\n1 * * * * /bin/awiki schedule run # awiki schedule\n"
    select_system(monkeypatch, "macos")
    assert scheduler.install_entry(Wiki().vault, OPTIONS).action == "updated"
    assert programs.table == b"@daily backup\n"
    agent = plistlib.loads(programs.definition)
    assert agent["ProgramArguments"][-4:] == ["--vault", str(vault.root), "--fix", "--sync"]
    assert agent["EnvironmentVariables"][platform.HOME_VARIABLE] == str(home)


@pytest.mark.skipif(not platform.IS_WINDOWS, reason="needs pythonw.exe")
def test_command_of_registered_task_checks_vault(vault, programs):
    scheduler.install_entry(Wiki().vault, ScheduleOptions(False))
    program, arguments = ElementTree.fromstring(programs.definition).find("{*}Actions/{*}Exec")
    assert program.text == str(Path(sys.executable).with_name("pythonw.exe"))
    subprocess.run(f'"{program.text}" {arguments.text}', check=True, timeout=120)
    assert history.load_history(str(vault.root)).last_success
