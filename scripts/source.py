"""Watch directories of code, and keep the pages about them up to date.

`scan` marks the pages that cite a changed file as stale, and queues the pages left to write.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.subscription_command import ActionOutput, SubscriptionCommand
from awiki.curation import code_watch
from awiki.sources.subscriptions import registry
from awiki.vault import job_queue

MAX_STALE_LINES = 20

parser = Parser("source", __doc__, "awiki source add ~/code/ledger\nawiki source scan")
parser.add_argument("action", choices=("add", "list", "remove", "scan"))
parser.add_argument("folder", nargs="?", help="a directory's path, or the id of a watched one")
parser.add_argument("--id", help="add: the name that pages cite it by (default: the directory's)")
parser.add_argument("--full", action="store_true", help="scan: have all of its pages rewritten")


def format_directory(directory: code_watch.WatchedDirectory) -> str:
    return (
        f"{directory.id} {directory.path} (files: {directory.files}, "
        f"pages: {len(directory.pages)}, stale: {len(directory.stale)}, "
        f"folders without a page: {len(directory.uncovered)})"
    )


def format_scan(result: registry.UpdateResult) -> list[str]:
    summary = f"{result.id}: files changed: {len(result.changed)}, jobs queued: {result.queued}"
    return [summary, *(f"stale {path}" for path in result.pages[:MAX_STALE_LINES])]


def format_scan_footer(wiki: Wiki, results: list[registry.UpdateResult]) -> list[str]:
    if any(result.queued for result in results):
        return ["`awiki worker run` does them now."]
    if not job_queue.has_model_backend(wiki.vault):
        return ["No model is set up, so `awiki curate` lists the pages to write."]
    return []


def add_directory(wiki: Wiki, args: Arguments) -> ActionOutput:
    directory = wiki.watch(args.folder, args.id)
    hint = "`awiki source scan` finds the pages to write or update."
    return directory, [f"Watching {format_directory(directory)}", hint]


def remove_directory(wiki: Wiki, args: Arguments) -> ActionOutput:
    directory = wiki.unwatch(args.folder)
    return directory, [f"No longer watching {directory.path}. Its pages stay."]


def list_directories(wiki: Wiki) -> list[code_watch.WatchedDirectory]:
    return wiki.watched()


def scan_directories(wiki: Wiki, args: Arguments) -> list[registry.UpdateResult]:
    directory_id = args.folder and code_watch.resolve_directory_id(wiki.vault, args.folder)
    return wiki.update_followed(registry.DIRECTORY_KIND, directory_id, full=args.full)


COMMAND = SubscriptionCommand(
    name="source",
    target_argument="folder",
    target_noun="directory",
    actions_by_option={"id": ("add",), "full": ("scan",)},
    list_key="sources",
    empty_message="No folder is watched; add one with `awiki source add PATH`.",
    add_item=add_directory,
    remove_item=remove_directory,
    list_items=list_directories,
    update_items=scan_directories,
    format_item=format_directory,
    format_update=format_scan,
    format_update_footer=format_scan_footer,
)
main = parser.define_main(COMMAND.run_action)

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
