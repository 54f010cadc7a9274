"""The `git` command: enables git for a vault, and passes other arguments through to git."""

from awiki.core import git_program
from awiki.core.errors import AwikiError, issue_notice
from awiki.core.record import Record
from awiki.git import commits, stores
from awiki.git.stores import Store
from awiki.vault import config_editor, sync_services
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault


class InitGitResult(Record):
    """`action` is "created", "enabled" (for an existing repository) or "unchanged"."""

    path: str
    store: str
    action: str

    path_fields = ("path",)


def init_git(vault: Vault, store: str = stores.PAGES) -> InitGitResult:
    """Commit every later operation on `store`. A new repository starts with the current files."""
    target = Store(vault, store)
    action = "unchanged" if target.is_initialized else "enabled" if target.git.exists else "created"
    initialize_store(target)
    if action == "created":
        with Transaction(target.vault, "git init"):
            blocked_files = commits.commit_changes(target, "Start the history")
            commits.warn_about_blocked_files(blocked_files)
    return InitGitResult(target.vault.root, store, action)


def initialize_store(store: Store) -> None:
    """Create the repository of `store`. For the pages, also add the vault to `git.vaults`."""
    vault = store.vault
    store.create_repository()
    if store.name != stores.PAGES:
        return
    if vault.root not in (enabled_roots := vault.get_setting("git.vaults")):
        config_editor.edit_config_file(["git", "vaults"], [*enabled_roots, vault.root])
    if service := sync_services.detect_sync_service(vault):
        issue_notice(
            f"{service} seems to sync this vault too. A service that copies .git can corrupt it, "
            "and one that copies pages makes the same edit arrive twice; use one of the two"
        )


def run_git(vault: Vault, arguments: list[str], store_name: str = stores.PAGES) -> int:
    """Run `git ARGUMENTS` in the store `store_name` on the standard streams; return its status."""
    store = Store(vault, store_name)
    # The vault may be a subdirectory of a larger repository, which git finds without GIT_DIR.
    variables = {} if store.name == stores.PAGES else store.git.variables
    if variables and not store.git.exists:
        init_command = store.format_command("git init")
        raise AwikiError(f"the store {store.name} has no history yet; run {init_command}")
    return git_program.run_interactive(store.git.root, arguments, variables)
