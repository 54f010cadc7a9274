"""The DUPLICATE rule."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from awiki.core import disk_cache, files
from awiki.core.version import __version__
from awiki.index.catalog import Page
from awiki.maintenance.lint import near_duplicates, note_facts, safety_rules
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import WARNING, Finding
from awiki.sources import renderer
from awiki.vault import layout

# These differ between copies. Any other property may be the data of a note made from a template,
# so pages count as exact copies only if all other properties are equal.
_IGNORED_PROPERTIES = {"title", "tags", "aliases", *renderer.MANAGED_PROPERTIES}
_SHINGLE_CACHE_SIZE = 64


def check_duplicates(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each copy, with the oldest near-identical page as its target."""
    groups = _group_identical_pages(context)
    template_paths = [
        path for path in context.note_facts if context.get_kind(path) == layout.TEMPLATE
    ]
    compared_paths = (*template_paths, *(group[0] for group in groups))
    body_hashes = [context.note_facts[path].render_hash for path in compared_paths]
    originals = disk_cache.get_or_compute(
        os.path.join(context.vault.cache_dir, "duplicates"),
        files.compute_sha256(repr((__version__, groups, body_hashes)).encode(errors="replace")),
        lambda: _find_originals(context, groups, template_paths),
    )
    for copy, original in originals.items():
        # If only the original is being checked, report the pair on the original.
        path, other_path = (copy, original) if context.is_in_scope(copy) else (original, copy)
        if context.is_in_scope(path):
            message = "these two pages are near-identical; merge them, and keep one"
            yield Finding("DUPLICATE", WARNING, path, 1, other_path, message)


def _find_originals(
    context: LintContext, groups: list[list[str]], template_paths: list[str]
) -> dict[str, str]:
    """Map the path of each copy to that of its original.

    The result is cached, so it must depend only on `groups` and on the bodies of the notes.
    """
    sketches = note_facts.collect_sketches(context.vault)
    sketch_index = near_duplicates.SketchIndex(
        [sketches.get(group[0], b"") for group in groups],
        (sketches.get(path, b"") for path in template_paths),
    )
    del sketches

    @lru_cache(_SHINGLE_CACHE_SIZE)
    def read_shingles(path: str) -> set[int]:
        return near_duplicates.compute_shingles(context.load_note(path))

    originals: dict[str, str] = {}
    for index, group in enumerate(groups):
        if len(group) > 1 and sketch_index.has_distinctive_text(index):
            originals.update(dict.fromkeys(group[1:], group[0]))
    for pair in sketch_index.iter_candidate_pairs():
        original, copy = groups[pair.older_index][0], groups[pair.newer_index][0]
        if copy in originals:
            continue
        if pair.is_near_duplicate(read_shingles(original), read_shingles(copy)):
            originals[copy] = original
    return originals


def _group_identical_pages(context: LintContext) -> list[list[str]]:
    """Return the paths of the pages to compare, oldest first, with exact copies in one group."""
    facts_by_path = context.note_facts
    pages = [page for page in context.pages.values() if _is_comparable(context, page)]
    hash_counts = Counter([facts_by_path[page.path].render_hash for page in pages])
    groups: dict[tuple[str, str], list[str]] = {}
    # "~" sorts an undated page after every dated one.
    for page in sorted(pages, key=lambda page: (page.created or "~", len(page.path))):
        body_hash = facts_by_path[page.path].render_hash
        # Properties matter only between pages that have the same body.
        items = page.properties.items() if hash_counts[body_hash] > 1 else ()
        properties = repr([item for item in items if item[0] not in _IGNORED_PROPERTIES])
        groups.setdefault((body_hash, properties), []).append(page.path)
    return list(groups.values())


def _is_comparable(context: LintContext, page: Page) -> bool:
    return (
        page.kind == layout.NOTE
        and page.path in context.note_facts
        and not context.is_ignored(page.path)
        and not context.is_conversation(page)
        and not safety_rules.is_conflict_copy(page.path)
    )
