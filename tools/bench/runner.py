"""The options, programs, scratch directory and report formatting that all benchmarks share."""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from awiki.core import app_directories
from bench import BenchmarkError, datasets, environments, models
from bench.programs import PEERS, TOPIC, Awiki, Program


class BenchmarkRun:
    """The state of one benchmark run. `scratch_directory` is deleted when the run ends."""

    def __init__(self, args: argparse.Namespace, scratch_directory: Path) -> None:
        self.args = args
        self.scratch_directory = scratch_directory
        self.data_directory: Path = args.data_directory
        self.peer_classes = [peer for peer in PEERS if peer.name in args.peers]
        self._commands: dict[str, list[str]] = {}

    def create_program[P: Program](
        self, program_class: type[P], directory: Path | None = None
    ) -> P:
        """Return an instance of `program_class` with its home and vault in `directory`.

        The default is a new directory, so the vault is empty.
        """
        if program_class.name not in self._commands:
            command_override = vars(self.args)[program_class.name]
            self._commands[program_class.name] = environments.resolve_command(
                command_override,
                program_class.requirement,
                program_class.executable,
                self.args.work.absolute(),
            )
        directory = directory or Path(tempfile.mkdtemp(dir=self.scratch_directory))
        program = program_class(self._commands[program_class.name], directory)
        if isinstance(program, Awiki):
            models.link_models(self.args.work, program.home / ".cache")
        return program

    @cached_property
    def hub_directory(self) -> Path:
        """The extracted Obsidian Hub vault, from which programs copy their notes."""
        return datasets.unpack_hub(self.data_directory, self.scratch_directory)

    @cached_property
    def programs(self) -> list[Program]:
        """awiki, then the peers, each with the hub's notes indexed. Scenarios share them."""
        return [self._prepare_program(Awiki), *map(self._prepare_program, self.peer_classes)]

    def _prepare_program(self, program_class: type[Program]) -> Program:
        """Return `program_class` with the hub indexed. `--reuse` keeps its vault in WORK."""
        copy_count: int = self.args.copies
        is_reused = vars(self.args).get("reuse")
        parent = self.args.work.resolve() if is_reused else self.scratch_directory
        directory = parent / f"hub-{copy_count}-{program_class.name}"
        completion_marker = directory / "prepared"
        if not completion_marker.exists():
            shutil.rmtree(directory, ignore_errors=True)
        program = self.create_program(program_class, directory)
        if not completion_marker.exists():
            for copy_index in range(copy_count):
                program.copy_notes(
                    self.hub_directory, f"{TOPIC}/{copy_index + 1}" if copy_count > 1 else TOPIC
                )
            completion_marker.touch()
        program.ensure_index()
        if not program.search_paths(datasets.HUB_QUESTIONS[0]):
            raise BenchmarkError(f"{program.name} returned no results from the hub vault")
        return program


def format_markdown_table(header: list[str], rows: list[list[str]]) -> str:
    """Return a Markdown table in which every column but the first is right-aligned."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def describe_machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def create_parser(description: str | None, default_peers: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "data_directory", metavar="DATA", type=Path, help="the directory of public data"
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path(app_directories.get_cache_directory() + "-bench"),
        help="where programs are installed and vaults are copied (default: %(default)s)",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=[peer.name for peer in PEERS],
        default=default_peers,
        help=f"the peers to run (default: {' '.join(default_peers) or 'none'})",
    )
    for peer in PEERS:
        add_program_option(parser, peer)
    return parser


def add_program_option(parser: argparse.ArgumentParser, program_class: type[Program]) -> None:
    parser.add_argument(
        f"--{program_class.name}",
        dest=program_class.name,
        metavar="COMMAND",
        help="run this command instead of installing the program",
    )


def run_benchmark(args: argparse.Namespace, build_report: Callable[[BenchmarkRun], str]) -> int:
    """Print the result of `build_report`, or its error on stderr, and return the exit status."""
    try:
        args.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.work, prefix="run-") as scratch_directory:
            print(build_report(BenchmarkRun(args, Path(scratch_directory).resolve())))
    except (BenchmarkError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0
