"""The displayed text of a generated note, which may name pages that became private since."""

from awiki.markdown.note import Note
from awiki.pages import activity, index_page
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault


def mask_private_names(vault: Vault, note: Note) -> Note:
    """Return `note`, which is index.md, log.md or a report, without the names of private pages."""
    if index_page.has_outdated_entry(vault, note):
        with Transaction(vault, "index", dry_run=True) as transaction:
            return Note(note.path, index_page.render_index_page(transaction, note.text)[0])
    lines = note.text.split("\n")
    return Note(note.path, "\n".join(activity.mask_log_lines(vault, lines)))
