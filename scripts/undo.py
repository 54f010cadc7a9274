"""Revert an operation, however many files it changed."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result, report_write
from awiki.core.errors import UsageError

parser = Parser("undo", __doc__, "awiki undo\nawiki undo --list")
add_argument = parser.add_argument
add_argument(
    "id", metavar="ID", nargs="?", help="the id that it printed (default: the last user operation)"
)
add_argument("--list", action="store_true", help="show the journal, newest first")
add_argument(
    "--last",
    type=parse_positive_int,
    default=20,
    metavar="N",
    help="with --list, N operations (20)",
)
add_argument("--dry-run", action="store_true", help="show what would be undone")


@parser.define_main
def main(args: Arguments) -> int:
    if args.list and args.id:
        raise UsageError("give either an id or --list")
    if args.list:
        operations = Wiki(args.vault).history(args.last)
        lines = [
            f"{entry.id}  {entry.time[:16].replace('T', ' ')}  {entry.action} {entry.summary}"
            + "  (background)" * entry.background
            + "  (undone)" * entry.undone
            for entry in operations
        ]
        return print_result(
            args.json, {"operations": operations}, lines or ["The journal is empty."]
        )
    result = Wiki(args.vault).undo(args.id, dry_run=args.dry_run)
    verb = "would undo" if args.dry_run else "undid"
    suffix = report_write(result.id, (), result.warnings)
    line = f"{verb} {result.operation.action} {result.operation.summary}{suffix}"
    return print_result(args.json, result, [line])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
