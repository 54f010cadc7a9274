"""Pin a page, so that it is offered at the start of every conversation."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write

parser = Parser("pin", __doc__, 'awiki pin "Release checklist"')
parser.add_argument("page", metavar="PAGE", help="a path, file name, title or alias")


@parser.define_main
def main(args: Arguments) -> int:
    result = Wiki(args.vault).pin(args.page)
    suffix = report_write(result.id, warnings=result.warnings)
    return print_result(args.json, result, [f"{result.action} {result.path}{suffix}"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
