"""The table of readers, and the names of the sources that sync accepts."""

from collections.abc import Collection
from typing import Protocol

from awiki.conversations.conversation import Conversation
from awiki.conversations.readers import (
    claude,
    codex,
    copilot,
    cursor,
    gemini,
    hermes,
    opencode,
    pi,
    qwen,
)
from awiki.conversations.readers.host_storage import HostSession
from awiki.core.errors import UsageError


class Reader(Protocol):
    """The functions that each reader module defines."""

    def list_sessions(self, home: str) -> list[HostSession]:
        """Return the sessions in the host's `home`, at the cost of about one stat for each."""

    def list_file_sessions(self, path: str) -> list[HostSession]:
        """Return the sessions in the file at `path`, which a user or a hook has named."""

    def read_session(self, session: HostSession, conversation: Conversation) -> None:
        """Add the turns and metadata of `session` to `conversation`."""


# The source name of the bundles in a vault's `incoming/`.
DROP_ZONE = "drop-zone"
READERS: dict[str, Reader] = {
    "claude": claude,
    "codex": codex,
    "pi": pi,
    "opencode": opencode,
    "gemini": gemini,
    "hermes": hermes,
    "cursor": cursor,
    "qwen": qwen,
    "copilot": copilot,
}
SOURCES = (*READERS, DROP_ZONE)


def normalize_source_name(name: str) -> str:
    """Return `name` as `--agent` spells it. agent-wiki-kb uses `claude_code` and `drop_zone`."""
    name = name.lower().replace("_", "-")
    return "claude" if name == "claude-code" else name


def get_agent_name(source: str) -> str:
    """Return the name of `source` in properties and file names, as agent-wiki-kb spells it."""
    return "claude-code" if normalize_source_name(source) == "claude" else source


def parse_source_name(name: str, choices: Collection[str]) -> str:
    """Return `name` normalized, or raise UsageError if it is not one of `choices`."""
    if (source := normalize_source_name(name)) not in choices:
        raise UsageError(f"there is no source {name!r}; choose from {', '.join(choices)}")
    return source
