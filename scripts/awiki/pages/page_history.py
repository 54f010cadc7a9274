"""The changes to one note that the journal holds, with their diffs."""

import difflib
import json
from collections.abc import Iterator

from awiki.core import redaction
from awiki.core.errors import FormatError
from awiki.core.record import Record
from awiki.markdown import private_spans
from awiki.markdown.note import Note
from awiki.vault import journal
from awiki.vault.vault import Vault

# difflib takes quadratic time in the number of lines.
_MAX_DIFF_LINES = 3000


class PageChange(Record):
    """One transaction. `diff` is None if it is unavailable, and `file_count` includes the page.

    `has_later_edits` says that the page was then edited outside awiki, which `diff` includes.
    """

    id: str
    action: str
    time: str
    caller: str
    file_count: int
    diff: str | None
    has_later_edits: bool
    is_undone: bool
    can_undo: bool


def _iter_entries(vault: Vault, path: str) -> Iterator[journal.JournalEntry]:
    """Yield the journal entries that may have changed `path`, newest first."""
    encoded_path = json.dumps(path).encode()
    for entry_path in journal.list_entry_paths(vault):
        try:
            with open(entry_path, "rb") as file:
                is_candidate = encoded_path in file.readline()
            if is_candidate:
                yield journal.load_entry(entry_path)
        except FileNotFoundError, FormatError:
            continue


def _decode_content(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace").replace("\r\n", "\n")


def _compute_diff(old_content: bytes | None, new_content: bytes | None) -> str | None:
    old_lines, new_lines = (
        redaction.redact_secrets(private_spans.remove_private_spans(text))[0].splitlines()
        for text in map(_decode_content, (old_content, new_content))
    )
    if max(len(old_lines), len(new_lines)) > _MAX_DIFF_LINES:
        return None
    return "\n".join(difflib.unified_diff(old_lines, new_lines, lineterm="", n=2))


def list_page_changes(vault: Vault, path: str, content: bytes, limit: int) -> list[PageChange]:
    """Return up to `limit` changes to the readable note `path`, which has `content`, newest first.

    A server token sees only its own, as in `history`. The list ends at a version that was private.
    """
    changes: list[PageChange] = []
    undone_ids = set()
    next_content: bytes | None = content
    for entry in _iter_entries(vault, path):
        if not (step := next((step for step in entry.steps if step.path == path), None)):
            continue
        if len(changes) == limit or vault.policy.is_private_note(
            Note(path, _decode_content(step.before))
        ):
            break
        if not (is_undone := entry.id in undone_ids):
            undone_ids.add(entry.undoes)
        has_later_edits = step.after != journal.compute_digest(next_content)
        if vault.policy.caller in ("", entry.caller):
            has_diff = not (has_later_edits and vault.policy.is_remote)
            changes.append(
                PageChange(
                    *(entry.id, entry.action, entry.time, entry.caller, len(entry.steps)),
                    _compute_diff(step.before, next_content) if has_diff else None,
                    has_later_edits,
                    is_undone,
                    not is_undone and step.after == journal.compute_digest(content),
                )
            )
        if step.before is None:
            break
        next_content = step.before
    return changes
