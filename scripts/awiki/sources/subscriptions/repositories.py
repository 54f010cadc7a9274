"""Validating a reference's address, and reading its documents from a cached bare clone."""

import io
import os
import posixpath
import re
import shutil

from awiki.core import app_directories, files, git_program, redaction
from awiki.core.errors import AwikiError, NotFoundError, UsageError, issue_notice
from awiki.markdown import names
from awiki.sources import extraction, formats, origins

ALLOWED_SCHEMES = ("https", "http", "ssh", "git", "file")
_HOST_PATTERN = r"(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[\da-fA-F:]+\])"
_GIT_REMOTE = re.compile(
    rf"(?:ssh|git)://{_HOST_PATTERN}(?::\d+)?/.+|{_HOST_PATTERN}:(?![:-]|//).+|file:///.+"
)
_CREDENTIAL = re.compile(
    r"(?i)^https?://[^/?#]*@|://[^/@]*:[^/@]*@|^[^/@:]*:[^/@]*@"
    r"|[?&;](?:[\w-]*(?:token|secret|password|signature|credential|api.?key)|sig|key|auth)="
)


def validate_address(address: str) -> str:
    """Return `address`, a URL or repository path, in its stored form, or raise AwikiError.

    The address is stored and passed to git, so credentials and option-like values are rejected.
    Error messages never include an address that may contain a secret.
    """
    address = address.strip()
    if _CREDENTIAL.search(address) or redaction.find_secrets(address):
        raise UsageError(
            "the address contains credentials, which would be stored; remove them, "
            "and authenticate git with a credential helper or an SSH key"
        )
    if origins.is_http_url(address):
        return origins.normalize_url(address)
    if address.isprintable() and _GIT_REMOTE.fullmatch(address):
        return address
    if address[:1] in ("", "-") or ":" in address.partition("/")[0] or not address.isprintable():
        raise UsageError(
            f"pass a repository path, or a URL with one of the schemes {', '.join(ALLOWED_SCHEMES)}"
        )
    path = os.path.realpath(app_directories.expand_path(address))
    if not os.path.isdir(path):
        raise NotFoundError(f"there is no repository at {path}; a URL must start with https://")
    return path


def normalize_subpath(subpath: str) -> str:
    """Return `subpath`, a directory in a repository, normalized. The root is ""."""
    normalized = posixpath.normpath(subpath.strip("/"))
    if normalized.split("/")[0] == ".." or not normalized.isprintable():
        raise UsageError(f"--subpath must be a directory inside the repository, not {subpath!r}")
    return "" if normalized == "." else normalized


def derive_reference_id(address: str) -> str:
    """Return the default id for `address`: the slug of its last path segment."""
    path = re.sub(r"(?:/index)?\.(?:git|html?|md|pdf|txt)$", "", address.split("?")[0].rstrip("/"))
    return names.make_slug(path.rstrip("/").rpartition("/")[2])


_MAX_DOCUMENTS = 5000
_MAX_DOCUMENT_BYTES = 4 << 20
_MAX_TOTAL_BYTES = 128 << 20
_FETCH_TIMEOUT_SECONDS = 600
_PROBE_TIMEOUT_SECONDS = 30
_MIRRORED_REF = "refs/mirrored"
_DOCUMENT_EXTENSIONS = ("md", "markdown", "mdx", "rst", "adoc", "org", "txt", "readme")
_EXCLUDED_PREFIXES = (".", "node_modules", "requirements.txt", "CMakeLists.txt", "robots.txt")
_CORRUPTION_MESSAGES = (".lock", "corrupt", "bad object", "is empty")


class _CorruptCloneError(AwikiError):
    """The cached clone is unusable, for example because a killed git process left a lock file."""


def is_repository(url: str) -> bool:
    """Return whether git finds a repository at `url`."""
    try:
        _run_git("/", "ls-remote", "--exit-code", "--", url, "HEAD", timeout=_PROBE_TIMEOUT_SECONDS)
    except AwikiError:
        return False
    return True


def update_clone(clone_path: str, address: str) -> str:
    """Fetch the default branch of `address` into `clone_path`, and return its commit hash.

    A corrupt clone is deleted and fetched again.
    """
    try:
        return _fetch_head(clone_path, address)
    except _CorruptCloneError:
        delete_clone(clone_path)
        return _fetch_head(clone_path, address)


