"""The index page, `index.md`: a generated list of the pages by topic, between two markers.

Text outside the markers belongs to the user and is preserved.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from awiki.core import files, templates
from awiki.core.errors import ConflictError
from awiki.core.record import Record
from awiki.index import catalog, database, vector_builder
from awiki.markdown import escape, frontmatter, links, masked_note, names
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.vault import layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

_HOME_PAGE = "Home.md"
_MAX_TAGS_PER_ENTRY = 5
# A list with more entries is divided under subheadings.
_MAX_GROUP_SIZE = 100
_START_MARKER = "<!-- awiki:index starts"
_MARKED_REGION_PATTERN = (
    rf"(?ms)^{_START_MARKER}[^\n]*\n?(.*?)(?:^<!-- awiki:index ends[^\n]*\n?|\Z)"
)
# Every generated line has a middle dot, which distinguishes it from a line that the user added.
# The last alternative matches git's conflict markers, which are dropped too.
_GENERATED_LINE_PATTERN = (
    r"- \[.*[\])] · (?:\d{4}-\d\d-\d\d|undated)(?: · `[^`]*`)?|#{2,3} .* · \d+"
    r"|- \[\[#.*\]\] · \d+|[<=>|]{7}(?: .*)?"
)
# An entry in an index.md written by agent-wiki-kb, with the heading before it. Captures the path.
_KB_ENTRY_PATTERN = (
    r"(?m)^(?:## [^\n]*\n\s*)?- \[\[.*\]\] \((.+\.md)\)(?: `.*`)?(?: — [\d-]*)?[ \r]*$\n?"
)


class IndexPageResult(Record):
    """`action` is created, updated or unchanged. `pages` counts the entries. `id` is for undo."""

    path: str
    action: str
    pages: int
    id: str

    path_fields = ("path",)


class _ListEntry(Record):
    path: str
    title: str
    date: str
    tags: list[str]


def get_index_page_path(vault: Vault) -> str:
    """Return the vault-relative path of index.md."""
    return vault.get_managed_path("index.md")


def write_index(vault: Vault, *, rebuild: bool = False) -> IndexPageResult:
    """Create or update index.md. `rebuild` first drops the search index and rereads every note.

    Missing vectors are built too. Raises ConflictError if the user wrote the existing index.md.
    """
    if rebuild:
        database.clear_index(vault)
    vector_builder.build_vectors(vault)
    path = get_index_page_path(vault)

    def run_transaction() -> IndexPageResult:
        with Transaction(vault, "index") as transaction:
            is_new = transaction.read_bytes(path) is None
            if not is_new and not _is_generated(transaction.read_text(path)):
                raise ConflictError(
                    f"{path} was written by a person, so it is not overwritten; rename it, or "
                    f"append the line `{_START_MARKER} -->` to generate the list there"
                )
            page_count = _write_index_page(transaction)
        action = "created" if is_new else "updated" if transaction.id else "unchanged"
        return IndexPageResult(path, action, page_count, transaction.id)

    return retry_on_conflict(run_transaction)


def refresh_index_page(transaction: Transaction) -> None:
    """Update index.md as the last step of `transaction`, including its pending edits.

    This neither modifies an index.md that the user wrote nor creates one in an adopted vault.
    """
    vault = transaction.vault
    if _can_refresh(vault, transaction.read_bytes(get_index_page_path(vault))):
        _write_index_page(transaction)


def find_unlisted_pages(
    vault: Vault, pages: Iterable[catalog.Page], linked_paths: Iterable[str | None]
) -> list[str]:
    """Return the paths of the `pages` that a refresh would add to index.md.

    `linked_paths` are the resolved targets of the links that index.md has now.
    """
    content = files.read_bytes(vault.resolve_path(get_index_page_path(vault)))
    if not _can_refresh(vault, content):
        return []
    text = (content or b"").decode(errors="replace")
    listed_paths = set(linked_paths)
    if _START_MARKER not in text:
        listed_paths.update(re.findall(_KB_ENTRY_PATTERN, text))
    unlisted_pages = (page for page in pages if page.path not in listed_paths)
    return [page.path for page in _filter_listable(vault, unlisted_pages)]


def _can_refresh(vault: Vault, content: bytes | None) -> bool:
    """Return whether index.md may be written implicitly. `content` is None if it is missing."""
    if vault.policy.topic_scope:
        return False
    if content is None:
        return not vault.is_adopted
    return _is_generated(content.decode(errors="replace"))


def _is_generated(text: str) -> bool:
    """Return whether `text` has a list by awiki or agent-wiki-kb, or is blank or the template."""
    is_blank = text.strip() in ("", templates.render_template("vault/index.md").strip())
    return is_blank or bool(
        re.search(f"(?m)^{_START_MARKER}", text) or re.search(_KB_ENTRY_PATTERN, text)
    )


def _write_index_page(transaction: Transaction) -> int:
    """Write index.md as part of `transaction`, and return the number of pages listed."""
    index_path = get_index_page_path(transaction.vault)
    if transaction.read_bytes(index_path):
        old_text = transaction.read_text(index_path)
    else:
        old_text = templates.render_template("vault/index.md")
    text, page_count = render_index_page(transaction, old_text)
    transaction.write_file(index_path, text)
    return page_count


def has_outdated_entry(vault: Vault, note: Note) -> bool:
    """Return whether `note` has a generated entry for a page that is private or missing."""
    if not _is_generated(note.text):
        return False
    pages, file_paths = database.query_index(
        vault, lambda db: (catalog.list_pages(db), catalog.list_files(db))
    )
    resolver, lines = LinkResolver(file_paths), note.text.split("\n")
    listed_paths: set[str | None] = set(re.findall(_KB_ENTRY_PATTERN, note.text))
    listed_paths.update(
        resolver.resolve_target(link.target, note.path)
        for link in note.links
        if link.target and re.fullmatch(_GENERATED_LINE_PATTERN, lines[link.line - 1].rstrip())
    )
    return not listed_paths <= {page.path for page in pages if page.kind != layout.PRIVATE}


def render_index_page(transaction: Transaction, old_text: str) -> tuple[str, int]:
    """Return `old_text` with a list that includes the edits of `transaction`, and its length."""
    vault = transaction.vault
    index_path = get_index_page_path(vault)
    pages, file_paths = database.query_index(
        vault, lambda db: (catalog.list_pages(db), catalog.list_files(db))
    )
    entries = {page.path: _create_entry(page) for page in _filter_listable(vault, pages)}
    existing_paths = set(file_paths)
    vault_layout = layout.Layout(vault)
    for path in filter(names.is_note, transaction.changed_paths):
        entries.pop(path, None)
        existing_paths.discard(path)
        if (content := transaction.read_bytes(path)) is not None:
            existing_paths.add(path)
            note = Note(path, content.decode(errors="replace"))
            if _is_listable(
                path, vault_layout.classify_note(note), _get_conversations_directory(vault)
            ):
                entries[path] = _create_entry(masked_note.remove_spans(note))
    lines = _render_list(vault, list(entries.values()), LinkResolver({*existing_paths, index_path}))
    list_text = templates.render_template("vault/index-list.md", entries="\n".join(lines))
    return _replace_list(old_text, unicodedata.normalize("NFC", list_text)), len(entries)


def _replace_list(text: str, list_text: str) -> str:
    """Replace the generated list in `text`. Lines that the user added inside it move below it."""
    region = re.search(_MARKED_REGION_PATTERN, text)
    if not region:
        user_text = re.sub(_KB_ENTRY_PATTERN, "", text).rstrip()
        return user_text + files.match_line_endings(f"\n\n{list_text}", text)
    lines = (line.rstrip("\r") for line in region[1].split("\n"))
    user_lines = (
        line for line in lines if not re.fullmatch(_GENERATED_LINE_PATTERN, line.rstrip())
    )
    user_text = re.sub(r"\n{3,}", "\n\n", "\n".join(user_lines)).strip("\n")
    replacement = files.match_line_endings(list_text + (user_text and f"\n{user_text}\n"), text)
    return text[: region.start()] + replacement + text[region.end() :]


def _filter_listable(vault: Vault, pages: Iterable[catalog.Page]) -> Iterator[catalog.Page]:
    """Yield the `pages` to list. An unreadable note is skipped, because it may be private."""
    conversations_directory = _get_conversations_directory(vault)
    for page in pages:
        is_readable = not page.problem or page.problem.startswith("broken properties")
        if is_readable and _is_listable(page.path, page.kind, conversations_directory):
            yield page


def _get_conversations_directory(vault: Vault) -> str:
    return vault.get_managed_path(vault.get_setting("conversations.topic"))


def _is_listable(path: str, kind: str, conversations_directory: str) -> bool:
    """Conversations are also excluded by directory, since one may have lost its `type` property."""
    return (
        kind == layout.NOTE
        and path != _HOME_PAGE
        and not names.is_within(path, conversations_directory)
    )


def _create_entry(page: Note | catalog.Page) -> _ListEntry:
    """The date comes from the properties of `page`, because mtimes differ between machines."""
    values = (
        frontmatter.coerce_text(page.properties.get(key)) for key in ("updated", "created", "date")
    )
    date = next((value[:10] for value in values if re.match(r"\d{4}-\d\d-\d\d", value)), "undated")
    tags = [tag for tag in page.tags if "`" not in tag][:_MAX_TAGS_PER_ENTRY]
    return _ListEntry(page.path, page.title, date, tags)


def _render_list(vault: Vault, entries: list[_ListEntry], resolver: LinkResolver) -> Iterator[str]:
    """Yield the lines of the list: the topics in configured order, then the other directories.

    A list of more than `_MAX_GROUP_SIZE` entries starts with a table of contents.
    """
    vault_layout, index_path = layout.Layout(vault), get_index_page_path(vault)
    entries_by_topic: dict[str, list[_ListEntry]] = {
        topic: [] for topic in vault.get_setting("topics")
    }
    for entry in sorted(
        entries,
        key=lambda entry: ("/" not in entry.path, names.normalize_name(entry.path), entry.path),
    ):
        entries_by_topic.setdefault(vault_layout.get_topic_directory(entry.path), []).append(entry)
    topics = [
        (_format_heading(topic or "Other pages"), topic_entries)
        for topic, topic_entries in entries_by_topic.items()
        if topic_entries
    ]
    if len(entries) > _MAX_GROUP_SIZE:
        for heading, topic_entries in topics:
            yield f"- [[#{heading} · {len(topic_entries)}|{heading}]] · {len(topic_entries)}"
        yield ""
    for heading, topic_entries in topics:
        yield from (f"## {heading} · {len(topic_entries)}", "")
        for subheading, group in _group_entries(vault, topic_entries):
            if subheading:
                yield from (f"### {subheading} · {len(group)}", "")
            for entry in group:
                link = links.format_link(resolver.make_target(entry.path, index_path), entry.title)
                tags = f" · {escape.format_code_span(', '.join(entry.tags))}" if entry.tags else ""
                yield f"- {link} · {entry.date}{tags}"
            yield ""


def _group_entries(
    vault: Vault, entries: list[_ListEntry]
) -> Iterator[tuple[str, list[_ListEntry]]]:
    """Yield `(subheading, entries)` for the `entries` of one topic. "" is no subheading.

    A topic of more than `_MAX_GROUP_SIZE` entries is split by subdirectory, and a subdirectory of
    more than that by the initial of the title.
    """
    entries = sorted(
        entries,
        key=lambda entry: (names.normalize_name(entry.title), names.normalize_name(entry.path)),
    )
    if len(entries) <= _MAX_GROUP_SIZE:
        yield "", entries
        return
    entries_by_directory: dict[str, list[_ListEntry]] = {}
    for entry in entries:
        subdirectories = entry.path.removeprefix(vault.get_managed_path("")).split("/")[1:-1]
        entries_by_directory.setdefault(" / ".join(subdirectories), []).append(entry)
    for directory in sorted(entries_by_directory, key=names.normalize_name):
        group, heading = entries_by_directory[directory], _format_heading(directory)
        if len(group) <= _MAX_GROUP_SIZE:
            yield heading, group
            continue
        for initial, subgroup in groupby(sorted(group, key=_get_initial), _get_initial):
            yield f"{heading}: {initial}" if heading else initial, list(subgroup)


def _get_initial(entry: _ListEntry) -> str:
    """Return the upper-case initial of the title, or "…" if it has none.

    Caseless scripts share one group, because Chinese titles would get a heading for each page.
    """
    letter = unicodedata.normalize("NFD", entry.title)[:1].upper()
    return letter if letter.isupper() else "…"


def _format_heading(directory_name: str) -> str:
    """Return `directory_name` capitalized, without characters that break a link to a heading."""
    heading = " ".join(re.sub(r"[\\`\[\]<|$*#%^]", " ", directory_name).split())
    return heading[:1].upper() + heading[1:]
