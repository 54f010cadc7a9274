"""Requests chat completions from an OpenAI-compatible server."""

import json
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from awiki.core import http
from awiki.curation.llm import errors

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# Bad Request, Content Too Large and Unprocessable Content concern one prompt, not the server.
_PROMPT_ERROR_STATUSES = (400, 413, 422)
_MAX_ERROR_BYTES = 4096
_TEXT_PART_TYPES = ("text", "output_text")
# A smaller `usage.prompt_tokens` is a placeholder, not the size of a context window.
_MIN_CONTEXT_TOKENS = 256
# Ollama truncates a prompt to its context length or to half of it, give or take a few tokens.
_CONTEXT_MARGIN_TOKENS = 4


class _SchemaUnsupportedError(errors.ReplyError):
    """The server does not support `response_format`."""


def request_completion(base_url: str, api_key: str, request: dict[str, Any], timeout: int) -> str:
    """Post `request` to the server at `base_url`, and return the text of the completion.

    If the server rejects `response_format`, the request is repeated without it. Each attempt
    may take `timeout` seconds. An empty `api_key` sends no Authorization header.
    """
    url = base_url.rstrip("/") + "/chat/completions"
    try:
        body = _post_request(url, api_key, request, timeout)
    except _SchemaUnsupportedError:
        fallback = {name: value for name, value in request.items() if name != "response_format"}
        body = _post_request(url, api_key, fallback, timeout)
    prompt = "\n".join(message["content"] for message in request["messages"])
    return _extract_text(body, prompt)


def _post_request(url: str, api_key: str, request: dict[str, Any], timeout: int) -> bytes:
    """Return the response body. Redirects are not followed, since they would forward `api_key`."""
    headers = {"Content-Type": "application/json", "User-Agent": "awiki"}
    headers |= {"Authorization": f"Bearer {api_key}"} if api_key else {}
    try:
        response = http.send_request(
            url,
            headers,
            json.dumps(request).encode(),
            socket_timeout=timeout,
            total_timeout=timeout,
            max_bytes=errors.MAX_REPLY_BYTES,
            max_error_bytes=_MAX_ERROR_BYTES,
            # Prompts for a local server must not leave the machine through a proxy.
            use_proxy=urlsplit(url).hostname not in _LOOPBACK_HOSTS,
        )
    except http.RequestTimeoutError:
        raise errors.create_timeout_error(timeout) from None
    except http.ResponseTooLargeError:
        raise errors.create_size_limit_error() from None
    except (http.RequestError, ValueError) as error:
        cause = _sanitize_message(str(error), api_key)
        raise errors.ModelUnavailableError(
            f"model.base_url could not be reached: {cause}"
        ) from None
    if not response.is_success:
        raise _create_status_error(response, api_key)
    return response.body


def _sanitize_message(message: str, api_key: str) -> str:
    return errors.format_excerpt(message.replace(api_key, "(the key)") if api_key else message)


def _create_status_error(response: http.Response, api_key: str) -> Exception:
    body = response.body.decode(errors="replace")
    detail = _sanitize_message(body or response.reason, api_key)
    message = f"the model's server answered HTTP {response.status}: {detail}"
    if response.status in _PROMPT_ERROR_STATUSES:
        is_schema_error = "response_format" in body or "json_schema" in body
        return (_SchemaUnsupportedError if is_schema_error else errors.ReplyError)(message)
    delay = response.headers.get("Retry-After", "").strip()
    is_rate_limit = response.status == HTTPStatus.TOO_MANY_REQUESTS
    error_class = errors.RateLimitError if is_rate_limit else errors.ModelUnavailableError
    return error_class(message, int(delay[:9]) if delay.isdecimal() else 0)


def _is_truncated(prompt: str, token_count: int) -> bool:
    """Return whether `token_count`, which the server reported, cannot cover all of `prompt`.

    It cannot if it is below the number of words, or if it is the size of a context window.
    """
    if token_count < _MIN_CONTEXT_TOKENS:
        return False
    is_window_size = any(
        abs(token_count - (1 << exponent)) <= _CONTEXT_MARGIN_TOKENS for exponent in range(11, 21)
    )
    return is_window_size or token_count < len(prompt.split())


def _extract_text(body: bytes, prompt: str) -> str:
    """Return the reply in the response `body`, provided that the server read all of `prompt`."""
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        text, finish_reason = choice["message"]["content"], choice.get("finish_reason")
        if isinstance(text, list):
            text = (
                "".join(part["text"] for part in text if part["type"] in _TEXT_PART_TYPES) or None
            )
        token_count = (completion.get("usage") or {}).get("prompt_tokens")
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        excerpt = errors.format_excerpt(body.decode(errors="replace"))
        raise errors.ModelUnavailableError(
            f"the server sent no chat completion: {excerpt}"
        ) from None
    if isinstance(token_count, int) and _is_truncated(prompt, token_count):
        raise errors.PromptTruncatedError(token_count)
    if finish_reason == "length":
        raise errors.ReplyError("the reply was cut off; lower model.input_chars")
    if finish_reason == "content_filter" or not isinstance(text, str):
        raise errors.ReplyError("the model declined to answer")
    return text
