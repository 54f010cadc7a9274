"""The data that lint rules need from each note's text, cached in the index until it changes."""

import marshal
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from awiki.index import note_cache, secret_scan
from awiki.maintenance.lint import near_duplicates
from awiki.markdown.markup import MASK_CHAR
from awiki.markdown.note import Note
from awiki.vault.vault import Vault

# The cache key. Increment its number whenever the result of `_compute_facts` changes.
_CACHE_KEY = "lint 3"
_FRONTMATTER_START = re.compile(r"---[ \t]*\r?\n[\w-]+:\s")
_CONFLICT_MARKER_PATTERN = r"(?m)^(<{7}|={7}|>{7})(?: [^\n]*|\r?)$"


class NoteFacts(NamedTuple):
    """The facts about one note, in the order of the cached tuple.

    `outline` is marshalled, because few notes need `load_outline`. `secrets` are
    `(line, kind)`. `commented_links` are `(line, source text)` of the links inside those `%%`
    comments that may contain an anchor.
    """

    body_line_count: int
    render_hash: str
    outline: bytes
    commented_links: Sequence[tuple[int, str]]
    has_unclosed_frontmatter: bool
    secrets: Sequence[tuple[int, str]]
    conflict_lines: Sequence[int]

    def load_outline(self) -> tuple[list[tuple[int, str]], list[str]]:
        """Return the headings as `(level, text)`, and the lowercase block ids."""
        headings, block_ids = marshal.loads(self.outline)
        return headings, block_ids


def collect_note_facts(vault: Vault) -> dict[str, NoteFacts]:
    """Return the facts of every note in `vault` by path, computing those that are not cached."""
    return _read_cache(vault, lambda value: NoteFacts._make(value[0]))


def collect_sketches(vault: Vault) -> dict[str, bytes]:
    """Return the shingle sample of every note in `vault` by path, for near-duplicate detection."""
    return _read_cache(vault, lambda value: value[1])


def _read_cache[T](vault: Vault, convert: Callable[[Any], T]) -> dict[str, T]:
    include_private = not vault.policy.is_remote
    return note_cache.compute_for_notes(
        vault, _CACHE_KEY, _compute_facts, include_private=include_private, convert=convert
    )


def _compute_facts(note: Note) -> tuple[tuple[object, ...], bytes]:
    """Return the fields of `NoteFacts` as a tuple that `marshal` can store, and the sketch."""
    body = note.body.strip()
    headings = [(heading.level, heading.text) for heading in note.headings]
    fields = (
        body.count("\n") + 1 if body else 0,
        note.render_hash,
        marshal.dumps((headings, [block_id.lower() for block_id in note.block_ids])),
        tuple(sorted(_find_commented_links(note))),
        not note.yaml_start and bool(_FRONTMATTER_START.match(note.body)),
        tuple(secret_scan.find_secret_lines(note.stored_text)),
        tuple(_find_conflict_lines(note)),
    )
    return fields, near_duplicates.compute_sketch(note)


def _find_commented_links(note: Note) -> set[tuple[int, str]]:
    commented_links: set[tuple[int, str]] = set()
    line = note.body_line
    # The segments at odd indexes are inside comments.
    for index, segment in enumerate(note.masked_body.split("%%")):
        if index % 2 and "#" in segment and "[" in segment:
            links = Note("", segment).links
            commented_links.update((line + link.line - 1, link.source_text) for link in links)
        line += segment.count("\n")
    return commented_links


def _find_conflict_lines(note: Note) -> list[int]:
    """Return the first line of each complete set of merge conflict markers.

    Markers inside code are ignored as examples.
    """
    if "<<<<<<<" not in note.text:
        return []
    offsets = []
    start, has_separator = -1, False
    for marker in re.finditer(_CONFLICT_MARKER_PATTERN, note.text):
        if marker[1][0] == "<":
            start, has_separator = marker.start(), False
        elif marker[1][0] == "=":
            has_separator = True
        elif has_separator and start >= 0:
            if start < note.body_start or note.masked_body[start - note.body_start] != MASK_CHAR:
                offsets.append(start)
            start = -1
    return secret_scan.get_line_numbers(note.text, offsets)
