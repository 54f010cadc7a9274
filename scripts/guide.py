"""Print a short block for AGENTS.md or CLAUDE.md that teaches an agent to use awiki."""

import sys

from awiki.cli.command import Arguments, Parser
from awiki.core import templates

parser = Parser("guide", __doc__, "awiki guide --raw >> AGENTS.md", json=False)
parser.add_argument("--raw", action="store_true", help="omit the header for the agent")


@parser.define_main
def main(args: Arguments) -> int:
    header = "" if args.raw else templates.render_template("guide-header.md")
    print(header + templates.render_template("guide.md"), end="")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
