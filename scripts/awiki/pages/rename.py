"""The rename operation: move a file, and keep every link resolving to the same file."""

import os
import posixpath
import re
from collections.abc import Sequence

from awiki.core import files, redaction
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.index import catalog, database, entries, lookup, visibility
from awiki.index.link_graph import BrokenLink, LinkGraph
from awiki.index.link_table import get_link_name
from awiki.markdown import link_edit, links, logseq, names, queries
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import linker, merge_base
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class LinkRewriter:
    """Computes the link edits for moving `old_path` to `new_path`.

    `link_format` is the vault's format for new links: shortest, relative or absolute.
    """

    def __init__(
        self, link_graph: LinkGraph, old_path: str, new_path: str, link_format: str
    ) -> None:
        self._link_graph = link_graph
        self._old_path, self._new_path = old_path, new_path
        self._link_format = link_format
        self._resolvers_after_move: dict[str, LinkResolver] = {}
        resolver = self._get_resolver_after_move(new_path)
        self._paths_with_new_name = set(resolver.find_by_name(posixpath.basename(new_path)))

    def _get_path_after_move(self, path: str) -> str:
        return self._new_path if path == self._old_path else path

    def _get_resolver_after_move(self, target: str) -> LinkResolver:
        """Return a resolver for links to the file name of `target`, with the move applied."""
        link_name = get_link_name(target)
        if link_name not in self._resolvers_after_move:
            paths = [
                path for path in self._link_graph.list_candidates(target) if path != self._old_path
            ]
            if link_name == get_link_name(self._new_path):
                paths.append(self._new_path)
            self._resolvers_after_move[link_name] = LinkResolver(paths)
        return self._resolvers_after_move[link_name]

    def _resolve_after_move(self, target: str, new_source: str) -> str | None:
        return self._get_resolver_after_move(target).resolve_target(target, new_source)

    def list_affected_sources(self) -> list[str]:
        """Return the notes and canvases that may need an edit."""
        # A note `a.png.md` and a file `a.png` also compete for one link.
        resolver = self._get_resolver_after_move(self._new_path)
        competing_notes = resolver.find_by_name(posixpath.basename(self._new_path) + ".md")
        affected_targets = {self._old_path, *self._paths_with_new_name, *competing_notes}
        sources = set(self._link_graph.find_incoming_edges(affected_targets))
        sources.update(self._link_graph.list_notes_with_private_spans())
        return sorted(sources.union(self._link_graph.get_outgoing_edges([self._old_path])))

    def rewrite_links(self, source: str, text: str) -> tuple[str, int]:
        """Return `text`, the content of `source`, with links rewritten, and the number of edits."""
        old_links = links.parse_links(source, text)
        old_paths = [self._link_graph.resolve_link(link.target, source) for link in old_links]
        edits = [
            edit
            for link, path in zip(old_links, old_paths, strict=True)
            if path and link.target and (edit := self._build_edit(link, source, path))
        ]
        if not edits:
            return text, 0
        text, new_source = (
            link_edit.apply_link_edits(text, edits),
            self._get_path_after_move(source),
        )
        new_paths = [
            self._resolve_after_move(link.target, new_source)
            for link in links.parse_links(source, text)
        ]
        if len(new_paths) != len(old_paths) or any(
            old_path and self._get_path_after_move(old_path) != new_path
            for old_path, new_path in zip(old_paths, new_paths, strict=True)
        ):
            raise AwikiError(
                f"the links in {source} cannot be rewritten to {self._new_path}; "
                "choose a name without Markdown syntax"
            )
        return text, len(edits)

    def _build_edit(self, link: links.Link, source: str, path: str) -> link_edit.LinkEdit | None:
        """Return the edit for `link` in `source`, which resolves to `path`, or None if unneeded."""
        new_source, expected_path = map(self._get_path_after_move, (source, path))
        is_target_moved = expected_path != path
        if link.style == "file":
            return link_edit.LinkEdit(link, expected_path) if is_target_moved else None
        link_format = self._detect_link_format(link, source, path)
        resolver = self._get_resolver_after_move(expected_path)
        is_valid = self._resolve_after_move(link.target, new_source) == expected_path
        if is_target_moved:
            is_valid = is_valid and posixpath.basename(path) == posixpath.basename(expected_path)
        if expected_path in self._paths_with_new_name:
            is_valid = is_valid and not resolver.is_ambiguous(link.target, new_source)
        if link_format == "relative" and (new_source != source or is_target_moved):
            is_valid = is_valid and _is_relative_path_to(link.target, new_source, expected_path)
        if is_valid:
            return None
        page_name = logseq.get_page_name(expected_path) if link.style == "wiki" else ""
        if page_name and self._resolve_after_move(page_name, new_source) == expected_path:
            return link_edit.LinkEdit(link, page_name)
        target = resolver.make_target(expected_path, new_source, link_format)
        if (
            names.is_note(link.target)
            and not names.is_note(target)
            and names.is_note(expected_path)
        ):
            target += expected_path[-3:]
        if link.target.startswith("/"):
            target = f"/{target}"
        elif link.target.startswith("./") and not target.startswith("."):
            target = f"./{target}"
        # A bare name that now needs a directory gets display text, so it still renders as a name.
        is_bare_name = "/" not in link.target and not (link.is_embed or link.anchor)
        name = posixpath.basename(target) if is_target_moved else link.target
        display_text = name if is_bare_name and "/" in target else ""
        return link_edit.LinkEdit(link, target, display_text) if target != link.target else None

    def _detect_link_format(self, link: links.Link, source: str, path: str) -> str:
        """Return the format of `link`, which is preserved.

        A relative Markdown link thus keeps working outside Obsidian.
        """
        if link.target.startswith(("./", "../")):
            return "relative"
        is_portable = link.style != "wiki" and self._link_format != "absolute"
        prefers_relative = is_portable or self._link_format == "relative"
        if prefers_relative and _is_relative_path_to(link.target, source, path):
            return "relative"
        is_full_path = "/" in link.target and _is_relative_path_to(link.target, "", path)
        return "absolute" if link.target.startswith("/") or is_full_path else self._link_format


