"""The import finder and the JSON codec, which must behave as the standard library does."""

import importlib.machinery
import importlib.util
import json
import os
import py_compile
from pathlib import Path

import pytest

from awiki.cli.fast_imports import BytecodeFinder
from awiki.core import files, json_codec


@pytest.fixture
def source_path(tmp_path: Path) -> Path:
    path = tmp_path / "package" / "example.py"
    path.parent.mkdir()
    path.write_text("VALUE = 1\n")
    py_compile.compile(str(path), invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    return path


def find_example(directory: Path) -> importlib.machinery.ModuleSpec | None:
    return BytecodeFinder(lazy=False).find_spec("awiki.example", [str(directory)])


def test_finder_loads_current_bytecode(source_path: Path) -> None:
    spec = find_example(source_path.parent)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert (module.VALUE, module.__file__) == (1, str(source_path))


def test_finder_rejects_bytecode_after_an_edit(source_path: Path) -> None:
    status = source_path.stat()
    source_path.write_text("VALUE = 22\n")
    os.utime(source_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert find_example(source_path.parent) is None
    source_path.write_text("VALUE = 2\n")
    os.utime(source_path, (0, status.st_mtime + 5))
    assert find_example(source_path.parent) is None


def test_finder_rejects_bytecode_of_a_moved_package(source_path: Path, tmp_path: Path) -> None:
    assert find_example(source_path.parent.rename(tmp_path / "moved")) is None


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_encode_json_equals_json_dumps(ensure_ascii: bool) -> None:
    value = {"text": 'é "\n\x00😀', "items": [1, 2.5, None, True, (), {}], 3: float("inf")}
    expected = json.dumps(value, ensure_ascii=ensure_ascii)
    assert json_codec.encode_json(value, ensure_ascii=ensure_ascii) == expected


def test_read_bytes_reads_past_the_reported_size(
    source_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    original_status = source_path.stat()
    source_path.write_bytes(b"x" * 1000)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda _: original_status)
        assert files.read_bytes(str(source_path)) == b"x" * 1000
