"""Atomic writes to a vault: all files of a transaction change, or none does."""

import os
import stat
import time

from awiki.core import dates, files, redaction
from awiki.core.errors import AwikiError, ConflictError, FormatError, NotFoundError
from awiki.markdown import escape
from awiki.vault import activity_log, file_replacement, journal, privacy_markers, write_marker
from awiki.vault.scan_scope import ScanScope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from awiki.vault.vault import Vault

_LOCK_TIMEOUT_SECONDS = 60.0
# A server replies that it is busy instead of waiting, and its client retries.
_REMOTE_LOCK_TIMEOUT_SECONDS = 2.0
_MAX_ATTEMPTS = 5
_RETRY_DELAY_SECONDS = 0.02
# A transaction that only creates files is not fsynced if it has more files than this.
_MAX_FSYNCED_NEW_FILES = 8
# These write no page that a tool hook offers, and some run after every turn.
_CONVERSATION_ACTIONS = ("sync", "capture", "handoff")


def _create_write_lock(vault: Vault, timeout: float) -> files.FileLock:
    return files.FileLock(os.path.join(vault.state_dir, "write.lock"), timeout)


def roll_back_pending(vault: Vault) -> None:
    """Roll back a transaction that was killed. A failure is left for the next write to report."""
    try:
        with _create_write_lock(vault, 0):
            journal.roll_back_pending(vault)
    except AwikiError, OSError:
        return


def retry_on_conflict[T](operation: Callable[[], T]) -> T:
    """Call `operation`, up to `_MAX_ATTEMPTS` times while its files are modified concurrently."""
    for _ in range(_MAX_ATTEMPTS - 1):
        try:
            return operation()
        except file_replacement.ConcurrentModificationError:
            time.sleep(_RETRY_DELAY_SECONDS)
    return operation()


