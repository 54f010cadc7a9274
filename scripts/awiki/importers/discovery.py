"""Finding the stores on this machine, and recognizing the format of a given path."""

import os
from contextlib import ExitStack

from awiki.core import app_directories
from awiki.core.errors import FormatError, NotFoundError
from awiki.hosts import native_memory, registry
from awiki.importers import (
    chat_exports,
    claude_mem,
    claude_memory,
    codex_memory,
    file_tree,
    okf_bundle,
)
from awiki.importers.records import Store

KNOWN_FORMATS = (
    "Claude Code's memory directory, Codex's memories, claude-mem's database, "
    "a ChatGPT or Claude.ai export (ZIP or JSON), and an Open Knowledge Format bundle"
)
_MAX_EXPORT_DEPTH = 2


def find_machine_stores() -> list[Store]:
    """Return the stores at the locations where their programs keep them on this machine."""
    claude_home = registry.get_host("claude").home
    custom_directory = native_memory.get_custom_claude_directory(claude_home)
    data_directory = claude_mem.get_data_directory(app_directories.expand_path("~/.claude-mem"))
    stores = [
        *([claude_memory.build_store(custom_directory)] if os.path.isdir(custom_directory) else []),
        *claude_memory.find_stores(claude_home),
        *codex_memory.find_stores(registry.get_host("codex").home),
        *claude_mem.find_stores(data_directory),
    ]
    return list({store.path: store for store in stores}.values())


def recognize_stores(path: str, resources: ExitStack) -> list[Store]:
    """Return the stores at `path`, or raise. They can be read until `resources` is closed."""
    real_path = os.path.realpath(absolute_path := app_directories.expand_path(path))
    if os.path.isdir(real_path):
        stores = _recognize_directory(absolute_path)
    elif os.path.isfile(real_path):
        stores = _recognize_file(real_path, resources)
    else:
        raise NotFoundError(f"{path} is not a file or a directory")
    if not stores:
        raise FormatError(
            f"{path} is in no known format; those are {KNOWN_FORMATS}. "
            "For other documents, use `awiki ingest`"
        )
    return stores


def _recognize_directory(directory: str) -> list[Store]:
    # Codex comes first, because Claude Code's memory has a MEMORY.md too.
    stores = (
        codex_memory.find_stores(directory)
        or claude_memory.find_stores(directory)
        or claude_mem.find_stores(directory)
        # A copy of a home directory.
        or [
            *claude_memory.find_stores(os.path.join(directory, ".claude")),
            *codex_memory.find_stores(os.path.join(directory, ".codex")),
            *claude_mem.find_stores(os.path.join(directory, ".claude-mem")),
        ]
    )
    if stores:
        return stores
    directory = os.path.realpath(directory)
    files = file_tree.walk_directory(directory, _MAX_EXPORT_DEPTH)
    return chat_exports.find_stores(
        directory, list(filter(chat_exports.is_export_file, files))
    ) or okf_bundle.find_stores(directory, lambda: file_tree.walk_directory(directory))


def _recognize_file(path: str, resources: ExitStack) -> list[Store]:
    if os.path.basename(path) in (native_memory.CLAUDE_INDEX, native_memory.CODEX_SUMMARY):
        return _recognize_directory(os.path.dirname(path))
    if stores := claude_mem.find_stores(path):
        return stores
    if not (members := file_tree.list_archive(path, resources)):
        return chat_exports.find_stores(path, [file_tree.stat_file(path)])
    return chat_exports.find_stores(
        path, list(filter(chat_exports.is_export_file, members))
    ) or okf_bundle.find_stores(path, lambda: members)
