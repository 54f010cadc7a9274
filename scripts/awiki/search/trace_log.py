"""The trace log: each search with its ranking after every stage, stored locally for evaluation."""

import os
import time

from awiki.core import files, json_codec, logs, redaction
from awiki.core.record import Record
from awiki.search import usage_log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.vault.vault import Vault

MAX_LOG_BYTES = 2 << 20
_MAX_QUERY_CHARS = 500
_MAX_PATHS_PER_STAGE = 20


class Trace(Record):
    """`stages` maps each stage to its ranked paths. `read` lists the results read afterwards."""

    time: int
    query: str
    mode: str
    stages: dict[str, list[str]]
    read: list[str]


def get_log_path(vault: Vault) -> str:
    return os.path.join(vault.state_dir, "traces.jsonl")


def record_trace(vault: Vault, query: str, mode: str, stages: dict[str, list[str]]) -> None:
    """Append a trace with the redacted `query` to the log, if `search.traces` is enabled."""
    if vault.get_setting("search.traces"):
        entry = {
            "time": int(time.time()),
            "query": redaction.redact_secrets(query)[0][:_MAX_QUERY_CHARS],
            "mode": mode,
            "stages": {stage: paths[:_MAX_PATHS_PER_STAGE] for stage, paths in stages.items()},
        }
        logs.append_line(get_log_path(vault), json_codec.encode_json(entry), MAX_LOG_BYTES)


def list_traces(vault: Vault, last: int | None = None) -> list[Trace]:
    """Return the `last` searches (by default all), oldest first, with private paths masked.

    Each trace lists its results that were read before the next search.
    """
    traces = load_traces(vault)
    return mask_private_paths(vault, traces[-last:] if last else traces)


def mask_private_paths(vault: Vault, traces: list[Trace]) -> list[Trace]:
    """Return `traces` with a placeholder for each page that has become private.

    In a vault with private notes, a missing page is masked too, because it may have moved there.
    """
    from awiki.index import catalog, database, visibility
    from awiki.vault.log_paths import PRIVATE_PLACEHOLDER

    all_paths = {path for trace in traces for paths in trace.stages.values() for path in paths}
    readable_paths = visibility.filter_readable(vault, all_paths)
    if database.query_index(vault, catalog.list_opaque_notes):
        readable_paths = {path for path in readable_paths if os.path.exists(f"{vault.root}/{path}")}

    def mask_paths(paths: list[str]) -> list[str]:
        return [path if path in readable_paths else PRIVATE_PLACEHOLDER for path in paths]

    return [
        trace.copy_with(
            stages={stage: mask_paths(paths) for stage, paths in trace.stages.items()},
            read=mask_paths(trace.read),
        )
        for trace in traces
    ]


def load_traces(vault: Vault) -> list[Trace]:
    """Return every search as it was recorded, oldest first."""
    from bisect import bisect_right

    all_traces = [
        Trace.from_dict({**entry, "read": []})
        for entry in logs.read_json_lines(get_log_path(vault))
    ]
    search_times = [trace.time for trace in all_traces]
    for read_time, path in usage_log.load_reads(vault):
        for trace in all_traces[: bisect_right(search_times, read_time)][-1:]:
            is_result = any(path in paths for paths in trace.stages.values())
            is_same_session = read_time - trace.time < usage_log.SESSION_TIMEOUT_SECONDS
            if is_result and is_same_session and path not in trace.read:
                trace.read.append(path)
    return all_traces


def compute_upload_key(trace: Trace) -> str:
    """Return the key that identifies `trace` in `traces.sent`, the list of uploaded traces.

    The hashed text is a stored format: changing it would upload every trace again. It excludes
    `trace.read`, which grows after the search.
    """
    text = (
        f"Trace(time={trace.time!r}, query={trace.query!r}, mode={trace.mode!r}, "
        f"stages={trace.stages!r}, read=[])"
    )
    return files.compute_sha256(text.encode())[:16]
