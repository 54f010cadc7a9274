"""Keeping files private when an index update finds that they were moved, copied or orphaned."""

import marshal
import os
import zlib
from collections import Counter

from awiki.core import platform
from awiki.core.record import Record
from awiki.index import catalog, scanner, tables
from awiki.markdown import conflict_copies, names
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

    from awiki.markdown.note import Note
    from awiki.vault.vault import Vault

# A rename sets the directory's ctime and its new parent's mtime within this interval.
_RENAME_TOLERANCE_NS = 1_000_000


class _Citation(Record):
    sources: list[str]


def track_directories(vault: Vault, listings: dict[str, scanner.DirectoryListing]) -> list[str]:
    """Update the snapshots of private directories from `listings`, which are keyed by path.

    Return the directories that are now private because a private directory was moved there.
    """
    policy, state = vault.policy, vault.policy.state
    moves = _find_unobserved_moves(vault, listings)
    state.listed_directories = policy.private_directories
    state.moved_directories = [
        path
        for path in state.moved_directories
        if _is_directory(vault, path) and not policy.has_marker(path)
    ]
    state.released_directories = [
        path for path in state.released_directories if _is_directory(vault, path)
    ]
    policy.clear_path_cache()
    moved_directories = []
    moves |= _find_moves(vault, listings) if state.snapshots else {}
    for path, old_path in sorted(moves.items()):
        if not _is_directory(vault, old_path):
            state.snapshots.pop(old_path, None)
        if not policy.is_private_directory(path):
            state.moved_directories.append(path)
            moved_directories.append(path)
            policy.clear_path_cache()
    for path in list(state.snapshots):
        if _is_directory(vault, path) and not policy.is_private_directory(path):
            del state.snapshots[path]
            state.released_directories.append(path)
    for path, listing in listings.items():
        # A sync service may empty a directory before it creates the renamed one.
        is_emptied = path in state.snapshots and not listing.note_sizes
        if policy.is_private_directory(path) and not is_emptied:
            state.snapshots[path] = _take_snapshot(listing)
    state.released_directories = sorted(set(state.released_directories) - state.snapshots.keys())
    return moved_directories


def _is_directory(vault: Vault, path: str) -> bool:
    return os.path.isdir(os.path.join(vault.root, path))


def _take_snapshot(listing: scanner.DirectoryListing) -> tuple[int, list[int], list[int]]:
    entry_names = (*listing.note_sizes, *listing.other_files, *listing.subdirectories)
    notes = (b"%s/%d" % item for item in listing.note_sizes.items() if item[1])
    return listing.inode, sorted(map(zlib.crc32, entry_names)), sorted(map(zlib.crc32, notes))


def _find_unobserved_moves(
    vault: Vault, listings: dict[str, scanner.DirectoryListing]
) -> dict[str, str]:
    """Return the directories that may be a listed one that was renamed before any read saw it.

    Such an entry is new to this machine and names no directory. The candidates are the directories
    whose rename followed the edit of wiki.yaml and was the last change to their parent.
    """
    policy = vault.policy
    new_entries = set(policy.private_directories) - set(policy.state.listed_directories)
    missing_entries = sorted(
        entry
        for entry in new_entries
        if not _is_directory(vault, entry)
        and not any(names.is_within(path, entry) for path in listings)
    )
    if not missing_entries or any(
        scanner.MARKER_NAME in listing.other_files
        and not any(names.is_within(path, entry) for entry in policy.private_directories)
        for path, listing in listings.items()
    ):
        return {}

    def is_renamed(path: str) -> bool:
        try:
            stat = os.stat(os.path.join(vault.root, path))
            parent_stat = os.stat(os.path.join(vault.root, path.rpartition("/")[0]))
            settings_stat = os.stat(vault.settings_file)
        except OSError:
            return False
        change_time_ns = platform.get_change_time_ns(stat)
        is_simultaneous = abs(change_time_ns - parent_stat.st_mtime_ns) < _RENAME_TOLERANCE_NS
        is_after_edit = change_time_ns >= platform.get_change_time_ns(settings_stat)
        return is_simultaneous and is_after_edit and change_time_ns != stat.st_mtime_ns

    return dict.fromkeys(filter(is_renamed, listings.keys() - {""}), missing_entries[0])


