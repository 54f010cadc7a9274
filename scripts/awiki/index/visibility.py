"""Whether the caller may read a path: the vault's `AccessPolicy` combined with the index."""

from awiki.index import catalog, database
from awiki.markdown import names
from awiki.vault import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

    from awiki.vault.vault import Vault


def can_read(vault: Vault, path: str) -> bool:
    """Return whether the caller of `vault` may see `path`. For several, use `filter_readable`."""
    return bool(filter_readable(vault, [path]))


def filter_readable(vault: Vault, paths: Iterable[str]) -> set[str]:
    """Return those of the vault-relative `paths` that the caller of `vault` may see.

    A path need not exist. Symlinks are not resolved; pass the result of `get_relative_path`.
    """
    unique_paths = set(paths)
    return database.query_index(vault, lambda db: select_readable(db, vault, unique_paths))


def select_readable(db: Connection, vault: Vault, paths: Iterable[str]) -> set[str]:
    """The form of `filter_readable` for use inside a query on `db`."""
    kinds = _select_kinds(db, vault, set(filter(vault.policy.can_read, paths)))
    return {path for path, kind in kinds.items() if kind != layout.PRIVATE}


def classify_paths(vault: Vault, paths: Iterable[str]) -> dict[str, str]:
    """Return the kind of each of `paths`, attachments included, with inherited privacy applied."""
    if not (unique_paths := set(paths)):
        return {}
    return database.query_index(vault, lambda db: _select_kinds(db, vault, unique_paths))


def _select_kinds(db: Connection, vault: Vault, paths: set[str]) -> dict[str, str]:
    kinds = catalog.get_indexed_kinds(db, paths)
    if unindexed_paths := paths - kinds.keys():
        vault_layout = layout.Layout(vault)
        for path in unindexed_paths:
            kind = vault_layout.classify_path(path)
            is_inherited = kind in layout.PRIVACY_INHERITING_KINDS and catalog.has_private_citer(
                db, path
            )
            kinds[path] = layout.PRIVATE if is_inherited or _has_private_variant(db, path) else kind
    return kinds


def _has_private_variant(db: Connection, path: str) -> bool:
    """Return whether `path` differs from a private note's only in case or Unicode form.

    On macOS both spellings open the same file.
    """
    if not names.is_note(path):
        return False
    page_filter = (
        catalog.PageFilter()
        .require_name(names.get_stem(path))
        .require_values("kind", [layout.PRIVATE])
    )
    return any(
        names.normalize_name(page.path) == names.normalize_name(path)
        for page in catalog.list_pages(db, page_filter)
    )
