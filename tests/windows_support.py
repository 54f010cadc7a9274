"""Skips a test on Windows when it first uses something that is missing there, or under Wine."""

import os
import shutil
import subprocess

import pytest

from awiki.core import platform

APPLICATION_DIRECTORY = "AppData/Roaming" if platform.IS_WINDOWS else ".config"
HERMES_DIRECTORY = "AppData/Local/hermes" if platform.IS_WINDOWS else ".hermes"
HAS_GIT = bool(shutil.which("git"))


def skip_on_windows(reason):
    return pytest.mark.skipif(platform.IS_WINDOWS, reason=reason)


def has_mode(path, mode):
    """Return whether `path` has the permission bits `mode`. Windows has only a read-only flag."""
    mask = 0o200 if platform.IS_WINDOWS else 0o777
    return path.stat().st_mode & mask == mode & mask


def open_terminal():
    """Return the descriptors of both ends of a new pseudo-terminal."""
    if platform.IS_WINDOWS:
        pytest.skip("Windows has no pseudo-terminal with file descriptors")
    return os.openpty()


def skip_if_git_is_missing(message):
    """Skip the test if the error `message` says that git is missing, and it is."""
    if platform.IS_WINDOWS and not HAS_GIT and "needs git" in message:
        pytest.skip("conda-forge has no git for Windows to run under Wine")


def add_skip_conditions(monkeypatch):
    create_symlink, initialize_process, change_mode = (
        os.symlink,
        subprocess.Popen.__init__,
        os.chmod,
    )

    def create_symlink_or_skip(target, path, *args, **options):
        create_symlink(target, path, *args, **options)
        if not os.path.lexists(path):
            pytest.skip("Wine creates no symlinks")

    def start_process_or_skip(self, command, *args, **options):
        if command[0] == "git":
            skip_if_git_is_missing("needs git")
        initialize_process(self, command, *args, **options)

    def change_mode_or_skip(path, mode, **options):
        if mode & 0o100 and os.path.isfile(path):
            with open(path, "rb") as file:
                if file.read(2) == b"#!":
                    pytest.skip("the mock program is a #! script, which Windows cannot start")
        change_mode(path, mode, **options)

    monkeypatch.setattr(os, "symlink", create_symlink_or_skip)
    monkeypatch.setattr(os, "chmod", change_mode_or_skip)
    monkeypatch.setattr(subprocess.Popen, "__init__", start_process_or_skip)
