"""JSON through the C half of `json`, because importing its Python half takes 2 ms."""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _reject_value(value: object) -> object:
    raise TypeError(f"a value of type {type(value).__name__} is not JSON serializable")


def encode_json(
    value: object, *, ensure_ascii: bool = False, default: Callable[[Any], object] = _reject_value
) -> str:
    """Return what `json.dumps` returns for `value` with the same keywords."""
    encode_string = _json.encode_basestring_ascii if ensure_ascii else _json.encode_basestring
    encoder = _json.make_encoder({}, default, encode_string, None, ": ", ", ", False, False, True)
    return "".join(encoder(value, 0))


class _DecoderOptions:
    """The attributes of `json.JSONDecoder` that its scanner reads."""

    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_int, parse_float, parse_constant = int, float, float


def decode_json(data: bytes) -> Any:
    """Return `json.loads(data)`."""
    if data.startswith(b'{"'):
        options: Any = _DecoderOptions
        text = data.decode(errors="replace")
        try:
            value, end = _json.make_scanner(options)(text, 0)
        except StopIteration:
            end = 0
        if not text[end:].strip():
            return value
    import json

    return json.loads(data)
