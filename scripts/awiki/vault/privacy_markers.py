"""Marker notes: Markdown that keeps files private wherever it is moved or synced with them."""

import os
from contextlib import suppress

from awiki.core import files, templates
from awiki.core.errors import AwikiError, UsageError
from awiki.markdown import conflict_copies, frontmatter, names
from awiki.markdown.note import Note
from awiki.vault.access_policy import DIRECTORY_MARKER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.vault.transaction import Transaction
    from awiki.vault.vault import Vault

SOURCES_MARKER = "_awiki-private-sources.md"
_DIRECTORY_TEMPLATE = "vault/private-directory.md"


def find_directories(vault: Vault, entry: str) -> list[str]:
    """Return the existing directories that the `private_folders` item `entry` names.

    Names are compared as Obsidian compares them, and symlinks are not followed.
    """
    directories = [""]
    for segment in [] if entry == "." else names.normalize_name(entry).split("/"):
        directories = [
            f"{parent}/{child.name}".removeprefix("/")
            for parent in directories
            for child in list(os.scandir(os.path.join(vault.root, parent)))
            if names.normalize_name(child.name) == segment and child.is_dir(follow_symlinks=False)
        ]
    return directories


def _get_marker_path(directory: str) -> str:
    return f"{directory}/{DIRECTORY_MARKER}".removeprefix("/")


def stage_setting_change(transaction: Transaction, entries: list[str]) -> None:
    """Stage the markers for setting `private_folders` to `entries`, and delete the obsolete ones.

    Raises UsageError for a new entry that names no directory. An existing entry may name none,
    because a clone does not receive private directories.
    """
    vault = transaction.vault
    old_entries: list[str] = []
    # `config set` must be able to replace an invalid value.
    with suppress(AwikiError):
        old_entries = vault.policy.private_directories
    old_keys = set(map(names.normalize_name, old_entries))
    new_directories = set()
    for entry in entries:
        directories = find_directories(vault, entry)
        if not directories and names.normalize_name(entry) not in old_keys:
            raise UsageError(
                f"private_folders cannot hold {entry!r}, which is not a directory of {vault.root}; "
                "create it, or give its path from the vault root, as in Notes/Diary"
            )
        new_directories.update(directories)
    old_directories = {path for entry in old_entries for path in find_directories(vault, entry)}
    for directory in sorted(old_directories - new_directories):
        transaction.delete_file(_get_marker_path(directory))
    for directory in sorted(new_directories):
        if not vault.policy.has_marker(directory):
            text = templates.render_template(_DIRECTORY_TEMPLATE)
            transaction.create_file(_get_marker_path(directory), text)


def write_missing_markers(vault: Vault) -> None:
    """Record in `vault` what only wiki.yaml or this machine's state says is private.

    The caller holds the write lock. The markers are not journaled, so `undo` exposes nothing. One
    that cannot be written is left to the next write; the policy does not depend on it.
    """
    with suppress(AwikiError, OSError):
        # Reopened, so that an entry that was removed since `vault` was opened gets no marker.
        policy = vault.reload_settings().policy
        for entry in (*policy.private_directories, *policy.state.moved_directories):
            with suppress(OSError):
                for directory in find_directories(vault, entry):
                    if not policy.has_marker(directory):
                        text = templates.render_template(_DIRECTORY_TEMPLATE)
                        _write_marker(vault, _get_marker_path(directory), text)
        orphaned_copies = (
            path
            for path in policy.state.conflicted_notes
            if not os.path.exists(f"{vault.root}/{conflict_copies.get_original_path(path)}")
        )
        if orphans := sorted({*policy.state.orphaned_sources, *orphaned_copies}):
            _add_sources(vault, orphans)


def _add_sources(vault: Vault, sources: list[str]) -> None:
    path = vault.get_managed_path(SOURCES_MARKER)
    text = files.read_text(vault.resolve_path(path))
    note = Note(path, text or templates.render_template("vault/private-sources.md"))
    if new_sources := [source for source in sources if source not in note.sources]:
        changes = {"private": True, "sources": [*note.sources, *new_sources]}
        _write_marker(vault, path, frontmatter.update_properties(note.text, changes))


def remove_sources(transaction: Transaction, purged_paths: list[str]) -> None:
    """Stage the removal of `purged_paths` from the list of private sources."""
    from awiki.vault import archive

    vault = transaction.vault
    path = vault.get_managed_path(SOURCES_MARKER)
    if path in purged_paths or transaction.read_bytes(path) is None:
        return
    note = Note(path, transaction.read_text(path))

    def resolve_source(source: str) -> str:
        citation = Note("", frontmatter.compose_note({"sources": [source]}, ""))
        return archive.find_raw_path(vault, citation) or source

    sources = [source for source in note.sources if resolve_source(source) not in purged_paths]
    if not sources:
        transaction.delete_file(path)
    elif sources != note.sources:
        transaction.write_file(path, frontmatter.update_properties(note.text, {"sources": sources}))


def _write_marker(vault: Vault, path: str, text: str) -> None:
    absolute_path = vault.resolve_path(path)
    # No journal entry names a marker, so recovery does not remove a killed write's temporary file.
    files.remove_temporary_files(os.path.dirname(absolute_path))
    files.replace_file(absolute_path, text.encode())
