"""Erasing files and lines from the commits that no remote has."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from awiki.core import files
from awiki.git.repository import ABSENT_MODE, DiffEntry, Repository, join_paths, split_fields
from awiki.markdown import names

_TEMPORARY_REF_PREFIX = "refs/awiki-purge/"
_REFLOG_IDS = re.compile(rb"(?m)^(\w+) (\w+)")
_PURGED_PLACEHOLDER = b"(purged)"
# A signature would be invalid for the rewritten commit.
_REPLACED_HEADERS = re.compile(rb"(?m)^(?:tree|parent|gpgsig\S*|mergetag) .*\n(?: .*\n)*")


class UnpushedHistory:
    """The commits of `git` that no remote-tracking branch contains.

    That includes those that only a reflog, or nothing, refers to, such as a dropped stash: they
    may contain a purged file, and the user may want to recover their other files.
    Raises ConflictError if HEAD is detached or a merge is in progress.
    """

    def __init__(self, git: Repository) -> None:
        git.require_branch()
        self._git = git
        objects = git.run_command("cat-file", "--batch-all-objects", "--batch-check")
        all_commits = b"\n".join(re.findall(rb"(?m)^(\w+) commit ", objects))
        options = ("--date-order", "--parents", "--ignore-missing", "--stdin", "--not", "--remotes")
        lines = git.run_command("rev-list", *options, stdin=all_commits).decode().splitlines()
        # Each commit precedes its parents.
        self._parents = {commit: parents for commit, *parents in map(str.split, lines)}
        self._new_commits: dict[str, str] = {}
        commits = "".join(f"{commit}\n" for commit in self._parents).encode()
        diff = git.diff_trees("--stdin", "--root", "-m", "--no-commit-id", stdin=commits)
        self._versions = list(
            {(new.path, new.blob): new for new in diff if new.mode != ABSENT_MODE}.values()
        )

    def iter_missing_notes(self) -> Iterator[tuple[str, bytes]]:
        """Yield the path and content of the last version of each note that no longer exists."""
        last_versions = {version.path: version for version in reversed(self._versions)}
        for version, content in self._read_versions(
            version
            for path, version in last_versions.items()
            if names.is_note(path) and not os.path.lexists(f"{self._git.root}/{path}")
        ):
            yield version.path, content

    def _read_versions(self, versions: Iterable[DiffEntry]) -> Iterator[tuple[DiffEntry, bytes]]:
        versions = list(versions)
        blobs = self._git.read_blobs([version.blob for version in versions])
        return zip(versions, blobs, strict=True)

    def has_retained_copy(self, paths: Collection[str]) -> bool:
        """Return whether one of `paths` is in a stash, or reachable from a ref but a branch."""
        git = self._git
        stashes = git.run_query("rev-list", "--walk-reflogs", "--glob=refs/stas[h]").split()
        revisions = (*stashes, "--exclude=refs/heads/*", "--glob=refs/*", "--full-history")
        return bool(git.run_query("rev-list", "--max-count=1", *revisions, "--", *paths))

    def list_worktree_copies(self, paths: Collection[str]) -> list[str]:
        """Return the absolute paths of `paths` in the repository's other working trees."""
        fields = split_fields(self._git.run_command("worktree", "list", "--porcelain", "-z"))
        roots = {field.partition(" ")[2] for field in fields if field.startswith("worktree ")}
        copies = (f"{root}/{path}" for root in roots - {self._git.root} for path in paths)
        return sorted(filter(os.path.isfile, copies))

    def erase_paths(
        self, paths: Collection[str], filters: Mapping[str, Callable[[bytes], bytes]]
    ) -> bool:
        """Remove `paths` from the commits and their messages. Return whether one changed.

        Each version of a file in `filters` is replaced by the result of its function. Authors,
        dates and other files are preserved, and a commit that becomes empty is dropped.
        """
        git = self._git
        # None removes the file.
        replacements: dict[tuple[str, str], str | None] = {
            (version.path, version.blob): None
            for version in self._versions
            if version.path in paths
        }
        for version, content in self._read_versions(
            version for version in self._versions if version.path in filters
        ):
            if (filtered_content := filters[version.path](content)) != content:
                new_blob = self._write_object("blob", filtered_content)
                replacements[version.path, version.blob] = new_blob
        if not replacements:
            return False
        edited_paths = sorted({path for path, _ in replacements})
        new_commits = self._new_commits
        for commit, old_parents in reversed(self._parents.items()):
            parents = list(dict.fromkeys(new_commits.get(parent, parent) for parent in old_parents))
            tree = self._rewrite_tree(commit, edited_paths, replacements)
            if tree or parents != old_parents:
                tree = tree or self._get_tree(commit)
                is_empty = len(parents) == 1 and tree == self._get_tree(parents[0])
                new_commits[commit] = (
                    parents[0] if is_empty else self._copy_commit(commit, tree, parents, paths)
                )
        ref_format = "--format=%(objectname) %(refname)"
        for line in git.run_query("for-each-ref", ref_format, "refs/heads").splitlines():
            commit, ref = line.split(" ", 1)
            if commit in new_commits:
                git.run_command("update-ref", "-m", "awiki", ref, new_commits[commit], commit)
        # Git's index would keep the old blobs reachable.
        git.run_command("reset", "--quiet", "--", *edited_paths)
        return True

    def _get_tree(self, commit: str) -> str:
        return self._git.run_query("rev-parse", f"{commit}^{{tree}}")

    def _write_object(self, object_type: str, content: bytes) -> str:
        command = ("hash-object", "-w", "--stdin", "-t", object_type)
        return self._git.run_command(*command, stdin=content).decode().strip()

    def _rewrite_tree(
        self, commit: str, paths: list[str], replacements: dict[tuple[str, str], str | None]
    ) -> str:
        """Return the tree of `commit` with `replacements` applied, or "" if none applies."""
        git, records = self._git, []
        for record in split_fields(git.run_command("ls-tree", "-r", "-z", commit, "--", *paths)):
            metadata, _, path = record.partition("\t")
            mode, _, blob = metadata.split()
            if (new_blob := replacements.get((path, blob), blob)) != blob:
                records.append(f"{mode} {new_blob}\t{path}" if new_blob else f"0 {blob}\t{path}")
        if not records:
            return ""
        with git.create_temporary_index(commit) as (_, index_path):
            command = ("update-index", "-z", "--index-info")
            git.run_command(*command, stdin=join_paths(records), GIT_INDEX_FILE=index_path)
            return git.write_tree(index_path)

    def _copy_commit(
        self, commit: str, tree: str, parents: list[str], masked_paths: Collection[str]
    ) -> str:
        """Return a copy of `commit` with `tree` and `parents`, whose message has paths masked."""
        headers, _, message = self._git.run_command("cat-file", "commit", commit).partition(b"\n\n")
        for path in sorted(masked_paths, key=len, reverse=True):
            message = message.replace(os.fsencode(path), _PURGED_PLACEHOLDER)
        references = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in parents)
        headers = references.encode() + _REPLACED_HEADERS.sub(b"", headers + b"\n")
        return self._write_object("commit", headers + b"\n" + message)

    def prune_objects(self) -> None:
        """Delete the commits that `erase_paths` replaced, and their files, but no other commit."""
        git = self._git
        self._rewrite_reflogs()
        parents = {parent for parents in self._parents.values() for parent in parents}
        tips = {self._new_commits.get(commit, commit) for commit in self._parents.keys() - parents}
        # The refs keep `gc` from deleting the commits that no branch or reflog refers to.
        refs = [f"{_TEMPORARY_REF_PREFIX}{commit} {commit}\n" for commit in tips]
        git.run_command("update-ref", "--stdin", stdin="update ".join(["", *refs]).encode())
        try:
            git.run_command("gc", "--quiet", "--prune=now")
        finally:
            git.run_command("update-ref", "--stdin", stdin="delete ".join(["", *refs]).encode())

    def _rewrite_reflogs(self) -> None:
        """Point each reflog entry, except a stash, to the replacement of its commit."""
        git = self._git
        git_directory = os.path.join(git.root, git.run_query("rev-parse", "--git-common-dir"))
        if os.path.isdir(f"{git_directory}/reftable"):
            # Git cannot edit a reflog in this format. `git fsck --lost-found` lists the commits.
            refs = git.run_query("for-each-ref", "--format=%(refname)", "refs/heads").splitlines()
            git.run_command("reflog", "expire", "--expire-unreachable=now", "HEAD", *refs)
            return
        new_ids = {old.encode(): new.encode() for old, new in self._new_commits.items()}
        for pattern in ("logs/HEAD", "logs/refs/*/**", "worktrees/*/logs/HEAD"):
            paths = glob.glob(f"{glob.escape(git_directory)}/{pattern}", recursive=True)
            for path in filter(os.path.isfile, paths):
                content = _REFLOG_IDS.sub(
                    lambda match: b" ".join(new_ids.get(old, old) for old in match.groups()),
                    files.read_bytes(path) or b"",
                )
                files.replace_file(path, content)
