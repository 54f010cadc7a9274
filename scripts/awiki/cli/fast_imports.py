"""Reduces the import time of the `awiki` command, of which a search has about 70 modules."""

import importlib.machinery
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, ModuleType

_PACKAGE_PREFIX = "awiki."
# PEP 552: the magic number, then the flags, the source's mtime and the source's size.
_MAGIC_BYTES, _HEADER_BYTES = 4, 16
# `importlib.util` has the same constant, but imports three more modules.
_MAGIC_NUMBER: bytes = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER


class _AllModules:
    def __contains__(self, name: str) -> bool:
        return True


class _PreloadedLoader(importlib.machinery.SourceFileLoader):
    code: CodeType
    is_lazy: bool

    def exec_module(self, module: ModuleType) -> None:
        if self.is_lazy:
            # `sys.set_lazy_imports` would also change the standard library's imports.
            module.__dict__["__lazy_modules__"] = _AllModules()
        exec(self.code, module.__dict__)


class BytecodeFinder:
    """Loads awiki's modules from `__pycache__` with a third of `PathFinder`'s system calls.

    Packages, and modules whose bytecode is missing or outdated, are left to `PathFinder`. With
    `lazy`, Python 3.15 defers each import of a loaded module until its name is first used.
    """

    def __init__(self, *, lazy: bool) -> None:
        self._is_lazy = lazy

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not path or not name.startswith(_PACKAGE_PREFIX):
            return None
        stem = name.rpartition(".")[2]
        source_path = f"{path[0]}{os.sep}{stem}.py"
        bytecode_path = f"{path[0]}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
        try:
            status = os.stat(source_path)
            with open(bytecode_path, "rb", buffering=0) as file:
                data = file.readall()
        except OSError:
            return None
        fields = int(status.st_mtime) << 32 | status.st_size << 64
        if int.from_bytes(data[_MAGIC_BYTES:_HEADER_BYTES], "little") != fields:
            return None
        if not data.startswith(_MAGIC_NUMBER):
            return None
        loader = _PreloadedLoader(name, source_path)
        loader.is_lazy = self._is_lazy
        loader.code = marshal.loads(memoryview(data)[_HEADER_BYTES:])
        spec = importlib.machinery.ModuleSpec(name, loader, origin=source_path)
        spec.has_location, spec.cached = True, bytecode_path
        # After the installation has moved, `PathFinder` corrects the file name for tracebacks.
        return spec if loader.code.co_filename == source_path else None


def install_finder(*, lazy: bool) -> None:
    """Put a `BytecodeFinder` first, unless an interpreter option changes the bytecode's path."""
    if not (sys.flags.optimize or sys.pycache_prefix):
        sys.meta_path.insert(0, BytecodeFinder(lazy=lazy))
