"""The table of operations, the wire names and the server's type checks."""

import importlib
import json
import pkgutil
from typing import get_args

import pytest

import awiki
from awiki import AwikiError, Wiki
from awiki.api import operations, serialization
from awiki.core.errors import ConflictError, FormatError, MissingPackageError
from awiki.core.record import Record
from awiki.server import argument_types, authorization
from awiki.sources.fetching import Upload
from conftest import REPO

PINNED = json.loads((REPO / "tests/data/public-interface-0.1.0.json").read_text())
FUTURE_IMPORT = "from __future__ " + "import annotations\n"
OPERATION_MODULE = """
TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable, Iterable
    from typing import Literal

    from {upload_module} import Upload

    Names = str | Iterable[str]

type Source = str | os.PathLike[str] | Upload


def run(
    names: Names,
    sources: Source | Iterable[Source],
    limit: int | None,
    order: Literal["new", "old"],
    progress: Callable[[int], None],
) -> None: ...
"""


def walk_record_fields(annotation, prefix=""):
    """Yield the class, name and dotted path of each record field that `annotation` contains."""
    for member in argument_types.flatten_union(annotation):
        if isinstance(member, type) and issubclass(member, Record):
            for base in member.__mro__[: member.__mro__.index(Record)]:
                for name, field_type in argument_types.evaluate_annotations(base).items():
                    yield member, name, prefix + name
                    yield from walk_record_fields(field_type, f"{prefix}{name}.")
        for argument in get_args(member):
            yield from walk_record_fields(argument, prefix)


def list_result_fields(operation_name):
    annotations = argument_types.evaluate_annotations(operations.load_function(operation_name))
    return list(walk_record_fields(annotations["return"]))


def list_subclasses(base):
    """Return the package's subclasses of `base`, after importing every module."""
    for module in pkgutil.walk_packages(awiki.__path__, "awiki."):
        try:
            if not module.name.endswith(("__main__", "platform_windows")):
                importlib.import_module(module.name)
        except ModuleNotFoundError, AwikiError:
            continue  # The module needs an extra that is not installed.
    classes = [base]
    for cls in classes:
        classes += cls.__subclasses__()
    return [cls for cls in classes if cls.__module__.startswith("awiki")]


@pytest.mark.parametrize("name", operations.OPERATIONS)
def test_operation_refers_to_existing_functions_and_parameters(name):
    operation = operations.OPERATIONS[name]
    references = (operation.merge, operation.select_vault, operation.remote_handler)
    assert all(callable(operations.import_symbol(item)) for item in references if item)
    parameters = authorization.get_parameters(name).keys()
    declared = {*operation.path_arguments, *operation.scope_arguments}
    assert declared | set(operation.argument_roles or ()) <= parameters
    # An undeclared path argument would bypass the server's check for `..`.
    # The `paths` of `save` are globs in a repository, and name no file of the vault.
    path_names = {"page", "target"} if name == "save" else {"page", "paths", "target"}
    assert parameters & path_names <= set(operation.path_arguments)


def test_every_operation_has_typed_wiki_method():
    source = (REPO / "scripts" / f"{Wiki.__module__.replace('.', '/')}.py").read_text()
    assert [
        name for name in operations.OPERATIONS if f" {name} = staticmethod(" not in source
    ] == []


@pytest.mark.parametrize("name", PINNED["result_fields"])
def test_result_has_all_fields_of_first_release(name):
    assert set(PINNED["result_fields"][name]) <= {path for _, _, path in list_result_fields(name)}


def test_stored_records_have_all_fields_of_first_release():
    field_sets = [set(cls._fields) for cls in list_subclasses(Record)]
    for description, fields in PINNED["stored_records"].items():
        assert any(field_set.issuperset(fields) for field_set in field_sets), description


@pytest.mark.parametrize("name", operations.OPERATIONS)
def test_result_records_declare_path_field_and_have_wire_name_if_served(name):
    for cls, field, _ in list_result_fields(name):
        assert field != "path" or field in cls.path_fields, cls
        if operations.OPERATIONS[name].role != operations.LOCAL:
            assert serialization.get_wire_name(cls) in operations.RECORD_WIRE_NAMES


