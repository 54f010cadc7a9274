"""Check the vault daily: install, show or remove the scheduler's entry.

cron, launchd or Task Scheduler calls `run` each hour. It runs the daily tasks when their last
success is a day old, and prints only errors and warnings that are new.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser
from awiki.cli.output import print_result, print_warning
from awiki.core.errors import UsageError
from awiki.maintenance.schedule import history, runner, scheduler
from awiki.maintenance.schedule.options import OPTIONAL_TASKS, ScheduleOptions
from awiki.vault import loader

MAX_FINDING_LINES = 20
TASK_OPTIONS = ("fix", *OPTIONAL_TASKS)
OPTIONS_BY_ACTION = {
    "install": (*TASK_OPTIONS, "dry_run"),
    "status": (),
    "uninstall": ("dry_run",),
    "run": (*TASK_OPTIONS, "now"),
}

parser = Parser("schedule", __doc__, "awiki schedule install\nawiki schedule run --now")
parser.add_argument("action", choices=list(OPTIONS_BY_ACTION))
parser.add_argument("--fix", action="store_true", help="install, run: also run `lint --fix`")
for name, help_text in OPTIONAL_TASKS.items():
    parser.add_argument(f"--{name}", action="store_true", help=f"install, run: also {help_text}")
parser.add_argument("--now", action="store_true", help="run: also run tasks that are not due")
parser.add_argument("--dry-run", action="store_true", help="install, uninstall: change nothing")


def build_options(args: Arguments) -> ScheduleOptions:
    return ScheduleOptions(args.fix, tuple(name for name in OPTIONAL_TASKS if getattr(args, name)))


def run_install(args: Arguments) -> int:
    vault = Wiki(args.vault).vault
    result = scheduler.install_entry(vault, build_options(args), dry_run=args.dry_run)
    verb = "would be" if args.dry_run and result.action != "unchanged" else "is"
    lines = [f"The daily check of {vault.root} {verb} {result.action}:", result.line]
    if result.action == "manual":
        lines[0] = "There is no crontab program. Install cron, or add this line to a scheduler:"
    if result.before and result.before.vault != vault.root:
        lines.append(f"It replaces the check of {result.before.vault}.")
    return print_result(args.json, result, lines)


def run_uninstall(args: Arguments) -> int:
    result = scheduler.uninstall_entry(dry_run=args.dry_run)
    message = f"{'Would remove' if args.dry_run else 'Removed'} the daily check."
    return print_result(args.json, result, [message if result.before else "Nothing is scheduled."])


def show_status(args: Arguments) -> int:
    installed = scheduler.find_entry()
    root = (
        installed.vault if installed and installed.vault else loader.get_selected_path(args.vault)
    )
    runs = history.load_history(root)
    lines = [f"Scheduled for {root}:", installed.line] if installed else ["Nothing is scheduled."]
    if installed or runs.last_success:
        lines.append(f"Last success: {runs.last_success_text or 'none yet'}")
    lines += [f"The last {task} failed: {error}" for task, error in runs.failures.items()]
    fields = {"installed": bool(installed), "vault": root, "line": installed and installed.line}
    run_fields = {"last_success": runs.last_success_text or None, "failures": runs.failures}
    return print_result(args.json, fields | run_fields, lines)


def run_tasks(args: Arguments) -> int:
    root = loader.get_selected_path(args.vault) or Wiki(args.vault).root
    options = build_options(args)
    result = runner.run_due_tasks(root, lambda: Wiki(root).vault, options, force=args.now)
    lines = [f"{f.severity} {f.code} {f.path}:{f.line} {f.target}: {f.message}" for f in result.new]
    if lines:
        lines = [f"New errors and warnings in {root}: {len(lines)}", *lines[:MAX_FINDING_LINES]]
        lines.append("The vault's lint report has more, and `awiki lint --json` has everything.")
    for failure in result.new_failures:
        print_warning(f"the scheduled run failed, and will be retried each hour: {failure}")
    print_result(args.json, result, lines)
    return int(result.action == "failed")


@parser.define_main
def main(args: Arguments) -> int:
    for option in (*TASK_OPTIONS, "now", "dry_run"):
        if getattr(args, option) and option not in OPTIONS_BY_ACTION[args.action]:
            flag = option.replace("_", "-")
            raise UsageError(f"`awiki schedule {args.action}` takes no --{flag}")
    handlers = {
        "install": run_install,
        "status": show_status,
        "uninstall": run_uninstall,
        "run": run_tasks,
    }
    return handlers[args.action](args)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
