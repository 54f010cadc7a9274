"""The `--project` and `--global` options of the commands that write pages."""

import argparse


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Add both options to `parser`. `args.project` is "" with `--global`, and None by default."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--project", help="the project (default for a new page: the working directory's repository)"
    )
    group.add_argument(
        "--global",
        dest="project",
        action="store_const",
        const="",
        help="no project, for knowledge that applies everywhere",
    )
