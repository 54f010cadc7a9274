import json
import time

import pytest

from awiki import Wiki
from awiki.search.trace_log import Trace, compute_upload_key
from windows_support import has_mode

TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"
SECONDS_PER_DAY = 86_400


@pytest.fixture
def wiki(vault):
    for name in ("one", "two", "six"):
        vault.write(f"{name}.md", "walrus colony")
    return Wiki(vault.root)


def read_pages_days_ago(monkeypatch, wiki, days_ago, *pages):
    read_time = time.time() - days_ago * SECONDS_PER_DAY
    with monkeypatch.context() as patched:
        patched.setattr(time, "time", lambda: read_time)
        for page in pages:
            wiki.show(page)


def test_usage_boost_breaks_ties_but_does_not_outrank_better_match(monkeypatch, vault, wiki):
    vault.write("best.md", "walrus colony migration")
    for day in range(20, 0, -1):
        read_pages_days_ago(monkeypatch, wiki, day, "two")
    assert [hit.path for hit in wiki.search("walrus colony migration")][:2] == ["best.md", "two.md"]


def test_usage_halves_weights_in_thirty_days_and_reports_repeated_sequences(monkeypatch, wiki):
    read_pages_days_ago(monkeypatch, wiki, 60, "one", "one", "two", "six")
    read_pages_days_ago(monkeypatch, wiki, 30, "one", "two", "six")
    usage = wiki.usage()
    assert [page.weight for page in usage.pages] == [0.75] * 3
    pairs = {tuple(pair.paths): pair.weight for pair in usage.pairs}
    assert pairs["one.md", "two.md"] == 0.75 > pairs["one.md", "six.md"]
    assert [(path.paths, path.weight) for path in usage.paths] == [
        (["one.md", "two.md", "six.md"], 2)
    ]


def test_search_and_context_record_no_reads(wiki):
    assert wiki.context("where is the walrus colony") and wiki.search("walrus")
    assert wiki.usage().reads == 0


def test_decay_deletes_expired_reads_and_reads_of_missing_pages(monkeypatch, vault, wiki):
    read_pages_days_ago(monkeypatch, wiki, 200, "one")
    read_pages_days_ago(monkeypatch, wiki, 1, "two", "six")
    (vault / "six.md").unlink()
    assert wiki.decay() == 2
    assert [page.paths for page in wiki.usage().pages] == [["two.md"]]


def test_traces_are_redacted_owner_only_and_exclude_prompts(cli, wiki, home):
    cli("search", f"walrus {TOKEN}")
    cli("show", "two")
    cli("context", stdin=json.dumps({"prompt": "where is the walrus colony"}))
    (trace,) = map(json.loads, cli("traces", "export").stdout.splitlines())
    assert trace["query"].startswith("walrus REDACTED") and trace["read"] == ["two.md"]
    assert all("one.md" in paths for paths in trace["stages"].values())
    (file,) = home.glob(".local/state/awiki/vaults/*/traces.jsonl")
    assert has_mode(file, 0o600)
    cli("config", "set", "search.traces", "false")
    cli("search", "colony")
    assert len(cli.json("traces")["traces"]) == 1


def test_trace_log_respects_size_limit(monkeypatch, wiki):
    monkeypatch.setattr("awiki.search.trace_log.MAX_LOG_BYTES", 2000)
    for number in range(60):
        wiki.search(f"walrus {number}")
    traces = wiki.traces()
    assert traces[-1].query == "walrus 59" and len(traces) < 30


@pytest.mark.parametrize("read_paths", [[], ["b.md"]])
def test_trace_upload_key_is_stable_and_ignores_reads(read_paths):
    """The expected key is the one that version 0.1.0 stores in `traces.sent`."""
    stages = {"index": ["a.md", "b.md"], "final": ["b.md"]}
    trace = Trace(1767225600, "it's a café", "keyword", stages, read_paths)
    assert compute_upload_key(trace) == "0b72cb72f6999cd0"
