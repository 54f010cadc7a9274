"""`save`: creating and updating pages."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from awiki import AwikiError, Wiki
from awiki.core import files
from windows_support import has_mode

TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"
PAGE = (
    "---\n# why\ntitle: 'Plan'\ntags: [a]  # few\n---\n"
    "# Plan\n\n## One\n\nfirst\n\n## Two\n\nsecond\n"
)


def parse_properties(text):
    return yaml.safe_load(text.split("---\n")[1])


def test_new_page_gets_properties_and_log_entry(cli, vault):
    options = ("--topic", "decisions", "--tags", "http, #retries", "--type", "decision")
    result = cli.json("save", "--title", "Retry policy", *options, stdin="Back off.")
    assert (result["path"], result["action"]) == ("decisions/retry-policy.md", "created")
    today = time.strftime("%Y-%m-%d")
    assert vault.read(result["path"]) == (
        "---\ntitle: Retry policy\ntopic: decisions\ntags:\n  - http\n  - retries\n"
        f"type: decision\ncreated: {today}\nupdated: {today}\n---\n\n# Retry policy\n\nBack off.\n"
    )
    assert result["path"] in cli.json("log", "--last", "1")["entries"][0]["detail"]


@pytest.mark.parametrize(
    "title",
    ["no", "12:30", "a: b #c", "数据库连接池", "हिन्दी", "../../up", "???", "CON", "é" * 200],
)
def test_any_title_is_stored_as_string_inside_topic_directory(vault, title):
    wiki = Wiki(vault.root)
    path = wiki.save("text", title=title).path
    assert path.count("/") == 1 and path.startswith("research/")
    assert parse_properties(vault.read(path))["title"] == title
    assert wiki.show(title).path == path


def test_titles_differing_in_punctuation_create_distinct_pages(vault):
    wiki = Wiki(vault.root)
    titles = ["C++ tips", "C# tips", "C tips", "C tips!"]
    assert len({wiki.save("text", title=title).path for title in titles}) == 4


def test_duplicate_title_is_rejected_after_file_rename(cli, vault):
    cli("save", "--title", "Retry policy", stdin="one")
    (vault / "research/retry-policy.md").rename(vault / "tools/Retries.md")
    error = cli("save", "--title", "retry POLICY", stdin="two", status=1).stderr
    assert "--page tools/Retries.md --append" in error


def test_new_file_name_is_unique_in_vault(cli, vault):
    vault.write("raw/pool-size.md", "source")
    assert cli.json("save", "--title", "Pool size", stdin="x")["path"] == "research/pool-size-2.md"


def test_filenames_setting_names_files_by_title(cli, vault):
    cli("config", "set", "filenames", "title")
    assert cli.json("save", "--title", "A/B: tests?", stdin="x")["path"] == "research/A B tests.md"


def test_save_result_lists_similar_pages(cli, vault):
    cli("save", "--title", "Postgres pool size", stdin="PgBouncer holds forty connections.")
    cli("save", "--title", "Sourdough", stdin="Feed the starter twice a day.")
    result = cli.json("save", "--title", "PgBouncer pool", stdin="Forty Postgres connections.")
    assert [page["path"] for page in result["similar"]] == ["research/postgres-pool-size.md"]


def test_properties_in_input_text_are_merged(cli, vault):
    text = "---\nrating: 5\ntags: [a]\n---\nBody"
    page = vault.read(cli.json("save", "--title", "T", "--tags", "b", stdin=text)["path"])
    assert page.count("---") == 2
    assert (parse_properties(page)["rating"], parse_properties(page)["tags"]) == (5, ["a", "b"])


@pytest.mark.parametrize("encode_text", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--append"], PAGE + "\nnew\n"),
        (["--append", "--section", "one"], PAGE.replace("first\n", "first\n\nnew\n")),
        (["--section", "## One", "--force"], PAGE.replace("first", "new")),
        (["--section", "Three"], PAGE + "\n## Three\n\nnew\n"),
        (["--replace", "--force"], PAGE.partition("## One")[0] + "new\n"),
        (["--append", "--tags", "b"], PAGE.replace("[a]", "[a, b]") + "\nnew\n"),
    ],
)
def test_update_preserves_other_lines_line_endings_and_permissions(
    cli, vault, encode_text, options, expected
):
    vault.write("plan.md", encode_text(PAGE)).chmod(0o640)
    cli("save", "--page", "plan", *options, stdin="new\n")
    assert vault.read("plan.md") == encode_text(expected)
    assert has_mode(vault / "plan.md", 0o640)


@pytest.mark.parametrize("mode", [["--replace"], ["--section", "One"]])
def test_replace_requires_current_hash(cli, vault, mode):
    vault.write("plan.md", PAGE)
    assert "--expect" in cli("save", "--page", "plan", *mode, stdin="new", status=1).stderr
    stale_hash = cli.json("show", "plan")["hash"]
    vault.write("plan.md", PAGE + "typed since\n")
    process = cli("save", "--page", "plan", *mode, "--expect", stale_hash, stdin="new", status=1)
    assert "changed since" in process.stderr
    assert vault.read("plan.md") == PAGE + "typed since\n"
    cli("save", "--page", "plan", *mode, "--expect", cli.json("show", "plan")["hash"], stdin="new")
    assert "first" not in vault.read("plan.md")


def test_partial_heading_match_never_selects_section_to_write(cli, vault):
    page = "# Api limits\n\n## Rate limits\n\nkept\n\n## Changelog\n\nold\n"
    vault.write("api.md", page)
    for mode in ("--force", "--append"):
        process = cli("save", "--page", "api", "--section", "Limits", mode, stdin="x", status=1)
        assert "'Rate limits'" in process.stderr
    cli("save", "--page", "api", "--section", "Log", "--force", stdin="new")
    assert vault.read("api.md") == page + "\n## Log\n\nnew\n"


def test_new_secrets_are_redacted_and_existing_secrets_are_preserved(cli, vault):
    process = cli("save", "--title", f"Key {TOKEN}", stdin=f"Use {TOKEN}.")
    assert "redacted" in process.stderr
    assert not any(
        TOKEN.lower() in f"{path}{content}".lower() for path, content in vault.snapshot().items()
    )
    vault.write("mine.md", f"{TOKEN}\n")
    cli("save", "--page", "mine", "--append", stdin="more")
    assert vault.read("mine.md") == f"{TOKEN}\n\nmore\n"


def test_paths_and_symlinks_outside_vault_are_rejected(cli, vault, directory):
    directory.write("outside.md", "kept")
    (vault / "linked").symlink_to(directory.root)
    (vault / "door.md").symlink_to(directory / "outside.md")
    for topic in ("../my notes", "linked", str(directory.root)):
        cli("save", "--title", "T", "--topic", topic, stdin="x", status=1)
    for page in ("../my notes/outside.md", "linked/outside.md", "door.md", "door"):
        assert "outside" in cli("save", "--page", page, "--append", stdin="x", status=1).stderr
        assert "kept" not in cli("show", page, status=1).stdout
    assert directory.snapshot() == {"outside.md": b"kept"}
    assert cli.search_paths("kept") == []


def test_invalid_input_is_reported_and_nothing_is_written(cli, vault):
    vault.write("latin.md", "café".encode("cp1252"))
    before = vault.snapshot()
    assert "no text" in cli("save", "--title", "T", stdin=" \n", status=1).stderr
    assert "UTF-8" in cli("save", "--title", "T", stdin=b"caf\xe9", status=1).stderr
    assert "UTF-8" in cli("save", "--page", "latin", "--append", stdin="x", status=1).stderr
    assert "decisions" in cli("save", "--title", "T", "--topic", "no", stdin="x", status=1).stderr
    assert "'2026'" in cli("save", "--title", "T", "--tags", "2026", stdin="x", status=1).stderr
    assert "--append" in cli("save", "--page", "latin", stdin="x", status=2).stderr
    assert vault.snapshot() == before


def test_api_raises_awiki_error_for_missing_page(vault):
    with pytest.raises(AwikiError, match="no page"):
        Wiki(vault.root).save("x", page="missing", append=True)


def test_concurrent_saves_lose_no_update(cli, vault):
    vault.write("shared.md", "# Shared\n")

    def save_and_search(number):
        cli("save", "--page", "shared", "--append", stdin=f"- line{number}")
        path = cli.json("save", "--title", f"Page {number}", stdin=f"word{number}")["path"]
        assert cli.search_paths(f"word{number}")[0] == path

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save_and_search, range(8)))
    assert all(f"- line{number}\n" in vault.read("shared.md") for number in range(8))


@pytest.mark.parametrize(
    ("open_block", "terminator"),
    [("````sh\nls", "\n````\n"), ("- a\n  ~~~\n  ls\n", "  ~~~\n"), ("<pre>\nls\n", "</pre>\n")],
)
def test_append_closes_unterminated_block_first(vault, open_block, terminator):
    vault.write("plan.md", open_block)
    Wiki().save("More.", page="plan", append=True)
    assert vault.read("plan.md") == f"{open_block}{terminator}\nMore.\n"


def test_unterminated_block_in_new_text_is_closed_before_next_section(vault):
    vault.write("plan.md", PAGE)
    Wiki().save("```\nls", page="plan", section="One", append=True)
    assert vault.read("plan.md") == PAGE.replace("first\n", "first\n\n```\nls\n```\n")


def test_read_only_note_is_not_rewritten(cli, vault):
    vault.write("other.md", "Other.\n")
    vault.write("plan.md", "[[other]]\n").chmod(0o444)
    before = vault.snapshot()
    for command in (["save", "--page", "plan", "--append"], ["rename", "other", "another"]):
        assert "plan.md is read-only" in cli(*command, stdin="More.", status=1).stderr
    assert vault.snapshot() == before


def test_failed_write_reports_target_path(tmp_path):
    with pytest.raises(FileNotFoundError) as error_info:
        files.replace_file(str(tmp_path / "missing/plan.md"), b"")
    assert error_info.value.filename == str(tmp_path / "missing/plan.md")


def test_default_topic_matches_case_insensitively(vault):
    vault.write("wiki.yaml", "topics: [projects, research]\ndefault_topic: Research\n")
    assert Wiki().save("Text.", title="New").path == "research/new.md"
