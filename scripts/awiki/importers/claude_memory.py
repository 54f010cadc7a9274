"""Claude Code's auto memory: for each project, the index `MEMORY.md` and one file per topic."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from awiki.conversations.readers import host_storage
from awiki.core import dates, platform
from awiki.hosts import native_memory
from awiki.importers import file_tree, memory_files
from awiki.importers.file_tree import TreeFile
from awiki.importers.records import NOTE, RULE, Item, Memory, Store
from awiki.index import tables
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.sources import renderer

_PAGE_TYPES = {"user": RULE, "feedback": RULE, "project": NOTE, "reference": "reference"}
# Claude Code loads this much of the index into every conversation.
_MAX_LOADED_LINES, _MAX_LOADED_BYTES = 200, 25_000
_INDEX_ENTRY = re.compile(
    r"(?m)^[ \t]*[-*+][ \t]+\*{0,2}\[([^\]\n]{1,300})\]\(<?([^()<>\n]{1,300})>?\)\*{0,2}"
    r"[ \t:—–-]*(.*)\n?"
)
_WORKING_DIRECTORY_RECORDS = _MAX_PROBED_NOTES = 50
_REPLACED_PROPERTIES = ("name", "type", "metadata", "originSessionId", "modified", "node_type")


class _IndexEntry(NamedTuple):
    title: str = ""
    summary: str = ""
    is_loaded: bool = False


def _is_memory_directory(directory: str) -> bool:
    """Return whether `directory` holds memory, unlike a repository that merely has a MEMORY.md."""
    index_path = os.path.join(directory, native_memory.CLAUDE_INDEX)
    if re.search(r"/projects/[^/]+/memory$", directory):
        return any(memory_files.list_notes(directory))
    if not os.path.isfile(index_path):
        return False
    index = file_tree.stat_file(index_path).read_prefix(1 << 20)
    topics = (file for file in memory_files.list_notes(directory) if file.path != index_path)
    verdicts = [
        os.fsencode(file.name) in index or b"\nname:" in file.read_prefix(1000)
        for file in islice(topics, _MAX_PROBED_NOTES)
    ]
    return os.path.basename(directory) == "memory" or 2 * sum(verdicts) >= len(verdicts)


def find_stores(directory: str) -> list[Store]:
    """Return the stores of `directory`: Claude Code's home, its `projects`, a project or memory."""
    projects_directory = host_storage.resolve_subdirectory(directory, "projects")
    parents = [directory, *host_storage.list_children(projects_directory)]
    candidates = [os.path.join(parent, "memory") for parent in parents]
    paths = list(filter(_is_memory_directory, [directory])) or filter(
        _is_memory_directory, candidates
    )
    return list(map(build_store, paths))


def build_store(directory: str) -> Store:
    """Return the store in `directory`, which may be a symlink from its project's directory."""
    real_path = os.path.realpath(directory)
    reader = _MemoryReader(real_path, os.path.dirname(directory))
    return Store("claude-code", "Claude Code memory", real_path, reader.read_items, "claude")


def list_working_directories(project_directory: str) -> list[str]:
    """Return the directory whose sessions Claude Code stores in `project_directory`.

    The name is a lossy encoding of the path, so a transcript is consulted first. If the directory
    no longer exists either, the result has two guesses, of which the first names the project.
    """
    encoded_name = os.path.basename(project_directory)
    # The encoding starts with the root: "-" for `/`, and "C--" for `C:\`.
    root = f"{encoded_name[:1]}:{os.sep}" if platform.IS_WINDOWS else "/"
    if not encoded_name.startswith(native_memory.encode_project_path(root)):
        return []
    for path in host_storage.walk_files(project_directory, 0, ".jsonl"):
        cwd = _read_working_directory(path)
        while cwd and native_memory.encode_project_path(cwd) != encoded_name:
            cwd = cwd.rpartition(os.sep)[0]
        if cwd:
            return [cwd]
    directory, remainder = _decode_existing_prefix(root, encoded_name[len(root) - 1 :])
    if not remainder:
        return [directory]
    name = remainder.lstrip("-")
    return [os.path.join(directory, name), os.path.join(directory, name.replace("-", "/"))]


def _read_working_directory(transcript_path: str) -> str:
    try:
        with open(transcript_path, "rb") as file:
            lines = (file.readline(1 << 20) for _ in range(_WORKING_DIRECTORY_RECORDS))
            matches = (re.search(rb'"cwd": ?"(/[^"\\]*)"', line) for line in lines)
            return next((match[1].decode(errors="replace") for match in matches if match), "")
    except OSError:
        return ""


def _decode_existing_prefix(directory: str, encoded_path: str) -> tuple[str, str]:
    """Return the deepest path below `directory` that starts `encoded_path`, and the remainder."""
    results = [(directory, encoded_path)]
    try:
        child_names = sorted(os.listdir(directory)) if encoded_path else []
    except OSError:
        child_names = []
    for name in child_names:
        prefix = native_memory.encode_project_path(f"/{name}")
        path = os.path.join(directory, name)
        if f"{encoded_path}-".startswith(f"{prefix}-") and os.path.isdir(path):
            results.append(_decode_existing_prefix(path, encoded_path.removeprefix(prefix)))
    return min(results, key=lambda result: len(result[1]))


