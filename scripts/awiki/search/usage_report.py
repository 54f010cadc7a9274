"""The usage and decay operations, which report and prune the log of page reads."""

import time
from collections import Counter

from awiki.core import files
from awiki.core.record import Record
from awiki.index import catalog, database, lookup
from awiki.search import usage_log
from awiki.vault import layout
from awiki.vault.vault import Vault

_MAX_REPORT_ROWS = 20
_SEQUENCE_LENGTH = 3
# The weight of a read falls below this after 130 days.
_MIN_RETAINED_WEIGHT = 0.05


class WeightedPaths(Record):
    paths: list[str]
    weight: float

    path_fields = ("paths",)


class UsageReport(Record):
    """The total count of `reads`, and the `pages` and `pairs` with the highest weights.

    `paths` are repeated sequences of pages, weighted by the number of sessions that contain them.
    """

    reads: int
    pages: list[WeightedPaths]
    pairs: list[WeightedPaths]
    paths: list[WeightedPaths]


def _find_readable_paths(vault: Vault, page_reads: list[usage_log.PageRead]) -> set[str]:
    """Return the paths in `page_reads` that still exist and are not private."""
    kinds = database.query_index(
        vault, lambda db: catalog.get_indexed_kinds(db, {path for _, path in page_reads})
    )
    return {path for path, kind in kinds.items() if kind != layout.PRIVATE}


def build_usage_report(vault: Vault, page: str | None = None) -> UsageReport:
    """Return the most-read pages, pairs and sequences; with `page`, only those that include it."""
    page_reads, usage_weights = usage_log.load_reads(vault), usage_log.load_weights(vault)
    required_path = page and lookup.find_path(vault, page)
    readable_paths = _find_readable_paths(vault, page_reads)

    def select_top_rows(weights: dict[tuple[str, ...], float]) -> list[WeightedPaths]:
        return [
            WeightedPaths(list(paths), round(weight, 2))
            for paths, weight in sorted(weights.items(), key=lambda item: -item[1])
            if readable_paths.issuperset(paths) and (not required_path or required_path in paths)
        ][:_MAX_REPORT_ROWS]

    sequence_counts = Counter(
        tuple(path for _, path in session[start : start + _SEQUENCE_LENGTH])
        for session in usage_log.group_sessions(page_reads)
        for start in range(len(session) - _SEQUENCE_LENGTH + 1)
    )
    return UsageReport(
        len(page_reads),
        select_top_rows({(path,): weight for path, weight in usage_weights.pages.items()}),
        select_top_rows({(*pair,): weight for pair, weight in usage_weights.pairs.items()}),
        select_top_rows({paths: count for paths, count in sequence_counts.items() if count > 1}),
    )


def prune_reads(vault: Vault) -> int:
    """Delete expired reads and reads of missing or private pages, and return the deleted count."""
    page_reads, now = usage_log.load_reads(vault), time.time()
    readable_paths = _find_readable_paths(vault, page_reads)
    retained_reads = [
        (read_time, path)
        for read_time, path in page_reads
        if path in readable_paths
        and usage_log.compute_decay(read_time, now) >= _MIN_RETAINED_WEIGHT
    ]
    if len(retained_reads) < len(page_reads):
        text = "".join(f"{usage_log.serialize_read(read)}\n" for read in retained_reads)
        files.write_private_file(usage_log.get_log_path(vault), text.encode())
    return len(page_reads) - len(retained_reads)
