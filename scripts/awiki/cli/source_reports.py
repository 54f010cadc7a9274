"""The output of `ingest` and `reingest`."""

import sys

from awiki.cli.output import print_result, print_warning, replace_control_characters, report_write
from awiki.sources.outcome import FAILED, BatchResult

_DRY_RUN_ACTIONS = {"created": "would create", "updated": "would update"}
_MAX_SKIPPED_NAMES = 5


def show_progress(read_count: int, total: int) -> None:
    """If stderr is a terminal, print a counter that the next output overwrites."""
    if total > 1 and sys.stderr.isatty():
        end = "\n" if read_count + 1 == total else "\r"
        print(f"\x1b[Kreading {read_count + 1} of {total}", end=end, file=sys.stderr)


def report_batch(batch: BatchResult, as_json: bool, dry_run: bool) -> int:
    """Print one line per result in `batch`. Returns the exit status: 1 if any source failed."""
    lines = []
    for warning in batch.warnings:
        print_warning(warning)
    for result in batch.results:
        redacted = f"secrets were redacted: {', '.join(result.redacted)}" if result.redacted else ""
        for message in filter(None, (redacted, *result.warnings, result.error)):
            print_warning(f"{result.source}: {message}")
        if result.action != FAILED:
            action = (
                _DRY_RUN_ACTIONS.get(result.action, result.action) if dry_run else result.action
            )
            lines.append(f"{action} {result.path} from {result.source}{report_write(result.id)}")
        elif result.diff and not as_json:
            print(replace_control_characters(result.diff), flush=True)
    if batch.skipped:
        names = ", ".join(batch.skipped[:_MAX_SKIPPED_NAMES])
        names += ", ..." if len(batch.skipped) > _MAX_SKIPPED_NAMES else ""
        print_warning(
            f"skipped {len(batch.skipped)} (empty, a symlink or of no supported type): {names}"
        )
    print_result(as_json, batch, lines if batch.results else ["no page was made from a source"])
    return int(any(result.action == FAILED for result in batch.results))
