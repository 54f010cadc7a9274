"""A client for version 2 of the X API. It sends the token only to the configured base URL."""

import json
import os
import re
import time
from http import HTTPStatus
from itertools import count
from typing import Any
from urllib.parse import urlencode

from awiki.core import http
from awiki.core.errors import AwikiError, issue_notice
from awiki.core.version import __version__

TOKEN_VARIABLE = "X_BEARER_TOKEN"
_SECURE_URL = r"https://.+|http://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:/.*)?"
_SOCKET_TIMEOUT = 60
_MAX_RESPONSE_BYTES = 16 << 20
_MAX_ATTEMPTS = 4
_MAX_QUOTED_CHARS = 300
_HINTS = {401: f"check {TOKEN_VARIABLE}", 402: "check your credit", 403: "check your access level"}


class InvalidRequestError(AwikiError):
    """The API answered HTTP 400: it does not accept a parameter."""


class XClient:
    """Waits for a rate limit that resets within `max_wait` seconds; a later reset is an error."""

    def __init__(self, base_url: str, max_wait: float) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise AwikiError(f"set {TOKEN_VARIABLE} to the bearer token of your X app")
        if not re.fullmatch(_SECURE_URL, base_url):
            raise AwikiError("follow.api_url must start with https://, or the token could be read")
        self._base_url, self._max_wait = base_url.rstrip("/"), max_wait
        # The timestamp at which the rate limit resets, for each path that has reached its limit.
        self._reset_times: dict[str, float] = {}

    def fetch_json(self, path: str, query: dict[str, str]) -> dict[str, Any]:
        """Return the JSON object at `path` with `query`, retrying after HTTP 429 and 5xx."""
        for attempt in count(1):
            self._wait_for_reset(self._reset_times.pop(path, 0) - time.time())
            response = self._send_request(f"{path}?{urlencode(query)}".rstrip("?"))
            status, payload = response.status, _parse_object(response.body)
            is_rate_limited = status == HTTPStatus.TOO_MANY_REQUESTS
            is_exhausted = is_rate_limited or response.headers.get("x-rate-limit-remaining") == "0"
            reset_time = response.headers.get("x-rate-limit-reset", "")
            if is_exhausted and reset_time.isdecimal():
                self._reset_times[path] = float(reset_time) + 1
            # For a missing or protected account, the API sends HTTP 200 with only `errors`.
            if status == HTTPStatus.OK and (payload.get("data") or "meta" in payload):
                return payload
            is_capped = "usage-capped" in str(payload.get("type"))
            if is_capped or attempt == _MAX_ATTEMPTS or (status < 500 and not is_rate_limited):
                break
            time.sleep(2 ** (attempt - 1))
        error_class = InvalidRequestError if status == HTTPStatus.BAD_REQUEST else AwikiError
        raise error_class(self._format_error(status, payload))

    def _wait_for_reset(self, delay: float) -> None:
        if delay > self._max_wait:
            minutes = f"{delay / 60 + 0.5:.0f}"
            raise AwikiError(f"X's rate limit ends in {minutes} min; the next update will resume")
        if delay > 0:
            issue_notice(f"waiting {delay:.0f} s for X's rate limit to end")
            time.sleep(delay)

    def _send_request(self, path: str) -> http.Response:
        try:
            return http.send_request(
                self._base_url + path,
                {"Authorization": f"Bearer {self._token}", "User-Agent": f"awiki/{__version__}"},
                socket_timeout=_SOCKET_TIMEOUT,
                max_bytes=_MAX_RESPONSE_BYTES,
                # A proxy could read the token in an unencrypted request.
                use_proxy=self._base_url.startswith("https"),
            )
        except http.RequestError as error:
            cause = self._sanitize_message(error)
            raise AwikiError(f"the X API could not be reached: {cause}") from None

    def _format_error(self, status: int, payload: dict[str, Any]) -> str:
        if 300 <= status < 400:
            return "the X API answered with a redirect, which is not followed; check follow.api_url"
        errors = payload.get("errors")
        error = errors[0] if isinstance(errors, list) and errors else payload
        error = error if isinstance(error, dict) else {}
        detail = error.get("detail") or error.get("message") or error.get("title") or "no details"
        status_text = "" if status == HTTPStatus.OK else f" (HTTP {status})"
        hint = f"; {_HINTS[status]}" if status in _HINTS else ""
        return f"the X API answered{status_text}: {self._sanitize_message(detail)}{hint}"

    def _sanitize_message(self, message: object) -> str:
        """Return `message` as one line of limited length, without the token."""
        return " ".join(str(message).replace(self._token, "the token").split())[:_MAX_QUOTED_CHARS]


def _parse_object(body: bytes) -> dict[str, Any]:
    """Return the JSON object in `body`, or an empty one if `body` is anything else."""
    try:
        payload = json.loads(body)
    except ValueError:
        return {}
    return payload if isinstance(payload, dict) else {}
