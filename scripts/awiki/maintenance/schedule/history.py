"""The state of one vault's scheduled runs, which is readable even when the vault is not."""

import json
import os

from awiki.core import app_directories, dates, files
from awiki.core.record import Record

SECONDS_PER_DAY = 24 * 3600
# Without a tolerance, a run that started one second late would delay all later ones by an hour.
_DUE_TOLERANCE_SECONDS = 300


class RunHistory(Record):
    """`last_success` is a Unix timestamp, or 0. `failures` maps the last run's tasks to errors.

    `seen` maps each task to the errors and warnings that it last found, counted by identity.
    """

    last_success: float
    failures: dict[str, str]
    seen: dict[str, dict[str, int]]

    def is_due(self, now: float) -> bool:
        """Return whether `last_success` is a day before `now`, or after it (a clock error)."""
        return not 0 <= now - self.last_success < SECONDS_PER_DAY - _DUE_TOLERANCE_SECONDS

    @property
    def last_success_text(self) -> str:
        return (
            dates.format_local(dates.DATE_AND_MINUTES, self.last_success)
            if self.last_success
            else ""
        )


def get_state_path(vault_root: str, extension: str = "json") -> str:
    """Return the path of the history file of `vault_root`, or of its sibling with `extension`."""
    file_name = f"{app_directories.hash_path(os.path.realpath(vault_root))}.{extension}"
    return os.path.join(app_directories.get_state_directory(), "schedule", file_name)


def load_history(vault_root: str) -> RunHistory:
    """Return the history of `vault_root`, which is empty if the file is missing or malformed."""
    try:
        data = json.loads(files.read_bytes(get_state_path(vault_root)) or b"")
        return RunHistory(float(data["last_success"]), dict(data["failures"]), dict(data["seen"]))
    except ValueError, KeyError, TypeError:
        return RunHistory(0, {}, {})


def save_history(vault_root: str, history: RunHistory) -> None:
    files.write_private_file(get_state_path(vault_root), json.dumps(history.as_dict()).encode())
