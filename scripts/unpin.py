"""Stop offering a pinned page at the start of every conversation."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import finish_write, report

parser = Parser("unpin", __doc__, 'awiki unpin "Release checklist"')
parser.add_argument("page", metavar="PAGE", help="a path, file name, title or alias")


@parser.command
def main(args: Arguments) -> int:
    done = Wiki(args.vault).unpin(args.page)
    return report(args.json, done, [f"{done.action} {done.path}{finish_write(done.id)}"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
