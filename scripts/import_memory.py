"""Import memory from Claude Code, Codex or claude-mem, a chat export, or a knowledge bundle.

Without a path, it imports what is on this machine. Running it again merges only what has changed.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.import_reports import report_import, show_progress

parser = Parser(
    "import", __doc__, "awiki import --dry-run\nawiki import ~/Downloads/chatgpt-export.zip"
)
parser.add_argument(
    "path",
    nargs="?",
    metavar="PATH",
    help="a memory directory, claude-mem.db, a ChatGPT or Claude.ai export, "
    "or an Open Knowledge Format bundle",
)
parser.add_argument("--dry-run", action="store_true", help="show the plan, and write nothing")
parser.add_argument(
    "--force", action="store_true", help="resolve merge conflicts with the source's text"
)


@parser.define_main
def main(args: Arguments) -> int:
    report = Wiki(args.vault).import_memory(progress=show_progress, **args.to_keywords())
    return report_import(report, args.json, args.dry_run)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
