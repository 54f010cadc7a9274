"""Codex's memories: task groups, the summary, explicit notes, skills and thread summaries."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from awiki.conversations.conversation import ASSISTANT, Conversation
from awiki.core import dates, platform
from awiki.hosts import native_memory
from awiki.importers import file_tree, memory_files
from awiki.importers.file_tree import TreeFile
from awiki.importers.memory_files import Section
from awiki.importers.records import NOTE, RULE, Chat, Item, Memory, Store
from awiki.index import tables
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.sources import renderer

_HANDBOOK = "MEMORY.md"
_THREADS_DIRECTORY = "rollout_summaries"
_NOTES_DIRECTORY = "extensions/ad_hoc/notes"
_TASK_GROUP_PREFIX = re.compile(r"(?i)^task group\s*:\s*")
_WORKING_DIRECTORY = re.compile(r"""cwd\s*=\s*[`"']?([~/][^;,`"')\n]*)""")
_HEADER_LINE = re.compile(r"(\w+):[ \t]*(.*)\n?")
_NOTE_TIME = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[T_-]\d\d[:-]?\d\d[:-]?\d\dZ?)?[_-]*")
_PREFERENCE = re.compile(
    r"(?im)^\W*(?:please )?(?:always|never|prefer|do not|don't|(?:i|(?:the )?user) prefers?)\b"
)
_MAX_NOTE_TITLE_WORDS = 12


def find_stores(directory: str) -> list[Store]:
    """Return the store in `directory`, which is Codex's home or its `memories`, if there is one."""
    for path in (directory, os.path.join(directory, "memories")):
        if _is_memory_directory(path):
            return [_build_store(os.path.realpath(path))]
    return []


def _is_memory_directory(directory: str) -> bool:
    handbook = os.path.join(directory, _HANDBOOK)
    if os.path.isfile(handbook) and re.search(
        rb"(?i)#\s*task group\s*:", file_tree.stat_file(handbook).read_prefix(4096)
    ):
        return True
    return os.path.isfile(os.path.join(directory, native_memory.CODEX_SUMMARY)) or any(
        any(file_tree.walk_directory(os.path.join(directory, name)))
        for name in (_THREADS_DIRECTORY, _NOTES_DIRECTORY)
    )


def _build_store(directory: str) -> Store:
    def read_file(file: TreeFile) -> Iterator[Item]:
        path = platform.to_slashes(os.path.relpath(file.path, directory))
        if path == _HANDBOOK:
            yield from _read_handbook(file)
        elif path == native_memory.CODEX_SUMMARY:
            yield from _read_summary(file)
        elif names.is_within(path, _THREADS_DIRECTORY):
            yield _read_thread(file)
        elif names.is_within(path, _NOTES_DIRECTORY):
            yield from _read_explicit_note(file)
        elif names.is_within(path, "skills") and file.name == "SKILL.md":
            yield _read_skill(file)

    def read_items() -> Iterator[Item]:
        return memory_files.read_each(memory_files.list_notes(directory), read_file)

    return Store("codex", "Codex memories", directory, read_items, "codex")


def _list_sections(file: TreeFile, max_level: int) -> list[Section]:
    note = memory_files.remove_private_text(memory_files.read_note(file))
    return [section for section in memory_files.split_sections(note, max_level) if section.body]


def _list_working_directories(group_text: str) -> list[str]:
    """Return the directory in `applies_to:`, then those of the threads, which may be excluded."""
    directories = []
    for value in _WORKING_DIRECTORY.findall(group_text):
        path = os.path.expanduser(value.strip())
        # The model may follow the path with words, as in "/srv/app and its worktrees".
        directories += [path] if os.path.isdir(path) else [path.partition(" ")[0], path]
    return list(dict.fromkeys(filter(None, (path.rstrip("/*") for path in directories))))


