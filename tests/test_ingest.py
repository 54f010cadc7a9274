"""Ingesting files, directories and stdin."""

import hashlib
import json
import os
import subprocess

import pytest
import yaml

from awiki import Wiki
from awiki.api import serialization
from awiki.markdown.note import Note
from awiki.sources import ingest
from awiki.sources.fetching import Upload
from awiki.vault import archive
from awiki.vault.vault import Vault
from conftest import NoteDirectory
from windows_support import open_terminal

KEY = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF2hJ4"
FRENCH = "# Café\n\nLe système réessaie la requête après un délai – c’est prévu, déjà testé.\n"
JAPANESE = "# 接続\n\nデータベースの接続プールは二十までです。これを超えると失敗します。\n"


def run_ingest(cli, *args, **options):
    [result] = cli.json("ingest", *args, **options)["results"]
    return result


def read_page(vault, result):
    return Note(result["path"], vault.read(result["path"]))


def test_file_creates_page_linked_to_archived_source(cli, vault, directory):
    text = "# Retry policy\n\nRetry three times.\n"
    source = directory.write("retry-policy.md", text)
    result = run_ingest(cli, source, "--topic", "decisions", "--tags", "http")
    assert (result["path"], result["action"]) == ("decisions/retry-policy.md", "created")
    assert result["raw"] == "raw/retry-policy-source.md"
    note = read_page(vault, result)
    assert (note.title, note.tags, note.body) == ("Retry policy", ["http"], "\n" + text)
    assert [link.target for link in note.links] == [result["raw"]]
    assert note.properties["render_hash"] == note.render_hash
    assert vault.read(result["raw"]) == text
    sidecar = yaml.safe_load(vault.read("raw/retry-policy-source.meta.yaml"))
    assert (sidecar["source"], sidecar["fetcher"]) == (str(source), "local")
    assert sidecar["sha256"] == hashlib.sha256(text.encode()).hexdigest()
    assert cli.search_paths("retry") == [result["path"]]


def test_source_properties_are_merged_and_keep_types(cli, vault, directory):
    header = "---\ntitle: Own\ndraft: true # why\ntags: [a, 2024]\ncreated: 2020-01-02\n---\n"
    result = run_ingest(cli, directory.write("x.md", header + "# Heading\n"), "--tags", "b")
    text = vault.read(result["path"])
    assert text.count("---\n") == 2 and "draft: true # why\n" in text
    note = read_page(vault, result)
    assert (note.title, note.tags, note.properties["created"]) == ("Own", ["a", "b"], "2020-01-02")
    assert any("2024" in warning for warning in result["warnings"])


def test_code_file_is_fenced_verbatim(cli, vault, directory):
    code = '# a comment\ndef f():\n\n\treturn """\n```\n[[no link]]"""\n'
    note = read_page(vault, run_ingest(cli, directory.write("pool.py", code)))
    assert (note.title, note.body) == ("pool.py", f"\n````python\n{code}````\n")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(FRENCH, name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")]
    + [(JAPANESE, "cp932")],
)
def test_common_encodings_and_crlf_are_decoded(cli, vault, directory, text, encoding):
    result = run_ingest(
        cli, directory.write("NOTE.MD", text.replace("\n", "\r\n").encode(encoding))
    )
    assert read_page(vault, result).body == "\n" + text
    assert bool(result["warnings"]) == (encoding != "utf-8-sig")


def test_encoding_option_corrects_wrong_detection(cli, vault, directory):
    text = "# Пул\n\nПул соединений ограничен двадцатью.\n"
    source = directory.write("ru.md", text.encode("cp1251"))
    completed = subprocess.run([*cli.command, "ingest", source], capture_output=True, text=True)
    assert "--encoding" in completed.stderr
    note = read_page(vault, run_ingest(cli, source, "--update", "--encoding", "cp1251"))
    assert (note.title, note.body) == ("Пул", "\n" + text)
    assert "--encoding" in cli("ingest", source, "--update", status=1).stderr


def test_source_is_identified_by_path(cli, vault, directory):
    first, second = (directory.write(f"{name}/README.md", "Same words.\n") for name in "ab")
    page_paths = [run_ingest(cli, source)["path"] for source in (first, second)]
    assert page_paths == ["research/readme.md", "research/readme-2.md"]
    before = vault.snapshot()
    repeated = run_ingest(cli, os.path.relpath(second))
    assert (repeated["path"], repeated["action"]) == (page_paths[1], "unchanged")
    second.write_text("Other words.\n")
    assert "--update" in cli("ingest", second, status=1).stderr
    assert "would update" in cli("ingest", second, "--update", "--dry-run").stdout
    assert vault.snapshot() == before


