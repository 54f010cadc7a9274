"""Run the background jobs that are due, or show their status.

`retry` makes failed jobs due again, and `drop` deletes them: all, or the one whose id is given.
"""

import sys

from awiki import Wiki
from awiki.cli.command import Arguments, Parser, parse_positive_int
from awiki.cli.output import print_result
from awiki.core.errors import UsageError
from awiki.curation.worker_state import FAILED, JobEvent

MAX_LISTED = 20

parser = Parser("worker", __doc__, "awiki worker run\nawiki worker status")
parser.add_argument("action", choices=("run", "status", "log", "retry", "drop"))
parser.add_argument(
    "job", nargs="?", type=parse_positive_int, help="retry, drop: a failed job's id"
)
parser.add_argument("--backlog", action="store_true", help="run: first enqueue all older material")
parser.add_argument(
    "--limit",
    type=parse_positive_int,
    default=MAX_LISTED,
    help="log: the number of attempts to show",
)


def format_event(event: JobEvent) -> str:
    return f"{event.outcome} {event.kind} {event.subject}: {event.message}"


def run_jobs(wiki: Wiki, args: Arguments) -> int:
    result = wiki.run_worker(backlog=args.backlog)
    failed_count = sum(event.outcome == FAILED for event in result.events)
    lines = list(map(format_event, result.events[-MAX_LISTED:]))
    if result.events or result.pending or not result.stopped:
        done_count = len(result.events) - failed_count
        lines.append(f"{done_count} done, {failed_count} failed, {result.pending} pending")
    lines += [f"Stopped: {result.stopped}."] * bool(result.stopped)
    return print_result(args.json, result, lines) or int(failed_count > 0)


def show_status(wiki: Wiki, args: Arguments) -> int:
    status = wiki.worker_status()
    lines = [
        f"Backend: {status.backend}, {status.calls_today} of {status.daily_calls} calls used today",
        f"Jobs: {status.pending} pending, {status.failed} failed ({status.dead} given up)",
        f"Last run: {status.last_run or 'never'}",
    ]
    for job in status.failures[:MAX_LISTED]:
        retry_state = (
            f"next try {job.next_try}" if job.next_try else f"given up after {job.tries} tries"
        )
        lines.append(f"{job.id} {job.kind} {job.subject} ({retry_state}): {job.error}")
    if status.failed:
        lines.append("Fix the cause, then run `awiki worker retry` and `awiki worker run`.")
    if status.stuck:
        lines.append(
            f"Waiting for days: {status.stuck}. Run `awiki worker run`, or raise model.daily_calls."
        )
    if status.proposals:
        lines.append(f"Proposals: {status.proposals}; `awiki curate --review` shows them.")
    return print_result(args.json, status, lines)


def show_log(wiki: Wiki, args: Arguments) -> int:
    events = wiki.worker_log(args.limit)
    lines = [f"{event.time} {format_event(event)}" for event in events]
    return print_result(args.json, {"events": events}, lines or ["No job has run yet."])


def retry_jobs(wiki: Wiki, args: Arguments) -> int:
    jobs = wiki.retry_jobs(args.job)
    message = f"Due again: {len(jobs)}. `awiki worker run` does them now."
    return print_result(args.json, {"jobs": jobs}, [message if jobs else "No job has failed."])


def drop_jobs(wiki: Wiki, args: Arguments) -> int:
    jobs = wiki.drop_jobs(args.job)
    return print_result(args.json, {"jobs": jobs}, [f"Dropped: {len(jobs)}."])


@parser.define_main
def main(args: Arguments) -> int:
    if args.job and args.action not in ("retry", "drop"):
        raise UsageError("a job id requires the action `retry` or `drop`")
    if args.backlog and args.action != "run":
        raise UsageError("--backlog requires the action `run`")
    actions = {
        "run": run_jobs,
        "status": show_status,
        "log": show_log,
        "retry": retry_jobs,
        "drop": drop_jobs,
    }
    return actions[args.action](Wiki(args.vault), args)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
