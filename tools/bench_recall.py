"""Scores search and the prompt hook on coding work, bug reports and public question sets.

awiki runs in this process. The peers run as subprocesses, which is slow: use --sample with them.

example: .venv/bin/python tools/bench_recall.py DATA --peers llmwiki agent-wiki-kb --sample 100
"""

import argparse
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Set

from awiki.cli.command import parse_positive_int
from awiki.index import tokenizer
from awiki.search import prompt_context
from awiki.vault.settings import SETTINGS
from bench import BenchmarkError, datasets, local_vaults, metrics, rankers, runner
from bench.datasets import Question

type Metric = Callable[[list[str], Set[str]], float]
# The row label, the ranker name (the column), and one score per question.
type CellScores = tuple[str, str, list[float]]

# In a row label, "{}" expands to the set name's suffix. Sets with the same label are pooled.
_METRICS_BY_FAMILY: dict[str, dict[str, Metric]] = {
    "fixes": {"Bitcoin fixes hit@1": metrics.compute_hit_at_1},
    "duplicates": {"Bitcoin duplicates hit@1": metrics.compute_hit_at_1},
    "locomo": {"LoCoMo hit@1": metrics.compute_hit_at_1, "LoCoMo R@5": metrics.compute_recall_at_5},
    "xquad": {"XQuAD {} hit@1": metrics.compute_hit_at_1},
    "cranfield": {"Cranfield nDCG@10": metrics.compute_ndcg_at_10},
    "help": {
        "Help vault hit@1": metrics.compute_hit_at_1,
        "Help vault R@5": metrics.compute_recall_at_5,
    },
}
_PARTS = ["work", *_METRICS_BY_FAMILY, "hook"]


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [])
    parser.add_argument("--only", nargs="+", choices=_PARTS, help="the parts to run")
    parser.add_argument(
        "--sample", type=parse_positive_int, metavar="N", help="sample N questions from each set"
    )
    mode = SETTINGS["search.mode"]
    parser.add_argument(
        "--modes", nargs="*", choices=mode.choices, default=[mode.default], help="awiki's columns"
    )
    return parser.parse_args(argv)


def _score_questions(
    ranker_name: str,
    search: rankers.BatchSearch,
    questions: list[Question],
    metrics_by_row: dict[str, Metric],
) -> Iterator[CellScores]:
    results = list(zip(search(questions), questions, strict=True))
    for row, metric in metrics_by_row.items():
        yield (
            row,
            ranker_name,
            [metric(response.paths, question.relevant) for response, question in results],
        )


def _score_search(benchmark: runner.BenchmarkRun, family: str) -> Iterator[CellScores]:
    for retrieval_set in datasets.load_retrieval_sets(
        benchmark.data_directory, family, benchmark.args.sample
    ):
        print(f"Scoring {retrieval_set.name}", file=sys.stderr)
        suffix = retrieval_set.name.partition("-")[2]
        metrics_by_row = {
            row.format(suffix): metric for row, metric in _METRICS_BY_FAMILY[family].items()
        }
        for ranker in rankers.create_rankers(benchmark, retrieval_set):
            # Sanity check: a query of a note's first 200 characters must return a result.
            opening = next(iter(retrieval_set.files.values()))[:200].replace('"', "")
            if not ranker.search([Question(opening, frozenset())])[0].paths:
                raise BenchmarkError(f"{ranker.name} returned no results from {retrieval_set.name}")
            yield from _score_questions(
                ranker.name, ranker.search, retrieval_set.questions, metrics_by_row
            )
            if suffix == "bitcoin":
                first_lines = [
                    question._replace(query=question.query.partition("\n")[0])
                    for question in retrieval_set.questions
                ]
                rows = {f"{row}, first line only": m for row, m in metrics_by_row.items()}
                yield from _score_questions(ranker.name, ranker.search, first_lines, rows)


