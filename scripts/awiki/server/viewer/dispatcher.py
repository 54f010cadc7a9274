"""Routing one request to its view or action. This runs in a worker process."""

import logging
import os
import warnings
from http import HTTPStatus

from awiki.api import operations
from awiki.core import platform
from awiki.core.errors import AwikiError, NotFoundError, Notice, describe_error
from awiki.git.config import commit_writes
from awiki.server import request_handler, sanitizer
from awiki.server.tokens import Token
from awiki.server.viewer import attachments, templating
from awiki.server.viewer.context import TemplateVariables, ViewContext, ViewRequest, ViewResponse
from awiki.vault import loader
from awiki.vault.registry import VaultConfig
from awiki.vault.scan_scope import ScanScope

_ACTION_PREFIX = "/action/"
# The name of the view module and of the template, by the first segment of the path.
_VIEWS = {
    "": "home",
    "search": "search",
    "page": "page",
    "review": "review",
    "recall": "recall",
    "graph": "graph",
}


def is_action(path: str) -> bool:
    """Return whether a POST to `path` changes the vault."""
    return path.startswith(_ACTION_PREFIX)


def handle_view(entry: VaultConfig, token: Token | None, request: ViewRequest) -> ViewResponse:
    """Answer `request` from the vault `entry` for `token`, or for the owner if that is None."""
    root = os.path.realpath(entry.path)
    variables: TemplateVariables = {
        "request": request,
        "token": token,
        "vault_name": os.path.basename(root),
    }
    # A person waits for one page at a time, so the scan may use a second core, as a command does.
    # The worker's other thread only waits for the server to exit.
    platform.set_idle_thread_count(1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Notice)
            vault = (
                request_handler.open_vault(entry, token)
                if token
                else loader.open_entry(entry, commit_hook=commit_writes)
            )
            return _route_request(ViewContext(vault, token, request), variables)
    except AwikiError as error:
        message, status = str(error), request_handler.get_error_status(error)
    except OSError as error:
        message, status = describe_error(error), HTTPStatus.INTERNAL_SERVER_ERROR
    except Exception:
        # A bug in one view must neither stop the worker nor send a traceback to the browser.
        logging.exception("the view of %r failed", request.path)
        message = "this request failed on the server; see the server's log"
        status = HTTPStatus.INTERNAL_SERVER_ERROR
    finally:
        platform.set_idle_thread_count(0)
    message = sanitizer.sanitize_message(root, message) if token else message
    return templating.render_error(AwikiError(message), status, **variables)


def _route_request(context: ViewContext, variables: TemplateVariables) -> ViewResponse:
    # Views are imported on first use, so that a search does not wait for the graph's libraries.
    request = context.request
    if request.is_post and is_action(request.path):
        from awiki.server.viewer import actions

        return actions.run_action(context, request.path.removeprefix(_ACTION_PREFIX))
    segment, _, file_path = request.path[1:].partition("/")
    if segment == "file":
        return attachments.serve_file(context, file_path)
    if segment not in _VIEWS or (file_path and segment != "page"):
        raise NotFoundError("nothing is at this address")
    name = _VIEWS[segment]
    build_view = operations.import_symbol(f"awiki.server.viewer.views.{name}:build_view")
    with ScanScope(context.vault):
        variables = variables | build_view(context)
    html = templating.render_template(name, screen=name, can_call=context.can_call, **variables)
    return ViewResponse(HTTPStatus.OK.value, html, {})
