"""Authorizes a request: its operation, its arguments and the role of its token."""

import annotationlib
import inspect
import re
from functools import cache
from typing import Any, NamedTuple

from awiki.api import operations, serialization
from awiki.api.operations import LOCAL, Operation
from awiki.core.errors import ForbiddenError, FormatError, NotFoundError, UsageError
from awiki.search.retrieval import TRANSFORMER_MODES
from awiki.server import argument_types
from awiki.server.tokens import ROLES, Token
from awiki.sources.fetching import Upload
from awiki.vault.vault import Vault

_MAX_FETCH_TIMEOUT_SECONDS = 600
# An absolute path, a home directory or a `..` component, whether bare or in a wikilink.
_ESCAPING_PATH = re.compile(r"^(?:\s*\[\[)?\s*(?:/|~\w*/)|(?<![^/\s\[])\.\.(?![^/\s\]|])")
# What a token with topics may call. The others read or write files that belong to no topic.
TOPIC_OPERATIONS = frozenset(
    (
        *("candidates", "close_handoff", "context", "delete", "find", "fix_tags", "graph"),
        *("handoff", "history", "ingest", "last_handoff", "link", "lint", "list_pages", "log"),
        *("openings", "passages", "pin", "prompt", "raw", "receive_page", "reingest", "rename"),
        *("save", "schema", "search", "show", "status", "suggest_tags", "topics", "undo", "unpin"),
        "usage",
    )
)


class Parameter(NamedTuple):
    annotation: Any
    is_required: bool


@cache
def get_parameters(operation_name: str) -> dict[str, Parameter]:
    """Return the operation's parameters, except the vault, with their evaluated types."""
    function = operations.load_function(operation_name)
    annotations = argument_types.evaluate_annotations(function)
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    _, *parameters = signature.parameters.values()
    return {
        parameter.name: Parameter(annotations[parameter.name], parameter.default is parameter.empty)
        for parameter in parameters
    }


def _require_role(token: Token, role: str, action: str) -> None:
    """Raise `ForbiddenError`, which names `action`, unless `token` has `role` or a higher one."""
    if role == LOCAL:
        raise ForbiddenError(
            f"{action} is not served", hint="do this on the machine that has the vault"
        )
    if ROLES.index(token.role) < ROLES.index(role):
        raise ForbiddenError(f"{action} needs the role {role}, and {token.name} has {token.role}")


def authorize_operation(token: Token, operation_name: str) -> Operation:
    """Return the operation. Raises an error if it does not exist or `token` may not call it."""
    operation = operations.OPERATIONS.get(operation_name)
    if operation is None:
        raise NotFoundError(
            f"this server has no operation {operation_name!r:.80}", hint="compare the versions"
        )
    _require_role(token, operation.role, operation_name)
    if token.topics and operation_name not in TOPIC_OPERATIONS:
        raise ForbiddenError(
            f"{operation_name} concerns the whole vault, and {token.name} is limited to the "
            f"topics {', '.join(token.topics)}"
        )
    return operation


def authorize_request(
    vault: Vault, token: Token, operation_name: str, body: bytes
) -> dict[str, Any]:
    """Return the validated arguments in `body`. Raises an error if the call is not permitted."""
    operation = authorize_operation(token, operation_name)
    values = _parse_arguments(operation_name, body)
    for name, role in (operation.argument_roles or {}).items():
        if values.get(name):
            _require_role(token, role, f"{operation_name} with {name}")
    for name in operation.path_arguments:
        value = values.get(name) or []
        # Checked before the lookup, whose error would reveal whether an outside path exists.
        if any(map(_ESCAPING_PATH.search, value if isinstance(value, list) else [value])):
            raise UsageError(
                f"{operation_name}: {name} leads outside the vault",
                hint="give a path relative to the vault's root, without `..`",
            )
    if values.get("mode") in TRANSFORMER_MODES and (
        vault.get_setting("search.mode") not in TRANSFORMER_MODES
    ):
        # These modes would make the server download a transformer.
        raise ForbiddenError("this mode is unavailable until the vault's owner sets search.mode")
    if "timeout" in values:
        values["timeout"] = min(values["timeout"], _MAX_FETCH_TIMEOUT_SECONDS)
    if "patient" in values:
        # Only the server updates the served index, so it must finish after the hook times out.
        values["patient"] = True
    return values


def _parse_arguments(operation_name: str, body: bytes) -> dict[str, Any]:
    """Decode `body`, and check it against the operation's signature."""
    try:
        values = serialization.decode_json(
            body or b"{}", allowed_types={serialization.get_wire_name(Upload)}
        )
    except FormatError as error:
        raise UsageError(f"the request is not valid: {error}") from None
    if not isinstance(values, dict):
        raise UsageError("the request must be a JSON object of arguments")
    parameters = get_parameters(operation_name)
    for name, value in values.items():
        if name not in parameters:
            raise UsageError(
                f"{operation_name} takes no argument {name!r:.80}", hint="compare the versions"
            )
        if not argument_types.matches_type(value, parameters[name].annotation):
            expected_type = argument_types.format_type(parameters[name].annotation)
            raise UsageError(f"{operation_name}: {name} must be {expected_type}")
    required = (name for name, parameter in parameters.items() if parameter.is_required)
    if missing := [name for name in required if name not in values]:
        raise UsageError(f"{operation_name} needs {', '.join(missing)}")
    return values
