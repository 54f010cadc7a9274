"""The ranking options that `search` and `recall` share."""

from awiki.cli.command import Parser
from awiki.search.filters import SCOPES
from awiki.vault.settings import SETTINGS


def add_ranking_options(parser: Parser) -> None:
    """Add `--mode` and `--scope` to `parser`."""
    modes = SETTINGS["search.mode"].choices
    parser.add_argument("--mode", choices=modes, help="override search.mode for this query")
    parser.add_argument(
        "--scope",
        choices=list(SCOPES),
        default="all",
        help="what to search (default: all, which excludes communications)",
    )
