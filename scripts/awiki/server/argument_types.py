"""Evaluates the annotations of operations, and checks JSON values against the resulting types."""

import annotationlib
import ast
import inspect
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

from awiki.sources.fetching import Upload

# Arithmetic on a number up to this limit still fits in a 64-bit SQLite integer.
_MAX_NUMBER = 1 << 55
_COLLECTION_TYPES = (list, Collection, Iterable, Sequence)


@cache
def _load_type_namespace(module_name: str) -> dict[str, Any]:
    """Return the module's globals, plus the names that it defines under `if TYPE_CHECKING:`."""
    module = sys.modules[module_name]
    namespace = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), inspect.getfile(module), "exec"), namespace)
    return namespace


def evaluate_annotations(definition: Any) -> dict[str, Any]:
    """Return the evaluated annotations of `definition`, a function or class of this package.

    Unlike `typing.get_type_hints`, this resolves names that only the type checker imports.
    """
    namespace = _load_type_namespace(definition.__module__)
    expressions = annotationlib.get_annotations(definition, format=annotationlib.Format.STRING)
    return {name: eval(expression, namespace) for name, expression in expressions.items()}


def flatten_union(annotation: Any) -> list[Any]:
    """Return the members of the type `annotation`, with unions and `type` aliases expanded."""
    if isinstance(annotation, TypeAliasType):
        evaluate: Any = annotation.evaluate_value
        expression = annotationlib.call_evaluate_function(evaluate, annotationlib.Format.STRING)
        return flatten_union(eval(expression, _load_type_namespace(str(annotation.__module__))))
    if get_origin(annotation) is Union:
        return [member for argument in get_args(annotation) for member in flatten_union(argument)]
    return [NoneType if annotation is None else annotation]


def _list_served_types(annotation: Any) -> list[Any]:
    """Return the members of `annotation` that a request may contain."""
    members = flatten_union(annotation)
    # A string in place of an upload is a path or a URL, which the server would read.
    return [member for member in members if member is not str or Upload not in members]


def matches_type(value: object, annotation: Any) -> bool:
    """Return whether the decoded JSON `value` has the type `annotation`.

    No value matches a type that JSON cannot express, such as a callback or a path object.
    """
    return any(_matches_member(value, member) for member in _list_served_types(annotation))


def _matches_member(value: Any, member: Any) -> bool:
    if member in (NoneType, bool, str):
        return isinstance(value, member)
    if member in (int, float):
        return type(value) in (int, member) and 0 <= value <= _MAX_NUMBER
    if member is Upload:
        return _is_valid_upload(value)
    if get_origin(member) is Literal:
        return any(type(value) is type(choice) and value == choice for choice in get_args(member))
    if get_origin(member) in _COLLECTION_TYPES:
        (item_type,) = get_args(member)
        return isinstance(value, list) and all(matches_type(item, item_type) for item in value)
    return False


def _is_valid_upload(value: object) -> bool:
    if not isinstance(value, Upload):
        return False
    fields = value.as_dict()
    data, images = fields.pop("data"), fields.pop("images") or {}
    return (
        isinstance(images, dict)
        and all(isinstance(item, bytes) for item in (data, *images.values()))
        and all(isinstance(item, str) for item in (*images, *fields.values()))
    )


def format_type(annotation: Any) -> str:
    """Return the part of `annotation` that a request may contain, such as `str | list[str]`."""
    type_names = []
    for member in _list_served_types(annotation):
        if member in (NoneType, bool, str, int, float, Upload):
            type_names.append("None" if member is NoneType else member.__name__)
        elif get_origin(member) is Literal:
            type_names += map(repr, get_args(member))
        elif get_origin(member) in _COLLECTION_TYPES:
            type_names.append(f"list[{format_type(get_args(member)[0])}]")
    return " | ".join(type_names) or "omitted"
