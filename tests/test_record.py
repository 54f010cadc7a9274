"""`Record`: field discovery, validation and copying."""

import copy
import pickle
import subprocess
import sys

import pytest

from awiki.core.record import Record
from awiki.vault.registry import VaultConfig

FUTURE_IMPORT = "from __future__ " + "import annotations\n"
RECORD_MODULE = f"""
import sys

from {Record.__module__} import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable


class Parent(Record):
    callback: None | Callable[[int], os.PathLike[str]]
    later: list[DefinedLater] | tuple[*DefinedLater]
    os: os.stat_result | None = None


class Child(Parent):
    size: int = 0


class Empty(Child):
    pass


def define_local_record():
    class Local(Record):
        value: unbound.Type

    unbound = None
    return Local


assert Empty(1, 2).as_dict() == dict(callback=1, later=2, os=None, size=0)
assert define_local_record()(1).value == 1
assert not {{"annotationlib", "dataclasses", "typing"}} & sys.modules.keys()
"""


class Point(Record):
    x: int
    y: int = 0


@pytest.mark.parametrize("header", ["", FUTURE_IMPORT], ids=["deferred", "postponed"])
def test_fields_are_found_without_evaluating_types_or_slow_imports(header):
    command = [sys.executable, "-S", "-c", header + RECORD_MODULE]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "requires x"),
        ((), {"y": 1}, "requires x"),
        ((1,), {"z": 1}, "has no field z"),
        ((1, 2, 3), {}, "too many values"),
        ((1,), {"x": 1}, "two values for one field"),
    ],
)
def test_constructor_rejects_invalid_fields(args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        Point(*args, **kwargs)


def test_copy_replace_changes_only_named_fields():
    point = Point(1, 2)
    assert (copy.replace(point, y=3), point) == (Point(1, 3), Point(1, 2))
    with pytest.raises(TypeError, match="has no field z"):
        copy.replace(point, z=3)


def test_from_dict_ignores_unknown_keys_and_applies_defaults():
    assert Point.from_dict({"x": 1, "added_later": 2}) == Point(1, 0)
    with pytest.raises(TypeError, match="requires x"):
        Point.from_dict({"y": 1})


def test_path_fields_must_be_fields():
    with pytest.raises(TypeError, match="has no field paht"):

        class Misspelled(Record):
            path: str

            path_fields = ("paht",)


def test_record_survives_pickling():
    vault_config = VaultConfig("name", "/wiki")
    assert pickle.loads(pickle.dumps(vault_config)) == vault_config
