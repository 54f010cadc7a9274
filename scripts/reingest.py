"""Render a page again from its source in raw/, keeping the edits made to the page."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.source_reports import report_batch

parser = Parser("reingest", __doc__, 'awiki reingest "Retry policy"\nawiki reingest --all')
parser.add_argument("name", nargs="?", metavar="NAME", help="the page, or its raw file")
parser.add_argument("--all", action="store_true", help="every page that was made from a source")
parser.add_argument(
    "--force", action="store_true", help="resolve merge conflicts with the source's text"
)
parser.add_argument(
    "--dry-run", action="store_true", help="report the changes without writing them"
)
parser.add_argument(
    "--no-redact", dest="redact", action="store_false", help="keep what looks like a secret"
)


@parser.define_main
def main(args: Arguments) -> int:
    batch = Wiki(args.vault).reingest(args.name, **args.to_keywords("name"))
    return report_batch(batch, args.json, args.dry_run)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
