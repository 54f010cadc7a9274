"""Loading a note from disk, and building its rows for the index."""

import marshal
import os
import re
from bisect import bisect_right

from awiki.core import dates, files, platform
from awiki.core.errors import FormatError
from awiki.index import labels as note_labels
from awiki.index import tables, tokenizer
from awiki.markdown import (
    cue_properties,
    hidden_text,
    masked_note,
    names,
    passages,
    private_spans,
    privileges,
    queries,
)
from awiki.markdown.note import Note
from awiki.vault import authorship, layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.markdown.segments import Segment

# By a segment's digest, the result of parsing it, which is empty if it is not self-contained.
type SegmentCache = dict[bytes, bytes]
# A chunk's row in `parts`: line, marshalled headings, visible text, and the source text if that
# differs. The texts are UTF-8.
type _ChunkRow = tuple[int, bytes, bytes, bytes | None]
# That row and the full-text row, which is empty if it is to be built only when it is inserted.
type Chunk = tuple[_ChunkRow, tuple[bytes, ...]]
# A note's row in `pages` (starting with path and kind), its keys and its chunks. Plain tuples,
# since a forked worker returns them through `marshal`.
type IndexEntry = tuple[tuple[str, str, *tuple[object, ...]], set[str], list[Chunk]]

EVICTED = "not downloaded from iCloud"
_MAX_LABEL_CHARS = 2000
_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)")
_RAW_PATH = re.compile(r"""(?<![^\s\["',])(?:[\w-]+/)?raw/[^\r\n\]"',|]*[^\s\]"',|]""")
# Opaque values by which `sync` recognizes a stored conversation, even one that it must not read.
_IDENTIFIER_PROPERTIES = ("agent", "session_id", "render_hash")


class _LargeNote(Note):
    """The first segment of the note `data`, with the tags and the chunks of all segments."""

    def __init__(self, path: str, data: bytes, segment_cache: SegmentCache) -> None:
        """`segment_cache` has the results for the previous text, which this replaces."""
        from awiki.markdown import segments

        self._data = data
        self._tags: dict[str, None] = {}
        self.chunk_rows: list[_ChunkRow] = []
        self.has_query = False
        old_cache = segment_cache.copy()
        segment_cache.clear()

        def can_end(segment: Segment) -> bool:
            cached = old_cache.get(segment.digest)
            if not (is_accepted := segment.is_self_contained() if cached is None else bool(cached)):
                segment_cache[segment.digest] = b""
            return is_accepted

        last_heading: list[tuple[int, str]] = []
        for _, segment in segments.iter_segments(path, data, can_end, "replace"):
            summary = old_cache.get(segment.digest) or _summarize_segment(segment)
            segment_cache[segment.digest] = summary
            tags, has_query, hidden_spans, relative_headings = marshal.loads(summary)
            if not self.chunk_rows:
                super().__init__(path, segment.text)
                self.masked_body = segment.masked_body
                self._tags = dict.fromkeys(segment.tags)
                self.has_query = bool(queries.find_query_spans(segment.text))
            self._tags.update(dict.fromkeys(tags))
            self.has_query = self.has_query or has_query
            headings = last_heading + [
                (segment.body_line + line, text) for line, text in relative_headings
            ]
            visible_body = hidden_text.blank_spans(segment.lf_body, hidden_spans)
            self.chunk_rows += _build_chunk_rows(segment, visible_body, headings)
            last_heading = headings[-1:]

    @property
    def tags(self) -> list[str]:
        return list(self._tags)

    @property
    def render_hash(self) -> str:
        return Note(self.path, self._data.decode(errors="replace")).render_hash


def _summarize_segment(segment: Segment) -> bytes:
    """Return the marshalled results of parsing the body of `segment`, with relative lines."""
    visible_body = hidden_text.blank_spans(segment.lf_body, segment.hidden_spans)
    headings = _list_visible_headings(segment, visible_body)
    summary = (
        list(dict.fromkeys(tag for tag, _ in segment.inline_tags)),
        bool(queries.find_query_spans(segment.body)),
        segment.hidden_spans,
        [(line - segment.body_line, text) for line, text in headings],
    )
    return marshal.dumps(summary)


