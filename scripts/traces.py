"""List past searches with their ranking at each stage, or export them for evaluation."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_json, print_result
from awiki.core import dates

MAX_PATHS_PER_STAGE = 3

parser = Parser("traces", __doc__, "awiki traces --last 5\nawiki traces export")
parser.add_argument(
    "action",
    nargs="?",
    choices=("list", "export"),
    default="list",
    help="export prints every trace as one line of JSON",
)
parser.add_argument(
    "--last", type=parse_positive_int, metavar="N", help="the last N (20; export: all)"
)


@parser.define_main
def main(args: Arguments) -> int:
    if args.action == "export":
        for trace in Wiki(args.vault).traces(args.last):
            print_json(trace)
        return 0
    traces = Wiki(args.vault).traces(args.last or 20)
    lines = []
    for trace in traces:
        lines.append(f"{dates.format_local(dates.DATE_AND_MINUTES, trace.time)}  {trace.query}")
        stages = {**trace.stages, "read": trace.read}.items()
        lines += [
            f"    {stage}: {', '.join(paths[:MAX_PATHS_PER_STAGE])}"
            for stage, paths in stages
            if paths
        ]
    return print_result(args.json, {"traces": traces}, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
