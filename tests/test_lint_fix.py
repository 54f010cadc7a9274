"""`lint --fix`."""

import shutil
from pathlib import Path

import pytest

from awiki import Wiki

PAGE_TEMPLATE = "---\ntitle: {}\n---\n## Fix\n"


@pytest.fixture
def kb_vault(directory, monkeypatch):
    shutil.copytree(Path(__file__).parent / "data/kb-vault", directory.root, dirs_exist_ok=True)
    monkeypatch.setenv("AWIKI_VAULT", str(directory.root))
    return directory


def exclude_log(files):
    return {path: data for path, data in files.items() if path != "log.md"}


def test_fix_of_agent_wiki_kb_title_links_is_idempotent_and_undoable(kb_vault, cli):
    before = kb_vault.snapshot()
    preview = cli.json("lint", "--fix", "--dry-run")
    assert kb_vault.snapshot() == before
    report = cli.json("lint", "--fix")
    assert [finding["code"] for finding in report["fixed"]] == ["LINK"] * 3
    assert (preview["fixed"], preview["changed"]) == (report["fixed"], report["changed"])
    assert {finding["code"] for finding in report["findings"]} == {"TAG", "ORPHAN"}
    assert "[[retry-policy|Retry policy]]" in kb_vault.read("projects/billing-api.md")
    assert kb_vault.read("raw/retry.md").encode() == before["raw/retry.md"]
    after_fix = kb_vault.snapshot()
    assert cli.json("lint", "--fix")["changed"] == []
    assert kb_vault.snapshot() == after_fix
    cli("undo", report["id"])
    assert exclude_log(kb_vault.snapshot()) == exclude_log(before)


def test_reingest_preserves_fixed_links(kb_vault, cli):
    cli("lint", "--fix")
    kb_vault.write("raw/retry.md", kb_vault.read("raw/retry.md") + "\nCap the delay.\n")
    cli("reingest", "--all")
    assert "Cap the delay." in kb_vault.read("decisions/retry-policy.md")
    assert cli.json("lint", "--only", "LINK,STALE,SOURCE")["findings"] == []


def test_fix_preserves_existing_drift_finding(kb_vault, cli):
    page = "decisions/retry-policy.md"
    kb_vault.write(page, kb_vault.read(page) + "My remark.\n")
    findings = cli.json("lint", "--fix")["findings"]
    assert [finding["path"] for finding in findings if finding["code"] == "DRIFT"] == [page]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[[retry policy]]\r\n", "[[retry|retry policy]]\r\n"),
        ("[[Backoff|how]] `[[Backoff]]`", "[[retry|how]] `[[Backoff]]`"),
        ("[[Backoff#Fix]] ![[Backoff]]", "[[retry#Fix|Backoff > Fix]] ![[retry]]"),
        ("[how](Retry%20policy.md#Fix)", "[how](retry.md#Fix)"),
        ("|a|\n|-|\n|[[Backoff]]|\n", "|a|\n|-|\n|[[retry\\|Backoff]]|\n"),
        ('---\nup: "[[Backoff]]" # why\n---\n', '---\nup: "[[retry|Backoff]]" # why\n---\n'),
        ("[[C# tips]] [[C# tips|see]]", "[[sharp|C# tips]] [[sharp|see]]"),
        ("[[C]] [[F# tips]]", "[[C]] [[F# tips]]"),
        ("[[Twin]] [[Retry polcy]] [[Diary]]", "[[Twin]] [[Retry polcy]] [[Diary]]"),
    ],
)
def test_fix_rewrites_only_unambiguous_links(directory, cli, before, after):
    directory.write("retry.md", PAGE_TEMPLATE.format("Retry policy\naliases: [Backoff]"))
    directory.write("sharp.md", PAGE_TEMPLATE.format('C# tips\naliases: ["C#"]'))
    directory.write("F# tips.md", "")
    directory.write("one.md", PAGE_TEMPLATE.format("Twin"))
    directory.write("two.md", PAGE_TEMPLATE.format("Two\naliases: [twin]"))
    directory.write("secret.md", PAGE_TEMPLATE.format("Diary\nprivate: true"))
    directory.write("a.md", before)
    cli("lint", "--vault", directory.root, "--fix")
    assert directory.read("a.md") == after


