"""Merging changes to a source with manual edits of its page."""

import shutil
import unicodedata

import pytest

from awiki import Wiki
from awiki.core.errors import ConflictError
from awiki.markdown import frontmatter
from awiki.markdown.note import Note
from awiki.sources import reingest
from awiki.vault import archive
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault
from conftest import REPO, NoteDirectory

TEXT = "---\nstatus: draft\nowner: ops\n---\n# Pools\n\nFirst.\n\nSecond.\n\nThird.\n"
PAGE, RAW = "research/pools.md", "raw/pools-source.md"


@pytest.fixture
def source(vault, directory):
    file = directory.write("pools.md", TEXT)
    Wiki(vault.root).ingest(file, tags=["postgres"])
    return file


@pytest.fixture(params=["reingest", "update"])
def change_source(request, cli, vault, source):
    """A function that edits the raw file and reingests, or edits the source and updates."""

    def apply_change(old, new, *options, **cli_options):
        if request.param == "reingest":
            replace_in_file(vault / RAW, old, new)
            return cli("reingest", "pools-source.md", *options, **cli_options)
        replace_in_file(source, old, new)
        return cli("ingest", source, "--update", *options, **cli_options)

    return apply_change


@pytest.fixture
def kb_vault(tmp_path, monkeypatch):
    monkeypatch.setenv("AWIKI_VAULT", str(tmp_path / "kb"))
    return NoteDirectory(shutil.copytree(REPO / "tests/data/kb-vault", tmp_path / "kb"))


