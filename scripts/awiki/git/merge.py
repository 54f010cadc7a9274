"""Three-way merge of one file that two machines changed. Neither side's text is lost."""

import os
import re
from collections import Counter
from itertools import takewhile

from awiki.core import files, git_program
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.git import stores
from awiki.git.stores import Store
from awiki.markdown import frontmatter, names, yaml_edit, yaml_text
from awiki.markdown.note import Note
from awiki.vault import conversation_layout, settings

MARKERS, COPY, KEPT = "markers", "copy", "kept"
_LABEL_OPTIONS = ("-L", "this machine", "-L", "before", "-L", "the remote")
# Without --diff3, two additions that happen to share lines would be interleaved.
_UNION_OPTIONS = ("--union", "--diff3")
_CONFLICT_MARKER = b"<<<<<<< this machine"
_DATE_PROPERTIES = (rb"(?m)^updated:[^\r\n]*", rb"(?m)^created:[^\r\n]*")
# `init` names a vault after its directory, which differs between machines.
_VAULT_NAME = rb"(?m)(?:(?<=^vault:\n)|(?<=^vault:\r\n))  name:[^\r\n]*"
_LOG_TIMESTAMP = re.compile(rb"- \*\*[\d: -]+\*\*")


class Conflict(Record):
    """A file that did not merge cleanly. `kept` says how both versions were preserved.

    MARKERS: between conflict markers in `path`. COPY: the remote's version is in the file `copy`.
    KEPT: the file remains, although one side deleted or moved it.
    """

    path: str
    kept: str
    copy: str = ""

    path_fields = ("path",)


