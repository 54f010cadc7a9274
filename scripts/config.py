"""Show, get or set settings. Comments in the files are kept."""

import sys

from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.git.config import commit_writes
from awiki.markdown.yaml_text import dump_inline
from awiki.vault import config_editor
from awiki.vault.settings import SETTINGS

parser = Parser("config", __doc__, 'awiki config set private_folders "Diary,Health"')
parser.add_argument("action", nargs="?", choices=("show", "get", "set"), default="show")
parser.add_argument("key", nargs="?", metavar="KEY", help="such as context.folders")
parser.add_argument("value", nargs="?", metavar="VALUE", help="a list is written a,b")


@parser.define_main
def main(args: Arguments) -> int:
    operand_count = (args.key is not None) + (args.value is not None)
    if operand_count != ("show", "get", "set").index(args.action):
        parser.error("use `config show`, `config get KEY` or `config set KEY VALUE`")
    if args.action == "show":
        values = config_editor.read_all_settings(args.vault)
        lines = [
            f"{f'{key}: {dump_inline(value)}':<44}  # {SETTINGS[key].description}"
            for key, value in values.items()
        ]
        return print_result(args.json, values, lines)
    if args.action == "get":
        value = config_editor.read_setting(args.key, args.vault)
        line = value if isinstance(value, str) else dump_inline(value)
    else:
        value = config_editor.write_setting(
            args.key, args.value, args.vault, commit_hook=commit_writes
        )
        line = f"{args.key}: {dump_inline(value)}"
    return print_result(args.json, {"key": args.key, "value": value}, [line])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
