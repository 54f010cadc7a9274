"""The operations that add, remove and list mirrored repositories and web pages."""

import contextlib
import os

from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.sources import origins
from awiki.sources.subscriptions import mirrors, registry, repositories
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class Reference(Record):
    """`type` is "repository" or "page", and `folder` is the mirror's directory.

    `files` (a count), `commit` and `updated` come from the manifest.
    """

    id: str
    url: str
    type: str
    subpath: str
    folder: str
    files: int
    commit: str
    updated: str


class RemoveReferenceResult(Record):
    """`removed` lists the deleted notes, and `kept` those that the user had edited or moved."""

    id: str
    removed: list[str]
    kept: list[str]

    path_fields = ("removed",)


def add_ref(
    vault: Vault, url: str, *, subpath: str = "", id: str | None = None, force: bool = False
) -> Reference:
    """Mirror the web page at `url`, or the documents under `subpath` of the repository at `url`.

    A source that cannot be read is not registered. With `force`, the source overrides conflicting
    edits in notes that remain from an earlier mirror of it.
    """
    address, subpath = repositories.validate_address(url), repositories.normalize_subpath(subpath)
    registry.check_vault_initialized(vault)
    can_be_page = origins.is_http_url(address) and not (subpath or address.endswith(".git"))
    is_page = can_be_page and not repositories.is_repository(address)
    options = {"type": mirrors.PAGE_TYPE if is_page else mirrors.REPOSITORY_TYPE}
    options |= {"subpath": subpath} if subpath else {}
    id = id or repositories.derive_reference_id(address)
    subscription = registry.Subscription(id, registry.REFERENCE_KIND, address, options)
    is_new = registry.add_subscription(vault, subscription)
    try:
        _run_initial_update(vault, subscription, force)
    finally:
        if is_new and not _is_manifest_of(mirrors.read_manifest(vault, id), subscription):
            _unregister_reference(vault, subscription)
    return _describe_reference(vault, subscription)


def _is_manifest_of(manifest: mirrors.Manifest, subscription: registry.Subscription) -> bool:
    expected = subscription.location, mirrors.get_subpath(subscription)
    return (manifest.url, manifest.subpath) == expected


def _run_initial_update(vault: Vault, subscription: registry.Subscription, force: bool) -> None:
    """Update the mirror of `subscription`. Raises AwikiError if that fails or mirrors no file."""
    manifest = mirrors.read_manifest(vault, subscription.id)
    if manifest.url and not _is_manifest_of(manifest, subscription):
        raise ConflictError(
            f"{subscription.id} is a mirror of {manifest.url}; pass another id with --id"
        )
    options = registry.UpdateOptions(force=force)
    result = registry.run_update(vault, subscription, mirrors.update_mirror, options)
    if result.error or not mirrors.read_manifest(vault, subscription.id).files:
        raise AwikiError(result.error or f"no document of {subscription.location} could be read")


def list_references(vault: Vault) -> list[Reference]:
    """Return the mirrored references."""
    subscriptions = registry.list_subscriptions(vault, registry.REFERENCE_KIND)
    return [_describe_reference(vault, subscription) for subscription in subscriptions]


def remove_ref(vault: Vault, name: str) -> RemoveReferenceResult:
    """Unregister the reference whose id or URL is `name`, and delete its unedited notes."""
    subscription = registry.get_subscription(vault, registry.REFERENCE_KIND, name)

    def run_transaction() -> RemoveReferenceResult:
        with Transaction(vault, "refs") as transaction:
            deleted, kept = mirrors.Mirror(transaction, subscription).delete_notes()
            return RemoveReferenceResult(subscription.id, deleted, kept)

    result = retry_on_conflict(run_transaction)
    mirror_root = vault.resolve_path(mirrors.get_mirror_directory(vault, subscription.id))
    for directory, _, _ in os.walk(mirror_root, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
    _unregister_reference(vault, subscription)
    return result


def _unregister_reference(vault: Vault, subscription: registry.Subscription) -> None:
    registry.remove_subscription(vault, subscription)
    repositories.delete_clone(mirrors.get_clone_path(vault, subscription))


def _describe_reference(vault: Vault, subscription: registry.Subscription) -> Reference:
    manifest = mirrors.read_manifest(vault, subscription.id)
    return Reference(
        id=subscription.id,
        url=subscription.location,
        type=subscription.options.get("type", mirrors.REPOSITORY_TYPE),
        subpath=mirrors.get_subpath(subscription),
        folder=mirrors.get_mirror_directory(vault, subscription.id),
        files=len(manifest.files),
        commit=manifest.commit,
        updated=manifest.updated,
    )
