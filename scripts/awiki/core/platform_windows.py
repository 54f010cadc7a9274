"""The Windows versions of the names in `core.platform`, which documents their contracts."""

import os
import stat
import sys
import time

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Iterable, Sequence
    from subprocess import Popen
    from typing import IO, Any, Self
else:
    # `signal` only wraps this module's constants in `enum`, which is slow to import.
    import _signal as signal

__all__ = [
    "DEFAULT_EDITOR",
    "EXECUTABLE_SUFFIX",
    "HOME_VARIABLE",
    "SYSTEM_VARIABLES",
    "TIMEOUT_FACTOR",
    "PinnedFile",
    "ProcessGroup",
    "build_shell_command",
    "can_fork",
    "compute_stat_signatures",
    "configure_output_streams",
    "find_venv_packages",
    "get_change_time_ns",
    "get_console_encoding",
    "get_max_file_watches",
    "get_new_session_options",
    "get_venv_python",
    "has_input",
    "has_reliable_directory_time",
    "is_accessible_to_others",
    "is_reserved_path",
    "lstat_entries",
    "lstat_entry",
    "make_shell_neutral",
    "open_nonblocking",
    "read_stream",
    "resolve_symlinks",
    "retry_while_in_use",
    "set_cpu_timer",
    "set_timeout_alarm",
    "try_lock",
]

DEFAULT_EDITOR = "notepad"
EXECUTABLE_SUFFIX = ".exe"
HOME_VARIABLE = "USERPROFILE"
SYSTEM_VARIABLES = ("COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP", "TMP")
# An antivirus scanner inspects each file that a process opens.
TIMEOUT_FACTOR = 3

_IN_USE_TIMEOUT_SECONDS = 2.0
_POLL_INTERVAL = 0.002
_READ_BYTES = 1 << 20
_ACCESS_DELETE = 0x10000
_FILE_SHARE_ALL = 7
_FILE_FLAG_BACKUP_SEMANTICS = 0x02000000
_ERROR_INVALID_NAME = 123
_FAT_TIME_RESOLUTION_NS = 10_000_000
_CREATE_SUSPENDED = 4
_JOB_EXTENDED_LIMIT_INFORMATION = 9
_JOB_LIMIT_KILL_ON_CLOSE = 0x2000
_timer_by_signal: dict[int, Any] = {}

# Otherwise a `git.exe` in the working directory, which may be any repository, precedes PATH.
os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"


