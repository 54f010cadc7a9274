"""File one conversation bundle: Markdown with `## user` and `## assistant` sections."""

import sys

from awiki import Wiki
from awiki.cli import stdin
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.core.errors import FormatError

parser = Parser("ingest-conversation", __doc__, "awiki ingest-conversation chat.md")
parser.add_argument("file", metavar="FILE", help="the bundle, or - for stdin")


@parser.define_main
def main(args: Arguments) -> int:
    wiki, text = Wiki(args.vault), stdin.read_text(args.file)
    try:
        result = wiki.ingest_conversation(text)
    except FormatError as error:
        raise FormatError(f"{args.file} was not filed: {error}") from None
    return print_result(args.json, result, [f"{result.action} {result.path}"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
