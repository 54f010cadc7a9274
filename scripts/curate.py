"""List the sources not yet distilled into pages, and the pages that are stale or may disagree."""

import sys

from awiki import Wiki
from awiki.cli import curation_reports
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result, report_write

# Maps each dependent option to the action that it requires.
REQUIRED_ACTIONS = {"after": "read", "cite": "done", "through": "done"}

parser = Parser(
    "curate",
    __doc__,
    "awiki curate --since 7d\n"
    "awiki curate --read raw/sessions/codex-41.md\n"
    "awiki curate --done raw/sessions/codex-41.md --cite decisions/pool-sizing.md",
)
add_argument = parser.add_argument
add_action = parser.add_mutually_exclusive_group().add_argument
add_argument("--since", metavar="WHEN", help="only sources since a date, or an age such as 7d")
add_argument(
    "--limit", type=parse_positive_int, default=10, help="the maximum sources to list (10)"
)
add_action("--read", metavar="SOURCE", help="print its next undistilled chunk")
add_argument(
    "--after", type=int, metavar="LINE", help="with --read: start after this line; 0 is the top"
)
add_action("--done", metavar="SOURCE", help="mark it distilled")
add_argument(
    "--cite",
    action="append",
    metavar="PAGE",
    help="with --done: a page made from it; repeatable",
)
add_argument("--through", type=int, metavar="LINE", help="with --done: the last line that was read")
add_action(
    "--extract", action="store_true", help='draft explicit decisions and "remember that" lines'
)
add_action("--git", action="store_true", help="list this repository's uncovered fixes and reverts")
add_action("--review", action="store_true", help="show the changes proposed to your pages")
add_action("--accept", metavar="ID", help="make a proposed change")
add_action("--reject", metavar="ID", help="discard a proposed change")


@parser.define_main
def main(args: Arguments) -> int:
    for option, required_action in REQUIRED_ACTIONS.items():
        if getattr(args, option) is not None and not getattr(args, required_action):
            parser.error(f"--{option} requires --{required_action}")
    wiki = Wiki(args.vault)
    if args.read is not None:
        chunk = wiki.read_source(args.read, args.after)
        return print_result(
            args.json, chunk, curation_reports.format_source_chunk(chunk, args.vault)
        )
    if args.done is not None:
        distilled = wiki.mark_distilled(args.done, args.cite or [], args.through)
        return print_result(
            args.json, distilled, curation_reports.format_distillation_result(distilled)
        )
    if args.extract:
        drafts = wiki.extract(args.since)
        return print_result(args.json, drafts, curation_reports.format_extraction_result(drafts))
    if args.git:
        commits = wiki.uncovered_commits(args.since, args.limit)
        return print_result(args.json, commits, curation_reports.format_commits(commits))
    if args.review:
        pending = wiki.proposals()
        return print_result(
            args.json, {"proposals": pending}, curation_reports.format_proposals(pending)
        )
    if args.accept is not None or args.reject is not None:
        result = wiki.reject(args.reject) if args.accept is None else wiki.accept(args.accept)
        line = f"{result.action} the change to {result.path}{report_write(result.id)}"
        return print_result(args.json, result, [line])
    tasks = wiki.curate(args.since, args.limit)
    return print_result(args.json, tasks, curation_reports.format_worklist(tasks))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
