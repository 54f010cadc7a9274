"""The semantic extra, with a generated ONNX model that has a five-word vocabulary."""

import json
import struct
import sys

import pytest

from awiki import Wiki
from awiki.search import transformer

DIMENSION_BY_WORD = {"[UNK]": 0, "car": 1, "automobile": 1, "dog": 2, "puppy": 2}


def encode_field(number, value):
    """Encode the protobuf field `number`. `value` is an int below 128, or under 16,384 bytes."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value) & 127 | 128, len(value) >> 7]) + value


def build_onnx_lookup_model(rows):
    """Return an ONNX model that maps each token id to the vector at that index of `rows`."""
    numbers = b"".join(struct.pack("<3f", *row) for row in rows)
    table = (
        encode_field(1, len(rows))
        + encode_field(1, 3)
        + encode_field(2, 1)
        + encode_field(8, b"rows")
        + encode_field(9, numbers)
    )
    node = (
        encode_field(1, b"rows")
        + encode_field(1, b"input_ids")
        + encode_field(2, b"out")
        + encode_field(4, b"Gather")
    )
    graph_input, graph_output = (
        encode_field(1, name) + encode_field(2, encode_field(1, encode_field(1, kind)))
        for name, kind in ((b"input_ids", 7), (b"out", 1))
    )
    graph = (
        encode_field(1, node)
        + encode_field(2, b"g")
        + encode_field(5, table)
        + encode_field(11, graph_input)
        + encode_field(12, graph_output)
    )
    return encode_field(1, 8) + encode_field(8, encode_field(2, 13)) + encode_field(7, graph)


@pytest.fixture
def notes(cli, vault, tmp_path):
    for package in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(package)
    words = {word: number for number, word in enumerate(DIMENSION_BY_WORD)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "[UNK]"},
    }
    rows = [
        [(dimension == index) * (index + 0.1) for index in range(3)]
        for dimension in DIMENSION_BY_WORD.values()
    ]
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "model/model.onnx").write_bytes(build_onnx_lookup_model(rows))
    cli("config", "set", "search.model", tmp_path / "model")
    (vault / "Home.md").unlink()
    vault.write("research/a.md", "Nothing much happened here.\n\nThe automobile would not start.\n")
    vault.write("tools/b.md", "The puppy chewed the cable.\n")
    vault.write("research/c.md", "---\nprivate: true\n---\nMy own car is a car.\n")
    return vault


@pytest.mark.parametrize("mode", ["hybrid", "semantic"])
def test_semantic_search_matches_synonym(cli, notes, mode):
    assert cli.search_paths("car") == []
    hits = cli.json("search", "car", "--mode", mode)["results"]
    assert [hit["path"] for hit in hits] == ["research/a.md"]
    assert hits[0]["snippet"] == "The automobile would not start."
    assert {"meaning"} <= hits[0]["signals"].keys()
    assert cli.search_paths("car dog", "--mode", mode, "--topic", "tools") == ["tools/b.md"]
    assert cli.search_paths('car "the cable"', "--mode", mode) == ["tools/b.md"]


def test_hook_uses_transformer_in_hybrid_mode(cli, notes):
    def get_signals():
        return Wiki(str(notes.root)).context("why would the automobile not start?")[0].signals

    assert "meaning" not in get_signals()
    cli("config", "set", "search.mode", "hybrid")
    assert "meaning" in get_signals()


def test_hook_does_not_download_transformer(cli, notes):
    cli("config", "set", "search.mode", "hybrid")
    cli("config", "set", "search.model", "example/missing")
    hits = Wiki(str(notes.root)).context("why would the automobile not start?")
    assert [(hit.path, "meaning" in hit.signals) for hit in hits] == [("research/a.md", False)]
    assert "example/missing is not downloaded" in cli("doctor").stdout


def test_hook_finds_downloaded_transformer_without_hub_client(cli, notes, tmp_path, monkeypatch):
    paths = tuple(str(tmp_path / "model" / name) for name in ("tokenizer.json", "model.onnx"))
    monkeypatch.setattr(transformer, "_fetch_model_files", lambda _: paths)
    transformer.download_model("example/tiny")
    cli("config", "set", "search.mode", "hybrid")
    cli("config", "set", "search.model", "example/tiny")
    hits = Wiki(str(notes.root)).context("why would the automobile not start?")
    assert "meaning" in hits[0].signals


def test_directory_without_model_reports_required_files(cli, notes, home):
    cli("config", "set", "search.model", home)
    assert "must contain tokenizer.json" in cli("search", "x", "--mode", "hybrid", status=1).stderr


def test_missing_extra_fails_search_with_install_hint_but_not_hook(cli, vault):
    vault.write("research/a.md", "# Otters\n\nOtters hold hands while they sleep.\n")
    cli("config", "set", "search.mode", "hybrid")
    script_without_numpy = (
        "import runpy, sys; sys.modules['numpy'] = None; runpy.run_module('awiki', {}, '__main__')"
    )
    cli.command = (sys.executable, "-c", script_without_numpy)
    assert "install.sh --semantic" in cli("search", "otters", status=1).stderr
    prompt = json.dumps({"prompt": "why do otters hold hands?"})
    assert "research/a.md" in cli("context", "--output-format", "plain", stdin=prompt).stdout
