"""A repeated lint reuses its report only while none of its inputs has changed."""

import time

import pytest

from awiki import Wiki
from awiki.core import dates
from awiki.maintenance.lint import runner

# Longer than the interval in which the scanner distrusts a signature.
_SETTLE_SECONDS = 0.03


@pytest.fixture
def run_lint(vault, monkeypatch):
    """Return a function that lints, and returns the findings and whether the rules ran."""
    runs, run_rules = [], runner._run_rules
    monkeypatch.setattr(runner, "_run_rules", lambda *args: runs.append(1) or run_rules(*args))

    def lint_vault(*paths, **options):
        runs.clear()
        time.sleep(_SETTLE_SECONDS)
        findings = Wiki(vault.root).lint(paths, **options).findings
        return {(finding.code, finding.path) for finding in findings}, bool(runs)

    vault.write("a.md", "[[zebracrossing]]")
    vault.write("notes.txt", "plain")
    findings, _ = lint_vault()
    assert ("LINK", "a.md") in findings
    assert lint_vault() == (findings, False)
    return lint_vault


def test_new_file_invalidates_report(run_lint, vault):
    vault.write("zebracrossing.md", "target")
    assert ("LINK", "a.md") not in run_lint()[0]


def test_edit_of_attachment_invalidates_report(run_lint, vault):
    (vault / "notes.txt").write_text("ghp_" + "a1B2c3" * 6)
    assert ("SECRET", "notes.txt") in run_lint()[0]


def test_arguments_and_settings_select_the_report(run_lint, vault, cli):
    assert run_lint(only=["ORPHAN"])[0] == {("ORPHAN", "a.md")}
    assert run_lint("notes.txt")[0] == set()
    run_lint()
    cli("config", "set", "lint.disable", "[LINK]")
    assert ("LINK", "a.md") not in run_lint()[0]


def test_next_day_invalidates_report(run_lint, monkeypatch):
    monkeypatch.setattr(dates, "format_today", lambda: "2999-01-01")
    assert run_lint()[1]


def test_report_is_not_reused_before_an_expiry_time(run_lint, vault):
    vault.write("b.md", "---\nstale_after: 2999-01-01T10:00:00Z\n---\ntext")
    assert run_lint()[1] and run_lint()[1]


def test_report_leaves_the_cache_when_a_note_becomes_private(run_lint, vault, home):
    vault.write("a.md", "---\nprivate: true\n---\n[[zebracrossing]]")
    for read_vault in (Wiki(vault.root).status, run_lint):
        read_vault()
        cache_files = [path for path in (home / ".cache").rglob("*") if path.is_file()]
        assert not any(b"zebracrossing" in path.read_bytes() for path in cache_files)
