"""Check the vault, this machine and each agent's set-up, and say how to fix each problem.

Exits with 1 if there is an error.
"""

import sys
from collections.abc import Iterator

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import ask_confirmation, print_result, print_warning, report_write
from awiki.cli.vault_reports import report_each_vault
from awiki.core.errors import AwikiError, UsageError
from awiki.maintenance.doctor import reconcile, runner
from awiki.maintenance.doctor.result import ERROR

parser = Parser("doctor", __doc__, "awiki doctor --fix")
mode = parser.add_mutually_exclusive_group()
mode.add_argument("--fix", action="store_true", help="apply the safe fixes; no page is changed")
mode.add_argument(
    "--reconcile-raw", action="store_true", help="instead, copy edited pages back to their sources"
)
parser.add_argument("--yes", action="store_true", help="with --reconcile-raw, do not ask first")
parser.add_argument("--dry-run", action="store_true", help="only show what would be changed")


def format_checks(checks: list[runner.CheckReport], dry_run: bool) -> Iterator[str]:
    for check in checks:
        yield f"{check.status:<9}{check.name}: {check.message}"
        if check.remedy:
            fix_note = " (would be fixed)" if dry_run else " (or `awiki doctor --fix`)"
            yield f"{'':<9}-> {check.remedy}{fix_note * check.fixable}"


def warn_skipped_pages(skipped: dict[str, str]) -> None:
    for page, reason in skipped.items():
        print_warning(f"skipped {page}: {reason}")


def run_reconciliation(args: Arguments) -> int:
    vault = Wiki(args.vault).vault
    result = preview = reconcile.preview_reconciliation(vault)
    warn_skipped_pages(preview.skipped)
    if preview.copied and not args.dry_run:
        if not args.yes:
            for page, raw_path in preview.copied.items():
                print_warning(f"{page} would replace the text of {raw_path}")
            if not ask_confirmation("Continue?"):
                raise AwikiError("nothing was copied; to skip the confirmation, add --yes")
        result = reconcile.reconcile_pages(vault, preview.copied)
        warn_skipped_pages(result.skipped)
        result.skipped |= preview.skipped
    verb, id_suffix = "would copy" if args.dry_run else "copied", report_write(result.id)
    lines = [f"{verb} {page} to {raw_path}{id_suffix}" for page, raw_path in result.copied.items()]
    return print_result(args.json, result, lines or ["There is no edited page to copy back."])


@parser.define_main
def main(args: Arguments) -> int:
    if args.reconcile_raw:
        return run_reconciliation(args)
    if args.yes:
        raise UsageError("--yes requires --reconcile-raw")
    fix = args.fix and not args.dry_run

    def build_outcome(checks: list[runner.CheckReport]) -> tuple[object, Iterator[str], int]:
        has_error = any(check.status == ERROR for check in checks)
        return {"checks": checks}, format_checks(checks, args.dry_run), int(has_error)

    def check_vault(wiki: Wiki) -> tuple[object, Iterator[str], int]:
        checks = runner.run_checks(wiki.root, fix=fix) if wiki.root else wiki.doctor(fix=fix)
        return build_outcome(checks)

    try:
        wikis = Wiki(args.vault).each()
    except AwikiError:
        # The machine and the agents can be checked without a vault or valid settings.
        result, lines, exit_status = build_outcome(runner.run_checks(args.vault, fix=fix))
        return print_result(args.json, result, lines) or exit_status
    return report_each_vault(wikis, args.json, check_vault)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
