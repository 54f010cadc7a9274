"""Whether a page is out of date, and the labels that say so.

A vault reports what a page's properties say. The client checks the cited code, because only it has
the working tree.
"""

from awiki.markdown import frontmatter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

STALE, DEPRECATED, SUPERSEDED, DRAFT = "stale", "deprecated", "superseded", "draft"
CLOSED = "closed"
# The statuses of a page that no longer applies.
RETIRED_STATUSES = (SUPERSEDED, DEPRECATED, CLOSED)
CODE_PROPERTY, EXPIRY_PROPERTY = "code", "stale_after"
# A scan sets it with `status: stale`, which then holds only while the cited code differs.
SCAN_MARK_PROPERTY = "stale_by_scan"
# A stale page's previous `status`, which is restored when the page is updated.
PREVIOUS_STATUS_PROPERTY = "status_before"
MAX_CITATIONS = 100
_MARKED_BY_SCAN = "its cited code changed"
_MARKED_BY_USER = "its status says so"
_MAX_REASON_CHARS = 120


def list_code_entries(properties: Mapping[str, object]) -> list[str]:
    """Return the items of the `code` property that have the form of a citation."""
    entries = frontmatter.coerce_list(properties.get(CODE_PROPERTY), "\n")
    return [entry for entry in entries if entry.count("|") >= 2][:MAX_CITATIONS]


def is_expired(properties: Mapping[str, object]) -> bool:
    """Return whether `stale_after` has passed: the end of a local date, or the instant given."""
    if not (expiry := frontmatter.coerce_text(properties.get(EXPIRY_PROPERTY))):
        return False
    from datetime import date, datetime

    try:
        return date.fromisoformat(expiry) < date.today()
    except ValueError:
        try:
            return datetime.fromisoformat(expiry.upper()).timestamp() <= datetime.now().timestamp()
        except ValueError, OverflowError:
            return False


def describe_staleness(properties: Mapping[str, object]) -> str:
    """Return why `properties` alone make a page stale, or ""."""
    if is_expired(properties):
        return f"past its {EXPIRY_PROPERTY}, {frontmatter.coerce_text(properties[EXPIRY_PROPERTY])}"
    if frontmatter.coerce_text(properties.get("status")).lower() != STALE:
        return ""
    return _MARKED_BY_SCAN if SCAN_MARK_PROPERTY in properties else _MARKED_BY_USER


def build_status_reset(properties: Mapping[str, object]) -> dict[str, object]:
    """Return the property changes that restore the previous status of a page marked stale."""
    if frontmatter.coerce_text(properties.get("status")).lower() != STALE:
        return {}
    status = properties.get(PREVIOUS_STATUS_PROPERTY)
    return {"status": status, PREVIOUS_STATUS_PROPERTY: None, SCAN_MARK_PROPERTY: None}


def check_citations(result: Any, cwd: str) -> None:
    """Check the `code` of each record in `result` against the tree of `cwd`, and update `stale`.

    `result` is a record or a list of them. Citations of other projects are not checked.
    """
    records = [item for item in (result if isinstance(result, list) else [result]) if item.code]
    if not (records and cwd):
        return
    from awiki.core import code_citations

    tree = code_citations.WorkingTree(cwd)
    for record in records:
        parsed = filter(None, map(code_citations.parse_entry, record.code[:MAX_CITATIONS]))
        citations = [citation for citation in parsed if tree.has_citation(citation)]
        if change := next(filter(None, map(tree.describe_change, citations)), ""):
            from awiki.core import redaction

            record.stale = redaction.redact_secrets(change)[0]
        elif record.stale == _MARKED_BY_SCAN and len(citations) == len(record.code):
            record.stale = ""


def list_labels(status: str, stale: str, superseded_by: str = "") -> list[str]:
    """Return the caveats of a page with `status`, which is stale for the reason `stale`."""
    labels = []
    if (status := status.lower()) in (*RETIRED_STATUSES, DRAFT):
        labels.append(f"{status} by {superseded_by}" if superseded_by else status)
    if stale:
        labels.append(STALE if stale == _MARKED_BY_USER else f"stale: {stale[-_MAX_REASON_CHARS:]}")
    return labels
