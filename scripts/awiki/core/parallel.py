"""Runs a list of tasks on two cores, in this process and a forked child."""

import marshal
import os

from awiki.core import platform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, Self

_RESULT_PIPE_BYTES = 1 << 20
_TASK_INDEX_BYTES = 2
_LENGTH_PREFIX_BYTES = 8
# All task indexes are written before any is read, so they must fit in macOS's 16 KB pipe buffer.
MAX_PARALLEL_TASKS = 4096


class ParallelMap:
    """Applies `function` to each of `tasks`, in this process and in a child forked at once.

    Iterating yields the results in no fixed order; they must be serializable with `marshal`. This
    process runs every task that the child does not finish, so exceptions reach the caller. With
    `fork` false, or where forking is unsafe, it runs them all.
    """

    def __init__(self, function: Callable[[Any], Any], tasks: Sequence[Any], *, fork: bool) -> None:
        self._function = function
        self._tasks = tasks
        self._child_pid = 0
        if fork and platform.can_fork() and len(tasks) <= MAX_PARALLEL_TASKS:
            self._start_child()

    @property
    def is_forked(self) -> bool:
        """Whether a child is running tasks already. Otherwise they run during the iteration."""
        return bool(self._child_pid)

    def _start_child(self) -> None:
        self._task_reader, task_writer = os.pipe()
        indexes = (index.to_bytes(_TASK_INDEX_BYTES) for index in range(len(self._tasks)))
        os.write(task_writer, b"".join(indexes))
        os.close(task_writer)
        self._result_reader, result_writer = os.pipe()
        try:
            platform.resize_pipe(result_writer, _RESULT_PIPE_BYTES)
            self._child_pid = platform.fork_process()
        except OSError:
            for descriptor in (self._task_reader, self._result_reader, result_writer):
                os.close(descriptor)
            return
        if self._child_pid:
            os.close(result_writer)
            return
        try:
            os.close(self._result_reader)
            with open(result_writer, "wb") as pipe:
                while (index := self._claim_task()) is not None:
                    message = marshal.dumps((index, self._function(self._tasks[index])))
                    pipe.write(len(message).to_bytes(_LENGTH_PREFIX_BYTES) + message)
                    pipe.flush()
        finally:
            os._exit(0)

    def _claim_task(self) -> int | None:
        """Return the index of a task that neither process has started, or None."""
        data = os.read(self._task_reader, _TASK_INDEX_BYTES)
        return int.from_bytes(data) if data else None

    def _poll_length_prefix(self) -> bytes:
        """Read the available part of the next result's length prefix without blocking."""
        os.set_blocking(self._result_reader, False)
        try:
            return os.read(self._result_reader, _LENGTH_PREFIX_BYTES)
        except BlockingIOError:
            return b""
        finally:
            os.set_blocking(self._result_reader, True)

    def _read_exactly(self, size: int) -> bytes:
        """Read `size` bytes from the child. Raises EOFError if it exits first."""
        chunks = []
        while size and (chunk := os.read(self._result_reader, size)):
            chunks.append(chunk)
            size -= len(chunk)
        if size:
            raise EOFError
        return b"".join(chunks)

    def __iter__(self) -> Iterator[Any]:
        pending = set(range(len(self._tasks)))
        while self._child_pid and pending:
            prefix = self._poll_length_prefix()
            if not prefix and (index := self._claim_task()) is not None:
                result = self._function(self._tasks[index])
            else:
                try:
                    prefix += self._read_exactly(_LENGTH_PREFIX_BYTES - len(prefix))
                    index, result = marshal.loads(self._read_exactly(int.from_bytes(prefix)))
                except EOFError:
                    break
            pending.discard(index)
            yield result
        for index in sorted(pending):
            yield self._function(self._tasks[index])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child_pid:
            os.close(self._task_reader)
            os.close(self._result_reader)
            platform.kill_child(self._child_pid)
