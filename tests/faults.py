"""Fault injection: child processes that are killed, get ENOSPC, or run under resource limits."""

import errno
import os
import shutil
import sys
import traceback
from itertools import count

import pytest

from awiki.cli import dispatch
from awiki.core.errors import AwikiError

# Exit statuses of a child process.
FINISHED, FAILED, CRASHED, KILLED = 0, 1, 2, 9
# Audit events that allocate disk space, and those that modify the file system in any way.
ALLOCATING_EVENTS = ("open", "os.mkdir", "os.link")
MODIFYING_EVENTS = (
    *ALLOCATING_EVENTS,
    *("os.rename", "os.remove", "os.rmdir", "os.truncate", "os.chmod"),
)
_MIN_PIPE_BYTES = 4096
EXEMPT_PATH_PARTS = ("/.cache", "__pycache__", ".lock", "/dev/")


def run_command(*args, stdin=""):
    """Run `awiki ARGS` in this process, to avoid interpreter startup. Raises if it fails."""
    # `save` polls the descriptor of stdin, so a stream in memory does not suffice.
    read_fd, write_fd = os.pipe()
    assert len(stdin.encode()) <= _MIN_PIPE_BYTES, "stdin would block the pipe"
    os.write(write_fd, stdin.encode())
    os.close(write_fd)
    original_stdin = sys.stdin
    with open(read_fd, encoding="utf-8") as sys.stdin:
        try:
            if dispatch.main([*map(str, args)]):
                raise AwikiError(f"awiki {args[0]} failed")
        finally:
            sys.stdin = original_stdin


def start_child(function):
    """Call `function` in a forked process, and return its process id."""
    if not hasattr(os, "fork"):
        pytest.skip("Windows has no fork; test_writer_processes.py injects faults without one")
    if not (pid := os.fork()):
        status = CRASHED
        try:
            function()
            status = FINISHED
        except (OSError, AwikiError) as error:
            print(error, file=sys.stderr)
            status = FAILED
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    return pid


def wait_for_child(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run_in_child(function):
    """Call `function` in a forked process, and return its exit status."""
    return wait_for_child(start_child(function))


def limit_resources(cpu_seconds, extra_megabytes=0):
    """Limit this process to `cpu_seconds`, and on Linux to `extra_megabytes` more memory."""
    import resource

    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    if extra_megabytes and sys.platform == "linux":
        with open("/proc/self/statm") as file:
            size = int(file.read().split()[0]) * resource.getpagesize() + (extra_megabytes << 20)
        resource.setrlimit(resource.RLIMIT_AS, (size, size))


def run_with_fault(fault, fault_index, function):
    """Call `function` in a child, injecting `fault` from file operation `fault_index` onward.

    `fault` is "kill" or "full disk". Operations on `EXEMPT_PATH_PARTS` are not counted. Returns the
    exit status, which is `FINISHED` only if the fault was never reached.
    """
    operation_counter = count()

    def inject_fault(event, args):
        if event not in (MODIFYING_EVENTS if fault == "kill" else ALLOCATING_EVENTS):
            return
        is_read = event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)
        exists = event == "os.mkdir" and os.path.isdir(args[0])
        is_exempt = any(part in str(args[0]) for part in EXEMPT_PATH_PARTS)
        if not (is_read or exists or is_exempt) and next(operation_counter) >= fault_index:
            if fault == "kill":
                os._exit(KILLED)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def run_audited():
        sys.addaudithook(inject_fault)
        function()
        if next(operation_counter) > fault_index:
            os._exit(FAILED)

    return run_in_child(run_audited)


def back_up_directories(backups):
    """Copy each key of `backups` to its value. Return a function that restores the originals."""
    for directory, backup in backups.items():
        shutil.copytree(directory, backup)

    def restore_directories():
        for directory, backup in backups.items():
            shutil.rmtree(directory)
            shutil.copytree(backup, directory)

    return restore_directories
