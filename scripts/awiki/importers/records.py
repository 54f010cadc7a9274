"""What the reader of a store yields: pages, conversations and problems."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from awiki.conversations.conversation import Conversation
from awiki.sources.fetching import SourceLocation, Upload

RULE, NOTE = "rule", "note"


@dataclass
class Memory:
    """One of the user's own memories, which becomes a written page.

    `origin` identifies it across imports. `properties` and `body` are merged into the page when
    they change; the type, the times and the project of `directories[0]` only label a new page.
    Other memories link to it by its `link_names`, which are valid within its store.
    """

    origin: str
    title: str
    body: str
    page_type: str
    created_time: float
    updated_time: float
    directories: list[str] = field(default_factory=list)
    properties: Mapping[str, object] = field(default_factory=dict)
    link_names: tuple[str, ...] = ()


@dataclass
class Document:
    """A file of a bundle, which is ingested. `origin` is its path."""

    origin: str
    source: SourceLocation | Upload


@dataclass
class Chat:
    """A conversation. `project` defaults to that of its working directory."""

    conversation: Conversation
    project: str = ""
    is_private: bool = False
    is_excluded: bool = False


@dataclass
class Damage:
    """A record at `location` that cannot be imported, for the reason `message`."""

    location: str
    message: str


type Item = Memory | Document | Chat | Damage


@dataclass
class Store:
    """A file or directory in the format `format`, which users know as `title`.

    `host` is the coding agent whose dedicated vault, if it has one, receives the store.
    """

    format: str
    title: str
    path: str
    read_items: Callable[[], Iterator[Item]]
    host: str = ""