def load_note(
    root: str, path: str, segment_cache: SegmentCache | None = None
) -> tuple[Note, float, str]:
    """Return the note at `path` without its private spans, its mtime and a read error.

    After an error the note is empty, unless it is private despite NUL bytes, as in UTF-16. With
    `segment_cache`, a large note has only what `build_entry` needs.
    """
    absolute_path, mtime, data = f"{root}/{path}", 0.0, b""
    try:
        stat = os.lstat(absolute_path)
        mtime = stat.st_mtime
        if platform.is_evicted(stat):
            return Note(path, ""), mtime, EVICTED
        data = files.read_bytes(absolute_path) or b""
        # A span may cross segments, so a note that has one is parsed whole.
        has_spans = private_spans.may_have_private_tag(data)
        if segment_cache is not None and len(data) > passages.LARGE_NOTE_BYTES and not has_spans:
            return _LargeNote(path, data, segment_cache), mtime, ""
        text = files.decode_text(data, path, "replace")
    except (OSError, FormatError) as error:
        note = Note(path, data.replace(b"\0", b"").decode(errors="ignore"))
        message = str(getattr(error, "strerror", None) or error)
        return note if note.is_private else Note(path, ""), mtime, message
    note = Note(path, text)
    return masked_note.remove_spans(note) if has_spans else note, mtime, ""


def build_entry(
    root: str,
    vault_layout: layout.Layout,
    path: str,
    *,
    has_private_citer: bool = False,
    was_private: bool = False,
    defers_fts_rows: bool = False,
    segment_cache: SegmentCache | None = None,
) -> IndexEntry:
    """Read the note at `path` and return its rows. A private note's rows contain none of its text.

    `has_private_citer` says that a private page lists the note in `sources`. A note that
    `was_private` remains so while it cannot be read. `defers_fts_rows` leaves the full-text rows
    empty, for a note of which most chunks may be indexed already. Parsing a large note reads and
    updates `segment_cache`.
    """
    if names.is_canvas(path):
        return _build_canvas_entry(root, vault_layout, path)
    note, mtime, read_error = load_note(root, path, {} if segment_cache is None else segment_cache)
    if segment_cache and not isinstance(note, _LargeNote):
        segment_cache.clear()
    kind = base_kind = vault_layout.classify_note(note)
    if was_private and read_error and base_kind not in layout.PRIVACY_INHERITING_KINDS:
        kind = base_kind = layout.PRIVATE
    sources, properties = note.sources, note.properties
    has_private_span = note.stored_text != note.text
    if has_private_citer and base_kind in layout.PRIVACY_INHERITING_KINDS:
        kind = layout.PRIVATE
    if kind == layout.PRIVATE:
        if not properties and note.is_private:
            # Properties that do not parse may still cite sources, which must not become public.
            sources = _RAW_PATH.findall(note.text[: note.yaml_end or _MAX_LABEL_CHARS])
        # The name is kept to reject requests for the note, and `sources` to make those private.
        note = Note(path, "")
        kept_names = () if base_kind == layout.PRIVATE else _IDENTIFIER_PROPERTIES
        properties = {name: properties[name] for name in kept_names if name in properties}
    elif kind == layout.SOURCE:
        privileged_keys = privileges.find_privileged_keys(properties)
        properties = {key: properties[key] for key in properties if key not in privileged_keys}
    title, aliases, tags, stem = (
        _get_visible_title(note),
        note.aliases,
        note.tags,
        names.get_stem(path),
    )
    directory_topic, declared_topic = (
        vault_layout.get_topic_directory(path),
        note.get_property_text("topic"),
    )
    page_type, project, status = map(note.get_property_text, ("type", "project", "status"))
    page_type = page_type if "type" in properties else ""
    created = _DATE.match(
        note.get_property_text("created") or note.get_property_text("date") or stem
    )
    updated = _DATE.match(note.get_property_text("updated"))
    if kind == layout.SESSION:
        # A transcript's mtime is when it was stored or last marked, not when the conversation was.
        created = created or _DATE.match(note.get_property_text("started"))
        updated = updated or _DATE.match(note.get_property_text("ended"))
    page_names = list(dict.fromkeys([title, *aliases, stem]))
    topics = filter(None, (directory_topic, declared_topic))
    keys = {tables.NAME_KEY + names.normalize_name(name) for name in page_names}
    keys.update([tables.TAG_KEY + names.normalize_name(tag) for tag in tags])
    keys.update([tables.TOPIC_KEY + names.normalize_name(topic) for topic in topics])
    keys.update(map(tables.build_source_key, sources))
    for name, prefix in tables.HOST_MEMORY_KEYS.items():
        # A page that was edited after its import has text that the host's file does not.
        if (host_file := note.get_property_text(name)) and (
            note.get_property_text("render_hash") in ("", note.render_hash)
        ):
            keys.add(prefix + host_file)
    if has_private_span:
        keys.add(tables.PRIVATE_SPAN_KEY)
    if authorship.is_personal(properties):
        keys.add(tables.PERSONAL_KEY + authorship.get_author(properties))
    if note.has_query if isinstance(note, _LargeNote) else queries.find_query_spans(note.text):
        keys.add(tables.QUERY_KEY)
    if stem != title and stem.replace("-", " ") == title.lower():
        page_names.remove(stem)
    # A situation ranks like a title: it gets its own vector, which matches a paraphrase.
    situations = cue_properties.get_cues(properties, cue_properties.WHEN)
    names_text = "\n".join([*page_names, *situations])[:_MAX_LABEL_CHARS]
    date_words = dict.fromkeys([_format_date_words(date) for date in (created, updated) if date])
    descriptions = (note.get_property_text("description"), note.get_property_text("summary"))
    directory_names = note_labels.list_directory_names(vault_layout.vault, path)
    values = note_labels.list_property_values(note.properties)
    label_texts = [*tags, project, *date_words, *directory_names, *descriptions, *values]
    labels = " ".join(label_texts)[:_MAX_LABEL_CHARS]
    page_row = (
        path,
        kind,
        *(base_kind, title, directory_topic or declared_topic, page_type, project, status),
        created[0] if created else "",
        updated[0] if updated else dates.format_date(mtime),
        *(read_error or note.parse_error, names_text, labels),
        marshal.dumps((keys, tags, aliases, sources, properties)),
    )
    if kind not in layout.SEARCHABLE_KINDS:
        return page_row, keys, []
    return page_row, keys, _build_chunks(note, names_text, labels, defers_fts_rows)


