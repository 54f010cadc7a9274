"""The `log`, `history` and `undo` operations, whose results name no page that is now private."""

import os
import re

from awiki.core import files
from awiki.core.errors import AwikiError
from awiki.index import catalog, database, visibility
from awiki.markdown import names
from awiki.vault import activity_log, layout, log_paths, undo
from awiki.vault.activity_log import ActivityEntry
from awiki.vault.undo import HistoryEntry, UndoResult
from awiki.vault.vault import Vault

# The log lines of operations that remove a path. Group 1 is the action and group 2 the detail.
_REMOVAL_LINE = r"(?m)^- \*\*[^*\n]+\*\* — (rename|delete|undo|janitor[^:\n]*): ([^\n]*)"
_LOG_READ_GROWTH = 8


def read_activity_log(vault: Vault, last: int = 20) -> list[ActivityEntry]:
    """Return the `last` most recent entries of the activity log, oldest first.

    For a token with topics, these are the entries that name only files in its scope.
    """
    read_count = last
    while True:
        all_entries = activity_log.read_activity_log(vault, read_count)
        entries = [entry for entry in all_entries if _is_line_in_scope(vault, entry.detail)]
        if len(entries) >= last or len(all_entries) < read_count:
            break
        read_count *= _LOG_READ_GROWTH
    entries = entries[-last:]
    details = mask_log_lines(vault, [entry.detail for entry in entries])
    return [entry.copy_with(detail=text) for entry, text in zip(entries, details, strict=True)]


def _is_line_in_scope(vault: Vault, line: str) -> bool:
    if not vault.policy.topic_scope:
        return True
    paths = list(filter(_is_vault_path, log_paths.extract_paths(line)))
    return bool(paths) and all(map(vault.policy.is_in_scope, paths))


def _is_vault_path(path: str) -> bool:
    """Return False for the origin of a source: an absolute path or a URL."""
    return not (path.startswith(("/", "\\")) or path[1:3] == ":\\") and "://" not in path


def list_history(vault: Vault, last: int = 20) -> list[HistoryEntry]:
    """Return the `last` most recent operations in the journal, newest first."""
    entries = undo.list_history(vault, last)
    summaries = mask_log_lines(vault, [entry.summary for entry in entries])
    return [entry.copy_with(summary=text) for entry, text in zip(entries, summaries, strict=True)]


def undo_operation(vault: Vault, id: str | None = None, *, dry_run: bool = False) -> UndoResult:
    """Restore every file of the operation `id`, or none if one has been edited since.

    Without `id`, revert the most recent user operation that is still in effect, so that repeated
    calls go further back. `dry_run` performs the checks and writes nothing.
    """
    result = undo.undo_operation(
        vault, id, lambda paths: find_hidden_paths(vault, paths), dry_run=dry_run
    )
    result.operation.summary = mask_log_lines(vault, [result.operation.summary])[0]
    return result


def mask_log_lines(vault: Vault, lines: list[str]) -> list[str]:
    """Return `lines` with every path masked in each line that names a hidden file.

    For a client of a server, the absolute path of an ingested file is reduced to its name.
    """

    def shorten_path(match: re.Match[str]) -> str:
        path = match[2]
        return match[0].replace(path, os.path.basename(path)) if path[0] == "/" else match[0]

    paths_by_line = list(map(log_paths.extract_paths, lines))
    hidden_paths = find_hidden_paths(vault, {path for paths in paths_by_line for path in paths})
    if vault.policy.is_remote:
        lines = [log_paths.PATH_PATTERN.sub(shorten_path, line) for line in lines]
    return [
        line if hidden_paths.isdisjoint(paths) else log_paths.mask_paths(line)
        for line, paths in zip(lines, paths_by_line, strict=True)
    ]


def find_hidden_paths(vault: Vault, paths: set[str]) -> set[str]:
    """Return those of `paths` that are unreadable, or may be former paths of a private note.

    In a vault with private notes, that is every missing note whose removal the log does not record.
    A token with topics is not told whether there are any.
    """
    paths = set(filter(_is_vault_path, paths))
    if vault.policy.is_remote:
        hidden_paths = paths - visibility.filter_readable(vault, paths)
    else:
        kinds = visibility.classify_paths(vault, paths)
        hidden_paths = {path for path in paths if kinds[path] == layout.PRIVATE}
    missing_paths = {path for path in paths - hidden_paths if _is_missing_note(vault, path)}
    if not missing_paths or not (
        vault.policy.topic_scope or database.query_index(vault, catalog.list_opaque_notes)
    ):
        return hidden_paths
    successors = _read_successors(vault)
    final_paths = {path: _follow_renames(vault, path, successors) for path in missing_paths}
    readable_paths = visibility.filter_readable(vault, filter(None, final_paths.values()))
    return hidden_paths | {
        path
        for path, final_path in final_paths.items()
        if final_path and (final_path not in readable_paths or _is_missing_note(vault, final_path))
    }


def _is_missing_note(vault: Vault, path: str) -> bool:
    return names.is_note(path) and not os.path.lexists(os.path.join(vault.root, path))


def _read_successors(vault: Vault) -> dict[str, str]:
    """Map each path that an operation removed to the path that it was renamed to, or to ""."""
    try:
        content = files.read_bytes(vault.resolve_path(vault.get_managed_path("log.md"))) or b""
    except AwikiError:
        # The log exceeds the size limit, so every missing note is hidden.
        return {}
    successors = {}
    for action, detail in re.findall(_REMOVAL_LINE, content.decode(errors="replace")):
        paths = log_paths.extract_paths(detail)
        if action == "undo" and detail.startswith("rename"):
            action, paths = "rename", paths[::-1]
        if action == "rename" and len(paths) == 2:
            successors[paths[0]] = paths[1]
        elif action != "rename":
            successors.update(dict.fromkeys(paths, ""))
    return successors


def _follow_renames(vault: Vault, path: str, successors: dict[str, str]) -> str:
    """Return the last known path of the note that was at `path`, or "" if awiki deleted it."""
    visited_paths = set()
    while path in successors and path not in visited_paths and _is_missing_note(vault, path):
        visited_paths.add(path)
        path = successors[path]
    return path
