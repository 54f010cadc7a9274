"""Files in format 1, as release 0.1.0 wrote them. Never regenerate them: they must stay readable.

`wiki` is a vault. `home` holds the files that 0.1.0 then created or changed when it installed two
hosts' hooks, synced a conversation and appended to a page. In them, the home directory was replaced
by `FIXTURE_HOME`.
"""

import marshal
import os
import shutil
import zlib

import pytest

from awiki import Wiki
from awiki.core.errors import FormatError
from awiki.sources.fetching import Upload
from awiki.vault import settings_validation
from conftest import REPO, NoteDirectory

FIXTURE = REPO / "tests/data/format-1"
FIXTURE_HOME = "/home/example"
TRANSCRIPT = ".claude/projects/shop/s1.jsonl"
# The modification time that the sync state records for `TRANSCRIPT`. Git does not preserve it.
TRANSCRIPT_MTIME = 1796205600


@pytest.fixture
def old_vault(home):
    (home / ".config/agent-wiki").mkdir(parents=True)
    shutil.copy(FIXTURE / "config.yaml", home / ".config/agent-wiki")
    return NoteDirectory(shutil.copytree(FIXTURE / "wiki", home / "wiki"))


def compute_path_key(path):
    """Return the file name that format 1 derives from `path` in the state directory."""
    data = os.fsencode(path)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def relocate_value(value, home):
    """Return the unmarshalled `value` with `home` in place of `FIXTURE_HOME`."""
    if isinstance(value, dict):
        return dict(relocate_value(list(value.items()), home))
    if isinstance(value, list | tuple):
        return type(value)(relocate_value(item, home) for item in value)
    return value.replace(FIXTURE_HOME, str(home)) if isinstance(value, str) else value


@pytest.fixture
def old_home(home, old_vault):
    """The test's home directory, with the state, hooks and vault that 0.1.0 left in it."""
    old_home = NoteDirectory(home)
    for path, data in NoteDirectory(FIXTURE / "home").snapshot().items():
        for keyed_path in ("wiki", ".claude/settings.json", ".cursor/hooks.json"):
            old_key = compute_path_key(f"{FIXTURE_HOME}/{keyed_path}")
            path = path.replace(old_key, compute_path_key((home / keyed_path).resolve()))
        if path.endswith(("/stamps", "/marks")):
            data = marshal.dumps(relocate_value(marshal.loads(data), home))
        old_home.write(path, data.replace(FIXTURE_HOME.encode(), bytes(home)))
    os.utime(home / TRANSCRIPT, (TRANSCRIPT_MTIME, TRANSCRIPT_MTIME))
    return old_home


def test_format_1_vault_is_read_without_changes(cli, old_vault):
    snapshot = old_vault.snapshot()
    assert cli.search_paths("pool connections")[0] == "decisions/larger-pool.md"
    assert cli.search_paths("slow checkout")[0].startswith("sessions/2026-12-01-slow-checkout")
    assert cli.search_paths("walrus") == []
    assert Wiki().vault.get_setting("model.timeout") == 120
    assert (
        settings_validation.validate_vault_settings(Wiki().vault)
        == settings_validation.validate_machine_settings()
        == []
    )
    assert {finding["severity"] for finding in cli.json("lint")["findings"]} <= {"info"}
    assert old_vault.snapshot() == snapshot


def test_format_1_pages_are_updated_without_duplicates(old_vault):
    paths, raw = set(old_vault.snapshot()), "raw/retry-guide-source.md"
    text = old_vault.read(raw).replace("three", "five")
    (result,) = Wiki().ingest(Upload(text.encode()), title="Retry guide", update=True).results
    assert (result.action, result.path) == ("updated", "research/retry-guide.md")
    assert "five" in old_vault.read(result.path) and "[[larger-pool|" in old_vault.read(result.path)
    assert (
        Wiki().ingest_conversation(old_vault.read("raw/sessions/aider-a1.md")).action == "unchanged"
    )
    assert set(old_vault.snapshot()) - paths <= {".gitignore", "Diary/_awiki-private.md"}


def test_newer_format_is_rejected_without_changes(old_vault):
    old_vault.write("wiki.yaml", old_vault.read("wiki.yaml").replace("version: 1", "version: 2"))
    snapshot = old_vault.snapshot()
    with pytest.raises(FormatError, match="written by a newer awiki; upgrade"):
        Wiki().save("Text.", title="New")
    assert old_vault.snapshot() == snapshot


def test_format_1_journal_can_be_undone(cli, old_home, old_vault):
    page = "decisions/larger-pool.md"
    history = cli.json("undo", "--list")["operations"]
    assert [operation["action"] for operation in history] == ["update", "sync"]
    assert "eighty" in old_vault.read(page)
    cli("undo")
    assert old_vault.read(page) == (FIXTURE / "wiki" / page).read_text()
    cli("undo")
    assert not (old_vault / "raw/sessions/claude-code-s1.md").exists()


def test_format_1_queued_jobs_are_listed_and_run(cli, old_home):
    assert cli.json("worker", "status")["pending"] == 2
    # The fixture's model command is `false`, so the first job fails.
    event = Wiki().run_worker().events[0]
    assert (event.kind, event.subject) == ("summary", "raw/sessions/claude-code-s1.md")


def test_format_1_sync_state_marks_conversation_unchanged(cli, old_home, old_vault):
    # With the same size and time, only a sync that ignored the stored state would read this edit.
    old_home.write(TRANSCRIPT, old_home.read(TRANSCRIPT).replace("ledger", "LEDGER"))
    os.utime(old_home / TRANSCRIPT, (TRANSCRIPT_MTIME, TRANSCRIPT_MTIME))
    snapshot = old_vault.snapshot()
    result = cli.json("sync")
    assert (result["filed"], result["problems"], result["unchanged"]) == ([], [], 1)
    assert old_vault.snapshot() == snapshot


def test_format_1_hooks_are_uninstalled_exactly(cli, old_home):
    agents = ("--agent", "claude", "--agent", "cursor")
    assert all(host["hooks"] for host in cli.json("hook", "status", *agents)["hosts"])
    cli("hook", "uninstall", *agents)
    assert old_home.read(".claude/settings.json") == '{\n\t"theme": "dark"\n}\n'
    # Only the ledger records that awiki created this directory.
    assert not (old_home / ".cursor").exists()
