"""Loads the public data: the vaults in `vaults/` and the retrieval sets in `recall/`."""

import json
import random
import tarfile
from pathlib import Path
from typing import NamedTuple

from bench import BenchmarkError
from bench.programs import TOPIC

_PACKAGE_DIRECTORY = Path(__file__).parent
HUB_QUESTIONS = (
    "how do I sync my vault with git",
    "which plugin turns a note into a kanban board",
    "dark theme with a minimal look",
    "spaced repetition flashcards",
    "how can I import highlights and citations from Zotero",
    "templates for daily notes and weekly reviews",
    "what is a zettelkasten and how do I start one",
    "query tasks by due date with dataview",
    "publish notes as a static website for free",
    "css snippet to change the colour of headings",
    "is there a way to draw diagrams or mind maps inside a note",
    "getting started with plugin development",
)


class Question(NamedTuple):
    """A query or prompt. The fields with defaults are those of the work set.

    It is asked in `project`. `acceptable` pages may be offered although none is `relevant`.
    `answer` is the text to act on, and `is_rule` says that it is in a standing rule.
    """

    query: str
    relevant: frozenset[str]
    project: str = ""
    acceptable: frozenset[str] = frozenset()
    answer: str = ""
    is_rule: bool = False


class RetrievalSet(NamedTuple):
    name: str
    files: dict[str, str]
    questions: list[Question]

    def write_files(self, vault: Path) -> None:
        for name, text in self.files.items():
            (vault / name).parent.mkdir(parents=True, exist_ok=True)
            (vault / name).write_text(text, encoding="utf-8")


def get_hub_question(iteration: int) -> str:
    return HUB_QUESTIONS[iteration % len(HUB_QUESTIONS)]


def unpack_hub(data_directory: Path, output_directory: Path) -> Path:
    """Extract the Obsidian Hub vault under `output_directory` and return its root."""
    with tarfile.open(data_directory / "vaults" / "hub.tar.xz") as archive:
        archive.extractall(output_directory, filter="data")
    return output_directory / "hub"


def load_retrieval_sets(
    data_directory: Path, prefix: str, sample_size: int | None
) -> list[RetrievalSet]:
    """Load the sets whose names start with `prefix`.

    With `sample_size`, each set keeps a seeded random sample of that many questions.
    """
    if prefix == "help":
        return [_load_help_set(data_directory, sample_size)]
    paths = sorted((data_directory / "recall").glob(f"{prefix}*.json"))
    if not paths:
        raise BenchmarkError(
            f"{data_directory} has no recall/{prefix}*.json; pass the public data directory"
        )
    return [_read_retrieval_set(path, sample_size) for path in paths]


def load_young_vault() -> RetrievalSet:
    """Load a set of 12 saved pages. Its prompts with no relevant page are coding requests."""
    return _read_retrieval_set(_PACKAGE_DIRECTORY / "young_vault.json", None)


def _read_retrieval_set(path: Path, sample_size: int | None) -> RetrievalSet:
    content = json.loads(path.read_bytes())
    questions = [
        Question(entry["query"], frozenset(entry["relevant"])) for entry in content["questions"]
    ]
    if sample_size and sample_size < len(questions):
        questions = random.Random(0).sample(questions, sample_size)
    return RetrievalSet(path.stem, content.get("files", {}), questions)


def _load_help_set(data_directory: Path, sample_size: int | None) -> RetrievalSet:
    """Load Obsidian's help vault, the only retrieval set whose notes are densely linked."""
    files = {}
    with tarfile.open(data_directory / "vaults" / "help-en.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".md") and (note := archive.extractfile(member)):
                files[f"{TOPIC}/{member.name.partition('/')[2]}"] = note.read().decode()
    questions = [
        Question(question.query, frozenset(f"{TOPIC}/{path}" for path in question.relevant))
        for question in _read_retrieval_set(
            _PACKAGE_DIRECTORY / "help_questions.json", sample_size
        ).questions
    ]
    return RetrievalSet("help", files, questions)
