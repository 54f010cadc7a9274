"""Write a session log for the next conversation, and list it in the day's log.

The text has the sections Goal, State, Decisions, Artefacts, Commands, Blockers and Next steps.
With the same title and branch on the same day, the sections given update the same log.
"""

import os
import sys

from awiki import Wiki
from awiki.cli import stdin
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, report_write
from awiki.core import projects

parser = Parser("handoff", __doc__, 'awiki handoff --title "Double charges" --file handoff.md')
action_group = parser.add_mutually_exclusive_group(required=True)
action_group.add_argument("--title", "--topic", help="a few words that name the work")
action_group.add_argument(
    "--close", action="store_true", help="the work is done: stop offering this branch's handoff"
)
parser.add_argument("--file", help="read the text from this file instead of stdin")
parser.add_argument("--project", help="the project (that of the working directory)")
parser.add_argument("--date", default="", help="write the log of an earlier day")


@parser.define_main
def main(args: Arguments) -> int:
    current_project = projects.get_project_name(os.getcwd())
    project = current_project if args.project is None else args.project
    is_current = project == current_project and not args.date
    branch = projects.get_current_branch(os.getcwd()) if is_current else ""
    if args.close:
        if args.file or args.date:
            parser.error("--close takes neither --file nor --date")
        outcome = Wiki(args.vault).close_handoff(project=project, branch=branch)
        report = f"closed {', '.join(outcome.closed)}{report_write(outcome.id)}"
        scope = f"{project} on {branch}" if branch else project
        return print_result(
            args.json, outcome, [report if outcome.closed else f"{scope} has no open handoff"]
        )
    result = Wiki(args.vault).handoff(
        stdin.read_text(args.file), title=args.title, project=project, branch=branch, date=args.date
    )
    lines = [
        f"{result.action} {result.path}{report_write(result.id, result.redacted, result.warnings)}",
        f"listed in {result.daily}",
        "To paste into the next conversation:",
        result.resume,
    ]
    return print_result(args.json, result, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
