"""The summary page of a conversation. Users edit it, so an update replaces only generated lines."""

import os
import re
import zlib

from awiki.conversations import drafts, transcript
from awiki.conversations.conversation import ASSISTANT, FILE, SUMMARY, USER
from awiki.conversations.drafts import Draft
from awiki.core import files, templates
from awiki.markdown import escape, frontmatter, names
from awiki.markdown.note import Note
from awiki.vault import conversation_layout

# The property with the checksum of each line from `_render_lines`, as it was last written.
_LINE_HASHES_PROPERTY = "line_hashes"
# The same for the quote in the section with the host's compaction summary.
_COMPACTION_HASH_PROPERTY = "compaction_hash"
_COMPACTION_HEADING = "## Compaction summary"
_COMPACTION_QUOTE = re.compile(
    rf"(?m)^{_COMPACTION_HEADING}\r?\n\r?\n(>[^\r\n]*(?:\r?\n>[^\r\n]*)*)"
)
_MAX_QUOTE_CHARS = 600
_MAX_NAME_TITLE_CHARS = 48
_MAX_LISTED_FILES = 20


def build_file_name(draft: Draft, *, by_title: bool) -> str:
    """Return the page's file name, the same on every machine. It is a slug unless `by_title`."""
    metadata = transcript.build_properties(draft)
    title = transcript.truncate_text(str(metadata["title"]), _MAX_NAME_TITLE_CHARS)
    label = f"{str(metadata['started'])[:10]} {title}"
    label = transcript.replace_surrogates(label).removesuffix("…")
    prefix = names.make_file_name(label) if by_title else names.make_slug(label)
    return prefix + conversation_layout.format_page_suffix(draft.name)


def render_page(
    draft: Draft, topic: str, transcript_path: str, transcript_link: str, parent_link: str
) -> str:
    """Return the text of a new page for `draft`. `parent_link` is "" unless it is a fork."""
    metadata = transcript.build_properties(draft)
    lines = _render_lines(draft, metadata, parent_link)
    properties = {
        "title": metadata["title"],
        "topic": topic,
        **metadata,
        "created": str(metadata["started"])[:10],
        "updated": str(metadata["ended"])[:10],
        "sources": [transcript_path],
        _LINE_HASHES_PROPERTY: " ".join(map(_hash_line, lines.values())),
    }
    title = escape.escape_line(str(metadata["title"]))
    body = templates.render_template(
        "sessions/page.md", title=title, transcript=transcript_link, **lines
    )
    body, compaction_hash = _set_compaction_section(body, draft, "")
    if compaction_hash:
        properties[_COMPACTION_HASH_PROPERTY] = compaction_hash
    return frontmatter.compose_note(properties, body)


def update_page(note: Note, draft: Draft, parent_link: str) -> str:
    """Return the page `note` with the outcome, dates and files of `draft`. Edited lines stay."""
    metadata = transcript.build_properties(draft)
    lines = note.body.split("\n")
    current_hashes = [_hash_line(line.rstrip("\r")) for line in lines]
    stored_hashes = note.get_property_text(_LINE_HASHES_PROPERTY).split()
    new_lines = _render_lines(draft, metadata, parent_link).values()
    for slot, (stored_hash, new_line) in enumerate(zip(stored_hashes, new_lines, strict=False)):
        if stored_hash in current_hashes:
            index = current_hashes.index(stored_hash)
            lines[index] = new_line + "\r" * lines[index].endswith("\r")
            current_hashes[index], stored_hashes[slot] = "", _hash_line(new_line)
    changes = transcript.build_progress_properties(draft)
    changes[_LINE_HASHES_PROPERTY] = " ".join(stored_hashes) or None
    if (end_date := str(metadata["ended"])[:10]) > note.get_property_text("updated"):
        changes["updated"] = end_date
    stored_hash = note.get_property_text(_COMPACTION_HASH_PROPERTY)
    body, compaction_hash = _set_compaction_section("\n".join(lines), draft, stored_hash)
    if compaction_hash != stored_hash:
        changes[_COMPACTION_HASH_PROPERTY] = compaction_hash
    return frontmatter.update_properties(note.text[: note.body_start] + body, changes)


def has_current_summary(note: Note, draft: Draft) -> bool:
    """Return whether `draft` has a compaction summary, and as many turns as its page `note`.

    A compaction adds no turn, so this is the only sign that the page may need an update.
    """
    if not transcript.list_excerpts(draft, SUMMARY):
        return False
    return note.get_property_text("turns") == str(transcript.build_properties(draft)["turns"])


def _set_compaction_section(body: str, draft: Draft, stored_hash: str) -> tuple[str, str]:
    """Return `body` with the compaction summary of `draft`, and the hash to store for it.

    `stored_hash` is that of the summary written before, which stays if it was edited or deleted.
    """
    summaries = transcript.list_excerpts(draft, SUMMARY)
    if not summaries:
        return body, stored_hash
    quote = transcript.replace_surrogates(drafts.format_block_quote(summaries[-1]))
    if stored_hash:
        old_quote = _COMPACTION_QUOTE.search(body)
        if not old_quote or _hash_quote(old_quote[1]) != stored_hash:
            return body, stored_hash
        (start, end), addition = old_quote.span(1), quote
    elif next_heading := re.search(r"(?m)^## Files touched", body):
        start = end = next_heading.start()
        addition = f"{_COMPACTION_HEADING}\n\n{quote}\n\n"
    else:
        start = end = len(body)
        addition = f"\n{_COMPACTION_HEADING}\n\n{quote}\n"
    return body[:start] + files.match_line_endings(addition, body) + body[end:], _hash_quote(quote)


def _hash_quote(quote: str) -> str:
    """Hash `quote` without its line endings and trailing spaces, which editors change."""
    # The prefix keeps YAML from reading an all-digit hash as a number.
    return "h" + _hash_line("\n".join(line.rstrip() for line in quote.split("\n")))


def _hash_line(line: str) -> str:
    return f"{zlib.crc32(line.encode(errors='replace')):08x}"


def _render_lines(draft: Draft, metadata: dict[str, object], parent_link: str) -> dict[str, str]:
    """Return the generated lines by template variable, in the order of the stored hashes."""
    days = dict.fromkeys(str(metadata[key])[:10] for key in ("started", "ended"))
    facts = [
        escape.escape_line(draft.agent),
        draft.project and f"project {escape.escape_line(draft.project)}",
        draft.branch and f"branch {escape.escape_line(draft.branch)}",
        " to ".join(days),
        parent_link and f"continues {parent_link}",
    ]
    prompts = transcript.list_excerpts(draft, USER)
    answers = transcript.list_excerpts(draft, ASSISTANT)
    # Dataview would execute a code span that starts with `=` or `$=`.
    file_spans = [
        escape.format_code_span(os.curdir + os.sep + path if path[:1] in "$= " else path)
        for path in dict.fromkeys(transcript.list_excerpts(draft, FILE))
    ]
    if len(file_spans) > _MAX_LISTED_FILES:
        file_spans[_MAX_LISTED_FILES:] = [f"and {len(file_spans) - _MAX_LISTED_FILES} more"]
    return {
        "facts": "With " + " · ".join(filter(None, facts)),
        "request": _format_quote(transcript.select_request(prompts)) if prompts else "No prompt.",
        "outcome": _format_quote(answers[-1]) if answers else "No answer.",
        "files": ", ".join(file_spans) or "None that a tool named.",
    }


def _format_quote(text: str) -> str:
    return "> " + escape.escape_line(transcript.truncate_text(text, _MAX_QUOTE_CHARS))
