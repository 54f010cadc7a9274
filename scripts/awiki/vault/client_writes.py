"""The checks on a note that a server's client writes, and the `author` that the server sets."""

from awiki.core.errors import ForbiddenError
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.vault import authorship, layout
from awiki.vault.authorship import AUTHOR, HANDOFF, PINNED_BY, RULE
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

# Everybody appends to these.
_AUTHORLESS_TYPES = ("daily-log", "chronicle")


def check_write(
    transaction: Transaction, path: str, content: bytes, *, is_text_edit: bool
) -> bytes:
    """Return `content` for `path`, with an `author` that the client did not choose.

    That is the client's token for a new page, and the current `author` otherwise. Raises
    ForbiddenError for a change that the token may not make. Unless `is_text_edit`, the change is
    mechanical, as when `rename` rewrites a link, and is permitted in another person's rule.
    """
    vault = transaction.vault
    vault.policy.require_writable(path)
    if not _can_have_author(vault, path):
        return content
    old_content = transaction.read_bytes(path)
    note, old_note = (
        Note(path, data.decode(errors="surrogateescape")) for data in (content, old_content or b"")
    )
    _require_own_sources(transaction, note, old_note)
    is_new = old_content is None and authorship.get_type(note.properties) not in _AUTHORLESS_TYPES
    author = vault.policy.caller if is_new else old_note.properties.get(AUTHOR)
    if vault.policy.has_write_limits and author != vault.policy.caller:
        _require_same_injection(note, old_note, is_text_edit=is_text_edit)
    text = _set_server_properties(note, old_note, vault.policy.caller, author)
    return text.encode(errors="surrogateescape")


def _can_have_author(vault: Vault, path: str) -> bool:
    """Return False for attachments, sources, templates and generated files."""
    return (
        names.is_note(path)
        and not names.is_within(path, vault.get_managed_path("raw"))
        and layout.Layout(vault).classify_path(path) not in (layout.GENERATED, layout.TEMPLATE)
    )


def _set_server_properties(note: Note, old_note: Note, caller: str, author: object) -> str:
    """Return the text of `note` with `author`, and with the pins of others as in `old_note`."""
    new_keys = note.properties.keys() - old_note.properties.keys()
    changes: dict[str, object] = dict.fromkeys(key for key in new_keys if key.lower() == AUTHOR)
    changes[AUTHOR] = author
    pins, old_pins = (
        set(frontmatter.coerce_list(item.properties.get(PINNED_BY))) for item in (note, old_note)
    )
    if pins - {caller} != old_pins - {caller}:
        changes[PINNED_BY] = sorted((old_pins - {caller}) | (pins & {caller})) or None
    changes = {key: value for key, value in changes.items() if note.properties.get(key) != value}
    if not changes:
        return note.text
    note.require_valid_properties(note.path)
    text = frontmatter.update_properties(note.text, changes)
    properties = Note(note.path, text).properties
    if any(properties.get(key) != value for key, value in changes.items()):
        raise ForbiddenError(
            f"the server cannot set {' and '.join(changes)} in {note.path}",
            hint="remove that property",
        )
    return text


def _require_same_injection(note: Note, old_note: Note, *, is_text_edit: bool) -> None:
    """Raise ForbiddenError if `note` edits a personal page, or changes for whom it is injected."""

    def get_flags(page: Note) -> tuple[bool, ...]:
        page_type = authorship.get_type(page.properties)
        is_pinned = frontmatter.is_true(page.properties.get("pinned"))
        is_shared = authorship.is_shared(page.properties)
        return is_pinned, is_shared, page_type == RULE, page_type == HANDOFF

    author = authorship.get_author(old_note.properties) or "the vault's owner"
    if is_text_edit and authorship.is_personal(old_note.properties):
        raise ForbiddenError(
            f"{note.path} is a {authorship.get_type(old_note.properties)} of {author}, so changing "
            "it needs the role admin",
            hint="save a page of your own",
        )
    if get_flags(note) != get_flags(old_note):
        raise ForbiddenError(
            f"the author of {note.path} is {author}, so changing `pinned`, `shared`, or the type "
            "to or from rule or handoff needs the role admin"
        )


def _require_own_sources(transaction: Transaction, note: Note, old_note: Note) -> None:
    """Raise ForbiddenError if `note` adds a raw file to `sources` that is not in scope or staged.

    The citation would bring that file into the scope. The error does not depend on its existence.
    """
    if not (scope := transaction.vault.policy.topic_scope):
        return
    for source in set(note.sources).difference(old_note.sources):
        is_own = scope.has_file(source) or source in transaction.changed_paths
        if scope.is_raw_path(source) and not is_own:
            raise ForbiddenError(
                f"`sources` names {source}, which is not the source of a page in "
                f"{', '.join(scope.topics)}",
                hint="remove that item",
            )
