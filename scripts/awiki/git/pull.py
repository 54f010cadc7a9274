"""The pull operation.

Git computes the merge without touching the working tree. The result is written in a transaction
like any other operation's, so a merge is never left half applied.
"""

import os
import shutil

from awiki.core import files
from awiki.core.errors import AwikiError, UsageError, issue_notice
from awiki.core.record import Record
from awiki.git import command, commits, merge, remotes, stores, withdrawals
from awiki.git.config import commit_writes
from awiki.git.merge import Conflict
from awiki.git.repository import (
    ABSENT_MODE,
    EXECUTABLE_MODE,
    FILE_MODES,
    REGULAR_MODE,
    DiffEntry,
    split_fields,
)
from awiki.git.stores import Store
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.pages import index_page
from awiki.vault import config_editor, registry
from awiki.vault.access_policy import DIRECTORY_MARKER
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_GIT_USAGE_STATUS = 129
_BASE_STAGE, _OUR_STAGE, _THEIR_STAGE = _STAGES = ("1", "2", "3")
_EXECUTABLE_PERMISSIONS = 0o755


class PullResult(Record):
    """`changed` lists the files that were written or deleted. `id` is the change ID for undo."""

    store: str
    remote: str = ""
    changed: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    id: str = ""
    problem: str = ""


def pull_stores(vault: Vault, url: str = "", store: str = "") -> list[PullResult]:
    """Merge the remote's commits into `store`, or into every store that has a remote.

    `url` becomes the remote of `store`, which then defaults to the pages.
    """
    if not (store_names := remotes.select_stores(vault, store, url)):
        raise remotes.create_no_remote_error(Store(vault), "pull")
    return remotes.map_stores(
        vault, store_names, lambda target: _pull_store(target, url), PullResult
    )


def clone_vault(url: str, path: str) -> list[PullResult]:
    """Create a vault from `url` in the missing or empty directory `path`.

    It becomes the default vault if none is configured.
    """
    if not path:
        raise UsageError("the new vault needs a path: awiki pull URL --vault ~/wiki")
    url, is_new = remotes.normalize_url(url), not os.path.exists(path)
    os.makedirs(path, exist_ok=True)
    results = pull_stores(Vault(path, commit_hook=commit_writes), url)
    if os.listdir(path):
        vault = Vault(path, commit_hook=commit_writes)
        # Git does not track empty directories.
        for topic in [] if vault.is_adopted else vault.get_setting("topics"):
            os.makedirs(vault.resolve_path(topic), exist_ok=True)
        if not registry.list_configured_vaults():
            config_editor.set_default_vault(path)
    elif is_new:
        os.rmdir(path)
    return results


def _pull_store(store: Store, url: str) -> PullResult:
    url, is_new = url and remotes.normalize_url(url), not store.git.exists
    if url:
        store.create_repository()
    elif not store.is_initialized:
        raise remotes.create_no_remote_error(store, "pull")
    try:
        remote = remotes.fetch_remote(store, url)
        if is_new and not remote.commit:
            raise AwikiError(f"{remote.url} holds no {store.name} yet; push them first")
    except AwikiError:
        if is_new:
            shutil.rmtree(store.git.git_dir)
        raise
    if not store.is_initialized:
        command.initialize_store(store)
    result = retry_on_conflict(lambda: _merge_remote(Store(store.vault, store.name), remote))
    if remote.commit:
        remotes.set_upstream(store, remote)
    if store.name == stores.PAGES:
        still_private = Vault(store.vault.root).get_setting("private_folders")
        for directory in set(store.vault.get_setting("private_folders")) - set(still_private):
            issue_notice(
                f"the remote's wiki.yaml no longer lists {directory} in private_folders; "
                f"it stays private here while it contains {DIRECTORY_MARKER}"
            )
    return result


def _merge_remote(store: Store, remote: remotes.Remote) -> PullResult:
    """Fast-forward to `remote.commit` or merge it, and update the working tree to match."""
    git, theirs = store.git, remote.commit
    with Transaction(store.vault, "pull", background=True) as transaction:
        if not git.count_commits(theirs, excluding=git.resolve_commit()):
            return PullResult(store.name, remote.url)
        git.require_branch()
        # Git can apply an edit to a page that the remote renamed only if the edit is committed.
        blocked_files = commits.commit_changes(store, commits.EXTERNAL_EDITS_MESSAGE)
        commits.warn_about_blocked_files(blocked_files)
        head = git.resolve_commit()
        is_merge = bool(git.count_commits(head, excluding=theirs))
        new_tree, conflicts = _merge_commits(store, head, theirs) if is_merge else (theirs, [])
        old_tree = head or git.create_empty_tree()
        diff = git.diff_trees(old_tree, new_tree)
        conflicts += _update_working_tree(store, transaction, old_tree, new_tree, diff)
        for path in filter(names.is_note, withdrawals.list_withdrawn_paths(store, head, theirs)):
            if (data := transaction.read_bytes(path)) is not None:
                transaction.write_file(path, withdrawals.add_private_flag(data))
        changed_paths = tuple(sorted(transaction.changed_paths))
        transaction.apply_writes()
        _stage_entries(store, diff)
        if is_merge:
            git.commit_tree(new_tree, [head, theirs], "pull: merge what another machine pushed")
        else:
            git.update_head(theirs, head)
    if is_merge:
        refresh_index_page(Store(store.vault, store.name))
    return PullResult(store.name, remote.url, changed_paths, tuple(conflicts), transaction.id)


