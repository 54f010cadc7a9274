"""The `show`, `list` and `status` commands."""

import pytest

PAGE = (
    "---\ntitle: Runbook\naliases: [Ops guide]\n---\n# Runbook\n\nIntro.\n\n"
    "## Deploy steps\n\n```sh\n# not a heading\n```\n\n### Build\n\nb\n\n### Ship\n\ns\n\n"
    "## Deploy history\n\nh\n"
)
STEPS = PAGE[PAGE.index("## Deploy steps") : PAGE.index("\n## Deploy history")]


@pytest.fixture
def runbook_vault(vault):
    vault.write("tools/run-book.md", PAGE)
    return vault


@pytest.mark.parametrize("name", ["tools/run-book.md", "tools/run-book", "RUN-BOOK", "ops guide"])
def test_show_finds_page_by_path_file_name_title_or_alias(cli, runbook_vault, name):
    assert cli("show", name).stdout == PAGE


def test_show_resolves_heading_link_to_its_page(cli, vault):
    vault.write("api.md", "## Limits\n")
    assert cli.json("show", "[[api#Limits|the limits]]")["path"] == "api.md"


def test_show_prints_text_file_verbatim_and_rejects_binary(cli, vault):
    vault.write("raw/notes.txt", "\ufeffone\r\ntwo")
    vault.write("picture.png", b"\x89PNG\0")
    assert cli("show", "notes.txt").stdout == "\ufeffone\r\ntwo"
    assert "not UTF-8 text" in cli("show", "picture.png", status=1).stderr


def test_ambiguous_name_error_lists_candidates(cli, runbook_vault):
    runbook_vault.write("projects/Runbook.md", "other")
    error = cli("show", "runbook", status=1).stderr
    assert "projects/Runbook.md" in error and "tools/run-book.md" in error


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--outline"], "# Runbook\n## Deploy steps\n### Build\n### Ship\n## Deploy history\n"),
        (["--section", "STEPS"], STEPS),
        (["--head", "1"], STEPS),
        (["--tail", "1"], "## Deploy history\n\nh\n"),
        (["--section", "steps", "--tail", "1"], "## Deploy steps\n### Ship\n\ns\n"),
    ],
)
def test_slice_options_select_expected_text(cli, runbook_vault, options, expected):
    assert cli("show", "Runbook", *options).stdout == expected


def test_other_matching_headings_are_printed_to_stderr(cli, runbook_vault):
    result = cli("show", "Runbook", "--section", "deploy")
    assert result.stdout == STEPS and "Deploy history" in result.stderr
    assert "Deploy steps" in cli("show", "Runbook", "--section", "not a", status=1).stderr


def test_list_filters_pages_and_status_counts_them(cli, runbook_vault):
    runbook_vault.write("decisions/a.md", "---\ntype: decision\n---\nText #db/postgres\n")
    runbook_vault.write("raw/a-source.md", "source")

    def list_paths(*options):
        return [entry["path"] for entry in cli.json("list", *options)["pages"]]

    assert list_paths("--topic", "tools") == ["tools/run-book.md"]
    assert list_paths("--type", "Decision") == list_paths("--tag", "db") == ["decisions/a.md"]
    status = cli.json("status")
    assert (status["topics"]["tools"], status["sources"]) == (1, 1)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [("2-3", "b\x0cb\r\nc\r\n"), ("1", "a\r\n"), ("3-", "c\r\nd"), ("4 - 99", "d")],
)
def test_show_lines_prints_range_verbatim(cli, vault, lines, expected):
    vault.write("tools/lines.md", "a\r\nb\x0cb\r\nc\r\nd")
    assert cli("show", "lines", "--lines", lines).stdout == expected


@pytest.mark.parametrize(("lines", "status"), [("0-2", 2), ("3-2", 2), ("x", 2), ("99-100", 1)])
def test_show_lines_rejects_invalid_range(cli, runbook_vault, lines, status):
    assert "line" in cli("show", "Runbook", "--lines", lines, status=status).stderr
