"""Rename or move a page, and rewrite every link to it.

A move to another vault lists the links that break.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write
from awiki.cli.text_format import format_broken_links, format_count, format_truncated_list

parser = Parser(
    "rename",
    __doc__,
    'awiki rename "Retry policy" backoff-policy\nawiki rename backoff-policy decisions/\n'
    "awiki rename backoff-policy team:decisions/",
)
parser.add_argument("page", metavar="OLD", help="a path, file name, title or alias")
parser.add_argument(
    "new", metavar="NEW", help="a new name, a folder or a path; VAULT:TOPIC/ for another vault"
)
parser.add_argument("--dry-run", action="store_true", help="say what would change")


@parser.define_main
def main(args: Arguments) -> int:
    result = Wiki(args.vault).rename(args.page, args.new, dry_run=args.dry_run)
    if result.old == result.path:
        return print_result(args.json, result, [f"unchanged {result.path}"])
    rename_verb, rewrite_verb = (
        ("would rename", "would rewrite") if args.dry_run else ("renamed", "rewrote")
    )
    warnings = (f"links not checked in {line}" for line in result.unread)
    suffix = report_write(result.id, result.redacted, warnings)
    if result.destination_id:
        suffix = f" (ids {result.id} and {result.destination_id})"
    lines = [f"{rename_verb} {result.old} to {result.path}{suffix}"]
    if result.links:
        lines += [
            f"{rewrite_verb} {format_count(result.links, 'link')} in:",
            *format_truncated_list(result.updated),
        ]
        if result.private:
            lines.append(f"  {format_count(result.private, 'private note')}")
    else:
        lines += format_broken_links(result.broken, result.private)
    return print_result(args.json, result, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
