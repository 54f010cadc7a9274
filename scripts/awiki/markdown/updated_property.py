"""Setting a note's `updated` property to the current time, in the format that the note uses."""

import re
from datetime import UTC, datetime

from awiki.core import dates
from awiki.markdown.note import Note

_ORDINAL_SUFFIX_PATTERN = r"(?<=\d)(?:st|nd|rd|th)\b"
_TIME_PATTERN = (
    r"(?i)(?<![\d:+-])(\d\d?):\d\d(:\d\d)?(\.\d+)?( ?[ap]m)?(Z| UTC| ?[+-]\d\d:?\d\d)?(?=\]*$)"
)
_NUMERIC_FORMATS = (
    *(mark.join(("%Y", "%m", "%d")) for mark in ("-", "/", ".", "_")),
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
)
_NAMED_FORMATS = tuple(
    weekday + date.replace("%B", month)
    for weekday in ("", "%A, ", "%a, ", "%A ", "%a ")
    for date in ("%B %d, %Y", "%B %d %Y", "%d %B %Y")
    for month in ("%B", "%b")
)
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS_PER_SECOND = {10: 1, 13: 1000}


def build_change(note: Note) -> dict[str, object]:
    """Return the property change that refreshes `updated`, which is empty if `note` has none."""
    value = note.get_property_text("updated")
    if not value:
        return {}
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\D+", value):
        return {"updated": dates.format_today()}
    return {"updated": format_time_like(value, datetime.now().astimezone())}


def format_time_like(example: str, time: datetime) -> str | int:
    """Return `time` in the format of `example`, or `example` if that is unknown or ambiguous."""
    if example.isdecimal():
        if len(example) in _EPOCH_UNITS_PER_SECOND:
            return int(time.timestamp() * _EPOCH_UNITS_PER_SECOND[len(example)])
        date_format = _COMPACT_FORMATS.get(len(example))
        return int(time.strftime(date_format) if date_format else example[:18])
    clock = re.search(_TIME_PATTERN, example)
    if clock and (clock[5] or "").strip().upper() in ("Z", "UTC"):
        time = time.astimezone(UTC)
    head, tail = (example[: clock.start()], example[clock.end() :]) if clock else (example, "")
    old_date = head.strip("[]").removesuffix("T").removesuffix(" at ").rstrip(", ")
    if not (new_date := _format_date_like(old_date, time)):
        return example
    return head.replace(old_date, new_date) + (_format_clock(clock, time) if clock else "") + tail


def _format_date_like(example: str, time: datetime) -> str:
    """Return the date of `time` in the format of `example`, or "" unless exactly one applies."""
    text, ordinal_count = re.subn(_ORDINAL_SUFFIX_PATTERN, "", example)
    has_names = any(map(str.isalpha, text))
    candidates = _NAMED_FORMATS if has_names else _NUMERIC_FORMATS
    formats = [date_format for date_format in candidates if _can_parse(text, date_format)]
    # Both `%B` and `%b` parse "May", whereas `03/04/2026` is ambiguous.
    if not formats or (len(formats) > 1 and not has_names):
        return ""
    if has_names and not re.search(r"\b0\d\b", text):
        suffix = {1: "st", 21: "st", 31: "st", 2: "nd", 22: "nd", 3: "rd", 23: "rd"}.get(time.day)
        day = f"{time.day}{suffix or 'th'}" if ordinal_count else str(time.day)
        return time.strftime(formats[0].replace("%d", day))
    return time.strftime(formats[0])


def _can_parse(text: str, date_format: str) -> bool:
    try:
        datetime.strptime(text, date_format)
    except ValueError:
        return False
    return True


def _format_clock(example: re.Match[str], time: datetime) -> str:
    """Return the time of day of `time` with the fields of `example`, a match of `_TIME_PATTERN`."""
    hour, seconds, fraction, meridiem, zone = example.groups("")
    hour_number = (time.hour % 12 or 12) if meridiem else time.hour
    width = 1 if meridiem and hour[0] != "0" else 2
    text = f"{hour_number:0{width}}:{time:%M}" + (f":{time:%S}" if seconds else "")
    text += f".{time:%f}".ljust(len(fraction), "0")[: len(fraction)]
    if meridiem:
        letter = "p" if time.hour >= 12 else "a"
        text += meridiem[:-2] + (letter if meridiem.islower() else letter.upper()) + meridiem[-1]
    if zone[-1:].isdecimal():
        zone = " " * (zone[0] == " ") + time.strftime("%:z" if ":" in zone else "%z")
    return text + zone
