"""The subscription registry: the `followed` setting in config.yaml, keyed by vault root and id.

It contains paths on this machine, so it is never read from a vault.
"""

import contextlib
import os
from collections.abc import Callable

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError, ConflictError, FormatError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.markdown import names
from awiki.vault import config_editor, settings
from awiki.vault.vault import Vault

# The values of `kind` in config.yaml.
DIRECTORY_KIND = "folder"
REFERENCE_KIND = "reference"
ACCOUNT_KIND = "account"
_SETTING_NAME = "followed"
_LOCK_TIMEOUT_SECONDS = 60.0


class Subscription(Record):
    """`location` is a path, URL or handle. `options` contains the settings specific to `kind`."""

    id: str
    kind: str
    location: str
    options: dict[str, str]

    @property
    def storage_key(self) -> str:
        """The base name of this subscription's state and cache files."""
        return app_directories.hash_path(f"{self.id}\n{self.location}")


class UpdateOptions(Record):
    """`full` also reprocesses unchanged items. `background` marks a run that no user requested.

    `force` resolves conflicts with manual edits in favour of the source.
    """

    full: bool = False
    background: bool = False
    force: bool = False


class UpdateResult(Record):
    """`changed` lists the items that changed at the source, and `pages` the notes written.

    `queued` is the number of jobs enqueued for the worker. A failure has an `error`.
    """

    id: str
    changed: list[str]
    pages: list[str]
    queued: int = 0
    error: str = ""

    path_fields = ("changed",)


type Updater = Callable[[Vault, Subscription, UpdateOptions], UpdateResult]


def list_subscriptions(vault: Vault, kind: str | None = None) -> list[Subscription]:
    """Return the subscriptions of `vault`, restricted to `kind` if it is not None."""
    fields_by_id = vault.get_setting(_SETTING_NAME).get(vault.root) or {}
    if not isinstance(fields_by_id, dict) or not all(map(_is_valid_entry, fields_by_id.values())):
        raise FormatError(
            f"{settings.get_config_path()}: each entry under {_SETTING_NAME} "
            "needs a kind and a location"
        )
    subscriptions = []
    for id, fields in fields_by_id.items():
        options = {key: str(value) for key, value in fields.items()}
        subscriptions.append(
            Subscription(id, options.pop("kind"), options.pop("location"), options)
        )
    return [subscription for subscription in subscriptions if kind in (None, subscription.kind)]


def _is_valid_entry(fields: object) -> bool:
    return isinstance(fields, dict) and bool(fields.get("kind") and fields.get("location"))


def get_subscription(vault: Vault, kind: str, name: str) -> Subscription:
    """Return the subscription of `kind` whose id or location is `name`, or raise NotFoundError."""
    subscriptions = list_subscriptions(vault, kind)
    for subscription in subscriptions:
        if name in (subscription.id, subscription.location):
            return subscription
    ids = ", ".join(subscription.id for subscription in subscriptions) or "none"
    raise NotFoundError(f"this vault follows no {kind} named {name!r}; registered ids: {ids}")


def check_vault_initialized(vault: Vault) -> None:
    """Raise NotFoundError unless `awiki init` has been run on `vault`."""
    if not vault.is_initialized:
        raise NotFoundError(f"{vault.root} is not a vault yet; run `awiki init` on it first")


def add_subscription(vault: Vault, subscription: Subscription) -> bool:
    """Register `subscription`. Returns False if an identical one is already registered."""
    id, location = subscription.id, subscription.location
    if id != names.make_slug(id):
        raise UsageError(f"{id!r} is not a valid id; try --id {names.make_slug(id)}")
    for existing in list_subscriptions(vault):
        if existing == subscription:
            return False
        if existing.id == id:
            raise ConflictError(f"{id} is the id of {existing.location}; pass another with --id")
        if existing.copy_with(id=id) == subscription:
            raise ConflictError(f"{location} is already followed as {existing.id}")
    _write_entry(
        vault, id, {"kind": subscription.kind, "location": location, **subscription.options}
    )
    return True


def remove_subscription(vault: Vault, subscription: Subscription) -> None:
    """Unregister `subscription` and delete its state file. Its pages are not deleted."""
    _write_entry(vault, subscription.id, None)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(get_state_path(vault, subscription))


def get_state_path(vault: Vault, subscription: Subscription) -> str:
    """Return the path of the JSON file that stores the state of `subscription` between updates."""
    return os.path.join(vault.state_dir, "followed", f"{subscription.storage_key}.json")


def run_update(
    vault: Vault, subscription: Subscription, updater: Updater, options: UpdateOptions
) -> UpdateResult:
    """Call `updater` under the lock of `subscription`. Failures are returned in `error`."""
    try:
        with files.FileLock(get_state_path(vault, subscription) + ".lock", _LOCK_TIMEOUT_SECONDS):
            return updater(vault, subscription, options)
    except (AwikiError, OSError) as error:
        return UpdateResult(subscription.id, [], [], error=str(error))


def _write_entry(vault: Vault, id: str, fields: dict[str, str] | None) -> None:
    config_editor.edit_config_file([_SETTING_NAME, vault.root, id], fields)
