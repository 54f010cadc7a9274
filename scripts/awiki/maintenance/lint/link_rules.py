"""The LINK, SYMLINK, ANCHOR, ORPHAN and SUGGEST rules."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from awiki.index import catalog, database, symlinks
from awiki.maintenance.lint import safety_rules
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import ERROR, INFO, WARNING, Finding, NoteFixer, format_command
from awiki.maintenance.lint.link_targets import (
    FuzzyMatcher,
    extract_destination,
    has_unique_linkable_path,
)
from awiki.maintenance.lint.note_facts import NoteFacts
from awiki.markdown import link_edit, logseq, names
from awiki.markdown.link_resolver import normalize_heading
from awiki.markdown.links import Link
from awiki.markdown.note import Note
from awiki.pages import linker
from awiki.search import usage_log
from awiki.vault import layout
from awiki.vault.vault import Vault

if TYPE_CHECKING:
    from awiki.index.link_graph import Edge, EdgesBySource

_MAX_LISTED_MATCHES = 3
# Equivalent to reading two pages together in three sessions, allowing for some decay.
_MIN_PAIR_WEIGHT = 2.5
_ENTRY_PAGES = ("home.md", "readme.md", "agents.md", "claude.md")
# The name of a daily, monthly or weekly note.
_PERIODIC_NOTE_NAME = re.compile(r"\d{4}-(?:\d\d-\d\d|\d\d|W\d\d)")


def _iter_checked_edges(
    context: LintContext, edges_by_path: EdgesBySource
) -> Iterator[tuple[str, list[Edge]]]:
    """Yield the items of `edges_by_path` whose path is a checked file outside `raw/`."""
    for path in filter(edges_by_path.__contains__, context.checked_paths):
        if not context.is_raw(path):
            yield path, edges_by_path[path]


def check_links(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each link or embed that resolves to no file."""
    for path, edges in _iter_checked_edges(context, context.links.broken_edges):
        for _, target, _, line, link_text in edges:
            if not _is_logseq_reference(context, path, link_text):
                matches, _ = context.targets.find_exact_matches(path, target, link_text)
                is_fixable = has_unique_linkable_path(matches) and path in context.pages
                # Outside the caller's topics, the link may have a target.
                is_fixable = is_fixable and not context.vault.policy.topic_scope
                message = _describe_broken_link(context, target, matches)
                destination = extract_destination(link_text)
                yield Finding("LINK", ERROR, path, line, destination, message, is_fixable)


def _is_logseq_reference(context: LintContext, path: str, link_text: str) -> bool:
    """Return whether `link_text` is a wikilink in a Logseq page, where it needs no file."""
    is_page = path.startswith(("pages/", "journals/"))
    return is_page and link_text.startswith("[[") and logseq.CONFIG_PATH in context.file_set


