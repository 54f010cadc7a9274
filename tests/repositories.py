"""Creates the git repositories of projects."""

import subprocess


def run_git(directory, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", "-C", directory, *identity, *args], check=True, capture_output=True)


def create_repository(path, remote=""):
    """Create a repository at `path`, whose root commit has the files that are already there."""
    path.mkdir(parents=True, exist_ok=True)
    run_git(path, "init")
    run_git(path, "add", ".")
    run_git(path, "commit", "--allow-empty", "-m", "Initial commit")
    if remote:
        run_git(path, "remote", "add", "origin", remote)
    return path