def _get_loaded_length(text: str) -> int:
    """Return how many characters of the index `text` Claude Code loads."""
    lines = "\n".join(text.split("\n")[:_MAX_LOADED_LINES])
    return len(lines.encode()[:_MAX_LOADED_BYTES].decode(errors="ignore"))


def _convert_to_title(name: str) -> str:
    """Return `name`, with spaces and a capital if it is a slug or a file name."""
    if " " in name:
        return name
    words = re.sub(r"[-_]+", " ", re.sub(rf"^(?:{'|'.join(_PAGE_TYPES)})_", "", name)).strip()
    return words[:1].upper() + words[1:]


class _MemoryReader:
    """Reads the memory in `directory`, of the project whose sessions are in `project_directory`."""

    def __init__(self, directory: str, project_directory: str) -> None:
        self._project_directory = project_directory
        self._directory = directory
        self._index_path = os.path.join(directory, native_memory.CLAUDE_INDEX)
        self._entries_by_path: dict[str, _IndexEntry] = {}

    @cached_property
    def _working_directories(self) -> list[str]:
        return list_working_directories(self._project_directory)

    def read_items(self) -> Iterator[Item]:
        files = sorted(
            memory_files.list_notes(self._directory), key=lambda file: file.path != self._index_path
        )
        return memory_files.read_each(files, self._read_file)

    def _read_file(self, file: TreeFile) -> Iterator[Item]:
        note = memory_files.read_note(file)
        if file.path == self._index_path:
            return self._read_index(file, note)
        return self._read_topic(file, note)

    def _get_linked_path(self, entry: re.Match[str]) -> str:
        path = os.path.normpath(os.path.join(self._directory, unquote(entry[2])))
        return path if names.is_note(path) and os.path.isfile(path) else ""

    def _read_index(self, file: TreeFile, note: Note) -> Iterator[Item]:
        """Record the entries that link to topics, and yield each section that has other text."""
        note = memory_files.remove_private_text(note)
        loaded_length = _get_loaded_length(note.text)
        for entry in _INDEX_ENTRY.finditer(note.text):
            index_entry = _IndexEntry(entry[1], entry[3].strip(), entry.start() < loaded_length)
            self._entries_by_path.setdefault(self._get_linked_path(entry), index_entry)
        for section in memory_files.split_sections(note, 2):
            body = _INDEX_ENTRY.sub(
                lambda e: "" if self._get_linked_path(e) else e[0], section.body
            )
            if re.search(r"(?m)^(?!#+ ).*\w", body):
                loaded_from = file.path if section.end <= loaded_length else None
                yield Memory(
                    f"{file.path}#{section.anchor}",
                    section.heading or "Claude Code memory",
                    body,
                    memory_files.classify_section(section.heading),
                    *(file.modified_time, file.modified_time, self._working_directories),
                    {
                        tables.LOADED_PROPERTY: loaded_from,
                        "private": note.is_private or None,
                    },
                )

    def _read_topic(self, file: TreeFile, note: Note) -> Iterator[Item]:
        properties = note.properties if not note.parse_error else _parse_properties_by_line(note)
        metadata = properties.get("metadata")
        fields = {**(metadata if isinstance(metadata, dict) else {}), **properties}
        name, memory_type, description, modified = (
            frontmatter.coerce_text(fields.get(key))
            for key in ("name", "type", "description", "modified")
        )
        entry = self._entries_by_path.get(file.path, _IndexEntry())
        if not (body := note.body.strip() or description or entry.summary):
            return
        stem = names.get_stem(file.name)
        # `name` is a title in older memories, and a slug in newer ones.
        titles = (
            name if " " in name else "",
            entry.title if not names.is_note(entry.title) else "",
            renderer.extract_title(note),
        )
        modified_time = dates.parse_iso_time(modified) or file.modified_time
        yield Memory(
            file.path,
            note.get_property_text("title")
            or next(filter(None, titles), _convert_to_title(name or stem)),
            body,
            _PAGE_TYPES.get(memory_type.lower() or stem.partition("_")[0], NOTE),
            *(modified_time, modified_time, self._working_directories),
            {
                **{k: value for k, value in properties.items() if k not in _REPLACED_PROPERTIES},
                **({"summary": entry.summary} if entry.summary not in ("", description) else {}),
                **({"private": True} if note.is_private else {}),
                tables.LISTED_PROPERTY: self._index_path if entry.is_loaded else None,
            },
            tuple(filter(None, (name, stem))),
        )


def _parse_properties_by_line(note: Note) -> dict[str, object]:
    """Return the `key: value` lines of invalid YAML, as a model writes it with an unquoted `:`."""
    lines = re.findall(r"(?m)^[ \t]*(\w+):[ \t]+(.+)", note.text[note.yaml_start : note.yaml_end])
    return {key: value.strip() for key, value in lines}
