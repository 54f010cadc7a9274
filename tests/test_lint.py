"""`lint`: the link, anchor, property, secret and conflict rules; its report and settings."""

import time

import pytest

from awiki import Wiki
from awiki.search import usage_log
from awiki.vault.vault import Vault

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def run_lint(cli, directory):
    """Return a function that lints the uninitialized `directory` and returns the findings."""
    return lambda *args: cli.json("lint", "--vault", directory.root, *args)["findings"]


def get_locations(findings):
    return [(finding["path"], finding["line"], finding["target"]) for finding in findings]


def test_link_rule_reports_only_links_that_obsidian_cannot_resolve(directory, run_lint):
    directory.write("Café/Über uns.md", "# Über uns\n")
    directory.write("日本語 ノート.md", "text\n")
    directory.write("img/chart.png", b"")
    directory.write(
        "a.md",
        '---\nup: "[[No parent]]"\n---\n'
        "[[u\u0308ber UNS]] [x](Caf%C3%A9/%C3%9Cber%20uns.md) "
        "[[日本語 ノート|n]] ![[chart.png|30]]\n"
        "`[[code]]` $[[1]]$ [web](https://example.com/a.md)\n```\n[[fenced]]\n```\n"
        "| [[Gone#Part\\|shown]] |\n"
        '![alt](lost%20file.png "title") [a](<no such.md>)\n',
    )
    directory.write("b.canvas", '{"nodes": [{"type": "file", "file": "Removed.md"}]}')
    findings = run_lint("--only", "LINK")
    assert get_locations(findings) == [
        ("a.md", 2, "No parent"),
        ("a.md", 9, "Gone#Part"),
        ("a.md", 10, "lost%20file.png"),
        ("a.md", 10, "no such.md"),
        ("b.canvas", 1, "Removed.md"),
    ]
    assert {finding["severity"] for finding in findings} == {"error"}


@pytest.mark.parametrize(
    ("link", "expected_path"),
    [
        ("retry policy", "ops/retry-policy.md"),
        ("old/retry-policy", "ops/retry-policy.md"),
        ("rerty-policy", "ops/retry-policy.md"),
        ("retry-polcy", "ops/retry-policy.md"),
        ("chart", "img/chart.png"),
        ("2026-03-02 planning meeting", None),
        ("salaries", None),
    ],
)
def test_broken_link_message_suggests_fuzzy_match(directory, run_lint, link, expected_path):
    for path in ("ops/retry-policy.md", "img/chart.png", "2026-03-01 planning meeting.md"):
        directory.write(path, "text\n")
    directory.write("salarie.md", "---\nprivate: true\n---\n")
    directory.write("a.md", f"[[{link}]]\n")
    (finding,) = run_lint("--only", "LINK")
    assert (f"did you mean {expected_path}?" if expected_path else "create it") in finding[
        "message"
    ]
    assert not finding["fixable"]


def test_anchor_rule_matches_obsidian_resolution(directory, run_lint):
    directory.write(
        "b.md", "# Top\n## What: why?\n### Deep end\nA claim. ^Id-1\n```\n# Code\n```\n"
    )
    directory.write("paper.pdf", b"")
    valid_links = (
        "[[b#what why]] [[b#Top#Deep end]] [[b#^id-1]] [x](b.md#Deep%20end) ![[paper.pdf#page=2]]"
    )
    invalid_targets = ["b#deep-end", "b#Deep end#Top", "b#^id-2", "b#Code", "#Own"]
    directory.write(
        "a.md",
        f"{valid_links} %% [[b#Later]] %%\n"
        + "".join(f"[[{target}]]\n" for target in invalid_targets),
    )
    findings = run_lint("--only", "ANCHOR,LINK")
    assert get_locations(findings) == [
        ("a.md", line, target) for line, target in enumerate(invalid_targets, 2)
    ]
    assert "did you mean #Deep end?" in findings[0]["message"]
    assert {(finding["code"], finding["severity"]) for finding in findings} == {
        ("ANCHOR", "warning")
    }


def test_orphan_rule_reports_page_without_link_from_written_page(vault, cli):
    vault.write("notes/alone.md", "[[alone]] [[linked]]\n")
    for path in ("notes/linked.md", "notes/on canvas.md", "notes/2026-01-02.md"):
        vault.write(path, "text\n")
    vault.write("board.canvas", '{"nodes": [{"type": "file", "file": "notes/on canvas.md"}]}')
    vault.write("sessions/talk.md", "---\ntype: conversation\n---\n")
    vault.write("raw/source.md", "[[alone]]\n")
    cli("index")
    assert "alone" in vault.read("index.md")
    findings = cli.json("lint", "--only", "ORPHAN")["findings"]
    assert [(finding["path"], finding["severity"]) for finding in findings] == [
        ("notes/alone.md", "info")
    ]


