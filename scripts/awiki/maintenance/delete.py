"""The delete operation."""

import os

from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.index import catalog, database, lookup, visibility
from awiki.index.link_graph import BrokenLink, LinkGraph
from awiki.markdown import names
from awiki.markdown.link_resolver import LinkResolver
from awiki.pages import show
from awiki.vault import layout, settings, trash
from awiki.vault.privacy_markers import SOURCES_MARKER
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class DeleteResult(Record):
    """`removed` lists every deleted file. `private` counts the broken links in private notes."""

    path: str
    id: str
    trash: str
    removed: list[str]
    broken: list[BrokenLink]
    private: int
    warnings: list[str]

    path_fields = ("path", "removed")


def delete_page(
    vault: Vault, page: str, *, purge: bool = False, dry_run: bool = False, expect: str = ""
) -> DeleteResult:
    """Move a file to the trash that the vault's settings name. Its source stays in `raw/`.

    `purge` instead erases the file, its source and every copy that awiki keeps, and cannot be
    undone. It also accepts a private page, by its full path. With `expect`, the hash that `show`
    returned, a file that has changed since is not deleted.
    """
    return retry_on_conflict(lambda: _delete_once(vault, page, purge, dry_run, expect))


def _delete_once(vault: Vault, page: str, purge: bool, dry_run: bool, expect: str) -> DeleteResult:
    action = "purge" if purge else "delete"
    with Transaction(vault, action, dry_run=dry_run, undoable=not purge) as transaction:
        path = (purge and _match_private_page(vault, page)) or lookup.find_path(vault, page)
        if path in (settings.WIKI_FILE, vault.get_managed_path("log.md")):
            raise AwikiError(f"{path} is not a page; delete only pages and attachments")
        if expect and expect != show.compute_content_hash(transaction.read_bytes(path) or b""):
            raise ConflictError(f"{path} has changed since it was read")
        trash_path, removed_paths, warnings = "", [path], []
        if purge:
            from awiki.maintenance.purge import PurgePlan

            purge_plan = PurgePlan(transaction, path)
            removed_paths, warnings = purge_plan.removed_paths, purge_plan.warnings
        broken_links, private_count = _find_broken_links(vault, set(removed_paths))
        if not purge:
            trash_path = trash.move_to_trash(transaction, path)
            transaction.append_log(path)
        elif not dry_run:
            purge_plan.execute_plan()
    if purge and not dry_run:
        purge_plan.finish_purge()
    if trash_path and vault.policy.is_remote:
        trash_path = "the server's trash"
    return DeleteResult(
        path, transaction.id, trash_path, removed_paths, broken_links, private_count, warnings
    )


def _match_private_page(vault: Vault, page: str) -> str:
    """Return the normalized path if `page` is a private page's path and the caller is local."""
    path = vault.get_relative_path(page) if os.path.isfile(os.path.join(vault.root, page)) else ""
    if vault.policy.is_remote:
        return ""
    if names.is_within(path, vault.get_managed_path("raw")):
        # A source is purged with its page, so it is accepted only if that was deleted.
        pages = database.query_index(vault, lambda db: catalog.list_citing_pages(db, path))
        if any(page.path != vault.get_managed_path(SOURCES_MARKER) for page in pages):
            return ""
    is_listed = path in database.query_index(vault, catalog.list_files)
    return path if is_listed and not visibility.can_read(vault, path) else ""


def _find_broken_links(vault: Vault, removed_paths: set[str]) -> tuple[list[BrokenLink], int]:
    """Return the readable files' links to `removed_paths`, and the number of the other links.

    Links in archived sources and generated files are ignored.
    """
    link_graph = LinkGraph(vault)
    resolver_after_delete = LinkResolver(
        candidate
        for path in sorted(removed_paths)
        for candidate in link_graph.list_candidates(path)
        if candidate not in removed_paths
    )
    incoming_edges = link_graph.find_incoming_edges(removed_paths)
    kinds = visibility.classify_paths(vault, incoming_edges.keys() - removed_paths)
    all_links = [
        BrokenLink(source, line, text, resolver_after_delete.resolve_target(target, source))
        for source in sorted(kinds)
        if kinds[source] not in (layout.SOURCE, layout.GENERATED)
        for _, target, _, line, text in incoming_edges[source]
    ]
    readable_paths = visibility.filter_readable(
        vault, (path for link in all_links for path in (link.path, link.now) if path)
    )
    readable_links = [link for link in all_links if link.path in readable_paths]
    for link in readable_links:
        if link.now and link.now not in readable_paths:
            link.now = "a private file"
    return readable_links, len(all_links) - len(readable_links)
