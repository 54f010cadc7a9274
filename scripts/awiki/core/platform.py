"""Every call that differs between Linux, macOS and Windows.

These are the POSIX versions. On Windows, `platform_windows` replaces those that differ.
The prompt hook loads this module, so each function imports what only it needs.
"""

import os
import sys

from awiki.core import app_directories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from subprocess import Popen
    from typing import IO, Any, Self

IS_WINDOWS = sys.platform == "win32"
IS_MACOS = sys.platform == "darwin"
ENV_PROGRAM = "/usr/bin/env"
DEFAULT_EDITOR = "vi"
EXECUTABLE_SUFFIX = ""
HOME_VARIABLE = "HOME"
# The environment variables without which programs do not start.
SYSTEM_VARIABLES: tuple[str, ...] = ()
# A hook's timeout is multiplied by this.
TIMEOUT_FACTOR = 1

# Waits for EOF on stdin, then kills every process in its own process group.
_GROUP_LEADER_COMMAND = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
_SF_DATALESS = 0x40000000
_SIGKILL = 9
_idle_thread_count = 0


def to_slashes(path: str) -> str:
    """Return the native `path` with `/` as its separator."""
    return path.replace(os.sep, "/")


def resolve_symlinks(path: str) -> str:
    """Return the real path of `path`, keeping the letter case of its last component."""
    return os.path.realpath(path)


def make_shell_neutral(path: str) -> str:
    """Return the spelling of the existing `path` that needs the least quoting in any shell."""
    return path


def is_reserved_path(path: str) -> bool:
    """Return whether this system cannot create a regular file at `path`, because of its name."""
    return False


def retry_while_in_use[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Return `function(*arguments)`, which replaces, renames or deletes a file.

    Windows refuses that while any program has the file open, so there the call is repeated.
    """
    return function(*arguments)


class PinnedFile:
    """The file now at `path`, which stays readable after `path` is replaced or deleted.

    `status` is its `stat` result. `temporary_path` is an unused path in the same directory.
    """

    def __init__(self, path: str, temporary_path: str) -> None:
        self._path = path

    def __enter__(self) -> Self:
        self._file = open(self._path, "rb", buffering=0)
        self.status = os.fstat(self._file.fileno())
        return self

    def read_content(self) -> bytes:
        self._file.seek(0)
        return self._file.readall()

    def __exit__(self, *_: object) -> None:
        self._file.close()


def open_nonblocking(path: str) -> int:
    """Open `path` for reading and return the descriptor, without blocking on a named pipe."""
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def try_lock(descriptor: int) -> bool:
    """Lock the file exclusively until `descriptor` is closed. Return False if it is locked."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lstat_entries(directory: bytes, names: Iterable[bytes]) -> list[os.stat_result]:
    """Return the `lstat` result of each of `names`, resolving the path `directory` only once."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return [os.lstat(name, dir_fd=descriptor) for name in names]
    finally:
        os.close(descriptor)


def lstat_entry(entry: os.DirEntry[bytes]) -> os.stat_result:
    """Return the `lstat` result of `entry`, equal to what `lstat_entries` returns for it."""
    return entry.stat(follow_symlinks=False)


def has_reliable_directory_time(status: os.stat_result) -> bool:
    """Return whether the signature of the directory with `status` changes with its entries."""
    return True


def get_change_time_ns(status: os.stat_result) -> int:
    """Return when the file's content or metadata last changed, in nanoseconds."""
    return status.st_ctime_ns


def compute_stat_signatures(statuses: Iterable[os.stat_result]) -> list[int]:
    """Return one integer for each of `statuses` that changes whenever the file does."""
    # ctime also changes when a tool restores the mtime, as rsync and sync services do.
    return [status.st_ctime_ns + status.st_mtime_ns + status.st_size for status in statuses]


def is_evicted(status: os.stat_result) -> bool:
    """Return whether reading the file with `status` would make macOS download it from iCloud."""
    return bool(getattr(status, "st_flags", 0) & _SF_DATALESS)


def is_accessible_to_others(status: os.stat_result) -> bool:
    """Return whether `status` grants any permission to users other than the file's owner."""
    return bool(status.st_mode & 0o077)


def get_trash_directories() -> tuple[str, str]:
    """Return the desktop trash's directories for files and for `.trashinfo` records.

    The second is "" on macOS, which keeps no such records.
    """
    base = os.path.join(os.path.dirname(app_directories.get_data_directory()), "Trash")
    by_platform = {"darwin": (os.path.expanduser("~/.Trash"), "")}
    return by_platform.get(sys.platform, (f"{base}/files", f"{base}/info"))


def get_venv_python(venv_directory: str) -> str:
    """Return the path of the interpreter in the virtual environment `venv_directory`."""
    return os.path.join(venv_directory, "bin", "python")


def find_venv_packages(venv_directory: str) -> str:
    """Return the site-packages directory of `venv_directory`, or "" if there is none."""
    import glob

    return next(iter(glob.glob(f"{glob.escape(venv_directory)}/lib/python3*/site-packages")), "")


def set_cpu_timer(interval_seconds: float, callback: Callable[[], None]) -> None:
    """Call `callback` after each `interval_seconds` of CPU time. An interval of 0 cancels that.

    Only the main thread can handle signals, so this has no effect in another thread.
    """
    import signal
    import threading

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGVTALRM, lambda *_: callback())
        signal.setitimer(signal.ITIMER_VIRTUAL, interval_seconds, interval_seconds)


