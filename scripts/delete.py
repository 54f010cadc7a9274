"""Put a page in the trash, and list the links that break."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import ask_confirmation, print_result, print_warning, report_write
from awiki.cli.text_format import format_broken_links, format_truncated_list
from awiki.core.errors import AwikiError

parser = Parser("delete", __doc__, 'awiki delete "Retry policy" --dry-run')
parser.add_argument("page", metavar="PAGE", help="a path, file name, title or alias")
parser.add_argument(
    "--purge", action="store_true", help="erase it for good, with its source and history"
)
parser.add_argument("--yes", action="store_true", help="purge without asking")
parser.add_argument(
    "--dry-run", action="store_true", help="say what would go, and what would break"
)


@parser.define_main
def main(args: Arguments) -> int:
    wiki, page = Wiki(args.vault), args.page
    if args.purge and not (args.yes or args.dry_run):
        plan = wiki.delete(page, purge=True, dry_run=True)
        print_warning("\n".join(["a purge erases:", *format_truncated_list(plan.removed)]))
        if not ask_confirmation("It cannot be undone. Erase?"):
            raise AwikiError("nothing was erased; pass --yes to confirm the purge")
    result = wiki.delete(page, purge=args.purge, dry_run=args.dry_run)
    verb = "purge" if args.purge else "delete"
    verb = f"would {verb}" if args.dry_run else f"{verb}d"
    lines = [f"{verb} {result.path}{report_write(result.id, warnings=result.warnings)}"]
    lines += format_truncated_list(result.removed[1:])
    if result.trash and not args.dry_run:
        lines.append(f"a copy is in {result.trash}")
    lines += format_broken_links(result.broken, result.private)
    return print_result(args.json, result, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
