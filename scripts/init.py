"""Create a vault, or adopt a directory of notes without changing any of them."""

import shlex
import sys

from awiki.api import client
from awiki.cli.command import Arguments, Parser, parse_comma_list
from awiki.cli.output import print_result
from awiki.maintenance.setup.vault_init import init_vault
from awiki.pages.page_schema import TEMPLATE_TYPES
from awiki.vault import registration

parser = Parser("init", __doc__, "awiki init ~/wiki --topics projects,decisions,research")
parser.add_argument("path", nargs="?", metavar="PATH", help="the vault's directory")
parser.add_argument("--topics", type=parse_comma_list, default=[], help="its topics, such as a,b")
parser.add_argument("--name", default="", help="add it to the vaults that are searched, as NAME")
parser.add_argument("--template", choices=list(TEMPLATE_TYPES), help="its page types (generic)")
remote_group = parser.add_mutually_exclusive_group()
remote_group.add_argument(
    "--remote", metavar="URL", help="add a served vault instead; local ones stay"
)
remote_group.add_argument(
    "--clear", action="store_true", help="remove the remote vaults and their tokens"
)
parser.add_argument("--token", default="", help="the token for --remote")


@parser.define_main
def main(args: Arguments) -> int:
    if args.clear:
        removed = registration.remove_remote_vaults()
        lines = [f"removed {name}" for name in removed] or ["There is no remote vault."]
        return print_result(args.json, {"removed": removed}, lines)
    if args.remote:
        if not registration.is_url(args.remote):
            parser.error("--remote takes a URL that starts with https:// or http://")
        name = args.name or "remote"
        registration.add_remote_vault(name, args.remote, args.token, client.verify_token)
        return print_result(
            args.json, {"name": name, "url": args.remote}, [f"added {name}: {args.remote}"]
        )
    result = init_vault(args.path or args.vault, args.topics, args.name, args.template or "")
    lines = [f"{result.action} {result.path}"]
    if result.action == "adopted":
        lines += [
            "Search covers all of it. awiki writes under awiki/, and the hooks offer only that.",
            'To offer more: awiki config set context.folders "Projects,Work" (or "." for all)',
        ]
    if result.default != result.path and not args.name:
        lines += [
            f"The default vault is still {result.default}.",
            f"To change that: awiki config set vault_path {shlex.quote(result.path)}",
            f"To search both: awiki vault add NAME {shlex.quote(result.path)}",
        ]
    return print_result(args.json, result, lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
