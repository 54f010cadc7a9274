"""The lint rules for raw files and the pages that were rendered from them."""

import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import pytest


def get_codes_and_paths(cli, *args):
    findings = cli.json("lint", *args)["findings"]
    return {
        (finding["code"], finding["path"])
        for finding in findings
        if finding["code"] not in ("ORPHAN", "INDEX")
    }


@pytest.fixture
def ingested_paths(vault, cli, directory):
    source = directory.write("pool.md", "# Pool sizing\n\nKeep forty connections.\n")
    (result,) = cli.json("ingest", source)["results"]
    return result["path"], result["raw"]


def test_vault_written_by_awiki_has_no_errors_or_warnings(
    vault, cli, ingested_paths, directory, home
):
    shutil.copytree(Path(__file__).parent / "data/transcripts/claude-code", home / ".claude")
    cli("sync", "--include-live")
    assert list((vault / "sessions").glob("*.md"))
    assert get_codes_and_paths(cli) == set()
    cli("save", "--title", "Retry policy", "--tags", "http", stdin="Retry three times.")
    cli("ingest", directory.write("tool.py", "rows = [[1]]\n"))
    cli("link", "Retry policy", "Pool sizing")
    cli("link", "tool.py", "Retry policy")
    cli("link", "Pool sizing", "tool.py")
    cli("index")
    assert {finding["code"] for finding in cli.json("lint")["findings"]} == {"DRIFT"}


def test_raw_rule_reports_source_without_page(vault, cli, ingested_paths):
    page, raw_path = ingested_paths
    vault.write("raw/stray.md", "[[links here are not checked]]\n")
    assert get_codes_and_paths(cli) == {("RAW", "raw/stray.md")}
    vault.write(page, vault.read(page).replace("title:", "title: @", 1))
    assert get_codes_and_paths(cli) == {("RAW", "raw/stray.md"), ("META", page)}
    (vault / page).unlink()
    assert get_codes_and_paths(cli) == {("RAW", "raw/stray.md"), ("RAW", raw_path)}


def test_edited_source_is_reported_until_reingested(vault, cli, ingested_paths):
    page, raw_path = ingested_paths
    vault.write(raw_path, vault.read(raw_path) + "\nOr fifty.\n")
    assert get_codes_and_paths(cli) == {("SOURCE", raw_path), ("STALE", page)}
    cli("reingest", raw_path)
    assert get_codes_and_paths(cli) == set()


def test_newer_source_without_sidecar_is_stale_only_with_new_words(vault, cli, ingested_paths):
    page, raw_path = ingested_paths
    next((vault / "raw").glob("*.meta.yaml")).unlink()
    os.utime(vault / page, (1e9, 1e9))
    assert get_codes_and_paths(cli) == set()
    vault.write(raw_path, vault.read(raw_path) + "\nOr fifty.\n")
    assert get_codes_and_paths(cli) == {("STALE", page)}


def test_body_edit_reports_drift_and_stale_status_reports_stale(vault, cli, ingested_paths):
    page, _ = ingested_paths
    vault.write(page, vault.read(page).replace("---\n", "---\nstatus: stale\n", 1))
    assert get_codes_and_paths(cli) == {("STALE", page)}
    vault.write(page, vault.read(page) + "\nMy remark.\n")
    assert get_codes_and_paths(cli) == {("STALE", page), ("DRIFT", page)}


def test_only_refetch_sends_http_requests(vault, cli, directory):
    requested_paths = []

    class RecordingHandler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requested_paths.append(self.path)

    source = directory.write("keys.txt", "Keep keys for a day.\n")
    handler = functools.partial(RecordingHandler, directory=directory.root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/keys.txt"
        page = cli.json("ingest", url)["results"][0]["path"]
        assert get_codes_and_paths(cli, "--refetch") == set()
        source.write_text("Keep keys for a week.\n")
        requested_paths.clear()
        assert (get_codes_and_paths(cli), requested_paths) == (set(), [])
        before = vault.snapshot()
        assert get_codes_and_paths(cli, "--refetch") == {("UPSTREAM", page)}
        assert vault.snapshot() == before
        source.unlink()
        assert "404" in cli("lint", "--refetch", "--only", "UPSTREAM").stdout
        server.shutdown()


def test_ingesting_unused_source_clears_raw_finding(vault, cli, ingested_paths, directory):
    page, raw_path = ingested_paths
    (directory / "pool.md").unlink()
    cli("delete", page)
    unused_source = vault.write("raw/stray.md", "# A stray note\n")
    cli("ingest", vault / raw_path, unused_source)
    assert get_codes_and_paths(cli) == set()
    assert cli.json("raw", page)["raw"] == raw_path
    assert "forty" in vault.read(page)
    source = directory.write("pool.md", "# Pool sizing\n\nKeep fifty connections.\n")
    assert cli.json("ingest", source, "--update")["results"][0]["path"] == page
    assert "fifty" in vault.read(page)
