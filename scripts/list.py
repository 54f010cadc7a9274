"""List pages by topic, type, tag or project."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result, print_warning

DEFAULT_TEXT_LIMIT = 200

parser = Parser("list", __doc__, "awiki list --topic decisions --tag postgres")
parser.add_argument("--topic", help="only pages of this topic")
parser.add_argument("--type", help="only pages of this type")
parser.add_argument("--tag", help="only pages with this tag")
parser.add_argument("--project", help="only pages of this project")
parser.add_argument(
    "--limit",
    type=parse_positive_int,
    metavar="N",
    help=f"at most N pages ({DEFAULT_TEXT_LIMIT}; all with --json)",
)


@parser.define_main
def main(args: Arguments) -> int:
    pages = Wiki(args.vault).list_pages(**args.to_keywords("limit"))
    listed_pages = pages[: args.limit or (None if args.json else DEFAULT_TEXT_LIMIT)]
    lines = (f"{page.updated}  {page.path}  {page.title}" for page in listed_pages)
    print_result(args.json, {"pages": listed_pages}, lines)
    if len(listed_pages) < len(pages) and not args.json:
        print_warning(f"{len(pages) - len(listed_pages)} more; narrow the list, or raise --limit")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
