"""Add a link from one page to another, once."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write

parser = Parser("link", __doc__, 'awiki link "Billing API" "Retry policy"')
parser.add_argument("page", metavar="FROM", help="the page that gains the link")
parser.add_argument("target", metavar="TO", help="the page or attachment that it links to")


@parser.define_main
def main(args: Arguments) -> int:
    result = Wiki(args.vault).link(args.page, args.target)
    if result.action == "unchanged":
        return print_result(args.json, result, [f"{result.path} already has {result.link}"])
    return print_result(
        args.json, result, [f"added {result.link} to {result.path}{report_write(result.id)}"]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
