"""The processes that run operations. Threads would share one core, and cannot be interrupted."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from http import HTTPStatus

from awiki.api import operations
from awiki.core import platform
from awiki.core.errors import AwikiError, BusyError
from awiki.index import note_watcher
from awiki.server import request_handler
from awiki.server.request_handler import StatusAndBody
from awiki.server.tokens import Token
from awiki.vault.registry import VaultConfig

_MAX_PENDING_REQUESTS = 64
_READER_COUNT = min(max(os.cpu_count() or 1, 2), 8)
# With two, one process can write while the other extracts a long PDF.
_WRITER_COUNT = 2


def _initialize_worker() -> None:
    """Make this worker ignore signals to the process group, and exit when the server does.

    An operation that is running when the server is stopped can therefore finish.
    """

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    platform.ignore_termination_signals()
    note_watcher.enable_note_watcher(_READER_COUNT + _WRITER_COUNT)
    threading.Thread(target=exit_with_parent, daemon=True).start()


class _WorkerPool:
    """A process pool with a bounded queue. It restarts after one of its processes dies."""

    def __init__(self, process_count: int) -> None:
        self._process_count = process_count
        self._queue_slots = threading.Semaphore(_MAX_PENDING_REQUESTS)
        self._lock = threading.Lock()
        self.executor = self._create_executor()

    def _create_executor(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self._process_count, context, _initialize_worker)

    def submit_task[T](
        self, task: Callable[[], T], convert_error: Callable[[AwikiError, int], T]
    ) -> Future[T]:
        """Queue the picklable `task`. The future never raises.

        If `task` cannot run or finish, the result is `convert_error(error, http_status)`.
        """
        reply: Future[T] = Future()
        reply.set_running_or_notify_cancel()
        if not self._queue_slots.acquire(blocking=False):
            error = BusyError(f"{_MAX_PENDING_REQUESTS} requests are pending", hint="try again")
            reply.set_result(convert_error(error, HTTPStatus.SERVICE_UNAVAILABLE))
            return reply

        def set_reply(future: Future[T]) -> None:
            self._queue_slots.release()
            if future.cancelled() or future.exception():
                error = AwikiError(
                    "the server's worker process exited",
                    hint="see `awiki log` for the changes that were made",
                )
                reply.set_result(convert_error(error, HTTPStatus.INTERNAL_SERVER_ERROR))
            else:
                reply.set_result(future.result())

        with self._lock:
            try:
                future = self.executor.submit(task)
            except BrokenProcessPool:
                self.executor = self._create_executor()
                future = self.executor.submit(task)
        future.add_done_callback(set_reply)
        return reply


class WorkerPools:
    """One pool for reads and one for writes, so that a read is never queued behind writes."""

    def __init__(self, vault_config: VaultConfig) -> None:
        self.vault_config = vault_config
        self._readers = _WorkerPool(_READER_COUNT)
        self._writers = _WorkerPool(_WRITER_COUNT)

    def submit_request(
        self, token: Token, operation_name: str, body: bytes
    ) -> Future[StatusAndBody]:
        is_read = operations.OPERATIONS[operation_name].role == operations.READER
        task = partial(
            request_handler.handle_request, self.vault_config, token, operation_name, body
        )
        return self.submit_task(task, request_handler.build_error_response, is_read=is_read)

    def submit_task[T](
        self, task: Callable[[], T], convert_error: Callable[[AwikiError, int], T], *, is_read: bool
    ) -> Future[T]:
        """Run `task` in the pool for reads or for writes. See `_WorkerPool.submit_task`."""
        return (self._readers if is_read else self._writers).submit_task(task, convert_error)

    def close(self) -> None:
        """Cancel the queued requests, and wait for the running ones."""
        for pool in (self._readers, self._writers):
            pool.executor.shutdown(cancel_futures=True)