def _find_moves(vault: Vault, listings: dict[str, scanner.DirectoryListing]) -> dict[str, str]:
    """Return the former path of each of `listings` that matches another path's snapshot.

    A rename keeps the inode; since inodes are reused, an entry's name must match too. A sync
    service or a move between disks keeps only the notes, of which most must match on both sides.
    """
    policy, state = vault.policy, vault.policy.state
    paths_by_inode = {inode: path for path, (inode, _, _) in state.snapshots.items()}
    paths_by_note: dict[int, list[str]] = {}
    for path, (_, _, note_hashes) in state.snapshots.items():
        for note_hash in note_hashes:
            paths_by_note.setdefault(note_hash, []).append(path)
    moves = {}
    for path in listings.keys() - {"", *state.released_directories}:
        inode, name_hashes, note_hashes = _take_snapshot(listings[path])
        old_path = paths_by_inode.get(inode, path)
        if old_path != path and not set(name_hashes).isdisjoint(state.snapshots[old_path][1]):
            moves[path] = old_path
            continue
        match_counts = Counter(old for key in note_hashes for old in paths_by_note.get(key, ()))
        for old_path, match_count in match_counts.items():
            note_count = max(len(note_hashes), len(state.snapshots[old_path][2]))
            # If the marker stayed behind, the user moved notes out of the directory.
            if (
                old_path != path
                and 2 * match_count > note_count
                and not policy.has_marker(old_path)
            ):
                moves[path] = old_path
    return moves


def track_trashed_pages(vault: Vault, removed_paths: Iterable[str]) -> set[str]:
    """Record and return the sources of those of `removed_paths` that are private in `.trash/`.

    Such a page was made private and deleted between two index updates.
    """
    citers = {
        source: path
        for path in removed_paths
        if _is_file(vault, trash_path := f".trash/{os.path.basename(path)}")
        and (note := _load_note(vault, trash_path)).is_private
        for source in note.sources
        if "://" not in source
    }
    vault.policy.state.citers.update(citers)
    return set(citers)


def track_sources(db: Connection, vault: Vault) -> None:
    """Record the sources that private pages cite, and keep those of a deleted page private.

    A source is released only if its page is made public, or is private and no longer cites it.
    """
    state = vault.policy.state
    query = "SELECT path, details FROM pages WHERE kind = 'private' AND base_kind = ?"
    citers = {
        source: path
        for path, details in db.execute(query, (layout.PRIVATE,))
        for source in marshal.loads(details)[3]
        if "://" not in source and _is_tracked(vault, source)
    }
    cited_keys = set(map(tables.build_source_key, citers))
    orphans = set(state.orphaned_sources)
    for source, path in state.citers.items():
        if source in citers:
            continue
        pages = catalog.list_pages(db, catalog.PageFilter().require_values("path", [path]))
        page = pages[0] if pages else None
        if not _is_tracked(vault, source):
            citers[source] = path
        elif not page or page.problem:
            orphans.add(source)
        elif page.base_kind != layout.PRIVATE:
            # Without the citation, this is another page that took the deleted page's path.
            cited_stems = {names.normalize_name(names.get_stem(item)) for item in page.sources}
            if names.normalize_name(names.get_stem(source)) not in cited_stems:
                orphans.add(source)
    state.citers = citers
    state.orphaned_sources = {
        source: paths
        for source in sorted(orphans)
        if tables.build_source_key(source) not in cited_keys
        and (paths := _list_source_files(db, vault, source))
    }
    vault.policy.clear_path_cache()


def prune_deleted_files(vault: Vault) -> None:
    """Remove the names of deleted pages and sources from the privacy state, as a purge requires."""
    from awiki.vault import archive

    vault.policy.reload_state()
    state = vault.policy.state
    for source, path in list(state.citers.items()):
        if _is_file(vault, path):
            continue
        raw_path = archive.find_raw_path(vault, _Citation([source]))
        if raw_path and not _is_file(vault, raw_path):
            del state.citers[source]
        else:
            state.citers[source] = ""
    state.orphaned_sources = {
        source: paths
        for source, paths in state.orphaned_sources.items()
        if any(_is_file(vault, path) for path in paths)
    }
    state.conflicted_notes = [path for path in state.conflicted_notes if _is_file(vault, path)]
    state.save_changes()


def _is_tracked(vault: Vault, source: str) -> bool:
    """Return False for a transcript if every conversation is private to this caller anyway."""
    return not (vault.policy.hides_conversations and "raw/sessions/" in source)


