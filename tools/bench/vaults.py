"""Populates the scale benchmark's vaults: typical, large, transcripts, one huge note, deep."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from awiki.core import redaction
from bench import datasets, transcripts
from bench.programs import TOPIC, Program
from bench.runner import BenchmarkRun

_HUB_COPY_COUNT = 10
_CONVERSATION_COUNT = 2000
# Paths stay under the limit of macOS, 1,024 bytes.
_DIRECTORY_DEPTH = 400
_LARGE_NOTE_BYTES = 20_000_000


@cache
def _redact_hub(benchmark: BenchmarkRun) -> Path:
    """Redact the hub vault in place and return its root.

    Two of its notes contain credentials, which `push` would reject.
    """
    for note in filter(Path.is_file, benchmark.hub_directory.rglob("*.md")):
        redacted_text, secret_kinds = redaction.redact_secrets(note.read_text(errors="replace"))
        if secret_kinds:
            note.write_text(redacted_text)
    return benchmark.hub_directory


def _add_help_vault(benchmark: BenchmarkRun, program: Program) -> None:
    datasets.load_retrieval_sets(benchmark.data_directory, "help", None)[0].write_files(
        program.vault
    )


def _add_hub(benchmark: BenchmarkRun, program: Program) -> None:
    program.copy_notes(_redact_hub(benchmark), TOPIC)


def _add_hub_copies(benchmark: BenchmarkRun, program: Program) -> None:
    for copy_index in range(_HUB_COPY_COUNT):
        program.copy_notes(_redact_hub(benchmark), f"{TOPIC}/{copy_index + 1}")


def _add_transcripts(benchmark: BenchmarkRun, program: Program) -> None:
    transcripts.generate_transcripts(program.home / ".claude", _CONVERSATION_COUNT)
    program.run_command("sync")
    (program.home / ".config/agent-wiki/server.yaml").write_text("serve_conversations: true\n")


def _add_large_note(benchmark: BenchmarkRun, program: Program) -> None:
    """Write one note of up to `_LARGE_NOTE_BYTES` by concatenating the hub's notes repeatedly."""
    text = b"\n".join(
        note.read_bytes() for note in sorted(_redact_hub(benchmark).rglob("*.md")) if note.is_file()
    )
    text = b"# Everything\n\n" + text * (_LARGE_NOTE_BYTES // len(text) + 1)
    (program.vault / TOPIC).mkdir(exist_ok=True)
    (program.vault / TOPIC / "everything.md").write_bytes(
        text[: text.rindex(b"\n", 0, _LARGE_NOTE_BYTES)]
    )


def _add_nested_notes(benchmark: BenchmarkRun, program: Program) -> None:
    """Write one of the hub's notes into each of `_DIRECTORY_DEPTH` nested directories."""
    notes = sorted(filter(Path.is_file, _redact_hub(benchmark).rglob("*.md")))
    directory = program.vault / TOPIC
    for depth, note in enumerate(notes[:: len(notes) // _DIRECTORY_DEPTH][:_DIRECTORY_DEPTH]):
        (directory := directory / "d").mkdir(parents=True)
        (directory / f"note-{depth}.md").write_bytes(note.read_bytes())


VAULT_POPULATORS: dict[str, Callable[[BenchmarkRun, Program], None]] = {
    "help": _add_help_vault,
    "hub": _add_hub,
    "hub-x10": _add_hub_copies,
    "transcripts": _add_transcripts,
    "big-note": _add_large_note,
    "deep": _add_nested_notes,
}
