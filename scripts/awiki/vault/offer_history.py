"""The log of the pages that hooks gave to conversations.

It holds no prompt, command or output. Pages are stored as hashes of their paths, so the log names
no page that has since been purged or made private.
"""

import os
import time

from awiki.core import app_directories, logs
from awiki.core.record import Record

# The kinds of event. The tool hooks use those of `search.cues.matching`.
START, SUBAGENT, PROMPT = "start", "subagent", "prompt"
_MAX_LOG_BYTES = 1 << 20
_FIELD_COUNT = 6


class Offer(Record):
    """`conversation` is an opaque id. `agent` is the host's name, or "" if it is unknown."""

    time: int
    conversation: str
    agent: str
    event: str
    project: str
    page_hashes: list[str]


def _get_log_path(vault_root: str) -> str:
    key = app_directories.hash_path(os.path.realpath(vault_root))
    return os.path.join(app_directories.get_state_directory(), "vaults", key, "offers.tsv")


def record_offer(
    vault_root: str, paths: list[str], *, conversation: str, agent: str, event: str, project: str
) -> None:
    """Log that the pages at `paths` in the vault `vault_root` were offered now."""
    if paths:
        page_hashes = " ".join(map(app_directories.hash_path, paths))
        fields = str(int(time.time())), conversation, agent, event, project, page_hashes
        line = "\t".join([" ".join(field.split()) for field in fields])
        logs.append_line(_get_log_path(vault_root), line, _MAX_LOG_BYTES)


def load_offers(vault_root: str) -> list[Offer]:
    """Return the logged offers, oldest first, except lines truncated by a full disk."""
    rows = (line.split("\t") for line in logs.read_lines(_get_log_path(vault_root)))
    return [
        Offer(int(row[0]), row[1], row[2], row[3], row[4], row[5].split())
        for row in rows
        if len(row) == _FIELD_COUNT and row[0].isdecimal()
    ]
