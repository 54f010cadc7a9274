"""Selecting and opening vaults. A vault is named or configured, never guessed."""

import os

from awiki.core import app_directories
from awiki.core.errors import AwikiError, NotFoundError
from awiki.vault import registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.vault.vault import CommitHook, Vault

# A vault's name or path. None selects by environment variable or configuration.
VaultSelector = str | os.PathLike[str] | None


def get_default_path() -> str:
    """Return the directory of the default vault in config.yaml, or ""."""
    return next((entry.path for entry in registry.list_configured_vaults()), "")


def _find_entries(selector: VaultSelector, cwd: str = "") -> list[registry.VaultConfig]:
    name = os.fspath(selector or os.environ.get("AWIKI_VAULT", ""))
    registered_entries = [] if "/" in name else registry.list_available_vaults(cwd)
    entries = [entry for entry in registered_entries if entry.name == name or not name]
    path = name or os.environ.get("OBSIDIAN_VAULT_PATH", "")
    return entries or (
        [registry.VaultConfig("", app_directories.expand_path(path))] if path else []
    )


def select_vaults(selector: VaultSelector = None, cwd: str = "") -> list[registry.VaultConfig]:
    """Return the vault that `selector` or the environment names, else all, the default first."""
    entries = _find_entries(selector, cwd)
    if not entries:
        raise NotFoundError("no vault is set up; run `awiki init PATH`, or pass --vault PATH")
    return entries


def get_selected_path(selector: VaultSelector = None) -> str:
    """Return the directory of the vault that `selector` names or of the default vault, or ""."""
    return next((entry.path for entry in _find_entries(selector)), "")


def open_entry(
    entry: registry.VaultConfig,
    *,
    caller: str = "",
    hides_conversations: bool = False,
    is_admin: bool = False,
    commit_hook: CommitHook | None = None,
) -> Vault:
    """Open the local vault `entry`, and roll back a transaction that was killed.

    The keyword parameters are those of `Vault`.
    """
    # Deferred, because a tool hook selects vaults without opening them.
    from awiki.vault.vault import Vault

    if entry.url:
        raise AwikiError(f"{entry.name} is a remote vault; run this on the machine that serves it")
    if not os.path.isdir(entry.path):
        raise NotFoundError(
            f"there is no vault at {entry.path}; check the path, or run `awiki init`"
        )
    vault = Vault(
        entry.path,
        caller=caller,
        hides_conversations=hides_conversations,
        is_admin=is_admin,
        commit_hook=commit_hook,
    )
    if os.path.exists(vault.pending_file):
        from awiki.vault.transaction import roll_back_pending

        roll_back_pending(vault)
    return vault


def open_vault(selector: VaultSelector = None, *, commit_hook: CommitHook | None = None) -> Vault:
    """Open the vault that `selector` names, or the default vault, for its owner."""
    return open_entry(select_vaults(selector)[0], commit_hook=commit_hook)
