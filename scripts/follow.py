"""Keep the threads of accounts on X, for `search --scope communications`.

`update` fetches new posts, with the token in X_BEARER_TOKEN. `remove` keeps the threads.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.subscription_command import ActionOutput, SubscriptionCommand
from awiki.sources.subscriptions import accounts, registry

parser = Parser("follow", __doc__, "awiki follow add @XDevelopers\nawiki follow update")
parser.add_argument("action", choices=("add", "list", "remove", "update"))
parser.add_argument("handle", nargs="?", help="an account's name, with or without the @")
parser.add_argument("--full", action="store_true", help="update: read the whole timeline again")


def format_account(account: accounts.Account) -> str:
    return f"{account.handle} -> {account.folder} (threads: {account.threads})"


def format_update(result: registry.UpdateResult) -> list[str]:
    return [f"{result.id}: new posts: {len(result.changed)}, in threads: {len(result.pages)}"]


def add_account(wiki: Wiki, args: Arguments) -> ActionOutput:
    account = wiki.follow(args.handle)
    hint = "`awiki follow update` fetches its posts, with the token in X_BEARER_TOKEN."
    return account, [f"Following {format_account(account)}", hint]


def remove_account(wiki: Wiki, args: Arguments) -> ActionOutput:
    account = wiki.unfollow(args.handle)
    return account, [f"No longer following {account.handle}. Its threads stay."]


def list_accounts(wiki: Wiki) -> list[accounts.Account]:
    return wiki.following()


def update_accounts(wiki: Wiki, args: Arguments) -> list[registry.UpdateResult]:
    handle = args.handle and accounts.normalize_handle(args.handle)
    return wiki.update_followed(registry.ACCOUNT_KIND, handle, full=args.full)


COMMAND = SubscriptionCommand(
    name="follow",
    target_argument="handle",
    target_noun="handle",
    actions_by_option={"full": ("update",)},
    list_key="accounts",
    empty_message="No account is followed; add one with `awiki follow add HANDLE`.",
    add_item=add_account,
    remove_item=remove_account,
    list_items=list_accounts,
    update_items=update_accounts,
    format_item=format_account,
    format_update=format_update,
)
main = parser.define_main(COMMAND.run_action)

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
