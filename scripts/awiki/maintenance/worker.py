"""The worker: enqueues outstanding work, runs the due jobs sequentially, then exits."""

import contextlib
import time
from collections.abc import Callable

from awiki.conversations import job_selection
from awiki.core import dates, files
from awiki.core.errors import AwikiError, BusyError
from awiki.core.record import Record
from awiki.curation import distillation, worker_state
from awiki.curation.jobs import code_pages, crosslink, curate, summary
from awiki.curation.jobs.model_client import ModelClient
from awiki.curation.jobs.model_input import JobSkippedError
from awiki.curation.llm import backends, errors
from awiki.curation.worker_state import DONE, FAILED, SKIPPED, JobEvent, WorkerQueue
from awiki.maintenance import janitor, subscription_updates
from awiki.sources.subscriptions import registry
from awiki.vault import job_queue
from awiki.vault.job_queue import Job
from awiki.vault.vault import Vault

_MAX_CHRONICLE_AGE = "3d"


def enqueue_backlog(vault: Vault) -> None:
    """Enqueue a job for every unsummarised conversation and every undistilled source."""
    transcripts = job_selection.list_transcripts(vault, without_property=summary.HASHES_PROPERTY)
    job_queue.enqueue_jobs(vault, job_queue.SUMMARY, transcripts)
    oldest_first = reversed(distillation.list_undistilled_sources(vault))
    job_queue.enqueue_jobs(vault, job_queue.CURATE, [source.path for source in oldest_first])


def enqueue_chronicle_days(vault: Vault) -> None:
    """Enqueue recent chronicle days. Today's is excluded, so that each day costs one job."""
    paths = [
        source.path
        for source in distillation.list_undistilled_sources(vault, _MAX_CHRONICLE_AGE)
        if source.kind == distillation.CHRONICLE and source.date < dates.format_today()
    ]
    job_queue.enqueue_jobs(vault, job_queue.CURATE, paths)


# Takes the vault, the job's subject and a model client, and returns the message for the log.
type JobHandler = Callable[[Vault, str, ModelClient], str]

# In priority order.
JOB_HANDLERS: dict[str, JobHandler] = {
    job_queue.SUMMARY: summary.run_summary_job,
    job_queue.CURATE: curate.run_curate_job,
    job_queue.CROSSLINK: crosslink.run_crosslink_job,
    job_queue.CODE_PAGE: code_pages.run_code_page_job,
    job_queue.CODE_DIRECTORY: code_pages.run_code_directory_job,
    job_queue.JANITOR: janitor.run_janitor_job,
}
_MAX_MESSAGE_CHARS = 500


class WorkerResult(Record):
    """`pending` counts the remaining jobs. `stopped` is the reason for an early exit, or ""."""

    events: list[JobEvent]
    pending: int = 0
    stopped: str = ""


def run_worker(vault: Vault, *, backlog: bool = False) -> WorkerResult:
    """Scan the watched directories and run the due jobs.

    With `backlog`, first enqueue jobs for all older material.
    """
    if job_queue.is_inside_model_call():
        return WorkerResult([], stopped="this process was started by a model call")
    if backlog:
        backends.create_backend()
        enqueue_backlog(vault)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.FileLock(job_queue.get_worker_path(vault, "lock"), 0))
        except BusyError:
            return WorkerResult([], stopped="another worker is running")
        events = [
            _record_event(vault, "scan", scan.id, FAILED, scan.error)
            for scan in subscription_updates.update_followed(
                vault, registry.DIRECTORY_KIND, background=True
            )
            if scan.error
        ]
        if not job_queue.has_model_backend(vault):
            return WorkerResult(
                events, stopped="model.backend is none; `awiki curate` lists the work"
            )
        connection = stack.enter_context(WorkerQueue(vault))
        connection.recover_interrupted_jobs()
        enqueue_chronicle_days(vault)
        stop_reason = _run_due_jobs(vault, connection, events)
        connection.set_timestamp(job_queue.LAST_RUN, time.time())
        return WorkerResult(
            events, sum(not job.is_dead for job in connection.list_jobs()), stop_reason
        )


def _run_due_jobs(vault: Vault, connection: WorkerQueue, events: list[JobEvent]) -> str:
    """Append one event per attempt to `events`. Return the reason for an early exit, or ""."""
    while job := connection.claim_job(list(JOB_HANDLERS)):
        # Reload the settings: the user may change private_folders during a long run.
        vault = vault.reload_settings()
        try:
            model = ModelClient(vault, connection, job)
        except AwikiError as error:
            # A configuration error does not count toward the job's retry limit: cron may lack
            # environment variables that the next run has.
            events.append(_record_failure(vault, connection, job, error, count_failure=False))
            return "the model is not configured"
        try:
            events.append(_run_job(vault, connection, job, model))
        except errors.QuotaExceededError as error:
            connection.release_job(job)
            return str(error)
        except errors.ChunkLimitLoweredError:
            connection.release_job(job)
        except errors.ModelUnavailableError as error:
            is_counted = not isinstance(error, errors.RateLimitError)
            events.append(_record_failure(vault, connection, job, error, count_failure=is_counted))
            connection.pause_jobs(error.retry_after)
            return "the model is not available"
    return "the model's server requested a pause" if connection.is_paused else ""


def _run_job(vault: Vault, connection: WorkerQueue, job: Job, model: ModelClient) -> JobEvent:
    """Run `job` and record its outcome. Errors that affect every job propagate."""
    try:
        outcome, message = DONE, _get_job_handler(job.kind)(vault, job.subject, model)
    except JobSkippedError as reason:
        outcome, message = SKIPPED, str(reason)
    except errors.QuotaExceededError, errors.ChunkLimitLoweredError, errors.ModelUnavailableError:
        raise
    except (AwikiError, OSError) as error:
        return _record_failure(vault, connection, job, error)
    connection.finish_job(job)
    return _record_event(vault, job.kind, job.subject, outcome, message)


def _get_job_handler(kind: str) -> JobHandler:
    if kind not in JOB_HANDLERS:
        raise AwikiError(f"unknown job kind {kind!r}; upgrade awiki, or run `awiki worker drop`")
    return JOB_HANDLERS[kind]


def _record_failure(
    vault: Vault, connection: WorkerQueue, job: Job, error: Exception, *, count_failure: bool = True
) -> JobEvent:
    connection.fail_job(job, str(error)[:_MAX_MESSAGE_CHARS], count_failure=count_failure)
    return _record_event(vault, job.kind, job.subject, FAILED, str(error))


def _record_event(vault: Vault, kind: str, subject: str, outcome: str, message: str) -> JobEvent:
    return worker_state.log_event(vault, kind, subject, outcome, message[:_MAX_MESSAGE_CHARS])
