"""Find the pages that answer a question in plain words."""

import sys
from functools import partial

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result, print_warning
from awiki.cli.ranking_options import add_ranking_options

parser = Parser(
    "search",
    __doc__,
    'awiki search "why did we drop redis" --limit 5\nawiki search -F EPIPE --scope sessions -l',
    text="query",
)
add_argument = parser.add_argument
add_argument(
    "query", nargs="*", metavar="QUERY", help='a question; "a phrase" in quotes must occur'
)
add_argument(
    "--limit", type=parse_positive_int, default=10, metavar="N", help="at most N pages (10)"
)
add_ranking_options(parser)
add_argument("--topic", help="only pages of this topic")
add_argument("--tag", help="only pages with this tag, or one nested under it")
add_argument("--type", help="only pages of this type")
add_argument("--project", help="only pages of this project")
add_argument("--since", metavar="DATE", help="only pages updated since 2026-03-01, or 7d")
add_argument("--until", metavar="DATE", help="only pages last updated by then")
add_repeatable = partial(add_argument, action="append", default=[])
add_repeatable("--include", metavar="GLOB", help="only paths that match")
add_repeatable("--exclude-dir", dest="exclude_dirs", metavar="DIR", help="exclude this directory")
add_repeatable("-e", dest="regex", metavar="REGEX", help="only pages that match, ignoring case")
add_repeatable(
    "-F", dest="fixed", metavar="TEXT", help="only pages that contain this text, ignoring case"
)
add_argument("-w", dest="word", action="store_true", help="match whole words only")
add_argument("-l", dest="paths", action="store_true", help="print paths only")
add_argument("-c", dest="full", action="store_true", help="print each page in full")
add_argument("--explain", action="store_true", help="print what each signal added to the score")


@parser.define_main
def main(args: Arguments) -> int:
    if not (args.query or args.regex or args.fixed):
        parser.error("one of QUERY, -e or -F is required")
    wiki = Wiki(args.vault)
    options = args.to_keywords("query", "paths", "explain")
    hits = wiki.search(" ".join(args.query), **options)
    if not hits and not args.json:
        print_warning("no page matches")
    if args.json or args.paths:
        return print_result(args.json, {"results": hits}, (hit.path for hit in hits))
    from awiki.cli.search_reports import print_hits

    print_hits(hits, wiki, args.query + args.fixed + args.regex, explain=args.explain)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
