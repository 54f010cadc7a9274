"""The conventions of a Logseq graph: `key:: value` page properties, namespaces and backups."""

import re

from awiki.markdown import names

CONFIG_PATH = "logseq/config.edn"
BACKUP_DIRECTORIES = ("logseq/bak", "logseq/version-files")
# In the name of a page's file, this stands for the `/` of a namespace.
NAMESPACE_SEPARATOR = "___"
_PAGES_DIRECTORY = "pages"
_PROPERTY_BLOCK_PATTERN = r"\s*+(?:- )?((?:[ \t]*+[\w-]++::(?:[ \t][^\n]*+|\r)?(?:\n|\Z))++)"
_LIST_ITEM_PATTERN = r"#?\[\[([^\[\]]+)\]\]|#([^\s,#]+)|([^\s,#](?:(?!\[\[| #)[^,])*)"


def parse_page_properties(body: str) -> dict[str, str]:
    """Return the `key:: value` lines at the start of `body`, by lowercase key."""
    block = re.match(_PROPERTY_BLOCK_PATTERN, body) if "::" in body[:200] else None
    lines = (line.partition("::") for line in block[1].split("\n")) if block else ()
    return {key.strip().lower(): value.strip() for key, separator, value in lines if separator}


def split_page_list(value: str) -> list[str]:
    """Return the page names in `value`, such as `a, [[b, c]] #d`."""
    items = re.findall(_LIST_ITEM_PATTERN, value) if value else ()
    return ["".join(groups).strip() for groups in items]


def get_page_name(path: str) -> str:
    """Return the name that the file `path` encodes, such as `a/b` for `pages/a___b.md`, or ""."""
    stem = names.get_stem(path)
    if not (NAMESPACE_SEPARATOR in stem or "%" in stem) or not is_page_path(path):
        return ""
    from urllib.parse import unquote

    return unquote(stem.replace(NAMESPACE_SEPARATOR, "/"))


def is_page_path(path: str) -> bool:
    return path.split("/")[-2:-1] == [_PAGES_DIRECTORY]
