"""Tests of the benchmarks, on data small enough to compute the expected scores directly."""

import json
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench import BenchmarkError, datasets, metrics, timing

TOOLS_DIRECTORY = Path(__file__).resolve().parent.parent / "tools"


def run_benchmark(script_name, *args):
    result = subprocess.run(
        [sys.executable, TOOLS_DIRECTORY / script_name, *args], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_metrics_match_known_values():
    ranking, relevant = ["x", "a", "y", "z", "w", "b"], {"a", "b", "c"}
    assert metrics.compute_hit_at_1(ranking, relevant) == 0
    assert metrics.compute_hit_at_1(ranking[1:], relevant) == 1
    assert metrics.compute_recall_at_5(ranking, relevant) == pytest.approx(1 / 3)
    assert metrics.compute_ndcg_at_10(ranking, relevant) == pytest.approx(0.4632, abs=1e-4)
    assert metrics.compute_ndcg_at_10(["c", "a", "b"], relevant) == pytest.approx(1)


def test_compare_programs_rejects_empty_warm_up_result():
    with pytest.raises(BenchmarkError, match="idle returned no result"):
        timing.compare_programs(
            "search", [SimpleNamespace(name="idle")], 3, lambda program, iteration: []
        )


def test_timing_table_shows_medians_ratios_and_success_counts():
    timings = {"awiki": timing.Timing([0.01, 0.02, 9], 3), "peer": timing.Timing([0.05] * 3, 2)}
    table = timing.format_timing_table([timing.TimingRow("search", timings)], ["peer", "absent"])
    assert table.endswith("| search | 20 ms | 50 ms (2.50x), answered 2 of 3 | – |")


def test_recall_benchmark_scores_search_results(directory):
    files = {"projects/a.md": "Otters hold hands.\n", "projects/b.md": "Comets have tails.\n"}
    questions = [{"query": word, "relevant": ["projects/a.md"]} for word in ("otters", "comets")]
    directory.write("recall/xquad-en.json", json.dumps({"files": files, "questions": questions}))
    table = run_benchmark("bench_recall.py", directory.root, "--only", "xquad")
    assert "| XQuAD en hit@1 | 2 | 0.500 |" in table


def test_speed_benchmark_runs_selected_scenarios_on_vault_copies(directory, cli):
    for index, question in enumerate(datasets.HUB_QUESTIONS):
        directory.write(f"hub/note {index}.md", f"# {question}\n\nHere is {question}.\n")
    with tarfile.open(directory.write("vaults/hub.tar.xz", b""), "w:xz") as archive:
        archive.add(directory / "hub", "hub")
    command = shlex.join(["env", f"PYTHONPATH={TOOLS_DIRECTORY.parent / 'scripts'}", *cli.command])
    table = run_benchmark(
        "bench_speed.py",
        directory.root,
        *("--awiki", command, "--peers", "--copies", "2", "--runs", "1", "--slow-runs", "1"),
        *("--only", "search", "edit", "index"),
    )
    assert table.startswith("24 notes")
    assert table.count(" ms |") == 3
