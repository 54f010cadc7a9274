"""Writes docs/commands.md, the reference of every command and option.

Run it with the test environment's Python: .venv/bin/python tools/reference.py

It formats the options itself, because argparse's help layout differs between Python versions.
"""

import argparse
import textwrap
from collections.abc import Iterator
from pathlib import Path

from awiki.cli import dispatch
from awiki.core import app_directories

REFERENCE_PATH = "docs/commands.md"
_LINE_WIDTH = 96
_HELP_COLUMN = 28
_INTRODUCTION = """\
# Commands

`tools/reference.py` generates this page from each command's `--help`.

`aw` is short for `awiki`. Every command takes `--vault NAME|PATH`, before or after its name.
Exit status 0 is success, 1 a failure and 2 wrong usage.
"""


def render_reference() -> str:
    """Return the Markdown reference for the current command parsers."""
    parsers = {name: dispatch.load_command(name).parser for name in app_directories.list_commands()}
    contents = [f"- [{name}](#{name}): {parser.summary}" for name, parser in parsers.items()]
    sections = [f"## {name}\n\n{_format_section(parser)}" for name, parser in parsers.items()]
    return "\n".join([_INTRODUCTION, *contents, "", *sections])


def walk_parsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """Yield `parser` and, recursively, each of its subparsers once."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in dict.fromkeys(action.choices.values()):
                yield from walk_parsers(child)


def _format_section(parser: argparse.ArgumentParser) -> str:
    usage = "\n\n".join(_format_usage(subparser) for subparser in walk_parsers(parser))
    example = textwrap.dedent((parser.epilog or "").partition("\n")[2])
    return (
        f"```text\n{(parser.description or '').strip()}\n\n{usage}\n```\n\n```sh\n{example}\n```\n"
    )


def _format_usage(parser: argparse.ArgumentParser) -> str:
    actions = [
        action
        for action in parser._actions
        if action.help != argparse.SUPPRESS and not {"--help", "--vault"} & {*action.option_strings}
    ]
    positional = [action for action in actions if not action.option_strings]
    options = [action for action in actions if action.option_strings]
    usage_tokens = [
        *(_format_metavar(action) for action in positional),
        *(_format_label(action) for action in options if action.required),
        *(["[options]"] if options else []),
    ]
    lines = [" ".join(["usage:", parser.prog, *usage_tokens])]
    for action in (*positional, *options):
        label = f"  {_format_label(action)}  ".ljust(_HELP_COLUMN)
        text = label + (action.help or "") % vars(action)
        lines += textwrap.wrap(
            text, _LINE_WIDTH, subsequent_indent=" " * _HELP_COLUMN, break_on_hyphens=False
        )
    return "\n".join(lines)


def _format_label(action: argparse.Action) -> str:
    return f"{', '.join(action.option_strings)} {_format_metavar(action)}".strip()


def _format_metavar(action: argparse.Action) -> str:
    if action.nargs == 0:
        return ""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    name = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    return {"?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(str(action.nargs), name)


if __name__ == "__main__":
    Path(__file__).resolve().parent.parent.joinpath(REFERENCE_PATH).write_text(
        render_reference(), encoding="utf-8"
    )
    print(f"Wrote {REFERENCE_PATH}")
