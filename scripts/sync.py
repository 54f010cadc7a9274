"""File finished conversations from every agent on this machine, and bundles from incoming/."""

import argparse
import sys

from awiki import Wiki
from awiki.cli import stdin
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, print_warning
from awiki.conversations import background_sync
from awiki.conversations.reports import SyncReport
from awiki.core import dates, platform
from awiki.vault import job_queue, loader

_MAX_LISTED = 20
_HOOK_TIMEOUT_SECONDS = 3
_SYNC_OPTIONS = ("source", "since", "include_live", "dry_run", "conversation")

parser = Parser("sync", __doc__, "awiki sync\nawiki sync --source codex --since 2026-12-01")
add = parser.add_argument
add(
    "--source",
    help="claude, codex, pi, opencode, gemini, hermes, cursor, qwen, copilot or drop-zone",
)
add("--since", metavar="DATE", help="only those with a turn since this date, or in the last 7d")
add("--include-live", action="store_true", help="also those touched in the last hour")
add("--conversation", metavar="PATH_OR_ID", help="only this one of --source, even if it is live")
add("--dry-run", action="store_true", help="say what would be filed, and write nothing")
add("--detach", action="store_true", help="run in the background, and print nothing")
add("--hook", metavar="AGENT", help="file the conversation that this host's hook names on stdin")
add("--background", action="store_true", help=argparse.SUPPRESS)


def _format_lines(result: SyncReport, args: Arguments) -> list[str]:
    verb = "to file" if args.dry_run else "filed"
    counts = f"{len(result.filed)} {verb}, {result.unchanged} unchanged"
    if result.excluded:
        counts += f", {result.excluded} excluded"
    if result.waiting:
        counts += f", {result.waiting} still live (--include-live files them now)"
    if args.background:
        # sync.log gets no paths, because they contain titles and a purge does not clear it.
        return [f"{dates.format_local(dates.ISO_SECONDS)} {counts}"]
    prefix = "would be " if args.dry_run else ""
    lines = [f"{prefix}{item.action} {item.path}" for item in result.filed[:_MAX_LISTED]]
    if len(result.filed) > _MAX_LISTED:
        lines.append(f"and {len(result.filed) - _MAX_LISTED} more")
    return [*lines, counts]


@parser.define_main
def _run_command(args: Arguments) -> int:
    if args.hook:
        args.source, args.conversation = background_sync.parse_hook_payload(
            args.hook, stdin.read_bytes()
        )
        if not args.conversation:
            return 0
    wiki, options = Wiki(args.vault), {name: getattr(args, name) for name in _SYNC_OPTIONS}
    if args.detach:
        flags = {"--" + name.replace("_", "-"): value for name, value in options.items() if value}
        arguments = [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]
        default, *others = loader.select_vaults(args.vault)
        for entry in (default, *(entry for entry in others if entry.url)):
            background_sync.start_background_sync(entry, arguments)
        return 0
    result = wiki.sync(**options, background=args.background)
    for problem in result.problems[:_MAX_LISTED]:
        print_warning(f"{problem.place}: {problem.message}")
    if len(result.problems) > _MAX_LISTED:
        print_warning(f"and {len(result.problems) - _MAX_LISTED} more problems, which --json lists")
    print_result(args.json, result, _format_lines(result, args))
    if args.background and wiki.root and not args.conversation and not args.dry_run:
        sys.stdout.flush()
        if job_queue.has_model_backend(wiki.vault) or wiki.vault.get_setting("followed"):
            # Deferred because the `--detach` hook loads this script.
            from awiki.maintenance import worker

            worker.run_worker(wiki.vault)
    return 0


def main(argv: list[str]) -> int:
    """Run the command. With --detach it always exits 0, since a failing hook can block the host."""
    if "--detach" not in argv:
        return _run_command(argv)
    try:
        platform.set_timeout_alarm(_HOOK_TIMEOUT_SECONDS)
        try:
            _run_command(argv)
        finally:
            platform.set_timeout_alarm(0)
    except (Exception, SystemExit) as error:
        from awiki.core import error_log

        error_log.log_error(error)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
