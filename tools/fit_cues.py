"""Fit the weights with which the tool hooks judge a page by its text, and cross-validate them.

    python tools/fit_cues.py WORK_SET.json.xz [--write] [--verbose]

The work set has `pages` (id, title, type, project, body) and `events` (project, tool, expected,
acceptable, answer, and command and error, or file_path and new_string). Each project is scored
with weights that were fitted on the other projects. --write stores the weights fitted on all.
"""

import argparse
import json
import lzma
import os
import random
import sqlite3
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))

from awiki.markdown import frontmatter
from awiki.search.cues import builder, matching, table, weights
from awiki.search.cues.features import Features
from awiki.vault import loader

type Json = dict[str, Any]
type Weights = dict[str, dict[str, float]]

# The weights must also hold in a young vault, where every word is rare.
SAMPLED_PAGE_SHARES = (1, 0.5, 0.25, 0.1)
RIDGE_PENALTY = 0.2
# A few dozen labelled events cannot fix every weight, so the penalty pulls each toward one of two
# priors: a shared term is weak evidence, and a mention of the path, command or message is strong.
TERM_PRIOR, MENTION_PRIOR = 1.0, 5.0
# The threshold is the score that this share of the training events without a page stays below.
TARGET_SILENCE = 0.965
ITERATIONS = 3000
LEARNING_RATE = 0.05


@dataclass
class Example:
    """One event in one vault. `candidates` maps a page id to its features."""

    event: Json
    kind: str
    page_share: float
    expected: set[str]
    candidates: dict[str, Features]


def build_query(event: Json) -> matching.CueQuery:
    projects = (event["project"],)
    if "error" in event:
        return matching.CueQuery(matching.FAILURE, [event["command"]], event["error"], projects)
    if "command" in event:
        return matching.CueQuery(matching.COMMAND, [event["command"]], "", projects)
    return matching.CueQuery(matching.EDIT, [event["file_path"]], event["new_string"], projects)


def build_examples(root: Path, work_set: Json, page_share: float) -> list[Example]:
    """Return the tool events of `work_set` in a vault at `root` with `page_share` of its pages."""
    pages = random.Random(0).sample(work_set["pages"], round(len(work_set["pages"]) * page_share))
    (root / "awiki").mkdir(parents=True)
    for page in pages:
        properties = {name: page[name] for name in ("title", "type", "project")}
        text = frontmatter.compose_note(properties, f"# {page['title']}\n\n{page['body']}")
        (root / "awiki" / f"{page['id']}.md").write_text(text)
    vault = loader.open_vault(root)
    builder.update_cues(vault, blocking=True)
    db = sqlite3.connect(Path(vault.cache_dir, "index.sqlite"))
    examples = []
    for event in [event for event in work_set["events"] if "tool" in event]:
        matcher = matching.CueMatcher(table.CueTable(db), query := build_query(event))
        rows = {Path(cues.path).stem: row for cues, row in matcher.compute_candidate_features()}
        expected = {page["id"] for page in pages} & set(event["expected"])
        examples.append(Example(event, query.kind, page_share, expected, rows))
    db.close()
    return examples


def fit_weights(examples: list[Example]) -> Weights:
    """Return a logistic model for each kind of event. Only the constant can be negative.

    A feature of all kinds has one weight, which leaves fewer weights to fit.
    """
    rows, labels, row_weights = [], [], []
    for example in examples:
        for page_id, values in example.candidates.items():
            if page_id in example.expected or page_id not in example.event["acceptable"]:
                rows.append(values | {"constant": 0, f"{example.kind} constant": 1})
                labels.append(page_id in example.expected)
                row_weights.append(example.page_share**0.5)
    names = sorted({name for row in rows for name in row} - {"constant"})
    matrix = np.array([[row.get(name, 0) for name in names] for row in rows])
    is_constant = np.array([name.endswith("constant") for name in names])
    priors = np.array([TERM_PRIOR if "term" in name else MENTION_PRIOR for name in names])
    solution, first_moment, second_moment = np.zeros((3, len(names)))
    for _ in range(ITERATIONS):
        errors = (1 / (1 + np.exp(-matrix @ solution)) - labels) * row_weights
        gradient = matrix.T @ errors + RIDGE_PENALTY * (solution - priors) * ~is_constant
        first_moment = 0.9 * first_moment + 0.1 * gradient
        second_moment = 0.999 * second_moment + 0.001 * gradient**2
        solution -= LEARNING_RATE * first_moment / (np.sqrt(second_moment) + 1e-8)
        solution = np.where(is_constant, solution, np.maximum(solution, 0))
    fitted = dict(zip(names, map(float, solution), strict=True))
    models: Weights = {}
    for example in examples:
        for values in example.candidates.values():
            model = models.setdefault(example.kind, {})
            model |= {name: fitted.get(name, 0) for name in values}
            model["constant"] = fitted[f"{example.kind} constant"]
    threshold = compute_threshold(examples, models)
    for model in models.values():
        model["constant"] -= threshold
    return {
        kind: {name: round(weight, 2) for name, weight in model.items() if round(weight, 2)}
        for kind, model in sorted(models.items())
    }


