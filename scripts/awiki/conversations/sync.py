"""The `sync` and `ingest_conversation` operations, which pass conversations to a sink."""

import os
import time

from awiki.conversations import discovery, job_selection, sync_scope, sync_state
from awiki.conversations.discovery import SessionGroup
from awiki.conversations.readers import host_storage
from awiki.conversations.readers.registry import (
    DROP_ZONE,
    READERS,
    SOURCES,
    parse_source_name,
)
from awiki.conversations.reports import StoreResult, SyncReport
from awiki.conversations.sinks import ConversationSink, LocalSink
from awiki.core import dates, files
from awiki.core.errors import AwikiError, BusyError, NotFoundError, UsageError
from awiki.core.version import __version__
from awiki.vault import job_queue
from awiki.vault.vault import Vault

# A conversation that was modified more recently than this is live, and is skipped by default.
_LIVE_SECONDS = 3600
_LOCK_TIMEOUT_SECONDS = 600.0


def run_sync(
    sink: ConversationSink,
    *,
    source: str | None = None,
    since: str | None = None,
    include_live: bool = False,
    conversation: str | None = None,
    background: bool = False,
) -> SyncReport:
    """Store new and changed conversations in `sink`. The options are those of `Wiki.sync`."""
    if conversation and not source:
        raise UsageError("--conversation requires --source; pass the host that stores it")
    runner = _SyncRunner(sink, since)
    if conversation and source:
        try:
            runner.sync_conversation(parse_source_name(source, READERS), conversation)
        except NotFoundError:
            # A hook also fires for a session without a prompt, which has no transcript, and Copilot
            # may create the file after its first hook. A later hook or sweep stores that one.
            if not background:
                raise
        return runner.report
    sources = (parse_source_name(source, SOURCES),) if source else SOURCES
    include_live = include_live or sink.get_setting("conversations.include_live")
    if sink.is_dry_run:
        runner.sync_sources(sources, include_live)
        return runner.report
    lock_path = os.path.join(sink.state.directory, "sweep.lock")
    try:
        with files.FileLock(lock_path, 0 if background else _LOCK_TIMEOUT_SECONDS):
            runner.sync_sources(sources, include_live)
    except BusyError:
        if not background:
            raise
    return runner.report


class _SyncRunner:
    """The state of one sync to `sink`. Conversations that ended before `since` are skipped."""

    def __init__(self, sink: ConversationSink, since: str | None) -> None:
        self.report = SyncReport([], [])
        self._sink = sink
        self._min_time = dates.parse_time_argument(since) if since else 0.0
        self._scope = sync_scope.SyncScope(sink.vault_id)
        self._checkpoints = sink.state.load_table(sync_state.CHECKPOINT_TABLE)

    def sync_conversation(self, source: str, path_or_id: str) -> None:
        if self._is_source_enabled(source):
            groups = discovery.find_groups(source, path_or_id, self._checkpoints)
            self._import_groups(self._select_pending(groups, include_live=True))

    def sync_sources(self, sources: tuple[str, ...], include_live: bool) -> None:
        enabled_sources = list(filter(self._is_source_enabled, sources))
        if len(sources) == 1 and not enabled_sources:
            message = f"the `sources` setting disables {sources[0]}"
            self.report.add_problem(sources[0], self._sink.settings_path, message)
        hosts = [source for source in enabled_sources if source in READERS]
        groups = [group for source in hosts for group in self._list_groups(source)]
        stale_keys = self._import_groups(self._select_pending(groups, include_live))
        if DROP_ZONE in enabled_sources:
            self._sink.store_incoming(self.report)
        self._import_groups([group for group in groups if group.key in stale_keys])

    def _is_source_enabled(self, source: str) -> bool:
        return sync_scope.is_source_enabled(source, self._sink.get_setting("sources"))

    def _list_groups(self, source: str) -> list[SessionGroup]:
        groups = []
        for home in sync_scope.list_configured_homes(source):
            if not os.path.exists(home):
                self.report.add_problem(source, home, "this path in sync.paths does not exist")
        for home in sync_scope.list_homes(source):
            try:
                if self._scope.is_home_in_scope(source, home):
                    sessions = READERS[source].list_sessions(home)
                    groups += discovery.group_sessions(source, home, sessions, self._checkpoints)
            except (AwikiError, OSError, *host_storage.MALFORMED_RECORD_ERRORS) as error:
                self.report.add_problem(source, home, error)
        return groups

    def _select_pending(self, groups: list[SessionGroup], include_live: bool) -> list[SessionGroup]:
        """Return the `groups` that must be read, and count the others in the report."""
        pending = []
        for group in groups:
            checkpoint = self._checkpoints.get(group.key)
            if checkpoint and checkpoint["stamp"] == group.signature:
                outcome, directories = checkpoint["outcome"], checkpoint["folders"]
                if outcome == sync_state.EXCLUDED:
                    modified_time = dates.format_utc_milliseconds(group.modified_time)
                    if not self._scope.is_conversation_in_scope(
                        group.source, group.home, directories, modified_time
                    ):
                        self.report.excluded += 1
                        continue
                # An empty or unreadable conversation is read again by a different awiki version.
                elif outcome == sync_state.STORED or checkpoint["version"] == __version__:
                    self.report.unchanged += outcome == sync_state.STORED
                    continue
            if not include_live and abs(time.time() - group.modified_time) < _LIVE_SECONDS:
                self.report.waiting += 1
            elif group.modified_time >= self._min_time:
                pending.append(group)
        return pending

    def _import_groups(self, groups: list[SessionGroup]) -> set[str]:
        """Store `groups`, and return the keys of forks that must now be stored again."""
        if not groups:
            return set()
        # Deferred: every session start runs a sync, and most of them find nothing new.
        from awiki.conversations.batch_import import BatchImporter

        since = dates.format_utc_milliseconds(self._min_time) if self._min_time else ""
        importer = BatchImporter(self._sink, self._scope, self.report, since)
        try:
            importer.import_groups(groups)
        finally:
            stale_keys = set() if self._sink.is_dry_run else importer.save_state()
        return stale_keys


def sync_conversations(
    vault: Vault,
    *,
    source: str | None = None,
    since: str | None = None,
    include_live: bool = False,
    dry_run: bool = False,
    conversation: str | None = None,
    background: bool = False,
) -> SyncReport:
    """Store the conversations that are new or have changed, and report them.

    `source` limits the sync to one host or to `drop-zone`, and `since` to conversations with a
    turn since that date. `include_live` adds those modified in the last hour. `conversation`, an
    id or a file of `source`, is stored alone and immediately, even if it is live or another sync
    is running. With `background`, a full sync returns at once if another is running.
    """
    if job_queue.is_inside_model_call():
        return SyncReport([], [])
    if not vault.is_initialized:
        raise NotFoundError(f"{vault.root} is not a vault yet; run `awiki init` on it first")
    report = run_sync(
        LocalSink(vault, background=background, dry_run=dry_run),
        source=source,
        since=since,
        include_live=include_live,
        conversation=conversation,
        background=background,
    )
    if report.filed and not dry_run:
        job_selection.enqueue_conversation_jobs(vault, report.filed)
    return report


def ingest_conversation(vault: Vault, text: str, *, again: bool = True) -> StoreResult:
    """Store the bundle `text`. With `again`, it is stored even if a user deleted its files."""
    # Deferred, so that a sync that finds nothing new does not import the Markdown parser.
    from awiki.conversations import bundles

    result = LocalSink(vault).store_draft(bundles.parse_bundle(text), recreate=again)
    job_selection.enqueue_conversation_jobs(vault, [result])
    return result
