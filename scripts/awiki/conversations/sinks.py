"""The destinations of conversations: the `ConversationSink` protocol, and its local class."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from awiki.conversations import sync_state
from awiki.conversations.readers import host_storage
from awiki.conversations.reports import StoreResult, SyncReport
from awiki.core.errors import AwikiError
from awiki.vault import conversation_layout
from awiki.vault.vault import Vault

# A sync that finds nothing new does not import the Markdown parser, the index or the writer.
if TYPE_CHECKING:
    from awiki.conversations.conversation_writer import ConversationWriter
    from awiki.conversations.drafts import Draft

type StoreOutcome = StoreResult | AwikiError | OSError


class ConversationSink(Protocol):
    """A vault that receives conversations, on this machine or on a server."""

    # The real path of a local vault, or the result of `get_remote_vault_id`.
    vault_id: str
    # The file to name in a message about a setting from `get_setting`.
    settings_path: str
    state: sync_state.SyncState
    # A dry run reports what it would store, and writes neither conversations nor `state`.
    is_dry_run: bool

    def get_setting(self, key: str) -> Any:
        """Return the vault's value for the setting `key`."""

    def store_batch(self, drafts: list[Draft]) -> list[StoreOutcome]:
        """Create or update `drafts`, and return the result or the error for each, in order.

        A conversation that a user has deleted is not created again.
        """

    def store_incoming(self, report: SyncReport) -> None:
        """Store the bundles in the vault's `incoming/`, and add the outcomes to `report`."""


def store_each(
    store_draft: Callable[[Draft], StoreResult], drafts: list[Draft]
) -> list[StoreOutcome]:
    """Call `store_draft` for each of `drafts`, and return its result or its expected error."""
    outcomes: list[StoreOutcome] = []
    for draft in drafts:
        try:
            outcomes.append(store_draft(draft))
        except (AwikiError, OSError) as error:
            outcomes.append(error)
    return outcomes


class LocalSink:
    """The ConversationSink that writes to `vault`. `background` marks its journal entries."""

    def __init__(self, vault: Vault, *, background: bool = False, dry_run: bool = False) -> None:
        self.vault_id = vault.root
        self.settings_path = vault.settings_file
        self.state = sync_state.SyncState.for_vault(vault)
        self.is_dry_run = dry_run
        self._vault = vault
        self._is_background = background

    @cached_property
    def _writer(self) -> ConversationWriter:
        from awiki.conversations.conversation_writer import ConversationWriter

        return ConversationWriter(
            self._vault, background=self._is_background, dry_run=self.is_dry_run
        )

    def get_setting(self, key: str) -> Any:
        return self._vault.get_setting(key)

    def store_batch(self, drafts: list[Draft]) -> list[StoreOutcome]:
        writer = self._writer
        return writer.run_transaction(
            lambda transaction: store_each(
                lambda draft: writer.write_draft(transaction, draft), drafts
            )
        )

    def store_draft(self, draft: Draft, *, recreate: bool) -> StoreResult:
        """Create or update `draft`, or raise. With `recreate`, deleted files are created again."""
        writer = self._writer
        [result] = writer.run_transaction(
            lambda transaction: [writer.write_draft(transaction, draft, recreate=recreate)]
        )
        return result

    def store_incoming(self, report: SyncReport) -> None:
        directory = self._vault.resolve_path(
            self._vault.get_managed_path(conversation_layout.INCOMING_DIRECTORY)
        )
        for path in host_storage.walk_files(directory, 0, ".md"):
            if not os.path.islink(path) and not os.path.basename(path).startswith("."):
                self._writer.import_bundle(self._vault.get_relative_path(path), report)
