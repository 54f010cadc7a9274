"""This machine's record of projects and directories, which outlives the directories themselves."""

import marshal
import os

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.core.repositories import Repository

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOCK_TIMEOUT_SECONDS = 1.0
_PROJECTS_FILE = "projects"
_ALIAS_CACHE: dict[object, dict[str, list[str]]] = {}


class Project(Record):
    """`checkouts` maps each repository root to the hash of its `first_reflog_entry`.

    `remotes` are lowercase. `directory_names` are the names under which 0.1.0 stored its pages.
    """

    name: str
    remotes: list[str]
    root_commit: str
    checkouts: dict[str, str]
    directory_names: list[str]


def _get_path(name: str) -> str:
    return os.path.join(app_directories.get_state_directory(), "projects", name)


def _read_value(name: str) -> Any:
    try:
        return marshal.loads(files.read_bytes(_get_path(name)) or b"")
    except OSError, EOFError, ValueError, TypeError, AwikiError:
        return None


def _write_value(name: str, value: Any) -> None:
    try:
        files.write_private_file(_get_path(name), marshal.dumps(value))
    except OSError:
        # A sandbox may forbid the write. The next process that can write records the same value.
        return


def read_directory_record(kind: str, directory: str) -> Any:
    """Return the value of the namespace `kind` that is recorded for `directory`, or None."""
    record = _read_value(f"{kind}-{app_directories.hash_path(directory)}")
    return record[1] if record and record[0] == directory else None


def write_directory_record(kind: str, directory: str, value: object) -> None:
    """Record `value` for `directory` in the namespace `kind`, unless it is already recorded."""
    if read_directory_record(kind, directory) != value:
        _write_value(f"{kind}-{app_directories.hash_path(directory)}", (directory, value))


def list_projects() -> list[Project]:
    return [Project(**fields) for fields in _read_value(_PROJECTS_FILE) or []]


def load_aliases() -> dict[str, list[str]]:
    """Return the `directory_names` that name no project, by project name, all in lowercase."""
    path = _get_path(_PROJECTS_FILE)
    try:
        stat = os.stat(path)
    except OSError:
        return {}
    if (key := (path, stat.st_ino, stat.st_mtime_ns, stat.st_size)) not in _ALIAS_CACHE:
        names = {project.name.lower(): project.directory_names for project in list_projects()}
        _ALIAS_CACHE[key] = {
            name: [alias for alias in map(str.lower, aliases) if alias and alias not in names]
            for name, aliases in names.items()
        }
    return _ALIAS_CACHE[key]


def register_repository(repository: Repository) -> Project:
    """Return the project of `repository`, and record the project or this checkout if it is new."""
    project, has_changed = _merge_repository(list_projects(), repository)
    if not has_changed:
        return project
    try:
        with files.FileLock(_get_path("lock"), _LOCK_TIMEOUT_SECONDS):
            projects = list_projects()
            project, _ = _merge_repository(projects, repository)
            _write_value(_PROJECTS_FILE, [item.as_dict() for item in projects])
    except OSError, AwikiError:
        return project
    return project


def _merge_repository(projects: list[Project], repository: Repository) -> tuple[Project, bool]:
    """Add `repository` to `projects`. Return its project, and whether `projects` changed."""
    remote, fingerprint = repository.remote.lower(), _compute_fingerprint(repository)
    project = _find_project(projects, repository)
    if not project:
        location = repository.remote or repository.root
        project = Project(choose_name(projects, location), [], "", {}, [])
        projects.append(project)
    elif project.checkouts.get(repository.root) == fingerprint and remote in ("", *project.remotes):
        return project, False
    for other in projects:
        other.checkouts.pop(repository.root, None)
    project.checkouts[repository.root] = fingerprint
    project.root_commit = project.root_commit or repository.root_commit
    if remote and remote not in project.remotes:
        project.remotes.append(remote)
    if repository.directory_name not in project.directory_names:
        project.directory_names.append(repository.directory_name)
    return project, True


def _compute_fingerprint(repository: Repository) -> str:
    # The entry is hashed because it contains an email address and possibly a URL with a password.
    entry = repository.first_reflog_entry
    return entry and app_directories.hash_path(entry)


def _find_project(projects: list[Project], repository: Repository) -> Project | None:
    """Match `repository` by its remote, else by its path, else by its root commit."""
    remote, root_commit = repository.remote.lower(), repository.root_commit
    for project in projects:
        if remote in project.remotes or repository.remote in project.checkouts:
            return project
    for project in projects:
        if repository.root in project.checkouts and _is_same_checkout(project, repository):
            return project
    for project in projects:
        if root_commit and root_commit == project.root_commit and not (remote and project.remotes):
            # Scripts create identical empty commits, so one identifies only a moved repository.
            is_moved = not any(map(os.path.isdir, project.checkouts))
            if is_moved or not (remote or repository.has_empty_root_commit()):
                return project
    return None


def _is_same_checkout(project: Project, repository: Repository) -> bool:
    """Return whether `repository`, which has no remote of `project`, is its recorded checkout."""
    is_same_history = project.checkouts[repository.root] in ("", _compute_fingerprint(repository))
    if not repository.remote:
        # Reflog entries expire, so only a different root commit proves that it was replaced.
        return is_same_history or repository.root_commit in ("", project.root_commit)
    if not project.remotes:
        return is_same_history
    # A new URL with the same last segment is a transfer or another protocol. With another
    # segment, it is a rename, unless this is a clone of a template that became its own project.
    base_name = os.path.basename(repository.remote.lower())
    is_transfer = base_name in map(os.path.basename, project.remotes)
    is_rename = repository.directory_name.lower() == project.name.lower()
    return is_same_history and (is_transfer or is_rename)


def choose_name(projects: list[Project], location: str) -> str:
    """Return the shortest suffix of the remote or path `location` that names none of `projects`."""
    used_names = {project.name.lower() for project in projects}
    segments = location.removesuffix(".git").replace(os.sep, "/").strip("/").split("/")
    candidates = ["/".join(segments[-count:]) for count in range(1, len(segments) + 1)]
    # A directory that is reused for another repository gets a number, not a longer path.
    for name in candidates[:3]:
        if name.lower() not in used_names:
            return name
    numbered_names = (f"{segments[-1]}-{number}" for number in range(2, len(projects) + 3))
    return next(name for name in numbered_names if name.lower() not in used_names)
