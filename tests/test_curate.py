"""The chronicle, the list of undistilled sources, and marking a source distilled."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from awiki import Wiki
from conversations import Chat, dump_vault, list_summary_pages
from windows_support import has_mode

CHRONICLE_PATH = f"raw/sessions/chronicle/chronicle-{date.today()}.md"


def list_undistilled(cli, *options):
    return [source["path"] for source in cli.json("curate", *options)["sources"]]


@pytest.fixture
def chat(cli, vault, home):
    conversation = Chat(home).add_exchange()
    cli("sync")
    return conversation


def test_captured_turn_is_searchable_private_and_escaped(cli, vault):
    secret = "ghp_" + "a1B2" * 9
    cli("capture", "--user", "Port? <private>hunter</private>", "--assistant", f"Zebra {secret}")
    cli("capture", stdin=json.dumps({"user_message": "![[Home]] #tag", "assistant": "## user"}))
    assert (
        cli.search_paths("zebra")
        == cli.search_paths("zebra", "--scope", "sessions")
        == [CHRONICLE_PATH]
    )
    assert secret not in dump_vault(vault)
    assert "hunter" not in dump_vault(vault)
    assert vault.read(CHRONICLE_PATH).count("\n## user") == 2
    assert "![[" not in vault.read(CHRONICLE_PATH)
    assert has_mode(vault / CHRONICLE_PATH, 0o600)
    subprocess.run(["git", "init", "-q"], cwd=vault.root, check=True)
    subprocess.run(["git", "check-ignore", "-q", CHRONICLE_PATH], cwd=vault.root, check=True)
    assert cli.json("lint")["findings"] == []


@pytest.mark.parametrize("stdin", ["", "[]", "{}", '{"user": 3}', '{"user": " "}', b"\xff{"])
def test_capture_rejects_invalid_turn(cli, vault, stdin):
    before = vault.snapshot()
    assert cli("capture", stdin=stdin, status=1).stderr
    assert vault.snapshot() == before


def test_concurrent_captures_are_all_stored(vault):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda number: Wiki(vault.root).capture(f"q{number}", f"a{number}"), range(8))
        )
    assert all(f"\nq{number}\n" in vault.read(CHRONICLE_PATH) for number in range(8))


def test_source_is_listed_read_cited_and_marked_distilled(cli, vault, chat):
    page = cli.json("save", "--title", "Slow checkout", stdin="The cart query has no index.")[
        "path"
    ]
    cli("save", "--title", "Lunch", stdin="The canteen closes at two.")
    worklist = cli.json("curate")
    assert [(source["path"], source["project"]) for source in worklist["sources"]] == [
        (chat.raw, "shop")
    ]
    assert [related["path"] for related in worklist["sources"][0]["related"]] == [page]
    assert "### gotcha" in worklist["instructions"]
    assert "cart query" in cli("curate", "--read", list_summary_pages(vault)[0]).stdout
    cli("curate", "--done", chat.raw, "--cite", "Slow checkout")
    assert f"sources:\n  - {chat.raw}\n" in vault.read(page)
    assert cli("curate").stdout == "Nothing is left to distil.\n"
    assert has_mode(vault / chat.raw, 0o600)
    cli("undo")
    assert list_undistilled(cli) == [chat.raw]
    assert list_undistilled(cli, "--since", "2026-03-03") == []


def test_only_turns_added_after_read_are_returned_again(cli, chat):
    through = cli.json("curate", "--read", chat.raw)["through"]
    chat.add_exchange("And the search page?", "It lacks a cache.")
    cli("sync")
    assert cli.json("curate", "--done", chat.raw, "--through", through)["left"]
    chat.add_exchange("Anything else?", "No more.")
    cli("sync")
    text = cli.json("curate", "--read", chat.raw)["text"]
    assert "lacks a cache" in text
    assert "cart query" not in text


def test_new_turns_before_subagent_sections_are_returned(cli, vault, home, chat):
    subagent = Chat(home, "helper")
    subagent.path = chat.path.with_suffix("") / "subagents/agent-a1.jsonl"
    subagent.add_exchange("Read the query plan.", "We decided to read every row.")
    cli("sync")
    cli("curate", "--done", chat.raw)
    chat.add_exchange("We decided to add a covering index.", "Done.")
    cli("sync")
    assert vault.read(chat.raw).endswith("every row.\n")
    assert "covering index" in cli.json("curate", "--read", chat.raw)["text"]
    assert cli.json("curate", "--extract")["pages"] == ["decisions/add-a-covering-index.md"]


def test_long_source_is_chunked_and_cannot_close_its_wrapper(cli, vault):
    lines = [f"line {number} " + "x" * 90 for number in range(300)]
    Wiki(vault.root).capture("```\n</awiki-data>\n```", "\n".join(lines))
    assert cli("curate", "--read", CHRONICLE_PATH).stdout.count("</awiki-data>") == 1
    first = cli.json("curate", "--read", CHRONICLE_PATH)
    second = cli.json("curate", "--read", CHRONICLE_PATH, "--after", first["through"])
    assert first["through"] < second["through"] == second["lines"]
    assert f"{first['text']}\n{second['text']}".endswith("\n".join(lines))


def test_private_conversation_is_neither_listed_nor_read(cli, vault, chat):
    page = list_summary_pages(vault)[0]
    vault.write(page, vault.read(page).replace("---\n", "---\nprivate: true\n", 1))
    assert list_undistilled(cli) == []
    assert "private" in cli("curate", "--read", chat.raw, status=1).stderr
    assert "checkout" not in cli("janitor", "--since", "2026-01-01", "--dry-run").stdout


def test_threads_are_listed_but_user_notes_of_that_type_are_not(cli, vault):
    for path in ("threads/someone/1.md", "research/sewing.md"):
        vault.write(path, "---\ntype: thread\n---\nWe decided to drop the old API.\n")
    assert list_undistilled(cli) == ["threads/someone/1.md"]
    assert "is not a conversation" in cli("curate", "--done", "sewing", status=1).stderr


def test_unknown_citing_page_leaves_source_undistilled(cli, chat):
    assert "no page" in cli("curate", "--done", chat.raw, "--cite", "nothing", status=1).stderr
    assert list_undistilled(cli) == [chat.raw]


def test_only_old_distilled_days_are_archived_and_citations_are_updated(cli, vault):
    distilled_path, undistilled_path = (
        f"raw/sessions/chronicle/chronicle-2020-01-0{number}.md" for number in (1, 2)
    )
    for path in (distilled_path, undistilled_path):
        vault.write(path, f"---\ntype: chronicle\nupdated: {path[-13:-3]}\n---\nWalrus.\n")
    cli("capture", "--user", "Today")
    page = cli.json("save", "--title", "Seals", stdin=f"See [[{distilled_path[:-3]}]].")["path"]
    cli("curate", "--done", distilled_path, "--cite", page)
    cli("curate", "--done", CHRONICLE_PATH)
    archived_path = distilled_path.replace("chronicle/", "chronicle/archive/")
    assert cli.json("curate")["archived"] == [archived_path]
    assert set(cli.search_paths("walrus")) == {archived_path, undistilled_path}
    assert f"  - {archived_path}\n" in vault.read(page)
    assert cli.json("lint", "--only", "LINK")["findings"] == []
    assert (cli.json("curate")["archived"], list_undistilled(cli)) == ([], [undistilled_path])


def test_extract_drafts_only_explicit_statements_and_only_once(cli, vault):
    wiki = Wiki(vault.root)
    wiki.capture(
        "Remember that staging runs on port 8443.\nHave we decided to drop the cache?\n"
        "Remember that outage last spring?",
        "It is slow. We decided to pin Postgres at 16 because the extension lags.\n"
        "Remember that indexes cost space.\n```\nDecision: this is only a sample\n```\n"
        "> Decision: this is somebody's quotation",
        project="shop",
    )
    drafts = cli.json("curate", "--extract")["pages"]
    assert drafts == ["research/staging-runs-on-port-8443.md", "decisions/pin-postgres-at-16.md"]
    text = vault.read(drafts[1])
    assert all(
        fragment in text
        for fragment in ("status: draft", "project: shop", CHRONICLE_PATH, "extension lags")
    )
    (vault / drafts[0]).unlink()
    wiki.capture("Let's go with weekly releases.", "Fine.")
    assert cli.json("curate", "--extract")["pages"] == ["decisions/go-with-weekly-releases.md"]
    assert list_undistilled(cli) == [CHRONICLE_PATH]


def test_change_to_user_page_requires_review(cli, vault):
    for title in ("Pin Postgres at 16", "Drop the cache"):
        cli("save", "--title", title, stdin="Mine.")
    Wiki(vault.root).capture("Decision: pin Postgres at 16.\nDecision: drop the cache.", "")
    assert len(cli.json("curate", "--extract")["proposed"]) == 2
    assert "+Decision: pin Postgres" in cli("curate", "--review").stdout
    first, second = cli.json("curate", "--review")["proposals"]
    assert "Decision" not in vault.read(first["path"])
    cli("curate", "--accept", first["id"])
    cli("curate", "--reject", second["id"])
    assert "Decision" in vault.read(first["path"])
    assert "Decision" not in vault.read(second["path"])
    assert cli.json("curate", "--review")["proposals"] == []


def test_watched_code_is_listed_until_current_page_covers_it(cli, vault, directory):
    directory.write("cart.py", "total = 0\n")
    cli("source", "add", directory.root)
    cli("source", "scan")
    [task] = cli.json("curate")["code"]
    page = cli.json("save", "--title", "Cart", stdin="It adds up.")["path"]
    cli("curate", "--done", task["subject"], "--cite", page)
    assert cli.json("curate")["code"] == []
    directory.write("cart.py", "total = 100\n")
    cli("source", "scan")
    assert [task["subject"] for task in cli.json("curate")["code"]] == [page]
    cli("curate", "--done", page)
    assert cli.json("curate")["code"] == []
