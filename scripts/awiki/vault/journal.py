"""The undo journal: the content that each transaction replaced, stored outside the vault.

It serves `undo`, and recovery after a killed write. An entry is one file: a JSON header line,
followed by the concatenated previous contents of the files that the header lists.
"""

import json
import os
from collections.abc import Iterator

from awiki.core import files
from awiki.core.errors import AwikiError, FormatError
from awiki.core.record import Record
from awiki.vault import activity_log, file_replacement, relocation
from awiki.vault.vault import Vault

# The limits apply separately to background and user transactions, so that background work never
# evicts a user's entries.
MAX_ENTRIES = 200
MAX_BYTES = 256 << 20
_SERIAL_DIGITS = 12


class JournalStep(Record):
    """The change to one file. The field names are stored keys.

    `before` and `mode` are the previous content and permissions, and `after` is the digest of the
    new content. None means that the file does not exist.
    """

    path: str
    before: bytes | None
    mode: int | None
    after: str | None


class JournalEntry(Record):
    """One transaction. The field names are stored keys.

    `undoes` is the id of the transaction that this one reverted, or "". The side effects are the
    text `log`, appended to log.md at `log_offset`; `folders`, the directories created in the
    vault; and `copies`, the digests of the files created in the system trash, by absolute path.
    `caller` is the name of the server token that requested the transaction, or "".
    """

    id: str
    action: str
    summary: str
    time: str
    background: bool
    undoes: str
    steps: list[JournalStep]
    log: str
    log_offset: int
    folders: list[str]
    copies: dict[str, str]
    caller: str = ""


def compute_digest(data: bytes | None) -> str | None:
    """Return the digest of `data`, or None for None, which stands for a missing file."""
    return None if data is None else files.compute_sha256(data)


def _get_journal_directory(vault: Vault, state_directory: str = "") -> str:
    return os.path.join(state_directory or vault.state_dir, "journal")


def _list_entry_names(directory: str) -> list[str]:
    """Return the entry file names, newest first: `SERIAL-ID.asked` or `SERIAL-ID.background`."""
    file_names = (name for name in os.listdir(directory) if name[:_SERIAL_DIGITS].isdecimal())
    return sorted(file_names, reverse=True)


def _serialize_entry(entry: JournalEntry) -> bytes:
    # In the header, `before` is the length of the content that follows the header.
    steps = [
        step.copy_with(before=None if step.before is None else len(step.before))
        for step in entry.steps
    ]
    header = json.dumps(entry.copy_with(steps=steps), default=Record.as_dict)
    return b"".join([header.encode(), b"\n", *(step.before or b"" for step in entry.steps)])


def begin_entry(vault: Vault, entry: JournalEntry) -> None:
    """Store `entry` as the pending transaction. Call this before modifying any of its files."""
    data = _serialize_entry(entry.copy_with(caller=vault.policy.caller))
    directory = files.create_private_directory(_get_journal_directory(vault))
    relocation.record_location(vault)
    files.remove_temporary_files(directory)
    files.move_file(
        files.write_temporary_file(f"{directory}/pending", data, files.PRIVATE_FILE_MODE),
        vault.pending_file,
    )


def commit_entry(vault: Vault, entry: JournalEntry) -> None:
    """Mark the pending `entry` as complete, and evict those beyond MAX_ENTRIES or MAX_BYTES."""
    directory = files.create_private_directory(_get_journal_directory(vault))
    older_names = _list_entry_names(directory)
    serial = int(older_names[0][:_SERIAL_DIGITS]) + 1 if older_names else 0
    suffix = ".background" if entry.background else ".asked"
    total_bytes = os.path.getsize(vault.pending_file)
    for entry_count, name in enumerate((name for name in older_names if name.endswith(suffix)), 2):
        total_bytes += os.path.getsize(f"{directory}/{name}")
        if entry_count > MAX_ENTRIES or total_bytes > MAX_BYTES:
            os.unlink(f"{directory}/{name}")
    files.move_file(
        vault.pending_file, f"{directory}/{serial:0{_SERIAL_DIGITS}}-{entry.id}{suffix}"
    )


