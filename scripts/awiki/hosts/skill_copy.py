"""Finds skill sources, renders them for a host, and reads and writes installed copies."""

import json
import os
import re
import shutil
import stat
from pathlib import Path

from awiki.core import app_directories, files, templates
from awiki.core.errors import issue_notice
from awiki.core.record import Record
from awiki.core.version import __version__
from awiki.hosts import invocation
from awiki.vault import settings

_RECEIPT_FILE = ".awiki.json"
_IGNORED_NAMES = {_RECEIPT_FILE, ".DS_Store", ".git", "__pycache__"}
_FRONTMATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.DOTALL)
_SHELL_BLOCK = re.compile(r"^ *```(?:sh|bash|shell)?\n.*?^ *```$", re.DOTALL | re.MULTILINE)

# File contents by path relative to the skill's directory.
type SkillFiles = dict[str, bytes]


class Receipt(Record):
    """Stored in each copy that awiki installs. A copy without a receipt is foreign."""

    version: str
    digest: str
    vault: str | None = None


def _find_skills(directory: str) -> dict[str, str]:
    paths = sorted(Path(directory).glob("*/SKILL.md"))
    return {path.parent.name: str(path.parent) for path in paths}


def find_shipped_skills() -> dict[str, str]:
    """Return the directory of each of awiki's skills by name. A bundle has none."""
    return _find_skills(app_directories.get_bundled_path("skills"))


def get_custom_skill_directory() -> str:
    """Return the directory that holds the skills that the user wrote."""
    configured_path = settings.get_machine_setting("skills.folder")
    if configured_path:
        return app_directories.expand_path(configured_path)
    return os.path.join(app_directories.get_config_directory(), "skills")


def find_installable_skills() -> dict[str, str]:
    """Return each shipped and custom skill's directory by name. Shipped ones have priority."""
    sources = find_shipped_skills()
    for name, directory in _find_skills(get_custom_skill_directory()).items():
        # The custom directory may also be a host's skill directory, and so hold installed copies.
        if not read_receipt(directory) and sources.setdefault(name, directory) != directory:
            issue_notice(
                f"{directory} is named like one of awiki's skills; rename it to have it installed"
            )
    return sources


def read_skill_files(directory: str) -> SkillFiles:
    paths = (path for path in Path(directory).rglob("*") if _IGNORED_NAMES.isdisjoint(path.parts))
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file()
    }


def compute_digest(skill_files: SkillFiles) -> str:
    """Return the hash of `skill_files`. Receipts store it, so its definition must not change."""
    return files.compute_sha256(repr(sorted(skill_files.items())).encode())


def insert_preamble(skill_files: SkillFiles, preamble: str) -> SkillFiles:
    """Return `skill_files` with `preamble` inserted after the frontmatter of SKILL.md."""
    text = files.decode_text(skill_files["SKILL.md"], "SKILL.md")
    text = _FRONTMATTER.sub(lambda frontmatter: f"{frontmatter[0]}\n{preamble}", text)
    return {**skill_files, "SKILL.md": text.encode()}


def render_skill(source_directory: str, vault: str | None) -> SkillFiles:
    """Return the skill in `source_directory`, calling awiki by absolute path and with `vault`.

    A custom skill is returned unmodified.
    """
    source_files = read_skill_files(source_directory)
    if Path(source_directory).parent == Path(get_custom_skill_directory()):
        return source_files
    command = invocation.format_shell_command(vault)

    def expand_commands(block: re.Match[str]) -> str:
        return re.sub(r"(?m)(^ *|\| )awiki ", lambda match: f"{match[1]}{command} ", block[0])

    skill_files = {
        name: _SHELL_BLOCK.sub(expand_commands, data.decode()).encode()
        if name.endswith(".md")
        else data
        for name, data in source_files.items()
    }
    preamble = templates.render_template(
        "hosts/installed-skill.md", command=command, version=__version__
    )
    return insert_preamble(skill_files, preamble)


def write_skill_files(directory: str, skill_files: SkillFiles) -> None:
    """Write `skill_files` under `directory`, making each file with a shebang executable."""
    for name, data in skill_files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(path.stat().st_mode | stat.S_IXUSR)


def install_copy(directory: str, skill_files: SkillFiles, vault: str | None) -> None:
    """Write `skill_files` and a receipt that names `vault` to `directory`, which must not exist."""
    receipt = Receipt(__version__, compute_digest(skill_files), vault)
    write_skill_files(
        directory, {**skill_files, _RECEIPT_FILE: json.dumps(receipt.as_dict()).encode()}
    )


def read_receipt(directory: str) -> Receipt | None:
    """Return the receipt in `directory`, or None if it is missing or malformed."""
    try:
        fields = json.loads(files.read_bytes(os.path.join(directory, _RECEIPT_FILE)) or b"")
        return Receipt(fields["version"], fields["digest"], fields["vault"])
    except ValueError, KeyError, TypeError:
        return None


def delete_copy(directory: str) -> None:
    """Delete `directory` recursively. If it is a symlink, delete only the link."""
    if os.path.islink(directory):
        os.unlink(directory)
    else:
        shutil.rmtree(directory)
