"""Starts the HTTP server and the MCP server on stdio. Both need the `server` extra."""

import json
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING

from awiki.api import operations
from awiki.api.wiki import Wiki
from awiki.core import platform, templates
from awiki.core.errors import AwikiError
from awiki.hosts import invocation
from awiki.index import note_watcher
from awiki.server.tokens import Token
from awiki.vault import loader
from awiki.vault.registry import VaultConfig

if TYPE_CHECKING:
    from starlette.types import ASGIApp
    from uvicorn import Server

    from awiki.server.worker_pools import WorkerPools

DEFAULT_VIEWER_PORT = 8732
_VIEWER_BIND = "127.0.0.1"
_VIEWER_PACKAGES = ("jinja2", "markdown_it", "mdit_py_plugins", "nh3", "pygments", "rustworkx")
_SHUTDOWN_TIMEOUT_SECONDS = 30
# Each open agent session starts one, and they share the limit on file watches.
_EXPECTED_MCP_PROCESSES = 8


def require_server_extra(packages: tuple[str, ...] = ()) -> None:
    """Raise `AwikiError` unless `packages` and a supported MCP SDK are installed."""
    # `find_spec` on a submodule would import the whole SDK, which takes a second.
    spec = find_spec("mcp")
    has_sdk = spec and os.path.isdir(f"{os.path.dirname(spec.origin or '')}/server/mcpserver")
    if not (has_sdk and all(map(find_spec, packages))):
        raise AwikiError(
            "this needs the server extra",
            hint="run ./install.sh --server, "
            "or in awiki's clone: python3 -m pip install '.[server]'",
        )


def serve_http(
    vault: str | None, bind: str, port: int, on_ready: Callable[[str, str], None]
) -> None:
    """Serve `vault` until SIGINT or SIGTERM. `on_ready` receives the vault's root and its URL."""
    require_server_extra(_VIEWER_PACKAGES)
    from awiki.server import app

    vault_config = loader.select_vaults(vault)[0]
    root = loader.open_entry(vault_config).root
    listener = _create_listener(bind, port)
    port = listener.getsockname()[1]
    with _start_workers(vault_config) as pools:
        # This request builds the index, so that the first client does not wait for it.
        warm_up = pools.submit_request(Token("server", operations.READER, ""), "status", b"")
        server = _create_server(app.create_app(pools, bind, port))
        warm_up.result()
        on_ready(root, f"http://{f'[{bind}]' if ':' in bind else bind}:{port}")
        server.run([listener])


def serve_viewer(vault: str | None, port: int | None, on_ready: Callable[[str, str], None]) -> None:
    """Serve the viewer of `vault` to its owner, on loopback, until SIGINT or SIGTERM.

    `on_ready` receives the login URL, and another one that works once.
    """
    vault_config = loader.select_vaults(vault)[0]
    if vault_config.url:
        raise AwikiError(
            f"{vault_config.name} is a remote vault",
            hint=f"open {vault_config.url} in a browser, and log in with your token",
        )
    require_server_extra(_VIEWER_PACKAGES)
    from awiki.server.viewer import app, login

    loader.open_entry(vault_config)
    try:
        listener = _create_listener(_VIEWER_BIND, DEFAULT_VIEWER_PORT if port is None else port)
    except AwikiError as error:
        if port is not None:
            raise AwikiError(error.message, hint="choose another --port") from None
        listener = _create_listener(_VIEWER_BIND, 0)
    port = listener.getsockname()[1]
    sessions = login.SessionStore(secrets.token_urlsafe(24))
    with _start_workers(vault_config) as pools:
        server = _create_server(app.create_app(pools, sessions, _VIEWER_BIND, port))
        url = f"http://{_VIEWER_BIND}:{port}/login?token="
        on_ready(url + sessions.owner_secret, url + sessions.create_one_time_secret())
        server.run([listener])


def _start_workers(vault_config: VaultConfig) -> closing[WorkerPools]:
    from awiki.server.worker_pools import WorkerPools

    # uvicorn re-raises the signal after it stops, which would end the process before `pools.close`.
    platform.suppress_sigterm()
    return closing(WorkerPools(vault_config))


def _create_server(application: ASGIApp) -> Server:
    import uvicorn

    config = uvicorn.Config(
        application,
        log_level="warning",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)


def _create_listener(bind: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        listener = socket.create_server((bind, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise AwikiError(
            f"cannot listen on {bind}:{port}: {cause}", hint="see --bind, --port"
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def render_systemd_unit(options: list[str]) -> str:
    """Return a systemd unit that runs `awiki serve` from this installation with `options`."""
    argv = (*invocation.get_awiki_command(), "serve", *options)
    command = " ".join(json.dumps(argument, ensure_ascii=False) for argument in argv)
    escaped_command = command.replace("%", "%%").replace("$", "$$")
    return templates.render_template("server/awiki.service", command=escaped_command)


def serve_stdio(vault: str | None) -> None:
    """Serve MCP on stdin and stdout. An empty directory is first initialized as a vault."""
    require_server_extra()
    from awiki.server import mcp_tools

    root = loader.select_vaults(vault)[0].path
    if os.path.isdir(root) and all(name.startswith(".") for name in os.listdir(root)):
        from awiki.maintenance.setup import vault_init

        vault_init.init_vault(root)
    note_watcher.enable_note_watcher(_EXPECTED_MCP_PROCESSES)
    mcp_tools.create_mcp_server(lambda _: Wiki(vault)).run()
