"""Runs an operation on a vault's server."""

import os
import time

from awiki.api import operations
from awiki.core import app_directories, files
from awiki.core.errors import AwikiError, BusyError, UsageError
from awiki.vault.registry import VaultConfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HOOK_TIMEOUT_SECONDS = 0.4
_COOLDOWN_SECONDS = 300
_BUSY_TIMEOUT_SECONDS = 60
# The client derives these from the working directory, so a call may go on without them.
_DERIVED_ARGUMENTS = ("current_project", "default_project")


def call_remote_operation(vault_config: VaultConfig, name: str, arguments: dict[str, Any]) -> Any:
    """Return the result, or raise the error, of the operation `name` on the vault's server."""
    operation = operations.OPERATIONS[name]
    if operation.sends_conversations and not vault_config.send_conversations:
        raise AwikiError(
            f"{vault_config.name} is a remote vault, which is sent no conversations until you run "
            f"`awiki vault add {vault_config.name} {vault_config.url} --send-conversations`"
        )
    if operation.remote_handler:
        return operations.import_symbol(operation.remote_handler)(vault_config, **arguments)
    if operation.role == operations.LOCAL:
        raise AwikiError(
            f"{vault_config.name} is a remote vault", hint="do this on the machine that serves it"
        )
    # A callback, such as `progress`, cannot be serialized.
    arguments = {key: value for key, value in arguments.items() if not callable(value)}
    if not arguments.get("patient", True):
        return _call_with_circuit_breaker(vault_config, name, arguments)
    return send_request(vault_config, name, arguments)


def fetch_status(vault_config: VaultConfig, **arguments: Any) -> Any:
    """Return the result of `status`, with the vault's URL in place of the server's directory."""
    status = send_request(vault_config, "status", arguments)
    status.vault = vault_config.url
    return status


def verify_token(url: str, token: str) -> None:
    """Raise `AwikiError` unless the server at `url` is reachable and accepts `token`."""
    send_request(VaultConfig("", "", url, token), "topics", {})


def send_request(vault_config: VaultConfig, name: str, arguments: dict[str, Any]) -> Any:
    """Request the operation `name`, retrying for `_BUSY_TIMEOUT_SECONDS` while the vault is busy.

    It is repeated without one of `_DERIVED_ARGUMENTS` if the server does not know that. No other
    error is retried, because the server may already have run the operation.
    """
    from awiki.api import transport

    # Defaults are omitted, because a server of an earlier version rejects unknown arguments.
    defaults = operations.load_function(name).__kwdefaults__ or {}
    arguments = {
        key: value
        for key, value in arguments.items()
        if key not in defaults or not (value == defaults[key] or (value, defaults[key]) == ([], ()))
    }
    deadline, delay = time.monotonic() + _BUSY_TIMEOUT_SECONDS, 0.05
    while True:
        try:
            return transport.post_operation(vault_config, name, arguments)
        except UsageError as error:
            for key in arguments.keys() & _DERIVED_ARGUMENTS:
                if f"takes no argument {key!r}" in str(error):
                    del arguments[key]
                    return send_request(vault_config, name, arguments)
            raise
        except BusyError:
            if time.monotonic() > deadline:
                raise
        # The jitter keeps clients that were rejected together from retrying together.
        time.sleep(delay * (1 + os.urandom(1)[0] / 256))
        delay = min(delay * 2, 1.0)


def _call_with_circuit_breaker(
    vault_config: VaultConfig, name: str, arguments: dict[str, Any]
) -> Any:
    """Call the server within `_HOOK_TIMEOUT_SECONDS`.

    After a failure, calls return [] without a request for `_COOLDOWN_SECONDS`.
    """
    server_key = app_directories.hash_path(vault_config.url + vault_config.token)
    marker_path = os.path.join(app_directories.get_cache_directory(), "failed", server_key)
    if (
        os.path.exists(marker_path)
        and abs(time.time() - os.path.getmtime(marker_path)) < _COOLDOWN_SECONDS
    ):
        return []
    from contextlib import suppress
    from queue import Empty, SimpleQueue
    from threading import Thread

    from awiki.api import transport

    outcomes: SimpleQueue[Any] = SimpleQueue()

    def post_request() -> None:
        try:
            outcomes.put(transport.post_operation(vault_config, name, arguments))
        except AwikiError as error:
            outcomes.put(error)

    # The request runs in a thread because a socket timeout does not cover DNS resolution.
    Thread(target=post_request, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=_HOOK_TIMEOUT_SECONDS)
    except Empty, TimeoutError:
        outcome = AwikiError(f"{vault_config.url} did not answer within {_HOOK_TIMEOUT_SECONDS} s")
    if not isinstance(outcome, AwikiError):
        return outcome
    with suppress(OSError):
        files.write_private_file(marker_path, b"", durable=False)
    raise outcome