def set_timeout_alarm(seconds: float) -> None:
    """Raise TimeoutError in the main thread after `seconds`. A value of 0 cancels the alarm."""
    if TYPE_CHECKING:
        import signal
    else:
        # `signal` only wraps this module's constants in `enum`, which takes 3 ms to import.
        import _signal as signal

    def raise_timeout(*_: object) -> None:
        raise TimeoutError(f"gave up after the timeout of {seconds} s")

    signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def ignore_termination_signals() -> None:
    """Ignore SIGINT and SIGTERM in this process and in the programs that it starts."""
    import signal

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)


def suppress_sigterm() -> None:
    """Handle SIGTERM by doing nothing. Programs that this process starts do not inherit that."""
    import signal

    signal.signal(signal.SIGTERM, lambda *_: None)


def split_command_line(command_line: str) -> list[str]:
    """Split a `command_line` that the user typed. Raises ValueError if a quote is not closed."""
    import shlex

    # On Windows, a backslash separates directories and escapes nothing.
    return shlex.split(to_slashes(command_line))


def build_shell_command(command_line: str, *arguments: str) -> list[str]:
    """Return the argv that runs `command_line` in a shell, with `arguments` quoted and appended."""
    import shlex

    return ["sh", "-c", f"{command_line} {shlex.join(arguments)}"]


def get_new_session_options() -> dict[str, Any]:
    """Return the `Popen` options that detach a child from the terminal and its signals."""
    # `os.posix_spawn(setsid=True)` is missing from Python builds made against an old libc.
    return {"start_new_session": True}


