"""Create pages from files, directories, globs, URLs or stdin, and archive the sources in raw/."""

import sys

from awiki import Wiki
from awiki.cli import project_options, stdin
from awiki.cli.command import Arguments, Parser, parse_comma_list, parse_positive_int
from awiki.cli.source_reports import report_batch, show_progress
from awiki.sources.fetching import DEFAULT_TIMEOUT_SECONDS, Upload

parser = Parser(
    "ingest",
    __doc__,
    "awiki ingest notes.md paper.pdf https://example.com/post --tags postgres\n"
    "awiki ingest docs/ --topic projects --update",
)
parser.add_argument(
    "sources", nargs="+", metavar="SOURCE", help="a file, directory, glob or URL, or - for stdin"
)
parser.add_argument("--topic", help="the directory of new pages")
parser.add_argument(
    "--tags", type=parse_comma_list, action="extend", default=[], help="tags to add, such as a,b"
)
parser.add_argument(
    "--tag-mode", choices=("off", "warn", "strict"), help="override tags.mode this once"
)
project_options.add_project_options(parser)
parser.add_argument("--title", help="the page's title, for one source")
parser.add_argument("--update", action="store_true", help="merge a changed source into its page")
parser.add_argument(
    "--force",
    action="store_true",
    help="update, and resolve merge conflicts with the source's text",
)
parser.add_argument(
    "--dry-run", action="store_true", help="report the changes without writing them"
)
parser.add_argument(
    "--no-redact", dest="redact", action="store_false", help="keep what looks like a secret"
)
parser.add_argument(
    "--encoding", metavar="NAME", help="the encoding of text sources, such as cp1251"
)
parser.add_argument(
    "--timeout",
    type=parse_positive_int,
    default=DEFAULT_TIMEOUT_SECONDS,
    metavar="SECONDS",
    help="the timeout for one download, and for parsing one document (default: %(default)s)",
)


@parser.define_main
def main(args: Arguments) -> int:
    wiki = Wiki(args.vault)
    unique_sources = dict.fromkeys(args.sources)
    sources = [Upload(stdin.read_bytes()) if source == "-" else source for source in unique_sources]
    batch = wiki.ingest(sources, progress=show_progress, **args.to_keywords("sources"))
    return report_batch(batch, args.json, args.dry_run)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
