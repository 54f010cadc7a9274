"""Recognizing the file names that sync services give to the copy from an edit conflict."""

import re

# Dropbox localizes this phrase, and macOS may store the Japanese one in decomposed form.
_CONFLICT_PHRASES = (
    "conflicted copy|in konflikt stehende kopie|copie en conflit|copia en conflicto"
    "|の競合コ(?:ピ|ヒ\u309a)ー"
)
# In order: Syncthing; ownCloud; Dropbox, Nextcloud and Obsidian Sync; Seafile; Google Drive;
# OneDrive.
_CONFLICT_SUFFIX = (
    r"\.sync-conflict-\d{8}-\d{6}(?:-\w+)?|_conflict-\d{8}-\d{6}"
    rf"| ?\([^()/]*(?i:{_CONFLICT_PHRASES})(?: [^()/]*)?\)| ?\(SFConflict [^()/]*\)?"
    r"| ?\[Conflict(?: \d+)?\]"
    r"|-(?:DESKTOP|LAPTOP)-(?=[A-Z]*\d)[A-Z0-9]{7,8}(?:-\d+)?(?=\.\w+$)"
)
# Every match of `_CONFLICT_SUFFIX` contains one of these, so most calls compile no pattern.
_FRAGMENTS = ("confli", "konflikt", "競合", "top-")
# iCloud writes `Plan 2.md`, and Google Drive `Plan (1).md`. Ordinary notes have such names too.
_NUMBER_SUFFIX = r" (?:[2-9]|\(\d\))(?=\.\w+$)"


def may_contain_copy(file_names: str) -> bool:
    """Return False if no name in `file_names`, joined by any separator, is a conflict copy's."""
    key = file_names.lower()
    return any(fragment in key for fragment in _FRAGMENTS)


def get_original_path(path: str) -> str:
    """Return the path of the file that `path` is a conflict copy of, or `path` if it is no copy."""
    directory, separator, name = path.rpartition("/")
    if not may_contain_copy(name):
        return path
    return directory + separator + re.sub(_CONFLICT_SUFFIX, "", name)


def is_conflict_copy(path: str) -> bool:
    """Return whether `path` is named as a sync service names the copy from an edit conflict."""
    return get_original_path(path) != path


def strip_copy_number(path: str) -> str:
    """Return `Plan.md` for `Plan 2.md` or `Plan (1).md`, and any other `path` unchanged."""
    return re.sub(_NUMBER_SUFFIX, "", path) if " " in path[-12:] else path


def list_numbered_names(file_names: str) -> list[str]:
    """Return the names in `file_names`, joined by `/`, that `strip_copy_number` would change."""
    return [
        file_names[file_names.rfind("/", 0, match.start()) + 1 : match.end()]
        for match in re.finditer(r" (?:[2-9]|\(\d\))\.\w+(?![^/])", file_names)
    ]
