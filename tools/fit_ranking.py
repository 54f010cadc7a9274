"""Fits the weights of the ranking's signals and of the hook's gate, and cross-validates them.

Each figure comes from weights that were fitted without its project or set. The transformer's
profiles need the semantic extra, and rerank by the current weights, so run this twice after a
large change.

example: .venv/bin/python tools/fit_ranking.py DATA --transformer --ablate --write
"""

import argparse
import pickle
import random
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from awiki.cli.command import parse_positive_int
from awiki.search import candidates, fitted_weights, prompt_context, relevance
from awiki.search.retrieval import RetrievalResult
from awiki.search.signals import KEYWORD_SIGNALS
from awiki.search.static_signals import STATIC_SIGNALS
from awiki.search.transformer import TRANSFORMER_SIGNALS
from bench import datasets, fitting, local_vaults, metrics, runner
from bench.datasets import Question, RetrievalSet

_XQUAD_SAMPLE_SIZE = 400
_OFF_TOPIC_SAMPLE_SIZE = 50
_FOLD_COUNT = 3
# The share of each family in the likelihood of the ranking. Coding work has half.
_RANKING_SHARES = {
    "work": 3,
    "fixes": 1,
    "duplicates": 0.7,
    "help": 0.7,
    "cranfield": 1,
    "locomo": 2,
    "xquad": 2,
    "young": 0.2,
}
# The weight of one prompt in the likelihood of the gate.
_GATE_PROMPT_WEIGHTS = {"work": 1, "young": 0.7, "help": 0.5, "xquad": 0.2}
# The threshold is set so that this fraction of the unanswerable prompts gets no page: in a project
# that has pages, where such prompts are on the same subject, and elsewhere.
_PROJECT_SILENCE, _OTHER_SILENCE = 0.945, 0.965
# With vectors, `title` adds nothing to the signals that compare the title's meaning.
_TEXT_SIGNALS = tuple(name for name in KEYWORD_SIGNALS if name != "title")
# Each profile's search mode, and its signals.
_PROFILES = {
    "keyword": ("keyword", (*KEYWORD_SIGNALS, "pieces")),
    "keyword+static": ("static", (*_TEXT_SIGNALS, *STATIC_SIGNALS)),
    "keyword+transformer": ("hybrid", (*_TEXT_SIGNALS, *TRANSFORMER_SIGNALS)),
    "keyword+static+transformer": (
        "hybrid",
        (*_TEXT_SIGNALS, *STATIC_SIGNALS, *TRANSFORMER_SIGNALS),
    ),
}


class Sample(NamedTuple):
    """A question with its candidates. The lists are parallel to `paths`.

    `gate_features` is None for a candidate that needs more than the threshold to be offered.
    """

    set_name: str
    question: Question
    is_english: bool
    paths: list[str]
    signals: dict[str, list[float]]
    priors: list[float]
    gate_features: list[dict[str, float] | None]

    @property
    def family(self) -> str:
        return self.set_name.replace("_", "-").partition("-")[0]

    @property
    def group(self) -> tuple[str, str]:
        """The unit that cross-validation leaves out: a project of the work set, or a set."""
        return self.set_name, self.question.project


class Offer(NamedTuple):
    """The `paths` that the hook offers for `sample` if the gate accepts `features`."""

    sample: Sample
    paths: list[str]
    features: dict[str, float]

    @property
    def is_useful(self) -> bool:
        return not self.sample.question.relevant.isdisjoint(self.paths)

    @property
    def is_noise(self) -> bool:
        question = self.sample.question
        return not question.relevant and not question.acceptable.issuperset(self.paths)


class Model(NamedTuple):
    signal_weights: dict[str, float]
    gate_weights: dict[str, float]


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [])
    parser.add_argument("--transformer", action="store_true", help="also fit its two profiles")
    parser.add_argument("--ablate", action="store_true", help="add a column without each signal")
    parser.add_argument("--write", action="store_true", help="store the weights in the source tree")
    parser.add_argument("--reuse", action="store_true", help="reuse the last run's signals")
    parser.add_argument(
        "--transformer-sample",
        type=parse_positive_int,
        default=100,
        metavar="N",
        help="rerank N answerable questions of each set but the work set (default: %(default)s)",
    )
    return parser.parse_args(argv)


