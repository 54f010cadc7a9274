"""List, add, remove and trust vaults. Removing one never deletes notes."""

import argparse
import sys

from awiki.api import client
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result
from awiki.vault import registration

USAGE = {"list": "", "add": "NAME PATH|URL", "remove": "NAME", "default": "NAME", "trust": "DIR"}
FLAG_HELP = {
    "auto_context": "let the hooks offer its pages (on)",
    "send_prompts": "send a remote vault your prompts, for the hook (off)",
    "send_conversations": "file your conversations in a remote vault (off)",
}

parser = Parser(
    "vault",
    __doc__,
    "awiki vault add work ~/work-wiki\n"
    "awiki vault add team https://wiki.example.com --token TOKEN --send-prompts",
)
parser.add_argument("action", nargs="?", choices=list(USAGE), default="list")
parser.add_argument(
    "operands",
    nargs="*",
    metavar="ARGUMENT",
    help="; ".join(f"{action} {usage}" for action, usage in USAGE.items() if usage),
)
parser.add_argument("--token", default="", help="a remote vault's token")
for flag, help_text in FLAG_HELP.items():
    parser.add_argument(
        "--" + flag.replace("_", "-"),
        action=argparse.BooleanOptionalAction,
        help=f"add: {help_text}",
    )


@parser.define_main
def main(args: Arguments) -> int:
    if len(args.operands) != len(USAGE[args.action].split()):
        parser.error(f"use `vault {args.action} {USAGE[args.action]}`")
    if args.action == "trust":
        vault_configs = registration.trust_repository(*args.operands)
        locations = {config.name: config.url or config.path for config in vault_configs}
        lines = [f"{name}  {location}" for name, location in locations.items()]
        return print_result(
            args.json, {"trusted": locations}, ["Trusted until it changes.", *lines]
        )
    if args.action == "add":
        flags = {name: value for name in FLAG_HELP if (value := getattr(args, name)) is not None}
        name, location = args.operands
        if registration.is_url(location):
            registration.add_remote_vault(name, location, args.token, client.verify_token, **flags)
        else:
            registration.add_local_vault(name, location, **flags)
    elif args.action == "remove":
        registration.remove_vault(*args.operands)
    elif args.action == "default":
        registration.set_default_vault(*args.operands)
    vaults = registration.list_vaults()
    lines = []
    for vault in vaults:
        labels = ["default"] * vault.default + ["no hooks"] * (not vault.auto_context)
        labels += ["is sent prompts"] * vault.send_prompts
        labels += ["is sent conversations"] * vault.send_conversations
        lines.append(f"{vault.name}  {vault.place}" + "".join(f"  ({label})" for label in labels))
    return print_result(args.json, {"vaults": vaults}, lines or ["There are no vaults."])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
