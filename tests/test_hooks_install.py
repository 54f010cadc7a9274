"""`awiki hook`: what it writes into each host's settings, and what it preserves."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from awiki.core import platform
from awiki.hosts import hooks, protocol, registry, settings_file
from awiki.hosts.host import ACTION_CONTEXT
from windows_support import HERMES_DIRECTORY, has_mode, skip_on_windows

FOREIGN_HOOK = {"type": "command", "command": "awiki context"}
GROUPED_SETTINGS = json.dumps(
    {"model": "é", "hooks": {"Stop": [], "SessionStart": [{"hooks": [FOREIGN_HOOK]}]}}
)
HERMES_CONFIG = """\
# Mine.
model: {default: big}
hooks:
  pre_llm_call:
    - command: ~/bin/today  # the date
      timeout: 5
"""
SETTINGS = {
    "claude": (".claude/settings.json", GROUPED_SETTINGS),
    "codex": (".codex/hooks.json", GROUPED_SETTINGS),
    "gemini": (".gemini/settings.json", '\ufeff{\r\n\t"hooks": {}\r\n}'),
    "hermes": (f"{HERMES_DIRECTORY}/config.yaml", HERMES_CONFIG),
    "cursor": (".cursor/hooks.json", '{"version": 1, "hooks": {"stop": [{"command": "x"}]}}\n'),
    "qwen": (".qwen/settings.json", '{\n  // Mine.\n  "model": {"name": "big"}\n}\n'),
    "copilot": (".copilot/settings.json", "{}"),
    "pi": (".pi/agent/settings.json", "{}"),
    "opencode": (".config/opencode/opencode.json", "{}"),
}


def write_settings(home, agent, text=None):
    path = home / SETTINGS[agent][0]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((SETTINGS[agent][1] if text is None else text).encode())
    return path


def snapshot_home(home):
    """Return the content of each path in `home` (False for a directory), except awiki's own."""
    paths = (path for path in home.rglob("*") if not {".local", ".cache"} & set(path.parts))
    return {str(path.relative_to(home)): path.is_file() and path.read_bytes() for path in paths}


def get_hook_status(cli, agent="claude", *options):
    return cli.json("hook", "status", "--agent", agent, *options)["hosts"][0]


def get_hook_command(cli, agent, action):
    return next(
        hook["command"] for hook in get_hook_status(cli, agent)["hooks"] if hook["action"] == action
    )


@pytest.mark.parametrize("with_files", [True, False])
def test_install_then_uninstall_restores_every_host(cli, home, with_files):
    for agent in SETTINGS:
        path = write_settings(home, agent)
        if not with_files:
            path.unlink()
    before = snapshot_home(home)
    cli("hook", "install")
    cli("skills", "install")
    statuses = cli.json("hook", "status")["hosts"]
    assert [(host["state"], host["parts"]) for host in statuses] == [
        ("installed", ["context", "sweep"])
    ] * len(SETTINGS)
    installed = snapshot_home(home)
    assert {change["action"] for change in cli.json("hook", "install")["changes"]} == {"unchanged"}
    assert snapshot_home(home) == installed
    cli("hook", "uninstall")
    cli("skills", "uninstall")
    assert snapshot_home(home) == before


def test_uninstall_removes_directories_created_by_install(cli, home):
    for action in ("install", "uninstall"):
        cli("hook", action, "--agent", "pi")
        cli("skills", action, "--agent", "pi")
    assert snapshot_home(home) == {}


def test_uninstall_preserves_settings_changed_after_install(cli, home):
    path = write_settings(home, "claude")
    cli("hook", "install")
    settings = json.loads(path.read_text())
    settings["theme"] = "dark"
    settings["hooks"]["UserPromptSubmit"][0]["hooks"].append(FOREIGN_HOOK)
    path.write_text(json.dumps(settings))
    cli("hook", "uninstall")
    expected = {**json.loads(GROUPED_SETTINGS), "theme": "dark"}
    expected["hooks"]["UserPromptSubmit"] = [{"hooks": [FOREIGN_HOOK]}]
    assert json.loads(path.read_text()) == expected


def test_gemini_comments_and_other_settings_are_preserved(cli, home):
    text = '// Mine\n{\n    "url": "a//b", /* , */\n    "list": [1.50, 2] // last\n}\n'
    path = write_settings(home, "gemini", text)
    cli("hook", "install")
    assert get_hook_status(cli, "gemini")["state"] == "installed"
    path.write_text(path.read_text() + "// Later\n")
    cli("hook", "uninstall")
    assert path.read_text() == text + "// Later\n"
    write_settings(home, "gemini", '{"hooks": {/* none yet */}}')
    assert "comments" in cli("hook", "install", status=1).stderr


