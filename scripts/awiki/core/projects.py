"""The project of a directory: one for all worktrees and clones of a repository, even if removed."""

import os

from awiki.core import exclusions, project_registry, repositories
from awiki.core.record import Record
from awiki.core.repositories import get_current_branch as get_current_branch

# Claude Code creates worktrees here and later deletes them, so their path identifies them.
_CLAUDE_WORKTREES = os.path.join(os.sep, ".claude", "worktrees", "")
_MAX_CLONE_DEPTH = 4
_RECORD_KIND = "checkout"


class Checkout(Record):
    """A directory's `project`, and the `root` of its repository's main worktree.

    `clone_roots` are the roots of all known clones of the project.
    """

    project: str
    root: str
    clone_roots: list[str]


def resolve_working_directory(cwd: str = "") -> str:
    """Return `cwd` as an absolute path, or "" if it is relative to a removed directory."""
    try:
        return os.path.abspath(cwd)
    except FileNotFoundError:
        return ""


def get_project_name(cwd: str) -> str:
    """Return the project of `cwd`, which outside a repository is its name; "" if it is relative.

    The project and the `.awiki-ignore` marker of `cwd` are recorded, because the directory may be
    removed before its conversations are stored.
    """
    if not _is_valid_directory(cwd):
        return ""
    checkout = find_checkout(cwd)
    exclusions.record_exclusion(cwd, is_excluded=True if _has_marker(cwd, checkout) else None)
    if checkout:
        return checkout.project
    directory = os.path.normpath(_strip_claude_worktree(cwd))
    if os.path.isdir(directory):
        return project_registry.choose_name(project_registry.list_projects(), directory)
    return os.path.basename(directory)


def _strip_claude_worktree(cwd: str) -> str:
    return cwd.replace("/", os.sep).partition(_CLAUDE_WORKTREES)[0]


def _is_valid_directory(cwd: str) -> bool:
    # On Windows, a conversation from WSL or a container has a directory without a drive.
    return (os.path.isabs(cwd) or cwd.startswith("/")) and "\0" not in cwd


def find_checkout(cwd: str) -> Checkout | None:
    """Return the checkout that contains `cwd`, or contained it before it was removed, or None."""
    if not _is_valid_directory(cwd):
        return None
    cwd = os.path.realpath(_strip_claude_worktree(cwd))
    for directory in repositories.list_ancestors(cwd):
        if os.path.isdir(directory):
            break
        if record := project_registry.read_directory_record(_RECORD_KIND, directory):
            name, root = record
            projects = project_registry.list_projects()
            roots = [path for item in projects if item.name == name for path in item.checkouts]
            return Checkout(name, root, roots)
    if not (repository := repositories.read_repository(cwd)):
        return None
    project = _register_repository(repository, _MAX_CLONE_DEPTH)
    record = (project.name, repository.root)
    project_registry.write_directory_record(_RECORD_KIND, repository.worktree, record)
    return Checkout(project.name, repository.root, list(project.checkouts))


def _register_repository(
    repository: repositories.Repository, depth: int
) -> project_registry.Project:
    """Register `repository`, after up to `depth` local repositories that it was cloned from."""
    if depth and os.path.isabs(repository.remote):
        source = repositories.read_repository(repository.remote)
        if source and source.worktree == repository.remote:
            _register_repository(source, depth - 1)
            repository = repository.copy_with(remote=source.root)
    return project_registry.register_repository(repository)


def list_names(project: str) -> tuple[str, ...]:
    """Return the lowercase values of the `project` property that denote `project`.

    These include the directory names of its clones, unless another project has such a name.
    """
    if not project:
        return ()
    return (project.lower(), *project_registry.load_aliases().get(project.lower(), ()))


def is_name_of(value: str, project: str) -> bool:
    """Return whether `value`, a page's `project` property, is one of the names of `project`."""
    return bool(value) and value.lower() in list_names(project)


def _list_enclosing_directories(cwd: str, checkout: Checkout | None) -> set[str]:
    """Return `cwd`, its real path and the root of its `checkout`, with all their ancestors."""
    paths = {cwd, os.path.realpath(cwd), checkout.root if checkout else cwd}
    return {ancestor for path in paths for ancestor in repositories.list_ancestors(path)}


def _has_marker(cwd: str, checkout: Checkout | None) -> bool:
    directories = _list_enclosing_directories(cwd, checkout)
    directories.update(checkout.clone_roots if checkout else ())
    return any(os.path.lexists(os.path.join(path, exclusions.MARKER_FILE)) for path in directories)


def is_excluded(cwd: str, rules: list[str]) -> bool:
    """Return whether a marker file, or one of the `sync.exclude` `rules`, now excludes `cwd`."""
    if not _is_valid_directory(cwd):
        return False
    checkout = find_checkout(cwd)
    directories = _list_enclosing_directories(cwd, checkout)
    result = _has_marker(cwd, checkout) or any(
        exclusions.has_match(rule, directories) for rule in rules
    )
    exclusions.record_exclusion(cwd, is_excluded=result)
    if result and not os.path.exists(cwd):
        # Only an existing directory can be recorded, so record the one that `cwd` was in.
        is_excluded(next(filter(os.path.exists, repositories.list_ancestors(cwd))), rules)
    return result
