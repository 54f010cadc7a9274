"""Creates commits, excluding private notes, new secrets and the files of other stores."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from awiki.core import files
from awiki.core.errors import AwikiError, ConflictError, issue_notice
from awiki.git import leak_scan
from awiki.git.leak_scan import BlockedFile
from awiki.git.repository import FILE_MODES, join_paths, mask_credentials, split_fields
from awiki.git.stores import PAGES, Store
from awiki.markdown import names
from awiki.vault.vault import Vault

EXTERNAL_EDITS_MESSAGE = "Keep what was edited outside awiki"
# Git matches every file against every pathspec, and a command line has a maximum length.
_MAX_PATHSPECS = 100


def list_changed_paths(store: Store, only_paths: Sequence[str] = ()) -> list[str]:
    """Return the files of `store` that differ from HEAD, limited to `only_paths` if not empty.

    Symlinks and nested repositories are left out.
    """
    # The vault's .gitignore lists a nested store's files, to keep them out of the pages store.
    ignored_mode = "traditional" if store.is_nested else "no"
    options = ("-z", "--porcelain=v2", "--no-renames", "-uall", f"--ignored={ignored_mode}")
    pathspecs = only_paths if len(only_paths) <= _MAX_PATHSPECS else ()
    output = store.git.run_command("status", *options, "--", *pathspecs, GIT_OPTIONAL_LOCKS="0")
    root, changes = store.vault.root, []
    for line in split_fields(output):
        if line[0] == "u":
            status_command = store.format_command("git status")
            raise ConflictError(f"git has unresolved conflicts; see {status_command}")
        if line[0] == "1":
            *columns, path = line.split(" ", 8)
            # A deleted file cannot be classified, but it was tracked, so it is this store's.
            is_deleted = not os.path.lexists(f"{root}/{path}")
            if all(mode in FILE_MODES for mode in columns[3:6]):
                changes.append((path, is_deleted))
        elif line[0] in "?!" and line[-1] != "/" and not os.path.islink(f"{root}/{line[2:]}"):
            changes.append((line[2:], False))
    requested_keys = set(map(names.normalize_name, only_paths))
    return sorted(
        {
            path
            for path, is_deleted in changes
            if not only_paths or names.normalize_name(path) in requested_keys
            if is_deleted or store.classify_path(path) == store.name
        }
    )


def commit_changes(
    store: Store, message: str, only_paths: Sequence[str] = (), allowed_paths: Sequence[str] = ()
) -> list[BlockedFile]:
    """Commit `list_changed_paths(store, only_paths)`, and return the files blocked by a secret.

    Files in `allowed_paths` are not scanned. Other files that the user has staged stay staged.
    """
    git = store.git
    if not (changed_paths := list_changed_paths(store, only_paths)):
        return []
    git.require_branch()
    head, paths, blocked_files = git.resolve_commit(), [], []
    if store.name == PAGES and store.vault.get_managed_path("log.md") in changed_paths:
        leak_scan.mask_log_paths(store, head)
    for path in changed_paths:
        full_path = f"{store.vault.root}/{path}"
        if os.path.isfile(full_path) and os.path.getsize(full_path) > files.MAX_FILE_BYTES:
            issue_notice(f"{path} is over {files.MAX_FILE_BYTES >> 20} MB, so it stays out of git")
            continue
        data = b"" if os.path.isdir(full_path) else files.read_bytes(full_path) or b""
        secrets = [] if path in allowed_paths else leak_scan.find_new_secrets(git, path, data, head)
        blocked_files += secrets
        paths += [] if secrets else [path]
    if not paths:
        return blocked_files
    update_index = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    git.run_command(*update_index, stdin=join_paths(paths))
    with git.create_temporary_index(head) as (_, index_path):
        git.run_command(*update_index, stdin=join_paths(paths), GIT_INDEX_FILE=index_path)
        tree = git.write_tree(index_path)
    if not head or tree != git.run_query("rev-parse", f"{head}^{{tree}}"):
        git.commit_tree(tree, [head] if head else [], _format_subject(store, message, paths))
    return blocked_files


def _format_subject(store: Store, message: str, paths: list[str]) -> str:
    """Return `message` followed by the only path or the number of paths, not counting log.md."""
    paths = [path for path in paths if path != store.vault.get_managed_path("log.md")] or paths
    first_path = " ".join(mask_credentials(paths[0]).split())
    return f"{message}: {first_path if len(paths) == 1 else f'{len(paths)} files'}"


def warn_about_blocked_files(blocked_files: list[BlockedFile]) -> None:
    for file in blocked_files:
        issue_notice(
            f"{file.path}:{file.line} looks like a credential, so the file was not committed"
        )


@contextmanager
def commit_operation(vault: Vault, action: str, paths: list[str]) -> Iterator[None]:
    """Commit the block's changes to `paths` with the message `action`. A git error is a notice.

    The user's uncommitted edits of `paths` are committed separately first, unless `action`
    deletes the files.
    """
    is_deletion = action in ("delete", "purge")
    error = "" if is_deletion else _try_commit(vault, EXTERNAL_EDITS_MESSAGE, paths)[0]
    yield
    blocked_files: list[BlockedFile] = []
    if not error:
        error, blocked_files = _try_commit(vault, action, paths)
    warn_about_blocked_files(blocked_files)
    if error:
        issue_notice(f"written, but not committed; `awiki push` will commit it. {error}")


def _try_commit(vault: Vault, message: str, paths: list[str]) -> tuple[str, list[BlockedFile]]:
    """Commit `paths`, and return the error message, or "", and the blocked files."""
    try:
        return "", commit_changes(Store(vault), message, paths)
    except (AwikiError, OSError) as error:
        return str(error), []
