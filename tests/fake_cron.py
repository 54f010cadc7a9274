"""A fake `crontab` program that stores its table in a file, and a runner for awiki's entry."""

import os
import re
import subprocess

CRONTAB_SCRIPT = """#!/bin/sh
table="$0.table"
[ -e "$0.broken" ] && { echo "crontab: permission denied" >&2; exit 1; }
[ "$1" = - ] && exec cat > "$table"
[ -e "$table" ] || { echo "no crontab for you" >&2; exit 1; }
exec cat "$table"
"""


class Cron:
    """Puts the fake `crontab` first on PATH. It fails while the file `failure_marker` exists."""

    def __init__(self, tmp_path, monkeypatch):
        directory = tmp_path / "cron bin"
        directory.mkdir()
        (directory / "crontab").write_text(CRONTAB_SCRIPT)
        (directory / "crontab").chmod(0o755)
        monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
        self.table = directory / "crontab.table"
        self.failure_marker = directory / "crontab.broken"

    def run_entry(self, status=0):
        """Run the entry per crontab(5), assert its exit `status`, and return the output."""
        (line,) = (text for text in self.table.read_text().splitlines() if "awiki sched" in text)
        command = re.split(r"(?<!\\)%", line.split(None, 5)[5])[0].replace("\\%", "%")
        environment = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
        completed = subprocess.run(
            ["/bin/sh", "-c", command], env=environment, capture_output=True, text=True
        )
        assert completed.returncode == status, completed.stderr
        return completed.stdout + completed.stderr
