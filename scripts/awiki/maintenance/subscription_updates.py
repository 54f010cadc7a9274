"""The `update_followed` operation, which updates subscriptions of every kind."""

from awiki.curation import code_watch
from awiki.sources.subscriptions import accounts, mirrors, registry
from awiki.vault.vault import Vault

_UPDATERS: dict[str, registry.Updater] = {
    registry.DIRECTORY_KIND: code_watch.scan_directory,
    registry.REFERENCE_KIND: mirrors.update_mirror,
    registry.ACCOUNT_KIND: accounts.update_account,
}


def update_followed(
    vault: Vault,
    kind: str | None = None,
    name: str | None = None,
    *,
    full: bool = False,
    background: bool = False,
    force: bool = False,
) -> list[registry.UpdateResult]:
    """Update all subscriptions, those of `kind`, or the one of `kind` identified by `name`.

    A failed update does not stop the others. `UpdateOptions` describes the keyword parameters.
    """
    if kind and name:
        selected = [registry.get_subscription(vault, kind, name)]
    else:
        selected = registry.list_subscriptions(vault, kind)
    options = registry.UpdateOptions(full, background, force)
    return [_update_subscription(vault, subscription, options) for subscription in selected]


def _update_subscription(
    vault: Vault, subscription: registry.Subscription, options: registry.UpdateOptions
) -> registry.UpdateResult:
    if updater := _UPDATERS.get(subscription.kind):
        return registry.run_update(vault, subscription, updater, options)
    message = f"the kind {subscription.kind!r} is not one of {', '.join(_UPDATERS)}"
    return registry.UpdateResult(subscription.id, [], [], error=message)