def merge_versions(
    store: Store, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> tuple[dict[str, bytes | None], Conflict | None]:
    """Merge three versions of `path`, and return the contents to write, by path, and any conflict.

    None stands for a missing file, in the versions and in the result.
    """
    if theirs in (base, ours) or ours == base:
        return {path: theirs if ours == base else ours}, None
    if ours is None or theirs is None:
        return {path: theirs if ours is None else ours}, Conflict(path, KEPT)
    if path in (store.vault.get_managed_path("log.md"), store.vault.get_managed_path(".gitignore")):
        return {path: _merge_line_sets(base or b"", ours, theirs)}, None
    if (merged := _merge_text(store, path, base, ours, theirs)) is not None:
        old_marker_count = max(ours.count(_CONFLICT_MARKER), theirs.count(_CONFLICT_MARKER))
        has_new_markers = merged.count(_CONFLICT_MARKER) > old_marker_count
        return {path: merged}, Conflict(path, MARKERS) if has_new_markers else None
    stem, extension = os.path.splitext(path)
    copy_path = f"{stem} (conflicted copy {files.compute_sha256(theirs)[:7]}){extension}"
    return {path: ours, copy_path: theirs}, Conflict(path, COPY, copy_path)


def _merge_line_sets(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Keep each line that either side added or neither removed, and sort log entries by time."""
    base_lines, our_lines, their_lines = (text.splitlines() for text in (base, ours, theirs))
    in_base, in_ours, in_theirs = Counter(base_lines), Counter(our_lines), Counter(their_lines)
    # A line that both sides added counts once: it is a header, or part of a squashed history.
    remaining = (in_ours & in_theirs & in_base) + ((in_ours - in_base) | (in_theirs - in_base))
    lines = []
    for line in our_lines + their_lines:
        if remaining[line]:
            remaining[line] -= 1
            lines.append(line)
    times = {line: match[0] for line in lines if (match := _LOG_TIMESTAMP.match(line))}
    entries = iter(sorted((line for line in lines if line in times), key=times.__getitem__))
    line_ending = b"\r\n" if b"\r\n" in ours else b"\n"
    return b"".join((next(entries) if line in times else line) + line_ending for line in lines)


def _merge_text(
    store: Store, path: str, base: bytes | None, ours: bytes, theirs: bytes
) -> bytes | None:
    """Return the merged content, or None if conflict markers would fall outside a note's body."""
    if names.is_within(path, store.vault.get_managed_path(conversation_layout.CHRONICLE_DIRECTORY)):
        return _merge_chronicle_day(base or b"", ours, theirs)
    versions = [ours, base or b"", theirs]
    if path == settings.WIKI_FILE:
        versions = _unify_property(_VAULT_NAME, versions, frontmatter_only=False)
        versions = _unify_private_directories(versions)
    elif names.is_note(path):
        for pattern in _DATE_PROPERTIES:
            versions = _unify_property(pattern, versions, frontmatter_only=True)
    if base is None:
        versions[1] = _find_common_prefix(versions[0], versions[2])
    if store.name == stores.PAGES and path == store.vault.get_managed_path("index.md"):
        return _run_merge_file(versions, *_UNION_OPTIONS)[0] or None
    merged, is_clean = _run_merge_file(versions)
    if is_clean:
        return merged
    if properties := merged[: _find_body_offset(merged)]:
        is_frontmatter_intact = _CONFLICT_MARKER not in properties
    else:
        is_frontmatter_intact = not any(map(_find_body_offset, versions))
    return merged if is_frontmatter_intact and names.is_note(path) and merged else None


def _run_merge_file(versions: list[bytes], *options: str) -> tuple[bytes, bool]:
    """Merge `versions` (ours, base, theirs), and return the result and whether it is clean.

    The result is empty if the versions are binary.
    """
    ours, base, theirs = versions
    result = git_program.merge_file(ours, base, theirs, *options, *_LABEL_OPTIONS)
    return result.stdout, not result.returncode


def _merge_chronicle_day(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge a chronicle file with our turns first, so our count of distilled lines stays valid."""
    notes = [Note("", text.decode(errors="replace")) for text in (ours, base, theirs)]
    our_note, _, their_note = notes
    body, _ = _run_merge_file([note.body.encode() for note in notes], *_UNION_OPTIONS)
    if our_note.parse_error or not body:
        return None
    ended = max(note.get_property_text("ended") for note in notes)
    changes: dict[str, object] = {"ended": ended or None}
    if our_note.get_property_text("project") != their_note.get_property_text("project"):
        changes["project"] = None
    return (
        frontmatter.update_properties(our_note.text[: our_note.body_start], changes).encode() + body
    )


def _find_body_offset(data: bytes) -> int:
    """Return the byte offset at which the frontmatter of `data` ends, or 0 if it has none."""
    text = data.decode(errors="surrogateescape")
    yaml_start, _, body_start = frontmatter.find_offsets(text)
    return len(text[:body_start].encode(errors="surrogateescape")) if yaml_start else 0


def _unify_property(
    pattern: bytes, versions: list[bytes], *, frontmatter_only: bool
) -> list[bytes]:
    """Give the line that matches `pattern` one value in all `versions` (ours, base, theirs).

    The changed value wins, or the greater one if both sides changed it.
    """
    matches = [
        re.search(pattern, text[: _find_body_offset(text)] if frontmatter_only else text)
        for text in versions
    ]
    ours, base, theirs = (match[0] if match else b"" for match in matches)
    if not (ours and theirs):
        return versions
    line = theirs if ours == base else ours if theirs == base else max(ours, theirs)
    return [
        text[: match.start()] + line + text[match.end() :] if match else text
        for text, match in zip(versions, matches, strict=True)
    ]


def _unify_private_directories(versions: list[bytes]) -> list[bytes]:
    """Give `private_folders` one value in all `versions` (ours, base, theirs) of wiki.yaml.

    If both sides changed it, it keeps each entry that either added or neither removed.
    """
    key = "private_folders"
    try:
        texts = [files.decode_text(data, settings.WIKI_FILE) for data in versions]
        ours, base, theirs = (
            settings.get_setting(yaml_text.load_mapping(files.split_bom(text)[1]), key, "")
            for text in texts
        )
        if base in (ours, theirs) or ours == theirs:
            return versions
        entries = [
            entry
            for entry in dict.fromkeys([*ours, *theirs])
            if entry not in base or (entry in ours and entry in theirs)
        ]
        return [yaml_edit.set_value(text, [key], entries).encode() for text in texts]
    except FormatError:
        # The versions then conflict, and the access policy joins the lists of both copies.
        return versions


def _find_common_prefix(ours: bytes, theirs: bytes) -> bytes:
    """Return a merge base for a file that both sides created: the common leading paragraphs."""
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    common_lines = [line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    while common_lines and common_lines[-1].strip():
        common_lines.pop()
    return b"".join(common_lines)
