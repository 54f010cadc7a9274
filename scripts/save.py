"""Create a page, or update one, with text from stdin or a file."""

import sys

from awiki import Wiki
from awiki.cli import project_options, save_reports, stdin
from awiki.cli.command import Arguments, Parser, parse_comma_list
from awiki.cli.output import print_result, report_write

parser = Parser(
    "save",
    __doc__,
    'awiki save --title "Retry policy" --topic decisions --tags http --file note.md\n'
    'echo "Cap the delay at 30 s." | awiki save --page "Retry policy" --append',
)
add_argument = parser.add_argument
add_argument("--title", help="create a page with this title; with --page, its new title")
add_argument("--topic", help="the new page's directory (default: that of its type, or the vault's)")
add_argument(
    "--tags", type=parse_comma_list, action="extend", default=[], help="tags to add, such as a,b"
)
add_argument("--tag-mode", choices=("off", "warn", "strict"), help="override tags.mode this once")
add_argument("--type", help="what kind of page it is, such as decision, gotcha or rule")
project_options.add_project_options(parser)
add_argument(
    "--supersedes", metavar="PAGE", help="mark this older page as superseded by the saved one"
)
for option, name, metavar, help_text in (
    ("--path", "paths", "GLOB", "offer the page when such a file is edited"),
    ("--command", "commands", "PREFIX", "offer the page when such a command is run"),
    ("--error", "errors", "TEXT", "offer the page when a command fails with this text"),
    ("--when", "when", "SENTENCE", "a situation in which the page matters, for search and prompts"),
):
    add_argument(
        option,
        dest=name,
        metavar=metavar,
        action="append",
        default=[],
        help=f"{help_text}; repeatable",
    )
add_argument(
    "--code",
    metavar="FILE[:A-B]",
    action="append",
    default=[],
    help="cite code, so that the page is stale once it changes; repeatable",
)
add_argument(
    "--verify", action="store_true", help="the page still holds: renew its citations, clear stale"
)
add_argument("--file", help="read the text from this file")
add_argument("--page", help="update this page: a path, file name, title or alias")
add_argument("--append", action="store_true", help="add the text to the page or the section")
add_argument("--section", metavar="HEADING", help="replace this section; a missing one is added")
add_argument("--replace", action="store_true", help="replace the body")
add_argument(
    "--expect", metavar="HASH", help="refuse if the page changed since `show --json` gave this"
)
add_argument("--force", action="store_true", help="replace text without --expect")


@parser.define_main
def main(args: Arguments) -> int:
    has_text = args.file or args.append or args.section or args.replace
    # Text that comes without a mode is refused by `save`, instead of being dropped.
    text = stdin.read_text(args.file) if has_text or not args.page else stdin.read_pending_text()
    result = Wiki(args.vault).save(text, **args.to_keywords("file"))
    lines = [
        f"{result.action} {result.path}{report_write(result.id, result.redacted, result.warnings)}"
    ]
    lines += save_reports.format_similar_pages(result)
    return print_result(args.json, result, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
