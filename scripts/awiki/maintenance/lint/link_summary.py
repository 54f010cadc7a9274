"""The links that lint rules inspect, collected in one pass so that the others are not retained."""

from collections.abc import Callable, Iterable

from awiki.core.record import Record
from awiki.index.link_graph import EdgesBySource
from awiki.index.link_table import StoredLink
from awiki.markdown.link_resolver import LinkResolver


class LinkSummary(Record):
    """`broken_edges` resolve to no file, and `anchor_edges` name a heading or block of a file.

    `linked_paths` are the files that another page links to, and `indexed_paths` those that
    index.md links to.
    """

    broken_edges: EdgesBySource
    anchor_edges: EdgesBySource
    linked_paths: set[str]
    indexed_paths: set[str]


def summarize_links(
    links_by_source: Iterable[tuple[str, list[StoredLink]]],
    resolver: LinkResolver,
    index_path: str,
    counts_as_backlink: Callable[[str], bool],
) -> LinkSummary:
    """Resolve `links_by_source`. `counts_as_backlink` selects the sources for `linked_paths`."""
    summary = LinkSummary({}, {}, set(), set())
    resolve_target = resolver.resolve_target
    for source, links in links_by_source:
        target_paths = set()
        for link in links:
            if (path := resolve_target(link[0], source)) is None:
                summary.broken_edges.setdefault(source, []).append((path, *link))
                continue
            target_paths.add(path)
            if link[1]:
                summary.anchor_edges.setdefault(source, []).append((path, *link))
        if source == index_path:
            summary.indexed_paths = target_paths
        if target_paths and counts_as_backlink(source):
            target_paths.discard(source)
            summary.linked_paths |= target_paths
    return summary