@pytest.mark.parametrize("deleted_glob", ["raw/*.yaml", "raw/**/*.*"])
def test_missing_archive_files_create_no_duplicate_page(cli, vault, directory, deleted_glob):
    source = directory.write("a.txt", "One.\n")
    path = run_ingest(cli, source)["path"]
    for file in list(vault.root.glob(deleted_glob)):
        if file.is_file():
            file.unlink()
    assert run_ingest(cli, source)["action"] == "unchanged"
    source.write_text("Two.\n")
    assert run_ingest(cli, source, "--update")["path"] == path
    assert vault.read(path).endswith("\nTwo.\n")


def test_invalid_or_removed_properties_create_no_duplicate_page(cli, vault, directory):
    source = directory.write("a.md", "# A\n")
    path = run_ingest(cli, source)["path"]
    text = vault.read(path)
    vault.write(path, text.replace("title: A", "title: [A"))
    assert path in cli("ingest", source, status=1).stderr
    for line in text.splitlines(keepends=True):
        if line.startswith(("source_file", "render_hash", "  - ")):
            vault.write(path, text.replace(line, ""))
            assert run_ingest(cli, source)["action"] == "unchanged"


def test_deleted_page_is_recreated_with_same_raw_file(cli, vault, directory):
    source = directory.write("a.md", "# A\n")
    first = run_ingest(cli, source)
    (vault / first["path"]).unlink()
    repeated = run_ingest(cli, source)
    assert (repeated["action"], repeated["path"], repeated["raw"]) == (
        "created",
        first["path"],
        first["raw"],
    )


def test_batch_continues_after_failed_source_and_is_one_transaction(cli, vault, directory):
    for name in ("a.md", "sub/b.txt", ".git/c.md", "node_modules/d.md", "logo.png"):
        directory.write(f"docs/{name}", f"Text of {name}\n")
    invalid_sources = [
        directory.write("x.odt", "PK"),
        directory / "gone.md",
        directory.write("empty.md", " \n"),
    ]
    batch = cli.json(
        "ingest", *invalid_sources, directory / "docs", directory / "docs/*.md", status=1
    )
    assert [r["action"] for r in batch["results"]] == ["failed"] * 3 + ["created"] * 2
    for result, cause in zip(batch["results"], ("not supported", "no such", "empty"), strict=False):
        assert cause in result["error"]
    assert batch["skipped"] == [str(directory / "docs/logo.png")]
    cli("undo", batch["results"][-1]["id"])
    assert not [path for path in vault.snapshot() if path.startswith(("raw/", "research/"))]


def test_progress_is_shown_on_terminal(cli, vault, directory):
    sources = [directory.write(f"{name}.md", name) for name in "ab"]
    controller_fd, terminal_fd = open_terminal()
    subprocess.run([*cli.command, "ingest", *sources], stderr=terminal_fd, check=True)
    os.close(terminal_fd)
    assert b"1 of 2" in os.read(controller_fd, 1000)
    os.close(controller_fd)


def test_file_over_size_limit_writes_nothing(cli, vault, directory):
    os.truncate(directory.write("big.txt", "x"), 65 << 20)
    before = vault.snapshot()
    assert "limit" in cli("ingest", directory / "big.txt", status=1).stderr
    assert vault.snapshot() == before


def test_stdin_source_is_identified_by_title(cli, vault):
    assert "--title" in cli("ingest", "-", stdin="No heading.", status=1).stderr
    first = run_ingest(cli, "-", "--title", "Build log", stdin="One.")
    second = run_ingest(cli, "-", "--title", "Build log", "--update", stdin="Two.")
    assert (second["path"], second["action"]) == (first["path"], "updated")
    assert run_ingest(cli, "-", stdin="# Piped\n")["path"] == "research/piped.md"


def test_upload_reads_no_file_from_its_origin(vault, directory):
    directory.write("pic.png", "image")
    source = directory.write("a.md", "# On disk\n")
    upload = Upload(b"# Sent\n\n![](pic.png)\n", "a.md", str(source))
    [result] = Wiki(vault.root).ingest(upload).results
    assert result.path == "research/sent.md"
    assert not (vault / "raw/assets").exists()


