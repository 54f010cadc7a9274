"""Checks the repository's skills, links, command lines and reference, and scans for leaks.

Run it with the test environment's Python: .venv/bin/python tools/validate.py
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import reference
from validation import command_lines, leaks, links, skills
from validation.markdown import Problem


def list_repository_files(root: Path) -> list[str]:
    """Return the paths, relative to `root`, of tracked files and of untracked, unignored files."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE, text=True)
    return sorted(
        relative_path
        for relative_path in set(listing.stdout.split("\0"))
        if (root / relative_path).is_file()
    )


def check_file(root: Path, relative_path: str) -> Iterator[Problem]:
    text = (root / relative_path).read_text(encoding="utf-8", errors="replace")
    yield from leaks.check_leaks(text)
    if relative_path.endswith(".md") and not relative_path.startswith("tests/"):
        yield from command_lines.check_command_lines(text)
        # Links in templates resolve against a vault, not against this repository.
        if not relative_path.startswith("templates/"):
            yield from links.check_links(text, root / relative_path, root)


def check_repository(root: Path) -> Iterator[str]:
    """Yield each problem in the repository at `root` as `path:line: message`."""
    relative_paths = list_repository_files(root)
    for relative_path in relative_paths:
        yield from (
            f"{relative_path}:{line}: {message}"
            for line, message in check_file(root, relative_path)
        )
    for skill in sorted(
        {
            relative_path.split("/")[1]
            for relative_path in relative_paths
            if relative_path.startswith("skills/")
        }
    ):
        if (root / "skills" / skill).is_dir():
            for message in skills.check_skill(root / "skills" / skill):
                yield f"skills/{skill}/SKILL.md:1: {message}"
    reference_path = root / reference.REFERENCE_PATH
    if (
        not reference_path.is_file()
        or reference_path.read_text(encoding="utf-8") != reference.render_reference()
    ):
        yield f"{reference.REFERENCE_PATH}:1: out of date; run .venv/bin/python tools/reference.py"


def main(root: Path) -> int:
    problems = list(check_repository(root))
    print(
        "\n".join(problems) or "The skills, links, command lines and reference are valid; no leaks."
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parent.parent))