def replace_in_file(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def test_raw_accepts_page_or_raw_file_name(cli, vault, source):
    for name in ("Pools", PAGE, RAW, "pools-source"):
        assert cli("raw", name).stdout == f"{vault / RAW}\n"
    assert "edit the page" in cli("raw", "Home", status=1).stderr


def test_non_overlapping_edits_are_merged_into_moved_page(vault, change_source):
    replace_in_file(vault / PAGE, "First.", "First, says a person.")
    replace_in_file(vault / PAGE, "owner: ops", "owner: me # mine")
    replace_in_file(vault / PAGE, f"[[{RAW}]]", "[[pools-source]]")
    replace_in_file(vault / PAGE, "\n", "\r\n")
    moved_path = (vault / PAGE).rename(vault / "My pools.md")
    before = moved_path.read_bytes().decode()
    change_source("Third.", "Third, says the source.")
    change_source("Second.", "Second too.")
    after = Note("", moved_path.read_bytes().decode())
    assert after.text.replace("source_edited: true\r\n", "") == (
        before.replace("Third.", "Third, says the source.")
        .replace("Second.", "Second too.")
        .replace(Note("", before).properties["render_hash"], after.properties["render_hash"])
    )
    assert not (vault / PAGE).exists()


def test_properties_are_merged_by_key(vault, change_source):
    replace_in_file(vault / PAGE, "owner: ops", "owner: me")
    completed = change_source("draft\nowner: ops", "final\nowner: dev\ndone: true\ntags: [new]")
    note = Note("", vault.read(PAGE))
    assert (note.properties["status"], note.properties["owner"]) == ("final", "me")
    assert note.tags == ["postgres", "new"] and "done: true\n" in note.text
    assert "owner" in completed.stderr


def test_conflict_prints_diff_and_force_takes_source(vault, change_source):
    replace_in_file(vault / PAGE, "First.", "Mine first.")
    replace_in_file(vault / PAGE, "Third.", "Mine third.")
    before = {path: data for path, data in vault.snapshot().items() if path != RAW}
    completed = change_source("Third.", "Theirs.", status=1)
    assert "-Mine third.\n+Theirs." in completed.stdout and "--force" in completed.stderr
    assert {path: data for path, data in vault.snapshot().items() if path != RAW} == before
    change_source("", "", "--force")
    assert vault.read(PAGE).endswith("Mine first.\n\nSecond.\n\nTheirs.\n")


def test_only_unedited_page_is_updated_without_git(vault, change_source):
    change_source("Third.", "Last.", env={"PATH": ""})
    replace_in_file(vault / PAGE, "First.", "Mine.")
    assert "git" in change_source("Last.", "End.", env={"PATH": ""}, status=1).stderr
    assert vault.read(PAGE).endswith("Mine.\n\nSecond.\n\nLast.\n")


def test_only_unedited_page_is_updated_without_merge_base(cli, vault, source):
    shutil.rmtree(vault / "raw/.merge")
    replace_in_file(vault / RAW, "Third.", "Last.")
    cli("reingest", "Pools")
    shutil.rmtree(vault / "raw/.merge")
    replace_in_file(vault / PAGE, "First.", "Mine.")
    assert "unchanged" in cli("reingest", "Pools").stdout
    replace_in_file(vault / RAW, "Last.", "End.")
    assert "base is missing" in cli("reingest", "Pools", status=1).stderr
    assert vault.read(PAGE).endswith("Mine.\n\nSecond.\n\nLast.\n")


@pytest.mark.parametrize("is_rendered", [False, True])
def test_update_preserves_manual_edit_of_raw_file(cli, vault, source, is_rendered):
    replace_in_file(vault / RAW, "First.", "Corrected.")
    if is_rendered:
        cli("reingest", "--all")
    assert "unchanged" in cli("ingest", source).stdout
    for old, new in (("Third.", "Last."), ("Last.", "End.")):
        replace_in_file(source, old, new)
        cli("ingest", source, "--update")
    for path in (PAGE, RAW):
        assert vault.read(path).endswith("Corrected.\n\nSecond.\n\nEnd.\n")


def test_update_preserves_lint_fix_with_refreshed_hash(vault, change_source):
    fixed = Note("", vault.read(PAGE).replace("First.", "Fixed."))
    vault.write(PAGE, frontmatter.update_properties(fixed.text, {"render_hash": fixed.render_hash}))
    change_source("Third.", "Last.")
    assert vault.read(PAGE).endswith("Fixed.\n\nSecond.\n\nLast.\n")


def test_private_page_is_not_disclosed_or_duplicated(cli, vault, source):
    replace_in_file(vault / PAGE, "owner: ops", "private: true")
    replace_in_file(vault / PAGE, "Third.", "Confidential.")
    (vault / "raw/pools-source.meta.yaml").unlink()
    assert "unchanged" in cli("ingest", source).stdout
    replace_in_file(source, "Third.", "Last.")
    assert "Confidential" not in cli("ingest", source, "--update", "--json", status=1).stdout
    assert "private" in cli("raw", RAW, status=1).stderr
    assert cli.json("reingest", "--all")["results"] == []


def test_page_that_only_cites_source_is_unchanged(cli, vault, change_source):
    citing_text = f"---\nsources: [{RAW}]\n---\nMy own thoughts.\n"
    vault.write("projects/a.md", citing_text)
    change_source("Third.", "Last.")
    assert "only cites" in cli("reingest", "projects/a.md", "--force", status=1).stderr
    assert vault.read("projects/a.md") == citing_text


def test_page_edit_copied_to_raw_file_survives_update(cli, vault, source):
    opened_vault = Wiki(vault.root).vault
    replace_in_file(vault / PAGE, "First.", "Mine.")
    with Transaction(opened_vault, "doctor") as transaction:
        assert reingest.copy_page_to_raw(transaction, PAGE) == RAW
    assert archive.is_raw_unmodified(opened_vault, RAW) and "Mine." in vault.read(RAW)
    assert "unchanged" in cli("reingest", "Pools").stdout
    replace_in_file(source, "Third.", "Last.")
    cli("ingest", source, "--update")
    assert vault.read(PAGE).endswith("Mine.\n\nSecond.\n\nLast.\n")
    replace_in_file(vault / PAGE, "Mine.", "Mine again.")
    replace_in_file(vault / RAW, "Last.", "End.")
    with pytest.raises(ConflictError), Transaction(opened_vault, "doctor") as transaction:
        reingest.copy_page_to_raw(transaction, PAGE)


def test_agent_wiki_kb_vault_supports_search_and_reingest(cli, kb_vault):
    assert cli.search_paths("pgbouncer")[0] == "research/postgres-pool-exhaustion.md"
    for name in ("Ripgrep tips", "rg.txt", "rg"):
        assert cli("raw", name).stdout == f"{kb_vault / 'raw/rg.txt'}\n"
    replace_in_file(kb_vault / "raw/rg.txt", "-uu", "-uuu")
    results = cli.json("reingest", "--all")["results"]
    updated_paths = [result["path"] for result in results if result["action"] == "updated"]
    assert (len(results), updated_paths) == (
        6,
        ["projects/billing-api.md", "tools/ripgrep-tips.md"],
    )
    assert "-uuu" in kb_vault.read("tools/ripgrep-tips.md")
    assert kb_vault.read("projects/billing-api.md").count("---\n") == 2


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("pool-notes.md", "research/postgres-pool-exhaustion.md"),
        ("retry.md", "decisions/retry-policy.md"),
    ],
)
def test_agent_wiki_kb_vault_supports_update(cli, kb_vault, directory, name, path):
    source = directory.write(name, kb_vault.read(f"raw/{name}"))
    assert f"unchanged {path}" in cli("ingest", source).stdout
    replace_in_file(kb_vault / path, "\n# ", "\n# My ")
    directory.write(name, kb_vault.read(f"raw/{name}") + "\nA new line.\n")
    assert f"updated {path}" in cli("ingest", source, "--update").stdout
    assert "\n# My " in kb_vault.read(path) and kb_vault.read(path).endswith("A new line.\n")
    assert "created: '2027-01-04'" in kb_vault.read(path)
    replace_in_file(kb_vault / f"raw/{name}", "A new", "Another")
    cli("ingest", kb_vault / f"raw/{name}", "--update")
    assert kb_vault.read(path).endswith("Another line.\n")