def _list_source_files(db: Connection, vault: Vault, source: str) -> list[str]:
    """Return the existing files that were private because a private page cited `source`."""
    from awiki.vault import archive

    if paths := archive.list_source_files(vault, _Citation([source])):
        return paths
    vault_layout, key = layout.Layout(vault), tables.build_source_key(source)
    known_paths = vault.policy.state.orphaned_sources.get(source, [])

    def can_inherit(path: str) -> bool:
        if not names.is_note(path):
            return vault_layout.classify_path(path) in layout.PRIVACY_INHERITING_KINDS
        return (
            vault_layout.classify_note(_load_note(vault, path)) in layout.PRIVACY_INHERITING_KINDS
        )

    return [
        path
        for path in catalog.list_files(db)
        if key in map(tables.build_source_key, (path, path.rpartition("/")[2]))
        and (path in known_paths or can_inherit(path))
    ]


def track_conflict_copies(
    vault: Vault, listings: dict[str, scanner.DirectoryListing], changed_paths: Iterable[str]
) -> tuple[set[str], dict[str, str]]:
    """Make a note and its conflict copies private if one of them is; either may have the flag.

    Return the notes to reindex because of `changed_paths`, which includes deleted notes, and the
    original of each conflict copy among them.
    """
    state = vault.policy.state
    private_paths = {path for path in state.conflicted_notes if _is_file(vault, path)}
    affected_paths: set[str] = set()
    originals: dict[str, str] = {}
    for original, copies in _group_copies(listings, changed_paths).items():
        has_original = _is_file(vault, original)
        copies = [path for path in copies if _is_file(vault, path)]
        if not has_original:
            # The copies of a deleted note keep the privacy that they had.
            originals.update(
                dict.fromkeys(filter(conflict_copies.is_conflict_copy, copies), original)
            )
            affected_paths.update(copies)
            continue
        original_note = _load_note(vault, original)
        group = [original_note]
        for note in (_load_note(vault, path) for path in copies):
            if conflict_copies.is_conflict_copy(note.path) or _is_same_text(note, original_note):
                originals[note.path] = original
            if note.path in originals or _has_same_start(note, original_note):
                group.append(note)
        affected_paths.update([original, *copies])
        private_paths.difference_update([original, *copies])
        if any(note.is_private for note in group):
            private_paths.update(note.path for note in group if not note.is_private)
    state.conflicted_notes = sorted(private_paths)
    vault.policy.clear_path_cache()
    return affected_paths, originals


def _group_copies(
    listings: dict[str, scanner.DirectoryListing], changed_paths: Iterable[str]
) -> dict[str, list[str]]:
    """Return the possible copies of each original, if one of them or it is in `changed_paths`."""

    def get_original(path: str) -> str:
        original = conflict_copies.get_original_path(path)
        return conflict_copies.strip_copy_number(path) if original == path else original

    paths = set(changed_paths)
    changed_originals = paths | set(map(get_original, paths))
    candidates = set(paths)
    for directory, listing in listings.items():
        joined_names = b"/".join(listing.note_sizes).decode()
        if conflict_copies.may_contain_copy(joined_names):
            candidates.update(f"{directory}/{name}".lstrip("/") for name in joined_names.split("/"))
        else:
            numbered_names = conflict_copies.list_numbered_names(joined_names)
            candidates.update(f"{directory}/{name}".lstrip("/") for name in numbered_names)
    groups: dict[str, list[str]] = {}
    for path in sorted(candidates):
        if (original := get_original(path)) != path and original in changed_originals:
            groups.setdefault(original, []).append(path)
    return groups


def _is_file(vault: Vault, path: str) -> bool:
    absolute_path = os.path.join(vault.root, path)
    return os.path.isfile(absolute_path) and not os.path.islink(absolute_path)


def _load_note(vault: Vault, path: str) -> Note:
    # Imported here, since an update that only deletes does not need the parser.
    from awiki.index import entries

    return entries.load_note(vault.root, path)[0]


def _is_same_text(note: Note, original: Note) -> bool:
    """Return whether the two bodies are equal, or have one title and differ by appended text."""
    shorter, longer = sorted((note.body.strip(), original.body.strip()), key=len)
    title = note.get_property_text("title")
    has_same_title = bool(title) and title == original.get_property_text("title")
    return bool(shorter) and (shorter == longer or (has_same_title and longer.startswith(shorter)))


def _has_same_start(note: Note, original: Note) -> bool:
    """Return whether the two notes have the same title or the same first line."""
    first_line, original_line = (item.body.strip().partition("\n")[0] for item in (note, original))
    return note.title == original.title or (bool(first_line) and first_line == original_line)
