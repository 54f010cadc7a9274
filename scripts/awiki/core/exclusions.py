"""Records excluded directories, so that their conversations stay excluded when they are gone."""

import os
import time

from awiki.core import app_directories, project_registry, repositories

# Conversations that ran in or below a directory with this file are never stored.
MARKER_FILE = ".awiki-ignore"
_RECORD_KIND = "exclusion"


def _read_record(directory: str) -> tuple[str, float]:
    """Return the identity of the excluded `directory` or "", and when one was replaced or 0."""
    return project_registry.read_directory_record(_RECORD_KIND, directory) or ("", 0.0)


def _compute_identity(directory: str) -> str:
    """Return a value that differs for a new directory at the same path, or "" if there is none."""
    try:
        inode = os.stat(directory).st_ino
    except OSError:
        return ""
    # File systems reuse the inode of a removed directory, but a new clone has a new reflog.
    repository = repositories.read_repository(directory)
    return app_directories.hash_path(f"{inode} {repository and repository.first_reflog_entry}")


def record_exclusion(cwd: str, *, is_excluded: bool | None) -> None:
    """Record whether the directory `cwd` is excluded. None means that this is not known.

    An exclusion ends only while the directory that it was recorded for still exists.
    """
    cwd = os.path.realpath(cwd)
    recorded_identity, replaced_time = _read_record(cwd)
    if not (recorded_identity or is_excluded) or not (identity := _compute_identity(cwd)):
        return
    if recorded_identity not in ("", identity):
        recorded_identity, replaced_time = "", time.time()
    if is_excluded is not None:
        recorded_identity = identity if is_excluded else ""
    project_registry.write_directory_record(_RECORD_KIND, cwd, (recorded_identity, replaced_time))


def get_exclusion_end_time(cwd: str) -> float:
    """Return the time before which conversations in `cwd` ran in a removed, excluded directory.

    That is infinity while the path does not exist, and 0 if no such directory is recorded.
    """
    end_time = 0.0
    for directory in repositories.list_ancestors(os.path.realpath(cwd)):
        record_exclusion(directory, is_excluded=None)
        identity, replaced_time = _read_record(directory)
        is_removed = identity and not os.path.exists(directory)
        end_time = max(end_time, float("inf") if is_removed else replaced_time)
    return end_time


def has_match(rule: str, directories: set[str]) -> bool:
    """Return whether `rule`, a path, a glob or a path suffix, matches one of `directories`."""
    # Deferred, because the hook loads this module and matches no rules.
    from fnmatch import fnmatch

    rule = os.path.normpath(os.path.expanduser(os.path.expandvars(rule.removesuffix("/**"))))
    # On Windows, `fnmatch` ignores case, and a rule such as `/srv` without a drive is a suffix.
    pattern = rule if os.path.isabs(rule) else f"*/{rule.lstrip(os.sep)}"
    exact_matches = os.path.isabs(rule) and {rule, os.path.realpath(rule)} & directories
    return bool(exact_matches) or any(fnmatch(path, pattern) for path in directories)
