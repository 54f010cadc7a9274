"""Handoffs: the session log, the daily log, and user edits to either."""

import json
from datetime import date, datetime

import pytest

from awiki.conversations.daily_log import format_moment

TODAY = date.today().isoformat()
LOG_PATH = f"Session Logs/{TODAY}-double-charges.md"
DAILY_PATH = f"Daily Logs/{TODAY}.md"
TEXT = """## Goal
Charge once.
## State
Retries share a key. Refunds do not.
## Decisions
The key is the invoice id.
## Artifacts
`charge.py`
## Commands
```sh
## not a heading
```
## Blockers
None.
## Next steps
- [ ] Refunds
"""


@pytest.fixture
def run_handoff(cli):
    def run_command(text=TEXT, *options, title="Double charges", project="shop", status=0):
        arguments = ("handoff", "--title", title, "--project", project, *options)
        return (
            cli(*arguments, stdin=text, status=status)
            if status
            else cli.json(*arguments, stdin=text)
        )

    return run_command


def test_handoff_links_both_logs_and_is_idempotent(cli, vault, run_handoff):
    result = run_handoff()
    assert (result["path"], result["daily"], result["warnings"]) == (LOG_PATH, DAILY_PATH, [])
    assert LOG_PATH in result["resume"]
    assert f"[[{LOG_PATH[:-3]}|Double charges]] (shop): Retries share a key.\n" in vault.read(
        DAILY_PATH
    )
    assert f"[[{DAILY_PATH[:-3]}|" in vault.read(LOG_PATH)
    assert cli.json("lint", "--only", "LINK,META,ORPHAN")["findings"] == []
    before = vault.snapshot()
    assert run_handoff()["action"] == "unchanged"
    assert vault.snapshot() == before


def test_handoff_removes_private_spans(vault, run_handoff):
    result = run_handoff(TEXT.replace("Retries", "<private>For the walrus deal: </private>Retries"))
    assert "walrus" not in vault.read(LOG_PATH) + vault.read(DAILY_PATH)
    assert "Retries share a key" in vault.read(LOG_PATH)
    assert ["<private>" in warning for warning in result["warnings"]] == [True]


def test_update_replaces_only_given_sections_and_is_undoable(cli, vault, run_handoff):
    run_handoff()
    original_text = vault.read(LOG_PATH)
    assert run_handoff("## State\nAll done, i.e. merged.")["path"] == LOG_PATH
    assert "## State\n\nAll done, i.e. merged.\n\n## Decisions\n\nThe key is" in vault.read(
        LOG_PATH
    )
    assert vault.read(DAILY_PATH).count("[[") == 1
    assert "All done, i.e. merged." in vault.read(DAILY_PATH)
    cli("undo")
    assert vault.read(LOG_PATH) == original_text


def test_update_preserves_user_edits_in_both_logs(vault, run_handoff):
    run_handoff()
    edited = (
        vault.read(LOG_PATH).replace("[ ] Refunds", "[x] Refunds") + "\n## Mine\n\nAsk billing.\n"
    )
    vault.write(LOG_PATH, edited.replace("\n", "\r\n"))
    daily_text = vault.read(DAILY_PATH).replace("a key.", "a key. My remark.")
    vault.write(DAILY_PATH, daily_text)
    update = "## State\nAll done.\n## Next steps\nShip it."
    assert "Next steps was edited by hand" in run_handoff(update)["warnings"][0]
    text = vault.read(LOG_PATH)
    assert all(part in text for part in ("[x] Refunds", "Ship it.", "Ask billing.", "All done."))
    assert "Refunds do not" not in text
    assert "Ship it.\r\n\r\n## Mine" in text
    assert text.count("\n") == text.count("\r\n")
    assert vault.read(DAILY_PATH) == daily_text
    assert run_handoff(update)["action"] == "unchanged"


def test_renamed_logs_are_reused_and_each_project_has_separate_log(cli, vault, run_handoff):
    run_handoff()
    cli("rename", LOG_PATH, "projects/charges.md")
    cli("rename", DAILY_PATH, "projects/that-day.md")
    result = run_handoff("## State\nAll done.")
    assert (result["path"], result["daily"]) == ("projects/charges.md", "projects/that-day.md")
    assert vault.read("projects/that-day.md").count("[[") == 1
    assert run_handoff(project="mail")["action"] == "created"


