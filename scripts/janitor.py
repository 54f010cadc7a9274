"""Check recent conversations against the logs, fix awiki's own pages, and report open items."""

import sys

from awiki import Wiki
from awiki.cli import curation_reports
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result

parser = Parser(
    "janitor",
    __doc__,
    'awiki janitor --since 7d --dry-run\nawiki janitor --left "Two pages give the pool size."',
)
add_argument = parser.add_argument
add_argument("--since", metavar="WHEN", default="24h", help="a date, or an age such as 7d (24h)")
add_argument(
    "--dry-run", action="store_true", help="change nothing; also print the agent's instructions"
)
add_argument("--quiet", action="store_true", help="for a scheduler: print only a new report's path")
for flag, name, description in (
    ("--fixed", "fixed", "something that you fixed"),
    ("--left", "left", "an item for a person to resolve"),
    ("--suggest", "suggestions", "a change to a skill, AGENTS.md or a backlog"),
):
    add_argument(
        flag, dest=name, action="append", default=[], metavar="TEXT", help=f"report {description}"
    )


@parser.define_main
def main(args: Arguments) -> int:
    result = Wiki(args.vault).janitor(**args.to_keywords("quiet"), background=args.quiet)
    if args.quiet:
        # A scheduler may forward this output, so it contains no text from a model or a note.
        lines = [f"The janitor has a report: {result.report}"] if result.report else []
        return print_result(args.json, result, lines)
    return print_result(
        args.json, result, curation_reports.format_janitor_result(result, args.dry_run)
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