@pytest.mark.parametrize("method", ["reingest", "reconcile"])
def test_raw_edit_survives_loss_of_sidecar_and_merge_base(cli, vault, source, method):
    if method == "reingest":
        replace_in_file(vault / RAW, "First.", "First, corrected.")
        cli("reingest", RAW)
    else:
        replace_in_file(vault / PAGE, "First.", "First, corrected.")
        with Transaction(Vault(str(vault.root)), "reconcile") as transaction:
            reingest.copy_page_to_raw(transaction, PAGE)
    shutil.rmtree(vault / "raw/.merge")
    (vault / archive.get_sidecar_path(RAW)).unlink()
    replace_in_file(source, "Third.", "Third, revised.")
    before = vault.snapshot()
    assert "-First, corrected." in cli("ingest", source, "--update", status=1).stdout
    assert vault.snapshot() == before
    cli("ingest", source, "--force")
    assert "source_edited" not in vault.read(PAGE)


def test_crlf_checkout_is_not_treated_as_edit(cli, vault, source):
    for path in vault.snapshot():
        replace_in_file(vault / path, "\n", "\r\n")
    assert cli.json("lint", "--only", "SOURCE,STALE,DRIFT")["findings"] == []
    assert cli("reingest", "--all").stdout.startswith("unchanged")
    replace_in_file(source, "Third.", "Third, revised.")
    cli("ingest", source, "--update")
    assert "Third, revised.\r\n" in vault.read(PAGE)


def test_nfd_file_names_create_no_duplicate(cli, vault, directory):
    file = directory.write("size.html", "<h1>Größe</h1><p>Vierzig Verbindungen.</p>")
    cli("ingest", file)
    for path in vault.snapshot():
        (vault / path).rename(vault / unicodedata.normalize("NFD", path))
    before = vault.snapshot().keys()
    assert "Vierzig" in vault.read(cli.json("raw", "Größe")["raw"])
    replace_in_file(file, "Vierzig", "Sechzig")
    cli("ingest", file, "--update")
    assert vault.snapshot().keys() == before
    assert "Sechzig" in vault.read(cli.json("raw", "Größe")["raw"])


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_appended_section_stays_last_when_source_grows(vault, change_source, options):
    Wiki().link(PAGE, "Home")
    related = vault.read(PAGE).partition("Third.\n")[2]
    change_source("Third.\n", "Third.\nFourth.\n", *options)
    assert "## Related" in related
    assert vault.read(PAGE).endswith("Third.\nFourth.\n" + related)


def test_paragraph_added_to_page_and_source_appears_once(vault, change_source):
    Wiki().save("Fourth.", page=PAGE, append=True)
    change_source("Third.\n", "Third.\n\nFourth.\n")
    assert vault.read(PAGE).count("Fourth.") == 1
