"""`awiki schedule run`, which cron starts every hour, and its tasks."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable

from awiki.conversations import sync
from awiki.core import error_log, files
from awiki.core.errors import AwikiError, BusyError
from awiki.core.record import Record
from awiki.curation import worker_state
from awiki.maintenance import janitor, subscription_updates, worker
from awiki.maintenance.lint import runner
from awiki.maintenance.lint.finding import INFO, Finding
from awiki.maintenance.schedule import history, lint_report
from awiki.maintenance.schedule.options import OPTIONAL_TASKS, ScheduleOptions
from awiki.pages import index_page
from awiki.vault import job_queue
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


def _run_sync_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    sync.sync_conversations(vault, background=True)
    return []


def _run_subscription_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    updates = subscription_updates.update_followed(vault, background=True)
    if errors := [f"{update.id}: {update.error}" for update in updates if update.error]:
        raise AwikiError("; ".join(errors))
    return []


def _run_janitor_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    """Report only failures. The 48-hour window covers a machine that was suspended for a day."""
    janitor.run_janitor(vault, "48h", background=True)
    job_queue.enqueue_daily_job(vault, job_queue.JANITOR, "24h")
    return []


def _run_worker_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    """Fail with a fixed message, because cron mails it and a job's error may quote model output."""
    events = worker.run_worker(vault).events
    if job_queue.get_queue_warning(vault) or any(
        event.outcome == worker_state.FAILED for event in events
    ):
        raise AwikiError("background jobs are failing or stuck; see `awiki worker log`")
    return []


def _run_index_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    def run_transaction() -> None:
        with Transaction(vault, "index", background=True) as transaction:
            index_page.refresh_index_page(transaction)

    retry_on_conflict(run_transaction)
    return []


def _run_lint_task(vault: Vault, options: ScheduleOptions) -> list[Finding]:
    findings = runner.lint_vault(vault, fix=options.fix).findings
    retry_on_conflict(lambda: lint_report.write_lint_report(vault, findings))
    return findings


# In execution order. The keys are stored in the run history.
TASKS: dict[str, Callable[[Vault, ScheduleOptions], list[Finding]]] = {
    "sync": _run_sync_task,
    "followed": _run_subscription_task,
    "janitor": _run_janitor_task,
    "worker": _run_worker_task,
    "index": _run_index_task,
    "lint": _run_lint_task,
}
HOURLY_TASKS = ("sync", "worker")


class ScheduledRunResult(Record):
    """`action` is ran, failed, not due, or busy if another run holds the lock.

    `new` and `new_failures` are the findings and errors that the previous run did not have.
    """

    action: str
    new: list[Finding]
    new_failures: list[str]


def run_due_tasks(
    vault_root: str, open_vault: Callable[[], Vault], options: ScheduleOptions, *, force: bool
) -> ScheduledRunResult:
    """Run the hourly tasks, and the daily ones if due, failed last time, or `force` is set.

    `open_vault` opens the vault at `vault_root`. It is called once per task, so that a missing
    vault is recorded as that task's failure. A failing task does not stop the others.
    """
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.FileLock(history.get_state_path(vault_root, "lock"), 0))
        except BusyError:
            return ScheduledRunResult("busy", [], [])
        previous = history.load_history(vault_root)
        has_daily_failure = bool(previous.failures.keys() - HOURLY_TASKS)
        is_daily_run = force or previous.is_due(time.time()) or has_daily_failure
        enabled = (name for name in TASKS if name in options.extras or name not in OPTIONAL_TASKS)
        task_names = [name for name in enabled if is_daily_run or name in HOURLY_TASKS]
        if not task_names:
            return ScheduledRunResult("not due", [], [])
        result, updated = _run_tasks(task_names, open_vault, options, previous)
        history.save_history(vault_root, updated)
        return result


def _run_tasks(
    task_names: list[str],
    open_vault: Callable[[], Vault],
    options: ScheduleOptions,
    previous: history.RunHistory,
) -> tuple[ScheduledRunResult, history.RunHistory]:
    """Run `task_names`. Return what is new since `previous`, and the updated history."""
    started_at = time.time()
    counts_by_task, failures, new_findings = dict(previous.seen), {}, []
    for name in task_names:
        try:
            findings = TASKS[name](open_vault(), options)
        except (AwikiError, OSError) as error:
            error_log.log_error(error)
            failures[name] = str(error)
            continue
        counts: Counter[str] = Counter()
        for finding in findings:
            if finding.severity == INFO:
                continue
            counts[finding.identity] += 1
            if counts[finding.identity] > previous.seen.get(name, {}).get(finding.identity, 0):
                new_findings.append(finding)
        counts_by_task[name] = counts
    daily_tasks = {*task_names} - {*HOURLY_TASKS}
    is_daily_success = daily_tasks and daily_tasks.isdisjoint(failures)
    last_success = started_at if is_daily_success else previous.last_success
    new_failures = [text for text in failures.values() if text not in previous.failures.values()]
    action = "failed" if failures else "ran"
    return (
        ScheduledRunResult(action, new_findings, list(dict.fromkeys(new_failures))),
        history.RunHistory(last_success, failures, counts_by_task),
    )
