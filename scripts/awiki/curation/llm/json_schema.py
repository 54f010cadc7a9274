"""Builds the JSON Schema of a model's reply, and validates replies against it."""

import json
import re
from collections.abc import Iterable
from typing import Any

from awiki.curation.llm import errors

JsonSchema = dict[str, Any]

MAX_TEXT_CHARS = 20_000
STRING_SCHEMA: JsonSchema = {"type": "string", "minLength": 1}

_PYTHON_TYPES = {"string": str, "array": list, "object": dict}
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
# When the server enforces the schema, a model that refuses does so inside a string field.
_REFUSAL_PATTERN = re.compile(
    r"(?i)[^\w`]*(?:(?:sorry|unfortunately),? (?:but )?i\b|i apologi[sz]e|as an ai\b"
    r"|i(?:['’]m| am) (?:sorry|afraid i|unable to|not able to)|i (?:must|have to) decline"
    r"|i (?:cannot|can['’]t|won['’]t|will not) (?:help|assist|comply|provide|fulfil|summari"
    r"|do that|continue with|\w+ (?:this|that) request))"
)


def build_object_schema(**fields: JsonSchema) -> JsonSchema:
    """Return the schema of an object that has exactly `fields`."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def build_array_schema(item_schema: JsonSchema, max_items: int, min_items: int = 0) -> JsonSchema:
    """Return the schema of an array of `min_items` to `max_items` items of `item_schema`."""
    return {"type": "array", "items": item_schema, "minItems": min_items, "maxItems": max_items}


def build_enum_schema(choices: Iterable[str]) -> JsonSchema:
    """Return the schema of a string that is one of `choices`."""
    return {"type": "string", "enum": list(choices)}


def parse_reply(reply: str, schema: JsonSchema) -> dict[str, Any]:
    """Return the fields of `schema` from the first JSON object in `reply`. Raises ReplyError.

    Text around the object is ignored: models add reasoning, a sentence or a code fence.
    """
    # Some chat templates put the opening tag in the prompt, so only the closing tag is in `reply`.
    # In a reply that is already the object, the tag is part of a string.
    has_reasoning = "</think>" in reply and not _is_json_object(reply)
    if has_reasoning or reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    try:
        value = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))[0]
    except ValueError, RecursionError:
        excerpt = errors.format_excerpt(reply) or "it is empty"
        raise errors.ReplyError(f"the reply is not the JSON requested: {excerpt}") from None
    fields: dict[str, Any] = _validate_value(value, schema, "the reply")
    return fields


def _is_json_object(reply: str) -> bool:
    """Return whether all of `reply`, apart from a code fence, is one JSON object."""
    try:
        text = reply.strip().strip("`").removeprefix("json")
        return isinstance(json.loads(text, strict=False), dict)
    except ValueError, RecursionError:
        return False


def _validate_value(value: Any, schema: JsonSchema, label: str) -> Any:
    """Return `value` without unknown fields and control characters. Errors call it `label`."""
    if not isinstance(value, _PYTHON_TYPES[schema["type"]]):
        raise errors.ReplyError(f"{label} is missing, or is not a JSON {schema['type']}")
    if isinstance(value, dict):
        return {
            key: _validate_value(value.get(key), field_schema, f"the reply's {key}")
            for key, field_schema in schema["properties"].items()
        }
    if isinstance(value, list):
        min_items, max_items = schema["minItems"], schema["maxItems"]
        if not min_items <= len(value) <= max_items:
            raise errors.ReplyError(
                f"{label} has {len(value)} items, but must have {min_items} to {max_items}"
            )
        return [_validate_value(item, schema["items"], label) for item in value]
    text = _CONTROL_CHARACTERS.sub("", str(value)).strip()
    if not any(map(str.isalnum, text)) or len(text) > MAX_TEXT_CHARS:
        raise errors.ReplyError(f"{label} is empty, or over {MAX_TEXT_CHARS} characters")
    if text not in schema.get("enum", [text]):
        excerpt = errors.format_excerpt(text)
        raise errors.ReplyError(f"{label} is not one of those offered in `enum`: {excerpt}")
    if "enum" not in schema and _REFUSAL_PATTERN.match(text):
        raise errors.ReplyError(f"{label} is a refusal: {errors.format_excerpt(text)}")
    return text
