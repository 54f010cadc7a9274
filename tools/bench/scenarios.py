"""The scenarios of `tools/bench_speed.py`. To add one, register its function in `SCENARIOS`."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from awiki.markdown.note import Note
from bench import BenchmarkError, datasets, transcripts
from bench.cases import CASES, Case, CaseRunner
from bench.datasets import get_hub_question
from bench.programs import TOPIC, AgentWikiKb, Awiki, Llmwiki, Program
from bench.runner import BenchmarkRun
from bench.timing import TimingRow, compare_programs

_INGEST_BATCH_SIZES = (100, 1000)
_CONVERSATION_COUNT = 500


def _create_awiki_and_kb(benchmark: BenchmarkRun) -> list[Program]:
    """Return awiki and, if it is a selected peer, agent-wiki-kb, each with an empty vault."""
    programs: list[Program] = [benchmark.create_program(Awiki)]
    if AgentWikiKb in benchmark.peer_classes:
        programs.append(benchmark.create_program(AgentWikiKb))
    return programs


def _compare_queries(
    benchmark: BenchmarkRun, label: str, run_query: Callable[[Program, int], list[str]]
) -> list[TimingRow]:
    """Time `run_query` on complete indexes. `label` gets a suffix that says how awiki ranks."""
    for program in benchmark.programs:
        # An earlier scenario may have dropped awiki's vectors.
        program.ensure_index()
        if isinstance(program, Awiki):
            uses_meaning = program.is_ranking_by_meaning(get_hub_question(0))
            label += ", with meaning" if uses_meaning else ", by keyword only"
    return [compare_programs(label, benchmark.programs, benchmark.args.runs, run_query)]


def measure_commands(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time every command that agent-wiki-kb also has, on a 12-page vault and on the hub vault."""
    young_vault = datasets.load_young_vault()
    young_directory = benchmark.scratch_directory / "young"
    young_vault.write_files(young_directory)
    questions = tuple(question.query for question in young_vault.questions if question.relevant)
    return [
        *_measure_cases(benchmark, "small vault", young_directory, questions),
        *_measure_cases(benchmark, "hub", benchmark.hub_directory, datasets.HUB_QUESTIONS),
    ]


def _measure_cases(
    benchmark: BenchmarkRun, vault_label: str, notes_directory: Path, questions: tuple[str, ...]
) -> list[TimingRow]:
    programs = _create_awiki_and_kb(benchmark)
    for program in programs:
        program.copy_notes(notes_directory, TOPIC)
    runners = [CaseRunner(program, questions) for program in programs]
    return [
        _measure_case(f"{case.name} ({vault_label})", runners, benchmark.args.slow_runs, case)
        for case in CASES
        if case.peer_command
    ]


def _measure_case(label: str, runners: list[CaseRunner], run_count: int, case: Case) -> TimingRow:
    def compare_runners(label: str, runners: list[CaseRunner]) -> TimingRow:
        return compare_programs(
            label,
            runners,
            run_count,
            lambda runner, _: runner.run_case(case),
            lambda runner, _: runner.prepare_case(case),
        )

    try:
        return compare_runners(label, runners)
    except BenchmarkError as error:
        # Some agent-wiki-kb commands crash on the hub's notes, so retry with awiki alone.
        # If awiki is what failed, the retry raises and ends the run.
        print(str(error).rstrip().rpartition("\n")[2], file=sys.stderr)
        return compare_runners(f"{label}, where the peer fails", runners[:1])


