"""Writes a bundle: the skills with one copy of the scripts, for any agent's skill directory."""

import os
import shutil
from collections.abc import Iterable

from awiki.core import app_directories, files, templates
from awiki.core.errors import ConflictError
from awiki.core.version import __version__
from awiki.hosts import skill_copy

# The skill whose directory holds the scripts and templates that all bundled skills use.
_SCRIPTS_SKILL = "awiki-search"
_DIGEST_FILE = ".awiki-bundle"


def copy_shipped_files(names: Iterable[str], output_directory: str) -> None:
    """Copy the clone's top-level entries `names` to `output_directory`, without build artifacts."""
    ignore_artifacts = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in names:
        source, target = (
            app_directories.get_bundled_path(name),
            os.path.join(output_directory, name),
        )
        if os.path.isdir(source):
            shutil.copytree(source, target, ignore=ignore_artifacts, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, target)


def _compute_directory_digest(directory: str) -> bytes:
    skill_files = skill_copy.read_skill_files(directory)
    skill_files.pop(_DIGEST_FILE, None)
    return skill_copy.compute_digest(skill_files).encode()


def write_bundle(output_directory: str, *, dry_run: bool = False) -> list[str]:
    """Write each skill under `output_directory`, and return the skills' directories.

    Raises ConflictError if one exists and is not an unmodified part of an earlier bundle.
    """
    sources = skill_copy.find_shipped_skills()
    directories = {name: os.path.join(output_directory, name) for name in sources}
    existing_directories = list(filter(os.path.lexists, directories.values()))
    for directory in existing_directories:
        stored_digest = files.read_bytes(os.path.join(directory, _DIGEST_FILE))
        if stored_digest != _compute_directory_digest(directory):
            raise ConflictError(
                f"{directory} is not an unmodified bundle; move it or pass another --bundle path"
            )
    if dry_run:
        return list(directories.values())
    for directory in existing_directories:
        skill_copy.delete_copy(directory)
    for name, directory in directories.items():
        scripts = "scripts" if name == _SCRIPTS_SKILL else f"../{_SCRIPTS_SKILL}/scripts"
        preamble = templates.render_template(
            "hosts/bundled-skill.md", scripts=scripts, version=__version__
        )
        source_files = skill_copy.read_skill_files(sources[name])
        skill_copy.write_skill_files(directory, skill_copy.insert_preamble(source_files, preamble))
        if name == _SCRIPTS_SKILL:
            copy_shipped_files(("scripts", "templates"), directory)
        skill_copy.write_skill_files(
            directory, {_DIGEST_FILE: _compute_directory_digest(directory)}
        )
    return list(directories.values())
