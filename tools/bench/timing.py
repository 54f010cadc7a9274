"""Times programs in alternating order, so that load changes affect all of them equally."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from bench import BenchmarkError, runner
from bench.programs import Awiki


class _NamedProgram(Protocol):
    name: str


class Timing(NamedTuple):
    durations: list[float]
    success_count: int

    @property
    def median(self) -> float:
        return statistics.median(self.durations)


class TimingRow(NamedTuple):
    label: str
    timings: dict[str, Timing]


def compare_programs[P: _NamedProgram](
    label: str,
    programs: Sequence[P],
    run_count: int,
    operation: Callable[[P, int], object],
    setup: Callable[[P, int], object] | None = None,
) -> TimingRow:
    """Time `operation(program, iteration)` `run_count` times for each of `programs`.

    `operation` returns a truthy value on success. `setup` runs untimed before each iteration.
    Iteration 0 is a warm-up; raise `BenchmarkError` if it does not succeed.
    """
    durations: dict[str, list[float]] = {program.name: [] for program in programs}
    success_counts = dict.fromkeys(durations, 0)
    for iteration in range(run_count + 1):
        for program in programs[:: -1 if iteration % 2 else 1]:
            if setup:
                setup(program, iteration)
            start = time.perf_counter()
            result = operation(program, iteration)
            elapsed = time.perf_counter() - start
            if iteration:
                durations[program.name].append(elapsed)
                success_counts[program.name] += bool(result)
            elif not result:
                raise BenchmarkError(
                    f"{program.name} returned no result in the warm-up of '{label}'"
                )
    return TimingRow(
        label, {name: Timing(durations[name], success_counts[name]) for name in durations}
    )


def format_timing_table(rows: list[TimingRow], peer_names: list[str]) -> str:
    """Format the median times, with each peer's ratio to awiki's, as a Markdown table."""
    names = [Awiki.name, *peer_names]
    cells = [[row.label, *(_format_cell(row, name) for name in names)] for row in rows]
    return runner.format_markdown_table(["Median time (peer ÷ awiki)", *names], cells)


def _format_cell(row: TimingRow, name: str) -> str:
    if not (timing := row.timings.get(name)):
        return "–"
    text = f"{timing.median * 1000:,.0f} ms"
    if name != Awiki.name:
        text += f" ({timing.median / row.timings[Awiki.name].median:.2f}x)"
    if timing.success_count < len(timing.durations):
        text += f", answered {timing.success_count} of {len(timing.durations)}"
    return text