def _is_relative_path_to(target: str, source: str, path: str) -> bool:
    """Return whether `target`, as a path relative to the directory of `source`, is `path`."""
    joined_key = names.normalize_name(
        posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
    )
    return names.normalize_name(path) in (joined_key, joined_key + ".md")


_MAX_NAME_BYTES = 255
_UNLINKABLE_PATTERN = r'[\\:*?"<>|#^\[\]]|%%|[\x00-\x1f\x7f\ud800-\udfff]'


class RenameResult(Record):
    """The result of moving `old` to `path`.

    `links` is the number of links rewritten, in the files `updated` and in `private` more files.
    `unread` has one line, with the reason, for each file whose links could not be checked or whose
    query names `old`, and one line that counts such files that are private.

    A move to another vault rewrites no link: `broken` lists those to and from the page, and
    `private` counts more in private notes. `id` undoes the deletion and `destination_id` the copy,
    from which the secrets of the kinds `redacted` were removed.
    """

    old: str
    path: str
    id: str
    links: int
    updated: list[str]
    private: int
    unread: list[str]
    broken: Sequence[BrokenLink] = ()
    destination_id: str = ""
    redacted: Sequence[str] = ()

    path_fields = ("old", "path", "updated")


def rename_page(vault: Vault, page: str, new: str, *, dry_run: bool = False) -> RenameResult:
    """Move a page or attachment to `new`: a name in the same directory, a directory, or a path.

    Through `Wiki`, a `new` of the form `VAULT:TOPIC/` moves a page to another vault.
    """
    return retry_on_conflict(lambda: _rename_once(vault, page, new, dry_run))


def _rename_once(vault: Vault, page: str, destination: str, dry_run: bool) -> RenameResult:
    with Transaction(vault, "rename", dry_run=dry_run) as transaction:
        old_path = lookup.find_path(vault, page)
        link_graph = LinkGraph(vault)
        new_path = _resolve_destination(vault, link_graph, old_path, destination)
        if new_path == old_path:
            return RenameResult(old_path, old_path, "", 0, [], 0, [])
        if secrets := redaction.find_new_secrets(new_path, old_path):
            raise AwikiError(
                f"the new name contains a secret ({secrets[0].kind}); choose a name without it"
            )
        edit_counts = move_with_links(transaction, link_graph, old_path, new_path)
        edited_paths = [source for source, edit_count in edit_counts.items() if edit_count]
        readable_paths = visibility.filter_readable(vault, edited_paths)
        unchecked_files = _describe_unchecked_files(vault, link_graph, old_path, new_path)
    return RenameResult(
        old=old_path,
        path=new_path,
        id=transaction.id,
        links=sum(edit_counts.values()),
        updated=sorted(new_path if path == old_path else path for path in readable_paths),
        private=len(edited_paths) - len(readable_paths),
        unread=unchecked_files,
    )


