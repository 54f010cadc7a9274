"""Bring in what other machines pushed. Where there is no vault yet, clone it."""

import os
import sys

from awiki import Wiki
from awiki.cli import git_reports
from awiki.cli.command import Arguments, Parser
from awiki.git import pull, stores
from awiki.vault import loader

parser = Parser(
    "pull", __doc__, "awiki pull git@example.com:me/wiki.git --vault ~/wiki\nawiki pull --status"
)
git_reports.add_options(parser)


@parser.define_main
def main(args: Arguments) -> int:
    if args.status:
        return git_reports.print_status(args)
    path = loader.get_selected_path(args.vault)
    is_missing = not os.path.isdir(path) or not os.listdir(path)
    if args.url and args.store in ("", stores.PAGES) and is_missing:
        results = pull.clone_vault(args.url, path)
    else:
        results = Wiki(args.vault).pull(args.url, args.store)
    exit_status = git_reports.print_results(args.json, results, git_reports.format_pull_result)
    return exit_status or int(any(result.conflicts for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
