"""Pointing the links of an ingested Open Knowledge Format bundle at the pages of their targets."""

import posixpath
from collections.abc import Mapping

from awiki.markdown import frontmatter, link_edit, link_resolver, names
from awiki.markdown.note import Note
from awiki.pages import merge_base
from awiki.sources.extraction import PreparedSource
from awiki.sources.source_registry import SourceRegistry
from awiki.vault.transaction import Transaction

# The only files of a bundle that have no `type`.
RESERVED_NAMES = ("index.md", "log.md")


def link_bundle_pages(
    transaction: Transaction, registry: SourceRegistry, sources: Mapping[str, PreparedSource]
) -> None:
    """Rewrite the links of each page in `sources`, by page path, whose source is in a bundle."""
    typed_paths = {
        path for path, source in sources.items() if Note("", source.text).get_property_text("type")
    }
    for path, source in sources.items() if typed_paths else ():
        if path in typed_paths or posixpath.basename(source.origin) in RESERVED_NAMES:
            rewrite_links(transaction, registry, path, source.origin, {})


def rewrite_links(
    transaction: Transaction,
    registry: SourceRegistry,
    path: str,
    origin: str,
    origins_by_name: Mapping[str, str],
) -> None:
    """Point the links of the page `path`, ingested from `origin`, at the pages of their targets.

    A wikilink is rewritten only if `origins_by_name` has its normalized target.
    """
    page, edits = Note(path, transaction.read_text(path)), []
    for link in page.links:
        name = names.normalize_name(names.strip_md_suffix(link.target))
        if not link.target or (link.style == "wiki" and name not in origins_by_name):
            continue
        target_origins = (
            [origins_by_name[name]]
            if link.style == "wiki"
            else link_resolver.list_candidate_paths(link.target, origin)
        )
        candidates = map(registry.find_by_origin, target_origins)
        entry = next((entry for entry in candidates if entry and entry.pages), None)
        if entry and registry.can_read(entry):
            target = posixpath.relpath(f"/{entry.page}", posixpath.dirname(f"/{path}"))
            target = names.get_stem(entry.page) if link.style == "wiki" else target
            edits.append(link_edit.LinkEdit(link, target))
    if not edits:
        return
    text = link_edit.apply_link_edits(page.text, edits)
    if merge_base.is_unedited_render(page):
        text = frontmatter.update_properties(text, {"render_hash": Note(path, text).render_hash})
    transaction.write_file(path, text)
