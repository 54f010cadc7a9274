"""The HTTP client: timeouts, size limits, redirects and proxies.

The prompt hook loads this module to call a remote vault. `urllib.request` is slow to import, so
only a request that may use a proxy imports it.
"""

import http.client
import time
from contextlib import ExitStack, closing
from urllib.parse import quote, urljoin, urlsplit

from awiki.core.errors import AwikiError
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
_CHUNK_BYTES = 1 << 16
_ASCII_PUNCTUATION = r"""!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"""


class RequestError(AwikiError):
    """No usable response arrived. The message is only the cause; callers add the context.

    `was_sent` is False only if the server cannot have received the whole request.
    """

    def __init__(self, cause: str, *, was_sent: bool = True) -> None:
        super().__init__(cause)
        self.was_sent = was_sent


class RequestTimeoutError(RequestError):
    """A socket timeout or the total timeout expired."""


class ResponseTooLargeError(RequestError):
    """The response body exceeds `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"the response is over the size limit of {max_bytes / (1 << 20):g} MB")


class Response(Record):
    """`url` is the URL after redirects. `is_complete` is whether `body` reached Content-Length."""

    url: str
    status: int
    reason: str
    headers: http.client.HTTPMessage
    body: bytes
    is_complete: bool

    @property
    def is_success(self) -> bool:
        return _is_success(self.status)


def send_request(
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    *,
    socket_timeout: float,
    max_bytes: int,
    connect_timeout: float | None = None,
    total_timeout: float | None = None,
    max_error_bytes: int | None = None,
    use_proxy: bool = False,
    follow_redirects: bool = False,
) -> Response:
    """GET `url`, or POST `body` to it, and return the response whatever its status.

    `socket_timeout` limits each socket operation, `connect_timeout` replaces it while a direct
    connection is set up, and `total_timeout` limits the whole call. A 2xx body over `max_bytes`
    is an error; any other body is truncated to `max_error_bytes`, which defaults to `max_bytes`.
    `use_proxy` honours the environment's proxy variables. `follow_redirects` repeats the request
    at the new URL, so never combine it with credentials. Raises RequestError.
    """
    deadline = float("inf") if total_timeout is None else time.monotonic() + total_timeout
    error_limit = max_bytes if max_error_bytes is None else max_error_bytes

    def fetch_response() -> Response:
        current_url = url
        for _ in range(_MAX_REDIRECTS + 1):
            was_sent = use_proxy
            try:
                with ExitStack() as stack:
                    if use_proxy:
                        response = _open_with_urllib(current_url, headers, body, socket_timeout)
                    else:
                        connection = _create_connection(
                            current_url, connect_timeout or socket_timeout
                        )
                        stack.enter_context(closing(connection))
                        _write_request(connection, current_url, headers, body, socket_timeout)
                        was_sent = True
                        response = connection.getresponse()
                    stack.enter_context(response)
                    if follow_redirects and (target := _get_redirect_url(current_url, response)):
                        # The redirect's own body is never read, since it may be endless.
                        current_url = target
                        continue
                    content = (
                        _read_body(response, max_bytes, deadline)
                        if _is_success(response.status)
                        else response.read(error_limit)
                    )
                    return Response(
                        url=current_url,
                        status=response.status,
                        reason=response.reason,
                        headers=response.headers,
                        body=content,
                        is_complete=not response.length,
                    )
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise _convert_error(error, was_sent) from None
        raise RequestError(
            f"the server redirected more than {_MAX_REDIRECTS} times (HTTP {response.status})"
        )

    if total_timeout is None:
        return fetch_response()
    return _call_with_timeout(fetch_response, total_timeout)


def _is_success(status: int) -> bool:
    return 200 <= status < 300


def _create_connection(url: str, timeout: float) -> http.client.HTTPConnection:
    parts = urlsplit(url)
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.netloc, timeout=timeout)
    return http.client.HTTPSConnection(parts.netloc, timeout=timeout)


def _write_request(
    connection: http.client.HTTPConnection,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    socket_timeout: float,
) -> None:
    """Connect within the connection's own timeout, then send with `socket_timeout`."""
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    connection.connect()
    connection.sock.settimeout(socket_timeout)
    connection.request("GET" if body is None else "POST", target, body, headers)


def _open_with_urllib(
    url: str, headers: Mapping[str, str], body: bytes | None, socket_timeout: float
) -> http.client.HTTPResponse:
    """Send one request through the environment's proxy for `url`, if there is one."""
    from urllib import request
    from urllib.error import URLError

    # Unlike `build_opener`, this follows no redirect and opens no file: or ftp: URL.
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler())
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler())
    opener.add_handler(request.UnknownHandler())
    try:
        response: http.client.HTTPResponse = opener.open(
            request.Request(url, body, dict(headers)), timeout=socket_timeout
        )
    except URLError as error:
        raise error.reason if isinstance(error.reason, OSError) else OSError(error.reason) from None
    return response


def _get_redirect_url(url: str, response: http.client.HTTPResponse) -> str:
    """Return the URL to which `response` redirects a request for `url`, or ""."""
    location = response.headers.get("Location") or response.headers.get("URI")
    if response.status not in _REDIRECT_STATUSES or not location:
        return ""
    # `http.client` decodes headers as Latin-1, so this percent-encodes the original bytes.
    target = urljoin(url, quote(location, safe=_ASCII_PUNCTUATION, encoding="latin-1"))
    if not target.lower().startswith(("http://", "https://")):
        raise RequestError("the server redirects to a URL that is not http or https")
    return target


def _read_body(response: http.client.HTTPResponse, max_bytes: int, deadline: float) -> bytes:
    """Read at most `max_bytes` before the monotonic time `deadline`, or raise."""
    if (response.length or 0) > max_bytes:
        raise ResponseTooLargeError(max_bytes)
    content = bytearray()
    while chunk := response.read1(_CHUNK_BYTES):
        content += chunk
        if len(content) > max_bytes:
            raise ResponseTooLargeError(max_bytes)
        # Some servers send whitespace while they work, so the socket timeout never expires.
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return bytes(content)


def _convert_error(error: Exception, was_sent: bool) -> RequestError:
    error_class = RequestTimeoutError if isinstance(error, TimeoutError) else RequestError
    return error_class(str(getattr(error, "strerror", None) or error), was_sent=was_sent)


def _call_with_timeout(fetch_response: Callable[[], Response], timeout: float) -> Response:
    """Call `fetch_response` in a daemon thread, which is abandoned after `timeout` seconds.

    A socket timeout limits neither a DNS lookup nor headers that arrive one byte at a time.
    """
    import threading

    outcomes: list[Response | Exception] = []

    def store_outcome() -> None:
        try:
            outcomes.append(fetch_response())
        except Exception as error:
            outcomes.append(error)

    thread = threading.Thread(target=store_outcome, daemon=True)
    thread.start()
    thread.join(timeout)
    if not outcomes:
        raise RequestTimeoutError(f"timed out after {timeout} s")
    if isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return outcomes[0]
