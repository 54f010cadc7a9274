"""Handling one request, from its body to its response. This runs in a worker process."""

import logging
import os
import warnings
from http import HTTPStatus
from typing import Any

from awiki.api import operations, serialization
from awiki.core import dates, errors, platform
from awiki.core.errors import (
    AwikiError,
    BusyError,
    ConflictError,
    NotFoundError,
    Notice,
    UsageError,
    describe_error,
)
from awiki.git.config import commit_writes
from awiki.index import topic_view
from awiki.server import authorization, sanitizer, settings
from awiki.server.tokens import Token
from awiki.vault import authorship, loader, offer_history
from awiki.vault.registry import VaultConfig
from awiki.vault.vault import Vault

# The HTTP status and the JSON body.
StatusAndBody = tuple[int, bytes]

# A regular expression can backtrack indefinitely, and blocks index updates while it runs.
_REGEX_TIMEOUT_SECONDS = 3
_STATUS_BY_ERROR_TYPE = {
    UsageError: HTTPStatus.BAD_REQUEST,
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    BusyError: HTTPStatus.SERVICE_UNAVAILABLE,
}


def get_error_status(error: AwikiError) -> int:
    """Return the HTTP status for the type of `error`."""
    statuses = (
        code for error_type, code in _STATUS_BY_ERROR_TYPE.items() if isinstance(error, error_type)
    )
    return int(next(statuses, HTTPStatus.UNPROCESSABLE_ENTITY))


def build_error_response(error: AwikiError, status: int = 0, message: str = "") -> StatusAndBody:
    """Return the response for `error`. `status` and `message` override those of the error."""
    body = {"error": serialization.encode_error(error, message)}
    return int(status or get_error_status(error)), serialization.encode_json(body)


def handle_request(
    entry: VaultConfig, token: Token, operation_name: str, body: bytes
) -> StatusAndBody:
    """Run `operation_name` on the vault `entry` for `token`, with the JSON arguments in `body`."""
    root = os.path.realpath(entry.path)
    try:
        with warnings.catch_warnings(record=True) as caught_warnings:
            warnings.simplefilter("always", Notice)
            result = _run_operation(entry, token, operation_name, body)
        if operation_name == "context":
            _record_offers(root, token, [hit.path for hit in result])
        if operations.OPERATIONS[operation_name].returns_local_times:
            result = dates.convert_entry_times(result, with_offset=True)
        notices = [
            sanitizer.sanitize_message(root, str(warning.message))
            for warning in caught_warnings
            if warning.category is Notice
        ]
        return HTTPStatus.OK.value, serialization.encode_json(
            {"result": result, "notices": notices}
        )
    except AwikiError as error:
        return build_error_response(error, message=sanitizer.sanitize_message(root, str(error)))
    except OSError as error:
        message = sanitizer.sanitize_message(root, describe_error(error))
    except Exception:
        # A bug in one request must neither stop the worker nor send a traceback to the caller.
        logging.exception("%s failed for %s", operation_name, token.name)
        message = f"{operation_name} failed on the server; see the server's log"
    return build_error_response(AwikiError(message), HTTPStatus.INTERNAL_SERVER_ERROR)


def _record_offers(vault_root: str, token: Token, paths: list[str]) -> None:
    """Log the reply to a prompt hook. A request names no conversation, so each day is one."""
    conversation = f"{dates.format_today()} {token.name}"
    offer_history.record_offer(
        vault_root,
        paths,
        conversation=conversation,
        agent="",
        event=offer_history.PROMPT,
        project="",
    )


def open_vault(entry: VaultConfig, token: Token) -> Vault:
    """Open the vault `entry` under the access policy of `token`, as the working directory."""
    hides_conversations = not settings.load_settings().serve_conversations
    vault = loader.open_entry(
        entry,
        caller=token.name,
        hides_conversations=hides_conversations,
        is_admin=token.role == operations.ADMIN,
        commit_hook=commit_writes,
    )
    # Some operations resolve a path argument against the working directory first.
    os.chdir(vault.root)
    authorship.record_served(vault)
    return topic_view.open_topic_view(vault, token.topics) if token.topics else vault


def _run_operation(entry: VaultConfig, token: Token, operation_name: str, body: bytes) -> Any:
    vault = open_vault(entry, token)
    arguments = authorization.authorize_request(vault, token, operation_name, body)
    function = operations.load_function(operation_name)
    if not arguments.get("regex"):
        return sanitizer.sanitize_result(vault, function(vault, **arguments))
    try:
        platform.set_timeout_alarm(_REGEX_TIMEOUT_SECONDS)
        return function(vault, **arguments)
    except TimeoutError:
        raise UsageError(
            f"the regular expression timed out after {_REGEX_TIMEOUT_SECONDS} s; simplify it"
        ) from None
    finally:
        platform.set_timeout_alarm(0)
