"""Make, list or revoke the tokens that `awiki serve` accepts.

Readers read, writers also write, and admins also run doctor and purge.
"""

import sys

from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, print_warning
from awiki.server import tokens

parser = Parser("token", __doc__, "awiki token add laptop --role writer\nawiki token revoke laptop")
parser.add_argument("action", choices=["add", "list", "revoke"])
parser.add_argument(
    "name", nargs="?", metavar="NAME", help="who or what holds it; the log shows it"
)
parser.add_argument("--role", choices=tokens.ROLES, default="reader", help="for add (reader)")
parser.add_argument("--topics", metavar="A,B", help="for add: no other page exists for the token")


@parser.define_main
def main(args: Arguments) -> int:
    if args.vault:
        parser.error("a token opens every vault that you serve, so it takes no --vault")
    if args.topics is not None and args.action != "add":
        parser.error("--topics is for add; to change a token's topics, revoke it and add it again")
    if args.action == "list":
        token_list = tokens.list_tokens()
        lines = [
            f"{token.name}  {token.role}  {token.created}  {','.join(token.topics)}".rstrip()
            for token in token_list
        ]
        return print_result(args.json, {"tokens": token_list}, lines or ["There is no token."])
    if not args.name:
        parser.error(f"{args.action} needs the token's NAME")
    if args.action == "revoke":
        tokens.revoke_token(args.name)
        return print_result(args.json, {"revoked": args.name}, [f"revoked {args.name}"])
    topics = [] if args.topics is None else tokens.parse_topics(args.topics)
    secret = tokens.create_token(args.name, args.role, topics)
    if not args.json:
        print_warning(f"this is the only time that the {args.role} token {args.name} is shown")
    result = {"name": args.name, "role": args.role, "token": secret}
    return print_result(args.json, result | ({"topics": topics} if topics else {}), [secret])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
