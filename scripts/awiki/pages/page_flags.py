"""Pinning and superseding pages. Both are properties, so a user can also set them in Obsidian."""

from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.index import lookup
from awiki.markdown import frontmatter, links
from awiki.markdown.note import Note
from awiki.pages import editor, linker
from awiki.vault import authorship
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class PinResult(Record):
    """`action` is pinned, unpinned or unchanged. `id` is for undo."""

    path: str
    action: str
    id: str
    warnings: list[str]

    path_fields = ("path",)


def set_page_properties(transaction: Transaction, path: str, **properties: object) -> None:
    """Set `properties` on the note at `path`, as part of `transaction`. None removes a property."""
    note = Note(path, transaction.read_text(path))
    transaction.write_file(path, editor.update_properties(note, properties))


def pin_page(vault: Vault, page: str) -> PinResult:
    """Pin `page`, so that the caller's conversations in its project start with it."""
    return retry_on_conflict(lambda: _set_pinned(vault, page, is_pinned=True))


def unpin_page(vault: Vault, page: str) -> PinResult:
    """Remove the caller's pin from `page`."""
    return retry_on_conflict(lambda: _set_pinned(vault, page, is_pinned=False))


def _set_pinned(vault: Vault, page: str, *, is_pinned: bool) -> PinResult:
    command, action = ("pin", "pinned") if is_pinned else ("unpin", "unpinned")
    with Transaction(vault, command) as transaction:
        path = lookup.find_note(vault, page)
        note = Note(path, transaction.read_text(path))
        set_page_properties(transaction, path, **_build_pin_changes(vault, note, is_pinned))
        transaction.append_log(path)
        warnings = _get_pin_warnings(vault, path) if is_pinned else []
    return PinResult(path, action if transaction.id else "unchanged", transaction.id, warnings)


def _build_pin_changes(vault: Vault, note: Note, is_pinned: bool) -> dict[str, object]:
    """Return the property changes for the caller's pin. On a teammate's page it is `pinned_by`."""
    properties, name = note.properties, authorship.get_pin_name(vault)
    is_own_page = authorship.is_own_page(vault, properties)
    old_names = frontmatter.coerce_list(properties.get(authorship.PINNED_BY))
    new_names = set(old_names) - {name} | ({name} if is_pinned and not is_own_page else set())
    changes: dict[str, object] = {}
    if new_names != set(old_names):
        changes[authorship.PINNED_BY] = sorted(new_names) or None
    # The `pinned` of a shared page is everybody's.
    if is_own_page or (not is_pinned and authorship.is_shared(properties)):
        changes["pinned"] = is_pinned or None
    return changes


def _get_pin_warnings(vault: Vault, path: str) -> list[str]:
    """Return a warning if the session start block would omit `path` although it is pinned."""
    # Deferred, so that callers that only set properties do not load the search modules.
    from awiki.search import start_context

    warning = (
        f"{path} will not be offered: the start block excludes pages outside "
        "`context.folders`, superseded, deprecated and closed pages, conversations, sources, "
        "daily logs and the home page"
    )
    return [] if start_context.can_offer_page(vault, path) else [warning]


def supersede_page(transaction: Transaction, old_path: str, new_path: str) -> None:
    """Mark `old_path` as superseded by `new_path`, and clear a mark in the opposite direction."""
    if old_path == new_path:
        raise AwikiError(f"{old_path} cannot supersede itself")
    link_resolver = linker.build_resolver(transaction.vault)
    link_resolver.add_path(new_path)
    successor_link = Note(new_path, transaction.read_text(new_path)).get_property_text(
        "superseded_by"
    )
    if successor_link == links.format_link(link_resolver.make_target(old_path, new_path)):
        set_page_properties(transaction, new_path, status=None, superseded_by=None)
    link_to_new_page = links.format_link(link_resolver.make_target(new_path, old_path))
    set_page_properties(transaction, old_path, status="superseded", superseded_by=link_to_new_page)
    transaction.append_log(old_path, new_path, action="supersede")