def retry_while_in_use[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    deadline = time.monotonic() + _IN_USE_TIMEOUT_SECONDS
    while True:
        try:
            return function(*arguments)
        except PermissionError as error:
            if time.monotonic() > deadline:
                error.strerror = "access is denied, or the file is open in another program"
                error.filename = error.filename2 or error.filename
                raise
        time.sleep(_POLL_INTERVAL)


def _open_shared(path: str, access: int) -> int:
    """Return a handle with `access` that, unlike `os.open`, lets others rename or delete `path`."""
    options = (_FILE_SHARE_ALL, 0, _winapi.OPEN_EXISTING, _FILE_FLAG_BACKUP_SEMANTICS, 0)
    try:
        return _winapi.CreateFile(os.fspath(path), access, *options)
    except OSError as error:
        if error.winerror == _ERROR_INVALID_NAME:
            raise FileNotFoundError(error.errno, error.strerror, path) from None
        error.filename = path
        raise


def open_nonblocking(path: str) -> int:
    handle = retry_while_in_use(_open_shared, path, _winapi.GENERIC_READ)
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


class PinnedFile:
    """An open file cannot be replaced, so a temporary hard link refers to it instead."""

    def __init__(self, path: str, temporary_path: str) -> None:
        self._path = path
        self._link_path = temporary_path
        self._content = b""

    def __enter__(self) -> Self:
        self.status = os.stat(self._path)
        if not os.access(self._path, os.W_OK):
            # A link to a read-only file could not be deleted.
            raise PermissionError(0, "the file is read-only", self._path)
        # This fails while another program forbids deletion, as deleting the link then would.
        _winapi.CloseHandle(_open_shared(self._path, _ACCESS_DELETE))
        try:
            os.link(self._path, self._link_path)
        except OSError:
            # FAT and cloud drives have no hard links, so a later write cannot be detected.
            self._link_path = ""
            with open(self._path, "rb") as file:
                self._content = file.read()
        return self

    def read_content(self) -> bytes:
        if not self._link_path:
            return self._content
        with open(open_nonblocking(self._link_path), "rb") as file:
            return file.read()

    def __exit__(self, *_: object) -> None:
        if self._link_path:
            retry_while_in_use(os.unlink, self._link_path)


def try_lock(descriptor: int) -> bool:
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def resolve_symlinks(path: str) -> str:
    try:
        real_path = os.path.realpath(path)
    except OSError:
        # A device, such as `con`, has no path.
        return ""
    directory, real_name = os.path.split(real_path)
    name = os.path.basename(path)
    return os.path.join(directory, name) if name.lower() == real_name.lower() else real_path


def make_shell_neutral(path: str) -> str:
    directory, name = os.path.split(path)
    if " " in directory and os.path.isdir(directory):
        # This is the same path on a volume without 8.3 names.
        directory = _winapi.GetShortPathName(directory)
    return os.path.join(directory, name).replace("\\", "/")


def is_reserved_path(path: str) -> bool:
    return os.path.isreserved(path)


def lstat_entries(directory: bytes, names: Iterable[bytes]) -> list[os.stat_result]:
    prefix = os.path.join(directory, b"")
    return [os.lstat(prefix + name) for name in names]


def lstat_entry(entry: os.DirEntry[bytes]) -> os.stat_result:
    # NTFS updates the copy of the size and times in a directory entry lazily.
    return os.lstat(entry.path)


def get_change_time_ns(status: os.stat_result) -> int:
    # A copy keeps the modification time of its source, but has a new creation time.
    return max(status.st_mtime_ns, status.st_birthtime_ns)


def compute_stat_signatures(statuses: Iterable[os.stat_result]) -> list[int]:
    # The file ID changes when a sync service replaces a file and restores its times.
    return [status.st_mtime_ns + status.st_size + status.st_ino for status in statuses]


def has_reliable_directory_time(status: os.stat_result) -> bool:
    # FAT, exFAT and cloud drives, which have coarse timestamps, do not update a directory's.
    return bool(status.st_mtime_ns % _FAT_TIME_RESOLUTION_NS)


def is_accessible_to_others(status: os.stat_result) -> bool:
    # Mode bits say nothing here. Files inherit the access list that `mkdir` sets for mode 0700.
    return False


def get_venv_python(venv_directory: str) -> str:
    return os.path.join(venv_directory, "Scripts", "python.exe")


def find_venv_packages(venv_directory: str) -> str:
    path = os.path.join(venv_directory, "Lib", "site-packages")
    return path if os.path.isdir(path) else ""


def _set_timer(
    signal_number: int, delay_seconds: float, period_seconds: float, callback: Callable[[], None]
) -> None:
    """Call `callback` in the main thread, as the handler of `signal_number`. A delay of 0 cancels.

    A Python thread could not do that while a regular expression holds the GIL. So a system timer
    calls `PyErr_SetInterruptEx`, which needs no GIL.
    """
    import ctypes

    kernel32 = ctypes.windll.kernel32
    if timer := _timer_by_signal.pop(signal_number, None):
        # The last argument waits for a callback that is running.
        kernel32.DeleteTimerQueueTimer(None, timer, ctypes.c_void_p(-1))
    if not delay_seconds:
        return
    signal.signal(signal_number, lambda *_: callback())
    timer = _timer_by_signal[signal_number] = ctypes.c_void_p()
    function, argument = ctypes.pythonapi.PyErr_SetInterruptEx, ctypes.c_void_p(signal_number)
    delay_ms, period_ms = int(delay_seconds * 1000), int(period_seconds * 1000)
    if not kernel32.CreateTimerQueueTimer(
        ctypes.byref(timer), None, function, argument, delay_ms, period_ms, 0
    ):
        raise ctypes.WinError()


def set_cpu_timer(interval_seconds: float, callback: Callable[[], None]) -> None:
    import threading

    if threading.current_thread() is threading.main_thread():
        # Windows itself never sends SIGTERM. The interval is in wall-clock time.
        _set_timer(signal.SIGTERM, interval_seconds, interval_seconds, callback)


def set_timeout_alarm(seconds: float) -> None:
    def raise_timeout() -> None:
        raise TimeoutError(f"gave up after the timeout of {seconds} s")

    _set_timer(signal.SIGABRT, seconds, 0, raise_timeout)


def build_shell_command(command_line: str, *arguments: str) -> list[str]:
    import shutil

    from awiki.core.platform import split_command_line

    program, *options = split_command_line(command_line)
    # `which` also finds a batch file, such as `code.cmd`.
    return [shutil.which(program) or program, *options, *arguments]


def get_new_session_options() -> dict[str, Any]:
    # Descendants inherit the hidden console. With DETACHED_PROCESS, each would open a window.
    return {"creationflags": _winapi.CREATE_NO_WINDOW | _winapi.CREATE_NEW_PROCESS_GROUP}


class ProcessGroup:
    """A job object, which kills its processes when its only handle is closed."""

    def __enter__(self) -> Self:
        import ctypes
        import struct

        kernel32 = ctypes.windll.kernel32
        self._job = kernel32.CreateJobObjectW(None, None)
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only LimitFlags set.
        limits = struct.pack("qqINNINII6Q4N", 0, 0, _JOB_LIMIT_KILL_ON_CLOSE, *[0] * 16)
        if not kernel32.SetInformationJobObject(
            self._job, _JOB_EXTENDED_LIMIT_INFORMATION, limits, len(limits)
        ):
            raise ctypes.WinError()
        return self

    def start_program(self, command: Sequence[str], **options: Any) -> Popen[bytes]:
        import ctypes
        import subprocess

        # While it is suspended, the child cannot start a process outside the job.
        flags = _CREATE_SUSPENDED | _winapi.CREATE_NO_WINDOW
        child = subprocess.Popen(command, creationflags=flags, **options)
        handle = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, child.pid)
        try:
            if not ctypes.windll.kernel32.AssignProcessToJobObject(self._job, handle):
                error = ctypes.WinError()
                child.kill()
                raise error
            ctypes.windll.ntdll.NtResumeProcess(handle)
        finally:
            _winapi.CloseHandle(handle)
        return child

    def __exit__(self, *_: object) -> None:
        _winapi.CloseHandle(self._job)


def can_fork() -> bool:
    return False


def has_input(descriptor: int, timeout: float = 0.1) -> bool:
    deadline = time.monotonic() + timeout
    try:
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_INTERVAL)
    except TimeoutError:
        raise
    except OSError:
        # It is a file, or a pipe that the writer has closed.
        return True
    return True


def read_stream(stream: IO[bytes], max_bytes: int) -> bytes:
    if not _is_pipe(stream):
        return stream.read(max_bytes)
    # No signal interrupts a blocking read, so this reads only what has arrived.
    descriptor, data = stream.fileno(), bytearray()
    while len(data) < max_bytes:
        if has_input(descriptor):
            if not (chunk := os.read(descriptor, min(max_bytes - len(data), _READ_BYTES))):
                break
            data += chunk
    return bytes(data)


def _is_pipe(stream: IO[bytes]) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def configure_output_streams() -> None:
    import io

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


def get_max_file_watches() -> int:
    return 0


def get_console_encoding() -> str:
    return "oem"