def check_symlinks(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each symbolic link to a note or a directory."""
    unindexed_paths = database.query_index(context.vault, catalog.list_unindexed_files)
    for path in symlinks.list_skipped_symlinks(context.vault.root, unindexed_paths):
        if context.is_in_scope(path) and context.get_kind(path) != layout.EXCLUDED:
            yield Finding("SYMLINK", WARNING, path, 1, "", f"{symlinks.MESSAGE}; {symlinks.REMEDY}")


def _describe_broken_link(context: LintContext, target: str, matches: list[str]) -> str:
    if has_unique_linkable_path(matches):
        return f"Obsidian needs a file name, not a title, alias or source; link to {matches[0]}"
    if len(matches) == 1:
        return f"no wikilink can name {matches[0]}; rename it without # ^ [ ] or |"
    if matches:
        candidates = ", ".join(matches[:_MAX_LISTED_MATCHES])
        return f"{len(matches)} pages match this name; link to one of them: {candidates}"
    if fuzzy_match := context.targets.find_fuzzy_match(target):
        return f"no such file; did you mean {fuzzy_match}?"
    return "no such file; create it, or remove the link"


def create_link_fixer(context: LintContext) -> NoteFixer:
    """Return a fixer that retargets each broken link that has exactly one exact match."""

    def fix_links(note: Note) -> str:
        edits = [edit for link in note.links if (edit := _plan_link_edit(context, note.path, link))]
        return link_edit.apply_link_edits(note.text, edits)

    return fix_links


def _plan_link_edit(context: LintContext, path: str, link: Link) -> link_edit.LinkEdit | None:
    """Return the edit that fixes `link` in the note at `path` and preserves its displayed text."""
    link_resolver = context.resolver
    if link_resolver.resolve_target(link.target, path):
        return None
    if _is_logseq_reference(context, path, link.source_text):
        return None
    matches, matched_name = context.targets.find_exact_matches(path, link.target, link.source_text)
    if not has_unique_linkable_path(matches):
        return None
    target = link_resolver.make_target(matches[0], path, linker.get_link_format(context.vault))
    display_text = " > ".join(filter(None, (link.target, link.anchor)))
    if "#" in matched_name and matched_name == extract_destination(link.source_text):
        # The `#` is part of the title, so the apparent anchor is replaced too.
        link = link.copy_with(target_end=link.target_start + len(matched_name))
        display_text = matched_name
    if link.style != "wiki" and not names.is_note(target):
        target += ".md"
    return link_edit.LinkEdit(link, target, "" if link.is_embed else display_text)


class _AnchorIndex:
    """The headings and block ids of one note."""

    def __init__(self, facts: NoteFacts) -> None:
        self._raw_headings, block_ids = facts.load_outline()
        self._block_ids = set(block_ids)
        self._headings = [(level, normalize_heading(text)) for level, text in self._raw_headings]
        self._heading_keys = {key for _, key in self._headings}

    @cached_property
    def heading_matcher(self) -> FuzzyMatcher:
        return FuzzyMatcher([(text, text) for _, text in self._raw_headings])

    def has_anchor(self, anchor: str) -> bool:
        """`anchor` is `^block-id`, a heading, or nested headings such as `Parent#Child`."""
        if anchor.startswith("^"):
            return anchor[1:].lower() in self._block_ids
        remaining_keys = [normalize_heading(segment) for segment in anchor.split("#") if segment]
        if len(remaining_keys) < 2:
            return self._heading_keys.issuperset(remaining_keys)
        parent_level = 0
        for level, key in self._headings:
            if remaining_keys and level > parent_level and key == remaining_keys[0]:
                parent_level, remaining_keys = level, remaining_keys[1:]
        return not remaining_keys


def check_anchors(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each link to a missing heading or block in an existing note.

    Links inside `%%` comments are skipped, because they are never displayed or followed.
    """
    facts_by_path = context.note_facts
    get_anchor_index = cache(lambda path: _AnchorIndex(facts_by_path[path]))
    for path, edges in _iter_checked_edges(context, context.links.anchor_edges):
        commented_links = set(facts_by_path[path].commented_links if path in facts_by_path else ())
        for target_path, _, anchor, line, link_text in edges:
            if not (target_path and target_path in facts_by_path):
                continue
            # `#[^1]` refers to a footnote.
            if anchor.startswith("[^") or context.has_read_error(target_path):
                continue
            if (line, link_text) in commented_links:
                continue
            anchor_index = get_anchor_index(target_path)
            if anchor_index.has_anchor(anchor):
                continue
            if anchor.startswith("^"):
                message = "no such block; add the id to that note, or link to the whole note"
            elif context.can_read(target_path) and (
                closest_heading := anchor_index.heading_matcher.find_closest(anchor)
            ):
                message = f"no such heading; did you mean #{closest_heading}?"
            else:
                message = "no such heading; link to an existing heading, or to the whole note"
            yield Finding("ANCHOR", WARNING, path, line, extract_destination(link_text), message)


def check_orphans(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each written page that no other page or canvas links to.

    Entry pages and periodic notes are exempt, because users open them without a link.
    """
    linked_paths = context.links.linked_paths
    daily_directory = str(
        context.vault.get_obsidian_settings("daily-notes").get("folder") or ""
    ).strip("/")
    for page in (
        context.pages.get(path) for path in context.checked_paths if path not in linked_paths
    ):
        if not page or page.kind != layout.NOTE or names.normalize_name(page.path) in _ENTRY_PAGES:
            continue
        is_periodic = _PERIODIC_NOTE_NAME.fullmatch(names.get_stem(page.path)) or (
            daily_directory and names.is_within(page.path, daily_directory)
        )
        if is_periodic or context.is_conversation(page) or safety_rules.is_conflict_copy(page.path):
            continue
        message = "nothing links here; link to it from a related page"
        yield Finding("ORPHAN", INFO, page.path, 1, "", message)


def list_frequent_pairs(vault: Vault) -> list[tuple[str, str]]:
    """Return the pairs of paths that are often read together."""
    pair_weights = usage_log.load_weights(vault).pairs
    return [pair for pair, weight in pair_weights.items() if weight >= _MIN_PAIR_WEIGHT]


def suggest_links(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each pair of pages often read together with no link between them."""

    def has_link(source_path: str, target_path: str) -> bool:
        edges = context.link_graph.get_outgoing_edges([source_path]).get(source_path, ())
        return any(edge[0] == target_path for edge in edges)

    for pair in list_frequent_pairs(context.vault):
        if not all(path in context.pages and context.is_page(path) for path in pair):
            continue
        path, other_path = pair if context.is_in_scope(pair[0]) else pair[::-1]
        if context.is_in_scope(path) and not (
            has_link(path, other_path) or has_link(other_path, path)
        ):
            message = f"often read together; run {format_command('link', path, other_path)}"
            yield Finding("SUGGEST", INFO, path, 1, other_path, message)
