"""Print the best passages for a question as one cited block, ready for a prompt."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result, print_warning
from awiki.cli.ranking_options import add_ranking_options

parser = Parser("recall", __doc__, 'awiki recall "pool sizing" --budget 800', text="query")
parser.add_argument("query", nargs="*", metavar="QUERY", help="a question in plain words")
parser.add_argument(
    "--budget",
    type=parse_positive_int,
    default=2000,
    metavar="TOKENS",
    help="at most this long (2000)",
)
parser.add_argument(
    "--order",
    choices=("relevance", "recency", "diversity"),
    default="relevance",
    help="of passages",
)
add_ranking_options(parser)


@parser.define_main
def main(args: Arguments) -> int:
    if not args.query:
        parser.error("QUERY is required")
    text = Wiki(args.vault).recall(
        " ".join(args.query), args.budget, **args.to_keywords("query", "budget")
    )
    if not text and not args.json:
        print_warning(f"no matching passage fits --budget {args.budget}")
    return print_result(args.json, {"text": text}, [text] if text else [])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
