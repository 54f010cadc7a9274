"""Mirror a repository's documents, or a web page, for `search --scope sources`.

`update` merges what changed with your edits. `remove` keeps the notes that you edited.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.subscription_command import ActionOutput, SubscriptionCommand
from awiki.sources.subscriptions import references, registry

parser = Parser(
    "refs",
    __doc__,
    "awiki refs add https://github.com/astral-sh/ruff --subpath docs\nawiki refs update",
)
parser.add_argument("action", choices=("add", "list", "update", "remove"))
parser.add_argument("ref", nargs="?", help="a URL or a repository's path, or a mirror's id")
parser.add_argument("--subpath", metavar="DIR", default="", help="add: only this directory")
parser.add_argument("--id", help="add: the mirror's name (default: the end of the URL)")
parser.add_argument("--force", action="store_true", help="add, update: the source wins conflicts")


def format_reference(reference: references.Reference) -> str:
    source = f"{reference.url} {reference.subpath}".rstrip()
    details = f"{reference.type}, files: {reference.files}, changed: {reference.updated or 'never'}"
    return f"{reference.id} {source} -> {reference.folder} ({details})"


def format_update(result: registry.UpdateResult) -> list[str]:
    return [f"{result.id}: notes added, changed or removed: {len(result.pages)}"]


def add_reference(wiki: Wiki, args: Arguments) -> ActionOutput:
    reference = wiki.add_ref(args.ref, subpath=args.subpath, id=args.id, force=args.force)
    return reference, [f"Mirrored {format_reference(reference)}"]


def remove_reference(wiki: Wiki, args: Arguments) -> ActionOutput:
    result = wiki.remove_ref(args.ref)
    kept_lines = [f"kept {path}, which was edited or moved" for path in result.kept]
    return result, [f"Removed {result.id} (notes: {len(result.removed)})", *kept_lines]


def list_references(wiki: Wiki) -> list[references.Reference]:
    return wiki.refs()


def update_references(wiki: Wiki, args: Arguments) -> list[registry.UpdateResult]:
    return wiki.update_followed(registry.REFERENCE_KIND, args.ref, force=args.force)


COMMAND = SubscriptionCommand(
    name="refs",
    target_argument="ref",
    target_noun="reference",
    actions_by_option={"id": ("add",), "subpath": ("add",), "force": ("add", "update")},
    list_key="refs",
    empty_message="Nothing is mirrored; start with `awiki refs add URL`.",
    add_item=add_reference,
    remove_item=remove_reference,
    list_items=list_references,
    update_items=update_references,
    format_item=format_reference,
    format_update=format_update,
)
main = parser.define_main(COMMAND.run_action)

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
