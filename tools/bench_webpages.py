"""Measures what ingest keeps of saved web pages, and how fast, beside markitdown.

example: .venv/bin/python tools/bench_webpages.py DATA
"""

import argparse
import json
import lzma
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from awiki.markdown.note import Note
from bench import BenchmarkError, runner, timing, webpage_metrics
from bench.programs import Awiki, Program

_DATASET_PATH = "webpages/development.json.xz"
# markitdown's command converts one file, so a batch goes through its library.
_MARKITDOWN_BATCH_SCRIPT = """
import json, sys
from markitdown import MarkItDown
converter = MarkItDown()
results = map(converter.convert, sys.argv[1:])
json.dump([(result.markdown, result.title or "") for result in results], sys.stdout)
"""

# The Markdown and the title of a converted page.
type Conversion = tuple[str, str]


class Markitdown(Program):
    """The command is the Python interpreter of an environment that has markitdown."""

    name, requirement, executable = "markitdown", "markitdown==0.1.10", "python"

    def create_vault(self) -> None:
        self.vault.mkdir()

    def search_paths(self, query: str) -> list[str]:
        raise BenchmarkError("markitdown has no search")


def convert_pages(program: Program, paths: list[Path]) -> list[Conversion]:
    """Convert `paths` in one process of `program`. A refused page has no Markdown."""
    arguments = list(map(str, paths))
    if isinstance(program, Markitdown):
        stdout = program.run_on_default_vault("-c", _MARKITDOWN_BATCH_SCRIPT, *arguments)
        return [(markdown, title) for markdown, title in json.loads(stdout)]
    stdout = program.run_command("ingest", "--json", *arguments, expected_statuses=(0, 1))
    page_paths = (result.get("path") for result in json.loads(stdout)["results"])
    texts = ((program.vault / path).read_text("utf-8") if path else "" for path in page_paths)
    return [
        (note.body, note.get_property_text("title")) for note in (Note("", text) for text in texts)
    ]


def reset_vault(program: Program, _iteration: int) -> None:
    shutil.rmtree(program.vault)
    program.create_vault()


def format_quality_table(programs: list[Program], records: list[Any], paths: list[Path]) -> str:
    cells: dict[tuple[str, int], list[str]] = defaultdict(list)
    for program in programs:
        conversions = zip(records, convert_pages(program, paths), strict=True)
        scores = [webpage_metrics.score_page(record, *page) for record, page in conversions]
        for metric in scores[0]:
            if total := sum(score[metric][1] for score in scores):
                matched = sum(score[metric][0] for score in scores)
                cells[metric, total].append(f"{matched / total:.3f}")
    rows = [[metric, str(total), *values] for (metric, total), values in cells.items()]
    return runner.format_markdown_table(["", "Of", *(program.name for program in programs)], rows)


def format_speed_table(programs: list[Program], paths: list[Path], run_count: int) -> str:
    median_path = sorted(paths, key=os.path.getsize)[len(paths) // 2]
    rows = []
    for label, batch in (("the page of median size", [median_path]), ("all pages", paths)):

        def convert_batch(program: Program, _iteration: int, batch: list[Path] = batch) -> bool:
            return all(markdown for markdown, _ in convert_pages(program, batch))

        rows.append(timing.compare_programs(label, programs, run_count, convert_batch, reset_vault))
    return timing.format_timing_table(rows, [program.name for program in programs[1:]])


def build_report(run: runner.BenchmarkRun) -> str:
    records = json.loads(lzma.decompress((run.data_directory / _DATASET_PATH).read_bytes()))
    paths = [run.scratch_directory / f"{index}.html" for index in range(len(records))]
    for path, record in zip(paths, records, strict=True):
        path.write_bytes(record["html"].encode())
    programs: list[Program] = [run.create_program(Awiki)]
    if not run.args.no_peer:
        programs.append(run.create_program(Markitdown))
    sections = [
        f"{len(records)} pages; {runner.describe_machine()}",
        format_quality_table(programs, records, paths),
    ]
    if run.args.runs:
        sections.append(format_speed_table(programs, paths, run.args.runs))
    return "\n\n".join(sections)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = runner.create_parser(__doc__, [])
    for program_class in (Awiki, Markitdown):
        runner.add_program_option(parser, program_class)
    parser.add_argument("--no-peer", action="store_true", help="do not run markitdown")
    parser.add_argument("--runs", type=int, default=3, help="timed runs, or 0 (default: 3)")
    return parser.parse_args(argv)


if __name__ == "__main__":
    sys.exit(runner.run_benchmark(parse_arguments(sys.argv[1:]), build_report))