class ProcessGroup:
    """Programs that are killed with their descendants when the block ends or this process dies."""

    def __enter__(self) -> Self:
        import subprocess

        # The leader kills the group at EOF on a pipe whose write end only this process holds.
        self._leader = subprocess.Popen(
            _GROUP_LEADER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        return self

    def start_program(self, command: Sequence[str], **options: Any) -> Popen[bytes]:
        """Start `command` in the group, with the `Popen` `options`."""
        import subprocess

        return subprocess.Popen(command, process_group=self._leader.pid, **options)

    def __exit__(self, *_: object) -> None:
        self._leader.communicate()


def set_idle_thread_count(count: int) -> None:
    """Declare that `count` other threads only block, and hold no lock that a child would need."""
    global _idle_thread_count
    _idle_thread_count = count


def can_fork() -> bool:
    """Return whether `fork_process` is safe, which it is not while other threads run.

    On macOS it never is, because system libraries start threads of their own.
    """
    if IS_MACOS:
        return False
    threading = sys.modules.get("threading")
    return threading is None or threading.active_count() <= 1 + _idle_thread_count


def fork_process() -> int:
    """Fork, and return the child's process ID in the parent and 0 in the child."""
    return os.fork()


def kill_child(process_id: int) -> None:
    """Kill and reap the child `process_id` that `fork_process` created."""
    os.kill(process_id, _SIGKILL)
    os.waitpid(process_id, 0)


def resize_pipe(descriptor: int, size_bytes: int) -> None:
    """Set the capacity of the pipe `descriptor` to `size_bytes`. Only Linux supports this."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size_bytes)


def has_input(descriptor: int, timeout: float = 0.1) -> bool:
    """Return whether `descriptor` has data, or reaches its end, within `timeout` seconds."""
    import select

    return bool(select.select([descriptor], [], [], timeout)[0])


def read_stream(stream: IO[bytes], max_bytes: int) -> bytes:
    """Read up to `max_bytes` of `stream`, in a way that `set_timeout_alarm` can interrupt."""
    return stream.read(max_bytes)


def configure_output_streams() -> None:
    """Make the standard streams write UTF-8 with LF line endings."""
    import io

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")


def get_console_encoding() -> str:
    """Return the encoding in which the system's own programs write to a pipe."""
    return "utf-8"


# IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_DELETE_SELF, IN_MOVE_SELF, IN_DONT_FOLLOW, IN_ONESHOT.
_WATCH_MASK = 0x2 | 0x4 | 0x8 | 0x400 | 0x800 | 0x2000000 | 0x80000000
# An event of a watched file has no name, so it is four 32-bit integers, the watch id first.
_EVENT_INTEGERS = 4
_OVERFLOW_WATCH_ID = -1
# The `f_type` of ext2 to ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and bcachefs. Elsewhere, as on NFS,
# FUSE or an overlay, a file can change without an event.
_LOCAL_FILE_SYSTEMS = (
    0xEF53,
    0x58465342,
    0x9123683E,
    0x1021994,
    0xF2F52010,
    0x2FC12FC1,
    0xCA451A4E,
)


def get_max_file_watches() -> int:
    """Return how many files the user may watch, or 0 if `FileWatcher` is unsupported.

    Only Linux queues the event before the write returns; macOS and Windows deliver it later.
    """
    try:
        with open("/proc/sys/fs/inotify/max_user_watches", "rb") as file:
            return int(file.read())
    except OSError:
        return 0


class FileWatcher:
    """An inotify instance. Its methods raise OSError on failure."""

    def __init__(self) -> None:
        import ctypes

        self._ctypes = ctypes
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = self._check_result(
            self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        )

    def _check_result(self, result: int) -> int:
        if result < 0:
            raise OSError(error_number := self._ctypes.get_errno(), os.strerror(error_number))
        return result

    def has_exact_events(self, directory: bytes) -> bool:
        """Return whether the file system of `directory` reports every change of a file."""
        statfs = (self._ctypes.c_ulong * 32)()
        self._check_result(self._libc.statfs(directory, statfs))
        return statfs[0] & 0xFFFFFFFF in _LOCAL_FILE_SYSTEMS

    def add_watch(self, path: bytes) -> int:
        """Watch the inode at `path` until its next change, and return the watch id."""
        return self._check_result(self._libc.inotify_add_watch(self._descriptor, path, _WATCH_MASK))

    def read_events(self) -> set[int] | None:
        """Return the ids of the watches that fired since the last call, or None after overflow."""
        watch_ids: set[int] = set()
        while True:
            try:
                events = os.read(self._descriptor, 1 << 16)
            except BlockingIOError:
                return None if _OVERFLOW_WATCH_ID in watch_ids else watch_ids
            watch_ids.update(memoryview(events).cast("i")[::_EVENT_INTEGERS])

    def close(self) -> None:
        os.close(self._descriptor)


if sys.platform == "win32":
    from awiki.core.platform_windows import *  # noqa: F403
