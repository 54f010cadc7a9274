"""Print the script that gives a shell tab completion for awiki."""

import argparse
import sys

from awiki.cli import dispatch
from awiki.cli.command import Arguments, Parser
from awiki.core import app_directories, templates

parser = Parser(
    "completion",
    __doc__,
    'eval "$(awiki completion bash)"\nawiki completion fish | source',
    json=False,
)
parser.add_argument("shell", nargs="?", choices=("bash", "zsh", "fish"), default="bash")
# The generated shell scripts call this command with these options to list completions, so they
# stay valid when the options of a command change.
parser.add_argument("--words", metavar="COMMAND", help=argparse.SUPPRESS)
parser.add_argument("--after", default="", help=argparse.SUPPRESS)


@parser.define_main
def main(args: Arguments) -> int:
    commands = app_directories.list_commands()
    if args.words is None:
        print(
            templates.render_template(f"completion/{args.shell}.txt", commands=" ".join(commands)),
            end="",
        )
    elif args.words in commands:
        print(*dispatch.load_command(args.words).parser.list_completions(args.after), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
