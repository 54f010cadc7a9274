"""Show the end of the activity log."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result

parser = Parser("log", __doc__, "awiki log --last 5")
parser.add_argument(
    "--last", type=parse_positive_int, default=20, metavar="N", help="N entries (20)"
)


@parser.define_main
def main(args: Arguments) -> int:
    entries = Wiki(args.vault).log(args.last)
    lines = (f"{entry.time}  {entry.action}: {entry.detail}" for entry in entries)
    return print_result(args.json, {"entries": entries}, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
