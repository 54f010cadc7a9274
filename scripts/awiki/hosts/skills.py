"""Installs, checks and removes awiki's skills in a host, so that the host lists each once."""

import os
import shutil

from awiki.core.errors import NotFoundError
from awiki.core.record import Record
from awiki.hosts import hooks, ledger, skill_copy
from awiki.hosts.host import Host

SCOPES = ("user", "project")


class SkillStatus(Record):
    """The copy of a skill that a host reads.

    `state` is current, outdated, changed (by the user), foreign (not installed by awiki) or
    missing. A `shared` copy is in another host's directory. `twins` are the paths of duplicate
    copies that the host also reads. `call` is what the user types to invoke the skill.
    """

    agent: str
    name: str
    path: str
    state: str
    shared: bool
    twins: list[str]
    vault: str | None
    call: str


class SkillChange(Record):
    """`action` is installed, updated, removed, unchanged, or shared (see `SkillStatus.shared`)."""

    agent: str
    name: str
    path: str
    action: str
    backup: str | None = None


def _list_search_directories(host: Host, scope: str) -> list[str]:
    """Return where `host` looks for skills in `scope`. The project is the current directory."""
    directories = host.user_skill_directories if scope == "user" else host.project_skill_directories
    return [os.path.abspath(directory) for directory in directories]


def get_install_directory(host: Host, scope: str) -> str:
    """Return where awiki installs skills for `host`, or "" if `host` does not support `scope`."""
    return next(iter(_list_search_directories(host, scope)), "")


def _read_receipt_vault(path: str) -> str | None:
    receipt = skill_copy.read_receipt(path)
    return receipt.vault if receipt else None


def _get_copy_state(path: str, source: str | None = None, vault: str | None = None) -> str:
    """Return the `SkillStatus.state` of the copy at `path`, compared with `source` for `vault`."""
    if not os.path.lexists(path):
        return "missing"
    if source and os.path.realpath(source) == os.path.realpath(path):
        return "current"
    receipt = skill_copy.read_receipt(path)
    if receipt is None:
        return "foreign"
    if receipt.digest != skill_copy.compute_digest(skill_copy.read_skill_files(path)):
        return "changed"
    expected_digest = source and skill_copy.compute_digest(skill_copy.render_skill(source, vault))
    return "current" if source and receipt.digest == expected_digest else "outdated"


def list_skill_statuses(
    host: Host, scope: str = "user", vault: str | None = None
) -> list[SkillStatus]:
    """Return the status of each installable skill in `host`.

    A copy is current if it names `vault`, which defaults to the vault of the host's hooks and
    then to the one in the copy's receipt.
    """
    if not (directories := _list_search_directories(host, scope)):
        return []
    vault = vault or hooks.get_hook_status(host).vault
    statuses = []
    for name, source in skill_copy.find_installable_skills().items():
        candidates = [os.path.join(directory, name) for directory in directories]
        install_path = candidates[0]
        skill_vault = vault or _read_receipt_vault(install_path)
        copies = [path for path in candidates if os.path.isfile(os.path.join(path, "SKILL.md"))]
        usable_copies = (
            path
            for path in copies
            if path == install_path or _read_receipt_vault(path) == skill_vault
        )
        path = next(usable_copies, install_path)
        statuses.append(
            SkillStatus(
                agent=host.name,
                name=name,
                path=path,
                state=_get_copy_state(path, source, skill_vault),
                shared=path != install_path,
                twins=[copy for copy in copies if copy != path],
                vault=skill_vault,
                call=host.skill_call_format.format(name),
            )
        )
    return statuses


def _delete_or_back_up(agent: str, path: str) -> str | None:
    """Delete the copy at `path`, or move a changed or foreign one and return its backup path."""
    if not os.path.lexists(path):
        return None
    if _get_copy_state(path) in ("changed", "foreign"):
        return str(shutil.move(path, ledger.allocate_backup_path(agent, path)))
    skill_copy.delete_copy(path)
    return None


def _remove_skill(agent: str, path: str, dry_run: bool) -> SkillChange:
    backup_path = None if dry_run else _delete_or_back_up(agent, path)
    return SkillChange(agent, os.path.basename(path), path, "removed", backup_path)


def _list_installed_copies(host: Host, scope: str) -> list[str]:
    """Return the paths of the copies with a receipt in the install directory of `host`."""
    directory = get_install_directory(host, scope)
    names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    return [
        path for name in names if skill_copy.read_receipt(path := os.path.join(directory, name))
    ]


def install_skills(
    host: Host, scope: str = "user", vault: str | None = None, *, dry_run: bool = False
) -> list[SkillChange]:
    """Update the install directory of `host`, skipping skills that it reads from other hosts."""
    if not skill_copy.find_shipped_skills():
        raise NotFoundError("a bundle cannot install skills; copy its directories instead")
    sources = skill_copy.find_installable_skills()
    changes = []
    for skill in list_skill_statuses(host, scope, vault):
        action = "shared" if skill.shared else "unchanged" if skill.state == "current" else ""
        backup_path = None
        if not action:
            action = "installed" if skill.state == "missing" else "updated"
            if not dry_run:
                skill_files = skill_copy.render_skill(sources[skill.name], skill.vault)
                directory = os.path.dirname(skill.path)
                entry = ledger.prepare_entry("skills", host.name, directory, directory)
                ledger.save_entry(entry.copy_with(scope=scope))
                backup_path = _delete_or_back_up(host.name, skill.path)
                skill_copy.install_copy(skill.path, skill_files, skill.vault)
        changes.append(SkillChange(host.name, skill.name, skill.path, action, backup_path))
    return changes + [
        _remove_skill(host.name, path, dry_run)
        for path in _list_installed_copies(host, scope)
        if os.path.basename(path) not in sources
    ]


def has_installed_skills(host: Host, scope: str = "user") -> bool:
    return bool(_list_installed_copies(host, scope))


def remove_duplicate_skills(host: Host, scope: str) -> list[SkillChange]:
    """Remove each copy in `host` of which it also reads an identical one from another host."""
    return [
        _remove_skill(host.name, skill.path, dry_run=False)
        for skill in list_skill_statuses(host, scope)
        if not skill.shared and skill.state == "current"
        if any(
            skill_copy.read_receipt(duplicate) == skill_copy.read_receipt(skill.path)
            and not os.path.samefile(duplicate, skill.path)
            for duplicate in skill.twins
        )
    ]


def uninstall_skills(
    host: Host, scope: str = "user", *, dry_run: bool = False
) -> list[SkillChange]:
    """Remove the copies that awiki wrote to the install directory of `host`."""
    changes = [
        _remove_skill(host.name, path, dry_run) for path in _list_installed_copies(host, scope)
    ]
    if not dry_run and (directory := get_install_directory(host, scope)):
        ledger.delete_entry(directory)
    return changes
