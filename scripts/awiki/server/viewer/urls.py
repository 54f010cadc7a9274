"""The URLs of the viewer."""

from urllib.parse import quote, unquote, urlencode

from awiki.markdown.link_resolver import normalize_heading


def _quote_path(path: str) -> str:
    return quote(path, errors="replace")


def build_element_id(anchor: str) -> str:
    """Return the HTML id for a link's `anchor`: a heading, `A#B` for a subheading, or `^block`."""
    anchor = anchor.rpartition("#")[2].strip()
    if anchor.startswith("^"):
        return f"b-{anchor[1:].lower()}"
    return f"h-{normalize_heading(anchor).replace(' ', '-')}"


def build_page_url(path: str, anchor: str = "") -> str:
    fragment = anchor and f"#{quote(build_element_id(anchor), errors='replace')}"
    return f"/page/{_quote_path(path)}{fragment}"


def parse_page_path(route: str) -> str:
    """Return the vault path in the `route` of a page, or "" for another route."""
    return unquote(route.removeprefix("/page/")) if route.startswith("/page/") else ""


def build_file_url(path: str) -> str:
    return f"/file/{_quote_path(path)}"


def build_url(route: str, /, **parameters: object) -> str:
    """Return `route` with those of `parameters` that are not empty as its query."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{route}?{query}" if query else route


def build_obsidian_url(vault_root: str, path: str, *, is_local: bool) -> str:
    """Return the URI that opens `path` in Obsidian. Unless `is_local`, it omits `vault_root`."""
    if is_local:
        return f"obsidian://open?path={quote(f'{vault_root}/{path}', safe='', errors='replace')}"
    vault_name = quote(vault_root.rpartition("/")[2], safe="", errors="replace")
    return f"obsidian://open?vault={vault_name}&file={quote(path, safe='', errors='replace')}"


def sanitize_local_url(url: str) -> str:
    """Return `url` if it is a path on this server, and otherwise `/`."""
    is_local = url.startswith("/") and url[1:2] not in ("/", "\\") and url.isprintable()
    return url if is_local else "/"
