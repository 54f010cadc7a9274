"""The `receive_page` operation: storing a page that is being moved here from another vault."""

import os
import posixpath

from awiki.core import files, redaction
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.index import visibility
from awiki.index.link_graph import BrokenLink, LinkGraph
from awiki.markdown import names
from awiki.markdown.note import Note
from awiki.pages import editor, placement, rename
from awiki.vault import authorship, layout
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

_ORIGINAL_AUTHOR = "original_author"
_SERVER_PROPERTIES = (authorship.AUTHOR, authorship.PINNED_BY)


class ReceiveResult(Record):
    """`broken` lists the page's own links, whose targets stay in the other vault.

    `is_duplicate` means that an interrupted move already stored the page at `path`.
    """

    path: str
    id: str
    is_duplicate: bool
    broken: list[BrokenLink]
    redacted: list[str]

    path_fields = ("path",)


def receive_page(
    vault: Vault, text: str, name: str, new: str, *, dry_run: bool = False
) -> ReceiveResult:
    """Store `text`, a page with the file name `name`, at `new`: a topic, a name or a path.

    Repeating the call changes nothing. No other page is replaced.
    """
    with Transaction(vault, "receive", dry_run=dry_run) as transaction:
        path = _resolve_destination(vault, posixpath.basename(name), new.strip())
        link_graph = LinkGraph(vault)
        note = Note(path, transaction.redact_secrets(_update_properties(vault, Note(path, text))))
        is_duplicate = _is_stored(transaction, note)
        if not is_duplicate:
            _require_unused_name(vault, link_graph, path)
            transaction.create_file(path, note.text)
            transaction.append_log(path)
        stored_note = Note(path, transaction.read_text(path))
        broken_links = _list_broken_links(vault, link_graph, stored_note)
    return ReceiveResult(
        path, transaction.id, is_duplicate, broken_links, transaction.redacted_kinds
    )


def _resolve_destination(vault: Vault, name: str, destination: str) -> str:
    """Return the path for `destination`. Its first directory must exist or be a topic."""

    def is_directory(path: str) -> bool:
        return vault.policy.is_in_scope(f"{path}/_") and os.path.isdir(f"{vault.root}/{path}")

    topic_keys = map(names.normalize_name, placement.list_topics(vault))
    if names.normalize_name(destination) in topic_keys or is_directory(destination):
        destination += "/"
    directory, new_name = posixpath.split(destination.lstrip("/"))
    name = new_name or name
    rename.require_linkable_name(f"{directory}{name}")
    if secrets := redaction.find_new_secrets(f"{directory}/{name}", ""):
        raise AwikiError(f"the name contains a secret ({secrets[0].kind}); choose another name")
    if not (directory and is_directory(directory)):
        topic, _, subdirectory = directory.partition("/")
        topic_directory = vault.get_managed_path(placement.resolve_topic(vault, topic))
        directory = posixpath.join(topic_directory, subdirectory)
    return vault.get_relative_path(f"{directory}/{name}{'' if names.is_note(name) else '.md'}")


def _update_properties(vault: Vault, note: Note) -> str:
    """Return the text of `note` with its new topic, and a copy of an `author` that is replaced."""
    note.require_valid_properties("the page")
    changes: dict[str, object] = {}
    topic = layout.Layout(vault).get_topic_directory(note.path)
    if topic and note.properties.get("topic", topic) != topic:
        changes["topic"] = topic
    author = note.properties.get(authorship.AUTHOR)
    if vault.policy.is_remote and author and author != vault.policy.caller:
        changes[_ORIGINAL_AUTHOR] = note.properties.get(_ORIGINAL_AUTHOR) or author
    return editor.update_properties(note, changes)


def _is_stored(transaction: Transaction, note: Note) -> bool:
    """Return whether the vault has `note` at its path, ignoring what a server sets."""

    def get_content(page: Note) -> tuple[object, ...]:
        properties = {
            key: value for key, value in page.properties.items() if key not in _SERVER_PROPERTIES
        }
        return properties, files.convert_cr_line_endings(page.body)

    if not visibility.can_read(transaction.vault, note.path):
        return False
    content = transaction.read_bytes(note.path)
    return content is not None and (
        get_content(Note(note.path, content.decode(errors="replace"))) == get_content(note)
    )


def _require_unused_name(vault: Vault, link_graph: LinkGraph, path: str) -> None:
    """Raise AwikiError unless `path` is valid, and a new file there would redirect no link."""
    rename.validate_move(vault, link_graph, "", path)
    name = posixpath.basename(path)
    if link_graph.get_resolver(name).find_by_name(name):
        raise ConflictError(
            f"the destination vault has a file called {name}",
            hint=f"give a path with another name, as in {posixpath.dirname(path)}/NAME",
        )


def _list_broken_links(vault: Vault, link_graph: LinkGraph, note: Note) -> list[BrokenLink]:
    """Return the links from `note` to other files, each with the file that it resolves to here."""
    own_name = names.normalize_name(names.get_stem(note.path))
    broken_links = [
        BrokenLink(
            note.path, link.line, link.source_text, link_graph.resolve_link(link.target, note.path)
        )
        for link in note.links
        if link.target and names.normalize_name(names.strip_md_suffix(link.target)) != own_name
    ]
    readable_paths = visibility.filter_readable(vault, filter(None, (b.now for b in broken_links)))
    return [
        link if link.now in readable_paths else link.copy_with(now=None) for link in broken_links
    ]
