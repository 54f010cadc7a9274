"""Describes the repository of a directory by reading git's files, without running git."""

import os
import zlib

from awiki.core.record import Record

_MAX_READ_BYTES = 1 << 20
_MAX_LINE_BYTES = 4096
# The prefixes of the empty tree's id, with SHA-1 and with SHA-256.
_EMPTY_TREE_HEADERS = (b"\0tree 4b825dc642cb", b"\0tree 6ef19b41225c")


class Repository(Record):
    """A working tree, `worktree`, of the repository at `root`, whose git directory is `git_dir`.

    `remote` is normalized by `normalize_remote`, or "". `first_reflog_entry` records how the
    repository was created, and does not change when it is moved or its remote is changed.
    """

    worktree: str
    root: str
    git_dir: str
    remote: str
    first_reflog_entry: str

    @property
    def directory_name(self) -> str:
        return os.path.basename(self.root).removesuffix(".git")

    @property
    def root_commit(self) -> str:
        """The id of the first commit, if it was made in this repository, or ""."""
        header, _, message = self.first_reflog_entry.partition("\t")
        return "".join(header.split()[1:2]) if message.startswith("commit (initial)") else ""

    def has_empty_root_commit(self) -> bool:
        """Return whether `root_commit` is a loose object without files."""
        commit = self.root_commit
        data = _read_bytes(os.path.join(self.git_dir, "objects", commit[:2], commit[2:]))
        try:
            header = zlib.decompressobj().decompress(data, 64)
        except zlib.error:
            return False
        return any(prefix in header for prefix in _EMPTY_TREE_HEADERS)


def read_repository(cwd: str) -> Repository | None:
    """Return the repository that contains the absolute path `cwd`, or None."""
    worktree, git_dir = _find_worktree(cwd)
    if not worktree:
        return None
    root = worktree
    if relative_path := _read_first_line(os.path.join(git_dir, "commondir")):
        git_dir = os.path.realpath(os.path.join(git_dir, relative_path))
        root = os.path.dirname(git_dir) if os.path.basename(git_dir).startswith(".") else git_dir
    reflog_entry = _read_first_line(os.path.join(git_dir, "logs", "HEAD"))
    # The reflog still names the origin of a clone whose remote was removed.
    url = _read_remote_url(git_dir) or reflog_entry.partition("\tclone: from ")[2]
    return Repository(worktree, root, git_dir, url and normalize_remote(url, root), reflog_entry)


def normalize_remote(url: str, root: str) -> str:
    """Return `url` as `HOST/PATH`, or as an absolute path if it is local and relative to `root`.

    The scheme, credentials, port, query and `.git` suffix are removed.
    """
    scheme, separator, address = url.partition("://")
    if separator and scheme != "file":
        authority, _, path = address.partition("?")[0].partition("/")
        host = authority.rpartition("@")[2].partition(":")[0]
    elif not separator and ":" in url.partition("/")[0] and not os.path.isabs(url):
        authority, _, path = url.partition(":")
        host = authority.rpartition("@")[2]
    else:
        path = os.path.realpath(os.path.join(root, os.path.expanduser(address or url)))
        return os.path.dirname(path) if os.path.basename(path) == ".git" else path
    # Some services use another host name for SSH, and Azure DevOps and Bitbucket another path.
    host = host.lower().removeprefix("www.").removeprefix("ssh.").removeprefix("altssh.")
    path = path.strip("/").removesuffix(".git").replace("/_git/", "/")
    return f"{host}/{path.removeprefix('v3/').removeprefix('scm/').strip('/')}"


def get_current_branch(cwd: str) -> str:
    """Return the branch that is checked out in `cwd`, or ""."""
    git_dir = _find_worktree(os.path.normpath(cwd))[1] if os.path.isabs(cwd) else ""
    head = git_dir and _read_first_line(os.path.join(git_dir, "HEAD"))
    branch = head.partition("ref: refs/heads/")[2]
    # A repository that stores its refs in a reftable has this placeholder in HEAD.
    return "" if branch == ".invalid" else branch


def list_ancestors(directory: str) -> list[str]:
    """Return `directory` and all its ancestors, nearest first."""
    ancestors = [directory]
    while (parent := os.path.dirname(ancestors[-1])) != ancestors[-1]:
        ancestors.append(parent)
    return ancestors


def _find_worktree(cwd: str) -> tuple[str, str]:
    """Return the root and the git directory of the worktree that contains `cwd`, or two ""."""
    for directory in list_ancestors(cwd):
        git_dir = os.path.join(directory, ".git")
        if not os.path.isdir(git_dir):
            if not (linked_path := _read_first_line(git_dir).partition("gitdir: ")[2]):
                continue
            git_dir = os.path.join(directory, linked_path)
        # A dotfiles repository in the home directory is not the project of its subdirectories.
        home = os.path.expanduser("~")
        if directory != cwd and directory in (home, os.path.realpath(home)):
            break
        return directory, git_dir
    return "", ""


def _read_remote_url(git_dir: str) -> str:
    """Return the URL of the remote `origin`, else of the first remote, else ""."""
    config = os.fsdecode(_read_bytes(os.path.join(git_dir, "config")).removeprefix(b"\xef\xbb\xbf"))
    urls: dict[str, str] = {}
    remote_name = ""
    for line in map(str.strip, config.splitlines()):
        assignment = line
        if line.startswith("["):
            header, _, assignment = line[1:].partition("]")
            section, _, subsection = header.partition('"')
            remote_name = subsection.rstrip('" ') if section.strip().lower() == "remote" else ""
        key, _, value = map(str.strip, assignment.partition("="))
        if remote_name and key.lower() == "url":
            if value.startswith('"'):
                url = value[1:].partition('"')[0]
            else:
                url = value.partition("#")[0].partition(";")[0].strip()
            urls.setdefault(remote_name, url.replace("\\\\", "\\"))
    return urls.get("origin") or next(iter(urls.values()), "")


def _read_bytes(path: str, max_bytes: int = _MAX_READ_BYTES) -> bytes:
    """Return up to `max_bytes` of `path`, or b"" if it is not a readable regular file."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(max_bytes)
    except OSError:
        return b""


def _read_first_line(path: str) -> str:
    return os.fsdecode(_read_bytes(path, _MAX_LINE_BYTES).partition(b"\n")[0].strip())
