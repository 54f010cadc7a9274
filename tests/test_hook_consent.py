"""`hook install` stores conversations in a synced or adopted vault only with consent."""

import os
import subprocess

import pytest


@pytest.fixture(params=["Dropbox/wiki", "adopted"])
def sensitive_vault(request, cli, home):
    (home / ".claude").mkdir()
    (home / "adopted").mkdir()
    (home / "adopted/Diary.md").write_text("Monday")
    cli("init", home / request.param)
    return home / request.param


def has_sweep(home):
    return "sync --detach" in (home / ".claude/settings.json").read_text()


@pytest.mark.parametrize("options", [["--sweep"], ["--only", "sweep"]])
def test_sweep_needs_option_without_terminal_and_then_persists(cli, home, sensitive_vault, options):
    assert "--only sweep" in cli("hook", "install").stdout
    assert not has_sweep(home)
    cli("hook", "install", *options)
    assert cli("hook", "install").stderr == ""
    assert has_sweep(home)


@pytest.mark.parametrize("answer", [b"y\n", b"n\n"])
def test_answer_on_terminal_decides(cli, home, sensitive_vault, answer):
    controller, terminal = os.openpty()
    with open(controller, "wb", 0) as keyboard, open(terminal, "rb") as stdin:
        keyboard.write(answer)
        subprocess.run([*cli.command, "hook", "install"], stdin=stdin, check=True, timeout=60)
    assert has_sweep(home) == (answer == b"y\n")


def test_consent_does_not_carry_over_to_another_vault(cli, home, sensitive_vault):
    cli("init", home / "plain")
    cli("hook", "install", "--vault", home / "plain")
    assert has_sweep(home)
    cli("hook", "install", "--vault", sensitive_vault)
    assert not has_sweep(home)
