"""Installs each benchmarked program in its own virtual environment."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from bench import BenchmarkError

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


def resolve_command(
    command_override: str | None, requirement: str, executable: str, work_directory: Path
) -> list[str]:
    """Return the argv that starts a program.

    Use `command_override` if it is set; otherwise install `requirement` under `work_directory`. A
    release is installed once. This repository is reinstalled on every run, because it changes.
    """
    if command_override:
        program_name, *arguments = shlex.split(command_override)
        if not (resolved_path := shutil.which(program_name)):
            raise BenchmarkError(f"executable {program_name} is not on PATH; pass its full path")
        return [str(Path(resolved_path).absolute()), *arguments]
    is_clone = requirement.startswith(str(REPOSITORY_ROOT))
    directory = work_directory / ("clone" if is_clone else requirement.replace("==", "-"))
    executable_path = directory / "bin" / executable
    if is_clone or not executable_path.exists():
        print(f"Installing {requirement} in {directory}", file=sys.stderr)
        if is_clone:
            # setuptools packages stale files from build/, including deleted modules.
            shutil.rmtree(REPOSITORY_ROOT / "build", ignore_errors=True)
        _install_requirement(requirement, directory)
    return [str(executable_path)]


def _install_requirement(requirement: str, directory: Path) -> None:
    python = str(directory / "bin" / "python")
    shutil.rmtree(directory, ignore_errors=True)
    if shutil.which("uv"):
        commands = [
            ["uv", "venv", "--quiet", "--python", sys.executable, str(directory)],
            ["uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", python, requirement],
        ]
    else:
        commands = [
            [sys.executable, "-m", "venv", str(directory)],
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement],
        ]
    for command in commands:
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise BenchmarkError(
                f"could not install {requirement}; see the installer's output above"
            )
