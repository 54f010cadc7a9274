"""Finding conversations in hosts' storage, grouping them with their subagents, and reading them."""

import os
import time
from collections.abc import Mapping
from typing import Any

from awiki.conversations import sync_scope
from awiki.conversations.conversation import Conversation
from awiki.conversations.readers import codex, host_storage
from awiki.conversations.readers.host_storage import HostSession
from awiki.conversations.readers.registry import READERS, get_agent_name
from awiki.core import app_directories, dates, projects
from awiki.core.errors import NotFoundError
from awiki.core.record import Record

_RECENTLY_ENDED_SECONDS = 60


class SessionGroup(Record):
    """`members` is a main session, then the subagents and continuations in other files."""

    source: str
    home: str
    members: list[HostSession]

    @property
    def key(self) -> str:
        return get_session_key(self.source, self.members[0])

    @property
    def path(self) -> str:
        return self.members[0].path

    @property
    def modified_time(self) -> float:
        return max(member.modified_time for member in self.members)

    @property
    def signature(self) -> str:
        return " ".join(member.signature for member in self.members)

    def has_member(self, path_or_id: str) -> bool:
        # Gemini's file names, and so its listed ids, have only the first 8 characters of the id.
        return any(
            path_or_id in (member.id, member.path)
            or (self.source == "gemini" and path_or_id[:8] == member.id)
            for member in self.members
        )


def get_session_key(source: str, session: HostSession) -> str:
    """Return the key of `session` in the sync state."""
    return f"{source}\t{session.path}\t{session.id}"


def group_sessions(
    source: str, home: str, sessions: list[HostSession], checkpoints: Mapping[str, Any]
) -> list[SessionGroup]:
    """Group each subagent in `sessions` with its main session, or alone if that is missing.

    `checkpoints` is the sync state by session key, which saves reading a file for its delegator.
    """
    for session in sessions:
        if session.delegator_id is None:
            checkpoint = checkpoints.get(get_session_key(source, session))
            session.delegator_id = (
                checkpoint["under"] if checkpoint else codex.read_delegator_id(session.path)
            )
    if not any(session.delegator_id for session in sessions):
        return [SessionGroup(source, home, [session]) for session in sessions]
    sessions_by_id = {session.id: session for session in sessions}
    members_by_key: dict[str, list[HostSession]] = {}
    for session in sessions:
        chain = [session]
        while (parent := sessions_by_id.get(chain[-1].delegator_id or "")) and parent not in chain:
            chain.append(parent)
        members = members_by_key.setdefault(get_session_key(source, chain[-1]), [chain[-1]])
        if len(chain) > 1:
            members.append(session)
    return [SessionGroup(source, home, members) for members in members_by_key.values()]


def find_groups(source: str, path_or_id: str, checkpoints: Mapping[str, Any]) -> list[SessionGroup]:
    """Return the groups with the id or in the file `path_or_id`, or raise NotFoundError.

    The file may be outside the host's storage. `checkpoints` is as for `group_sessions`.
    """
    reader, path = READERS[source], app_directories.expand_path(path_or_id)
    is_file = os.path.isfile(path)
    groups = [
        group
        for home in sync_scope.list_homes(source)
        for group in group_sessions(source, home, reader.list_sessions(home), checkpoints)
        if group.has_member(path if is_file else path_or_id)
    ]
    if is_file and not groups:
        groups = group_sessions(source, path, reader.list_file_sessions(path), {})
    if not groups:
        raise NotFoundError(
            f"{source} has no conversation {path_or_id}; pass a session id or a file path"
        )
    return groups


def read_created_time(group: SessionGroup) -> str:
    """Return the ISO time at which the main session of `group` was created, or ""."""
    try:
        return group.members[0].created_time or host_storage.read_first_timestamp(group.path)
    except OSError:
        return ""


def read_conversation(group: SessionGroup) -> Conversation:
    """Read the main session of `group`, then its subagents, into one conversation."""
    main_session, *subagents = group.members
    reader = READERS[group.source]
    conversation = Conversation(get_agent_name(group.source), main_session.id)
    # The default for a host that records no timestamps.
    conversation.time = dates.format_utc_milliseconds(main_session.modified_time)
    reader.read_session(main_session, conversation)
    for session in subagents:
        conversation.subagent = session.id
        reader.read_session(session, conversation)
    # Copilot and a reverted Codex conversation mix subagents' turns with the main session's.
    subagent_ids = dict.fromkeys(["", *(turn.subagent for turn in conversation.turns)])
    if len(subagent_ids) > 1:
        ranks = {subagent_id: rank for rank, subagent_id in enumerate(subagent_ids)}
        conversation.turns.sort(key=lambda turn: ranks[turn.subagent])
    # Some hosts record no branch. The current branch is correct only for a recent conversation.
    is_recent = abs(time.time() - group.modified_time) < _RECENTLY_ENDED_SECONDS
    if is_recent and not conversation.branch:
        conversation.branch = projects.get_current_branch(conversation.initial_directory)
    return conversation
