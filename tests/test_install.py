"""install.sh, with a fake uv that copies files instead of downloading them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from awiki import AwikiError
from awiki.core import app_directories
from awiki.maintenance.setup import bundle, smoke_test
from conftest import Cli
from servers import Server
from windows_support import open_terminal

REPO = Path(app_directories.get_bundled_path("install.sh")).parent
FAKE_UV = """\
import glob, os, shutil, sys, venv

if sys.argv[1] == "venv":
    sys.exit(venv.create(sys.argv[-1], symlinks=True))
if sys.argv[1] == "python":
    sys.exit("error: no interpreter found")
if os.environ.get("OFFLINE"):
    sys.exit("error: no route to the index")
source, _, extras = sys.argv[-1].partition("[")
environment = os.path.dirname(os.path.dirname(sys.argv[sys.argv.index("--python") + 1]))
[site] = glob.glob(glob.escape(environment) + "/lib/*/site-packages")
shutil.rmtree(site)
shutil.copytree(f"{source}/scripts/awiki", f"{site}/awiki")
shutil.rmtree(f"{source}/scripts/awiki")
shutil.copytree(source, f"{site}/awiki/_bundle")
os.symlink(os.environ["YAML"], f"{site}/yaml")
open(f"{environment}/extras", "w").write(extras.rstrip("]"))
"""
FAKE_CRONTAB = """\
#!/bin/sh
if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi
"""


def write_executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def run_command(*command, status=0, env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture
def run_installer(tmp_path, monkeypatch, home):
    (tmp_path / "uv.py").write_text(FAKE_UV)
    write_executable(
        tmp_path / "bin/uv", f'#!/bin/sh\nexec "{sys.executable}" "{tmp_path}/uv.py" "$@"'
    )
    # The real crontab ignores HOME, so it would modify the user's actual table.
    write_executable(tmp_path / "bin/crontab", FAKE_CRONTAB)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    monkeypatch.setenv("AWIKI_PYTHON", os.path.realpath(sys.executable))
    monkeypatch.setenv("YAML", os.path.dirname(yaml.__file__))
    monkeypatch.delenv("PYTHONPATH")
    (home / ".claude").mkdir()
    return lambda *args, **options: run_command(REPO / "install.sh", *args, **options)


def get_installed_hooks(home):
    """Return the installed hook parts and the dedicated vault of each host, by name."""
    report = json.loads(run_command(home / ".local/bin/awiki", "hook", "status", "--json").stdout)
    return {host["agent"]: (host["parts"], host["vault"]) for host in report["hosts"]}


def test_install_and_uninstall_support_paths_with_spaces(run_installer, tmp_path, monkeypatch):
    home, clone = tmp_path / "my $home's", tmp_path / "my clone"
    (home / ".claude").mkdir(parents=True)
    (home / ".claude/settings.json").write_text('{"model":"x"}')
    monkeypatch.setenv("HOME", str(home))
    clone.mkdir()
    bundle.copy_shipped_files(
        ["pyproject.toml", "README.md", "scripts", "skills", "templates"], clone
    )
    shutil.copy(REPO / "install.sh", clone)
    stdout = run_command(clone / "install.sh", "--vault", "~/my wiki").stdout
    assert "worked on a scratch vault" in stdout
    assert "awiki hook uninstall --only sweep" in stdout
    assert sorted(path.name for path in home.glob(".[cgh]*")) == [".cache", ".claude", ".config"]
    shutil.rmtree(clone)

    run_command(home / ".local/bin/aw", "save", "--title", "Kept", input="A note.")
    assert get_installed_hooks(home) == {"claude": (["context", "sweep"], None)}
    settings = json.loads((home / ".claude/settings.json").read_text())
    assert "/.local/bin/awiki' context" in str(
        settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    )

    run_installer("--uninstall", "--dry-run")
    assert get_installed_hooks(home)["claude"][0]
    run_installer("--uninstall")
    assert (home / ".claude/settings.json").read_text() == '{"model":"x"}'
    assert [path.name for path in (home / ".claude").iterdir()] == ["settings.json"]
    assert not any((home / ".local/bin").iterdir())
    assert not (home / ".local/share/awiki").exists()
    assert "A note." in (home / "my wiki/research/kept.md").read_text()


@pytest.mark.parametrize("installed", [True, False])
def test_server_responds_when_started_by_launcher(run_installer, home, monkeypatch, installed):
    run_installer("--vault", home / "wiki", "--server")
    [site] = home.glob(".local/share/awiki/env/lib/*/site-packages")
    for package in Path(yaml.__file__).parents[1].iterdir():
        if not (site / package.name).exists():
            (site / package.name).symlink_to(package)
    command = [home / ".local/bin/awiki"] if installed else [sys.executable, REPO / "bin/awiki"]
    monkeypatch.setattr(Cli, "command", list(map(str, command)))
    with Server(home).run_process() as server:
        assert (
            server.call_operation(server.create_token("ana", "reader"), "search", query="anything")[
                0
            ]
            == 200
        )


def test_upgrade_preserves_vault_and_disabled_sweep(run_installer, home):
    run_installer("--vault", home / "wiki")
    run_command(home / ".local/bin/awiki", "hook", "uninstall", "--only", "sweep")
    (home / ".codex").mkdir()
    run_installer()
    assert get_installed_hooks(home) == {
        "claude": (["context"], None),
        "codex": (["context"], None),
    }
    assert "no route to the index" in run_installer(env={"OFFLINE": "1"}, status=1).stderr
    assert get_installed_hooks(home)


def test_other_package_command_is_preserved(run_installer, home):
    write_executable(home / ".local/bin/awiki", "#!/bin/sh\necho theirs")
    assert "was not replaced" in run_installer("--vault", home / "wiki").stderr
    assert "/.local/share/awiki/bin/awiki context" in (home / ".claude/settings.json").read_text()
    run_installer("--uninstall")
    assert [path.name for path in (home / ".local/bin").iterdir()] == ["awiki"]
    assert run_command(home / ".local/bin/awiki").stdout == "theirs\n"


def test_adopted_vault_enables_sweep_only_after_confirmation(run_installer, home, directory):
    run_installer("--vault", home / "wiki")
    directory.write("Diary.md", "Mine.")
    assert "context.folders" in run_installer("--vault", directory.root).stdout
    assert get_installed_hooks(home)["claude"][0] == ["context"]
    run_command(home / ".local/bin/awiki", "hook", "uninstall")
    master_fd, slave_fd = open_terminal()
    os.write(master_fd, b"y\n")
    run_installer(stdin=slave_fd)
    os.close(master_fd)
    os.close(slave_fd)
    assert get_installed_hooks(home)["claude"][0] == ["context", "sweep"]


def test_synced_vault_enables_sweep_only_with_option(run_installer, home):
    assert "synced by Dropbox" in run_installer("--vault", home / "Dropbox/wiki").stdout
    assert get_installed_hooks(home)["claude"][0] == ["context"]
    run_installer("--sweep")
    assert get_installed_hooks(home)["claude"][0] == ["context", "sweep"]


def test_profile_gets_dedicated_vault_and_default_is_preserved(run_installer, home):
    run_installer("--vault", home / "wiki", "--no-hooks")
    assert not (home / ".claude/settings.json").exists()
    (home / ".hermes/profiles/work").mkdir(parents=True)
    run_installer("--vault", home / "work", "--profile", "work")
    assert str(home / "work") in (home / ".hermes/profiles/work/config.yaml").read_text()
    run_command(home / ".local/bin/awiki", "save", "--title", "Mine", input="At home.")
    assert (home / "wiki/research/mine.md").exists()


def test_schedule_entry_is_installed_and_removed(run_installer, home):
    (home / "crontab").write_text("@daily backup\n")
    run_installer("--vault", home / "wiki", "--schedule")
    assert "schedule run" in (home / "crontab").read_text()
    run_installer("--uninstall")
    assert (home / "crontab").read_text() == "@daily backup\n"


@pytest.mark.skipif(sys.version_info[:2] != (3, 14), reason="the extra needs Python 3.14")
def test_semantic_option_installs_extra_and_sets_mode(run_installer, home):
    run_installer("--vault", home / "wiki", "--semantic")
    assert (home / ".local/share/awiki/env/extras").read_text() == "semantic"
    assert yaml.safe_load((home / "wiki/wiki.yaml").read_text())["search"]["mode"] == "hybrid"


@pytest.mark.skipif(sys.version_info[:2] == (3, 14), reason="the extra installs on Python 3.14")
def test_semantic_option_without_python_314_changes_nothing(run_installer, home):
    [line] = run_installer("--vault", home / "wiki", "--semantic", status=1).stderr.splitlines()
    assert "needs Python 3.14" in line
    assert list(home.rglob("*")) == [home / ".claude"]


def test_environment_of_older_python_is_replaced_with_its_extras(run_installer, home):
    environment = home / ".local/share/awiki/env"
    write_executable(environment / "bin/python", "#!/bin/sh\necho 3.11")
    (environment / "lib/python3.11/site-packages/mcp").mkdir(parents=True)
    run_installer("--vault", home / "wiki", env={"OFFLINE": "1"}, status=1)
    assert [path.name for path in environment.glob("lib/*")] == ["python3.11"]
    run_installer("--vault", home / "wiki")
    assert not (environment / "lib/python3.11").exists()
    assert (environment / "extras").read_text() == "server"
    assert sorted(path.name for path in environment.parent.iterdir()) == ["bin", "env"]


@pytest.mark.parametrize(
    ("command", "step"), [("sync", "conversation sync"), ("status", "indexing")]
)
def test_smoke_test_detects_broken_background_work(tmp_path, monkeypatch, command, step):
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, sys\nif sys.orig_argv[1:5] == ['-P', '-m', 'awiki', {command!r}]: os._exit(1)"
    )
    interpreter = tmp_path / "python"
    write_executable(
        interpreter, f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{tmp_path}" exec "{sys.executable}" "$@"'
    )
    write_executable(
        tmp_path / "awiki",
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(REPO / 'scripts')!r})\n"
        f"sys.executable = {str(interpreter)!r}\nfrom awiki.cli.dispatch import launch\nlaunch()",
    )
    monkeypatch.setattr(smoke_test, "_BACKGROUND_TIMEOUT", 5)
    with pytest.raises(AwikiError, match=f"background {step} failed"):
        smoke_test.run_smoke_test(str(tmp_path / "awiki"))


def test_installer_imports_only_standard_library():
    code = "import sys; sys.path.insert(0, sys.argv[1]); from awiki.cli.installer import main"
    run_command(sys.executable, "-I", "-S", "-c", code, REPO / "scripts")


def test_dry_run_changes_nothing(run_installer, home):
    assert "settings.json" in run_installer("--vault", "~/wiki", "--dry-run").stdout
    assert list(home.rglob("*")) == [home / ".claude"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["--vault", "${HOME}/wiki"], "unexpanded"), ([], "--vault"), (["--bundle", ""], "directory")],
)
def test_invalid_arguments_print_one_error_and_install_nothing(
    run_installer, home, arguments, expected_message
):
    [line] = run_installer(*arguments, status=2).stderr.splitlines()
    assert expected_message in line
    assert list(home.rglob("*")) == [home / ".claude"]


def test_unsupported_python_prints_one_error(run_installer, tmp_path):
    write_executable(tmp_path / "old", "#!/bin/sh\nexit 1")
    [line] = run_installer(
        env={"AWIKI_PYTHON": str(tmp_path / "old")}, status=1
    ).stderr.splitlines()
    assert "Python 3.14" in line


def test_sqlite_without_fts5_prints_one_error(monkeypatch, capsys):
    import sqlite3

    from awiki.cli import installer

    class ConnectionWithoutFts5(sqlite3.Connection):
        def execute(self, *_):
            raise sqlite3.OperationalError("no such module: fts5")

    monkeypatch.setattr(sqlite3, "connect", ConnectionWithoutFts5)
    assert installer.main(["--vault", "wiki"]) == 1
    assert "lacks FTS5" in capsys.readouterr().err


def test_bundle_is_relocatable_and_preserves_user_changes(run_installer, home, tmp_path):
    run_installer("--bundle", tmp_path / "out")
    assert list(home.rglob("*")) == [home / ".claude"]
    skills = (tmp_path / "out").rename(home / "my skills")
    assert len(list(skills.glob("*/scripts/search.py"))) == 1
    assert "../awiki-search/scripts/COMMAND.py" in (skills / "awiki-save/SKILL.md").read_text()
    scripts = skills / "awiki-save/../awiki-search/scripts"
    run_command(sys.executable, scripts / "init.py", home / "wiki")
    run_command(
        sys.executable, scripts / "save.py", "--title", "Pools", input="Cap them at twenty."
    )
    assert "pools.md" in run_command(sys.executable, scripts / "search.py", "twenty").stdout

    run_installer("--bundle", skills)
    (skills / "awiki-save/mine.md").write_text("Keep me")
    run_installer("--bundle", skills, status=1)
    assert (skills / "awiki-save/mine.md").exists()
