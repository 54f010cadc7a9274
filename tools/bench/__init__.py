"""Shared code of the `tools/bench_*.py` benchmarks."""


class BenchmarkError(Exception):
    """A program or a data set failed a precondition, so the benchmark cannot continue."""
