"""Resolving a PAGE argument (a path, file name, title or alias) to a file."""

import os

from awiki.core.errors import AwikiError, NotFoundError
from awiki.index import catalog, database, visibility
from awiki.markdown import conflict_copies, names
from awiki.vault import layout
from awiki.vault.access_policy import is_dot_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from awiki.vault.vault import Vault

_MAX_LISTED_PATHS = 10


class AmbiguousNameError(AwikiError):
    """`name` matches several `paths`. `hint` tells the user how to select one."""

    def __init__(self, name: str, paths: list[str], hint: str = "use the full path") -> None:
        omitted_count = len(paths) - _MAX_LISTED_PATHS
        suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
        super().__init__(
            f"{name!r} could be {', '.join(paths[:_MAX_LISTED_PATHS])}{suffix}; {hint}"
        )


def find_path(vault: Vault, name: str) -> str:
    """Return the vault-relative path of the one readable file that matches `name`."""
    paths = list_matching_paths(vault, name)
    if len(paths) > 1:
        raise AmbiguousNameError(name, paths)
    if paths:
        return paths[0]
    # For a client of a server, an unreadable file is indistinguishable from a missing one.
    if not vault.policy.is_remote and (path := _match_path(vault, name)):
        raise AwikiError(f"{name} is {'a dot file' if is_dot_path(path) else 'private'}")
    # Raises the more specific error for a path outside the vault.
    vault.resolve_path(name.lstrip("/") or "-")
    raise create_not_found_error(name)


def create_not_found_error(name: str) -> NotFoundError:
    return NotFoundError(f"no page is called {name!r}; `awiki search` finds pages by content")


def find_note(vault: Vault, name: str) -> str:
    """Return the path of the one readable file that matches `name`, which must be Markdown."""
    path = find_path(vault, name)
    if not names.is_note(path):
        raise AwikiError(f"{path} is not a Markdown note")
    return path


def list_matching_paths(vault: Vault, name: str) -> list[str]:
    """Return the path of every readable file that matches `name`."""
    name = name.strip()
    if names.is_wikilink(name):
        name = names.split_wikilink(name)[0]

    def select_matches(db: Connection) -> list[str]:
        path = _match_path(vault, name)
        if path and vault.policy.is_remote and not visibility.select_readable(db, vault, [path]):
            path = ""
        paths = [path] if path else _match_name(db, vault, name) or _match_suffix(db, name)
        # A symlink is as readable as its target.
        real_paths = list(map(vault.get_relative_path, paths))
        readable_paths = visibility.select_readable(db, vault, real_paths)
        return [path for path in real_paths if path in readable_paths]

    return database.query_index(vault, select_matches) if name else []


def _match_path(vault: Vault, name: str) -> str:
    """Return the file at the path `name`, or "".

    `.md` is implied only if `name` has a directory, since a bare name may be another page's title.
    """
    for path in (name, f"{name}.md") if "/" in name else (name,):
        if os.path.isfile(os.path.join(vault.root, path)):
            return vault.get_relative_path(path)
    return ""


def _match_name(db: Connection, vault: Vault, name: str) -> list[str]:
    """Match file names, titles and aliases. A page hides its source, which shares its title."""
    pages = catalog.list_pages(
        db, catalog.PageFilter().require_name(name).require_readable(vault.policy)
    )
    if note_paths := [page.path for page in pages if page.kind == layout.NOTE]:
        return note_paths
    if not all(conflict_copies.is_conflict_copy(page.path) for page in pages):
        pages = [page for page in pages if not conflict_copies.is_conflict_copy(page.path)]
    cited_paths = {source for page in pages for source in page.sources}
    return [page.path for page in pages if page.path not in cited_paths]


def _match_suffix(db: Connection, name: str) -> list[str]:
    suffixes = (names.normalize_name(f"/{name}"), names.normalize_name(f"/{name}.md"))
    return sorted(
        path
        for path in catalog.list_files(db)
        if names.normalize_name(f"/{path}").endswith(suffixes)
    )