def _build_canvas_entry(root: str, vault_layout: layout.Layout, path: str) -> IndexEntry:
    """Return the rows of the canvas at `path`. It has no keys, so that only a search finds it."""
    from awiki.markdown import links

    text, mtime, title = "", 0.0, names.get_stem(path).rpartition(".")[0]
    if vault_layout.classify_path(path) == layout.NOTE:
        document, mtime, _ = load_note(root, path)
        text = links.extract_canvas_text(document.text)
    labels = " ".join(note_labels.list_directory_names(vault_layout.vault, path))
    page_row = (
        path,
        layout.CANVAS if text else layout.EXCLUDED,
        *(layout.CANVAS, title, vault_layout.get_topic_directory(path), "", "", "", ""),
        *(dates.format_date(mtime), "", title, labels, marshal.dumps(((), [], [], [], {}))),
    )
    note = Note(path, text)
    chunks = _build_chunks(note, title, labels) if text else []
    return page_row, set(), chunks


def _format_date_words(date: re.Match[str]) -> str:
    return f"{int(date[3])} {tokenizer.MONTHS[int(date[2]) - 1].decode()} {date[1]}"


def _get_visible_title(note: Note) -> str:
    """Return the title of `note` without hidden text. A `title` property is displayed literally."""
    if note.get_property_text("title") or not note.title_heading:
        return note.title
    return hidden_text.remove_hidden_text(note.title).strip() or names.get_stem(note.path)


def _build_chunks(
    note: Note, names_text: str, labels: str, defers_fts_rows: bool = False
) -> list[Chunk]:
    """Return the chunks of the text that a reader sees, which is all that a hook can quote."""
    if isinstance(note, _LargeNote):
        return [(row, ()) for row in note.chunk_rows]
    visible_body = hidden_text.remove_hidden_text(note.body.replace("\r\n", "\n"))
    return [
        (
            row,
            ()
            if defers_fts_rows
            else tables.build_fts_row(names_text, labels, row[0], row[1], row[2].decode()),
        )
        for row in _build_chunk_rows(note, visible_body, _list_visible_headings(note, visible_body))
    ]


def _list_visible_headings(note: Note, visible_body: str) -> list[tuple[int, str]]:
    """Return the line and the visible text of each heading of `note` that is not hidden."""
    visible_lines = visible_body.split("\n")
    return [
        (heading.line, hidden_text.remove_hidden_text(heading.text).strip()[:_MAX_LABEL_CHARS])
        for heading in note.headings
        if visible_lines[heading.line - note.body_line].strip()
    ]


def _build_chunk_rows(
    note: Note, visible_body: str, headings: list[tuple[int, str]]
) -> list[_ChunkRow]:
    """Split `visible_body`. If `note` is a segment, the first of `headings` may precede it."""
    source_body, offset = note.body.replace("\r\n", "\n"), 0
    heading_lines = [line for line, _ in headings]
    chunks = []
    for line, text in passages.split_chunks(visible_body, note.body_line):
        # A chunk's headings include the last one before its first line.
        start = max(bisect_right(heading_lines, line) - 1, 0)
        end = bisect_right(heading_lines, line + text.count("\n"))
        chunk_headings = marshal.dumps(headings[start:end])
        source_text = source_body[offset : (offset := offset + len(text))]
        source_data = None if source_text == text else source_text.encode()
        chunks.append((line, chunk_headings, text.encode(), source_data))
    return chunks
