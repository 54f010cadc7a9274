"""Fuzz the parsers, guided by coverage. Needs `pip install atheris pyyaml`.

    python3 tools/fuzz.py TARGET DIRECTORY [OPTION ...]
    python3 tools/fuzz.py note /tmp/fuzzed -max_total_time=300

TARGET is note, bundle, cue, transcript, import, html, rst, eml, vtt or ipynb.
Each OPTION goes to libFuzzer. DIRECTORY keeps the corpus between runs; for `import` and the source
formats, put sample files in DIRECTORY/TARGET. The first input to fail at each source line is saved
as DIRECTORY/failure-*, and the run continues. Add a regression case for it to tests/test_any_*.py.
"""

import argparse
import copy
import importlib
import json
import random
import sys
import traceback
from pathlib import Path
from typing import Any

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
SAMPLE_DIRECTORY = REPOSITORY_ROOT / "tests/data"
HOST_NAMES = ("claude", "codex", "pi", "gemini", "cursor", "qwen", "copilot")
SOURCE_FORMATS = ("html", "rst", "eml", "vtt", "ipynb")
JSON_TARGETS = ("transcript", "import", "ipynb")
EDGE_CASE_VALUES: tuple[object, ...] = (
    None,
    True,
    -1,
    1e999,
    "",
    " ",
    "\0",
    "\ud800",
    "[[a]] #b",
    "a\n---\n",
    [],
    [[]],
    {},
)
LINES_PER_SEED = 4


def load_seeds(target: str) -> list[bytes]:
    if target != "transcript":
        return [path.read_bytes() for path in sorted(SAMPLE_DIRECTORY.rglob("*.md"))]
    seeds = []
    for path in sorted(SAMPLE_DIRECTORY.glob("transcripts/**/*.jsonl")):
        first_line, *lines = [
            line for line in path.read_bytes().splitlines(True) if len(line) < 2000
        ]
        for start in range(0, len(lines), LINES_PER_SEED):
            seeds.append(b"".join([first_line, *lines[start : start + LINES_PER_SEED]]))
    return seeds


def mutate_json(value: Any, rng: random.Random, mutate_bytes: Any) -> Any:
    """Mutate one nested element of `value`. The result is valid JSON, so it reaches the readers."""
    if value and isinstance(value, dict | list) and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate_json(value[key], rng, mutate_bytes)
        return value
    if isinstance(value, str) and rng.random() < 0.6:
        return mutate_bytes(value.encode(errors="replace"), 400).decode(errors="replace")
    return copy.deepcopy(rng.choice(EDGE_CASE_VALUES))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument(
        "target", choices=("note", "bundle", "cue", "transcript", "import", *SOURCE_FORMATS)
    )
    parser.add_argument("output_directory", type=Path)
    args, libfuzzer_options = parser.parse_known_args()
    sys.path.insert(0, str(REPOSITORY_ROOT / "scripts"))
    atheris = importlib.import_module("atheris")
    with atheris.instrument_imports(include=["awiki"]):
        import fuzz_targets

        importlib.import_module("awiki.markdown.yaml_edit")
    corpus_directory, transcript_path = (
        args.output_directory / args.target,
        args.output_directory / "session-1.jsonl",
    )
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(load_seeds(args.target)):
        (corpus_directory / f"seed-{index}").write_bytes(seed)

    def check_input(data: bytes) -> None:
        try:
            if args.target == "transcript":
                transcript_path.write_bytes(data)
                for host_name in HOST_NAMES:
                    fuzz_targets.check_transcript(host_name, str(transcript_path))
            elif args.target == "import":
                transcript_path.write_bytes(data)
                fuzz_targets.check_import(str(transcript_path))
            elif args.target in SOURCE_FORMATS:
                fuzz_targets.check_source(f"a.{args.target}", data)
            else:
                text = data.decode(errors="replace").replace("\0", "")
                getattr(fuzz_targets, f"check_{args.target}")(text)
        except Exception as error:
            last_frame = traceback.extract_tb(error.__traceback__)[-1]
            failure_path = (
                args.output_directory
                / f"failure-{args.target}-{Path(last_frame.filename).stem}-{last_frame.lineno}"
            )
            if not failure_path.exists():
                failure_path.write_bytes(data)
                traceback.print_exc()

    def mutate_records(data: bytes, max_size: int, seed: int) -> bytes:
        rng, lines = random.Random(seed), data.split(b"\n")
        line_index = rng.randrange(len(lines))
        try:
            lines[line_index] = json.dumps(
                mutate_json(json.loads(lines[line_index]), rng, atheris.Mutate)
            ).encode()
        except ValueError:
            return bytes(atheris.Mutate(data, max_size))
        return b"\n".join(lines)[:max_size]

    mutator = {"custom_mutator": mutate_records} if args.target in JSON_TARGETS else {}
    flags = [
        "-timeout=10",
        f"-artifact_prefix={args.output_directory}/",
        *libfuzzer_options,
        str(corpus_directory),
    ]
    atheris.Setup([sys.argv[0], *flags], check_input, **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
