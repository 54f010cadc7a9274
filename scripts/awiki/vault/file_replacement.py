"""Compare-and-swap for files that an editor may be writing at the same time."""

import os
import stat

from awiki.core import files, platform
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.markdown import names


class ConcurrentModificationError(ConflictError):
    """The file at `path` changed between being read and being replaced."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} was modified by someone else during the write; try again")


class FileReplacement(Record):
    """Give the file at the absolute `path` the content `new`, provided that it holds `expected`.

    None as content means no file. `permissions` are those of the new file, or of the deleted one;
    None keeps the current permissions, or uses the default for a new file.
    """

    path: str
    expected: bytes | None
    new: bytes | None
    permissions: int | None


def find_case_collisions(paths: list[str]) -> set[str]:
    """Return the `paths` that differ from another only in case, and so name one file on macOS."""
    paths_by_key: dict[str, list[str]] = {}
    for path in paths:
        paths_by_key.setdefault(names.normalize_name(path), []).append(path)
    return {path for group in paths_by_key.values() if len(group) > 1 for path in group}


def has_exact_name(path: str) -> bool:
    """Return whether a file exists with exactly the name in `path`, including its case."""
    directory, name = os.path.split(path)
    return os.path.lexists(path) and name in os.listdir(directory)


def get_permissions(path: str) -> int:
    """Return the permission bits of the file at `path`."""
    return stat.S_IMODE(os.stat(path).st_mode)


def apply_replacements(replacements: list[FileReplacement], *, durable: bool = True) -> None:
    """Apply `replacements`, deletions last, so that a moved page exists at every moment.

    A deletion and a creation with equal content and permissions become a rename, which preserves
    the timestamps. `durable` flushes each new file to disk. Raises ConcurrentModificationError at
    the first file that does not hold its expected content.
    """
    deleted_paths = {
        (replacement.expected, replacement.permissions): replacement.path
        for replacement in replacements
        if replacement.new is None
    }
    moved_paths = set()
    for replacement in sorted(replacements, key=lambda replacement: replacement.new is None):
        key = replacement.new, replacement.permissions
        if replacement.expected is None and (source_path := deleted_paths.pop(key, "")):
            _move_file(source_path, replacement)
            moved_paths.add(source_path)
        elif replacement.path not in moved_paths:
            _apply_replacement(replacement, durable)


def _move_file(source_path: str, replacement: FileReplacement) -> None:
    if files.read_bytes(source_path) != replacement.new:
        raise ConcurrentModificationError(source_path)
    target_path = replacement.path
    is_case_change = find_case_collisions([source_path, target_path]) and not has_exact_name(
        target_path
    )
    if os.path.lexists(target_path) and not is_case_change:
        raise ConcurrentModificationError(target_path)
    os.makedirs(os.path.dirname(target_path), exist_ok=True)
    platform.retry_while_in_use(os.rename, source_path, target_path)


def _apply_replacement(replacement: FileReplacement, durable: bool) -> None:
    path = replacement.path
    if replacement.expected is None and platform.is_reserved_path(path):
        raise AwikiError(f"{path} is not a valid file name on this system; choose another name")
    temporary_path = None
    if replacement.new is not None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        temporary_path = files.write_temporary_file(
            path, replacement.new, replacement.permissions, durable=durable
        )
    try:
        if replacement.expected is not None:
            # Each attempt compares again, because the program that has the file open may write.
            expected = replacement.expected
            platform.retry_while_in_use(_replace_if_unchanged, path, expected, temporary_path)
        elif temporary_path:
            _create_exclusively(path, temporary_path)
    finally:
        if temporary_path and os.path.lexists(temporary_path):
            platform.retry_while_in_use(os.unlink, temporary_path)


def _create_exclusively(path: str, temporary_path: str) -> None:
    """Publish `temporary_path` as `path`, which must not exist."""
    try:
        os.link(temporary_path, path)
    except OSError:
        if os.path.lexists(path):
            raise ConcurrentModificationError(path) from None
        # exFAT and some network drives do not support hard links.
        platform.retry_while_in_use(os.rename, temporary_path, path)


def _replace_if_unchanged(path: str, expected: bytes, temporary_path: str | None) -> None:
    """If `path` holds `expected`, replace it with `temporary_path`, or delete it for None."""
    try:
        with platform.PinnedFile(path, files.make_temporary_path(path)) as old_file:
            old_stat = old_file.status
            if old_file.read_content() != expected or not os.path.samestat(old_stat, os.stat(path)):
                raise ConcurrentModificationError(path)
            if temporary_path:
                os.replace(temporary_path, path)
            else:
                os.unlink(path)
            # Obsidian writes in place. A write since the comparison went to the replaced inode,
            # which is still pinned here, so its content can be restored.
            if (latest_content := old_file.read_content()) != expected:
                files.replace_file(path, latest_content, old_stat.st_mode & 0o777)
                raise ConcurrentModificationError(path)
    except FileNotFoundError:
        raise ConcurrentModificationError(path) from None
