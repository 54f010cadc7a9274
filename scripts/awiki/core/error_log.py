"""The log of errors in hooks and background processes, which have no terminal to report to."""

import os
import time

from awiki.core import app_directories, dates, logs
from awiki.core.errors import BusyError

# Set in the environment of a detached process.
BACKGROUND_VARIABLE = "AWIKI_BACKGROUND"
MAX_LOG_BYTES = 256 << 10
RECENT_DAYS = 3
_SECONDS_PER_DAY = 86_400
# An occasional lock timeout or slow start is normal, so these errors are reported only if repeated.
_TRANSIENT_MARKER = "[transient]"
_MIN_TRANSIENT_COUNT = 10


def get_log_path() -> str:
    return os.path.join(app_directories.get_state_directory(), "hook-errors.log")


def _format_time(timestamp: float) -> str:
    return dates.format_local(dates.ISO_SECONDS, timestamp)


def log_error(error: BaseException) -> None:
    """Append one redacted line for `error`. The log keeps its newest `MAX_LOG_BYTES`."""
    from awiki.core import redaction

    message = " ".join(redaction.redact_secrets(f"{type(error).__name__}: {error}")[0].split())[
        :500
    ]
    if isinstance(error, BusyError | TimeoutError):
        message += f" {_TRANSIENT_MARKER}"
    logs.append_line(get_log_path(), f"{_format_time(time.time())} {message}", MAX_LOG_BYTES)


def log_background_error(error: BaseException) -> None:
    """Log `error` if this is a detached process, whose stderr nobody reads."""
    if os.environ.get(BACKGROUND_VARIABLE):
        log_error(error)


def list_recent_errors(since: float = 0) -> list[str]:
    """Return the lines logged in the last `RECENT_DAYS`, and not before the timestamp `since`."""
    cutoff = _format_time(max(since, time.time() - RECENT_DAYS * _SECONDS_PER_DAY))
    return [line for line in logs.read_lines(get_log_path()) if line >= cutoff]


def take_daily_notice() -> str:
    """Return one line about the errors since the last notice, at most once a day; else "".

    The line is sent to a model, so it quotes no error message.
    """
    notice_path = f"{get_log_path()}.reported"
    reported_at = os.path.getmtime(notice_path) if os.path.exists(notice_path) else 0
    if 0 <= time.time() - reported_at < _SECONDS_PER_DAY:
        return ""
    errors = list_recent_errors(since=reported_at + 1)
    are_all_transient = all(line.endswith(_TRANSIENT_MARKER) for line in errors)
    if are_all_transient and len(errors) < _MIN_TRANSIENT_COUNT:
        return ""
    logs.append_line(notice_path, _format_time(time.time()), max_bytes=1024)
    count = "once" if len(errors) == 1 else f"{len(errors)} times"
    return f"Hooks or background work failed {count} recently; run `awiki doctor`."
