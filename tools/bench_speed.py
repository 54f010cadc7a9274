"""Times awiki and its peers as whole processes on the Obsidian Hub vault.

example: .venv/bin/python tools/bench_speed.py DATA --only search context
"""

import argparse
import sys

from awiki.cli.command import parse_positive_int
from bench import runner, timing
from bench.programs import PEERS, Awiki
from bench.scenarios import SCENARIOS


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [peer.name for peer in PEERS])
    runner.add_program_option(parser, Awiki)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, help="the scenarios to run")
    parser.add_argument(
        "--copies",
        type=parse_positive_int,
        default=1,
        help="copies of the hub in each vault (default: 1)",
    )
    parser.add_argument(
        "--runs",
        type=parse_positive_int,
        default=24,
        help="timed runs of each command (default: 24)",
    )
    parser.add_argument(
        "--slow-runs",
        type=parse_positive_int,
        default=5,
        help="runs of each slow command (default: 5)",
    )
    parser.add_argument(
        "--reuse", action="store_true", help="keep the indexed vaults in WORK for the next run"
    )
    return parser.parse_args(argv)


def build_report(benchmark: runner.BenchmarkRun) -> str:
    rows = []
    for name in benchmark.args.only or SCENARIOS:
        print(f"Timing {name}", file=sys.stderr)
        rows += SCENARIOS[name](benchmark)
    note_count = (
        sum(path.is_file() for path in benchmark.hub_directory.rglob("*.md"))
        * benchmark.args.copies
    )
    table = timing.format_timing_table(rows, [peer.name for peer in benchmark.peer_classes])
    return f"{note_count:,} notes; {runner.describe_machine()}\n\n{table}"


if __name__ == "__main__":
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
