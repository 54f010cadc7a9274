"""Convert one of an agent's conversations to a redacted Markdown bundle, without filing it."""

import os
import sys

from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_warning, replace_control_characters
from awiki.conversations import bundles
from awiki.conversations.readers.registry import READERS
from awiki.core import app_directories, files
from awiki.core.errors import ConflictError

parser = Parser("adapt", __doc__, "awiki adapt claude session.jsonl -o chat.md", json=False)
parser.add_argument("source", metavar="SOURCE", help=", ".join(READERS))
parser.add_argument("conversation", metavar="PATH_OR_ID", help="its file, or its session id")
parser.add_argument("-o", "--output", metavar="FILE", help="write this new file, not stdout")


@parser.define_main
def main(args: Arguments) -> int:
    output_path = args.output and app_directories.expand_path(args.output)
    if output_path and os.path.lexists(output_path):
        raise ConflictError(f"{args.output} exists already; choose another name, or delete it")
    text, problems = bundles.export_bundle(args.source, args.conversation)
    for problem in problems:
        print_warning(problem)
    if output_path:
        files.write_private_file(output_path, text.encode())
    else:
        print(replace_control_characters(text), end="")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
