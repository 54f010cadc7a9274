"""Detects what must not reach a remote: secrets, private notes and the files of other stores."""

import os
from collections.abc import Iterator, Sequence

from awiki.core import files, redaction
from awiki.core.record import Record
from awiki.git import stores
from awiki.git.repository import ABSENT_MODE, Repository, build_revision_range, mask_credentials
from awiki.git.stores import Store
from awiki.index import secret_scan
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.vault import file_replacement, log_paths

SECRET, PRIVATE = "SECRET", "PRIVATE"
_COMMIT_MESSAGE_LABEL = "(a commit message)"


class BlockedFile(Record):
    """A file that blocks a commit or a push. It never includes the sensitive text.

    `code` is SECRET or PRIVATE, and `kind` is the kind of secret or the file's classification.
    If `committed`, the finding is in an unpushed commit, and may no longer be in the file.
    """

    code: str
    path: str
    line: int
    kind: str
    committed: bool = False

    path_fields = ("path",)


def find_new_secrets(
    git: Repository, path: str, data: bytes, base_commit: str
) -> list[BlockedFile]:
    """Return the secrets in `data` that the file `path` does not contain in `base_commit`."""
    text = "" if b"\0" in data else data.decode(errors="replace")
    if not redaction.find_secrets(text):
        return []
    base_text = git.read_committed_file(base_commit, path).decode(errors="replace")
    secrets = redaction.find_new_secrets(text, base_text)
    line_numbers = secret_scan.get_line_numbers(text, [secret.start for secret in secrets])
    return [
        BlockedFile(SECRET, mask_credentials(path), line, secret.kind)
        for line, secret in zip(line_numbers, secrets, strict=True)
    ]


def mask_log_paths(store: Store, base_commit: str) -> None:
    """Mask log.md's lines since `base_commit` that name a private file or another store's file."""
    log_path = store.vault.get_managed_path("log.md")
    committed_lines = set(store.git.read_committed_file(base_commit, log_path).splitlines())

    def is_public(path: str) -> bool:
        category = store.classify_path(path)
        return category in (stores.PAGES, stores.LOCAL) and not store.is_moved_to_private(path)

    def mask_line(line: bytes) -> bytes:
        text = line.decode(errors="surrogateescape")
        if line.rstrip(b"\r\n") in committed_lines or all(
            map(is_public, log_paths.extract_paths(text))
        ):
            return line
        return log_paths.mask_paths(text).encode(errors="surrogateescape")

    full_path = store.vault.resolve_path(log_path)
    old_data = files.read_bytes(full_path) or b""
    new_data = b"".join(map(mask_line, old_data.splitlines(keepends=True)))
    if new_data != old_data:
        file_replacement.apply_replacements(
            [file_replacement.FileReplacement(full_path, old_data, new_data, None)]
        )


def scan_unpushed_commits(
    store: Store, head: str, remote_commit: str, allowed_paths: Sequence[str]
) -> list[BlockedFile]:
    """Scan every message and file version after `remote_commit`, up to `head`.

    Files in `allowed_paths` are not scanned for secrets.
    """
    git, revisions = store.git, build_revision_range(head, remote_commit)
    objects = set(git.run_query("rev-list", "--objects", "--no-object-names", *revisions).split())
    commits = git.run_command("rev-list", *revisions)
    diff = git.diff_trees("--stdin", "--root", "-m", "--no-commit-id", stdin=commits)
    new_entries = (entry for entry in diff if entry.mode != ABSENT_MODE and entry.blob in objects)
    versions = list(dict.fromkeys((entry.path, entry.blob) for entry in new_entries))
    versions.sort(key=lambda version: version[0])
    messages = git.run_command("rev-list", "--format=%B", *revisions)
    findings = [
        *find_new_secrets(git, _COMMIT_MESSAGE_LABEL, messages, ""),
        *_scan_file_versions(store, versions, remote_commit, allowed_paths),
    ]
    distinct = {(file.code, file.path, file.kind): file for file in reversed(findings)}
    return [file.copy_with(committed=True) for file in reversed(distinct.values())]


def _scan_file_versions(
    store: Store, versions: list[tuple[str, str]], remote_commit: str, allowed_paths: Sequence[str]
) -> Iterator[BlockedFile]:
    """Scan `versions`, which are (path, blob ID) pairs ordered by path and then newest first."""
    is_vault = store.name != stores.SKILLS
    scanned_path, scanned_data = "", b""
    blobs = store.git.read_blobs([blob for _, blob in versions])
    for (path, _), data in zip(versions, blobs, strict=True):
        # Each version of a log is a prefix of the next, so scanning all would take quadratic time.
        if path == scanned_path and scanned_data.startswith(data):
            continue
        scanned_path, scanned_data = path, data
        category = store.classify_path(path)
        if store.is_moved_to_private(path):
            category = stores.PRIVATE
        elif category == stores.PAGES and not os.path.lexists(f"{store.vault.root}/{path}"):
            # The index no longer has a deleted page, so it cannot classify it as a conversation.
            category = store.name
        if is_vault and names.is_note(path):
            note = Note(path, data.decode(errors="replace"))
            if note.is_private:
                category = stores.PRIVATE
            elif category == stores.PAGES and note.get_property_text("type") == "conversation":
                category = stores.CONVERSATIONS
        if category not in (store.name, stores.LOCAL):
            yield BlockedFile(PRIVATE, mask_credentials(path), 1, category)
        elif path not in allowed_paths:
            yield from find_new_secrets(store.git, path, data, remote_commit)