class Transaction:
    """A context manager that holds the write lock, stages writes, and applies them on exit.

    Paths are vault-relative. Text is redacted unless `redact` is false; bytes are written
    unchanged. A file is replaced or deleted only if it still has the content that was read here.
    After exit, `id` identifies the journal entry, or is "" if nothing changed, and `redacted`
    lists the kinds of secret that were removed. A `dry_run` writes nothing, not even the lock file.

    Until the staged writes are applied, only the first index query scans the vault for changes.
    """

    def __init__(
        self,
        vault: Vault,
        action: str,
        *,
        background: bool = False,
        dry_run: bool = False,
        redact: bool = True,
        undoable: bool = True,
    ) -> None:
        self.vault = vault
        self.id = ""
        self.redacted_kinds: list[str] = []
        self._action = action
        self._is_background = background
        self._is_dry_run = dry_run
        self._should_redact = redact
        self._is_undoable = undoable
        timeout = _REMOTE_LOCK_TIMEOUT_SECONDS if vault.policy.is_remote else _LOCK_TIMEOUT_SECONDS
        self._lock = _create_write_lock(vault, timeout)
        self._scan_scope = ScanScope(vault)
        # In both mappings, None means that the file does not exist.
        self._original_contents: dict[str, bytes | None] = {}
        self._staged_contents: dict[str, bytes | None] = {}
        self._staged_modes: dict[str, int | None] = {}
        self._log_lines: list[tuple[str, str]] = []
        self._external_copies: dict[str, bytes] = {}
        self._is_applied = False
        self._reverted_entry: journal.JournalEntry | None = None

    def __enter__(self) -> Transaction:
        if not self._is_dry_run:
            self._lock.__enter__()
            try:
                journal.roll_back_pending(self.vault)
                privacy_markers.write_missing_markers(self.vault)
            except BaseException:
                self._lock.__exit__()
                raise
        self._scan_scope.__enter__()
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._scan_scope.close_scope()
        if self._is_dry_run:
            return
        try:
            if not (exception_type or self._is_applied) and (
                self.changed_paths or self._reverted_entry
            ):
                self._apply_and_commit()
        finally:
            self._lock.__exit__()

    def _apply_and_commit(self) -> None:
        if commit_hook := self.vault.commit_hook:
            paths = [*self.changed_paths, self.vault.get_managed_path("log.md")]
            commit_hook(self.vault, self._action, paths, self.apply_writes)
        else:
            self.apply_writes()

    def apply_writes(self) -> None:
        """Write the staged files now, as the last step. A direct call bypasses the commit hook."""
        self._is_applied = True
        self._scan_scope.close_scope()
        if self.changed_paths or self._reverted_entry:
            self._write_staged_files()

    @property
    def changed_paths(self) -> list[str]:
        """The paths whose staged content differs from their original content."""
        staged_items = self._staged_contents.items()
        return [path for path, content in staged_items if content != self._original_contents[path]]

    def read_bytes(self, path: str) -> bytes | None:
        """Return the content of `path`, staged writes included, or None if it does not exist."""
        if path not in self._original_contents:
            real_path = self.vault.resolve_path(path)
            is_in_scope = not self.vault.policy.topic_scope or self.vault.policy.is_in_scope(
                self.vault.get_relative_path(path)
            )
            self._original_contents[path] = files.read_bytes(real_path) if is_in_scope else None
        return self._staged_contents.get(path, self._original_contents[path])

    def _read_existing(self, path: str) -> bytes:
        content = self.read_bytes(path)
        if content is None:
            raise NotFoundError(f"{path} no longer exists")
        return content

    def read_text(self, path: str) -> str:
        """Return the text of `path`, staged writes included. Raises NotFoundError if missing.

        CR line endings are returned as LF, and `write_file` restores them.
        """
        return files.convert_cr_line_endings(files.decode_text(self._read_existing(path), path))

    def redact_secrets(self, text: str, keep: str = "") -> str:
        """Return `text` with secrets redacted, except for those that also occur in `keep`."""
        if not self._should_redact:
            return text
        text, secret_kinds = redaction.redact_secrets(text, keep)
        self.redacted_kinds = sorted({*self.redacted_kinds, *secret_kinds})
        return text

    def create_file(self, path: str, content: str | bytes, mode: int | None = None) -> None:
        """Stage a new file. Raises ConflictError if `path` exists."""
        if self.read_bytes(path) is not None:
            raise ConflictError(f"{path} exists already")
        self.write_file(path, content, mode)

    def write_file(self, path: str, content: str | bytes, mode: int | None = None) -> None:
        """Stage `content` for `path`. Secrets that the file already contains are not redacted."""
        current_content = self.read_bytes(path) or b""
        is_text = isinstance(content, str)
        if isinstance(content, str):
            current_text = files.convert_cr_line_endings(current_content.decode(errors="replace"))
            text = self.redact_secrets(content, current_text)
            if b"\r" in current_content and b"\n" not in current_content:
                text = text.replace("\r\n", "\n").replace("\n", "\r")
            content = files.encode_text(text, path)
        if self.vault.policy.is_remote and content != self.read_bytes(path):
            # Deferred, because only a server needs it.
            from awiki.vault import client_writes

            content = client_writes.check_write(self, path, content, is_text_edit=is_text)
        self._stage_content(path, content, mode)

    def _stage_content(self, path: str, content: bytes, mode: int | None) -> None:
        if len(content) > files.MAX_FILE_BYTES:
            raise AwikiError(
                f"{path} would be {len(content)} bytes; "
                f"the limit is {files.MAX_FILE_BYTES >> 20} MB"
            )
        # The atomic rename would replace a read-only file too, so the mode is checked here.
        is_modified = content != self._original_contents[path]
        if is_modified:
            self.vault.policy.require_writable(path)
        current_mode = self._get_mode_on_disk(path) if is_modified else None
        if current_mode is not None and not current_mode & stat.S_IWUSR:
            raise FormatError(f"{path} is read-only; make it writable to change it")
        self._staged_contents[path] = content
        self._staged_modes.setdefault(path, mode)

    def delete_file(self, path: str) -> None:
        """Stage the deletion of `path`."""
        self.vault.policy.require_writable(path)
        self.read_bytes(path)
        self._staged_contents[path] = None

    def move_file(self, old_path: str, new_path: str) -> None:
        """Stage the move of `old_path` to `new_path`, preserving its mode."""
        self.vault.policy.require_move_destination(new_path)
        content = self._read_existing(old_path)
        if file_replacement.find_case_collisions([old_path, new_path]):
            self._ignore_case_variant(new_path)
        mode = self._staged_modes.get(old_path) or self._get_mode_on_disk(old_path)
        if self.read_bytes(new_path) is not None:
            raise ConflictError(f"{new_path} exists already")
        self._stage_content(new_path, content, mode)
        self.delete_file(old_path)

    def append_log(self, *details: str, action: str = "") -> None:
        """Stage a line for log.md. `details`, usually paths, are formatted as `a` -> `b`."""
        text = " -> ".join(
            escape.format_code_span(self.redact_secrets(detail)) for detail in details
        )
        self._log_lines.append((action or self._action, text))

    def create_external_copy(self, absolute_path: str, content: bytes) -> None:
        """Stage a file outside the vault, in the system trash. Undo removes it again."""
        self._external_copies[absolute_path] = content

    def revert_entry(self, entry: journal.JournalEntry) -> list[str]:
        """Stage the inverse of `entry`. Return the paths skipped because of later edits."""
        self._reverted_entry = entry
        case_variants = file_replacement.find_case_collisions([step.path for step in entry.steps])
        edited_paths = []
        for step in entry.steps:
            self.vault.policy.require_writable(step.path)
            if step.path in case_variants:
                self._ignore_case_variant(step.path)
            current_content = self.read_bytes(step.path)
            if journal.compute_digest(current_content) == step.after:
                self._staged_contents[step.path] = step.before
                self._staged_modes[step.path] = step.mode if current_content is None else None
            elif current_content != step.before:
                edited_paths.append(step.path)
        self._log_lines.append((self._action, f"{entry.action} {entry.summary}"))
        return edited_paths

    def _ignore_case_variant(self, path: str) -> None:
        """Treat `path` as missing unless its directory lists exactly that spelling.

        On macOS, `path` would otherwise open a file whose name differs only in case.
        """
        if not file_replacement.has_exact_name(self.vault.resolve_path(path)):
            self._original_contents.setdefault(path, None)

    def _get_mode_on_disk(self, path: str) -> int | None:
        if self._original_contents[path] is None:
            return None
        try:
            return file_replacement.get_permissions(self.vault.resolve_path(path))
        except FileNotFoundError:
            raise file_replacement.ConcurrentModificationError(path) from None

    def _list_missing_directories(self, paths: list[str]) -> list[str]:
        missing_directories = set()
        for directory in set(map(os.path.dirname, paths)):
            while directory and not os.path.lexists(os.path.join(self.vault.root, directory)):
                missing_directories.add(directory)
                directory = os.path.dirname(directory)
        return sorted(missing_directories)

    def _build_journal_entry(self) -> journal.JournalEntry:
        paths = self.changed_paths
        steps = [
            journal.JournalStep(
                path,
                self._original_contents[path],
                self._get_mode_on_disk(path),
                journal.compute_digest(self._staged_contents[path]),
            )
            for path in paths
        ]
        files_summary = (
            escape.format_code_span(paths[0]) if len(paths) == 1 else f"{len(paths)} files"
        )
        reverted = self._reverted_entry
        # Undoing the last logged transaction removes its line, which restores log.md exactly.
        truncates_log = reverted and activity_log.is_last_append(
            self.vault, reverted.log, reverted.log_offset
        )
        log_text = (
            ""
            if truncates_log
            else activity_log.format_entries(self._log_lines, self.vault.policy.caller)
        )
        return journal.JournalEntry(
            id=os.urandom(4).hex(),
            action=self._action,
            summary=self._log_lines[0][1] if len(self._log_lines) == 1 else files_summary,
            time=dates.format_local(dates.ISO_SECONDS),
            background=self._is_background,
            undoes=reverted.id if reverted else "",
            steps=steps,
            log=log_text,
            log_offset=activity_log.get_log_size(self.vault) if log_text else 0,
            folders=self._list_missing_directories([*paths, self.vault.get_managed_path("log.md")]),
            copies={
                path: files.compute_sha256(content)
                for path, content in self._external_copies.items()
            },
        )

    def _write_staged_files(self) -> None:
        entry = self._build_journal_entry()
        replacements = []
        for step in entry.steps:
            content = self._staged_contents[step.path]
            mode = step.mode if content is None else self._staged_modes.get(step.path)
            replacements.append(
                file_replacement.FileReplacement(
                    self.vault.resolve_path(step.path), step.before, content, mode
                )
            )
        copies = [
            file_replacement.FileReplacement(path, None, content, files.PRIVATE_FILE_MODE)
            for path, content in self._external_copies.items()
        ]
        # A power failure cannot lose existing data in a transaction that only creates files.
        replaces_files = any(step.before is not None for step in entry.steps)
        durable = replaces_files or len(replacements) <= _MAX_FSYNCED_NEW_FILES
        if self.vault.policy.is_remote:
            from awiki.vault import authorship

            authorship.record_author(self.vault)
        journal.begin_entry(self.vault, entry)
        try:
            # In one batch, a deletion and its copy would become a move, perhaps across devices.
            file_replacement.apply_replacements(copies)
            file_replacement.apply_replacements(replacements, durable=durable)
            if entry.log:
                activity_log.append_text(self.vault, entry.log)
            if self._is_undoable:
                journal.commit_entry(self.vault, entry)
                self.id = entry.id
            else:
                os.unlink(self.vault.pending_file)
        except BaseException:
            journal.roll_back_pending(self.vault)
            raise
        if self._action not in _CONVERSATION_ACTIONS:
            write_marker.record_write(self.vault.root)
        if self._reverted_entry:
            journal.remove_side_effects(self.vault, self._reverted_entry)
