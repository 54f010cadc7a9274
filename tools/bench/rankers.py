"""The rankers that the recall benchmark compares."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from awiki.search import prompt_context
from bench import local_vaults
from bench.datasets import Question, RetrievalSet
from bench.programs import RESULT_LIMIT, TOPIC, Awiki, Llmwiki
from bench.runner import BenchmarkRun


class Response(NamedTuple):
    """Ranked `paths`, and the `text` that awiki's hook adds to the prompt."""

    paths: list[str]
    text: str | None = None


type BatchSearch = Callable[[list[Question]], list[Response]]


class Ranker(NamedTuple):
    """`search` and `hook` each map a list of questions to one response for each."""

    name: str
    search: BatchSearch
    hook: BatchSearch | None


def create_rankers(benchmark: BenchmarkRun, retrieval_set: RetrievalSet) -> Iterator[Ranker]:
    """Yield rankers for awiki and the selected peers, each on its own copy of `retrieval_set`."""
    for mode in benchmark.args.modes:
        yield _create_in_process_ranker(benchmark, retrieval_set, mode)
    # The raw copies of ingested documents are awiki's own storage.
    pages = {path: text for path, text in retrieval_set.files.items() if path.startswith(TOPIC)}
    for program_class in benchmark.peer_classes:
        peer = benchmark.create_program(program_class)
        retrieval_set._replace(files=pages).write_files(peer.vault)
        peer.update_index()
        search = peer.search_reversed if isinstance(peer, Llmwiki) else peer.search_paths
        hook = _parallelize_search(peer.run_prompt_hook) if peer.has_hook else None
        # Each peer is scored by its best ranking: llmwiki's reversed, and agent-wiki-kb's hook.
        yield Ranker(peer.name, hook or _parallelize_search(search), hook)


def _create_in_process_ranker(
    benchmark: BenchmarkRun, retrieval_set: RetrievalSet, mode: str
) -> Ranker:
    wiki = local_vaults.create_vault(benchmark, retrieval_set, mode)

    def run_search(question: Question) -> Response:
        hits = wiki.search(question.query, RESULT_LIMIT, current_project=question.project)
        return Response([hit.path for hit in hits])

    def run_hook(question: Question) -> Response:
        hits = wiki.context(question.query, project=question.project)
        text = (
            prompt_context.render_pointers(hits, Awiki.executable, question.project) if hits else ""
        )
        return Response([hit.path for hit in hits], text)

    return Ranker(
        f"{Awiki.name} ({mode})",
        lambda questions: list(map(run_search, questions)),
        lambda questions: list(map(run_hook, questions)),
    )


def _parallelize_search(search: Callable[[str], list[str]]) -> BatchSearch:
    def search_all(questions: list[Question]) -> list[Response]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(map(Response, pool.map(search, [item.query for item in questions])))

    return search_all
