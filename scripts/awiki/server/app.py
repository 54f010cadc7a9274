"""The HTTP application: `POST /v1/OPERATION` and `/mcp` with a bearer token, and the viewer."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any

from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from awiki.api import operations, serialization
from awiki.api.wiki import Wiki
from awiki.core.errors import AwikiError, issue_notice
from awiki.server import authorization, mcp_tools, request_handler, tokens
from awiki.server.tokens import Token
from awiki.server.viewer import app as viewer
from awiki.server.viewer.login import SessionStore
from awiki.server.worker_pools import WorkerPools

_MAX_READ_REQUEST_BYTES = 1 << 20
_TOKEN_SCOPE_KEY = "awiki.token"
_HEADERS_BY_STATUS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


class _ServedWiki(Wiki):
    """Runs operations in `pools` as `token`, so that MCP calls are authorized like HTTP calls."""

    def __init__(self, pools: WorkerPools, token: Token) -> None:
        self._vault_configs = [pools.vault_config.copy_with(path="")]
        self._pools = pools
        self._token = token

    def _run_operation(self, name: str, /, *args: object, **kwargs: object) -> Any:
        request_body = serialization.encode_json(operations.bind_arguments(name, args, kwargs))
        _, reply_body = self._pools.submit_request(self._token, name, request_body).result()
        reply = serialization.decode_json(reply_body)
        if error := reply.get("error"):
            raise serialization.decode_error(error["type"], error["message"], error.get("hint", ""))
        for message in reply["notices"]:
            issue_notice(message)
        return operations.finish_result(name, reply["result"], "")


def _build_response(reply: request_handler.StatusAndBody) -> Response:
    status, body = reply
    return Response(body, status, _HEADERS_BY_STATUS.get(status), "application/json")


def _build_error_response(status: HTTPStatus, message: str) -> Response:
    return _build_response(request_handler.build_error_response(AwikiError(message), status))


def create_app(pools: WorkerPools, bind: str, port: int) -> ASGIApp:
    """Return the ASGI application for `bind` and `port`, which runs every operation in `pools`."""
    viewer_app = viewer.create_app(pools, SessionStore(), bind, port)

    def open_wiki(context: Context) -> Wiki:
        request: Any = context.request_context.request
        return _ServedWiki(pools, request.scope[_TOKEN_SCOPE_KEY])

    mcp_server = mcp_tools.create_mcp_server(open_wiki)

    @mcp_server.custom_route(serialization.URL_PREFIX + "{name}", ["POST"])  # type: ignore[untyped-decorator]
    async def handle_post(request: Request) -> Response:
        try:
            return await _dispatch_request(pools, request)
        except AwikiError as error:
            return _build_response(request_handler.build_error_response(error))
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)

    inner_app = mcp_server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        # This check would reject a reverse proxy's host name, and a web page has no token anyway.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    async def handle_connection(scope: Scope, receive: Receive, send: Send) -> None:
        if viewer.is_viewer_request(scope):
            await viewer_app(scope, receive, send)
            return
        error_response = _authenticate_request(scope) if scope["type"] != "lifespan" else None
        await (error_response or inner_app)(scope, receive, send)

    return handle_connection


def _authenticate_request(scope: Scope) -> Response | None:
    """Store the request's token in `scope`. Return an error response if there is no valid token."""
    scheme, _, secret = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    try:
        token = tokens.find_token(secret.strip()) if scheme.lower() == b"bearer" else None
    except (AwikiError, OSError) as error:
        logging.error("%s", error)
        message = "the server cannot read its settings"
        return _build_error_response(HTTPStatus.INTERNAL_SERVER_ERROR, message)
    if not token:
        return _build_error_response(HTTPStatus.UNAUTHORIZED, "send a valid bearer token")
    scope[_TOKEN_SCOPE_KEY] = token
    return None


async def _dispatch_request(pools: WorkerPools, request: Request) -> Response:
    """Check the token's role, read the body up to the size limit, and pass it to a worker."""
    name, token = request.path_params["name"], request.scope[_TOKEN_SCOPE_KEY]
    is_read = authorization.authorize_operation(token, name).role == operations.READER
    max_bytes = _MAX_READ_REQUEST_BYTES if is_read else serialization.MAX_REQUEST_BYTES
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            message = f"the request is over the limit of {max_bytes >> 20} MB"
            return _build_error_response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    reply = await asyncio.wrap_future(pools.submit_request(token, name, bytes(body)))
    return _build_response(reply)
