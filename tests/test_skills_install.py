"""`awiki skills` and `awiki guide`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from awiki import __version__
from awiki.hosts import registry, skill_copy

SKILLS = sorted(skill_copy.find_shipped_skills())


def get_skill_states(cli, *options):
    return {
        skill["name"]: skill["state"] for skill in cli.json("skills", "status", *options)["skills"]
    }


def count_visible_copies(agent):
    directories = registry.get_host(agent).user_skill_directories
    return sum(Path(directory, "awiki-save/SKILL.md").exists() for directory in directories)


def test_installed_skill_names_version_and_runs_without_path_variable(cli, vault, home):
    assert "$awiki-save" in cli("skills", "install", "--agent", "codex").stdout
    assert sorted(path.name for path in (home / ".codex/skills").iterdir()) == SKILLS
    text = (home / ".codex/skills/awiki-save/SKILL.md").read_text()
    assert text.startswith("---\nname: awiki-save\n")
    assert f"awiki {__version__}" in text
    block = next(
        code for code in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if "--title" in code
    )
    script = re.sub(r"(?m)^   ", "", block)
    Path("config").mkdir()
    Path("config/database.py").write_text("POOL_SIZE = 20\n" * 20)
    subprocess.run(["/bin/sh", "-c", script], env={"HOME": str(home)}, check=True)
    [page] = vault.root.rglob("four-workers-exhaust-postgres-connections.md")
    assert "max_connections" in page.read_text()


@pytest.mark.parametrize("order", [["claude", "opencode", "pi"], ["opencode", "cursor", "claude"]])
def test_skills_are_not_duplicated_in_any_install_order(cli, order):
    for agent in order:
        cli("skills", "install", "--agent", agent)
    assert [count_visible_copies(agent) for agent in order] == [1, 1, 1]
    assert set(get_skill_states(cli, "--agent", "opencode").values()) == {"current"}


def test_skills_for_another_vault_are_not_shared(cli, home, directory):
    cli("skills", "install", "--agent", "claude", "--vault", directory.root)
    cli("skills", "install", "--agent", "opencode")
    assert (
        directory.root.name
        not in (home / ".config/opencode/skills/awiki-save/SKILL.md").read_text()
    )


@pytest.mark.parametrize("action", ["update", "uninstall"])
def test_modified_copy_is_backed_up(cli, home, action):
    cli("skills", "install")
    (home / ".claude/skills/awiki-save/mine.md").write_text("Keep me")
    assert get_skill_states(cli)["awiki-save"] == "changed"
    [backup] = re.findall(r"backup of your copy: (.*)", cli("skills", action).stdout)
    assert Path(backup, "mine.md").read_text() == "Keep me"
    assert set(get_skill_states(cli).values()) == {"current" if action == "update" else "missing"}


def test_update_replaces_outdated_and_removes_obsolete_skills(cli, home):
    for name in ("awiki-save", "awiki-retired"):
        skill_copy.install_copy(str(home / ".claude/skills" / name), {"SKILL.md": b"old"}, None)
    assert get_skill_states(cli)["awiki-save"] == "outdated"
    assert "backup" not in cli("skills", "update").stdout
    assert sorted(path.name for path in (home / ".claude/skills").iterdir()) == SKILLS


def test_update_skips_hosts_without_skills(cli, home):
    (home / ".claude").mkdir()
    cli("skills", "update")
    assert not any((home / ".claude").iterdir())


def test_foreign_skill_and_symlink_target_are_preserved(cli, home, tmp_path):
    source = shutil.copytree(skill_copy.find_shipped_skills()["awiki-save"], tmp_path / "checkout")
    (home / ".claude/skills").mkdir(parents=True)
    (home / ".claude/skills/awiki-save").symlink_to(source)
    cli("skills", "uninstall")
    assert get_skill_states(cli)["awiki-save"] == "foreign"
    assert "backup" in cli("skills", "install").stdout
    assert skill_copy.read_skill_files(source) == skill_copy.read_skill_files(
        skill_copy.find_shipped_skills()["awiki-save"]
    )


def test_project_scope_uses_current_directory(cli, tmp_path, home):
    cli("skills", "install", "--agent", "gemini", "--scope", "project")
    assert (tmp_path / ".gemini/skills/awiki-search/SKILL.md").exists()
    assert not (home / ".gemini").exists()
    cli("skills", "install", "--agent", "hermes", "--scope", "project", status=2)
    cli("skills", "uninstall")
    assert (tmp_path / ".gemini").exists()
    cli("skills", "uninstall", "--scope", "project")
    assert not (tmp_path / ".gemini").exists()


def test_uninstall_covers_recorded_hermes_home(cli, tmp_path):
    cli("skills", "install", "--hermes-home", tmp_path / "bot")
    assert json.loads((tmp_path / "bot/skills/awiki-save/.awiki.json").read_text())["vault"] is None
    cli("skills", "uninstall")
    assert not (tmp_path / "bot").exists()


def test_guide_needs_no_vault_and_raw_omits_header(cli):
    raw, full = cli("guide", "--raw").stdout, cli("guide").stdout
    assert raw.startswith("<!-- awiki:start -->")
    assert "awiki search" in raw
    assert full.endswith(raw)
    assert "once" in full.removesuffix(raw)
