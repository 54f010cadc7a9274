"""Runs the worker, and kills this process after the Nth call of a step. N is the argument."""

import os
import pkgutil
import signal
import sys
from itertools import count

from awiki import Wiki
from awiki.curation import proposals
from awiki.curation.llm import openai_client, quota
from awiki.curation.worker_state import WorkerQueue
from awiki.vault import activity_log, file_replacement, journal

# The functions that change persistent state or call the model.
STEPS = (
    WorkerQueue.claim_job,
    WorkerQueue.cache_reply,
    WorkerQueue.finish_job,
    quota.consume_call,
    openai_client.request_completion,
    journal.begin_entry,
    journal.commit_entry,
    file_replacement.apply_replacements,
    activity_log.append_text,
    proposals.store_proposal,
)


def main(fatal_call_number):
    call_counter = count(1)

    def wrap_step(step):
        def run_step(*args, **kwargs):
            result = step(*args, **kwargs)
            if next(call_counter) == fatal_call_number:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return run_step

    for step in STEPS:
        class_name, _, name = step.__qualname__.rpartition(".")
        setattr(pkgutil.resolve_name(f"{step.__module__}:{class_name}"), name, wrap_step(step))
    Wiki().run_worker()


if __name__ == "__main__":
    main(int(sys.argv[1]))
