"""The shared implementation of `follow`, `refs` and `source`: add, list, remove and update."""

from collections.abc import Callable
from dataclasses import dataclass

from awiki.api.wiki import Wiki
from awiki.cli.command import Arguments
from awiki.cli.output import print_result, print_warning
from awiki.core.errors import UsageError
from awiki.core.record import Record
from awiki.sources.subscriptions.registry import UpdateResult

# The record to print with --json, and the lines to print without it.
type ActionOutput = tuple[Record, list[str]]


@dataclass(frozen=True, kw_only=True)
class SubscriptionCommand[Item: Record]:
    """The parts of a command that are specific to one kind of subscription.

    The command's parser must define the positional arguments `action` and `target_argument`. Any
    action other than `add`, `list` and `remove` is the update action.
    """

    name: str
    target_argument: str
    # Names the target in usage errors.
    target_noun: str
    # Maps each option, without its dashes, to the actions that accept it.
    actions_by_option: dict[str, tuple[str, ...]]
    # The key of the items in the JSON output of `list`.
    list_key: str
    # Printed by `list` and the update action if there are no subscriptions.
    empty_message: str
    add_item: Callable[[Wiki, Arguments], ActionOutput]
    remove_item: Callable[[Wiki, Arguments], ActionOutput]
    list_items: Callable[[Wiki], list[Item]]
    update_items: Callable[[Wiki, Arguments], list[UpdateResult]]
    format_item: Callable[[Item], str]
    format_update: Callable[[UpdateResult], list[str]]
    # Returns the lines to print after a non-empty list of update results.
    format_update_footer: Callable[[Wiki, list[UpdateResult]], list[str]] | None = None

    def run_action(self, args: Arguments) -> int:
        """Run `args.action`, print its result, and return the exit status."""
        self._validate_arguments(args)
        wiki = Wiki(args.vault)
        match args.action:
            case "add":
                return print_result(args.json, *self.add_item(wiki, args))
            case "remove":
                return print_result(args.json, *self.remove_item(wiki, args))
            case "list":
                items = self.list_items(wiki)
                lines = list(map(self.format_item, items)) or [self.empty_message]
                return print_result(args.json, {self.list_key: items}, lines)
            case _:
                return self._run_update(wiki, args)

    def _validate_arguments(self, args: Arguments) -> None:
        command, target = f"`awiki {self.name} {args.action}`", getattr(args, self.target_argument)
        if args.action in ("add", "remove") and not target:
            raise UsageError(f"{command} takes a {self.target_noun}")
        if args.action == "list" and target:
            raise UsageError(f"{command} takes no {self.target_noun}")
        for option, actions in self.actions_by_option.items():
            if getattr(args, option) and args.action not in actions:
                allowed = " or ".join(f"`{action}`" for action in actions)
                raise UsageError(f"--{option} is valid only with {allowed}, not `{args.action}`")

    def _run_update(self, wiki: Wiki, args: Arguments) -> int:
        results = self.update_items(wiki, args)
        lines = [] if results else [self.empty_message]
        for result in results:
            for error in result.error.splitlines():
                print_warning(f"{result.id}: {error}")
            # A mirror with merge conflicts has both errors and written pages.
            if result.pages or not result.error:
                lines += self.format_update(result)
        if results and self.format_update_footer:
            lines += self.format_update_footer(wiki, results)
        print_result(args.json, {"results": results}, lines)
        return int(any(result.error for result in results))