def test_images_are_archived_only_from_source_directory(cli, vault, directory):
    directory.write("outside.png", "outside")
    directory.write("docs/img/a b.png", "first")
    directory.write("docs/c.png", "second")
    text = "# Pics\n\n![x](img/a%20b.png) ![[c.png|100]] ![](../outside.png) `![](c.png)`\n"
    source = directory.write("docs/pics.md", text)
    result = run_ingest(cli, source)
    note = read_page(vault, result)
    embeds = [link.target for link in note.links if link.is_embed]
    assert [vault.read(path) for path in embeds[:2]] == ["first", "second"]
    assert "`![](c.png)`" in note.body and "outside.png" in result["warnings"][0]
    assert b"outside" not in vault.snapshot().values()
    assert set(archive.list_source_files(Wiki(vault.root).vault, note)) == {
        path for path in vault.snapshot() if path.startswith("raw/")
    }
    assert run_ingest(cli, source)["action"] == "unchanged"
    directory.write("docs/c.png", "redrawn")
    note = read_page(vault, run_ingest(cli, source, "--update"))
    assert vault.read([link.target for link in note.links if link.is_embed][1]) == "redrawn"


def test_secrets_are_redacted_unless_no_redact_is_passed(cli, vault, directory, home):
    source = directory.write("a.md", f"# Deploy\n\nUse {KEY} to push.\n")
    assert "redacted" in cli("ingest", source).stderr
    file_contents = [*vault.snapshot().values(), *NoteDirectory(home).snapshot().values()]
    assert not any(KEY.encode() in data for data in file_contents)
    assert "redacted:" in vault.read("raw/deploy-source.meta.yaml")
    assert run_ingest(cli, source)["action"] == "unchanged"
    assert KEY in read_page(vault, run_ingest(cli, source, "--update", "--no-redact")).body
    cli("reingest", "Deploy")
    assert KEY in vault.read("research/deploy.md")


def test_note_of_same_vault_is_rejected(cli, vault):
    note = vault.write("projects/diary.md", "---\nprivate: true\n---\nMine.\n")
    assert "of this vault" in cli("ingest", note, status=1).stderr


def test_adopted_vault_gets_files_only_in_managed_directory(cli, directory, tmp_path):
    directory.write("Plan.md", "Mine.\n")
    cli("init", directory.root)
    before = set(directory.snapshot())
    (tmp_path / "plan.md").write_text("# Plan\n")
    assert run_ingest(cli, tmp_path / "plan.md")["path"] == "awiki/research/plan-2.md"
    assert all(path.startswith("awiki/") for path in set(directory.snapshot()) - before)
    assert cli("raw", "plan-2").stdout == f"{directory / 'awiki/raw/plan-2-source.md'}\n"


def test_brackets_in_plain_text_are_escaped(cli, vault, directory):
    text = "if [[ -f x ]]; then\n[[[y]]] and `[[ z ]]`\n"
    result = run_ingest(cli, directory.write("steps.txt", text))
    note = read_page(vault, result)
    assert [link.location for link in note.links] == ["property"]
    assert note.body == "\nif \\[[ -f x ]]; then\n\\[\\[[y]]] and `[[ z ]]`\n"
    assert vault.read(result["raw"]) == text


def test_remote_caller_cannot_discover_or_update_private_page(vault):
    origin = "https://example.com/plan"
    Wiki().ingest(Upload(b"---\nprivate: true\n---\n# Hidden\n", name="a.md", origin=origin))
    before, served_vault = (
        vault.snapshot(),
        Vault(str(vault.root), caller="laptop", hides_conversations=True),
    )
    upload = Upload(b"# Theirs\n", name="a.md", origin=origin)
    (result,) = ingest.ingest_sources(served_vault, upload, force=True).results
    assert (result.action, result.path) == ("created", "research/theirs.md")
    assert ingest.ingest_sources(served_vault, upload).results[0].action == "unchanged"
    assert vault.snapshot()["research/hidden.md"] == before["research/hidden.md"]
    owner_upload = Upload(b"# Hidden\n\nA later version.\n", name="a.md", origin=origin)
    assert Wiki().ingest(owner_upload, update=True).results[0].path == "research/hidden.md"


def test_upload_and_results_keep_their_wire_type_names(vault):
    upload = Upload(b"# Plan\n")
    batch = json.loads(serialization.encode_json(Wiki().ingest(upload)))
    assert json.loads(serialization.encode_json(upload))["$type"] == "sources.fetching.Upload"
    assert batch["$type"] == "sources.outcome.Batch"
    assert batch["results"][0]["$type"] == "sources.outcome.Outcome"
