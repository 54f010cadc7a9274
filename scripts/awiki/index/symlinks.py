"""Finding the symbolic links that hide notes from the index, which never follows one."""

import os

from awiki.markdown import names

MESSAGE = "a symbolic link, which awiki does not follow, so search and rename miss its notes"
REMEDY = "move the notes into the vault, or copy them with `awiki ingest`"


def list_skipped_symlinks(root: str, unindexed_paths: list[str]) -> list[str]:
    """Return those of `unindexed_paths`, relative to `root`, that link to a note or a directory."""
    symlinks = (path for path in unindexed_paths if os.path.islink(f"{root}/{path}"))
    return [path for path in symlinks if names.is_note(path) or os.path.isdir(f"{root}/{path}")]