def test_session_start_offers_latest_handoff_of_same_project(cli, vault, run_handoff, tmp_path):
    run_handoff("## State\nOld.", "--date", "3d", title="Earlier")
    run_handoff()

    def get_start_context(project):
        event = {"hook_event_name": "SessionStart", "cwd": str(tmp_path / project)}
        return cli("context", "--output-format", "plain", stdin=json.dumps(event)).stdout

    assert LOG_PATH in get_start_context("shop")
    assert "earlier" not in get_start_context("shop")
    assert "Session Logs" not in get_start_context("mail")


def test_session_start_offers_last_handoff_of_day_regardless_of_index_order(
    cli, vault, run_handoff, tmp_path
):
    for title in ("Alpha", "Zeta", "Double charges"):
        run_handoff(title=title)
    run_handoff(TEXT, "--date", TODAY, title="Reconstructed")
    cli("index", "--rebuild")
    older_path = f"Session Logs/{TODAY}-zeta.md"
    vault.write(older_path, vault.read(older_path) + "\nA remark.\n")
    event = {"hook_event_name": "SessionStart", "cwd": str(tmp_path / "shop")}
    assert LOG_PATH in cli("context", "--output-format", "plain", stdin=json.dumps(event)).stdout


def test_daily_notes_setting_writes_entry_to_obsidian_daily_note(cli, directory, run_handoff):
    settings = {"folder": "Journal/", "format": "YYYY/[day] DD-MM", "template": "Forms/Day"}
    directory.write(".obsidian/daily-notes.json", json.dumps(settings))
    directory.write("Forms/Day.md", "# {{date:YYYY}} {{title}}\n\n## Mood\n")
    daily_note_path = date.today().strftime("Journal/%Y/day %d-%m.md")
    directory.write(daily_note_path, "Dentist at nine.\r\n")
    cli("init", directory.root)
    cli("config", "set", "daily_notes", "true")
    result = run_handoff()
    assert (result["path"], result["daily"], result["warnings"]) == (
        f"awiki/{LOG_PATH}",
        daily_note_path,
        [],
    )
    assert directory.read(daily_note_path).startswith(
        "Dentist at nine.\r\n\r\n## Agent sessions\r\n"
    )
    run_handoff(TEXT, "--date", "2020-03-01")
    assert directory.read("Journal/2020/day 01-03.md").startswith("# 2020 day 01-03\n\n## Mood\n")


def test_daily_note_path_outside_vault_fails_without_writing(cli, vault, run_handoff):
    vault.write(".obsidian/daily-notes.json", '{"folder": "../out"}')
    cli("config", "set", "daily_notes", "true")
    before = vault.snapshot()
    assert "outside the vault" in run_handoff(status=1).stderr
    assert vault.snapshot() == before


def test_unsafe_input_is_escaped_and_missing_sections_are_reported(cli, vault, run_handoff):
    secret = "ghp_" + "a1B2" * 9
    result = run_handoff(f"Half done, with {secret} and [[nowhere]].", title="../a: [[b]] #c")
    assert result["path"] == f"Session Logs/{TODAY}-a-b-c.md"
    assert "Goal, Decisions" in result["warnings"][0]
    assert secret not in vault.read(result["path"]) + vault.read(DAILY_PATH)
    assert cli.json("lint", DAILY_PATH, "--only", "LINK,META")["findings"] == []
    assert "stdin" in run_handoff(" \n", status=1).stderr
    assert "is in the future" in run_handoff(TEXT, "--date", "2999-01-01", status=2).stderr


@pytest.mark.parametrize(
    ("day", "pattern", "expected"),
    [
        ("2026-03-01", "dddd, MMMM Do YYYY", "Sunday, March 1st 2026"),
        ("2026-03-12", "YY.M.D ddd Do [Q]Q", "26.3.12 Thu 12th Q1"),
        ("2027-01-01", "GGGG-[W]WW gggg-[w]ww DDDD", "2026-W53 2027-w01 001"),
    ],
)
def test_format_moment_expands_tokens(day, pattern, expected):
    assert format_moment(datetime.fromisoformat(day), pattern) == expected
