"""The show operation: the text of a file, or of some sections of a note, without private spans."""

import re

from awiki.core import files
from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.index import lookup
from awiki.markdown import conflict_copies, frontmatter, masked_note, names
from awiki.markdown.note import Heading, Note
from awiki.pages import editor
from awiki.search import staleness, usage_log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from awiki.vault.vault import Vault

# The YAML parser is imported only for a note that may have one of these.
_STATE_PROPERTIES = ("status", staleness.EXPIRY_PROPERTY, staleness.CODE_PROPERTY)


class ShowResult(Record):
    """`hash` covers the whole file, for use as `expect`. `others` lists more matching headings.

    `stale` says why the page is out of date, and `code` has its citations.
    """

    path: str
    title: str
    hash: str
    text: str
    others: list[str]
    status: str = ""
    stale: str = ""
    code: Sequence[str] = ()

    path_fields = ("path",)


def compute_content_hash(content: bytes) -> str:
    """Return the hash of `content` that `show` reports and `expect` is compared with."""
    return files.compute_sha256(content)[:16]


def show_page(
    vault: Vault,
    page: str,
    *,
    outline: bool = False,
    section: str | None = None,
    head: int | None = None,
    tail: int | None = None,
    lines: str | None = None,
) -> ShowResult:
    """Return a text file of the vault, or a slice of it, which excludes the properties.

    `section` selects the first heading that contains it; `head` and `tail` select child sections.
    `lines`, such as "40-80", selects lines of the whole file instead, numbered from 1.
    """
    if head and tail:
        raise UsageError("head and tail are mutually exclusive; pass only one")
    if lines is not None and (section or head or tail):
        raise UsageError("lines cannot be combined with section, head or tail")
    path = lookup.find_path(vault, page)
    note, content = load_readable_note(vault, path, page)
    matches = editor.find_headings_containing(note, section) if section else []
    spans = _select_spans(note, matches[0] if matches else None, head, tail)
    if lines is not None:
        spans = [_select_lines(note, lines)]
    if outline:
        text = "".join(
            f"{_format_heading(heading)}\n"
            for heading in note.headings
            if any(start <= heading.start < end for start, end in spans)
        )
    elif lines is not None:
        text = note.text[slice(*spans[0])]
    elif section or head or tail:
        text = "".join(note.text[start:end] for start, end in spans)
        text = text.strip("\r\n") + files.detect_line_ending(note.text)
    else:
        text = note.text
    if names.is_note(path):
        usage_log.record_read(vault, path)
    other_matches = [f"{_format_heading(heading)} (line {heading.line})" for heading in matches[1:]]
    header = note.text[: note.yaml_end]
    has_state = names.is_note(path) and any(name in header for name in _STATE_PROPERTIES)
    properties = note.properties if has_state else {}
    return ShowResult(
        *(path, note.title, compute_content_hash(content), text, other_matches),
        status=frontmatter.coerce_text(properties.get("status")),
        stale=staleness.describe_staleness(properties),
        code=staleness.list_code_entries(properties),
    )


def load_readable_note(vault: Vault, path: str, page: str) -> tuple[Note, bytes]:
    """Return the text of `path` that the caller may see, and the file's content.

    `path` is the result of looking up `page`, which is the name in an error.
    """
    content = files.read_bytes(vault.resolve_path(path)) or b""
    note = Note(path, files.decode_text(content, path, "replace"))
    # The index has not read a file that iCloud evicted, so its properties are checked here. The
    # substring test avoids importing the YAML parser for most notes.
    may_be_private = (
        vault.policy.hides_conversations or "private" in note.text[: note.yaml_end].lower()
    )
    if names.is_note(path) and may_be_private and vault.policy.is_private_note(note):
        if vault.policy.is_remote:
            raise lookup.create_not_found_error(page)
        raise AwikiError(f"{page} is private")
    if may_be_generated(vault, note):
        from awiki.pages import generated_text

        note = generated_text.mask_private_names(vault, note)
    return masked_note.mask_spans(note), content


def may_be_generated(vault: Vault, note: Note) -> bool:
    """Return whether `note` is index.md, log.md, a report, or a conflict copy of one.

    The properties are searched as text, which avoids importing the YAML parser.
    """
    original_path = conflict_copies.get_original_path(note.path)
    return (
        original_path in map(vault.get_managed_path, ("index.md", "log.md"))
        or "-report" in note.text[: note.yaml_end]
    )


def _format_heading(heading: Heading) -> str:
    return f"{'#' * heading.level} {heading.text}"


def _select_lines(note: Note, line_range: str) -> tuple[int, int]:
    """Return the offsets of `line_range`: "A-B", "A-" or "A". B may be past the end of `note`."""
    match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{0,18}))?", line_range.replace(" ", ""))
    first_line = int(match[1]) if match else 0
    if not (match and first_line) or int(match[2] or first_line) < first_line:
        raise UsageError(f"lines must be A-B, A- or A, with 1 <= A <= B; got {line_range!r}")
    offsets = [0, *(line.end() for line in re.finditer(r".*\n|.+", note.text))]
    line_count = len(offsets) - 1
    if first_line > line_count:
        raise AwikiError(f"{note.path} has {line_count} lines, so there is no line {first_line}")
    last_line = first_line if match[2] is None else int(match[2] or line_count)
    return offsets[first_line - 1], offsets[min(last_line, line_count)]


def _select_spans(
    note: Note, parent: Heading | None, head: int | None, tail: int | None
) -> list[tuple[int, int]]:
    """Return the offsets of the section `parent`, or of the body if it is None.

    With `head` or `tail`, return only the heading of `parent` and that many child sections.
    """
    children = editor.get_child_headings(note, parent) if head or tail else []
    selected = children[-tail:] if tail else children[:head]
    if selected:
        heading_spans = [(parent.start, parent.end)] if parent else []
        return [*heading_spans, (selected[0].start, note.find_section_end(selected[-1]))]
    if parent:
        return [(parent.start, note.find_section_end(parent))]
    return [(note.body_start, len(note.text))]
