"""The drop zone, `ingest-conversation` and `adapt`."""

import pytest

from conversations import SAMPLE_DIRECTORY, Chat, dump_vault, install_samples, list_summary_pages

FRONTMATTER = "---\ntype: conversation\nagent: aider\nsession_id: a1\ntitle: Slow checkout\n---\n\n"
TURNS = "## user\n\nWhy is [[checkout]] slow?\n\n## assistant\n\nNo index.\n\n```\n## user\n```\n"
BUNDLE = FRONTMATTER + TURNS
TRANSCRIPT_PATH = "raw/sessions/aider-a1.md"


def test_sync_stores_and_deletes_incoming_bundles(cli, vault):
    vault.write("incoming/chat.md", "\ufeff" + BUNDLE.replace("\n", "\r\n"))
    [result] = cli.json("sync")["filed"]
    assert (result["raw"], list((vault / "incoming").iterdir())) == (TRANSCRIPT_PATH, [])
    assert vault.read(TRANSCRIPT_PATH).endswith(TURNS.replace("[[", r"\[\["))
    assert result["path"] in cli.search_paths("slow checkout")
    vault.write("incoming/again.md", BUNDLE)
    assert cli.json("sync")["unchanged"] == 1


@pytest.mark.parametrize(
    ("bundle", "reason"),
    [
        (TURNS, "type: conversation"),
        (BUNDLE.replace("session_id", "id"), "session_id"),
        (BUNDLE.replace("Slow checkout", "[a"), "broken properties"),
        (FRONTMATTER + "Only words.", "## user"),
        ((BUNDLE + "café").encode("latin-1"), "UTF-8"),
    ],
)
def test_invalid_bundle_is_moved_to_rejected_with_reason(cli, vault, bundle, reason):
    vault.write("incoming/rejected/bad.md", "An earlier one.")
    data = vault.write("incoming/bad.md", bundle).read_bytes()
    vault.write("incoming/good.md", BUNDLE)
    assert reason in cli("sync").stderr
    assert (vault / "incoming/rejected/bad-2.md").read_bytes() == data
    assert reason in vault.read("incoming/rejected/bad-2.md.reason")
    assert len(list_summary_pages(vault)) == 1
    assert reason in cli("ingest-conversation", "-", stdin=data, status=1).stderr


def test_bundle_update_preserves_earlier_turns(cli, vault):
    appended_turns = "\n## user\n\nDid it help?\n\n## assistant\n\nTenfold.\n"
    other_turns = "## user\n\nAnd the logs?\n\n## assistant\n\nRotated.\n"
    for bundle, action in (
        (BUNDLE, "created"),
        (BUNDLE + appended_turns, "updated"),
        (FRONTMATTER + other_turns, "updated"),
    ):
        assert cli.json("ingest-conversation", "-", stdin=bundle)["action"] == action
    assert [
        vault.read(TRANSCRIPT_PATH).count(text) for text in ("No index", "Tenfold", "Rotated")
    ] == [1] * 3
    assert len(list_summary_pages(vault)) == 1


def test_diverging_bundle_updates_store_each_turn_once(cli, vault):
    answers = ["Stale.", "Tenfold.", "Deployed.", "Reverted."]
    for indexes in ([0], [1], [1, 2], [1, 3]):
        turns = (f"\n## user\n\nStep {n}?\n\n## assistant\n\n{answers[n]}\n" for n in indexes)
        cli("ingest-conversation", "-", stdin=BUNDLE + "".join(turns))
    assert [vault.read(TRANSCRIPT_PATH).count(text) for text in ["No index", *answers]] == [1] * 5


def test_bundle_update_with_private_flag_hides_conversation(cli, vault):
    for bundle in (BUNDLE, BUNDLE.replace("a1", "a1\nprivate: true")):
        cli("ingest-conversation", "-", stdin=bundle)
    assert cli.search_paths("slow checkout") == []


@pytest.mark.parametrize(
    "started", ["2026-12-01 08:30", "2026-12-01T08:30Z", "2026-12-01T10:30:00+02:00"]
)
def test_bundle_start_time_is_converted_to_utc(cli, vault, started):
    cli("ingest-conversation", "-", stdin=BUNDLE.replace("a1", f"a1\nstarted: {started}"))
    assert "2026-12-01T08:30:00.000Z" in vault.read(TRANSCRIPT_PATH)


def test_invalid_bundle_start_time_is_rejected(cli, vault):
    bundle = BUNDLE.replace("a1", "a1\nstarted: 01/12/2026")
    assert "01/12/2026" in cli("ingest-conversation", "-", stdin=bundle, status=1).stderr


def test_private_bundle_with_unsafe_id_stays_private_and_in_transcript_directory(cli, vault):
    bundle = BUNDLE.replace("a1", "../../x\nprivate: true")
    bundle += "<private>\n## user\n\nkiwi\n</private>\n"
    result = cli.json("ingest-conversation", "-", stdin=bundle)
    assert result["raw"].startswith("raw/sessions/aider-x-")
    assert cli.search_paths("slow checkout") == []
    assert "kiwi" not in dump_vault(vault)


def test_adapt_converts_without_vault(cli, home, tmp_path):
    install_samples(home, "opencode")
    bundle = cli("adapt", "opencode", "ses_d1df29599ffevgO6EVtc1r6R1b").stdout
    assert "The webhook worker retries forever" in bundle
    path = next((SAMPLE_DIRECTORY / "codex").rglob("*fc24.jsonl"))
    cli("adapt", "codex", path, "-o", "chat.md")
    assert "Why does the invoice test fail?" in (tmp_path / "chat.md").read_text()
    assert "exists already" in cli("adapt", "codex", path, "-o", "chat.md", status=1).stderr
    assert "no turns" in cli("adapt", "pi", path, status=1).stderr
    assert "no conversation" in cli("adapt", "pi", "nothing", status=1).stderr


def test_adapt_then_ingest_restores_deleted_conversation(cli, vault, home):
    chat = Chat(home).add_exchange("Why is #checkout slow?")
    [result] = cli.json("sync")["filed"]
    text = vault.read(chat.raw)
    for key in ("path", "raw"):
        (vault / result[key]).unlink()
    bundle = cli("adapt", "claude", "s1").stdout
    assert cli.json("ingest-conversation", "-", stdin=bundle)["path"] == result["path"]
    assert vault.read(chat.raw).partition("\n## ")[2] == text.partition("\n## ")[2]
