"""Records when each host last ran a hook, which shows whether it really loads awiki's hooks.

Each host has one marker file. It is empty from the installation of the hooks until their first run.
"""

import os

from awiki.core import app_directories, files


def _get_marker_path(agent: str) -> str:
    return os.path.join(app_directories.get_state_directory(), "hook-runs", os.path.basename(agent))


def record_installation(agent: str) -> None:
    files.write_private_file(_get_marker_path(agent), b"", durable=False)


def record_run(agent: str) -> None:
    """Update the marker of `agent`, if it has one. A failure must not affect the hook."""
    try:
        with open(_get_marker_path(agent), "r+b") as marker:
            marker.write(b"1")
    except OSError:
        return


def read_marker(agent: str) -> tuple[bool, float]:
    """Return whether a hook of `agent` has run, and the time of that run or of the installation.

    The time is 0 if there is no marker.
    """
    try:
        status = os.stat(_get_marker_path(agent))
    except OSError:
        return False, 0
    return status.st_size > 0, status.st_mtime