@given(
    st.dictionaries(st.sampled_from(["a", "hooks", '"//']), st.text() | st.lists(st.integers())),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from(["", " // , }\n", "/* { */"]),
    st.none() | st.text(),
)
def test_set_json_value_preserves_other_values_and_comments(settings, indent, comment, value):
    members = (json.dumps({k: v}, indent=indent)[1:-1] for k, v in settings.items())
    text = f"{comment}{{{comment}{f'{comment},{comment}'.join(members)}{comment}}}"
    edited = settings_file.set_json_value(text, "file", "hooks", value)
    expected = {k: v for k, v in {**settings, "hooks": value}.items() if v is not None}
    assert settings_file.load_json(edited, "file", allow_comments=True) == expected
    assert not comment or edited.count(comment.strip()) == text.count(comment.strip())


def test_hermes_comments_and_value_types_are_preserved(cli, home):
    path = write_settings(home, "hermes")
    cli("hook", "install")
    assert path.read_text().startswith(HERMES_CONFIG)
    foreign_hook, awiki_hook = yaml.safe_load(path.read_text())["hooks"]["pre_llm_call"]
    assert (foreign_hook["timeout"], awiki_hook["timeout"]) == (5, 10)
    path.write_text(path.read_text() + "theme: dark\n")
    cli("hook", "uninstall")
    assert path.read_text() == HERMES_CONFIG + "theme: dark\n"


def test_install_preserves_mode_and_symlink_and_writes_private_backup(cli, home, tmp_path):
    target = tmp_path / "dotfiles.json"
    target.write_text(GROUPED_SETTINGS)
    target.chmod(0o640)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").symlink_to(target)
    stdout = cli("hook", "install").stdout
    backup = Path(stdout.partition("backup: ")[2].partition("\n")[0])
    assert backup.read_text() == GROUPED_SETTINGS
    assert has_mode(backup, 0o600)
    assert (home / ".claude/settings.json").is_symlink()
    assert has_mode(target, 0o640)
    assert "UserPromptSubmit" in target.read_text()
    assert "awiki hook uninstall --only sweep" in stdout


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude", '{"model": '),
        ("claude", "[]"),
        ("claude", "{} // Claude Code allows no comments"),
        ("claude", '{"hooks": {"SessionStart": "x"}}'),
        ("hermes", "model: [\n"),
    ],
)
def test_unparsable_settings_are_rejected_without_blocking_other_hosts(cli, home, agent, text):
    path = write_settings(home, agent, text)
    write_settings(home, "cursor")
    assert str(path) in cli("hook", "install", status=1).stderr
    assert path.read_text() == text
    assert get_hook_status(cli, agent)["state"] == "unreadable"
    assert registry.get_host("cursor").has_context_hook()
    cli("hook", "uninstall")
    assert path.read_text() == text
    assert not registry.get_host("cursor").has_context_hook()


def test_foreign_plugin_is_not_replaced_or_removed(cli, home):
    path = home / ".pi/agent/extensions/awiki.ts"
    path.parent.mkdir(parents=True)
    path.write_text("export default () => {}")
    cli("hook", "install", status=1)
    cli("hook", "uninstall")
    assert path.read_text() == "export default () => {}"


@pytest.mark.parametrize("agent", ["claude", "pi"])
def test_only_option_adds_or_removes_one_part(cli, agent):
    for action, part, expected_parts in [
        ("install", "context", ["context"]),
        ("install", "sweep", ["context", "sweep"]),
        ("uninstall", "context", ["sweep"]),
        ("uninstall", "sweep", []),
    ]:
        cli("hook", action, "--agent", agent, "--only", part)
        assert get_hook_status(cli, agent)["parts"] == expected_parts


@pytest.mark.parametrize("agent", registry.HOST_NAMES)
def test_protocol_tables_agree_with_host_events(agent):
    host = registry.get_host(agent)
    context_events = {event for event, action in host.events if action == ACTION_CONTEXT}
    # A plugin sends no event name, which the protocol treats as a prompt event.
    assert host.hooks_format == "plugin" or context_events & set(protocol.PROMPT_EVENTS)
    has_start_event = bool(context_events & set(protocol.START_EVENTS))
    assert has_start_event != (agent in protocol.HOSTS_WITHOUT_START_EVENT)


def test_dry_run_writes_nothing(cli, home):
    write_settings(home, "claude")
    before = snapshot_home(home)
    assert "would be installed" in cli("hook", "install", "--dry-run").stdout
    assert "would be installed" in cli("skills", "install", "--dry-run").stdout
    assert snapshot_home(home) == before


def test_gemini_context_hooks_skip_session_start_and_have_millisecond_timeout(cli, home):
    cli("hook", "install", "--agent", "gemini", "--only", "context")
    entries_by_event = json.loads((home / ".gemini/settings.json").read_text())["hooks"]
    assert list(entries_by_event) == ["BeforeAgent", "AfterTool"]
    assert entries_by_event["BeforeAgent"][0]["hooks"][0]["timeout"] == 10_000


def test_stale_launcher_path_is_reported_and_replaced(cli, home):
    stale_path = f"{home.drive}/old path/awiki{platform.EXECUTABLE_SUFFIX}"
    stale_hook = {"type": "command", "command": f"'{stale_path}' context --agent claude"}
    path = write_settings(
        home, "claude", json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [stale_hook]}]}})
    )
    assert f"{stale_path} is missing" in get_hook_status(cli)["problem"]
    cli("hook", "install")
    assert "old path" not in path.read_text()
    assert get_hook_status(cli)["state"] == "installed"


