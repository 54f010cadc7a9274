"""Reading changed conversations in two processes, deduplicating forks, and storing in batches."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from awiki.conversations import discovery, drafts, reports, sync_state
from awiki.conversations.conversation import USER
from awiki.conversations.discovery import SessionGroup
from awiki.conversations.drafts import Draft
from awiki.conversations.readers import host_storage
from awiki.conversations.reports import SyncReport
from awiki.conversations.sinks import ConversationSink
from awiki.conversations.sync_scope import SyncScope
from awiki.core.errors import AwikiError
from awiki.index import indexer


class _OwnedTurns(NamedTuple):
    """A row of the fingerprint table, which stores it as a plain tuple in this order."""

    created_time: str
    session_key: str
    prompt_fingerprints: list[int]
    turn_fingerprints: list[int]


class ForkTracker:
    """Assigns each turn to the oldest conversation that contains it.

    `stale_keys` has the session keys of forks that were stored before their parents, and so must
    be stored again without the parents' turns.
    """

    def __init__(self, state: sync_state.SyncState) -> None:
        self.stale_keys: set[str] = set()
        self._state = state
        rows = state.load_table(sync_state.FINGERPRINT_TABLE)
        self._turns_by_id = {session_id: _OwnedTurns(*row) for session_id, row in rows.items()}
        self._id_by_prompt = {
            fingerprint: session_id
            for session_id, turns in self._turns_by_id.items()
            for fingerprint in turns.prompt_fingerprints
        }
        self._changed_ids: dict[str, None] = {}

    def remove_inherited_turns(self, draft: Draft, created_time: str, session_key: str) -> Draft:
        """Return `draft` without the turns of older conversations, and with one as its parent.

        The remaining turns are recorded as its own, with its `created_time` and `session_key`.
        """
        prompts = (block.fingerprint for block in draft.blocks if block.kind == USER)
        owner_ids = dict.fromkeys(self._id_by_prompt.get(prompt, draft.id) for prompt in prompts)
        owner_ids.pop(draft.id, None)
        inherited: set[int] = set()
        parent_id = ""
        for owner_id in owner_ids:
            owner = self._turns_by_id[owner_id]
            if owner.created_time <= created_time:
                parent_id = owner_id
                inherited.update(owner.turn_fingerprints)
            else:
                self.stale_keys.add(owner.session_key)
        blocks = [block for block in draft.blocks if block.fingerprint not in inherited]
        tracked_blocks = [block for block in blocks if block.fingerprint]
        if own_prompts := [block.fingerprint for block in tracked_blocks if block.kind == USER]:
            own_turns = [block.fingerprint for block in tracked_blocks]
            owned = _OwnedTurns(created_time, session_key, own_prompts, own_turns)
            self._turns_by_id[draft.id] = owned
            self._changed_ids[draft.id] = None
            self._id_by_prompt.update(dict.fromkeys(own_prompts, draft.id))
        return draft.copy_with(blocks=blocks, parent_id=parent_id or draft.parent_id)

    def save_fingerprints(self) -> None:
        """Write the rows that `remove_inherited_turns` changed to the sync state."""
        rows = {changed: tuple(self._turns_by_id[changed]) for changed in self._changed_ids}
        self._state.update_table(sync_state.FINGERPRINT_TABLE, rows)


# The vault is locked for one batch at a time, so that other writers are not starved.
_MAX_BATCH_CONVERSATIONS = 48
_MAX_BATCH_TURNS = 20_000


class BatchImporter:
    """Stores conversations in `sink`, and adds the outcomes to `report`.

    It skips those outside `scope`, and those that ended before the ISO time `since`, if given.
    """

    def __init__(
        self, sink: ConversationSink, scope: SyncScope, report: SyncReport, since: str
    ) -> None:
        self._sink = sink
        self._scope = scope
        self._report = report
        self._since = since
        self._fork_tracker = ForkTracker(sink.state)
        self._checkpoints: dict[str, dict[str, Any]] = {}
        self._batch: list[tuple[SessionGroup, Draft]] = []

    def import_groups(self, groups: list[SessionGroup]) -> None:
        """Read and store `groups`, oldest first, so that parents precede their forks."""
        dated_groups = [(discovery.read_created_time(group), group) for group in groups]
        dated_groups.sort(key=lambda pair: (pair[0], pair[1].modified_time))
        outcomes = _read_drafts([group for _, group in dated_groups])
        for (created_time, group), outcome in zip(dated_groups, outcomes, strict=True):
            if isinstance(outcome, str):
                self._report.add_problem(group.source, group.path, outcome)
            else:
                self._add_draft(group, Draft.from_builtins(outcome), created_time)
            turn_count = sum(len(draft.blocks) for _, draft in self._batch)
            if len(self._batch) >= _MAX_BATCH_CONVERSATIONS or turn_count > _MAX_BATCH_TURNS:
                self._flush_batch()
        self._flush_batch()

    def save_state(self) -> set[str]:
        """Save the sync state, and return the keys of forks that were stored before their parents.

        Their checkpoints are invalidated, so that any later sync stores them again.
        """
        stale_keys = self._fork_tracker.stale_keys - self._checkpoints.keys()
        for key in stale_keys:
            self._checkpoints[key] = sync_state.Checkpoint("", "", sync_state.STORED, []).as_dict()
        self._fork_tracker.save_fingerprints()
        self._sink.state.update_table(sync_state.CHECKPOINT_TABLE, self._checkpoints)
        return stale_keys

    def _add_draft(self, group: SessionGroup, draft: Draft, created_time: str) -> None:
        """Add `draft` to the batch, unless it is excluded, empty, too old or wholly inherited."""
        start_time = min((block.time for block in draft.blocks), default="")
        if not self._scope.is_conversation_in_scope(
            group.source, group.home, draft.directories, start_time
        ):
            self._report.excluded += 1
            self._set_checkpoints(group, sync_state.EXCLUDED, draft.directories)
            return
        for message in draft.problems:
            self._report.add_problem(group.source, group.path, message)
        if not draft.blocks:
            self._set_checkpoints(
                group, sync_state.UNREADABLE if draft.problems else sync_state.EMPTY
            )
        elif not self._since or max(block.time for block in draft.blocks) >= self._since:
            draft = self._fork_tracker.remove_inherited_turns(draft, created_time, group.key)
            if any(block.markdown for block in draft.blocks):
                self._batch.append((group, draft))
            else:
                self._set_checkpoints(group, sync_state.STORED)

    def _set_checkpoints(
        self, group: SessionGroup, outcome: str, directories: list[str] | None = None
    ) -> None:
        for member in group.members:
            checkpoint = sync_state.Checkpoint(
                group.signature, member.delegator_id or "", outcome, directories or []
            )
            self._checkpoints[discovery.get_session_key(group.source, member)] = (
                checkpoint.as_dict()
            )

    def _flush_batch(self) -> None:
        if not self._batch:
            return
        outcomes = self._sink.store_batch([draft for _, draft in self._batch])
        for (group, _), outcome in zip(self._batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                self._report.add_problem(group.source, group.path, outcome)
            else:
                self._report.add_result(outcome)
                self._set_checkpoints(group, sync_state.STORED)
        self._batch = []


def _read_drafts(groups: list[SessionGroup]) -> Iterator[dict[str, Any] | str]:
    """Yield, for each of `groups` in order, its draft as built-in types or an error message."""

    def read_draft(index: int) -> tuple[int, dict[str, Any] | str]:
        try:
            return index, drafts.build_draft(
                discovery.read_conversation(groups[index])
            ).to_builtins()
        except (AwikiError, OSError) as error:
            return index, reports.format_error(error)
        except host_storage.MALFORMED_RECORD_ERRORS:
            return index, "the conversation is in an unrecognized format"

    # The two processes finish their batches in any order.
    pending: dict[int, dict[str, Any] | str] = {}
    next_index = 0
    with indexer.map_in_batches(read_draft, list(range(len(groups)))) as batches:
        for batch in batches:
            pending.update(batch)
            while next_index in pending:
                yield pending.pop(next_index)
                next_index += 1
