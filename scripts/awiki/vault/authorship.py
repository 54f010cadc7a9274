"""Whose a page is in a vault that several people share. `author` is the name of a server token."""

import os

from awiki.core import app_directories, files
from awiki.markdown import frontmatter
from awiki.vault import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from awiki.vault.vault import Vault

type _Properties = Mapping[str, object]

AUTHOR, PINNED_BY = "author", "pinned_by"
# The vault's owner in `pinned_by`. It is not a valid name of a token.
OWNER = "(owner)"
RULE, HANDOFF = "rule", "handoff"


def get_author(properties: _Properties) -> str:
    return frontmatter.coerce_text(properties.get(AUTHOR))


def get_type(properties: _Properties) -> str:
    return frontmatter.coerce_text(properties.get("type")).lower()


def is_shared(properties: _Properties) -> bool:
    return frontmatter.is_true(properties.get("shared"))


def is_personal(properties: _Properties) -> bool:
    """Return whether hooks may inject the page with `properties` only for its author."""
    page_type = get_type(properties)
    return page_type == HANDOFF or (page_type == RULE and not is_shared(properties))


def _get_authors_path(vault: Vault) -> str:
    return os.path.join(vault.state_dir, "authors")


def _read_recorded_authors(vault: Vault) -> list[str]:
    return (files.read_text(_get_authors_path(vault)) or "").split()


def list_teammates(vault: Vault) -> list[str]:
    """Return the names of this machine's tokens, and of revoked ones that wrote to `vault`.

    Any other `author`, such as a book's, leaves a page the owner's. So does every `author` in a
    vault that was never served.
    """
    if not os.path.exists(_get_authors_path(vault)):
        return []
    path = os.path.join(app_directories.get_config_directory(), settings.SERVER_FILE)
    tokens = (settings.load_settings_file(path) or {}).get("tokens")
    return sorted({*_read_recorded_authors(vault), *(tokens if isinstance(tokens, dict) else ())})


def is_own_page(vault: Vault, properties: _Properties) -> bool:
    """Return whether the caller of `vault` wrote the page with `properties`."""
    author = get_author(properties)
    if vault.policy.is_remote:
        return author == vault.policy.caller
    return not author or author not in list_teammates(vault)


def get_pin_name(vault: Vault) -> str:
    """Return the caller's item in `pinned_by`."""
    return vault.policy.caller or OWNER


def is_pinned_for_caller(vault: Vault, properties: _Properties) -> bool:
    """Return whether the page with `properties` is pinned for the caller of `vault`.

    `pinned` is the author's pin, or everybody's if the page is shared. `pinned_by` lists others'.
    """
    if get_pin_name(vault) in frontmatter.coerce_list(properties.get(PINNED_BY)):
        return True
    return frontmatter.is_true(properties.get("pinned")) and (
        is_shared(properties) or is_own_page(vault, properties)
    )


def record_served(vault: Vault) -> None:
    """Record that `vault` has teammates. An unwritable state directory does not fail a read."""
    try:
        files.create_private_directory(vault.state_dir)
        os.close(os.open(_get_authors_path(vault), os.O_CREAT, files.PRIVATE_FILE_MODE))
    except OSError:
        return


def record_author(vault: Vault) -> None:
    """Add the caller's name to `list_teammates`. The caller holds the write lock."""
    authors = _read_recorded_authors(vault)
    if vault.policy.caller not in authors:
        text = "\n".join([*authors, vault.policy.caller, ""])
        files.write_private_file(_get_authors_path(vault), text.encode())