def test_environment_variable_and_config_path_override_hook_file(cli, home, tmp_path):
    cli("hook", "install", "--agent", "codex", env={"CODEX_HOME": str(tmp_path / "codex")})
    cli("hook", "install", "--agent", "claude", "--config-path", "project/settings.json")
    hook_paths = [tmp_path / "codex/hooks.json", tmp_path / "project/settings.json"]
    assert all(path.exists() for path in hook_paths)
    assert snapshot_home(home) == {}
    cli("hook", "uninstall")
    assert not any(path.exists() for path in hook_paths)


def test_profile_overrides_environment_and_must_exist(cli, home, tmp_path):
    env = {"HERMES_HOME": str(tmp_path / "other")}
    assert "profile create" in cli("hook", "install", "--profile", "work", status=1).stderr
    cli("hook", "install", "--profile", "../x", status=2)
    (home / f"{HERMES_DIRECTORY}/profiles/work").mkdir(parents=True)
    cli("hook", "install", "--profile", "work", env=env)
    assert get_hook_status(cli, "hermes", "--profile", "work")["state"] == "installed"
    assert get_hook_status(cli, "hermes")["state"] == "missing"
    assert not (tmp_path / "other").exists()


def test_dedicated_vault_applies_to_hooks_and_skills_after_reinstall(cli, home, tmp_path):
    vault_root = tmp_path / ("it's $(work); x" if platform.IS_WINDOWS else 'it\'s $(work); "x"')
    vault_root.mkdir()
    cli("skills", "install", "--agent", "claude")
    cli("hook", "install", "--agent", "claude", "--vault", vault_root)
    cli("hook", "install")
    cli("skills", "update")
    assert all(
        hook["command"][-2:] == ["--vault", str(vault_root)]
        for hook in get_hook_status(cli)["hooks"]
    )
    assert get_hook_command(cli, "claude", "sweep")[-4:-2] == ["--source", "claude"]
    assert hooks.get_dedicated_vault(registry.get_host("claude")) == str(vault_root)
    skill = (home / ".claude/skills/awiki-save/SKILL.md").read_text()
    assert f"--vault {shlex.quote(str(vault_root))} save --title" in skill


def test_codex_install_lists_missing_writable_roots(cli, vault, home):
    stdout = cli("hook", "install", "--agent", "codex").stdout
    assert "trust the hooks" in stdout
    roots = json.loads(stdout.partition("writable_roots = ")[2].partition("\n")[0])
    assert roots == [str(vault.root), str(home / ".cache/awiki"), str(home / ".local/state/awiki")]
    config = f"[sandbox_workspace_write]\nwritable_roots = {json.dumps(roots)}"
    (home / ".codex/config.toml").write_text(config)
    assert "writable_roots" not in cli("hook", "install", "--agent", "codex").stdout


def test_manual_agent_prints_contract_and_writes_nothing(cli, home):
    assert "context --output-format plain" in cli("hook", "install", "--agent", "manual").stdout
    assert snapshot_home(home) == {}


PROMPT = "why do we cap the Postgres connection pool at twenty?"


@pytest.fixture
def saved_page_path(cli, vault):
    body = "We cap the Postgres connection pool at twenty, as larger pools exhausted the server."
    return cli.json("save", "--title", "Pool sizing", stdin=body)["path"]


@skip_on_windows("Claude Code runs hooks in Git Bash, which Wine lacks")
def test_installed_hook_command_returns_page_without_path_variable(cli, home, saved_page_path):
    cli("hook", "install", "--agent", "claude")
    entries_by_event = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    response = subprocess.check_output(
        entries_by_event["UserPromptSubmit"][0]["hooks"][0]["command"],
        shell=True,
        input=json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": PROMPT}),
        env={"HOME": str(home)},
        text=True,
    )
    assert saved_page_path in json.loads(response)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("has_valid_command", [True, False])
def test_opencode_plugin_adds_context_and_ignores_command_failure(
    cli, home, saved_page_path, has_valid_command
):
    cli("hook", "install", "--agent", "opencode")
    plugin = (home / ".config/opencode/plugins/awiki.js").read_text()
    plugin = plugin.replace('"start":', '"unused":')
    driver = f"""
        const parts = [{{ id: "p", type: "text", text: {json.dumps(PROMPT)} }}];
        const hooks = await server({{ directory: "." }});
        await hooks["chat.message"]({{ sessionID: "s" }}, {{ message: {{ id: "m" }}, parts }});
        console.log(JSON.stringify(parts.slice(1)));
    """
    script = (
        plugin if has_valid_command else plugin.replace("/usr/bin/env", os.devnull + "/gone")
    ) + driver
    added_parts = json.loads(subprocess.check_output(["node", "--input-type=module", "-e", script]))
    assert [saved_page_path in part["text"] and part["synthetic"] for part in added_parts] == [
        True
    ] * has_valid_command
