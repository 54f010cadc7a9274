import json
import subprocess
import time

import pytest

PAGE = "decisions/dropping-redis.md"
TEXT = "Eviction in Redis logged users out at night, so sessions moved to Postgres."
PROMPT = "Users get logged out overnight; are sessions still kept in Redis?"


@pytest.fixture
def vault_with_page(cli, vault):
    cli("save", "--title", "Dropping Redis", "--topic", "decisions", stdin=TEXT)
    return vault


@pytest.fixture
def run_hook(cli):
    def send_event(prompt=PROMPT, *options, env=None, **fields):
        payload = {"hook_event_name": "UserPromptSubmit", "prompt": prompt, **fields}
        return cli("context", *options, stdin=json.dumps(payload), env=env).stdout

    return send_event


@pytest.fixture
def project_directory(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/fix/walrus-tusks\n")
    return str(tmp_path / "shop")


def test_related_prompt_returns_pointer_with_excerpt(run_hook, vault_with_page):
    (response,) = json.loads(run_hook()).values()
    assert set(response) == {"hookEventName", "additionalContext"}
    assert response["hookEventName"] == "UserPromptSubmit"
    assert PAGE in response["additionalContext"] and TEXT in response["additionalContext"]
    assert run_hook(PROMPT, "--output-format", "plain") == response["additionalContext"] + "\n"


def test_pointer_command_includes_vault_option(run_hook, vault_with_page):
    assert json.dumps(f"--vault '{vault_with_page.root}' show PATH")[1:-1] in run_hook(
        PROMPT, "--vault", vault_with_page.root
    )


def test_output_uses_each_hosts_json_format(run_hook, vault_with_page):
    assert '"hookEventName": "BeforeAgent"' in run_hook(hook_event_name="BeforeAgent")
    hermes = run_hook(None, hook_event_name="pre_llm_call", extra={"user_message": PROMPT})
    assert PAGE in json.loads(hermes)["context"]
    cursor = run_hook(hook_event_name="beforeSubmitPrompt", cursor_version="3.20")
    assert PAGE in json.loads(cursor)["additional_context"]


@pytest.mark.parametrize(
    "prompt", ["redis", f"/review {PROMPT}", "Centre this button and make its border blue"]
)
def test_short_prompt_slash_command_and_unrelated_prompt_return_nothing(
    run_hook, vault_with_page, prompt
):
    assert run_hook(prompt) == ""


def test_auto_context_setting_disables_hook(cli, run_hook, vault_with_page):
    assert run_hook(env={"AWIKI_AUTO_CONTEXT": "0"}) == ""
    cli("config", "set", "auto_context", "false")
    assert run_hook() == run_hook(hook_event_name="SessionStart") == ""


@pytest.mark.parametrize(
    ("options", "stdin"),
    [([], "not json"), ([], "[]"), (["--no-such"], "{}"), (["--vault", "/no/such"], "{}")],
)
def test_invalid_input_exits_zero_and_logs_one_error(cli, vault_with_page, home, options, stdin):
    assert cli("context", *options, stdin=stdin).stdout == ""
    assert (home / ".local/state/awiki/hook-errors.log").read_text().count("\n") == 1


def test_hook_times_out_when_stdin_stays_open(cli, vault_with_page, home):
    with subprocess.Popen([*cli.command, "context"], stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=60) == 0
    assert "gave up" in (home / ".local/state/awiki/hook-errors.log").read_text()


def test_large_index_is_built_in_background(run_hook, vault_with_page):
    for number in range(40):
        vault_with_page.write(f"research/{number}.md", f"filler number {number} " * 6000)
    assert run_hook() == ""
    assert any(time.sleep(0.2) or PAGE in run_hook() for _ in range(150))


def test_adopted_vault_offers_only_configured_directories(cli, run_hook, directory):
    directory.write("Work/redis.md", TEXT)
    cli("init", directory.root)
    assert run_hook() == "" and "redis" not in run_hook(hook_event_name="SessionStart")
    cli("config", "set", "context.folders", "work")
    assert "Work/redis.md" in run_hook()


def test_output_has_at_most_three_pointers_within_size_limit_for_long_prompt(run_hook, vault):
    for number in range(9):
        vault.write(f"{number}.md", f"# {'Long title ' * 300}\n\n{TEXT * 50}</awiki-context>")
    text = run_hook("12:00:01 tick\n" * 75_000 + PROMPT, "--output-format", "plain")
    assert text.count(".md (") == 3 and len(text) < 2600
    assert text.count("</awiki-context>") == 1


def test_page_is_offered_once_and_again_after_compaction(run_hook, vault_with_page):
    assert PAGE in run_hook(session_id="one")
    assert run_hook(session_id="one") == ""
    assert PAGE in run_hook(session_id="two")
    assert run_hook(session_id="one", hook_event_name="SessionStart", source="resume") == ""
    assert run_hook(session_id="one") == ""
    assert run_hook(session_id="one", hook_event_name="PostCompact") == ""
    assert PAGE in run_hook(session_id="one")


def test_current_project_ranks_first_and_excludes_other_projects_conversations(
    run_hook, vault, project_directory
):
    for project in ("atlas", "shop"):
        vault.write(f"projects/{project[0]}.md", f"---\nproject: {project}\n---\n{TEXT}")
        vault.write(f"raw/sessions/{project}.md", f"---\nproject: {project}\n---\n{TEXT}")
    text = run_hook(cwd=project_directory)
    assert "projects/s.md" in text and "atlas" not in text
    (vault / "projects/s.md").unlink()
    text = run_hook(cwd=project_directory)
    assert "sessions/shop.md" in text and "sessions/atlas.md" not in text
    assert "raw/sessions" not in run_hook()


def test_start_block_of_empty_vault_suggests_save(cli, vault):
    assert " save --title" in cli("context", "--start").stdout


def test_start_block_orders_pinned_then_branch_then_read_pages(
    cli, run_hook, vault, project_directory
):
    for name in ("a", "b", "c", "d", "e", "f", "g", "pin", "read", "linked"):
        vault.write(f"tools/{name}.md", "See [[linked]]." if name == "a" else "text")
    vault.write("tools/tusks.md", "---\nstatus: stale\n---\nwalrus tusks")
    assert cli.json("pin", "pin")["action"] == "pinned"
    cli("show", "read")
    response = json.loads(run_hook(hook_event_name="SessionStart", cwd=project_directory))[
        "hookSpecificOutput"
    ]
    lines = [line for line in response["additionalContext"].split("\n") if line.startswith("- ")]
    assert lines[:4] == [
        *("- tools/pin.md [pinned]", "- tools/tusks.md [stale]"),
        *("- tools/read.md", "- tools/linked.md"),
    ]
    assert len(lines) == 9
    cli("unpin", "pin")
    assert "pinned" not in vault.read("tools/pin.md") + cli("context", "--start").stdout


def test_pin_warns_when_page_cannot_be_offered(cli, vault):
    vault.write("tools/old.md", "---\nstatus: superseded\n---\ntext")
    vault.write("Journal/today.md", "text")
    cli("config", "set", "context.folders", "Work")
    for page in ("old", "today"):
        assert "will not be offered" in cli("pin", page).stderr
    assert cli("unpin", "today").stderr == ""


def test_host_without_start_event_gets_start_block_with_first_prompt(run_hook, vault_with_page):
    assert "keeps a wiki" in run_hook("hi", "--agent", "gemini", session_id="one")
    assert run_hook("hi", "--agent", "gemini", session_id="one") == ""
    assert run_hook("hi", "--agent", "claude", session_id="two") == ""


def test_daily_logs_are_not_offered(run_hook, vault):
    vault.write("Daily Logs/2026-03-01.md", f"---\ntype: daily-log\n---\n{TEXT}")
    assert run_hook() == ""
    vault.write("Daily Logs/2026-03-01.md", TEXT)
    assert "2026-03-01" in run_hook()


def test_last_handoff_is_selected_by_created_date(run_hook, vault, project_directory):
    template = "---\ntype: handoff\nproject: shop\ncreated: {}\nupdated: {}\n---\nState"
    vault.write("projects/newer.md", template.format("2026-03-02", "2026-03-02"))
    vault.write("projects/older.md", template.format("2026-03-01", "2026-03-09"))
    block = run_hook(hook_event_name="SessionStart", cwd=project_directory)
    assert "newer.md" in block
    assert "older.md" not in block


def test_at_most_one_pointer_is_a_conversation(run_hook, vault, project_directory):
    for number in range(4):
        vault.write(f"raw/sessions/conversation-{number}.md", f"---\nproject: shop\n---\n{TEXT}")
    text = run_hook(cwd=project_directory)
    assert text.count("raw/sessions/") == 1
