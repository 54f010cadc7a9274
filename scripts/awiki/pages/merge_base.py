"""Preserving the merge base of a rendered page before awiki edits the page."""

from awiki.markdown.note import Note
from awiki.vault import archive
from awiki.vault.transaction import Transaction


def is_unedited_render(note: Note) -> bool:
    """Return whether `note` was rendered from a source and still matches its `render_hash`."""
    return note.get_property_text("render_hash") == note.render_hash


def preserve_merge_base(transaction: Transaction, note: Note) -> None:
    """Store the raw file of `note` as its merge base, if it has none. Call before editing `note`.

    An unedited page serves as its own base in the three-way merge of a reingest, so an edit could
    destroy the only base.
    """
    if not is_unedited_render(note):
        return
    raw_path = archive.find_raw_path(transaction.vault, note)
    if raw_path and archive.is_raw_unmodified(transaction.vault, raw_path):
        base_path = archive.get_rendered_base_path(raw_path)
        if transaction.read_bytes(base_path) is None:
            transaction.create_file(base_path, transaction.read_bytes(raw_path) or b"")
