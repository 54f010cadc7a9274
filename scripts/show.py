"""Print a page or any text file of the vault, whole or in slices."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_json, print_warning, replace_control_characters
from awiki.search import staleness

parser = Parser("show", __doc__, 'awiki show "Retry policy" --section limits')
parser.add_argument("page", metavar="PAGE", help="a path, file name, title or alias")
parser.add_argument("--outline", action="store_true", help="only the headings")
parser.add_argument("--section", metavar="TEXT", help="the first section whose heading has this")
slice_group = parser.add_mutually_exclusive_group()
slice_group.add_argument(
    "--head", type=parse_positive_int, metavar="N", help="the first N child sections"
)
slice_group.add_argument(
    "--tail", type=parse_positive_int, metavar="N", help="the last N child sections"
)
slice_group.add_argument(
    "--lines", metavar="A-B", help="lines A to B of the file, as search numbers them; also A- or A"
)


@parser.define_main
def main(args: Arguments) -> int:
    result = Wiki(args.vault).show(**args.to_keywords())
    if result.others:
        print_warning("these also match: " + "; ".join(result.others[:20]))
    if labels := staleness.list_labels(result.status, result.stale):
        print_warning(f"{result.path} is {'; '.join(labels)}")
    if args.json:
        print_json(result)
    elif sys.stdout.isatty():
        sys.stdout.write(replace_control_characters(result.text.replace("\r\n", "\n")))
    else:
        sys.stdout.write(result.text)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
