"""Search options: filters by scope, date and path, and the search mode."""

import os

from awiki.core.errors import UsageError
from awiki.index import catalog, tables
from awiki.vault import authorship, layout
from awiki.vault.settings import SETTINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from awiki.vault.vault import Vault

SCOPES = {
    "notes": layout.NOTE,
    "sources": layout.SOURCE,
    "sessions": layout.SESSION,
    "communications": layout.THREAD,
    "all": "",
}


def build_scope_filter(vault: Vault, scope: str = "all") -> catalog.PageFilter:
    """Return a filter for the pages in `scope`, a key of `SCOPES`. `all` excludes threads."""
    if scope not in SCOPES:
        raise UsageError(f"invalid scope {scope!r}; use one of {', '.join(SCOPES)}")
    page_filter = catalog.PageFilter()
    if SCOPES[scope]:
        return page_filter.require_values("kind", [SCOPES[scope]])
    # Any condition slows the full-text query, so none is added in a vault without threads.
    has_threads = os.path.isdir(f"{vault.root}/{vault.get_managed_path(layout.THREADS_DIRECTORY)}")
    return page_filter.add_clause("pages.kind != ?", layout.THREAD) if has_threads else page_filter


def add_author_filter(page_filter: catalog.PageFilter, vault: Vault) -> catalog.PageFilter:
    """Exclude from `page_filter` the rules and handoffs that are another person's, and return it.

    A page without a token as its `author` is the owner's.
    """
    prefix = tables.PERSONAL_KEY
    if vault.policy.is_remote:
        condition = "key BETWEEN ? AND ? AND key != ?"
        keys = [prefix, f"{prefix}\U0010ffff", prefix + vault.policy.caller]
    elif keys := [prefix + name for name in authorship.list_teammates(vault)]:
        condition = f"key IN ({', '.join('?' * len(keys))})"
    else:
        return page_filter
    clause = f"pages.id NOT IN (SELECT page FROM keys WHERE {condition})"
    return page_filter.add_clause(clause, *keys)


def add_date_filter(page_filter: catalog.PageFilter, since: str | None, until: str | None) -> None:
    """Restrict `page_filter` to pages last updated from `since` to `until`, both inclusive."""
    for operator, text in ((">=", since), ("<=", until)):
        if text:
            from awiki.core import dates

            page_filter.add_clause(f"pages.updated {operator} ?", dates.parse_date_argument(text))


def add_path_filter(
    page_filter: catalog.PageFilter, include: Sequence[str], exclude_dirs: Sequence[str]
) -> None:
    """Restrict `page_filter` to paths that match a glob in `include` and are not in `exclude_dirs`.

    A glob or directory may match at any depth. An empty `include` matches every path.
    """
    condition = "'/' || lower(pages.path) GLOB lower(?)"
    if include:
        globs = ["*/" + glob.removeprefix("./").replace("**/", "*").strip("/") for glob in include]
        globs += [f"{directory}/*" for directory in globs]
        page_filter.add_clause(" OR ".join([condition] * len(globs)), *globs)
    for directory in exclude_dirs:
        page_filter.add_clause(f"NOT {condition}", f"*/{directory.removeprefix('./').strip('/')}/*")


def resolve_mode(vault: Vault, requested_mode: str | None) -> str:
    """Validate and return `requested_mode`, which defaults to the `search.mode` of `vault`."""
    modes = SETTINGS["search.mode"].choices
    if requested_mode and requested_mode not in modes:
        raise UsageError(f"invalid mode {requested_mode!r}; use one of {', '.join(modes)}")
    return requested_mode or str(vault.get_setting("search.mode"))
