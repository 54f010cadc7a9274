"""Times every command and interface of awiki alone, with peak memory, on vaults of six shapes.

example: .venv/bin/python tools/bench_scale.py DATA --vaults hub big-note --only save search
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from awiki.cli.command import parse_positive_int
from bench import datasets, meter, runner
from bench.cases import CASES, Case, CaseRunner
from bench.interfaces import INTERFACES, OperationCaller
from bench.programs import Awiki
from bench.vaults import VAULT_POPULATORS

# A measurement is not repeated once its runs have taken this long in total.
_TIME_BUDGET_SECONDS = 1.0


class VaultBenchmark:
    """Measures one vault, which is one column of the report."""

    def __init__(self, benchmark: runner.BenchmarkRun, vault: str) -> None:
        self._args = benchmark.args
        self._program = benchmark.create_program(Awiki)
        VAULT_POPULATORS[vault](benchmark, self._program)
        self._measurement_path = benchmark.scratch_directory / "reading"
        self._meter_command = [sys.executable, "-IS", meter.__file__, str(self._measurement_path)]
        self._program.command = [*self._meter_command, *self._program.command]
        self._case_runner = CaseRunner(self._program, datasets.HUB_QUESTIONS)
        remote = self._case_runner.placeholders["remote"]
        subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)

    def measure_cells(self) -> Iterator[tuple[str, str]]:
        """Yield the row label and the formatted measurement of each selected case and interface."""
        for name in filter(self._is_selected, INTERFACES):
            yield from self._measure_interface(name)
        for case in CASES:
            if self._is_selected(case.name):
                peak_samples: list[float] = []
                seconds = self._measure_median(
                    partial(self._measure_command, case, peak_samples), case.is_single_run
                )
                yield case.name, _format_cell(seconds, max(peak_samples))
        shutil.rmtree(self._program.home.parent)

    def _is_selected(self, label: str) -> bool:
        return not self._args.only or any(word in label for word in self._args.only)

    def _read_measurement(self) -> list[float]:
        """Return the wall seconds, CPU seconds and peak bytes that `meter` last wrote."""
        return [float(value) for value in self._measurement_path.read_text().split()]

    def _measure_median(
        self, measure_once: Callable[[], float], is_single_run: bool = False
    ) -> float:
        start, durations = time.monotonic(), [measure_once()]
        while (
            not is_single_run
            and len(durations) < self._args.runs
            and (time.monotonic() - start < _TIME_BUDGET_SECONDS)
        ):
            durations.append(measure_once())
        return statistics.median(durations)

    def _measure_command(self, case: Case, peak_samples: list[float]) -> float:
        self._case_runner.prepare_case(case)
        self._case_runner.run_case(case)
        seconds, cpu_seconds, peak_bytes = self._read_measurement()
        peak_samples.append(peak_bytes)
        return cpu_seconds if self._args.cpu else seconds

    def _measure_interface(self, name: str) -> Iterator[tuple[str, str]]:
        """Time calls to interface `name` after a warm-up. Peak memory is per process lifetime."""
        with INTERFACES[name](self._program, self._meter_command) as call_operation:
            self._measure_call(call_operation, "search")
            durations = {
                operation: self._measure_median(
                    partial(self._measure_call, call_operation, operation)
                )
                for operation in _OPERATION_ARGUMENTS
            }
        for operation, seconds in durations.items():
            yield f"{name}: {operation}", _format_cell(seconds, self._read_measurement()[2])

    def _measure_call(self, call_operation: OperationCaller, operation: str) -> float:
        self._case_runner.prepare_case(Case(""))
        placeholders = self._case_runner.placeholders
        arguments = {
            key: text.format(**placeholders)
            for key, text in _OPERATION_ARGUMENTS[operation].items()
        }
        start = time.perf_counter()
        call_operation(operation, arguments)
        return time.perf_counter() - start


_OPERATION_ARGUMENTS = {
    "search": {"query": "{question}"},
    "show": {"page": "{page}"},
    "save": {"title": "Timeouts {n}", "text": "A call may take {n} seconds before it is given up."},
}


def _format_cell(seconds: float, peak_bytes: float) -> str:
    return f"{seconds * 1000:,.0f} ms, {peak_bytes / 1e6:,.0f} MB"


def build_report(benchmark: runner.BenchmarkRun) -> str:
    rows: dict[str, list[str]] = {}
    for vault in benchmark.args.vaults:
        for label, cell in VaultBenchmark(benchmark, vault).measure_cells():
            print(f"{vault}: {label}: {cell}", file=sys.stderr)
            rows.setdefault(label, [label]).append(cell)
    first_header = (
        f"Median {'CPU ' if benchmark.args.cpu else ''}time, peak memory of the largest process"
    )
    table = runner.format_markdown_table(
        [first_header, *benchmark.args.vaults], list(rows.values())
    )
    return f"{runner.describe_machine()}\n\n{table}"


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [])
    runner.add_program_option(parser, Awiki)
    add_argument = parser.add_argument
    add_argument(
        "--vaults",
        nargs="+",
        choices=VAULT_POPULATORS,
        default=list(VAULT_POPULATORS),
        help="(default: all)",
    )
    add_argument(
        "--only", nargs="+", metavar="TEXT", help="run the rows whose labels contain one of these"
    )
    add_argument(
        "--runs", type=parse_positive_int, default=5, help="maximum runs of each row (default: 5)"
    )
    add_argument("--cpu", action="store_true", help="report commands' CPU time, for a busy machine")
    return parser.parse_args(argv)


if __name__ == "__main__":
    Awiki.requirement += "[server]"
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
