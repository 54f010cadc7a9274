"""The results of `ingest` and `reingest`."""

from awiki.core.record import Record

FAILED = "failed"


class SourceResult(Record):
    """The result for one source. `action` is "created", "updated", "unchanged" or "failed".

    `id` is the transaction id to pass to `undo`. A failure has an `error`, and a `diff` if it is a
    merge conflict.
    """

    source: str
    path: str
    raw: str
    action: str
    redacted: list[str]
    warnings: list[str]
    id: str = ""
    error: str = ""
    diff: str = ""

    path_fields = ("path", "raw")


class BatchResult(Record):
    """`skipped` lists the files of a directory or glob that are empty, symlinks or unsupported."""

    results: list[SourceResult]
    skipped: list[str]
    warnings: list[str]


def make_failed_result(
    source: str, error: Exception, path: str = "", raw_path: str = ""
) -> SourceResult:
    """Return the result for a `source` that raised `error`. `path` is its page, if it has one."""
    message = str(getattr(error, "strerror", None) or error)
    return SourceResult(
        source, path, raw_path, FAILED, [], [], "", message, getattr(error, "diff", "")
    )


def set_transaction_id(results: list[SourceResult], transaction_id: str) -> list[SourceResult]:
    """Return `results` with `transaction_id` as the `id` of those that wrote a page."""
    return [
        result.copy_with(id=transaction_id) if result.action in ("created", "updated") else result
        for result in results
    ]
