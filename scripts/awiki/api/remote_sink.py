"""Sync to a remote vault: conversations are read on this machine and sent as bundles."""

from typing import Any

from awiki.api import client
from awiki.conversations import bundles, sinks, sync_state
from awiki.conversations.drafts import Draft
from awiki.conversations.reports import CREATED, StoreResult, SyncReport
from awiki.conversations.sync import run_sync
from awiki.vault import conversation_layout, job_queue, settings
from awiki.vault.registry import VaultConfig


def sync_remote_vault(entry: VaultConfig, *, dry_run: bool = False, **options: Any) -> SyncReport:
    """Sync to the remote vault `entry`. `dry_run` and `options` are those of `Wiki.sync`."""
    if job_queue.is_inside_model_call():
        return SyncReport([], [])
    if not dry_run:
        # Fail once if the server is unreachable, not once for each conversation.
        client.send_request(entry, "topics", {})
    return run_sync(RemoteSink(entry, dry_run=dry_run), **options)


class RemoteSink:
    """The ConversationSink that sends each conversation to the server of the vault `entry`."""

    def __init__(self, entry: VaultConfig, *, dry_run: bool = False) -> None:
        self.vault_id = conversation_layout.get_remote_vault_id(entry.url)
        self.settings_path = entry.url
        self.state = sync_state.SyncState(conversation_layout.get_remote_state_directory(entry.url))
        self.is_dry_run = dry_run
        self._entry = entry

    def get_setting(self, key: str) -> Any:
        """Return the default for `key`, because clients do not read the server's wiki.yaml."""
        return settings.SETTINGS[key].default

    def store_batch(self, drafts: list[Draft]) -> list[sinks.StoreOutcome]:
        return sinks.store_each(self._send_draft, drafts)

    def store_incoming(self, report: SyncReport) -> None:
        """Do nothing: a sync on the server's machine stores the bundles in its `incoming/`."""

    def _send_draft(self, draft: Draft) -> StoreResult:
        if self.is_dry_run:
            return StoreResult(draft.agent, draft.id, CREATED, draft.name, "")
        arguments = {"text": bundles.render_bundle(draft), "again": False}
        result: StoreResult = client.send_request(self._entry, "ingest_conversation", arguments)
        return result