def _load_sets(benchmark: runner.BenchmarkRun, sample_size: int | None) -> list[RetrievalSet]:
    """Return every set. Those of the gate also get the questions of others, as unanswerable."""
    load_sets = partial(datasets.load_retrieval_sets, benchmark.data_directory)
    work_set = local_vaults.load_work_set(benchmark)
    off_topic_sets = [*load_sets("cranfield", sample_size), *load_sets("locomo", sample_size)]
    off_topic = [
        Question(question.query, frozenset())
        for other in off_topic_sets
        for question in random.Random(0).sample(
            other.questions, min(len(other.questions), _OFF_TOPIC_SAMPLE_SIZE)
        )
    ]
    chores = [Question(q.query, frozenset()) for q in work_set.questions if not q.relevant]
    unanswerable = {"xquad-en": off_topic, "young_vault": chores}
    other_sets = [
        *load_sets("xquad", sample_size or _XQUAD_SAMPLE_SIZE),
        *(
            found
            for name in ("fixes", "duplicates", "help")
            for found in load_sets(name, sample_size)
        ),
        datasets.load_young_vault(),
    ]
    return [
        other._replace(questions=other.questions + unanswerable.get(other.name, []))
        for other in (work_set, *off_topic_sets, *other_sets)
    ]


def _build_sample(set_name: str, question: Question, result: RetrievalResult) -> Sample:
    ranker = result.ranker
    # A raw source is a copy of its page, and the search shows only one of them.
    indexes = [i for i, item in enumerate(ranker.corpus.candidates) if item.page.kind != "source"]
    matches = list(map(ranker.build_match, indexes))
    return Sample(
        set_name,
        question,
        result.query.is_english,
        [match.page.path for match in matches],
        {name: [values[i] for i in indexes] for name, values in ranker.signal_values.items()},
        list(map(ranker.get_prior, indexes)),
        [
            None
            if candidates.is_in_other_project(match.page, question.project)
            or relevance.compute_penalty(result, match)
            else relevance.compute_gate_features(result, match)
            for match in matches
        ],
    )


def collect_samples(benchmark: runner.BenchmarkRun, mode: str) -> list[Sample]:
    """Run every question as a prompt in the search `mode`, or load the result of the last run."""
    cache_path: Path = benchmark.args.work / f"samples-{mode}.pickle"
    if benchmark.args.reuse and cache_path.exists():
        return [Sample(*values) for values in pickle.loads(cache_path.read_bytes())]
    samples = []
    sample_size = benchmark.args.transformer_sample if mode == "hybrid" else None
    for retrieval_set in _load_sets(benchmark, sample_size):
        is_english = not retrieval_set.name.startswith("xquad") or retrieval_set.name == "xquad-en"
        if mode != "keyword" and not is_english:
            continue
        print(f"Ranking {retrieval_set.name} in the mode {mode}", file=sys.stderr)
        vault = local_vaults.create_vault(benchmark, retrieval_set, mode).vault
        for question in retrieval_set.questions:
            build_sample = partial(_build_sample, retrieval_set.name, question)
            samples.append(
                prompt_context.retrieve_for_prompt(
                    vault, question.query, question.project, build_sample, blocking=True
                )
            )
    cache_path.write_bytes(pickle.dumps(list(map(tuple, samples))))
    return samples


