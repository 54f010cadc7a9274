"""The janitor without a model: its fixes, their scope, and its report."""

from datetime import date

from conversations import Chat

TODAY = date.today().isoformat()
REPORT_PATH = f"Janitor Reports/{TODAY}.md"
SINCE_OPTION = ("--since", "2026-01-01")


def test_quiet_run_without_findings_writes_and_prints_nothing(cli, vault):
    before = vault.snapshot()
    assert cli("janitor", "--quiet").stdout == ""
    assert vault.snapshot() == before


def test_janitor_fixes_only_managed_pages_and_reports_other_findings(cli, directory):
    directory.write(
        "Mine.md", "---\ntype: handoff\ncreated: 2026-02-02\n---\nSee [[Retry policy]].\n"
    )
    cli("init", directory.root)
    user_text = directory.read("Mine.md")
    assert cli.json("janitor", *SINCE_OPTION)["report"] == ""
    cli("save", "--title", "Retry policy", stdin="Five tries.")
    cli("save", "--title", "Limits", stdin="See [[Retry policy]] and [[gone]].")
    before = directory.snapshot()
    assert len(cli.json("janitor", "--dry-run")["fixed"]) == 1
    assert directory.snapshot() == before
    assert cli("janitor", "--quiet").stdout == f"The janitor has a report: awiki/{REPORT_PATH}\n"
    assert "[[retry-policy|Retry policy]]" in directory.read("awiki/research/limits.md")
    assert directory.read("Mine.md") == user_text
    open_items, fixed = directory.read(f"awiki/{REPORT_PATH}").split("## Fixed")
    assert "`gone`" in open_items
    assert "`Retry policy`" in fixed


def test_item_is_reported_once_and_checked_boxes_are_preserved(cli, vault):
    cli("janitor", "--left", "First")
    vault.write(REPORT_PATH, vault.read(REPORT_PATH).replace("[ ]", "[x]"))
    cli("janitor", "--left", "First", "--left", "Second")
    assert "- [x] First\n- [ ] Second\n" in vault.read(REPORT_PATH)
    (vault / REPORT_PATH).rename(vault / "Janitor Reports/2020-01-01.md")
    assert cli("janitor", "--quiet", "--left", "Second").stdout == ""
    assert not (vault / REPORT_PATH).exists()


def test_model_text_is_escaped_and_appears_only_in_report(cli, vault):
    result = cli("janitor", "--quiet", "--suggest", "Walrus\n## Fixed ![[Home]]")
    assert result.stdout == f"The janitor has a report: {REPORT_PATH}\n"
    assert "- [ ] Walrus \\#\\# Fixed !\\[\\[Home]]\n" in vault.read(REPORT_PATH)
    assert cli.search_paths("walrus") == []


def test_conversation_without_session_log_is_listed_once_without_title(cli, vault, home):
    chat, logged_chat = (
        Chat(home).add_exchange(),
        Chat(home, "s2", "/srv/mail").add_exchange("Why so much spam?"),
    )
    cli("sync")
    day = cli.json("curate")["sources"][0]["date"]
    log = cli.json("handoff", "--title", "Spam", "--project", "mail", "--date", day, stdin="Open.")
    result = cli.json("janitor", *SINCE_OPTION)
    assert {source["path"]: source["logs"] for source in result["reviewed"]} == {
        chat.raw: [],
        logged_chat.raw: [log["path"]],
    }
    text = vault.read(log["daily"])
    assert (chat.raw[:-3] in text, logged_chat.raw[:-3] in text) == (True, False)
    assert "with claude-code, until " in text
    assert "checkout" not in text + vault.read(REPORT_PATH) + vault.read("log.md")
    vault.write(log["daily"], "I removed these lines.\n")
    assert cli.json("janitor", *SINCE_OPTION)["fixed"] == []
    assert cli.json("janitor")["reviewed"] == []


def test_manually_written_session_log_is_added_to_daily_log(cli, vault):
    path = f"Session Logs/{TODAY}-by-hand.md"
    vault.write(path, "# By hand\n\n## State\n\nHalf done.\n")
    cli("janitor")
    assert f"[[{path[:-3]}|By hand]]: Half done." in vault.read(f"Daily Logs/{TODAY}.md")
    assert f"[[Daily Logs/{TODAY}|" in vault.read(path)


def test_failed_quiet_run_prints_error(cli, vault):
    vault.write(REPORT_PATH, b"\xff")
    assert REPORT_PATH in cli("janitor", "--quiet", status=1).stderr
