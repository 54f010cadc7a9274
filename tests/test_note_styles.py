"""Notes as other editors write them: link styles, queries, dates, line endings and Logseq."""

from datetime import datetime, timedelta, timezone

import pytest

from awiki.markdown.note import Note
from awiki.markdown.updated_property import format_time_like


def get_findings(cli, code):
    findings = cli.json("lint", "--only", code)["findings"]
    return [(finding["path"], finding["target"]) for finding in findings]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a^[See [[pool]]] b", ["pool"]),
        ("a^[See [[pool|the pool]]]", ["pool"]),
        ("a^[[[pool]] says so]", ["pool"]),
        ("a^[See [it](pool.md)]", ["pool.md"]),
        ("[[pool [old]]]", ["pool [old]"]),
        ("[a][B c]\n\n[b  C]: pool 'Title'\r\n", ["pool"]),
        ("> [a]\n>\n> [a]: <my pool.md#Size>\n", ["my pool.md"]),
        ("[unused]:\n  my%20pool.md\n", ["my pool.md"]),
        ("[a]\n\n[a]: https://example.com/a.md\n", []),
        ("a[^1]\n\n[^1]: pool.md\n", []),
        ("[Alice]: hello\n[//]: # (a comment)\n", []),
        ("[a]\n\n[a]: pool.md is the file\n", []),
        ("```\n[a]: pool.md\n```\n", []),
    ],
)
def test_footnote_and_reference_links_are_parsed(text, expected):
    assert [link.target for link in Note("", text).links] == expected


def test_rename_rewrites_definitions_and_inline_footnotes(cli, vault):
    vault.write("research/pool.md", "# Size\n")
    text = 'See [it][a].^[In [[{0}]]]\n\n[a]: {1}.md#Size "Pool"\n[b]: <{0}.md>\n'
    vault.write("research/guide.md", text.format("pool", "pool"))
    cli("rename", "pool", "pool sizing")
    assert vault.read("research/guide.md") == text.format("pool sizing", "pool%20sizing")


def test_lint_reports_broken_definition(cli, vault):
    vault.write("research/guide.md", "See [it][a].^[In [[guide]]]\n\n[a]: <no such.md>\n")
    assert get_findings(cli, "LINK") == [("research/guide.md", "no such.md")]


def test_rename_reports_queries_that_name_the_old_path(cli, vault):
    vault.write("research/pool.md", "Forty.\n")
    vault.write("pools.base", "filters:\n  and:\n    - 'file.hasLink(\"pool\")'\n")
    vault.write("list.md", "Text.\n\n```dataview\nLIST FROM [[pool]]\n```\n`= [[pool]].a`\n")
    vault.write("inline.md", 'Size: `$= dv.page("research/pool").size`\n')
    vault.write("other.md", '```dataview\nLIST FROM [[pools]]\n```\n\n```py\nf("pool")\n```\n')
    vault.write("secret.md", "---\nprivate: true\n---\n`= [[pool]].size`\n")
    lines = cli.json("rename", "pool", "sizing", "--dry-run")["unread"]
    assert [line.partition(" has ")[0] for line in lines] == [
        "inline.md: the query on line 1",
        "list.md: each query on lines 4, 6",
        "pools.base: the query on line 3",
        "private notes: 1 could not be read",
    ]
    [line] = cli.json("rename", "pool", "decisions/")["unread"]
    assert line.startswith("inline.md")


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("2026-03-01T10:15", "2027-01-02T15:04"),
        ("2026-03-01 10:15:30", "2027-01-02 15:04:05"),
        ("2026-03-01T10:15:30.123Z", "2027-01-02T13:04:05.000Z"),
        ("2026-03-01T10:15:30-05:00", "2027-01-02T15:04:05+02:00"),
        ("2026-03-01 10:15:30 +0100", "2027-01-02 15:04:05 +0200"),
        ("2026/03/01", "2027/01/02"),
        ("01.03.2026 10:15", "02.01.2027 15:04"),
        ("03/25/2026", "01/02/2027"),
        ("[[2026-03-01]]", "[[2027-01-02]]"),
        ("Sunday, March 1st 2026, 9:15:30 am", "Saturday, January 2nd 2027, 3:04:05 pm"),
        ("1 Mar 2026", "2 Jan 2027"),
        ("202603011015", 202701021504),
        ("1772360100000", 1798895045000),
        ("03/04/2026", "03/04/2026"),
        ("week 9", "week 9"),
    ],
)
def test_time_is_formatted_like_the_example(example, expected):
    time = datetime(2027, 1, 2, 15, 4, 5, tzinfo=timezone(timedelta(hours=2)))
    assert format_time_like(example, time) == expected


