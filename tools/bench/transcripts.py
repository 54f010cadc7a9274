"""Generates Claude Code transcripts of about 120 KB each."""

import json
import os
import random
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_TRANSCRIPT_BYTES = 120_000
_SECONDS_PER_DAY = 86_400


def generate_transcripts(claude_directory: Path, conversation_count: int) -> None:
    """Write `conversation_count` transcripts, about a day old or older, in `claude_directory`.

    Their text is sampled from the standard library's source with a fixed seed.
    """
    rng = random.Random(0)
    modules = sorted(Path(os.__file__).parent.glob("*.py"))
    code_lines = [line for path in modules for line in path.read_text("utf-8").splitlines()]
    comment_lines = [
        line.strip("# ") for line in code_lines if line.lstrip().startswith("# ") and len(line) > 50
    ]
    for index in range(conversation_count):
        session_id, project = _generate_id(rng), f"/home/user/project{index % 12}"
        path = claude_directory / "projects" / project.replace("/", "-") / f"{session_id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        timestamp, parent_id = (
            time.time() - (conversation_count - index) * 3600 - _SECONDS_PER_DAY,
            None,
        )
        with path.open("w", encoding="utf-8") as file:
            while file.tell() < _TRANSCRIPT_BYTES - 8_000:
                for record in _generate_exchange(rng, code_lines, comment_lines):
                    timestamp += 5
                    record |= {
                        "parentUuid": parent_id,
                        "isSidechain": False,
                        "uuid": (parent_id := _generate_id(rng)),
                        "timestamp": time.strftime(
                            "%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(timestamp)
                        ),
                        "cwd": project,
                        "sessionId": session_id,
                        "gitBranch": "main",
                    }
                    file.write(json.dumps(record, separators=(",", ":")) + "\n")
        os.utime(path, (timestamp, timestamp))


def _generate_id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128)))


def _generate_exchange(
    rng: random.Random, code_lines: list[str], comment_lines: list[str]
) -> Iterator[dict[str, Any]]:
    """Yield the records of one exchange: a prompt, thinking, 1 to 4 tool calls and a response."""

    def generate_text(line_count: int) -> str:
        return " ".join(rng.choices(comment_lines, k=line_count))

    def build_assistant_record(**block: object) -> dict[str, Any]:
        usage = {"input_tokens": rng.randrange(9000), "output_tokens": rng.randrange(900)}
        message = {"id": _generate_id(rng), "role": "assistant", "model": "example", "usage": usage}
        return {"type": "assistant", "message": {**message, "content": [block]}}

    yield {"type": "user", "message": {"role": "user", "content": generate_text(2)}}
    yield build_assistant_record(type="thinking", thinking=generate_text(5))
    for _ in range(rng.randint(1, 4)):
        call_id, start_index = _generate_id(rng), rng.randrange(len(code_lines))
        output = "\n".join(code_lines[start_index : start_index + rng.randint(5, 80)])
        path = f"src/module{rng.randrange(40)}.py"
        yield build_assistant_record(
            type="tool_use",
            id=call_id,
            name=rng.choice(("Read", "Edit")),
            input={"file_path": path},
        )
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        message = {"role": "user", "content": [result]}
        yield {"type": "user", "message": message, "toolUseResult": {"stdout": output}}
    yield build_assistant_record(type="text", text=generate_text(8))
