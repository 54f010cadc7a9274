"""The result of an import."""

from awiki.core.record import Record

EXCLUDED, EMPTY = "excluded", "empty"
PAGE, CONVERSATION = "page", "conversation"


class ImportedItem(Record):
    """A file that was created or updated. `kind` is "page", "rule" or "conversation"."""

    kind: str
    action: str
    path: str
    source: str

    path_fields = ("path",)


class ImportProblem(Record):
    """A record at `source` that was not imported, or with `is_warning`, not in full."""

    source: str
    message: str
    is_warning: bool = False


class StoreSummary(Record):
    """The store at `source`. `counts` has the number of its records for each outcome.

    The outcomes are "created", "updated", "unchanged", "deleted" (by a user, and not created
    again), "excluded", "empty" and "failed".
    """

    format: str
    title: str
    source: str
    counts: dict[str, int]


class ImportReport(Record):
    """`id` is the operation for `undo`, or "". `redacted` has the kinds of secret in pages."""

    stores: list[StoreSummary]
    results: list[ImportedItem]
    problems: list[ImportProblem]
    redacted: list[str]
    id: str = ""
