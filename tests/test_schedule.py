import os
import re
import shutil
import time
from pathlib import Path

import pytest

from awiki.core import files
from awiki.hosts import registry
from awiki.maintenance.schedule import history
from awiki.markdown.note import Note
from fake_cron import Cron

OTHER_LINES = b"MAILTO=me\n# caf\xe9\r\n\n0 3 * * * backup # awiki notes\n"


@pytest.fixture(autouse=True)
def cron(tmp_path, monkeypatch):
    return Cron(tmp_path, monkeypatch)


def set_last_success_age(vault, hours):
    runs = history.load_history(vault.root)
    runs.last_success = time.time() - hours * 3600
    history.save_history(vault.root, runs)


def test_install_and_uninstall_preserve_other_crontab_lines(cli, vault, cron):
    cron.table.write_bytes(OTHER_LINES)
    cli("schedule", "install", "--dry-run")
    assert not cli.json("schedule", "status")["installed"]
    assert cli.json("schedule", "install")["action"] == "installed"
    assert cli.json("schedule", "install")["action"] == "unchanged"
    assert cli.json("schedule", "install", "--fix")["action"] == "updated"
    assert cron.table.read_bytes().removeprefix(OTHER_LINES).count(b"\n") == 1
    assert cli.json("schedule", "status")["vault"] == str(vault.root)
    assert cli.json("schedule", "uninstall")["action"] == "removed"
    assert cron.table.read_bytes() == OTHER_LINES


def test_uninstall_preserves_entry_of_other_home(cli, vault, cron, tmp_path):
    cli("schedule", "install")
    result = cli.json("schedule", "uninstall", env={"HOME": str(tmp_path)})
    assert result["action"] == "unchanged"


def test_unreadable_crontab_is_not_overwritten(cli, vault, cron):
    cron.failure_marker.touch()
    assert "`crontab -l` failed" in cli("schedule", "install", status=1).stderr


def test_install_prints_entry_without_crontab_program(cli, vault):
    assert "* * * * HOME=" in cli("schedule", "install", env={"PATH": "/nonexistent"}).stdout


def test_entry_runs_with_special_characters_and_minimal_environment(
    cli, cron, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "50% state"))
    root = tmp_path / "it's 100% \\%$HOME #1"
    cli("init", root)
    cli("schedule", "install")
    assert cron.run_entry() == ""
    assert "Nothing is wrong" in (root / "Lint report.md").read_text()
    status = cli.json("schedule", "status")
    assert status["vault"] == str(root)
    assert status["last_success"]


def test_daily_run_reports_only_new_findings(cli, vault, cron):
    vault.write("a.md", "[[Gone]]")
    cli("schedule", "install")
    assert "Gone" in cron.run_entry()
    vault.write("a.md", "\n\n[[Gone]] [[Lost]]")
    set_last_success_age(vault, 23)
    assert cron.run_entry() == ""
    set_last_success_age(vault, 24)
    output = cron.run_entry()
    assert "Lost" in output
    assert "Gone" not in output
    before = vault.snapshot()
    assert cli("schedule", "run", "--now").stdout == ""
    assert vault.snapshot() == before


def test_run_changes_pages_only_with_fix(cli, vault):
    cli("save", "--title", "Retry policy", stdin="text")
    vault.write("a.md", "[[Retry policy]]")
    cli("schedule", "run")
    assert vault.read("a.md") == "[[Retry policy]]"
    assert "[[retry-policy|" in vault.read("index.md")
    cli("schedule", "run", "--now", "--fix")
    assert vault.read("a.md") == "[[retry-policy|Retry policy]]"


def test_lint_report_has_no_links_tags_or_private_paths_and_is_not_searched(cli, vault):
    vault.write("a #b.md", "[[walrus `x` #tag]] [[Hom]]")
    vault.write("diagnosis.md", "---\nprivate: true\n---\n[[oncologist]]")
    cli("index")
    before = cli.json("lint")["findings"]
    cli("schedule", "run")
    report = Note("", vault.read("Lint report.md"))
    assert "walrus" in report.text
    assert "diagnosis" not in report.text
    assert "oncologist" not in report.text
    assert (report.links, report.tags) == ([], [])
    assert cli.json("lint")["findings"] == before
    assert cli.search_paths("walrus") == ["a #b.md"]


def test_lint_report_is_updated_after_move_and_overwrites_no_user_note(cli, vault):
    vault.write("Lint report.md", "mine")
    cli("schedule", "run")
    (vault / "Lint report-2.md").rename(vault / "tools/Health.md")
    vault.write("a.md", "[[Gone]]")
    cli("schedule", "run", "--now")
    assert "Gone" in vault.read("tools/Health.md")
    assert vault.read("Lint report.md") == "mine"
    assert not (vault / "Lint report-2.md").exists()


def test_concurrent_run_reports_busy(cli, vault):
    with files.FileLock(history.get_state_path(vault.root, "lock"), 0):
        assert cli.json("schedule", "run", "--now")["action"] == "busy"
    assert not (vault / "Lint report.md").exists()


def test_failure_is_reported_once_and_retried_hourly(cli, vault, cron, tmp_path):
    cli("schedule", "install")
    vault.root.rename(tmp_path / "away")
    assert cron.run_entry(status=1).count("there is no vault") == 1
    assert cron.run_entry(status=1) == ""
    assert "there is no vault" in cli("schedule", "status").stdout
    (tmp_path / "away").rename(vault.root)
    assert cron.run_entry() == ""
    assert cli.json("schedule", "status")["failures"] == {}


def test_lint_report_in_private_directory_is_not_duplicated(cli, directory):
    directory.write("a.md", "text")
    cli("init", directory.root)
    (directory / "awiki").mkdir(exist_ok=True)
    cli("config", "set", "private_folders", "awiki")
    for _ in range(2):
        cli("schedule", "run", "--now")
    assert [path.name for path in (directory / "awiki").glob("Lint*")] == ["Lint report.md"]


def test_entry_sets_variables_that_locate_hosts(cli, vault, cron, tmp_path, monkeypatch):
    cli("schedule", "install")
    shutil.copytree(Path(__file__).parent / "data/transcripts/claude-code", tmp_path / "my claude")
    for transcript in tmp_path.glob("my claude/**/*.jsonl"):
        os.utime(transcript, (0, time.time() - 7200))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "my claude")
    assert "does not set CLAUDE_CONFIG_DIR" in cli("doctor", status=1).stdout
    cli("schedule", "install", "--sync")
    assert "does not set" not in cli("doctor").stdout
    cron.run_entry()
    assert list(vault.root.glob("sessions/*.md"))


def test_every_variable_that_a_host_reads_is_declared():
    source = "".join(path.read_text() for path in Path(registry.__file__).parent.glob("*.py"))
    declared = {
        name for host in registry.HOST_NAMES for name in registry.get_host(host).env_variables
    }
    assert set(re.findall(r'"((?!XDG|AGENT_WIKI)[A-Z_]+_(?:DIR|HOME|DB))"', source)) == declared
