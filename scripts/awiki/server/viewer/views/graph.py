"""`/graph`: the links around `page`, or among the pages of `project` or of the vault."""

from collections import Counter

from awiki.core.record import Record
from awiki.index import database, facets
from awiki.index.link_graph import LinkGraph
from awiki.search import excerpts
from awiki.server.viewer import graph_layout, templating
from awiki.server.viewer.context import TemplateVariables, ViewContext
from awiki.vault import layout

# A drawing of more pages is unreadable, and its layout takes quadratic time.
_MAX_NODES = 400
# Pages that are two links away are added only up to this count.
_MAX_NODES_WITH_NEARBY = 60
_MAX_LEGEND_TYPES = 10


class Node(Record):
    """`group` decides the color. It is the type, or the directory if no page has a type."""

    path: str
    title: str
    group: str
    x: float
    y: float
    radius: float


def _list_edges(
    link_graph: LinkGraph, paths: set[str], is_whole_vault: bool
) -> set[tuple[str, str]]:
    """Return the pairs of `paths` that are linked in either direction, each pair sorted."""
    edges_by_source = link_graph.edges if is_whole_vault else link_graph.get_outgoing_edges(paths)
    return {
        (min(source, target), max(source, target))
        for source in paths
        for target, *_ in edges_by_source.get(source, ())
        if target and target in paths and target != source
    }


def _select_connected_paths(paths: list[str], edges: set[tuple[str, str]]) -> list[str]:
    """Return `_MAX_NODES` of `paths`, those with the most links first."""
    degrees = Counter(path for edge in edges for path in edge)
    return sorted(paths, key=lambda path: -degrees[path])[:_MAX_NODES]


def build_view(context: ViewContext) -> TemplateVariables:
    page, project = context.get_parameter("page"), context.get_parameter("project")
    page_filter = context.create_filter(layout.NOTE, layout.SESSION)
    project_counts = database.query_index(
        context.vault, lambda db: facets.count_pages_by(db, page_filter, "project")
    )
    link_graph = LinkGraph(context.vault)
    if page := page and context.find_file(page):
        result = context.call_operation("graph", page=f"./{page}")
        nearby_paths = (nearby.path for nearby in result.nearby)
        paths = list(dict.fromkeys([page, *result.links, *result.backlinks, *nearby_paths]))
        rows = {row[0]: row for row in context.list_titles(paths)}
        rows.setdefault(page, (page, page.rpartition("/")[2], ""))
        neighbor_count = len(rows.keys() & {page, *result.links, *result.backlinks})
        node_count = min(max(neighbor_count, _MAX_NODES_WITH_NEARBY), _MAX_NODES)
        paths = [path for path in paths if path in rows][:node_count]
        edges = _list_edges(link_graph, set(paths), False)
    else:
        page_filter.require_labels(None, None, None, project)
        titles = database.query_index(context.vault, lambda db: facets.list_titles(db, page_filter))
        rows = {row[0]: row for row in titles}
        edges = _list_edges(link_graph, set(rows), not project)
        paths = _select_connected_paths(list(rows), edges)
    indexes = {path: index for index, path in enumerate(paths)}
    links = sorted((indexes[a], indexes[b]) for a, b in edges if a in indexes and b in indexes)
    degrees = Counter(index for link in links for index in link)
    positions = graph_layout.compute_positions(len(paths), tuple(links))
    groups = [rows[path][2].lower() or "note" for path in paths]
    if set(groups) == {"note"}:
        groups = [path.partition("/")[0] if "/" in path else "note" for path in paths]
    colors = templating.assign_color_classes(groups)
    nodes = [
        Node(
            *(path, excerpts.redact_text(rows[path][1]), groups[index]),
            *positions[index],
            round(min(5.5 + 0.8 * degrees[index] ** 0.5, 12), 1),
        )
        for index, path in enumerate(paths)
    ]
    return {
        "nodes": nodes,
        "colors": colors,
        "links": links,
        "total_count": len(rows),
        "center": nodes[0] if page else None,
        "project": "" if page else project,
        "projects": [name for name in project_counts if name],
        "legend": Counter(node.group for node in nodes).most_common(_MAX_LEGEND_TYPES),
    }
