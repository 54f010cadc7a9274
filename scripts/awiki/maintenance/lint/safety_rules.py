"""The SECRET and CONFLICT rules."""

from collections.abc import Iterator

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.index import secret_scan
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import ERROR, Finding
from awiki.markdown.conflict_copies import is_conflict_copy as is_conflict_copy

_SCANNED_EXTENSIONS = (".txt", ".canvas", ".base")


def check_conflicts(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each conflict copy, and for each set of merge markers in a note."""
    for path in filter(is_conflict_copy, context.files):
        if context.is_in_scope(path):
            message = "a sync service's conflict copy; merge it into the original, then delete it"
            yield Finding("CONFLICT", ERROR, path, 1, "", message)
    for page, facts in context.checked_notes:
        for line in facts.conflict_lines:
            message = "an unfinished merge; keep the correct lines and remove the markers"
            yield Finding("CONFLICT", ERROR, page.path, line, "<<<<<<<", message)


def check_secrets(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each credential in a note or text file, with its kind as the target."""
    for path in context.checked_paths:
        facts = context.note_facts.get(path)
        for line, kind in facts.secrets if facts else _scan_attachment(context, path):
            message = "this looks like a credential; remove it, and revoke it if it is real"
            yield Finding("SECRET", ERROR, path, line, kind, message)


def _scan_attachment(context: LintContext, path: str) -> list[tuple[int, str]]:
    """Return `(line, kind)` for each secret in `path`, if it is a readable text file."""
    if not path.lower().endswith(_SCANNED_EXTENSIONS):
        return []
    try:
        return secret_scan.find_secret_lines(
            files.read_text(context.vault.resolve_path(path)) or ""
        )
    except AwikiError, OSError:
        return []
