"""The options and output that the push and pull commands share."""

from collections.abc import Callable, Iterator

from awiki.api.wiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, print_warning, report_write
from awiki.cli.text_format import format_count, format_truncated_list
from awiki.core.errors import UsageError
from awiki.git import leak_scan, merge, stores
from awiki.git.pull import PullResult
from awiki.git.push import TRACES, PushResult
from awiki.git.remotes import RemoteStatus

_CONFLICT_DESCRIPTIONS = {
    merge.MARKERS: "both texts are in the file, between <<<<<<< and >>>>>>>",
    merge.COPY: "the remote's version is in {copy}",
    merge.KEPT: "one side changed or moved it, and the other deleted or moved it; it stays",
}


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", nargs="?", default="", help="the remote; needed only the first time")
    add(
        "--store", choices=stores.STORE_NAMES, default="", help="only this store; with a URL, pages"
    )
    add("--status", action="store_true", help="say what would be carried, and change nothing")


def print_results[Result: (PullResult, PushResult, RemoteStatus)](
    as_json: bool, results: list[Result], format_result: Callable[[Result], Iterator[str]]
) -> int:
    """Print `results` as JSON or with `format_result`, and return 1 if any has a problem."""
    lines = (line for result in results for line in format_result(result))
    print_result(as_json, {"stores": results}, lines)
    for result in results:
        if result.problem:
            print_warning(f"{result.store}: {result.problem}")
    return int(any(result.problem for result in results))


def print_status(args: Arguments) -> int:
    """Handle `--status`, and return the exit status."""
    if args.url:
        raise UsageError("--status takes no URL; it checks the remotes that are already set")
    return print_results(args.json, Wiki(args.vault).remote_status(args.store), _format_status)


def _format_status(status: RemoteStatus) -> Iterator[str]:
    if not status.problem:
        commits = f"{format_count(status.ahead, 'commit')} to push, {status.behind} to pull"
        edits = f"{format_count(len(status.uncommitted), 'file')} not committed"
        yield f"{status.store}: {commits}, {edits} ({status.remote})"
        yield from format_truncated_list(status.uncommitted)


def format_push_result(result: PushResult) -> Iterator[str]:
    if result.held:
        yield f"{result.store}: refused"
        yield from format_truncated_list(map(_format_blocked_file, result.held))
    elif result.sent:
        amount = format_count(result.sent, "trace" if result.store == TRACES else "commit")
        yield f"{result.store}: sent {amount} to {result.remote}"
    elif not result.problem:
        yield f"{result.store}: nothing to send"


def _format_blocked_file(file: leak_scan.BlockedFile) -> str:
    reason = file.kind
    if file.code == leak_scan.PRIVATE:
        reason = "now private" if file.kind == stores.PRIVATE else f"belongs to the {file.kind}"
    suffix = ", in a commit that is not sent yet" if file.committed else ""
    return f"{file.code}  {file.path}:{file.line}  {reason}{suffix}"


def format_pull_result(result: PullResult) -> Iterator[str]:
    if result.changed:
        amount = format_count(len(result.changed), "file")
        yield f"{result.store}: {amount} changed{report_write(result.id)}"
        yield from format_truncated_list(result.changed)
    elif not result.problem:
        yield f"{result.store}: up to date"
    for conflict in result.conflicts:
        description = _CONFLICT_DESCRIPTIONS[conflict.kept].format(copy=conflict.copy)
        yield f"CONFLICT  {conflict.path}  {description}"
