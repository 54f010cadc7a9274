"""The viewer's ASGI application: the Host check, login, CSRF protection and response headers.

Views run in the worker pools; see `dispatcher`.
"""

import asyncio
import ipaddress
import logging
from functools import partial
from http import HTTPStatus
from urllib.parse import parse_qsl, quote

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from awiki.core import app_directories
from awiki.core.errors import AwikiError, ForbiddenError, UsageError
from awiki.server import request_handler, settings
from awiki.server.viewer import dispatcher, login, templating, urls
from awiki.server.viewer.context import ViewRequest, ViewResponse
from awiki.server.viewer.login import SessionStore
from awiki.server.worker_pools import WorkerPools

_MAX_FORM_BYTES = 1 << 20
_DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Return whether the host name or address `host`, which has no port, denotes this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _convert_response(response: ViewResponse) -> Response:
    if response.file_path:
        return FileResponse(response.file_path, headers=response.headers)
    body = response.html.encode(errors="replace")
    return Response(body, response.status, response.headers, "text/html")


async def _read_form(request: Request) -> dict[str, str]:
    """Return the URL-encoded form in `request`, which must come from one of the viewer's pages."""
    # `same-site` is refused too, because it includes the other ports of this host.
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise ForbiddenError("this form was sent by another site")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise UsageError(f"the form is over the limit of {_MAX_FORM_BYTES >> 20} MB")
    return dict(parse_qsl(body.decode(errors="replace")))


class _Viewer:
    """The request handlers. `cookie_name` is unique to the port, since cookies ignore ports."""

    def __init__(self, pools: WorkerPools, sessions: SessionStore, cookie_name: str) -> None:
        self._pools = pools
        self._sessions = sessions
        self._cookie_name = cookie_name

    def _render_login(self, next_url: str, *, is_rejected: bool = False) -> Response:
        html = templating.render_template(
            "login",
            next_url=next_url,
            is_rejected=is_rejected,
            is_local=bool(self._sessions.owner_secret),
        )
        return _convert_response(ViewResponse(HTTPStatus.UNAUTHORIZED, html, {}))

    async def handle_login(self, request: Request) -> Response:
        if request.method == "POST":
            fields = await _read_form(request)
        else:
            # A server's token is long-lived, so it must not be in a URL, which proxies log.
            fields = dict(request.query_params) if self._sessions.owner_secret else {}
        next_url = urls.sanitize_local_url(fields.get("next", "/"))
        secret = fields.get("token", "").strip()
        if not (session := self._sessions.create_session(secret)):
            return self._render_login(next_url, is_rejected=bool(secret))
        response = RedirectResponse(next_url, HTTPStatus.SEE_OTHER)
        response.set_cookie(
            self._cookie_name,
            session.id,
            max_age=login.SESSION_SECONDS,
            secure=request.url.scheme == "https",
            httponly=True,
            # `strict` would ask for a login after each click on a shared link.
            samesite="lax",
        )
        return response

    async def handle_view(self, request: Request) -> Response:
        path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
        url = quote(path) + (query and f"?{query}")
        session, token = self._sessions.find_session(request.cookies.get(self._cookie_name, ""))
        is_post = request.method == "POST"
        if not session:
            return self._render_login("/" if is_post else url)
        parameters = await _read_form(request) if is_post else dict(request.query_params)
        if is_post and not login.is_same_secret(parameters.get("csrf", ""), session.csrf_token):
            raise ForbiddenError("this form has expired", hint="reload the page, and try again")
        if is_post and path == "/logout":
            self._sessions.delete_session(session.id)
            response = RedirectResponse("/", HTTPStatus.SEE_OTHER)
            response.delete_cookie(self._cookie_name)
            return response
        is_fragment = "x-awiki-fragment" in request.headers
        view_request = ViewRequest(path, url, parameters, is_post, is_fragment, session.csrf_token)
        task = partial(dispatcher.handle_view, self._pools.vault_config, token, view_request)
        future = self._pools.submit_task(
            task, templating.render_error, is_read=not (is_post and dispatcher.is_action(path))
        )
        return _convert_response(await asyncio.wrap_future(future))


def _require_known_host(request: Request) -> None:
    """Refuse a name that another site may have rebound to the loopback address."""
    host = request.headers.get("host", "").lower()
    name = host if host.endswith("]") else host.rpartition(":")[0] or host
    if not is_loopback(name) and name not in settings.load_settings().hosts:
        raise ForbiddenError(
            f"the host name {name!r:.100} is not allowed",
            hint="use localhost; for a reverse proxy, add the name to `hosts` in server.yaml",
        )


def create_app(pools: WorkerPools, sessions: SessionStore, bind: str, port: int) -> ASGIApp:
    """Return the viewer for a server that listens on `bind` and `port`."""
    viewer = _Viewer(pools, sessions, f"awiki_{port}")
    static_files = StaticFiles(
        directory=app_directories.get_bundled_path("templates", "viewer/static")
    )

    def handle_error(_: Request, error: Exception) -> Response:
        assert isinstance(error, AwikiError | ClientDisconnect)
        if isinstance(error, ClientDisconnect):
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        if isinstance(error, ForbiddenError | UsageError):
            status = request_handler.get_error_status(error)
            return _convert_response(templating.render_error(error, status))
        logging.error("%s", error)
        public_error = AwikiError("the server cannot read its settings", hint="see its log")
        return _convert_response(
            templating.render_error(public_error, HTTPStatus.INTERNAL_SERVER_ERROR)
        )

    inner_app = Starlette(
        routes=[
            Mount("/static", static_files),
            Route("/login", viewer.handle_login, methods=["GET", "POST"]),
            Route("/{path:path}", viewer.handle_view, methods=["GET", "POST"]),
        ],
        exception_handlers={AwikiError: handle_error, ClientDisconnect: handle_error},
    )

    async def handle_connection(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    # The URL of a static file has a hash of its content.
                    headers["Cache-Control"] = "max-age=86400"
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app: ASGIApp = inner_app
        if scope["type"] == "http" and is_loopback(bind):
            try:
                _require_known_host(Request(scope))
            except AwikiError as error:
                app = handle_error(Request(scope), error)
        await app(scope, receive, send_with_headers)

    return handle_connection


def is_viewer_request(scope: Scope) -> bool:
    """Return whether `scope` is a browser's request, as opposed to one for the API or MCP."""
    return scope["type"] == "http" and not (
        scope["path"].startswith(("/v1/", "/mcp", "/.well-known/"))
    )
