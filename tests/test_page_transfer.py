"""`rename PAGE VAULT:TOPIC/`, and saving after joining a team."""

import pytest

from awiki import Wiki
from awiki.api import operations
from awiki.core.errors import AwikiError
from conftest import NoteDirectory
from servers import server as server

PAGE_PATH = "research/failover.md"
PAGE_TEXT = "---\ntopic: research # mine\n---\n# Failover\n\nSee [[dns]], ![[map.png]], [[#Top]].\n"


@pytest.fixture
def source_vault(vault):
    vault.write(PAGE_PATH, PAGE_TEXT)
    vault.write("research/dns.md", "# DNS\n\nUsed by [[failover]].\n")
    vault.write("research/map.png", b"image")
    return vault


@pytest.fixture
def team_vault(cli, source_vault, tmp_path):
    cli("init", tmp_path / "team", "--name", "team", "--topics", "runbooks,research")
    return NoteDirectory(tmp_path / "team")


def test_move_to_a_server_reports_links_and_can_be_undone(cli, source_vault, server):
    cli("vault", "add", "team", server.url, "--token", server.create_token("ana", "writer"))
    saved = cli.json("save", "--title", "Mine", "--topic", "research", stdin="Text.")
    assert saved["path"] == "my-wiki:research/mine.md"
    snapshots = source_vault.snapshot(), server.vault.snapshot()
    preview = cli("rename", "Failover", "team:decisions/", "--dry-run").stdout
    assert "this breaks 3 links" in preview and "my-wiki:research/dns.md:3  [[failover]]" in preview
    assert (source_vault.snapshot(), server.vault.snapshot()) == snapshots
    result = cli.json("rename", "Failover", "team:decisions/")
    assert (result["old"], result["path"]) == (f"my-wiki:{PAGE_PATH}", "team:decisions/failover.md")
    assert [link["link"] for link in result["broken"]] == [
        "[[failover]]",
        "[[dns]]",
        "![[map.png]]",
    ]
    expected_text = PAGE_TEXT.replace("research # mine\n", "decisions # mine\nauthor: ana\n")
    assert server.vault.read("decisions/failover.md") == expected_text
    assert not (source_vault / PAGE_PATH).exists()
    for key in ("id", "destination_id"):
        cli("undo", result[key])
    assert source_vault.read(PAGE_PATH) == PAGE_TEXT
    assert not (server.vault / "decisions/failover.md").exists()


def test_move_from_a_server_needs_the_writer_role(cli, vault, server):
    server.vault.write(PAGE_PATH, PAGE_TEXT)
    cli("vault", "add", "team", server.url, "--token", server.create_token("ana", "reader"))
    assert "role writer" in cli("rename", "Failover", "my-wiki:research", status=1).stderr
    assert not (vault / PAGE_PATH).exists()
    cli("vault", "add", "team", server.url, "--token", server.create_token("ben", "writer"))
    cli("rename", "Failover", "my-wiki:research")
    assert vault.read(PAGE_PATH) == PAGE_TEXT and not (server.vault / PAGE_PATH).exists()


@pytest.mark.parametrize(
    ("new", "expected_path"),
    [
        ("runbooks", "runbooks/failover.md"),
        ("Runbooks/", "runbooks/failover.md"),
        ("runbooks/db/switch", "runbooks/db/switch.md"),
        ("", "research/failover.md"),
    ],
)
def test_destination_forms_keep_the_bytes(source_vault, team_vault, new, expected_path):
    text = "\ufeff---\r\ntags: [a]\r\n---\r\n# Failover\r\n\r\nÜber.  \r\n"
    source_vault.write(PAGE_PATH, text)
    assert Wiki("my-wiki").rename("Failover", f"team:{new}").path == f"team:{expected_path}"
    assert team_vault.read(expected_path) == text


@pytest.mark.parametrize("operation_name", ["receive_page", "delete"])
@pytest.mark.parametrize("is_applied", [False, True])
def test_interrupted_move_loses_nothing_and_resumes(
    source_vault, team_vault, monkeypatch, operation_name, is_applied
):
    call_operation = operations.call_operation

    def interrupt_call(config, name, arguments):
        if name != operation_name or arguments.get("dry_run"):
            return call_operation(config, name, arguments)
        if is_applied:
            call_operation(config, name, arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(operations, "call_operation", interrupt_call)
        Wiki().rename("Failover", "team:research/")
    assert any((vault / PAGE_PATH).exists() for vault in (source_vault, team_vault))
    Wiki().rename("Failover", "team:research/")
    assert team_vault.read(PAGE_PATH) == PAGE_TEXT and not (source_vault / PAGE_PATH).exists()


def test_edit_during_the_move_is_kept(source_vault, team_vault, monkeypatch):
    call_operation = operations.call_operation

    def edit_then_call(config, name, arguments):
        if name == "receive_page":
            source_vault.write(PAGE_PATH, PAGE_TEXT + "Late edit.\n")
        return call_operation(config, name, arguments)

    monkeypatch.setattr(operations, "call_operation", edit_then_call)
    with pytest.raises(AwikiError, match="was not deleted"):
        Wiki().rename("Failover", "team:runbooks/")
    assert source_vault.read(PAGE_PATH).endswith("Late edit.\n")


@pytest.mark.parametrize(
    ("content", "new", "message"),
    [
        ("---\nprivate: true\n---\nText.", "runbooks/", "is private"),
        ("Text <private>salary</private>.", "runbooks/", "<private>"),
        (b"Caf\xe9", "runbooks/", "not UTF-8"),
        ("---\na: [\n---\nText.", "runbooks/", "properties"),
        ("Text.", "missing/", "no topic"),
        ("Text.", "../outside", "topic|outside"),
        ("Text.", "runbooks/.hidden", "dot"),
        ("Text.", "runbooks/a#b", "links cannot"),
        ("Text.", "runbooks/taken", "exists already"),
        ("Text.", "research/Taken", "has a file called"),
    ],
)
def test_refused_move_changes_nothing(source_vault, team_vault, content, new, message):
    source_vault.write(PAGE_PATH, content)
    team_vault.write("runbooks/taken.md", "Another page.")
    snapshots = source_vault.snapshot(), team_vault.snapshot()
    with pytest.raises(AwikiError, match=message):
        Wiki().rename(PAGE_PATH, f"team:{new}")
    assert (source_vault.snapshot(), team_vault.snapshot()) == snapshots


def test_name_in_both_vaults_needs_a_prefix(source_vault, team_vault):
    team_vault.write(PAGE_PATH, "# Failover\n\nThe team's.\n")
    with pytest.raises(AwikiError, match="both my-wiki and team"):
        Wiki().rename("Failover", "team:runbooks/")
    assert Wiki().rename("team:Failover", "team:runbooks/").path == "team:runbooks/failover.md"
    assert source_vault.read(PAGE_PATH) == PAGE_TEXT
