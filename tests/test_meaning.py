"""Static vectors, with a generated model in which the words of a group are synonyms."""

import http.server
import json
import math
import random
import struct
import threading
import time
from functools import partial

import pytest

from awiki import Wiki
from awiki.index import model_import, static_model, vector_builder, vectors

WORD_GROUPS = (
    *("car vehicle automobile", "dog puppy", "doctor physician", "engine motor", "tyre tire"),
    *("volcano", "cable", "chewed", "knee", "broke", "walrus", "un", "##believ", "##able"),
)
CAR_PAGE = "research/car.md"


def write_model(directory, *, seed=0, word_start="", dimensions=256):
    """Write a model to `directory`. With `word_start`, its vocabulary is SentencePiece's kind."""
    generator = random.Random(seed)
    rows = {}
    for group in WORD_GROUPS:
        center = [generator.gauss(0, 1) for _ in range(dimensions)]
        for word in group.split():
            rows[word] = [value + generator.gauss(0, 0.4) for value in center]
    vocabulary = {word: index for index, word in enumerate(rows)}
    if word_start:
        vocabulary = [[w[2:] if w.startswith("##") else word_start + w, 0.0] for w in rows]
    data = b"".join(struct.pack(f"<{dimensions}f", *row) for row in rows.values())
    tensor = {"dtype": "F32", "shape": [len(rows), dimensions], "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {}, "embeddings": tensor}).encode()
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    (directory / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    return rows


@pytest.fixture
def notes(vault):
    vault.write(CAR_PAGE, "# Log\n\nMonday.\n\nThe car broke down, and its engine was replaced.\n")
    vault.write("tools/dog.md", "The puppy chewed the cable.\n")
    vault.write("research/secret.md", "---\nprivate: true\n---\nMy own car is a car.\n")
    return vault


@pytest.fixture
def wiki(cli, notes, tmp_path):
    """The vault `notes`, with the model installed and its vectors built."""
    write_model(tmp_path / "model")
    cli("config", "set", "search.embedding_model", tmp_path / "model")
    cli("index", "--vectors")
    return Wiki(str(notes.root))


@pytest.fixture
def hub_requests(tmp_path, monkeypatch):
    """The paths requested from a local hub that has the default model."""
    write_model(tmp_path / "hub/minishlab/potion-base-32M/resolve/main")
    paths = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    handler = partial(Handler, directory=tmp_path / "hub")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield paths
        server.shutdown()


def search_paths(wiki, query, **options):
    return [hit.path for hit in wiki.search(query, **options)]


def get_embedding_checks(cli, *options):
    checks = cli.json("doctor", *options)["checks"]
    return [(c["status"], c["message"]) for c in checks if c["name"] == "embeddings"]


def test_synonym_is_found_and_unrelated_query_finds_nothing(wiki):
    assert search_paths(wiki, "vehicle") == [CAR_PAGE]
    assert wiki.search("vehicle")[0].snippet.startswith("The car broke down")
    assert search_paths(wiki, "volcano") == search_paths(wiki, "qzxjv") == []


def test_keyword_mode_filters_and_phrases_apply(wiki):
    assert search_paths(wiki, "vehicle", mode="keyword") == []
    assert search_paths(wiki, "vehicle", topic="tools") == []
    assert search_paths(wiki, 'vehicle "the cable"') == ["tools/dog.md"]


def test_hook_ranks_by_meaning(wiki):
    hits = wiki.context("the vehicle broke, was the motor replaced?")
    assert [(hit.path, "gist" in hit.signals) for hit in hits] == [(CAR_PAGE, True)]


def test_when_property_is_matched_by_meaning(wiki, notes):
    notes.write("tools/a.md", "---\nwhen: [before you see a doctor]\n---\nTake the volcano file.\n")
    assert "title synonyms" in wiki.search("physician volcano")[0].signals


def test_new_edited_and_deleted_pages_show_in_next_search(wiki, notes):
    notes.write("research/visit.md", "The doctor examined my knee.\n")
    assert search_paths(wiki, "physician") == ["research/visit.md"]
    notes.write("research/visit.md", "The tyre is flat.\n")
    assert search_paths(wiki, "physician") == []
    assert search_paths(wiki, "tire") == ["research/visit.md"]
    (notes / "research/visit.md").unlink()
    assert search_paths(wiki, "tire") == []


def test_query_in_other_language_is_ranked_by_keyword(wiki, notes):
    notes.write("research/de.md", "Der Motor ist kaputt.\n")
    query = "warum ist der Motor kaputt"
    assert wiki.search(query) == wiki.search(query, mode="keyword")


def test_large_update_is_embedded_in_background(wiki, notes):
    for number in range(600):
        notes.write(f"projects/{number}.md", f"The walrus {number}.")
    notes.write("projects/visit.md", "The doctor examined my knee.\n")
    assert search_paths(wiki, "physician") == []
    deadline = time.monotonic() + 60
    while not (paths := search_paths(wiki, "physician")) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert paths == ["projects/visit.md"]


def test_filter_finds_synonym_behind_many_nearer_pages(wiki, notes):
    for number in range(80):
        notes.write(f"projects/{number}.md", "automobile")
    assert search_paths(wiki, "vehicle", topic="research") == [CAR_PAGE]


def test_page_without_vectors_keeps_its_keyword_rank(wiki, notes, monkeypatch):
    monkeypatch.setattr(vectors, "embed_new_pages", lambda *_: None)
    monkeypatch.setattr(vector_builder, "start_background_build", lambda _: None)
    notes.write("research/Engine mounts.md", "The engine mounts of the car crack in winter.\n")
    assert search_paths(wiki, "why do engine mounts crack")[0] == "research/Engine mounts.md"


def test_changed_model_replaces_all_vectors(cli, wiki, tmp_path):
    assert cli.json("index", "--vectors") == {"embedded": 0}
    write_model(tmp_path / "model", seed=1)
    assert cli.json("index", "--vectors")["embedded"] >= 2
    assert search_paths(wiki, "vehicle") == [CAR_PAGE]


def test_only_doctor_fix_downloads_the_model(cli, notes, hub_requests):
    assert cli.search_paths("vehicle") == []
    cli("context", stdin=json.dumps({"prompt": "why did the vehicle break down?"}))
    cli("index")
    assert cli.json("status")["embedding_model"] is None
    ((status, message),) = get_embedding_checks(cli)
    assert (status, "by keyword only" in message, hub_requests) == ("warning", True, [])
    assert [status for status, _ in get_embedding_checks(cli, "--fix")] == ["fixed", "ok"]
    assert cli.json("status")["embedding_model"] == "minishlab/potion-base-32M"
    cli("index")
    assert cli.search_paths("vehicle") == [CAR_PAGE]
    cli("index", "--download")
    assert len(hub_requests) == 2


def test_failed_download_is_a_warning(cli, notes, hub_requests):
    cli("config", "set", "search.embedding_model", "example/missing")
    status, message = get_embedding_checks(cli, "--fix")[-1]
    assert (status, "HTTP 404" in message) == ("warning", True)
    assert cli.search_paths("car") == [CAR_PAGE]


def test_invalid_model_directory_reports_the_cause(cli, notes, tmp_path):
    write_model(tmp_path / "model")
    (tmp_path / "model/model.safetensors").write_bytes(b"version https://git-lfs.example/spec\n")
    cli("config", "set", "search.embedding_model", tmp_path / "model")
    assert "cannot read the model" in cli("index", "--download", status=1).stderr


def test_corrupt_model_file_falls_back_to_keywords(cli, wiki, home):
    next(home.glob(".cache/awiki/models/*.sqlite")).write_bytes(b"not a database" * 100)
    assert search_paths(wiki, "car") == [CAR_PAGE]
    assert get_embedding_checks(cli, "--fix")[0][0] == "fixed"


@pytest.mark.parametrize(("word_start", "dimensions"), [("", 256), ("▁", 64), ("", 384)])
def test_text_vector_equals_weighted_sum_of_token_rows(tmp_path, word_start, dimensions):
    rows = write_model(tmp_path / "model", word_start=word_start, dimensions=dimensions)
    model_import.import_model(str(tmp_path / "model"))
    weights = {"car": 1 + math.log(3), "un": 1, "##believ": 1, "##able": 1}
    expected = [
        sum(w * rows[t][i] for t, w in weights.items()) for i in range(min(dimensions, 256))
    ]
    with static_model.StaticModel(static_model.get_model_path(str(tmp_path / "model"))) as model:
        actual = model.embed_words(static_model.split_words("Car, car: the unbelievable CAR."))
    unit_vectors = map(static_model.normalize_vector, (actual[: len(expected)], expected))
    assert math.sumprod(*unit_vectors) > 0.999
