"""The daily quota of model calls, which all vaults on the machine share."""

import os

from awiki.core import app_directories, dates, files
from awiki.curation.llm.errors import QuotaExceededError
from awiki.vault import settings

_LOCK_TIMEOUT = 10.0


def _get_counter_path() -> str:
    return os.path.join(app_directories.get_state_directory(), "model-calls.count")


def get_call_count() -> int:
    """Return the number of model calls made today."""
    date, _, call_count = (files.read_text(_get_counter_path()) or "").strip().partition(" ")
    return int(call_count) if date == dates.format_today() and call_count.isdecimal() else 0


def consume_call() -> None:
    """Count one call, or raise QuotaExceededError. Do this first: a failed call may be billed."""
    max_calls = settings.get_machine_setting("model.daily_calls")
    with files.FileLock(_get_counter_path() + ".lock", _LOCK_TIMEOUT):
        call_count = get_call_count()
        if call_count >= max_calls:
            raise QuotaExceededError(
                f"today's {max_calls} model calls are used up; see model.daily_calls"
            )
        files.write_private_file(
            _get_counter_path(), f"{dates.format_today()} {call_count + 1}\n".encode()
        )
