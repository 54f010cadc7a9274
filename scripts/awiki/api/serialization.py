"""Arguments, results and errors as JSON. A value that JSON has no type for carries a `$type`."""

import binascii
import json

from awiki.api import operations
from awiki.core import files
from awiki.core.errors import AwikiError, FormatError
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any

URL_PREFIX = "/v1/"
# The largest file in base64, which adds a third, plus a margin for the other arguments.
MAX_REQUEST_BYTES = files.MAX_FILE_BYTES * 3 // 2
# The `error.type` of each error class. Clients of other versions depend on the keys, so a key stays
# the same when its class is renamed or moved. A class that is not listed is sent as its nearest
# listed base class.
ERROR_WIRE_NAMES = {
    "errors.AwikiError": "awiki.core.errors:AwikiError",
    "errors.BusyError": "awiki.core.errors:BusyError",
    "errors.ConflictError": "awiki.core.errors:ConflictError",
    "errors.FormatError": "awiki.core.errors:FormatError",
    "errors.MissingPackageError": "awiki.core.errors:MissingPackageError",
    "errors.NotFoundError": "awiki.core.errors:NotFoundError",
    "errors.UsageError": "awiki.core.errors:UsageError",
    "git_program.MissingGitError": "awiki.core.git_program:MissingGitError",
    "index.refresh.TooMuchError": "awiki.index.indexer:IndexUpdateDeferredError",
    "models.failures.CapError": "awiki.curation.llm.errors:QuotaExceededError",
    "models.failures.ReplyError": "awiki.curation.llm.errors:ReplyError",
    "models.failures.UnavailableError": "awiki.curation.llm.errors:ModelUnavailableError",
    "pages.lookup.AmbiguousError": "awiki.index.lookup:AmbiguousNameError",
    "server.admission.ForbiddenError": "awiki.core.errors:ForbiddenError",
    "sources.merging.MergeError": "awiki.sources.merge:MergeError",
    "writing.swap.EditedMeanwhileError": "awiki.vault.file_replacement:ConcurrentModificationError",
}
_WIRE_NAME_BY_REFERENCE = {
    reference: wire_name
    for wire_name, reference in (operations.RECORD_WIRE_NAMES | ERROR_WIRE_NAMES).items()
}
_TYPE_KEY = "$type"


def get_wire_name(cls: type[Record | AwikiError]) -> str:
    """Return the `$type` of a record class, or the `error.type` of an error class."""
    for candidate in cls.__mro__ if issubclass(cls, AwikiError) else [cls]:
        reference = f"{candidate.__module__}:{candidate.__qualname__}"
        if reference in _WIRE_NAME_BY_REFERENCE:
            return _WIRE_NAME_BY_REFERENCE[reference]
    raise TypeError(f"{cls.__qualname__} has no wire name; add it to RECORD_WIRE_NAMES")


def _encode_value(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Record):
        fields = {name: _encode_value(item) for name, item in value.as_dict().items()}
        return {_TYPE_KEY: get_wire_name(type(value)), **fields}
    if isinstance(value, bytes):
        return {_TYPE_KEY: "bytes", "base64": binascii.b2a_base64(value, newline=False).decode()}
    if isinstance(value, dict):
        items = {key: _encode_value(item) for key, item in value.items()}
        return {_TYPE_KEY: "dict", "items": list(items.items())} if _TYPE_KEY in items else items
    return list(map(_encode_value, value))


def encode_json(value: object) -> bytes:
    """Return `value`, which may contain records and bytes, as JSON."""
    return json.dumps(_encode_value(value), separators=(",", ":")).encode()


def decode_json(data: bytes, allowed_types: Container[str] = operations.RECORD_WIRE_NAMES) -> Any:
    """Return the value that `data` encodes. Raises `FormatError` if `data` is invalid.

    Only the records whose wire names are in `allowed_types` are built.
    """

    def decode_object(fields: dict[str, Any]) -> object:
        wire_name = fields.get(_TYPE_KEY)
        if wire_name is None:
            return fields
        if wire_name == "bytes":
            return binascii.a2b_base64(fields["base64"], strict_mode=True)
        if wire_name == "dict":
            return dict(fields["items"])
        if wire_name not in allowed_types:
            raise ValueError(f"the type {wire_name!r:.80} is unknown")
        return operations.import_symbol(operations.RECORD_WIRE_NAMES[wire_name]).from_dict(fields)

    try:
        return json.loads(data, object_hook=decode_object)
    except KeyError as error:
        raise FormatError(f"the field {error} is missing") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise FormatError(str(error)) from None


def encode_error(error: AwikiError, message: str = "") -> dict[str, str]:
    """Return the `error` object of a reply. `message`, if given, is the sanitized `str(error)`.

    The object's `message` ends with the hint, since 0.1.0 clients do not read `hint`. A hint that
    sanitizing changed is not sent separately.
    """
    message = message or str(error)
    hint = error.hint if message.endswith(f"; {error.hint}") else ""
    return {"type": get_wire_name(type(error)), "message": message, "hint": hint}


def decode_error(wire_name: str, message: str, hint: str = "") -> AwikiError:
    """Return the error that a reply's `error` object describes.

    An unknown `wire_name` gives an `AwikiError`.
    """
    reference = ERROR_WIRE_NAMES.get(wire_name)
    error_class: type[AwikiError] = operations.import_symbol(reference) if reference else AwikiError
    # `message` is already formatted, so a subclass's `__init__`, which formats it, is bypassed.
    error = error_class.__new__(error_class)
    AwikiError.__init__(error, message.removesuffix(f"; {hint}") if hint else message, hint=hint)
    return error