def _score_work_set(benchmark: runner.BenchmarkRun) -> Iterator[CellScores]:
    print("Scoring the work set", file=sys.stderr)
    work_set = local_vaults.load_work_set(benchmark)
    answerable = [question for question in work_set.questions if question.relevant]
    chores = [question for question in work_set.questions if not question.relevant]
    search_metrics: dict[str, Metric] = {
        "Work set: search hit@1": metrics.compute_hit_at_1,
        "Work set: search hit@3": metrics.compute_hit_at_3,
    }
    for name, search, hook in rankers.create_rankers(benchmark, work_set):
        yield from _score_questions(name, search, answerable, search_metrics)
        if not hook:
            continue
        results = list(zip(answerable, hook(answerable), strict=True))
        hits = [
            metrics.compute_hit(response.paths[: prompt_context.MAX_POINTERS], question.relevant)
            for question, response in results
        ]
        yield "Work set: hook, right page among three", name, hits
        silences = zip(chores, hook(chores), strict=True)
        yield (
            "Work set: hook, silent on chores",
            name,
            [question.acceptable.issuperset(response.paths) for question, response in silences],
        )
        if results[0][1].text is not None:
            texts = [(question.answer, response.text or "") for question, response in results]
            yield "Work set: hook, answer included", name, [_has_words(t, a) for a, t in texts]
            yield "Work set: hook, characters", name, [len(text) for _, text in texts if text]
            page_counts = [len(response.paths) for _, response in results if response.paths]
            yield "Work set: hook, one page only", name, [count == 1 for count in page_counts]


def _has_words(text: str, phrase: str) -> bool:
    """Return whether `text` contains `phrase`, ignoring case, punctuation and line breaks."""
    folded_text, folded_phrase = (b" ".join(tokenizer.fold_text(t).split()) for t in (text, phrase))
    return folded_phrase in folded_text


def _score_hook(benchmark: runner.BenchmarkRun) -> Iterator[CellScores]:
    print("Scoring the hook", file=sys.stderr)
    retrieval_set = datasets.load_retrieval_sets(
        benchmark.data_directory, "xquad-en", benchmark.args.sample
    )[0]
    unrelated = [
        question
        for family in ("cranfield", "locomo")
        for unrelated_set in datasets.load_retrieval_sets(
            benchmark.data_directory, family, benchmark.args.sample
        )
        for question in unrelated_set.questions
    ]
    yield from _score_hook_on_set(benchmark, "Hook", retrieval_set, unrelated)
    young_vault = datasets.load_young_vault()
    related = [question for question in young_vault.questions if question.relevant]
    unrelated = [question for question in young_vault.questions if not question.relevant]
    yield from _score_hook_on_set(
        benchmark, "Young vault", young_vault._replace(questions=related), unrelated
    )


def _score_hook_on_set(
    benchmark: runner.BenchmarkRun,
    label: str,
    retrieval_set: datasets.RetrievalSet,
    unrelated: list[Question],
) -> Iterator[CellScores]:
    """Score each hook on the questions of `retrieval_set` and on the `unrelated` prompts."""
    hit_metrics: dict[str, Metric] = {f"{label}: right page offered": metrics.compute_hit}
    abstention_metrics: dict[str, Metric] = {
        f"{label}: silent when unrelated": metrics.compute_abstention
    }
    for name, _, hook in rankers.create_rankers(benchmark, retrieval_set):
        if hook:
            yield from _score_questions(name, hook, retrieval_set.questions, hit_metrics)
            yield from _score_questions(name, hook, unrelated, abstention_metrics)


def build_report(benchmark: runner.BenchmarkRun) -> str:
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for part in benchmark.args.only or _PARTS:
        score_part = {"work": _score_work_set, "hook": _score_hook}.get(part)
        for row, name, values in (
            score_part(benchmark) if score_part else _score_search(benchmark, part)
        ):
            scores[row][name] += values
    names = list(dict.fromkeys(name for row in scores.values() for name in row))
    rows = [
        [
            label,
            f"{max(map(len, row.values())):,}",
            *(f"{statistics.fmean(row[name]):.3f}" if name in row else "–" for name in names),
        ]
        for label, row in scores.items()
    ]
    return runner.format_markdown_table(["Measure", "Questions", *names], rows)


if __name__ == "__main__":
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
