"""Times a silent tool hook against the start of a bare Python, in CPU time, on the default vault.

    python tools/bench_tool_hook.py ~/.local/bin/awiki

The bare Python is this one with `-IS`, as awiki's launcher starts it. Run it in a repository.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys

RUN_COUNT = 21
FAILURE_OUTPUT = (
    "".join(f"tests/test_{number}.py ........ [{number}%]\n" for number in range(60))
    + ">   assert total == 41\nE   AssertionError: assert 40 == 41\n1 failed, 480 passed in 3.2s"
)
EDITED_TEXT = "def add_items(first, second):\n    return [*first, *second]\n" * 5
EVENTS: dict[str, dict[str, object]] = {
    "command": {"tool_name": "Bash", "tool_input": {"command": "uv run pytest -q | tail -5"}},
    "edit": {"tool_name": "Edit", "tool_input": {"file_path": "a/b.py", "new_string": EDITED_TEXT}},
    "failure": {
        "hook_event_name": "PostToolUseFailure",
        "tool_name": "Bash",
        "tool_input": {"command": "pytest"},
        "error": FAILURE_OUTPUT,
    },
}


def measure_cpu_time(command: list[str], stdin: str) -> tuple[float, str]:
    """Return the CPU seconds and the output of `command`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(command, input=stdin, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("awiki", help="the installed command")
    hook = [parser.parse_args().awiki, "context", "--agent", "claude"]
    subprocess.run([*hook[:2], "--build-cues"], check=True)
    for name, fields in EVENTS.items():
        session = {"session_id": os.urandom(8).hex(), "cwd": os.getcwd()}
        payload = json.dumps({"hook_event_name": "PreToolUse", **session, **fields})
        # A page that matches is offered here, and never again in this session.
        measure_cpu_time(hook, payload)
        bare_times, hook_times = [], []
        for _ in range(RUN_COUNT):
            bare_times.append(measure_cpu_time([sys.executable, "-IS", "-c", ""], "")[0])
            seconds, output = measure_cpu_time(hook, payload)
            hook_times.extend([] if output else [seconds])
        bare, silent = map(statistics.median, (bare_times, hook_times))
        print(f"{name:9}{silent * 1000:5.1f} ms, bare {bare * 1000:4.1f} ms: {silent / bare:.2f}x")


if __name__ == "__main__":
    main()
