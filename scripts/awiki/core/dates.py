"""Parses and formats dates and times. A timestamp is a Unix time in seconds."""

import re
import time
from datetime import UTC, datetime

from awiki.core.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These formats are stored in vaults and state files, so none may change.
ISO_SECONDS = "%Y-%m-%dT%H:%M:%S"
DATE = "%Y-%m-%d"
DATE_AND_MINUTES = "%Y-%m-%d %H:%M"
TIME_OF_DAY = "%H:%M"
FILE_NAME = "%Y%m%d-%H%M%S"
FILE_NAME_UTC = "%Y%m%dT%H%M%SZ"

_SECONDS_PER_UNIT = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def format_local(pattern: str, timestamp: float | None = None) -> str:
    """Format `timestamp`, or the current time, in the local time zone with `pattern`."""
    if timestamp is None:
        return time.strftime(pattern)
    return time.strftime(pattern, time.localtime(timestamp))


def format_utc(pattern: str, timestamp: float | None = None) -> str:
    """Format `timestamp`, or the current time, in UTC with `pattern`."""
    return time.strftime(pattern, time.gmtime(time.time() if timestamp is None else timestamp))


def format_utc_milliseconds(timestamp: float) -> str:
    """Format `timestamp` as transcripts do: `2026-03-01T09:30:00.000Z`."""
    seconds, milliseconds = divmod(round(timestamp * 1000), 1000)
    return f"{format_utc(ISO_SECONDS, seconds)}.{milliseconds:03}Z"


def format_date(timestamp: float) -> str:
    """Return the local date of `timestamp` as YYYY-MM-DD."""
    return format_local(DATE, timestamp)


def format_today() -> str:
    """Return the current local date as YYYY-MM-DD."""
    return format_local(DATE)


def parse_time_argument(text: str) -> float:
    """Return the timestamp of `text`: a local ISO date or time, or an age such as `24h` or `2w`."""
    if age := re.fullmatch(r"([0-9]{1,4})([mhdw])", text):
        return time.time() - int(age[1]) * _SECONDS_PER_UNIT[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise UsageError(f"{text!r} is not a date; write 2026-03-01, or 24h, 7d or 2w") from None


def parse_date_argument(text: str) -> str:
    """Return the local date, as YYYY-MM-DD, of any `text` that `parse_time_argument` accepts."""
    return format_date(parse_time_argument(text))


def parse_iso_time(text: str) -> float:
    """Return the timestamp of the ISO time `text`, UTC unless it has an offset; 0 if invalid."""
    # fromisoformat accepts neither lowercase designators, a leap second nor an ordinal date.
    text = re.sub(r"(?<=\d\d:\d\d:)60", "59", text.strip().upper())
    try:
        if ordinal := re.match(r"(\d{4})-?(\d{3})(?=T|$)", text):
            date = datetime.strptime(ordinal[1] + ordinal[2], "%Y%j")
            text = date.strftime(DATE) + text[ordinal.end() :]
        parsed = datetime.fromisoformat(text)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError, OverflowError:
        return 0.0


def convert_to_local_zone(text: str, *, with_offset: bool) -> str:
    """Return the ISO time `text` in the local time zone; `with_offset` appends the UTC offset.

    The result keeps the form of `text`, ISO_SECONDS or DATE_AND_MINUTES. Invalid text is returned
    unchanged.
    """
    try:
        local_time = datetime.fromisoformat(text).astimezone()
    except ValueError, OverflowError:
        return text
    separator, precision = ("T", "seconds") if "T" in text else (" ", "minutes")
    local_time = local_time if with_offset else local_time.replace(tzinfo=None)
    return local_time.isoformat(separator, precision)


def convert_entry_times(entries: list[Any], *, with_offset: bool) -> list[Any]:
    """Return log or journal `entries` with `convert_to_local_zone` applied to each `time`."""
    return [
        entry.copy_with(time=convert_to_local_zone(entry.time, with_offset=with_offset))
        for entry in entries
    ]
