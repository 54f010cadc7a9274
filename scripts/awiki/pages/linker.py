"""Formatting links according to the vault's Obsidian settings, and the `link` operation."""

from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.index import catalog, database, entries, lookup
from awiki.markdown import frontmatter, links, masked_note, names, updated_property
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import editor, merge_base
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


def build_resolver(vault: Vault) -> LinkResolver:
    """Return a link resolver for the files that `vault` contains now."""
    return LinkResolver(database.query_index(vault, catalog.list_files))


def get_link_format(vault: Vault) -> str:
    """Return Obsidian's `newLinkFormat` setting: shortest, relative or absolute."""
    return str(vault.get_obsidian_settings("app").get("newLinkFormat", "shortest"))


def format_link(
    vault: Vault, link_resolver: LinkResolver, path: str, source_path: str, display_text: str = ""
) -> str:
    """Return a link to `path` that Obsidian resolves from the note at `source_path`.

    The vault's settings select the path format, and wikilink or Markdown syntax.
    """
    target = link_resolver.make_target(path, source_path, get_link_format(vault))
    if not vault.get_obsidian_settings("app").get("useMarkdownLinks"):
        return links.format_link(target, display_text)
    extension = path[-3:] if names.is_note(path) and not names.is_note(target) else ""
    return links.format_link(
        target + extension, display_text or names.get_stem(path), markdown=True
    )


_RELATED_HEADINGS = ("related", "related pages", "related notes", "see also")


class LinkResult(Record):
    """`action` is linked, or unchanged if `path` already linked to `target`. `link` is its text."""

    path: str
    target: str
    link: str
    action: str
    id: str

    path_fields = ("path", "target")


def link_pages(vault: Vault, page: str, target: str) -> LinkResult:
    """Add a link to `target` under the Related heading of `page`, unless it already has one."""
    return retry_on_conflict(lambda: _write_link(vault, page, target))


def _write_link(vault: Vault, page: str, target: str) -> LinkResult:
    with Transaction(vault, "link") as transaction:
        path, target_path = lookup.find_path(vault, page), lookup.find_path(vault, target)
        if not names.is_note(path) or names.is_within(path, vault.get_managed_path("raw")):
            raise AwikiError(f"{path} is not a page; links are added to Markdown pages only")
        if path == target_path:
            raise AwikiError(f"{page!r} and {target!r} both resolve to {path}; give two pages")
        stored_note = Note(path, transaction.read_text(path))
        note, link_resolver = masked_note.mask_spans(stored_note), build_resolver(vault)
        if link_text := find_link_text(note, link_resolver, target_path):
            return LinkResult(path, target_path, link_text, "unchanged", "")
        title = (
            entries.load_note(vault.root, target_path)[0].title
            if names.is_note(target_path)
            else ""
        )
        display_text = transaction.redact_secrets(title)
        text = add_related_link(
            note, format_link(vault, link_resolver, target_path, path, display_text)
        )
        if change := updated_property.build_change(note):
            text = frontmatter.update_properties(text, change)
        if not (link_text := find_link_text(Note(path, text), link_resolver, target_path)):
            raise AwikiError(
                f"a link added to {path} would not resolve to {target_path}; add it manually"
            )
        merge_base.preserve_merge_base(transaction, stored_note)
        transaction.write_file(path, masked_note.restore_spans(text, stored_note))
        transaction.append_log(path, target_path)
    return LinkResult(path, target_path, link_text, "linked", transaction.id)


def find_link_text(note: Note, link_resolver: LinkResolver, target_path: str) -> str:
    """Return the source text of the first link in `note` to `target_path`, or ""."""
    for candidate in note.links:
        if link_resolver.resolve_target(candidate.target, note.path) == target_path:
            return candidate.source_text
    return ""


def add_related_link(note: Note, link_text: str) -> str:
    """Return the text of `note` with `link_text` listed under Related, adding that if missing."""
    heading_keys = [names.normalize_name(heading.text) for heading in note.headings]
    for name in _RELATED_HEADINGS:
        if heading_keys.count(name) == 1:
            return editor.write_section(note, name, f"- {link_text}", replace=False)
    return editor.append_block(note, f"## Related\n\n- {link_text}")
