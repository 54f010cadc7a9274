"""Whether a vault uses git. Every operation loads this module, so it defers its imports."""

import os

from awiki.core.errors import AwikiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from awiki.vault.vault import Vault


def is_enabled(vault: Vault) -> bool:
    """Return whether `awiki git init` was run for `vault` on this machine.

    A `.git` directory is not sufficient, because the user or another tool may manage it.
    """
    return os.path.exists(f"{vault.root}/.git") and vault.root in vault.get_setting("git.vaults")


def require_enabled(vault: Vault) -> None:
    """Raise AwikiError unless `is_enabled(vault)`."""
    if not is_enabled(vault):
        raise AwikiError(f"git is not enabled for {vault.root}; run `awiki git init` first")


def commit_writes(vault: Vault, action: str, paths: list[str], apply: Callable[[], None]) -> None:
    """The `CommitHook` that calls `apply` and commits `paths`, if git is enabled for `vault`."""
    if not is_enabled(vault):
        return apply()
    from awiki.git import commits

    with commits.commit_operation(vault, action, paths):
        return apply()
