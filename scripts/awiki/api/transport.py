"""Sends one operation to a server. No redirect or proxy is used, so only it receives the token."""

from http import HTTPStatus

from awiki.api import operations, serialization
from awiki.core import http
from awiki.core.errors import AwikiError, BusyError, FormatError, issue_notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from awiki.vault.registry import VaultConfig

_CONNECT_TIMEOUT = 5
_READ_OPERATION_TIMEOUT = 120
_WRITE_OPERATION_TIMEOUT = 900
_MAX_RESPONSE_BYTES = 256 << 20


def post_operation(entry: VaultConfig, name: str, arguments: dict[str, Any]) -> Any:
    """Call the operation `name` with `arguments` on the server of `entry`, and return its result.

    The server's error is raised here, and its notices are issued here.
    """
    body = serialization.encode_json(arguments)
    if len(body) > serialization.MAX_REQUEST_BYTES:
        raise AwikiError(
            f"the request is over the limit of {serialization.MAX_REQUEST_BYTES >> 20} MB"
        )
    response = _send_operation(entry, name, body)
    if response.status == HTTPStatus.UNAUTHORIZED:
        raise AwikiError(f"{entry.url} refused the token; ask its owner for a new one")
    if response.status == HTTPStatus.SERVICE_UNAVAILABLE:
        raise BusyError(f"the vault at {entry.url} is busy; try again")
    if location := response.headers.get("Location"):
        raise AwikiError(f"{entry.url} redirects to {location}; add the vault by its final URL")
    try:
        payload = serialization.decode_json(response.body)
    except FormatError as error:
        payload = f" ({error})" if response.status == HTTPStatus.OK else ""
    match payload:
        case {"error": {"type": str(error_type), "message": str(message)} as fields}:
            raise serialization.decode_error(error_type, message, str(fields.get("hint", "")))
        case {"result": result, "notices": list(notices)}:
            for message in notices:
                issue_notice(str(message))
            if operations.OPERATIONS[name].returns_local_times:
                from awiki.core import dates

                return dates.convert_entry_times(result, with_offset=False)
            return result
    raise AwikiError(
        f"{entry.url} answered {response.status} {response.reason} in an unexpected format"
        f"{payload if isinstance(payload, str) else ''}; check the URL and both awiki versions"
    )


def _send_operation(entry: VaultConfig, name: str, body: bytes) -> http.Response:
    if not (entry.token.isascii() and entry.token.isprintable()):
        raise AwikiError(f"the token for {entry.url} is not printable ASCII; check it")
    is_read_only = operations.OPERATIONS[name].role == operations.READER
    base_url = entry.url.partition("#")[0].partition("?")[0].rstrip("/")
    try:
        return http.send_request(
            base_url + serialization.URL_PREFIX + name,
            {"Authorization": f"Bearer {entry.token}", "Content-Type": "application/json"},
            body,
            connect_timeout=_CONNECT_TIMEOUT,
            socket_timeout=_READ_OPERATION_TIMEOUT if is_read_only else _WRITE_OPERATION_TIMEOUT,
            max_bytes=_MAX_RESPONSE_BYTES,
        )
    except http.ResponseTooLargeError as error:
        raise AwikiError(f"{entry.url}: {error}") from None
    except http.RequestError as error:
        if error.was_sent and not is_read_only:
            hint = "check in `awiki log` whether the change was made"
            raise AwikiError(f"{entry.url} did not answer ({error}); {hint}") from None
        raise AwikiError(f"cannot reach {entry.url} ({error}); check that it is served") from None
