"""The activity log, `log.md`: one line for each change that awiki made to the vault."""

import os
import re

from awiki.core import dates, templates
from awiki.core.record import Record
from awiki.vault.vault import Vault

_ENTRY_PATTERN = r"(?m)^- \*\*(.+?)\*\* — ([^:\n]+): (.*?)\r?$"
_HEADER_TEMPLATE = "vault/log.md"
# Only the end of the log is read: this many bytes for each requested entry, plus a margin.
_TAIL_BYTES_PER_ENTRY = 1024
_TAIL_MARGIN_ENTRIES = 64


class ActivityEntry(Record):
    """One parsed line of the log. `time` is local time, as `YYYY-MM-DD HH:MM`."""

    time: str
    action: str
    detail: str

    log_fields = ("detail",)


def _get_log_path(vault: Vault) -> str:
    return vault.resolve_path(vault.get_managed_path("log.md"))


def get_log_size(vault: Vault) -> int:
    """Return the size of the log in bytes, or 0 if it does not exist."""
    log_path = _get_log_path(vault)
    return os.path.getsize(log_path) if os.path.isfile(log_path) else 0


def format_entries(entries: list[tuple[str, str]], caller: str = "") -> str:
    """Format `(action, detail)` pairs as log lines.

    `caller` is the name of the server token that requested the change, or "" for a local one.
    """
    timestamp = dates.format_local(dates.DATE_AND_MINUTES)
    suffix = caller and f" (by {caller})"
    return "".join(
        f"- **{timestamp}** — {action}: {detail}{suffix}\n" for action, detail in entries
    )


def append_text(vault: Vault, text: str) -> None:
    """Append `text` to the log, in time independent of its size. A partial write is truncated."""
    log_path = _get_log_path(vault)
    os.makedirs(os.path.dirname(log_path), exist_ok=True)
    original_size = get_log_size(vault)
    try:
        with open(log_path, "a+b") as file:
            if original_size:
                file.seek(-1, os.SEEK_END)
                prefix = "" if file.read(1) == b"\n" else "\n"
            else:
                prefix = templates.render_template(_HEADER_TEMPLATE)
            file.write((prefix + text).encode(errors="replace"))
    except OSError:
        if get_log_size(vault) > original_size:
            os.truncate(log_path, original_size)
        raise


def is_last_append(vault: Vault, text: str, offset: int) -> bool:
    """Return whether `text` was appended at byte `offset` and nothing follows it."""
    log_path = _get_log_path(vault)
    if not text or not os.path.isfile(log_path):
        return False
    prefixes = ("", "\n") if offset else (templates.render_template(_HEADER_TEMPLATE),)
    expected_tails = [(prefix + text).encode(errors="replace") for prefix in prefixes]
    with open(log_path, "rb") as file:
        file.seek(offset)
        tail = file.read(len(expected_tails[-1]) + 1)
    # An empty log file is what a failed first append leaves.
    return tail in expected_tails or not (tail or offset)


def revert_append(vault: Vault, text: str, offset: int) -> None:
    """Remove `text`, appended at byte `offset`, unless the log has changed since."""
    if is_last_append(vault, text, offset):
        if offset:
            os.truncate(_get_log_path(vault), offset)
        else:
            os.unlink(_get_log_path(vault))


def read_activity_log(vault: Vault, last: int = 20) -> list[ActivityEntry]:
    """Return the `last` most recent entries of the activity log, oldest first."""
    tail_size = (last + _TAIL_MARGIN_ENTRIES) * _TAIL_BYTES_PER_ENTRY
    try:
        with open(_get_log_path(vault), "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - tail_size, 0))
            tail = file.read().decode(errors="replace")
    except FileNotFoundError:
        return []
    return [ActivityEntry(*fields) for fields in re.findall(_ENTRY_PATTERN, tail)[-last:]]
