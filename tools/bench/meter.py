"""Runs a command, and writes its wall seconds, CPU seconds and peak RSS in bytes to a file.

usage: python -IS meter.py FILE PROGRAM [ARGUMENT ...]

A child inherits its parent's peak RSS, so the parent must be a minimal process such as this one.
"""

import os
import signal
import sys
import time


def main(output_path: str, *command: str) -> int:
    start = time.perf_counter()
    child_pid = os.posix_spawn(command[0], command, os.environ)
    signal.signal(signal.SIGTERM, lambda signal_number, _: os.kill(child_pid, signal_number))
    _, status, usage = os.wait4(child_pid, 0)
    wall_seconds = time.perf_counter() - start
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(output_path, "w", encoding="ascii") as output_file:
        print(wall_seconds, usage.ru_utime + usage.ru_stime, peak_bytes, file=output_file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