def score_candidates(example: Example, models: Weights) -> list[matching.CueMatch]:
    return [
        matching.CueMatch(page_id, matching.compute_score(models[example.kind], values))
        for page_id, values in example.candidates.items()
    ]


def compute_threshold(examples: list[Example], models: Weights) -> float:
    best_scores = [
        max(
            (
                match.score
                for match in score_candidates(example, models)
                if match.path not in example.event["acceptable"]
            ),
            default=-100,
        )
        for example in examples
        if not example.expected and example.page_share >= 0.5
    ]
    return float(np.quantile(best_scores, TARGET_SILENCE))


def is_correct(example: Example, models: Weights, *, verbose: bool) -> bool:
    matches = score_candidates(example, models)
    offered = {match.path for match in matching.select_inferred_matches(matches)}
    acceptable = set(example.event["acceptable"])
    result = bool(offered & example.expected) if example.expected else offered <= acceptable
    if verbose and not result and example.page_share == 1:
        print(example.kind, build_query(example.event).targets, sorted(example.expected))
        for match in sorted(matches, key=lambda match: -match.score):
            if match.path in offered | example.expected:
                values = example.candidates[match.path]
                shown = {name: round(value, 2) for name, value in values.items() if value}
                print(f"    {match.path} {match.score:.1f} {shown}")
    return result


def print_scores(label: str, outcomes: Iterable[tuple[Example, bool]]) -> None:
    groups: dict[bool, list[bool]] = {True: [], False: []}
    for example, result in outcomes:
        groups[bool(example.expected)].append(result)
    print(
        f"{label:36}right page {mean(groups[True]):.2f} of {len(groups[True]):<4}"
        f"silent {mean(groups[False]):.2f} of {len(groups[False])}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work_set", type=Path)
    parser.add_argument("--write", action="store_true", help="store the weights in the library")
    parser.add_argument("--verbose", action="store_true", help="show each wrong outcome")
    args = parser.parse_args()
    work_set = json.loads(lzma.decompress(args.work_set.read_bytes()))
    with tempfile.TemporaryDirectory() as home:
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "AGENT_WIKI_CONFIG_DIR"):
            os.environ[name] = home
        examples = [
            example
            for share in SAMPLED_PAGE_SHARES
            for example in build_examples(Path(home, f"vault-{share}"), work_set, share)
        ]
    outcomes = []
    for project in work_set["projects"]:
        models = fit_weights([item for item in examples if item.event["project"] != project])
        held_out = [
            (example, is_correct(example, models, verbose=args.verbose))
            for example in examples
            if example.event["project"] == project
        ]
        print_scores(f"{project}, left out", [pair for pair in held_out if pair[0].page_share == 1])
        outcomes += held_out
    for share in SAMPLED_PAGE_SHARES:
        label = f"each left out, {share:.0%} of the pages"
        print_scores(label, [pair for pair in outcomes if pair[0].page_share == share])
    models = fit_weights(examples)
    print_scores(
        "fitted on all",
        [
            (item, is_correct(item, models, verbose=False))
            for item in examples
            if item.page_share == 1
        ],
    )
    if args.write:
        Path(weights.__file__).write_text(
            '"""The logistic model of each kind of tool event, by tools/fit_cues.py."""\n\n'
            f"WEIGHTS: dict[str, dict[str, float]] = {json.dumps(models, indent=4)}\n"
        )


if __name__ == "__main__":
    main()