def test_save_and_link_keep_the_format_of_updated(cli, vault):
    for name in "ab":
        vault.write(f"{name}.md", "---\nupdated: 2020-03-01T10:15\n---\nFirst.\n")
    cli("save", "--page", "a.md", "--append", stdin="Second.")
    cli("link", "b.md", "a.md")
    for name in "ab":
        line = vault.read(f"{name}.md").split("\n")[1]
        assert datetime.strptime(line, "updated: %Y-%m-%dT%H:%M").year > 2020


def test_skipped_symlinks_are_reported(cli, vault, directory):
    runbook = directory.write("docs/runbook.md", "Drain the ingress.\n")
    (vault / "Docs").symlink_to(runbook.parent)
    (vault / "runbook.md").symlink_to(runbook)
    (vault / "logo.png").symlink_to(runbook)
    assert get_findings(cli, "SYMLINK") == [("Docs", ""), ("runbook.md", "")]
    assert "Docs, runbook.md: a symbolic link" in cli("doctor").stdout


def test_note_with_cr_line_endings_is_read_and_edited(cli, vault):
    text = "---\ntitle: Pools\ntags: [db]\n---\n\n## Size\n\nForty, see [[old]].\n\n## Next\n\nX.\n"
    vault.write("a.md", text.replace("\n", "\r"))
    vault.write("old.md", "Old.\n")
    [hit] = cli.json("search", "forty", "--tag", "db")["results"]
    assert (hit["title"], hit["heading"], hit["line"]) == ("Pools", "Size", 8)
    cli("rename", "old", "new")
    content_hash = cli.json("show", "a.md")["hash"]
    cli("save", "--page", "a.md", "--section", "Next", "--expect", content_hash, stdin="Later.\n")
    expected = text.replace("old", "new").replace("X", "Later")
    assert vault.read("a.md") == expected.replace("\n", "\r")


@pytest.mark.parametrize("command", ["search", "recall"])
def test_unknown_short_option_is_a_usage_error(cli, vault, command):
    vault.write("a.md", "Run make -k after an exit status of -1.\n")
    assert "no option -k" in cli(command, "make", "-k", "1", status=2).stderr
    for query in (["--", "make", "-k"], ["make -k"], ["status", "-1"]):
        assert "a.md" in cli(command, *query).stdout


@pytest.fixture
def logseq_graph(vault):
    vault.write("logseq/config.edn", "{}\n")
    vault.write(
        "pages/k8s.md",
        "title:: Kubernetes\nalias:: kube, [[The, cluster]]\ntags:: infra, #ops\n\n- Drain.\n",
    )
    vault.write("pages/ledger___retries.md", "- Back off.\n")
    vault.write("pages/diary.md", "private:: true\n\n- Drain the bath.\n")
    vault.write("journals/2027_01_02.md", "- [[ledger/retries]], [[kube]] and [[no file]]\n")
    vault.write("logseq/bak/pages/k8s/2026.Desktop.md", "- Drain nodes. [[ledger/retries]]\n")
    return vault


def test_logseq_properties_and_namespaces_are_indexed(cli, logseq_graph):
    assert cli.search_paths("drain") == ["pages/k8s.md"]
    assert cli.search_paths("drain", "--tag", "infra") == ["pages/k8s.md"]
    assert cli.json("show", "The, cluster")["title"] == "Kubernetes"
    assert cli.json("show", "ledger/retries")["title"] == "ledger/retries"
    assert get_findings(cli, "LINK") == []


def test_rename_keeps_logseq_namespace_links_and_backups(cli, logseq_graph):
    result = cli.json("rename", "pages/ledger___retries.md", "ledger___backoff")
    assert result["updated"] == ["journals/2027_01_02.md"]
    assert logseq_graph.read("journals/2027_01_02.md").startswith("- [[ledger/backoff]],")


def test_lint_fixes_root_relative_links_of_a_bundle_in_a_subdirectory(cli, vault):
    vault.write("sales/tables/orders.md", "---\ntype: Table\n---\nOne row each.\n")
    vault.write("sales/metrics/revenue.md", "From [orders](/tables/orders.md).\n")
    cli("lint", "--only", "LINK", "--fix")
    assert vault.read("sales/metrics/revenue.md") == "From [orders](orders.md).\n"


def test_saved_page_has_a_type(cli, vault):
    for title, text, expected in (("A", "Text.", "note"), ("B", "---\ntype: x\n---\nText.", "x")):
        path = cli.json("save", "--title", title, stdin=text)["path"]
        assert Note(path, vault.read(path)).properties["type"] == expected