def _read_handbook(file: TreeFile) -> Iterator[Memory]:
    """Yield a page for each task group, and a rule for the user's preferences in it."""
    for group in _list_sections(file, 1):
        title = _TASK_GROUP_PREFIX.sub("", group.heading) or "Codex memory"
        directories = _list_working_directories(group.body)
        timestamps = re.findall(r"updated_at\s*=\s*([\w:.+-]+)", group.body)
        times = list(filter(None, map(dates.parse_iso_time, timestamps))) or [file.modified_time]
        scope = re.search(r"(?m)^scope:[ \t]*(.+)", group.body)
        memory = Memory(
            f"{file.path}#{group.anchor}",
            *(title, "", NOTE, min(times), max(times), directories),
            {"description": scope and scope[1].strip()},
        )
        parts, preferences = [], []
        for section in memory_files.split_sections(Note("", group.body), 2):
            if section.body and memory_files.classify_section(section.heading) == RULE:
                preferences.append(section.body)
            else:
                parts += [section.heading and f"## {section.heading}", section.body]
        yield replace(memory, body="\n\n".join(filter(None, parts)))
        if preferences:
            yield replace(
                memory,
                origin=f"{memory.origin}/preferences",
                title=f"Preferences: {title}",
                body=re.sub(r" ?\[Task \d+\]", "", "\n\n".join(preferences)),
                page_type=RULE,
            )


def _read_summary(file: TreeFile) -> Iterator[Memory]:
    """Yield the sections of the summary, except its version line and its index of the handbook."""
    for section in _list_sections(file, 2):
        body = section.body if section.heading else re.sub(r"\Av\d+\b\s*", "", section.body)
        if body and not re.fullmatch(r"(?i)what.s in memory", section.heading):
            yield Memory(
                f"{file.path}#{section.anchor}",
                section.heading or "Codex memory summary",
                body,
                memory_files.classify_section(section.heading),
                *(file.modified_time, file.modified_time, []),
                {tables.LOADED_PROPERTY: file.path},
            )


def _read_explicit_note(file: TreeFile) -> Iterator[Memory]:
    note = memory_files.remove_private_text(memory_files.read_note(file))
    if not (body := note.body.strip()):
        return
    prefix = _NOTE_TIME.match(file.name)
    # Noon gives the same date in nearly every time zone.
    time = dates.parse_iso_time(f"{'-'.join(prefix.groups())}T12:00") if prefix else 0
    slug = names.get_stem(file.name)[prefix.end() if prefix else 0 :]
    title = re.sub(r"[-_]+", " ", slug).strip().capitalize()
    yield Memory(
        file.path,
        renderer.extract_title(note) or title or " ".join(body.split()[:_MAX_NOTE_TITLE_WORDS]),
        body,
        RULE if _PREFERENCE.search(body) else NOTE,
        *(time or file.modified_time, time or file.modified_time, []),
        note.properties,
    )


def _read_skill(file: TreeFile) -> Memory:
    note = memory_files.read_note(file)
    name = note.get_property_text("name") or os.path.basename(os.path.dirname(file.path))
    return Memory(
        file.path,
        renderer.extract_title(note) or name,
        *(note.body, "how-to", file.modified_time, file.modified_time, []),
        {"description": note.get_property_text("description"), "private": note.is_private or None},
    )


def _read_thread(file: TreeFile) -> Chat:
    """Return the summary of one thread. It starts with `key: value` lines, which are not YAML."""
    text, header, offset = memory_files.read_note(file).text.lstrip(), {}, 0
    while line := _HEADER_LINE.match(text, offset):
        header[line[1]], offset = line[2].strip(), line.end()
    # The agent differs from that of the thread's transcript, which `sync` stores under the same id.
    conversation = Conversation(
        "codex-memory", header.get("thread_id") or names.get_stem(file.name)
    )
    summary = Note("", text[offset:].strip())
    conversation.title = renderer.extract_title(summary)
    conversation.branch = header.get("git_branch", "")
    conversation.time = dates.format_utc_milliseconds(file.modified_time)
    conversation.set_time(header.get("updated_at"))
    conversation.add_directory(header.get("cwd"))
    conversation.add_turn(ASSISTANT, summary.text)
    return Chat(conversation)
