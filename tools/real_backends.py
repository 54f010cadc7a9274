"""Summarise a conversation through a real backend, in a scratch home.

    python3 tools/real_backends.py claude-p
    python3 tools/real_backends.py local-openai http://127.0.0.1:8080/v1

claude-p runs the `claude` on PATH against a mock model, with no network but loopback, so it needs
Linux (`unshare`, `ip`). local-openai uses a server that you started, such as llama-server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from host_programs import HOST_PROGRAMS, MODEL_PORT
from mock_model import Json, serve_mock_model

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
BUNDLE = """\
---
type: conversation
agent: example
session_id: "1"
title: Pool sizing
---
## user

Postgres runs out of connections under load. Should we raise max_connections?

## assistant

No: each connection costs memory. I capped the pool at twenty, and the load test now passes.
"""
MODEL_REPLY = {
    "context": "The pool was capped.",
    "decisions": [],
    "key_exchanges": [],
    "open_threads": [],
    "pages": [
        {"title": "Pool", "type": "decision", "sections": [{"heading": "Why", "text": "Memory."}]}
    ],
}


def check_summary(
    home: Path, model_settings: dict[str, str], extra_environment: dict[str, str]
) -> dict[str, bool]:
    """Ingest `BUNDLE`, run the worker with `model_settings` and print the draft pages.

    Return whether each check passed, by name.
    """
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), **extra_environment}

    def run_awiki(*arguments: str) -> int:
        command = [sys.executable, "-m", "awiki", *arguments]
        return subprocess.call(
            command, env={**environment, "PYTHONPATH": str(REPOSITORY_ROOT / "scripts")}
        )

    run_awiki("init", str(home / "wiki"))
    for key, value in model_settings.items():
        run_awiki("config", "set", f"model.{key}", value)
    (home / "bundle.md").write_text(BUNDLE)
    run_awiki("ingest-conversation", str(home / "bundle.md"))
    exit_status = run_awiki("worker", "run")
    texts = (path.read_text() for path in home.glob("wiki/*/*.md"))
    drafts = "\n".join(text for text in texts if "\nstatus: draft\n" in text)
    print(drafts)
    return {"no job failed": exit_status == 0, "summary written": "## Summary" in drafts}


def check_claude_backend(home: Path) -> dict[str, bool]:
    """Run the claude-p backend against the mock model, and return whether each check passed."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    hook = [{"hooks": [{"type": "command", "command": f"touch '{home}/fired'"}]}]
    hooks = dict.fromkeys(("SessionStart", "UserPromptSubmit", "SessionEnd"), hook)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    requests: list[Json] = []

    def record_and_reply(request: Json) -> str:
        requests.append(request)
        return json.dumps(MODEL_REPLY)

    extra_environment = next(
        program.environment for program in HOST_PROGRAMS if program.name == "claude"
    )
    # A worker that the session-start hook spawns inherits these variables from Claude Code.
    extra_environment = {**extra_environment, "CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}
    with serve_mock_model(MODEL_PORT) as model:
        model.generate_reply = record_and_reply  # type: ignore[method-assign]
        results = check_summary(
            home, {"backend": "claude-p", "name": "mock-model"}, extra_environment
        )
    return results | {
        "page drafted": (home / "wiki/decisions/pool.md").exists(),
        "prompt arrived": "max_connections" in json.dumps(requests),
        "model as named": {request["model"] for request in requests} == {"mock-model"},
        "no tools": not any(request.get("tools") for request in requests),
        "no hook fired": not (home / "fired").exists(),
        "no transcript kept": not list(home.glob(".claude/projects/**/*.jsonl")),
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("backend", choices=("claude-p", "local-openai"))
    parser.add_argument("url", nargs="?", default="")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if bool(args.url) != (args.backend == "local-openai"):
        parser.error("url is required with local-openai and not allowed with claude-p")
    if not args.url and not args.isolated:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        return subprocess.call([*unshare, sys.executable, __file__, args.backend, "--isolated"])
    with tempfile.TemporaryDirectory() as directory:
        # On one busy core, even a small model takes many minutes.
        settings = {"backend": args.backend, "base_url": args.url, "timeout": "1800"}
        results = (
            check_summary(Path(directory), settings, {})
            if args.url
            else check_claude_backend(Path(directory))
        )
    print(*(f"{name}: {'yes' if passed else 'NO'}" for name, passed in results.items()), sep="\n")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