def move_with_links(
    transaction: Transaction, link_graph: LinkGraph, old_path: str, new_path: str
) -> dict[str, int]:
    """Stage the move of `old_path` and the link edits. Return the number of edits by file."""
    rewriter = LinkRewriter(
        link_graph, old_path, new_path, linker.get_link_format(transaction.vault)
    )
    # On macOS, a rename that changes only the case cannot also change the file's content.
    is_case_change = names.normalize_name(old_path) == names.normalize_name(new_path)
    edit_counts = {
        source: _rewrite_file(transaction, rewriter, source)
        for source in rewriter.list_affected_sources()
        if not (is_case_change and source == old_path)
        and not _is_archival(transaction.vault, source)
    }
    transaction.move_file(old_path, new_path)
    transaction.append_log(old_path, new_path)
    return edit_counts


def _is_archival(vault: Vault, path: str) -> bool:
    """Return whether `path` is an archived source, a backup or the log: none is rewritten."""
    directories = (vault.get_managed_path("raw"), *logseq.BACKUP_DIRECTORIES)
    is_archived = any(names.is_within(path, directory) for directory in directories)
    return is_archived or path == vault.get_managed_path("log.md")


def _rewrite_file(transaction: Transaction, rewriter: LinkRewriter, source: str) -> int:
    # With surrogateescape, bytes that are not UTF-8 are written back unchanged.
    old_text = files.decode_text(transaction.read_bytes(source) or b"", source, "surrogateescape")
    new_text, edit_count = rewriter.rewrite_links(source, old_text)
    if edit_count:
        if not names.is_canvas(source) and "render_hash" in old_text:
            merge_base.preserve_merge_base(
                transaction, Note(source, old_text.encode(errors="replace").decode())
            )
        transaction.write_file(source, new_text.encode(errors="surrogateescape"))
    return edit_count


def _resolve_destination(
    vault: Vault, link_graph: LinkGraph, old_path: str, destination: str
) -> str:
    """Return the validated vault-relative path for `destination`: a name, directory or path."""
    destination = destination.strip()
    if os.path.isabs(destination):
        destination = "./" + vault.get_relative_path(destination)
    if not destination:
        raise AwikiError("the new name is empty; pass a name, a directory or a path")
    require_linkable_name(destination)
    directory, name = posixpath.split(old_path)
    extension = posixpath.splitext(name)[1]
    is_directory = vault.policy.is_in_scope(f"{destination}/_") and os.path.isdir(
        os.path.join(vault.root, destination)
    )
    if destination.endswith("/") or is_directory:
        path = posixpath.join(destination, name)
    else:
        path = destination if "/" in destination else posixpath.join(directory, destination)
        path += "" if path.lower().endswith(extension.lower()) else extension
    new_path = _match_directory_case(link_graph, vault.get_relative_path(path))
    if new_path != old_path:
        validate_move(vault, link_graph, old_path, new_path)
    return new_path


def require_linkable_name(name: str) -> None:
    """Raise AwikiError if `name`, which may be a path, has a character that a link cannot have."""
    if match := re.search(_UNLINKABLE_PATTERN, name):
        raise AwikiError(
            f"the new name contains {match[0]!r}, which links cannot; choose another name"
        )


def _match_directory_case(link_graph: LinkGraph, path: str) -> str:
    """Return `path` in an existing directory that differs only in case, since links ignore case."""
    directory, name = posixpath.split(path)
    variants = [
        other
        for other in link_graph.directories
        if names.normalize_name(other) == names.normalize_name(directory)
    ]
    if directory and not variants:
        return posixpath.join(_match_directory_case(link_graph, directory), name)
    return posixpath.join(min(variants), name) if variants and directory not in variants else path


