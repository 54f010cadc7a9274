"""Run git in the vault. `git init` makes each operation a commit from then on."""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.core.errors import UsageError
from awiki.git import command, stores

AWIKI_OPTIONS = ("--vault", "--store")
INIT_MESSAGES = {
    "created": "started a history of the {store} in {path}",
    "enabled": "each operation is now a commit in the repository of {path}",
    "unchanged": "the {store} in {path} have a history already",
}


class GitParser(Parser):
    def parse_arguments(self, argv: list[str]) -> Arguments:
        """Parse awiki's own options in `argv`, and keep all other arguments, verbatim, for git."""
        awiki_arguments: list[str] = []
        git_arguments: list[str] = []
        remaining = iter(argv)
        for argument in remaining:
            if argument in AWIKI_OPTIONS:
                awiki_arguments += [argument, next(remaining, "--")]
            elif argument.partition("=")[0] in AWIKI_OPTIONS or (
                argument in ("-h", "--help", "--json") and git_arguments in ([], ["init"])
            ):
                awiki_arguments.append(argument)
            else:
                git_arguments += [argument, *remaining] if argument == "--" else [argument]
        args = super().parse_arguments(awiki_arguments)
        args.git_arguments = git_arguments
        return args


parser = GitParser("git", __doc__, "awiki git init\nawiki git log --oneline -5")
parser.add_argument(
    "git_arguments", nargs="*", metavar="ARGUMENT", help="init, or anything for git"
)
parser.add_argument(
    "--store", choices=stores.STORE_NAMES, default=stores.PAGES, help="whose history"
)


@parser.define_main
def main(args: Arguments) -> int:
    if args.git_arguments == ["init"]:
        result = Wiki(args.vault).init_git(args.store)
        return print_result(
            args.json, result, [INIT_MESSAGES[result.action].format(**result.as_dict())]
        )
    if args.git_arguments[:1] == ["init"]:
        raise UsageError("`awiki git init` takes none of git's options; run plain git init first")
    if not args.git_arguments:
        raise UsageError("pass a git command, such as `awiki git init` or `awiki git status`")
    return command.run_git(Wiki(args.vault).vault, args.git_arguments, args.store)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
