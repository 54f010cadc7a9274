"""Print the absolute path of a page's source in raw/, to open in an editor."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result

parser = Parser("raw", __doc__, '$EDITOR "$(awiki raw "Retry policy")"')
parser.add_argument("name", metavar="NAME", help="the page, or its raw file")


@parser.define_main
def main(args: Arguments) -> int:
    wiki = Wiki(args.vault)
    raw_path = wiki.raw(args.name)
    absolute_path = wiki.file(raw_path)
    return print_result(
        args.json, {"raw": raw_path, "file": absolute_path}, [absolute_path or raw_path]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
