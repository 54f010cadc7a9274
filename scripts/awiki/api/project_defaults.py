"""Derives the project arguments of operations from the caller's working directory.

These functions run on the client, because a server's working directory is unrelated to the call.
"""

import os

from awiki.core import app_directories, exclusions, files, projects, repositories
from awiki.core.errors import AwikiError
from awiki.vault import settings
from awiki.vault.registry import VaultConfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _get_default_project(cwd: str, vault_configs: list[VaultConfig]) -> str:
    """Return the project of the repository that contains `cwd`, unless that is a vault."""
    checkout = projects.find_checkout(cwd)
    vault_roots = {os.path.realpath(config.path) for config in vault_configs if config.path}
    if not checkout or checkout.root in vault_roots:
        return ""
    return checkout.project


def prepare_save(arguments: dict[str, Any], cwd: str, vault_configs: list[VaultConfig]) -> None:
    """Set `project` for a new page, unless `arguments` or the text's properties specify one.

    An absolute glob in `paths` that is inside the repository becomes relative to its root. The
    locations in `code` become citations.
    """
    if arguments.get("code") or arguments.get("verify"):
        from awiki.api import code_arguments

        code_arguments.prepare_citations(arguments, cwd, vault_configs)
    if (globs := arguments.get("paths")) and (repository := repositories.read_repository(cwd)):
        globs = [globs] if isinstance(globs, str) else globs
        arguments["paths"] = [
            app_directories.make_relative(glob, repository.worktree) for glob in globs
        ]
    if arguments.get("page") or arguments.get("project") is not None:
        return
    # Deferred because search loads this module.
    from awiki.markdown.note import Note

    note = Note("", files.split_bom(arguments.get("text", ""))[1])
    if not note.get_property_text("project"):
        arguments["project"] = _get_default_project(cwd, vault_configs) or None


def prepare_directory(arguments: dict[str, Any], cwd: str, _: list[VaultConfig]) -> None:
    """Set `directory` to `cwd`, unless `arguments` specify one."""
    arguments.setdefault("directory", cwd)


def prepare_ingest(arguments: dict[str, Any], cwd: str, vault_configs: list[VaultConfig]) -> None:
    """Set `default_project`, unless `arguments` specify a project."""
    if arguments.get("project") is None:
        arguments.setdefault("default_project", _get_default_project(cwd, vault_configs))


def prepare_capture(arguments: dict[str, Any], cwd: str, vault_configs: list[VaultConfig]) -> None:
    """Set `project`, unless `arguments` specify one. Raises AwikiError if `cwd` is excluded."""
    if projects.is_excluded(cwd, settings.get_machine_setting("sync.exclude")):
        raise AwikiError(
            f"nothing was captured, because {exclusions.MARKER_FILE} or the `sync.exclude` "
            f"setting excludes conversations in {cwd}"
        )
    arguments.setdefault("project", _get_default_project(cwd, vault_configs))


def prepare_search(arguments: dict[str, Any], cwd: str, vault_configs: list[VaultConfig]) -> None:
    """Set `current_project`, unless `arguments` specify it."""
    if "current_project" not in arguments:
        arguments["current_project"] = _get_default_project(cwd, vault_configs)
