"""The output of `import`, and the installer's line about what it could import."""

import sys
from collections import Counter

from awiki.cli.output import print_result, print_warning, report_write
from awiki.core.errors import AwikiError, describe_error
from awiki.importers.report import CONVERSATION, ImportReport

_TERMINAL_INTERVAL_RECORDS = 25
_LOG_INTERVAL_RECORDS = 500
_MAX_LISTED_PAGES = 50
_MAX_LISTED_CONVERSATIONS = 10
_MAX_LISTED_PROBLEMS = 50
_DRY_RUN_ACTIONS = {"created": "would create", "updated": "would update"}
_COUNT_LABELS = {"deleted": "deleted earlier"}
_DRY_RUN_COUNT_LABELS = {**_COUNT_LABELS, "created": "to create", "updated": "to update"}


def show_progress(title: str, record_count: int) -> None:
    """Print a counter on stderr: overwritten in a terminal, and otherwise as occasional lines."""
    if record_count % _TERMINAL_INTERVAL_RECORDS == 0 and sys.stderr.isatty():
        print(f"\x1b[K{title}: {record_count} records", end="\r", file=sys.stderr)
    elif record_count % _LOG_INTERVAL_RECORDS == 0:
        print(f"{title}: {record_count} records", file=sys.stderr)


def _list_results(report: ImportReport, dry_run: bool) -> list[str]:
    lines = []
    for noun, limit in (("pages", _MAX_LISTED_PAGES), ("conversations", _MAX_LISTED_CONVERSATIONS)):
        items = [i for i in report.results if (i.kind == CONVERSATION) == (noun == "conversations")]
        lines += [
            f"{_DRY_RUN_ACTIONS[item.action] if dry_run else item.action} {item.kind} {item.path}"
            for item in items[:limit]
        ]
        if len(items) > limit:
            lines.append(f"and {len(items) - limit} more {noun}; --json lists all")
    return lines


def report_import(report: ImportReport, as_json: bool, dry_run: bool) -> int:
    """Print `report`. Returns the exit status: 1 if any record could not be imported."""
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)
    problems = sorted(report.problems, key=lambda problem: problem.is_warning)
    for problem in problems[:_MAX_LISTED_PROBLEMS]:
        print_warning(f"{problem.source}: {problem.message}")
    if len(problems) > _MAX_LISTED_PROBLEMS:
        print_warning(f"and {len(problems) - _MAX_LISTED_PROBLEMS} more; --json lists all")
    report_write("", report.redacted)
    lines = _list_results(report, dry_run)
    labels = _DRY_RUN_COUNT_LABELS if dry_run else _COUNT_LABELS
    for store in report.stores:
        counts = ", ".join(f"{n} {labels.get(name, name)}" for name, n in store.counts.items())
        lines.append(f"{store.title} in {store.source}: {counts or 'empty'}")
    if not report.stores:
        lines.append(
            "Found no memory of Claude Code, Codex or claude-mem on this machine. "
            "To import an export or a bundle, pass its path."
        )
    if report.id:
        lines.append(f"`awiki undo {report.id}` reverts this import.")
    print_result(as_json, report, lines)
    return int(any(not problem.is_warning for problem in problems))


def describe_machine_stores(command: str) -> str:
    """Return a line that names the stores on this machine, or "". `command` runs awiki."""
    # Deferred, because the installer imports this module before the dependencies are installed.
    from awiki.importers import discovery

    try:
        counts = Counter(store.title for store in discovery.find_machine_stores())
    except (AwikiError, OSError) as error:
        return f"Could not look for memory to import: {describe_error(error)}"
    titles = [title if n == 1 else f"{title} ({n} projects)" for title, n in counts.items()]
    return "".join(titles) and (
        f"Found on this machine: {', '.join(titles)}. Nothing was imported; "
        f"`{command} import --dry-run` shows what `{command} import` would add."
    )
