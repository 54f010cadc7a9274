"""Archiving the old days of the chronicle once they are distilled."""

import posixpath
from functools import partial

from awiki.core import dates
from awiki.curation import distillation
from awiki.index import catalog, database
from awiki.index.link_graph import LinkGraph
from awiki.markdown import frontmatter
from awiki.markdown.note import Note
from awiki.pages import page_flags, rename
from awiki.vault import conversation_layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_MIN_ARCHIVE_AGE = "30d"


def archive_chronicle(vault: Vault) -> list[str]:
    """Move the old, fully distilled days to `archive/`, and return their new paths.

    Search still finds them, and the links and `sources` of other pages are updated.
    """
    directory, cutoff_date = (
        vault.get_managed_path(conversation_layout.CHRONICLE_DIRECTORY),
        dates.parse_date_argument(_MIN_ARCHIVE_AGE),
    )
    new_paths = []
    for source in distillation.list_all_sources(vault):
        parent, name = posixpath.split(source.path)
        if parent == directory and source.done == source.lines and source.date < cutoff_date:
            new_path = f"{directory}/archive/{name}"
            if retry_on_conflict(partial(_move_day, vault, source.path, new_path)):
                new_paths.append(new_path)
    return new_paths


def _move_day(vault: Vault, old_path: str, new_path: str) -> bool:
    """Move `old_path` to `new_path`, update references to it, and return whether it was moved."""
    with Transaction(vault, "archive", background=True) as transaction:
        # Another process has just moved it, or a sync service has restored the old file.
        if transaction.read_bytes(old_path) is None or transaction.read_bytes(new_path) is not None:
            return False
        rename.move_with_links(transaction, LinkGraph(vault), old_path, new_path)
        for page in database.query_index(vault, lambda db: catalog.list_citing_pages(db, old_path)):
            note = Note(page.path, transaction.read_text(page.path))
            sources = frontmatter.coerce_citations(note.properties.get("sources"))
            if old_path in sources:
                sources = [new_path if source == old_path else source for source in sources]
                page_flags.set_page_properties(transaction, page.path, sources=sources)
    return True