def validate_move(vault: Vault, link_graph: LinkGraph, old_path: str, new_path: str) -> None:
    """Raise AwikiError unless `old_path`, or for "" another vault's page, can be `new_path`."""
    for component in new_path.split("/"):
        if component[0] in ". " or component[-1] in ". ":
            raise AwikiError(
                f"{component!r} starts or ends with a dot or space; choose another name"
            )
        if names.is_device_name(component):
            raise AwikiError(f"{component!r} is reserved on Windows; choose another name")
        if (size := len(component.encode())) > _MAX_NAME_BYTES:
            raise AwikiError(
                f"{component!r} is {size} bytes; the limit is {_MAX_NAME_BYTES}, so shorten it"
            )
    vault.policy.require_move_destination(new_path)
    for path in (old_path, new_path):
        if _is_archival(vault, path) or path in (vault.get_managed_path("index.md"), "wiki.yaml"):
            raise AwikiError(f"{path} is managed by awiki; rename only pages and attachments")
    new_name = posixpath.basename(new_path)
    is_name_unchanged = posixpath.basename(old_path) == new_name
    for other_path in link_graph.get_resolver(new_name).find_by_name(new_name):
        if other_path != old_path and names.normalize_name(other_path) == names.normalize_name(
            new_path
        ):
            raise ConflictError(f"{other_path} exists already; choose another name")
        if names.is_within(other_path, vault.get_managed_path("raw")) and not is_name_unchanged:
            source = other_path if visibility.can_read(vault, other_path) else "of another page"
            raise ConflictError(f"the source {source} has that name; choose another name")


def _find_outdated_queries(
    vault: Vault, paths: list[str], old_path: str, new_path: str
) -> dict[str, str]:
    """Return a reason for each of `paths`, notes and bases, with a query that names `old_path`."""
    old_targets, new_targets = (
        {names.normalize_name(target) for target in (names.strip_md_suffix(p), names.get_stem(p))}
        for p in (old_path, new_path)
    )
    reasons = {}
    for path in paths:
        text = entries.load_note(vault.root, path)[0].text
        spans = queries.find_query_spans(text) if names.is_note(path) else [(0, len(text))]
        lines = {queries.find_reference_line(text, [s], old_targets - new_targets) for s in spans}
        if line_list := ", ".join(map(str, sorted(lines - {0}))):
            subject = "each query on lines" if "," in line_list else "the query on line"
            reasons[path] = f"{subject} {line_list} has the old name, so edit it manually"
    return reasons


def _describe_unchecked_files(
    vault: Vault, link_graph: LinkGraph, old_path: str, new_path: str
) -> list[str]:
    """Return the lines of `RenameResult.unread`.

    A note with unparsable properties is listed only if those mention the name of `old_path`.
    """
    # The index does not record a private note's parse errors, so each is loaded and checked.
    lookups = (catalog.list_unindexed_files, catalog.list_opaque_notes, catalog.list_query_notes)
    unindexed_paths, opaque_paths, query_paths = database.query_index(
        vault, lambda db: [list_paths(db) for list_paths in lookups]
    )
    query_paths += [path for path in unindexed_paths if path.lower().endswith(".base")]
    query_paths = [path for path in query_paths + opaque_paths if not _is_archival(vault, path)]
    reasons = _find_outdated_queries(vault, query_paths, old_path, new_path)
    reasons |= dict.fromkeys(link_graph.unreadable_canvases, "not a readable canvas")
    for path in filter(names.is_note, unindexed_paths):
        reasons[path] = "a symbolic link, or not downloaded"
    name_key = names.normalize_name(names.get_stem(old_path))
    for path in opaque_paths:
        if _is_archival(vault, path):
            continue
        note, _, read_error = entries.load_note(vault.root, path)
        if read_error:
            reasons[path] = read_error
        elif name_key in names.normalize_name(note.text[: note.yaml_end]) and note.parse_error:
            reasons[path] = "broken properties"
    paths = [path for path in reasons if not _is_archival(vault, path)]
    lines = [
        f"{path}: {reasons[path]}" for path in sorted(visibility.filter_readable(vault, paths))
    ]
    if private_count := len(paths) - len(lines):
        lines.append(f"private notes: {private_count} could not be read")
    return lines
