"""A git repository, accessed through git's plumbing commands."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from awiki.core import files, git_program, process, redaction
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.vault import settings

REGULAR_MODE, EXECUTABLE_MODE, ABSENT_MODE = FILE_MODES = ("100644", "100755", "000000")
_FATAL_STATUS = 128
# These commands wait for a server or for a signing agent.
_BLOCKING_COMMANDS = ("fetch", "push", "commit-tree")
# The file or directory in the git directory that marks each unfinished operation.
_IN_PROGRESS_MARKERS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_FALLBACK_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "awiki"), ("EMAIL", "awiki@localhost"))
}


class DiffEntry(Record):
    """A file that differs between two trees. `mode` and `blob` describe the new version."""

    path: str
    old_mode: str
    mode: str
    blob: str


def mask_credentials(text: str) -> str:
    """Return `text` without secrets and without the user name of a URL, which is often a token."""
    return redaction.redact_secrets(re.sub(r"(?<=://)[^/\s]+@", "", text))[0]


def join_paths(paths: Iterable[str]) -> bytes:
    """Encode `paths` as input for `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_fields(output: bytes) -> list[str]:
    """Decode the NUL-terminated fields in the `output` of a command run with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def build_revision_range(commit: str, excluding: str) -> list[str]:
    """Return the `rev-list` arguments for `commit` without the history of `excluding`, if set."""
    return [commit, f"^{excluding}", "--"] if excluding else [commit, "--"]


class Repository:
    """The repository in `git_dir` with the working tree `root`. Git never searches above `root`."""

    def __init__(self, root: str, git_dir: str = "") -> None:
        self.root = root
        self.git_dir = git_dir or os.path.join(root, ".git")
        self.variables = {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": root}

    @property
    def exists(self) -> bool:
        return os.path.exists(self.git_dir)

    def run_command(
        self,
        *arguments: str,
        stdin: bytes = b"",
        allowed_statuses: Iterable[int] = (0,),
        **variables: str,
    ) -> bytes:
        """Run git with the extra environment `variables`, and return its stdout.

        Raises AwikiError with git's stderr unless the exit status is in `allowed_statuses`.
        """
        variables = {**self.variables, "GIT_LITERAL_PATHSPECS": "1", **variables}
        if not os.isatty(0):
            variables["GIT_TERMINAL_PROMPT"] = "0"
        is_blocking = arguments[0] in _BLOCKING_COMMANDS
        timeout = settings.get_machine_setting("git.timeout") if is_blocking else None
        try:
            result = git_program.run_captured(self.root, arguments, variables, stdin, None, timeout)
        except process.ProgramTimeoutError:
            raise AwikiError(
                f"git {arguments[0]} did not finish within {timeout} s; see git.timeout"
            ) from None
        if result.returncode not in allowed_statuses:
            lines = os.fsdecode(result.stderr).splitlines()
            errors = [line.strip() for line in lines if line and not line.startswith("hint:")]
            detail = mask_credentials(" ".join(errors[:3])) or result.returncode
            raise AwikiError(f"git {arguments[0]} failed: {detail}")
        return result.stdout

    def run_query(self, *arguments: str) -> str:
        """Return the stdout of a command whose exit status 1 means "not found", as text."""
        return os.fsdecode(self.run_command(*arguments, allowed_statuses=(0, 1))).rstrip("\n")

    def resolve_commit(self, revision: str = "HEAD") -> str:
        """Return the commit ID of `revision`, or "" if it does not exist."""
        return self.run_query("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def count_commits(self, commit: str, *, excluding: str) -> int:
        """Count the commits reachable from `commit` but not from `excluding`. Either may be ""."""
        if not commit:
            return 0
        return int(self.run_query("rev-list", "--count", *build_revision_range(commit, excluding)))

    def get_git_path(self, name: str) -> str:
        """Return the path of the file `name` in the git directory."""
        return os.path.join(self.root, self.run_query("rev-parse", "--git-path", name))

    def require_branch(self) -> str:
        """Return the current branch.

        Raises ConflictError if HEAD is detached, or a merge, rebase or similar is in progress.
        """
        git_dir = self.git_dir
        if os.path.isfile(git_dir):
            git_dir = self.run_query("rev-parse", "--absolute-git-dir")
        for marker, action in _IN_PROGRESS_MARKERS.items():
            if os.path.exists(os.path.join(git_dir, marker)):
                raise ConflictError(f"a {action} is in progress in {self.root}; finish or abort it")
        if not (ref := self.run_query("symbolic-ref", "--quiet", "HEAD")):
            raise ConflictError(f"HEAD is detached in {self.root}; run `awiki git switch BRANCH`")
        return ref.removeprefix("refs/heads/")

    def create_empty_tree(self) -> str:
        return self.run_query("mktree")

    @contextmanager
    def create_temporary_index(self, tree: str) -> Iterator[tuple[str, str]]:
        """Yield a temporary directory, and an index file in it that holds `tree`, or is empty."""
        with tempfile.TemporaryDirectory(prefix="awiki-") as directory:
            index_path = os.path.join(directory, "index")
            self.run_command("read-tree", tree or "--empty", GIT_INDEX_FILE=index_path)
            yield directory, index_path

    def write_blob(self, path: str, data: bytes) -> str:
        """Store `data` with the filters that apply to `path`, and return the blob ID."""
        output = self.run_command("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
        return output.decode().strip()

    def write_tree(self, index_path: str) -> str:
        """Store the index file `index_path` as a tree, and return the tree ID."""
        return self.run_command("write-tree", GIT_INDEX_FILE=index_path).decode().strip()

    def commit_tree(self, tree: str, parents: list[str], message: str) -> None:
        """Commit `tree` on the current branch, which must still point to `parents[0]`."""
        identity = self.run_command(
            "var", "GIT_COMMITTER_IDENT", allowed_statuses=(0, _FATAL_STATUS)
        )
        # Unlike `git commit`, `git commit-tree` does not read this setting.
        is_signed = self.run_query("config", "--type=bool", "commit.gpgsign") == "true"
        output = self.run_command(
            "commit-tree",
            *(["--gpg-sign"] if is_signed else []),
            tree,
            *(argument for parent in parents for argument in ("-p", parent)),
            stdin=message.encode(errors="replace") + b"\n",
            allowed_statuses=(0,),
            **({} if identity else _FALLBACK_IDENTITY),
        )
        self.update_head(output.decode().strip(), parents[0] if parents else "")

    def update_head(self, commit: str, expected: str) -> None:
        """Point the current branch to `commit`, provided that it now points to `expected`."""
        self.run_command("update-ref", "-m", "awiki", "HEAD", commit, expected)

    def diff_trees(self, *arguments: str, stdin: bytes = b"") -> list[DiffEntry]:
        """Return the entries that `git diff-tree ARGUMENTS` lists, without rename detection."""
        output = self.run_command("diff-tree", "-r", "-z", "--no-renames", *arguments, stdin=stdin)
        fields = split_fields(output)
        entries = []
        for metadata, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, _, blob, *_ = metadata.removeprefix(":").split()
            entries.append(DiffEntry(path, old_mode, mode, blob))
        return entries

    def read_files(self, tree: str, paths: list[str]) -> dict[str, bytes | None]:
        """Return the contents of `paths` in `tree`, after line-ending and other filters."""
        if not paths:
            return {}
        with self.create_temporary_index(tree) as (directory, index_path):
            prefix = f"{directory}/files/"
            command = ("checkout-index", f"--prefix={prefix}", "-z", "--stdin")
            self.run_command(*command, stdin=join_paths(paths), GIT_INDEX_FILE=index_path)
            return {path: files.read_bytes(prefix + path) for path in paths}

    def read_blobs(self, blob_ids: list[str]) -> Iterator[bytes]:
        """Yield the content of each of `blob_ids`, holding only one in memory at a time."""
        with tempfile.TemporaryFile() as spool:
            stdin = "".join(f"{blob_id}\n" for blob_id in blob_ids).encode()
            command = ("cat-file", "--batch")
            git_program.run_captured(self.root, command, self.variables, stdin, output_file=spool)
            spool.seek(0)
            for blob_id in blob_ids:
                size = spool.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise AwikiError(f"git cannot read the object {blob_id}; run `awiki git fsck`")
                yield spool.read(int(size) + 1)[:-1]

    def read_committed_file(self, commit: str, path: str) -> bytes:
        """Return the content of `path` in `commit`; empty if either does not exist."""
        if not commit:
            return b""
        object_name = f"{commit}:{path}"
        return self.run_command(
            "cat-file", "blob", object_name, allowed_statuses=(0, _FATAL_STATUS)
        )
