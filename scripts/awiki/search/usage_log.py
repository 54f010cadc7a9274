"""The log of page reads, and the weights derived from it. A search hit does not count as a read."""

import os
import time
from itertools import pairwise

from awiki.core import disk_cache, logs
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from awiki.index.catalog import Page
    from awiki.vault.vault import Vault

# The Unix time of a read, and the path of the page.
type PageRead = tuple[float, str]

HALF_LIFE_SECONDS = 30 * 86_400
# A longer gap between two reads starts a new reading session.
SESSION_TIMEOUT_SECONDS = 1800
MAX_LOG_BYTES = 256 << 10
MAX_BOOST = 0.05
# A read is paired with this many preceding reads of its session.
_PAIR_WINDOW = 4
_NON_ADJACENT_PAIR_FACTOR = 0.5


class UsageWeights(Record):
    """Time-decayed read counts of `pages`, and of `pairs`, whose keys are sorted tuples of paths.

    `recent_paths` are the last pages read in the current session.
    """

    pages: dict[str, float]
    pairs: dict[tuple[str, str], float]
    recent_paths: list[str]

    def get_pair_weight(self, path: str, other_path: str) -> float:
        return self.pairs.get((min(path, other_path), max(path, other_path)), 0.0)


def get_log_path(vault: Vault) -> str:
    return os.path.join(vault.state_dir, "usage.jsonl")


def serialize_read(read: PageRead) -> str:
    import json

    return json.dumps({"time": int(read[0]), "path": read[1]}, ensure_ascii=False)


def record_read(vault: Vault, path: str) -> None:
    """Log that the page at `path` was read now."""
    logs.append_line(get_log_path(vault), serialize_read((time.time(), path)), MAX_LOG_BYTES)
    # Refresh the cache now, so that the next prompt hook does not have to.
    load_weights(vault)


def load_reads(vault: Vault) -> list[PageRead]:
    return [
        (entry["time"], entry["path"])
        for entry in logs.read_json_lines(get_log_path(vault))
        if vault.policy.is_in_scope(entry["path"])
    ]


def compute_decay(read_time: float, now: float) -> float:
    """Return the weight at `now` of a read at `read_time`, which starts at 1."""
    return float(0.5 ** (max(now - read_time, 0) / HALF_LIFE_SECONDS))


def group_sessions(page_reads: list[PageRead]) -> list[list[PageRead]]:
    """Group `page_reads` into sessions, keeping only the first read of a page in each."""
    sessions: list[dict[str, float]] = []
    sentinel = (-SESSION_TIMEOUT_SECONDS, "")
    for (previous_time, _), (read_time, path) in pairwise([sentinel, *page_reads]):
        if read_time - previous_time > SESSION_TIMEOUT_SECONDS:
            sessions.append({})
        sessions[-1].setdefault(path, read_time)
    return [[(read_time, path) for path, read_time in session.items()] for session in sessions]


def _compute_weights(page_reads: list[PageRead], now: float) -> dict[str, Any]:
    """Return the cache entry for `page_reads` at the time `now`. Its keys are a stored format."""
    pages: dict[str, float] = {}
    pairs: dict[tuple[str, str], float] = {}
    recent_paths = []
    for session in group_sessions(page_reads):
        for index, (read_time, path) in enumerate(session):
            weight = compute_decay(read_time, now)
            pages[path] = pages.get(path, 0) + weight
            preceding_reads = session[max(index - _PAIR_WINDOW, 0) : index]
            for distance, (_, other_path) in enumerate(reversed(preceding_reads)):
                pair = min(path, other_path), max(path, other_path)
                increment = weight * (_NON_ADJACENT_PAIR_FACTOR if distance else 1)
                pairs[pair] = pairs.get(pair, 0) + increment
        if now - session[-1][0] < SESSION_TIMEOUT_SECONDS:
            recent_paths = [path for _, path in session[-_PAIR_WINDOW:]]
    return {"pages": pages, "pairs": pairs, "lately": recent_paths}


def load_weights(vault: Vault) -> UsageWeights:
    """Return the current weights of `vault`.

    Every search needs them, so they are cached until the log changes, for up to
    `SESSION_TIMEOUT_SECONDS`.
    """
    try:
        log_stat = os.stat(get_log_path(vault))
    except OSError:
        return UsageWeights({}, {}, [])
    now = time.time()
    cache_path = os.path.join(vault.cache_dir, "usage")
    cache_key = log_stat.st_mtime_ns, log_stat.st_size, now // SESSION_TIMEOUT_SECONDS
    entry = disk_cache.get_or_compute(
        cache_path, cache_key, lambda: _compute_weights(load_reads(vault), now)
    )
    return UsageWeights(entry["pages"], entry["pairs"], entry["lately"])


def build_usage_boost(vault: Vault) -> Callable[[Page], float]:
    """Return a function that gives a page's score factor, small enough to break only near ties."""
    usage_weights = load_weights(vault)

    def compute_boost(page: Page) -> float:
        weight = usage_weights.pages.get(page.path, 0)
        weight += sum(
            usage_weights.get_pair_weight(page.path, path) for path in usage_weights.recent_paths
        )
        return 1 + MAX_BOOST * weight / (weight + 2)

    return compute_boost
