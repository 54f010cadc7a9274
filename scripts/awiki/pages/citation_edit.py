"""The property changes with which `save` cites code and verifies a page."""

from collections.abc import Iterable

from awiki.core import code_citations
from awiki.core.errors import UsageError
from awiki.markdown import frontmatter
from awiki.markdown.note import Note
from awiki.search import staleness


def validate_entries(code: str | Iterable[str]) -> list[str]:
    """Return `code` as a list. Raises UsageError unless each item is a finished citation."""
    entries = [code] if isinstance(code, str) else list(code)
    for entry in entries:
        if not code_citations.parse_entry(entry):
            raise UsageError(
                f"{entry!r} is not a citation; cite code with `awiki save --code` in its project"
            )
    return entries


def merge_citations(note: Note, added: list[str], dropped: Iterable[str] = ()) -> dict[str, object]:
    """Return the change to the `code` property of `note`, or {} if it stays the same."""
    old_entries = frontmatter.coerce_list(note.properties.get(staleness.CODE_PROPERTY), "\n")
    removed = set(dropped) - set(added)
    entries = list(dict.fromkeys([*(item for item in old_entries if item not in removed), *added]))
    if set(entries) == set(old_entries):
        return {}
    if len(entries) > staleness.MAX_CITATIONS:
        raise UsageError(
            f"the page would have {len(entries)} citations, over the limit of "
            f"{staleness.MAX_CITATIONS}; cite only the code that it depends on"
        )
    return {staleness.CODE_PROPERTY: entries or None}


def build_verification(note: Note) -> dict[str, object]:
    """Return the changes that clear the stale status of `note` and a `stale_after` in the past."""
    changes = staleness.build_status_reset(note.properties)
    if staleness.is_expired(note.properties):
        changes[staleness.EXPIRY_PROPERTY] = None
    return changes