def _fit_signal_weights(samples: list[Sample], names: Sequence[str]) -> dict[str, float]:
    counts = Counter(sample.family for sample in samples if sample.question.relevant)
    samples = [s for s in samples if not s.question.relevant.isdisjoint(s.paths)]
    shape = len(samples), max(len(sample.paths) for sample in samples)
    signals, is_present, targets = (
        np.zeros((*shape, len(names))),
        np.zeros(shape, bool),
        np.zeros(shape),
    )
    for row, sample in enumerate(samples):
        count = len(sample.paths)
        for column, name in enumerate(names):
            signals[row, :count, column] = np.multiply(sample.signals.get(name, 0), sample.priors)
        is_present[row, :count] = True
        targets[row, :count] = [path in sample.question.relevant for path in sample.paths]
    query_weights = np.array([_RANKING_SHARES[s.family] / counts[s.family] for s in samples])
    solution = fitting.fit_signal_weights(
        signals, is_present, targets / targets.sum(1, keepdims=True), query_weights
    )
    return dict(zip(names, solution.tolist(), strict=True))


def _rank_sample(
    sample: Sample, signal_weights: dict[str, float]
) -> tuple[list[str], Offer | None]:
    """Return the paths of `sample` in ranked order, and what the hook would offer."""
    contributions = {
        name: np.multiply(sample.signals.get(name, 0), weight) * np.ones(len(sample.paths))
        for name, weight in signal_weights.items()
    }
    totals = np.sum(list(contributions.values()), axis=0)
    scores = totals * sample.priors
    order = np.argsort(-scores, kind="stable").tolist()
    eligible = [
        (index, features)
        for index in order[: prompt_context.JUDGED_PAGE_COUNT]
        if (features := sample.gate_features[index])
    ]
    offer = None
    if eligible:
        first, features = eligible[0]
        paths = [
            sample.paths[index]
            for index, _ in eligible[: prompt_context.MAX_POINTERS]
            if scores[index] >= scores[first] - prompt_context.MAX_SCORE_GAP
        ]
        evidence = totals[first] - contributions.get("time", 0 * totals)[first]
        offer = Offer(sample, paths, features | {"evidence": evidence})
    return [sample.paths[index] for index in order], offer


def _compute_margin(offer: Offer, gate_weights: dict[str, float]) -> float:
    return sum(weight * offer.features[name] for name, weight in gate_weights.items())


def _fit_gate_weights(samples: list[Sample], signal_weights: dict[str, float]) -> dict[str, float]:
    """Fit the gate, and fold its two thresholds into the weights `constant` and `project`."""
    samples = [sample for sample in samples if sample.family in _GATE_PROMPT_WEIGHTS]
    offers = [offer for sample in samples if (offer := _rank_sample(sample, signal_weights)[1])]
    labelled = [offer for offer in offers if offer.is_useful or offer.is_noise]
    names = list(offers[0].features)
    solution = fitting.fit_logistic_weights(
        np.array([[offer.features[name] for name in names] for offer in labelled], float),
        np.array([offer.is_useful for offer in labelled], float),
        np.array([_GATE_PROMPT_WEIGHTS[offer.sample.family] for offer in labelled]),
    )
    weights = dict(zip(names, solution.tolist(), strict=True))

    def compute_threshold(silence: float, *, in_project: bool) -> float:
        margins = {id(o.sample): _compute_margin(o, weights) for o in offers if o.is_noise}
        unanswerable = [
            sample
            for sample in samples
            if not sample.question.relevant and bool(sample.question.project) == in_project
        ]
        return float(
            np.quantile([margins.get(id(sample), -99) for sample in unanswerable], silence)
        )

    threshold = compute_threshold(_OTHER_SILENCE, in_project=False)
    weights["project"] -= compute_threshold(_PROJECT_SILENCE, in_project=True) - threshold
    weights["constant"] -= threshold
    return weights


def fit_model(samples: list[Sample], signal_names: Sequence[str]) -> Model:
    signal_weights = _fit_signal_weights(samples, signal_names)
    return Model(signal_weights, _fit_gate_weights(samples, signal_weights))


