"""Measure the CPU time and peak memory of `awiki import` on a generated ChatGPT export."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
EXCHANGE_COUNT = 8
PROMPT_CHARS, ANSWER_CHARS = 200, 2000


def build_record(number: int, corpus: str) -> dict[str, object]:
    """Return conversation `number`, whose messages are excerpts of `corpus`."""
    generator = random.Random(number)
    start_time = 1_700_000_000 + 3600 * number
    mapping: dict[str, object] = {}
    for index in range(2 * EXCHANGE_COUNT):
        role, length = ("assistant", ANSWER_CHARS) if index % 2 else ("user", PROMPT_CHARS)
        offset = generator.randrange(len(corpus) - length)
        message = {
            "author": {"role": role},
            "create_time": start_time + 60 * index,
            "content": {"content_type": "text", "parts": [corpus[offset : offset + length]]},
        }
        mapping[str(index)] = {"parent": str(index - 1), "message": message}
    return {
        "title": f"Conversation {number}",
        "conversation_id": str(number),
        "create_time": start_time,
        "current_node": str(len(mapping) - 1),
        "mapping": mapping,
    }


def write_export(path: Path, conversation_count: int) -> int:
    """Write a ZIP of `conversation_count` conversations, and return the JSON's size in bytes."""
    corpus = "\n".join(file.read_text() for file in sorted(REPOSITORY.glob("docs/*.md")))
    # An unclosed `<private>` tag would drop the rest of a message.
    corpus = corpus.replace("<private>", "private")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("conversations.json", "w", force_zip64=True) as file:
            for number in range(conversation_count):
                record = json.dumps(build_record(number, corpus))
                file.write(f"{', ' if number else '['}{record}".encode())
            file.write(b"]")
        return archive.getinfo("conversations.json").file_size


def measure_command(home: str, *arguments: str) -> str:
    """Run awiki with `arguments` in `home`, and return its resource usage as text."""
    environment = {"HOME": home, "PYTHONPATH": str(REPOSITORY / "scripts")}
    start_time = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-m", "awiki", *arguments],
        env={**environment, "PATH": os.environ["PATH"]},
        stdout=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"awiki {arguments[0]} failed with the wait status {status}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU time, "
        f"{time.monotonic() - start_time:.1f} s elapsed, {peak_bytes / 1e6:.0f} MB at peak"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[1000, 5000], metavar="COUNT")
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as home:
            size_bytes = write_export(export := Path(home, "export.zip"), count)
            measure_command(home, "init", f"{home}/wiki")
            usage = measure_command(home, "import", str(export))
            print(f"{count} conversations, {size_bytes / 1e6:.0f} MB of JSON: {usage}", flush=True)
            print(f"  first search: {measure_command(home, 'search', 'redaction')}", flush=True)
            print(f"  undo: {measure_command(home, 'undo')}", flush=True)
            print(f"  next search: {measure_command(home, 'search', 'redaction')}")


if __name__ == "__main__":
    main()