@pytest.mark.parametrize("wire_name", PINNED["record_wire_names"] | operations.RECORD_WIRE_NAMES)
def test_record_round_trips_under_its_wire_name(wire_name):
    cls = operations.import_symbol(operations.RECORD_WIRE_NAMES[wire_name])
    assert set(PINNED["record_wire_names"].get(wire_name, ())) <= set(cls._fields)
    record = cls(*cls._fields)
    assert json.loads(serialization.encode_json(record))["$type"] == wire_name
    assert serialization.decode_json(serialization.encode_json(record)) == record


def test_record_without_wire_name_is_not_serialized():
    class Unregistered(Upload):
        pass

    with pytest.raises(TypeError, match="add it to RECORD_WIRE_NAMES"):
        serialization.encode_json(Unregistered(b""))


def test_received_record_may_have_unknown_fields_but_not_lack_required_ones():
    fields = {"$type": "pages.similar.Similar", "path": "a.md", "added_later": 1}
    assert serialization.decode_json(json.dumps({**fields, "title": "A"}).encode()).title == "A"
    with pytest.raises(FormatError, match="requires title"):
        serialization.decode_json(json.dumps(fields).encode())


@pytest.mark.parametrize("wire_name", PINNED["error_wire_names"] | serialization.ERROR_WIRE_NAMES)
def test_error_round_trips_under_its_wire_name(wire_name):
    error = serialization.decode_error(wire_name, "a; b; try again", "try again")
    assert (str(error), error.message, error.hint) == ("a; b; try again", "a; b", "try again")
    assert error.status == PINNED["error_wire_names"].get(wire_name, error.status)
    expected = {"type": wire_name, "message": "a; b; try again", "hint": "try again"}
    assert serialization.encode_error(error) == expected


def test_unlisted_error_class_is_sent_as_nearest_listed_base():
    class NewError(ConflictError):
        pass

    assert serialization.get_wire_name(NewError) == "errors.ConflictError"
    assert all(
        serialization.get_wire_name(cls) in serialization.ERROR_WIRE_NAMES
        for cls in list_subclasses(AwikiError)
    )
    assert type(serialization.decode_error("errors.AddedLaterError", "failed")) is AwikiError


def test_hint_changed_by_sanitizing_is_not_sent():
    error = AwikiError("failed", hint="delete /srv/wiki/a.md")
    assert "/srv" not in str(serialization.encode_error(error, "failed; delete a.md"))


def test_error_has_message_and_hint():
    error = AwikiError("a; b", hint="try again")
    assert (str(error), error.message, error.hint) == ("a; b; try again", "a; b", "try again")
    assert (AwikiError("failed").hint, AwikiError("failed; try again").hint) == ("", "try again")
    assert MissingPackageError("pypdf").hint.endswith("pip install pypdf")


@pytest.mark.parametrize("header", ["", FUTURE_IMPORT], ids=["deferred", "postponed"])
def test_arguments_are_checked_against_evaluated_types(tmp_path, monkeypatch, header):
    module_name = f"sample_operation_{len(header)}"
    source = header + OPERATION_MODULE.format(upload_module=Upload.__module__)
    (tmp_path / f"{module_name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    annotations = argument_types.evaluate_annotations(importlib.import_module(module_name).run)
    upload = Upload(b"text")
    for name, description, valid_values, invalid_values in [
        ("names", "str | list[str]", ["a", [], ["a"]], [None, [1], {"a": 1}]),
        ("sources", "Upload | list[Upload]", [upload, [upload]], ["a.md", ["a.md"], Upload("a")]),
        ("limit", "int | None", [0, None], [True, -1, 1.5, 10**30, "1"]),
        ("order", "'new' | 'old'", ["new"], ["other", None]),
        ("progress", "omitted", [], [None, "print", []]),
    ]:
        annotation = annotations[name]
        assert argument_types.format_type(annotation) == description
        assert all(argument_types.matches_type(value, annotation) for value in valid_values)
        assert not any(argument_types.matches_type(value, annotation) for value in invalid_values)