def test_suggest_rule_reports_unlinked_pages_often_read_together(vault, cli):
    vault.write("a.md", "one\n")
    vault.write("b.md", "two\n")
    vault.write("c.md", "three\n")
    sessions = [["a.md", "b.md"]] * 3 + [["a.md", "c.md"]]
    with pytest.MonkeyPatch.context() as patch:
        now = time.time()
        for hour, paths in enumerate(sessions, -len(sessions)):
            patch.setattr(time, "time", lambda hour=hour: now + hour * 3600)
            for path in paths:
                usage_log.record_read(Vault(vault.root), path)
    assert get_locations(cli.json("lint", "--only", "SUGGEST")["findings"]) == [("a.md", 1, "b.md")]
    vault.write("b.md", "[[a]]\n")
    assert cli.json("lint", "--only", "SUGGEST")["findings"] == []


def test_invalid_properties_are_errors_and_missing_properties_are_warnings(vault, cli):
    vault.write("research/bare.md", "---\ntitle: Bare\ntopic: research\n---\ntext\n")
    vault.write("mine/bare.md", "text\n")
    vault.write("mine/broken.md", "---\na: 1\nb: @x\n---\n")
    vault.write("mine/open.md", "---\ntitle: Open\n\ntext\n")
    vault.write("mine/ruled.md", "---\n\nA rule, then text.\n")
    vault.write("mine/wide.md", "text".encode("utf-16"))
    findings = cli.json("lint", "--only", "META")["findings"]
    assert [
        (finding["path"], finding["line"], finding["severity"], finding["target"])
        for finding in findings
    ] == [
        ("mine/broken.md", 3, "error", ""),
        ("mine/open.md", 1, "error", ""),
        ("mine/wide.md", 1, "error", ""),
        ("research/bare.md", 1, "warning", "created, updated"),
    ]


def test_user_notes_in_adopted_vault_are_exempt_from_conventions(directory, cli):
    directory.write("projects/plan.md", "#idea [[notes]]\n")
    directory.write("raw/notes.md", "---\ntags: [mine]\n---\n[[plan]]\n")
    directory.write("Forms/day.md", "---\nday: {{date}\n---\n[[{{yesterday}}]]\n")
    directory.write(".obsidian/templates.json", '{"folder": "Forms"}')
    cli("init", directory.root)
    cli("tag", "add", "postgres")
    before = directory.snapshot()
    assert cli.json("lint", "--fix")["findings"] == []
    assert directory.snapshot() == before


def test_size_rule_counts_only_body_lines(vault, cli):
    cli("config", "set", "lint.page_max_lines", "3")
    vault.write("Home.md", "")
    vault.write("fits.md", "---\na: 1\n---\n\n1\n2\n3\n")
    vault.write("long.md", "1\n2\n3\n4\n")
    assert get_locations(cli.json("lint", "--only", "SIZE")["findings"]) == [("long.md", 1, "")]


def test_secret_rule_reports_line_and_kind_without_value(directory, cli, run_lint):
    directory.write("a.md", f"intro\n\nuse {TOKEN}\n[[{TOKEN}]]\ntoken: <your-token>\n")
    directory.write("b.txt", f"{TOKEN}\n")
    assert get_locations(run_lint("--only", "SECRET")) == [
        ("a.md", 3, "github-token"),
        ("a.md", 4, "github-token"),
        ("b.txt", 1, "github-token"),
    ]
    for format_options in ([], ["--json"]):
        assert TOKEN[4:] not in cli("lint", "--vault", directory.root, *format_options).stdout


def test_conflict_rule_reports_conflict_copies_and_merge_markers(directory, run_lint):
    copies = [
        "a (Conflicted copy laptop 202601021200).md",
        "a (Sam's conflicted copy 2026-01-02).md",
        "a (Sams in Konflikt stehende Kopie 2026-01-02).md",
        "a (Sam の競合コピー 2026-01-02).md",
        "a-DESKTOP-4K2J9QX.md",
        "a.sync-conflict-20260102-120000-ABCDEFG.png",
    ]
    for path in (*copies, "Conflict resolution.md", "Chapter 2.md"):
        directory.write(path, "Title\n=======\n")
    markers = "<<<<<<< HEAD\r\nours\r\n=======\r\ntheirs\r\n>>>>>>> main\r\n"
    directory.write("merged.md", f"intro\r\n{markers}")
    directory.write("guide.md", f"```\n{markers}```\n")
    expected = [*((path, 1, "") for path in sorted(copies)), ("merged.md", 2, "<<<<<<<")]
    assert get_locations(run_lint("--only", "CONFLICT")) == expected