def _score_sample(sample: Sample, model: Model) -> Iterator[tuple[str, float]]:
    """Yield (row label, score) for each measure that applies to `sample`."""
    question, family = sample.question, sample.family
    name = sample.set_name if family == "xquad" else family
    ranking, offer = _rank_sample(sample, model.signal_weights)
    if offer and _compute_margin(offer, model.gate_weights) < 0:
        offer = None
    if question.relevant:
        if family == "cranfield":
            yield f"{name}: nDCG@10", metrics.compute_ndcg_at_10(ranking, question.relevant)
        else:
            yield f"{name}: hit@1", metrics.compute_hit_at_1(ranking, question.relevant)
        if family == "work":
            yield f"{name}: hit@3", metrics.compute_hit_at_3(ranking, question.relevant)
        if family == "locomo":
            yield f"{name}: R@5", metrics.compute_recall_at_5(ranking, question.relevant)
    if family in _GATE_PROMPT_WEIGHTS and question.relevant:
        is_offered = bool(offer and offer.is_useful)
        yield f"{name}: hook, right page", is_offered
        if family == "work":
            yield f"{name}: hook, right page or a rule", is_offered or question.is_rule
    elif not question.relevant:
        yield f"{name}: hook, silent", not (offer and offer.is_noise)


def cross_validate(samples: list[Sample], signal_names: Sequence[str]) -> dict[str, float]:
    """Return each measure, with every group scored by a model that was fitted without it."""
    groups = sorted({sample.group for sample in samples})
    folds = {group: index % _FOLD_COUNT for index, group in enumerate(groups)}
    scores: dict[str, list[float]] = defaultdict(list)
    for fold in range(_FOLD_COUNT):
        model = fit_model([s for s in samples if folds[s.group] != fold], signal_names)
        for sample in samples:
            for label, score in _score_sample(sample, model) if folds[sample.group] == fold else ():
                scores[label].append(score)
    return {label: statistics.fmean(values) for label, values in scores.items()}


def _write_weights(models: dict[str, Model]) -> None:
    """Rewrite `fitted_weights`. A profile that is not in `models` keeps its weights."""
    tables = {
        "SIGNAL_WEIGHTS": fitted_weights.SIGNAL_WEIGHTS
        | {k: m.signal_weights for k, m in models.items()},
        "GATE_WEIGHTS": fitted_weights.GATE_WEIGHTS
        | {k: m.gate_weights for k, m in models.items()},
    }
    lines = [
        '"""The weights of the relevance model, written by tools/fit_ranking.py."""',
        "",
    ]
    for table_name, table in tables.items():
        lines.append(f"{table_name}: dict[str, dict[str, float]] = {{")
        for profile, weights in table.items():
            entries = [f'        "{k}": {round(v, 2)},' for k, v in weights.items() if round(v, 2)]
            lines += [f'    "{profile}": {{', *entries, "    },"]
        lines.append("}")
    Path(fitted_weights.__file__).write_text("\n".join(lines) + "\n")


def build_report(benchmark: runner.BenchmarkRun) -> str:
    args = benchmark.args
    samples_by_mode: dict[str, list[Sample]] = {}
    models: dict[str, Model] = {}
    columns: dict[str, dict[str, float]] = {}
    for profile, (mode, signal_names) in _PROFILES.items():
        if mode == "hybrid" and not args.transformer:
            continue
        if mode not in samples_by_mode:
            samples_by_mode[mode] = collect_samples(benchmark, mode)
        samples = samples_by_mode[mode]
        models[profile] = fit_model(samples, signal_names)
        # Only a multilingual model meets other languages here, and it is not fitted separately.
        models[profile].signal_weights.setdefault(
            "pieces", models["keyword"].signal_weights["pieces"]
        )
        columns[profile] = cross_validate(samples, signal_names)
        for name in signal_names if args.ablate and mode == "static" else ():
            columns[f"no {name}"] = cross_validate(samples, [n for n in signal_names if n != name])
    if args.write:
        _write_weights(models)
    rows = [
        [
            label,
            *(f"{column[label]:.3f}" if label in column else "–" for column in columns.values()),
        ]
        for label in sorted(columns["keyword"])
    ]
    return runner.format_markdown_table(["Held out", *columns], rows)


if __name__ == "__main__":
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