def test_fix_replaces_tag_aliases_and_refreshes_index(vault, cli):
    vault.write("a.md", "---\ntitle: A\ntags:\n  - pg\n  - odd\n---\n#pg stays\n")
    cli("tag", "add", "postgres", "--alias", "pg")
    report = cli.json("lint", "--fix", "--only", "TAG,INDEX")
    assert [(finding["code"], finding["line"]) for finding in report["fixed"]] == [
        ("TAG", 4),
        ("INDEX", 1),
    ]
    assert [finding["target"] for finding in report["findings"]] == ["odd"]
    assert vault.read("a.md") == "---\ntitle: A\ntags:\n  - postgres\n  - odd\n---\n#pg stays\n"
    assert "postgres" in vault.read("index.md")


def test_fix_changes_only_files_in_scope(vault, cli):
    vault.write("retry.md", PAGE_TEMPLATE.format("Retry policy"))
    for path in ("one/a.md", "two/b.md", "old/c.md"):
        vault.write(path, "[[Retry policy]]\n")
    vault.write("one/latin.md", b"caf\xe9 [[Retry policy]]\n")
    cli("config", "set", "lint.ignore_folders", "old")
    report = cli.json("lint", "--fix", "--only", "LINK", "one", "old")
    assert report["changed"] == ["one/a.md"]
    assert [finding["path"] for finding in report["findings"]] == ["one/latin.md"]


def test_fix_retargets_links_between_ingested_files_to_their_pages(vault, cli, directory):
    install_guide = directory.write(
        "install.md", "# Start\n\n[Flags](sub/README.md#Flags)\n\nOld.\n"
    )
    directory.write("sub/README.md", "# Use\n\n## Flags\n\n[Back](../install.md) [[gone]]\n")
    directory.write("README.md", "# Overview\n\n[[install]]\n")
    cli("ingest", directory.root)
    remaining = cli.json("lint", "--fix", "--only", "LINK,ANCHOR,DRIFT")["findings"]
    assert [finding["target"] for finding in remaining] == ["gone"]
    assert "[Back](start.md)" in vault.read("research/use.md")
    assert "[[start|install]]" in vault.read("research/overview.md")
    install_guide.write_text(install_guide.read_text().replace("Old.", "New."))
    cli("ingest", install_guide, "--update")
    assert vault.read("research/start.md").endswith("[Flags](use.md#Flags)\n\nNew.\n")


def test_link_and_tag_fixes_apply_to_one_rendered_page_without_drift(vault, cli, directory):
    vault.write("tools/pool.md", PAGE_TEMPLATE.format("Pool sizing"))
    source = directory.write("limits.md", "# Limits\n\nSee [[Pool sizing]].\n")
    path = cli.json("ingest", source, "--tags", "pg")["results"][0]["path"]
    cli("tag", "add", "postgres", "--alias", "pg")
    report = cli.json("lint", "--fix", "--only", "LINK,TAG,DRIFT")
    assert [finding["code"] for finding in report["fixed"]] == ["LINK", "TAG"]
    assert report["findings"] == []
    assert "[[pool|Pool sizing]]" in vault.read(path)
    assert "- postgres\n" in vault.read(path)


def test_fix_omits_private_note_path_from_log(vault, cli):
    vault.write("tools/cron.md", PAGE_TEMPLATE.format("Timed jobs"))
    vault.write("Diary.md", "---\nprivate: true\n---\n[[Timed jobs]]\n")
    cli("lint", "--fix")
    assert "[[cron|Timed jobs]]" in vault.read("Diary.md")
    assert "Diary" not in vault.read("log.md")


def test_read_only_note_keeps_finding_and_does_not_block_other_fixes(vault):
    vault.write("tools/pool.md", PAGE_TEMPLATE.format("Pool sizing"))
    for name in ("locked", "open"):
        vault.write(f"tools/{name}.md", "See [[Pool sizing]].\n")
    (vault / "tools/locked.md").chmod(0o444)
    report = Wiki().lint(fix=True)
    assert [finding.path for finding in report.fixed if finding.code == "LINK"] == ["tools/open.md"]
    assert [finding.path for finding in report.findings if finding.code == "LINK"] == [
        "tools/locked.md"
    ]
