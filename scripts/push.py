"""Send the vault to its git remotes, and traces to their bucket."""

import sys

from awiki import Wiki
from awiki.cli import git_reports
from awiki.cli.command import Arguments, Parser

parser = Parser("push", __doc__, "awiki push git@example.com:me/wiki.git\nawiki push")
git_reports.add_options(parser)
add = parser.add_argument
add("--squash", action="store_true", help="replace the unsent commits with one of today's files")
add("--allow", metavar="PATH", action="append", default=[], help="this file holds no real secret")


@parser.define_main
def main(args: Arguments) -> int:
    if args.status:
        return git_reports.print_status(args)
    results = Wiki(args.vault).push(**args.to_keywords("status"))
    return git_reports.print_results(args.json, results, git_reports.format_push_result)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
