"""Configures and fetches a store's remote, and compares the store with it."""

import re
from collections.abc import Callable

from awiki.core import app_directories
from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.git import commits, stores
from awiki.git.repository import mask_credentials
from awiki.git.stores import Store
from awiki.vault import settings
from awiki.vault.vault import Vault


class Remote(Record):
    """A fetched remote. `url` has no credentials, and `commit` is the tip of `branch`, or ""."""

    name: str
    url: str
    branch: str
    commit: str


class RemoteStatus(Record):
    """`ahead` counts unpushed commits, `behind` unpulled ones; `uncommitted` lists paths."""

    store: str
    remote: str = ""
    ahead: int = 0
    behind: int = 0
    uncommitted: tuple[str, ...] = ()
    problem: str = ""


def _get_remote_name(store: Store) -> str:
    branch = store.git.run_query("branch", "--show-current")
    return store.git.run_query("config", f"branch.{branch}.remote") or "origin"


def _get_remote_url(store: Store) -> str:
    if not store.is_initialized:
        return ""
    return store.git.run_query("config", f"remote.{_get_remote_name(store)}.url")


def normalize_url(url: str) -> str:
    """Return `url` unchanged, or as an absolute path if it is a local path. Raises UsageError."""
    if url.startswith("-") or not url.isprintable():
        raise UsageError(f"{mask_credentials(url)!r} is neither a URL nor a path")
    return url if re.match(r"[^/]+:", url) else app_directories.expand_path(url)


def select_stores(vault: Vault, store_name: str, url: str) -> list[str]:
    """Return `store_name` if set, the pages if `url` is set, or else each store with a remote."""
    if store_name or url:
        return [store_name or stores.PAGES]
    return [name for name in stores.STORE_NAMES if _get_remote_url(Store(vault, name))]


def create_no_remote_error(store: Store, command: str) -> AwikiError:
    """Return the error that tells the user to pass a URL for `store` to `command`."""
    return AwikiError(f"no remote is set; set it once: {store.format_command(f'{command} URL')}")


def map_stores[Result](
    vault: Vault,
    store_names: list[str],
    operation: Callable[[Store], Result],
    result_type: Callable[..., Result],
) -> list[Result]:
    """Return the result of `operation` for each of `store_names`.

    If it fails for a store, that result is `result_type(name, problem=message)`, and the
    remaining stores are still processed.
    """
    results = []
    for name in store_names:
        store = Store(vault, name)
        try:
            results.append(operation(store))
        except UsageError:
            raise
        except AwikiError as error:
            results.append(result_type(name, problem=str(error)))
    return results


def fetch_remote(store: Store, url: str = "") -> Remote:
    """Fetch the remote of `store`. If it has none, `url` becomes it, provided the fetch works."""
    git, current_url = store.git, _get_remote_url(store)
    name = _get_remote_name(store)
    if not (current_url or url):
        raise create_no_remote_error(store, "push")
    if current_url and url not in ("", current_url):
        hint = f"to change it, run {store.format_command(f'git remote set-url {name} URL')}"
        raise AwikiError(f"the remote is {mask_credentials(current_url)}; {hint}")
    if not current_url:
        git.run_command("remote", "add", "--", name, url)
    try:
        refspec = f"+refs/heads/*:refs/remotes/{name}/*"
        git.run_command("fetch", "--quiet", "--prune", "--no-tags", "--", name, refspec)
        branch = _choose_remote_branch(store, name)
        commit = git.resolve_commit(f"refs/remotes/{name}/{branch}")
        _check_remote_contents(store, commit)
    except AwikiError:
        if not current_url:
            git.run_command("remote", "remove", name)
        raise
    return Remote(name, mask_credentials(current_url or url), branch, commit)


def _choose_remote_branch(store: Store, remote_name: str) -> str:
    """Return the remote branch to sync with. The default branch name differs between machines."""
    git, local_branch = store.git, store.git.require_branch()
    if upstream := git.run_query("config", f"branch.{local_branch}.merge"):
        return upstream.removeprefix("refs/heads/")
    prefix = f"refs/remotes/{remote_name}/"
    ref_names = git.run_query("for-each-ref", "--format=%(refname:lstrip=3)", prefix).split()
    branches = [name for name in ref_names if name not in ("HEAD", *stores.STORE_NAMES)]
    if store.is_nested or local_branch in branches:
        return local_branch
    has_several_local_branches = "\n" in git.run_query("for-each-ref", "refs/heads/")
    if has_several_local_branches:
        return local_branch
    if len(branches) == 1:
        return branches[0]
    return next((name for name in ("main", "master") if name in branches), local_branch)


def _check_remote_contents(store: Store, commit: str) -> None:
    """Reject an unrelated `commit` of the wrong kind, so a mistyped URL writes no foreign files."""
    if not commit or store.is_nested:
        return
    is_vault = bool(store.git.run_query("ls-tree", commit, "--", settings.WIKI_FILE))
    if is_vault if store.name == stores.SKILLS else store.vault.is_initialized and not is_vault:
        head = store.git.resolve_commit()
        if not (head and store.git.run_query("merge-base", head, commit)):
            mismatch = "holds a vault, not skills" if is_vault else "has files but no wiki.yaml"
            raise AwikiError(f"that remote {mismatch}; check the URL")


def set_upstream(store: Store, remote: Remote) -> None:
    """Make the current branch track `remote`, so that plain git commands use it too."""
    branch = store.git.require_branch()
    store.git.run_command("config", f"branch.{branch}.remote", remote.name)
    store.git.run_command("config", f"branch.{branch}.merge", f"refs/heads/{remote.branch}")


def get_remote_status(vault: Vault, store: str = "") -> list[RemoteStatus]:
    """Fetch the remote of `store`, or of every store, and compare. No vault file changes."""
    selected = select_stores(vault, store, "")
    if not (store_names := [name for name in selected if _get_remote_url(Store(vault, name))]):
        raise create_no_remote_error(Store(vault), "push")
    return map_stores(vault, store_names, _compare_with_remote, RemoteStatus)


def _compare_with_remote(store: Store) -> RemoteStatus:
    remote, head = fetch_remote(store), store.git.resolve_commit()
    return RemoteStatus(
        store.name,
        remote.url,
        ahead=store.git.count_commits(head, excluding=remote.commit),
        behind=store.git.count_commits(remote.commit, excluding=head),
        uncommitted=tuple(commits.list_changed_paths(store)),
    )
