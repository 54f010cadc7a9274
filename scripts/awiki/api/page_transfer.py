"""`rename` across vaults. The page is deleted only after the other vault has stored it."""

import os
from typing import Any

from awiki.api import operations, router
from awiki.core.errors import AwikiError, ConflictError
from awiki.index import lookup
from awiki.markdown import names, private_spans
from awiki.pages import show
from awiki.pages.rename import RenameResult
from awiki.vault import registry
from awiki.vault.registry import VaultConfig


def move_across_vaults(
    vault_configs: list[VaultConfig], cwd: str, page: str, new: str, dry_run: bool = False
) -> RenameResult | None:
    """Move `page`, of one of `vault_configs`, to `new`, if that names another vault.

    Returns None for a rename within one vault. An interrupted move leaves the page in its vault
    or in both, and repeating the call completes it.
    """
    if ":" not in new:
        return None
    # `--vault` selects where the page is, and does not limit where it can go.
    known_configs = [*registry.list_available_vaults(cwd), *vault_configs]
    destination, stripped = router.strip_vault_prefixes(known_configs, {"new": new})
    if not destination:
        return None
    new = stripped["new"]
    source, page, is_ambiguous = _find_source(vault_configs, destination, page)
    if _is_same_vault(source, destination):
        return None
    shown = operations.call_operation(source, "show", {"page": page})
    _require_movable(shown)
    arguments = {"text": shown.text, "name": shown.path, "new": new}
    if is_ambiguous and not _has_duplicate(destination, arguments):
        raise AwikiError(
            f"both {source.name} and {destination.name} have a page called {page!r}",
            hint=f"give {source.name}:{shown.path} to move that one",
        )
    delete_arguments = {"page": f"./{shown.path}", "expect": shown.hash}
    # This fails before anything is written if the caller may not delete the page.
    deleted = operations.call_operation(source, "delete", delete_arguments | {"dry_run": True})
    received = operations.call_operation(
        destination, "receive_page", arguments | {"dry_run": dry_run}
    )
    received = router.qualify_result(received, destination.name)
    if not dry_run:
        try:
            deleted = operations.call_operation(source, "delete", delete_arguments)
        except (AwikiError, OSError) as error:
            raise AwikiError(
                f"{received.path} was written, but {shown.path} was not deleted ({error})",
                hint="repeat the command; if the page was edited, delete the copy first",
            ) from None
    deleted = router.qualify_result(deleted, source.name) if source.name else deleted
    return RenameResult(
        old=deleted.path,
        path=received.path,
        id=deleted.id,
        links=0,
        updated=[],
        private=deleted.private,
        unread=[],
        broken=[*deleted.broken, *received.broken],
        destination_id=received.id,
        redacted=received.redacted,
    )


def _is_same_vault(first: VaultConfig, second: VaultConfig) -> bool:
    """Compare by location, because one vault can be selected by a name and by its path."""
    if first.url or second.url:
        return first.url == second.url
    return os.path.realpath(first.path) == os.path.realpath(second.path)


def _find_source(
    vault_configs: list[VaultConfig], destination: VaultConfig, page: str
) -> tuple[VaultConfig, str, bool]:
    """Return the vault of `page`, the unprefixed `page`, and whether `destination` has one too."""
    source, stripped = router.strip_vault_prefixes(vault_configs, {"page": page})
    if source or len(vault_configs) == 1:
        return source or vault_configs[0], stripped["page"], False
    matches = router.list_page_matches(vault_configs, page)
    other_matches = [match for match in matches if not _is_same_vault(match[0], destination)]
    if len(other_matches) > 1:
        raise lookup.AmbiguousNameError(page, [f"{config.name}:{path}" for config, path in matches])
    if not other_matches:
        # Without any match, the default vault raises the error that gives the reason.
        return destination if matches else vault_configs[0], page, False
    return other_matches[0][0], page, len(matches) > 1


def _has_duplicate(destination: VaultConfig, arguments: dict[str, Any]) -> bool:
    """Return whether `destination` has the page from an interrupted move."""
    try:
        result = operations.call_operation(
            destination, "receive_page", arguments | {"dry_run": True}
        )
    except ConflictError:
        return False
    return bool(result.is_duplicate)


def _require_movable(page: show.ShowResult) -> None:
    """Raise AwikiError unless `page.text` is the whole content of a note that may be shared."""
    if not names.is_note(page.path):
        raise AwikiError(f"{page.path} is not a Markdown note, so it cannot move to another vault")
    if private_spans.remove_private_spans(page.text) != page.text:
        raise AwikiError(
            f"{page.path} has text inside <private>, which must stay in its vault",
            hint="move that text to another page first",
        )
    if show.compute_content_hash(page.text.encode()) != page.hash:
        raise AwikiError(f"{page.path} is not UTF-8 text", hint="save it as UTF-8")
