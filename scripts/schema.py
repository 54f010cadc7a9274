"""Show or change the vault's page types, writing conventions and prompts.

`edit` and `edit-prompt` open $VISUAL or $EDITOR at a terminal, and otherwise read the new text
from stdin or --file. An empty prompt restores the built-in one. `show NAME` prints a prompt.
"""

import sys
from collections.abc import Callable
from functools import partial

from awiki import Wiki
from awiki.cli import editor, stdin
from awiki.cli.command import Arguments, Parser, parse_comma_list
from awiki.cli.output import print_result, print_warning, report_write
from awiki.pages.page_schema import PROMPT_NAMES
from awiki.pages.schema_edit import SchemaEditResult, hash_prompt

ACTION_OPTIONS = {
    "show": (),
    "edit": ("file", "expect"),
    "add-type": ("sections", "about", "topic"),
    "edit-prompt": ("file", "expect"),
}

parser = Parser(
    "schema",
    __doc__,
    'awiki schema add-type postmortem --sections "Impact,Cause,Follow-up"\n'
    "awiki schema edit-prompt curate",
)
add_argument = parser.add_argument
add_argument("action", nargs="?", choices=list(ACTION_OPTIONS), default="show")
add_argument(
    "name", nargs="?", metavar="NAME", help=f"a new type, or a prompt: {', '.join(PROMPT_NAMES)}"
)
add_argument("--sections", type=parse_comma_list, help="add-type: its headings, such as a,b")
add_argument("--about", help="add-type: what such a page is for")
add_argument("--topic", help="add-type: the directory for such pages")
add_argument("--file", help="edit, edit-prompt: read the new text from this file, or - for stdin")
add_argument(
    "--expect", metavar="HASH", help="refuse if the text changed since `show --json` gave this"
)


def edit_text(
    args: Arguments, old_text: str, old_hash: str, write: Callable[[str, str], SchemaEditResult]
) -> SchemaEditResult:
    """Get new text from --file, stdin or an editor, and call `write(text, expected_hash)`."""
    if args.file or not sys.stdin.isatty():
        return write(stdin.read_text(args.file), args.expect)
    return editor.edit_text(old_text, lambda text: write(text, old_hash))


def show_text(args: Arguments, wiki: Wiki) -> int:
    if args.name:
        text = wiki.prompt(args.name)
        return print_result(args.json, {"text": text, "hash": hash_prompt(text)}, [text])
    current = wiki.schema()
    if not current.path:
        print_warning(
            "this vault has no SCHEMA.md; this is the default, which lint does not enforce"
        )
    return print_result(args.json, current, current.text.rstrip().splitlines())


@parser.define_main
def main(args: Arguments) -> int:
    for option in {*ACTION_OPTIONS["edit"], *ACTION_OPTIONS["add-type"]} - {
        *ACTION_OPTIONS[args.action]
    }:
        if getattr(args, option):
            parser.error(f"`awiki schema {args.action}` takes no --{option}")
    if args.action != "show" and bool(args.name) == (args.action == "edit"):
        parser.error(f"`awiki schema {args.action}` takes {'no' if args.name else 'a'} NAME")
    wiki = Wiki(args.vault).each()[0]
    if args.action == "show":
        return show_text(args, wiki)
    if args.action == "add-type":
        options = {"about": args.about or "", "topic": args.topic or ""}
        result = wiki.add_type(args.name, args.sections or [], **options)
    elif args.action == "edit":
        current = wiki.schema()
        result = edit_text(args, current.text, current.hash, wiki.write_schema)
    else:
        old_text = wiki.prompt(args.name)
        result = edit_text(
            args, f"{old_text}\n", hash_prompt(old_text), partial(wiki.write_prompt, args.name)
        )
    line = (
        f"{result.action} {result.path}{report_write(result.id, result.redacted, result.warnings)}"
    )
    return print_result(args.json, result, [line])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
