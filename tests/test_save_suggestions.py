import pytest

from awiki.cli import save_suggestions
from hook_client import HookClient

PREFERENCE = "From now on, keep the imports sorted."


@pytest.fixture
def hooks(cli, vault, tmp_path):
    return HookClient(cli, tmp_path / "shop", session_id="s1")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (PREFERENCE, True),
        ("No, use pnpm here.", True),
        ("I told you not to touch the lock file", True),
        ("Looks good. Please always run the linter first.", True),
        ("We don’t use mocks in this repository", True),
        ("Stop adding comments everywhere", True),
        ("Ab jetzt bitte nur pnpm.", True),
        ("The job always fails on Mondays", False),
        ("Never mind, go on.", False),
        ("No, that is all.", False),
        ("Do we always use pnpm?", False),
        ('Change the message to "Never share your password"', False),
        ("```\nalways run\n```\nWhat does this mean", False),
        ("/awiki-save always use pnpm", False),
    ],
)
def test_lasting_statement(prompt, expected):
    assert save_suggestions.is_lasting_statement(prompt) == expected


def test_suggestion_is_one_line_and_limited(hooks):
    assert hooks.send_prompt(PREFERENCE, agent_id="a1") == ""
    assert hooks.send_prompt(PREFERENCE, source="system") == ""
    texts = [hooks.send_prompt(PREFERENCE) for _ in range(save_suggestions.MAX_SUGGESTIONS)]
    assert all("awiki-save" in text and text.count("\n") == 1 for text in texts)
    hooks.send_event("SessionStart", source="compact")
    assert hooks.send_prompt(PREFERENCE) == ""


def test_command_that_passes_after_repeated_failures(hooks):
    hooks.send_failure("exit 1", "cargo build")
    assert hooks.send_success("cargo build") == ""
    hooks.send_failure("exit 1", "cargo build")
    hooks.send_failure("exit 1", "cargo build --locked 2>&1 | tail")
    assert hooks.send_success("cargo fmt") == ""
    assert "awiki-save" in hooks.send_success("cd x && cargo build --offline")
    assert hooks.send_success("cargo build") == ""


def test_known_failure_is_not_suggested(hooks):
    hooks.save_page("Registry", "Log in first.", "--error=token expired")
    for _ in range(3):
        hooks.send_failure("token expired", "cargo build")
    assert hooks.send_success("cargo build") == ""


def test_setting_switches_suggestions_off(cli, hooks):
    cli("config", "set", "context.suggest_saves", "false")
    for _ in range(2):
        hooks.send_failure("exit 1")
    assert hooks.send_success("make") == hooks.send_prompt(PREFERENCE) == ""