def refresh_index_page(store: Store) -> None:
    """Regenerate the index.md of `store`, if it has one.

    A merged index.md is just two concatenated lists, and a stale one may list a private note.
    """
    vault = store.vault
    if store.name == stores.PAGES and os.path.exists(
        vault.resolve_path(index_page.get_index_page_path(vault))
    ):
        with Transaction(vault, "index", background=True) as transaction:
            index_page.refresh_index_page(transaction)


def _merge_commits(store: Store, head: str, theirs: str) -> tuple[str, list[Conflict]]:
    """Return the ID of the tree that merges the commits `head` and `theirs`, and its conflicts."""
    git = store.git
    options = ("--write-tree", "-z", "--no-messages", "--allow-unrelated-histories")
    # With directory rename detection, git would move a new page to where its siblings were moved.
    command = ("-c", "merge.directoryRenames=false", "merge-tree", *options, head, theirs)
    if not (output := git.run_command(*command, allowed_statuses=(0, 1, _GIT_USAGE_STATUS))):
        raise AwikiError("merging two machines' work needs git 2.38 or newer; upgrade it")
    tree, *unmerged_lines = split_fields(output)
    blobs_by_path: dict[str, dict[str, str]] = {}
    for metadata, path in (line.split("\t", 1) for line in unmerged_lines if line):
        _, blob, stage = metadata.split()
        blobs_by_path.setdefault(path, {})[stage] = blob
    conflicts, entries = [], []
    for path, blobs in blobs_by_path.items():
        if blobs.keys() == {_BASE_STAGE}:
            continue
        if not blobs.keys() >= {_OUR_STAGE, _THEIR_STAGE}:
            conflicts.append(Conflict(path, merge.KEPT))
            continue
        versions = {
            stage: git.run_command("cat-file", "--filters", f"--path={path}", blob)
            for stage, blob in blobs.items()
        }
        merged_files, conflict = merge.merge_versions(store, path, *map(versions.get, _STAGES))
        conflicts += [conflict] if conflict else []
        mode = EXECUTABLE_MODE if os.access(f"{git.root}/{path}", os.X_OK) else REGULAR_MODE
        for merged_path, data in merged_files.items():
            blob = git.write_blob(merged_path, data or b"")
            entries.append(DiffEntry(merged_path, ABSENT_MODE, mode, blob))
    with git.create_temporary_index(tree) as (_, index_path):
        _stage_entries(store, entries, GIT_INDEX_FILE=index_path)
        return git.write_tree(index_path), conflicts


def _stage_entries(store: Store, entries: list[DiffEntry], **variables: str) -> None:
    """Put the new mode and blob of each of `entries` in git's index."""
    stdin = os.fsencode("".join(f"{entry.mode} {entry.blob}\t{entry.path}\0" for entry in entries))
    store.git.run_command(
        "update-index", "-z", "--index-info", stdin=stdin, allowed_statuses=(0,), **variables
    )


def _update_working_tree(
    store: Store, transaction: Transaction, old_tree: str, new_tree: str, diff: list[DiffEntry]
) -> list[Conflict]:
    """Apply `diff`, from `old_tree` to `new_tree`, merging it with any uncommitted edits."""
    entries = []
    for entry in diff:
        if entry.old_mode in FILE_MODES and entry.mode in FILE_MODES:
            entries.append(entry)
        else:
            issue_notice(f"{entry.path} is a symlink or a submodule in git, so it was not written")
    old_paths = [entry.path for entry in entries if entry.old_mode != ABSENT_MODE]
    new_paths = [entry.path for entry in entries if entry.mode != ABSENT_MODE]
    old_files = store.git.read_files(old_tree, old_paths)
    new_files = store.git.read_files(new_tree, new_paths)
    deleted = {
        names.normalize_name(entry.path): entry.path
        for entry in entries
        if entry.mode == ABSENT_MODE
    }
    for entry in entries:
        # On macOS, paths that differ only in case are one file, which must be moved, not deleted.
        old_path = (
            deleted.get(names.normalize_name(entry.path), "")
            if entry.old_mode == ABSENT_MODE
            else ""
        )
        if old_path and transaction.read_bytes(old_path) is not None:
            transaction.move_file(old_path, entry.path)
            old_files[entry.path] = old_files.pop(old_path)
    # Git knows nothing of an uncommitted `private: true`, so it must follow the remote's rename.
    for old_path, path in withdrawals.list_renames(store, old_tree, new_tree).items():
        text = (transaction.read_bytes(old_path) or b"").decode(errors="replace")
        if Note(old_path, text).is_private and transaction.read_bytes(path) is None:
            transaction.move_file(old_path, path)
            old_files[path] = old_files.pop(old_path, None)
    conflicts = []
    for entry in entries:
        current = transaction.read_bytes(entry.path)
        versions = old_files.get(entry.path), current, new_files.get(entry.path)
        merged_files, conflict = merge.merge_versions(store, entry.path, *versions)
        conflicts += [conflict] if conflict else []
        permissions = _EXECUTABLE_PERMISSIONS if entry.mode == EXECUTABLE_MODE else None
        for path, data in merged_files.items():
            if data is None:
                transaction.delete_file(path)
            else:
                transaction.write_file(
                    path, data, files.PRIVATE_FILE_MODE if store.is_nested else permissions
                )
    return conflicts
