"""Checking the cues that are given to `save`, and adding them to a page's properties."""

from collections.abc import Iterable

from awiki.core import redaction, shell_commands
from awiki.core.errors import UsageError
from awiki.markdown import cue_properties, private_spans
from awiki.markdown.note import Note

MAX_CUE_CHARS = 500


def validate_cues(**values_by_name: str | Iterable[str]) -> dict[str, list[str]]:
    """Return the given cues by property name, each on one line and without secrets.

    Raises UsageError for a cue that is empty, too long, or could never match.
    """
    cues: dict[str, list[str]] = {}
    for name, values in values_by_name.items():
        for value in [values] if isinstance(values, str) else values:
            cue = " ".join(value.split())
            if problem := _find_problem(name, cue):
                raise UsageError(f"a cue in `{name}` {problem}")
            cues.setdefault(name, []).append(redaction.redact_secrets(cue)[0])
    return cues


def _find_problem(name: str, cue: str) -> str:
    if not cue:
        return "is empty"
    if len(cue) > MAX_CUE_CHARS:
        return f"has {len(cue)} characters, over the limit of {MAX_CUE_CHARS}; shorten it"
    if private_spans.remove_private_spans(cue) != cue:
        return "has a <private> span; remove it"
    if name == cue_properties.COMMANDS and not shell_commands.split_commands(cue):
        return f"names no program: {cue!r}"
    if name == cue_properties.PATHS and (cue.startswith("!") or ".." in cue.split("/")):
        return f"is {cue!r}; give a glob from the repository's root, without `!` or `..`"
    return ""


def merge_cues(note: Note, cues: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the properties of `note` that change when `cues` are added, with their new values."""
    changes = {}
    for name, values in cues.items():
        existing = cue_properties.get_cues(note.properties, name)
        if not set(values) <= set(existing):
            changes[name] = list(dict.fromkeys([*existing, *values]))
    return changes