def test_findings_contain_no_text_from_private_notes(vault, cli):
    header = "---\nprivate: true\n"
    vault.write(
        "diary.md", f"{header}sources: [raw/s.md]\n---\n# Zanzibar\n[[zanzibar]] [[#zanzi]]\n"
    )
    vault.write("broken.md", f"{header}zanzibar: 1\nzanzibar: 2\n---\n")
    vault.write("raw/s.md", f"{TOKEN}\n")
    vault.write("a.md", "[[diary#Zanziba]]\n")
    report = cli.json("lint")
    assert "zanzibar" not in str(report).lower()
    sanitized = {
        (finding["code"], finding["path"])
        for finding in report["findings"]
        if "private" in finding["message"]
    }
    assert sanitized == {
        ("LINK", "(private)"),
        ("ANCHOR", "(private)"),
        ("META", "(private)"),
        ("SECRET", "(private)"),
    }


def test_text_report_is_truncated_and_json_report_is_complete(directory, cli, run_lint):
    directory.write("a.md", "".join(f"[[gone {number}]]\n" for number in range(300)))
    text = cli("lint", "--vault", directory.root).stdout
    assert "a.md:1  gone 0" in text
    assert "290 more" in text
    assert len(text.splitlines()) < 25
    assert len(run_lint("--only", "link")) == 300


def test_strict_fails_on_errors_and_tags_only(vault, cli):
    vault.write("a.md", "---\ntags: [odd]\n---\n[[#Nowhere]]\n")
    cli("lint", "--strict")
    vault.write("b.md", "[[gone]]\n")
    cli("lint")
    cli("lint", "--strict", status=1)
    cli("lint", "--strict", "a.md")
    cli("tag", "add", "postgres")
    cli("lint", "--strict", "a.md", status=1)
    cli("config", "set", "tags.mode", "off")
    cli("lint", "--strict", "a.md")


def test_path_arguments_limit_report_scope(directory, cli, run_lint, monkeypatch):
    directory.write("one/a.md", "---\ntitle: First\n---\n[[x]] [[b]]\n")
    directory.write("one more/b.md", "[[y]]\n")
    for argument in ("one", "one/", "one/a.md", "First", directory / "one"):
        assert get_locations(run_lint(argument, "--only", "LINK")) == [("one/a.md", 4, "x")]
    assert "nowhere" in cli("lint", "--vault", directory.root, "nowhere", status=1).stderr
    assert (
        "outside" in cli("lint", "--vault", directory.root, directory.root.parent, status=1).stderr
    )
    monkeypatch.chdir(directory / "one more")
    assert get_locations(run_lint(".", "--only", "LINK")) == [("one more/b.md", 1, "y")]


def test_settings_disable_rules_and_ignore_directories(vault, cli):
    vault.write("old/a.md", "[[gone]] [[b]]\n")
    vault.write("b.md", "[[a]] [[#Nowhere]]\n")
    cli("config", "set", "lint.ignore_folders", "old")
    cli("config", "set", "lint.disable", "anchor,INDEX")
    assert cli.json("lint")["findings"] == []
    assert len(cli.json("lint", "--only", "ANCHOR")["findings"]) == 1


@pytest.mark.parametrize(
    ("settings_text", "expected_message"),
    [
        ("lint:\n  ignore_folder: [old]\n", "did you mean lint.ignore_folders?"),
        ("lint:\n  page_max_lines: many\n", "lint.page_max_lines must be a whole number"),
        ("lint:\n  page_max_lines: 0\n", "lint.page_max_lines must be at least 1"),
        ("lint:\n  disable: [LNIK]\n", "LNIK"),
        ("lint: off\n", "lint must hold"),
        ("lint.disable: [LINK]\n", "nest it"),
    ],
)
def test_invalid_lint_setting_aborts_lint(vault, cli, settings_text, expected_message):
    vault.write("wiki.yaml", vault.read("wiki.yaml") + settings_text)
    assert expected_message in cli("lint", status=1).stderr


def test_other_invalid_settings_are_reported_as_findings(vault, cli):
    vault.write(
        "wiki.yaml", "topcs: [a]\nfilenames: odd\nvault_path: x\nsummarizer: {type: none}\n"
    )
    findings = cli.json("lint")["findings"]
    assert get_locations(findings) == [
        ("wiki.yaml", 2, "filenames"),
        ("wiki.yaml", 1, "topcs"),
        ("wiki.yaml", 3, "vault_path"),
    ]
    assert "did you mean topics?" in findings[1]["message"]


def test_unknown_code_and_upstream_without_refetch_are_usage_errors(vault, cli):
    assert "LINK" in cli("lint", "--only", "LNIK", status=2).stderr
    assert "--refetch" in cli("lint", "--only", "UPSTREAM", status=2).stderr


def test_finding_identity_is_stable_when_lines_shift(directory):
    directory.write("a.md", "[[gone]]\n")
    (before,) = Wiki(directory.root).lint(only="LINK").findings
    directory.write("a.md", "[[new]]\n[[gone]]\n")
    new, after = Wiki(directory.root).lint(only="LINK").findings
    assert before.identity == after.identity != new.identity