def delete_clone(clone_path: str) -> None:
    shutil.rmtree(clone_path, ignore_errors=True)


def _fetch_head(clone_path: str, address: str) -> str:
    _run_git(files.create_private_directory(clone_path), "init", "--quiet", "--bare", "--template=")
    command = ("--git-dir=.", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    operands = ("--", address, f"+HEAD:{_MIRRORED_REF}")
    try:
        _run_git(clone_path, *command, "--depth=1", *operands)
    except AwikiError as error:
        # Git's dumb HTTP protocol, used with static file servers, has no shallow fetch.
        if "dumb http" not in str(error):
            raise
        _run_git(clone_path, *command, *operands)
    return _run_git(clone_path, "--git-dir=.", "rev-parse", _MIRRORED_REF).decode().strip()


def read_documents(clone_path: str, subpath: str) -> dict[str, bytes]:
    """Return the content of the documents under `subpath`, keyed by path in the repository.

    The clone is bare and files are read as git objects, so no symlink is followed, and no filter,
    hook or submodule of the repository runs.
    """
    tree = _run_git(
        clone_path, "--git-dir=.", "ls-tree", "-rlz", _MIRRORED_REF, "--", subpath or "."
    )
    blob_ids, total_bytes = {}, 0
    for row in filter(None, tree.decode(errors="backslashreplace").split("\0")):
        attributes, _, path = row.partition("\t")
        mode, _, blob_id, size = attributes.split()
        if not (mode.startswith("100") and int(size) and _is_document(path, subpath)):
            continue
        if int(size) > _MAX_DOCUMENT_BYTES:
            issue_notice(
                f"skipped {path}: {size} bytes, over the limit of {_MAX_DOCUMENT_BYTES >> 20} MB"
            )
            continue
        blob_ids[path] = blob_id
        total_bytes += int(size)
    if not blob_ids:
        raise NotFoundError(f"there are no documents in {subpath or 'the repository'}")
    if len(blob_ids) > _MAX_DOCUMENTS or total_bytes > _MAX_TOTAL_BYTES:
        raise AwikiError(
            f"the repository has {len(blob_ids)} documents of {total_bytes >> 20} MB in total, "
            f"over the limit of {_MAX_DOCUMENTS} documents or {_MAX_TOTAL_BYTES >> 20} MB; "
            "select a directory with --subpath"
        )
    request = "".join(f"{blob_id}\n" for blob_id in blob_ids.values()).encode()
    stream = io.BytesIO(_run_git(clone_path, "--git-dir=.", "cat-file", "--batch", stdin=request))
    # For each object, `cat-file` prints a header line ending in the size, the content, and LF.
    return {path: stream.read(int(stream.readline().split()[-1]) + 1)[:-1] for path in blob_ids}


def _is_document(path: str, subpath: str) -> bool:
    segments = posixpath.relpath(f"/{path}", f"/{subpath}").split("/") if path != subpath else []
    is_excluded = any(segment.startswith(_EXCLUDED_PREFIXES) for segment in segments)
    has_document_extension = formats.get_extension(path) in _DOCUMENT_EXTENSIONS
    return has_document_extension and path.isprintable() and not is_excluded


def _run_git(
    directory: str, *arguments: str, stdin: bytes = b"", timeout: int = _FETCH_TIMEOUT_SECONDS
) -> bytes:
    """Run git in `directory` and return its stdout. A failure raises with the redacted stderr."""
    completed = git_program.run_unattended(
        directory,
        *("-c", "gc.autoDetach=false", *arguments),
        stdin=stdin,
        timeout=timeout,
        GIT_LITERAL_PATHSPECS="1",
        GIT_ALLOW_PROTOCOL=":".join(ALLOWED_SCHEMES),
    )
    if not completed.returncode:
        return completed.stdout
    stderr = extraction.sanitize_name(" ".join(completed.stderr.decode(errors="replace").split()))[
        :400
    ]
    is_corrupt = any(message in stderr for message in _CORRUPTION_MESSAGES)
    error_type = _CorruptCloneError if is_corrupt else AwikiError
    raise error_type(f"git could not read the repository: {stderr}")
