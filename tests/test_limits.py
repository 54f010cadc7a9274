"""Input over a documented limit fails with bounded resources, and the error names the limit."""

import os

import pytest

from awiki import Wiki
from awiki.api import serialization
from awiki.core import files
from awiki.markdown import names, yaml_text
from awiki.search import query_parser
from awiki.sources import webpage
from conftest import REPO
from faults import FAILED, limit_resources, run_command, run_in_child

ALIAS_BOMB = "k0: &k0 [x, x]\n" + "".join(
    f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)
)
YAML_BY_ERROR = {
    "aliases expand to more than 200000": ALIAS_BOMB,
    "nesting depth": "a: " + "[" * 100_000,
    "more than 1 MB of YAML": "a: " + "x" * (1 << 20) + "\n",
}
BUNDLE_HEADER = "---\ntype: conversation\nagent: a\nsession_id: s\ntitle: T\n---\n## user\n\n"


@pytest.fixture
def capture_error(directory, capfd, monkeypatch):
    """Return a function that runs a failing command under resource limits and returns stderr."""
    monkeypatch.setenv("AWIKI_VAULT", str(directory.root))
    directory.write("wiki.yaml", "private_folders: []\n")

    def run_failing_command(*args, stdin=""):
        def run_limited():
            limit_resources(cpu_seconds=10, extra_megabytes=200)
            run_command(*args, stdin=stdin)

        assert run_in_child(run_limited) == FAILED
        return capfd.readouterr().err

    return run_failing_command


@pytest.mark.parametrize(
    "line", ["show huge", "ingest FILE", "save --title T --file FILE", "ingest-conversation FILE"]
)
def test_oversized_file_is_rejected_and_search_still_works(capture_error, directory, line):
    os.truncate(file := directory.write("huge.md", ""), 8 << 30)
    assert "limit of 64 MB" in capture_error(
        *(file if word == "FILE" else word for word in line.split())
    )
    directory.write("small.md", "A walrus.")
    assert [hit.path for hit in Wiki().search("walrus")] == ["small.md"]


@pytest.mark.parametrize("message", YAML_BY_ERROR)
def test_oversized_yaml_is_rejected(capture_error, directory, message):
    directory.write("a.md", f"---\n{YAML_BY_ERROR[message]}\n---\nA walrus.\n")
    assert message in capture_error("save", "--page", "a", "--append", "--type", "t", stdin="More.")
    assert [hit.path for hit in Wiki().search("walrus")] == ["a.md"]
    directory.write("wiki.yaml", YAML_BY_ERROR[message])
    assert message in capture_error("search", "walrus")


def test_oversized_text_is_rejected(capture_error, tmp_path):
    assert "limit of 20000 characters" in capture_error("search", "a " * 10_001)
    assert "301 characters, over the limit of 300" in capture_error(
        "save", "--title", "a" * 301, stdin="Text."
    )
    (tmp_path / "chat.md").write_text(BUNDLE_HEADER + "word " * 300_000)
    assert "1 MB for a section" in capture_error("ingest-conversation", "chat.md")
    (tmp_path / "page.html").write_text("<p>" * (6 << 20))
    assert "16 MB" in capture_error("ingest", "page.html")


def test_documented_limits_match_constants():
    table = (REPO / "docs/limits.md").read_text()
    for row in (
        f"stdin | {files.MAX_FILE_BYTES >> 20} MB",
        f"HTML | {webpage.MAX_HTML_CHARS >> 20} MB",
        f"query | {query_parser.MAX_QUERY_CHARS:,} characters",
        f"title | {names.MAX_TITLE_CHARS} characters",
        f"{yaml_text.MAX_YAML_CHARS >> 20} MB, {yaml_text.MAX_YAML_DEPTH} levels",
        f"{yaml_text.MAX_YAML_VALUES:,} values",
        f"{serialization.MAX_REQUEST_BYTES >> 20} MB to write",
    ):
        assert row in table