def measure_context(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time the prompt hook, or a search for a peer that has no hook."""

    def query_hook(program: Program, iteration: int) -> list[str]:
        # The warm-up needs a result, and with 10 hub copies the terms of question 0 are too common.
        question = get_hub_question(iteration + 1)
        return (program.run_prompt_hook if program.has_hook else program.search_paths)(question)

    return _compare_queries(benchmark, "context (llmwiki: search)", query_hook)


def measure_edit(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time a search for a word just appended to a note, including any indexing step."""
    vault = benchmark.programs[0].vault
    note_paths = sorted(str(path.relative_to(vault)) for path in (vault / TOPIC).rglob("*.md"))
    run_count: int = benchmark.args.slow_runs

    def select_note(iteration: int) -> str:
        return note_paths[len(note_paths) * (iteration + 1) // (run_count + 2)]

    def append_word(program: Program, iteration: int) -> None:
        with (program.vault / select_note(iteration)).open("a", encoding="utf-8") as file:
            file.write(f"\n\nA line about {_generate_unique_word(iteration)}.\n")

    def search_word(program: Program, iteration: int) -> bool:
        if not isinstance(program, Awiki):
            program.update_index()
        return select_note(iteration) in program.search_paths(_generate_unique_word(iteration))

    label = "search after an edit (llmwiki: index, then search)"
    return [compare_programs(label, benchmark.programs, run_count, search_word, append_word)]


def _generate_unique_word(iteration: int) -> str:
    digest = hashlib.sha256(bytes(iteration)).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in digest[:12])


def measure_index(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time the initial indexing. awiki indexes on demand, so its time includes one search."""

    def build_index(program: Awiki | Llmwiki, iteration: int) -> object:
        if isinstance(program, Llmwiki):
            return "successfully" in program.run_command("index")
        return program.search_paths(get_hub_question(iteration))

    def drop_index(program: Awiki | Llmwiki, iteration: int) -> None:
        program.drop_index()

    # A second home leaves the shared index and its vectors intact.
    awiki = benchmark.create_program(Awiki)
    awiki.vault = benchmark.programs[0].vault
    programs: list[Awiki | Llmwiki] = [awiki]
    programs += [program for program in benchmark.programs if isinstance(program, Llmwiki)]
    run_count = benchmark.args.slow_runs
    return [compare_programs("first index", programs, run_count, build_index, drop_index)]


def measure_ingest(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time ingesting one Markdown file, and a directory of each of `_INGEST_BATCH_SIZES`."""
    # `ingest` refuses a note whose properties do not parse.
    notes = sorted(
        path
        for path in benchmark.hub_directory.rglob("*.md")
        if path.stat().st_size > 1000 and not Note("", path.read_text()).parse_error
    )
    return [
        _measure_file_ingest(benchmark, notes),
        *(_measure_batch_ingest(benchmark, notes, size) for size in _INGEST_BATCH_SIZES),
    ]


def _count_ingested_pages(program: Program) -> int:
    return sum(1 for _ in (program.vault / "research").glob("*.md"))


def _measure_file_ingest(benchmark: BenchmarkRun, notes: list[Path]) -> TimingRow:
    stride = len(notes) // (benchmark.args.runs + 1)

    def ingest_file(program: Program, iteration: int) -> bool:
        previous_count = _count_ingested_pages(program)
        program.run_command("ingest", str(notes[iteration * stride]))
        return _count_ingested_pages(program) > previous_count

    programs = _create_awiki_and_kb(benchmark)
    return compare_programs("ingest one file", programs, benchmark.args.runs, ingest_file)


def _measure_batch_ingest(benchmark: BenchmarkRun, notes: list[Path], file_count: int) -> TimingRow:
    input_directory = benchmark.scratch_directory / f"ingest-{file_count}"
    input_directory.mkdir()
    for index in range(file_count):
        shutil.copy(notes[len(notes) * index // file_count], input_directory / f"{index}.md")

    def reset_vault(program: Program, iteration: int) -> None:
        shutil.rmtree(program.vault)
        program.create_vault()

    def ingest_directory(program: Program, iteration: int) -> bool:
        program.run_command("ingest", str(input_directory), "--topic", "research")
        return _count_ingested_pages(program) == file_count

    label = f"ingest {file_count:,} files"
    programs = [benchmark.create_program(Awiki)]
    run_count = benchmark.args.slow_runs
    return compare_programs(label, programs, run_count, ingest_directory, reset_vault)


def measure_lint(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time linting the whole vault with a cold cache, with a warm cache, and after an edit."""

    def run_lint(program: Program, iteration: int) -> bool:
        return "LINK" in program.run_command("lint")

    def drop_index(program: Program, iteration: int) -> None:
        if isinstance(program, Awiki):
            program.drop_index()

    def write_broken_link(program: Program, iteration: int) -> None:
        note_path = program.vault / TOPIC / "Lint benchmark.md"
        note_path.write_text(f"A link to [[missing page {iteration}]].\n", encoding="utf-8")

    programs = [
        program for program in benchmark.programs if isinstance(program, Awiki | AgentWikiKb)
    ]
    return [
        compare_programs(label, programs, benchmark.args.slow_runs, run_lint, setup)
        for label, setup in (
            ("first lint (awiki: with its index to build)", drop_index),
            ("repeated lint", None),
            ("lint after an edit", write_broken_link),
        )
    ]


def measure_search(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time a search with an up-to-date index."""

    def run_search(program: Program, iteration: int) -> list[str]:
        return program.search_paths(get_hub_question(iteration))

    return _compare_queries(benchmark, "search", run_search)


def measure_sync(benchmark: BenchmarkRun) -> list[TimingRow]:
    """Time a sync of 500 generated Claude Code conversations (about 60 MB), then a no-op sync."""
    claude_directory = benchmark.scratch_directory / "claude"
    transcripts.generate_transcripts(claude_directory, _CONVERSATION_COUNT)
    programs = _create_awiki_and_kb(benchmark)

    def reset_program(program: Program, iteration: int) -> None:
        shutil.rmtree(program.vault)
        shutil.rmtree(program.home)
        program.home.mkdir()
        program.create_vault()
        (program.home / ".claude").symlink_to(claude_directory)

    def run_sync(program: Program, iteration: int) -> bool:
        program.run_command("sync")
        return len(os.listdir(program.vault / "sessions")) == _CONVERSATION_COUNT

    label = f"sync {_CONVERSATION_COUNT} conversations"
    return [
        compare_programs(label, programs, benchmark.args.slow_runs, run_sync, reset_program),
        compare_programs("sync with nothing new", programs, benchmark.args.runs, run_sync),
    ]


SCENARIOS: dict[str, Callable[[BenchmarkRun], list[TimingRow]]] = {
    "commands": measure_commands,
    "context": measure_context,
    "edit": measure_edit,
    "index": measure_index,
    "ingest": measure_ingest,
    "lint": measure_lint,
    "search": measure_search,
    "sync": measure_sync,
}