def merge_entries(vault: Vault, entry_ids: list[str]) -> None:
    """Replace the entries `entry_ids` by one, with the id of the newest. Hold the write lock."""
    paths = [
        path
        for path in reversed(list_entry_paths(vault))
        if os.path.splitext(os.path.basename(path))[0][_SERIAL_DIGITS + 1 :] in entry_ids
    ]
    if len(paths) < 2:
        return
    entries = list(map(load_entry, paths))
    steps: dict[str, JournalStep] = {}
    for step in (step for entry in entries for step in entry.steps):
        first_step = steps.get(step.path)
        # If another writer changed the file in between, an undo must keep that change.
        is_consecutive = first_step and first_step.after == compute_digest(step.before)
        steps[step.path] = (
            first_step.copy_with(after=step.after) if first_step and is_consecutive else step
        )
    merged = entries[-1].copy_with(
        summary=f"{len(steps)} files",
        steps=list(steps.values()),
        log="".join(entry.log for entry in entries),
        log_offset=next((entry.log_offset for entry in entries if entry.log), 0),
        folders=sorted({directory for entry in entries for directory in entry.folders}),
        copies={path: digest for entry in entries for path, digest in entry.copies.items()},
    )
    files.write_private_file(paths[-1], _serialize_entry(merged))
    for path in paths[:-1]:
        os.unlink(path)


def load_entry(entry_path: str, *, with_contents: bool = True) -> JournalEntry:
    """Read the entry at `entry_path`. A corrupt file raises FormatError.

    Without `with_contents`, `before` is `b""` for every file that existed.
    """
    with open(entry_path, "rb") as file:
        try:
            header = json.loads(file.readline())
            header["steps"] = [JournalStep.from_dict(step) for step in header["steps"]]
            for step in header["steps"]:
                if (size := step.before) is not None:
                    step.before = file.read(size if with_contents else 0)
                    if with_contents and len(step.before) != size:
                        raise ValueError
            header.setdefault("caller", "")
            return JournalEntry(*(header[name] for name in JournalEntry._fields))
        except ValueError, KeyError, TypeError:
            raise FormatError(f"the journal entry {entry_path} is damaged; delete it") from None


def list_entry_paths(vault: Vault, state_directory: str = "") -> list[str]:
    """Return the absolute paths of the complete entries, newest first.

    `state_directory` replaces that of `vault`.
    """
    directory = _get_journal_directory(vault, state_directory)
    if not os.path.isdir(directory):
        return []
    return [f"{directory}/{name}" for name in _list_entry_names(directory)]


def iter_entry_headers(
    vault: Vault, state_directory: str = ""
) -> Iterator[tuple[str, JournalEntry]]:
    """Yield the path and the entry, without contents, of each readable entry, newest first."""
    for entry_path in list_entry_paths(vault, state_directory):
        try:
            yield entry_path, load_entry(entry_path, with_contents=False)
        except FileNotFoundError, FormatError:
            continue


def roll_back_pending(vault: Vault) -> None:
    """Revert the pending transaction, if there is one. Files edited since are left unchanged."""
    if not os.path.exists(vault.pending_file):
        return
    entry = load_entry(vault.pending_file)
    case_collisions = file_replacement.find_case_collisions([step.path for step in entry.steps])
    replacements = []
    directories = {os.path.dirname(copy_path) for copy_path in entry.copies}
    for step in entry.steps:
        try:
            file_path = vault.resolve_path(step.path)
            # On a case-insensitive file system, the path may open the file with the other case.
            is_absent = step.path in case_collisions and not file_replacement.has_exact_name(
                file_path
            )
            content = None if is_absent else files.read_bytes(file_path)
        except AwikiError:
            continue
        directories.add(os.path.dirname(file_path))
        if compute_digest(content) == step.after:
            permissions = (
                file_replacement.get_permissions(file_path) if step.before is None else step.mode
            )
            replacements.append(
                file_replacement.FileReplacement(file_path, content, step.before, permissions)
            )
    for directory in filter(os.path.isdir, directories):
        if os.access(directory, os.R_OK):
            files.remove_temporary_files(directory)
    file_replacement.apply_replacements(replacements)
    remove_side_effects(vault, entry)
    os.unlink(vault.pending_file)


def remove_side_effects(vault: Vault, entry: JournalEntry) -> None:
    """Remove the log text, trash copies and new directories of `entry`, where still unchanged."""
    activity_log.revert_append(vault, entry.log, entry.log_offset)
    remove_trash_copies(entry)
    for directory in sorted(entry.folders, reverse=True):
        path = os.path.join(vault.root, directory)
        if os.path.isdir(path) and not os.path.islink(path) and not os.listdir(path):
            os.rmdir(path)


def remove_trash_copies(entry: JournalEntry) -> None:
    """Delete the files that `entry` created in the system trash, unless they have changed."""
    for copy_path, digest in entry.copies.items():
        if os.path.isfile(copy_path) and compute_digest(files.read_bytes(copy_path)) == digest:
            os.unlink(copy_path)
