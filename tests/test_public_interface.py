"""The public interface includes all of release 0.1.0's. These tests use no internal name.

`data/public-interface-0.1.0.json` was generated from that release, so never regenerate it. Its
`observed` is the output of `public_interface.py`; `test_operations.py` checks its other parts.
"""

import json
import pkgutil
import subprocess
import sys

import pytest

from conftest import REPO

PINNED = json.loads((REPO / "tests/data/public-interface-0.1.0.json").read_text())


def list_missing_items(expected, actual, location=""):
    """Return each key, list item or value of `expected` that `actual` lacks."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return [
            item
            for key, value in expected.items()
            for item in list_missing_items(value, actual.get(key), f"{location}/{key}")
        ]
    if isinstance(expected, list) and isinstance(actual, list):
        return [f"{location}: {item}" for item in expected if item not in actual]
    return [] if expected == actual else [f"{location}: {expected!r} became {actual!r}"]


def test_commands_settings_methods_json_fields_and_stored_keys_are_preserved():
    expected = PINNED["observed"]
    command = [sys.executable, REPO / "tests/public_interface.py", *expected["commands"]]
    process = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    assert list_missing_items(expected, json.loads(process.stdout)) == []


def test_comparison_reports_removals_and_ignores_additions():
    expected = {"a": ["x", "y"], "b": {"c": True}, "d": []}
    assert list_missing_items(expected, {"a": ["x", "z"], "b": {"c": False}, "e": 1}) == [
        "/a: y",
        "/b/c: True became False",
        "/d: [] became None",
    ]


@pytest.mark.parametrize("dotted_name", PINNED["importable"])
def test_documented_name_is_importable(dotted_name):
    module_name, _, symbol = dotted_name.rpartition(".")
    assert pkgutil.resolve_name(f"{module_name}:{symbol}")


def test_module_runs_as_command(cli):
    assert cli.command[1:] == ("-m", "awiki")
    assert cli("--version").stdout.startswith("awiki ")
    overview = cli("--help").stdout.split()
    assert [name for name in PINNED["observed"]["commands"] if name not in overview] == []
