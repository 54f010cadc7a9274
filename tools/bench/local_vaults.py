"""Scratch vaults that awiki opens in this process."""

import json
import lzma
import os
import tempfile
from pathlib import Path

from awiki import Wiki
from awiki.core import projects
from awiki.index import vector_builder
from awiki.maintenance.setup import vault_init
from awiki.search import transformer
from awiki.search.retrieval import TRANSFORMER_MODES
from bench import models
from bench.datasets import Question, RetrievalSet
from bench.programs import TOPIC
from bench.runner import BenchmarkRun


def _create_empty_vault(benchmark: BenchmarkRun, mode: str | None) -> Wiki:
    for name in list(os.environ):
        if name.startswith(("XDG_", "AWIKI_", "AGENT_WIKI_")):
            del os.environ[name]
    # Without this, the hub's client would download into the scratch cache on every run.
    os.environ.setdefault("HF_HOME", str(benchmark.args.work.absolute() / "huggingface"))
    for category in ("CACHE", "STATE", "CONFIG"):
        os.environ[f"XDG_{category}_HOME"] = str(benchmark.scratch_directory / category.lower())
    models.link_models(benchmark.args.work, benchmark.scratch_directory / "cache")
    root = tempfile.mkdtemp(dir=benchmark.scratch_directory)
    vault_init.init_vault(root)
    # Without a `topics` setting the vault counts as adopted, and the hook omits its notes.
    settings = {"topics": [TOPIC], "search": {"mode": mode} if mode else {}}
    Path(root, "wiki.yaml").write_text(json.dumps(settings))
    return Wiki(root, cwd=root)


def create_vault(benchmark: BenchmarkRun, retrieval_set: RetrievalSet, mode: str | None) -> Wiki:
    """Return a vault with the files of `retrieval_set` and their vectors, in the search `mode`."""
    wiki = _create_empty_vault(benchmark, mode)
    retrieval_set.write_files(Path(wiki.root))
    vector_builder.build_vectors(wiki.vault)
    if mode in TRANSFORMER_MODES:
        transformer.load_model(wiki.vault.get_setting("search.model"), can_download=True)
    return wiki


def load_work_set(benchmark: BenchmarkRun) -> RetrievalSet:
    """Return the work set's prompts, and the files that saving and ingesting produce."""
    with lzma.open(benchmark.data_directory / "workset" / "development.json.xz") as file:
        content = json.load(file)
    wiki = _create_empty_vault(benchmark, "keyword")
    paths = {
        page["id"]: wiki.save(
            page["body"],
            title=page["title"],
            type=page["type"],
            project=page["project"],
            topic=TOPIC,
        ).path
        for page in content["pages"]
    }
    for name, project in content["projects"].items():
        directory = Path(tempfile.mkdtemp(dir=benchmark.scratch_directory), name)
        (directory / ".git").mkdir(parents=True)
        projects.find_checkout(str(directory))
        RetrievalSet(name, project["docs"], []).write_files(directory)
        wiki.ingest([str(directory / path) for path in project["docs"]], topic=TOPIC, project=name)
    files = {
        path.relative_to(wiki.root).as_posix(): path.read_text(encoding="utf-8")
        for directory_name in (TOPIC, "raw")
        for path in sorted(Path(wiki.root, directory_name).glob("*.md"))
    }
    rule_ids = {page["id"] for page in content["pages"] if page["type"] == "rule"}
    questions = [
        Question(
            query=event["prompt"],
            relevant=frozenset(paths[page_id] for page_id in event["expected"]),
            project=event["project"],
            acceptable=frozenset(paths[page_id] for page_id in event.get("acceptable", [])),
            answer=event.get("answer", ""),
            is_rule=not rule_ids.isdisjoint(event["expected"][:1]),
        )
        for event in content["events"]
        if "prompt" in event
    ]
    return RetrievalSet("work", files, questions)
