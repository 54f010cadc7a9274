"""The graph operation: the files within two links of a page, and their Obsidian canvas."""

import json
from collections.abc import Iterable
from itertools import count

from awiki.core import files
from awiki.core.record import Record
from awiki.index import catalog, database, lookup, visibility
from awiki.index.link_graph import Edge, LinkGraph, invert_edges
from awiki.markdown import names
from awiki.pages import placement
from awiki.search import usage_report
from awiki.vault import layout
from awiki.vault.scan_scope import ScanScope
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

_CANVAS_DIRECTORY = "graphs"
# Obsidian renders every card, and becomes slow with hundreds.
_MAX_CARDS_PER_COLUMN = 20
_CARD_WIDTH, _CARD_HEIGHT = 400, 240
_COLUMN_SPACING, _ROW_SPACING = 640, 280


class NearbyPage(Record):
    """A page two links away. `via` lists the direct neighbors that lead to it."""

    path: str
    via: list[str]

    path_fields = ("path", "via")


class GraphResult(Record):
    """The neighborhood of the page at `path`.

    `broken` lists its unresolved link targets, and `read_with` the pages often read with it.
    `canvas` and `id` are the canvas's path and the transaction's id, if one was written.
    """

    path: str
    links: list[str]
    backlinks: list[str]
    nearby: list[NearbyPage]
    broken: list[str]
    read_with: list[str]
    canvas: str = ""
    id: str = ""

    path_fields = ("path", "links", "backlinks", "read_with", "canvas")


def build_graph(vault: Vault, page: str, *, canvas: bool = False) -> GraphResult:
    """The page's links, backlinks and the pages two steps away, the best connected first.

    Links are followed in both directions. Private notes are omitted, and so are generated indexes
    and graphs, which link to everything. `canvas` also writes the result as an Obsidian canvas.
    """
    with ScanScope(vault):
        path, link_graph = lookup.find_path(vault, page), LinkGraph(vault)
        result = _build_neighborhood(vault, link_graph, path)
        if not canvas:
            return result
        document = _build_canvas(result, link_graph)
    result.canvas, result.id = _write_canvas(vault, names.get_stem(path), document)
    return result


def _build_neighborhood(vault: Vault, link_graph: LinkGraph, path: str) -> GraphResult:
    edges = link_graph.get_outgoing_edges([path]).get(path, [])
    targets = _list_targets(path, edges)
    sources = link_graph.find_incoming_edges([path], include_private=False).keys() - {path}
    neighbors = [*targets, *sorted(sources - set(targets))]
    neighbor_edges = link_graph.get_outgoing_edges(_filter_pages(vault, neighbors))
    neighbor_sources = invert_edges(
        link_graph.find_incoming_edges(neighbor_edges, include_private=False)
    )
    excluded_paths = {path, *neighbors}
    routes: dict[str, list[str]] = {}
    for neighbor in filter(neighbor_edges.__contains__, neighbors):
        adjacent_paths = neighbor_sources.get(neighbor, set()).union(
            _list_targets(neighbor, neighbor_edges[neighbor])
        )
        for adjacent_path in adjacent_paths - excluded_paths:
            routes.setdefault(adjacent_path, []).append(neighbor)
    nearby_paths = sorted(
        _filter_pages(vault, routes), key=lambda other: (-len(routes[other]), other)
    )
    readable_targets = visibility.filter_readable(vault, targets)
    read_pairs = usage_report.build_usage_report(vault, f"./{path}").pairs
    return GraphResult(
        path,
        [target for target in targets if target in readable_targets],
        sorted(sources & neighbor_edges.keys()),
        [NearbyPage(other, routes[other]) for other in nearby_paths],
        list(dict.fromkeys(edge[1] for edge in edges if edge[0] is None)),
        [other for pair in read_pairs for other in pair.paths if other != path],
    )


def _filter_pages(vault: Vault, paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that are readable pages, or canvases that `graph` did not write."""
    canvas_directory = placement.get_output_directory(vault, _CANVAS_DIRECTORY)
    paths = [
        path
        for path in filter(vault.policy.can_read, paths)
        if not names.is_within(path, canvas_directory)
    ]
    kinds = database.query_index(vault, lambda db: catalog.get_indexed_kinds(db, paths))
    kinds |= visibility.classify_paths(vault, filter(names.is_canvas, paths))
    return {path for path, kind in kinds.items() if kind in (layout.NOTE, layout.SESSION)}


def _list_targets(source: str, edges: list[Edge]) -> list[str]:
    """Return the distinct resolved paths of `edges` in order, without `source` itself."""
    return list(dict.fromkeys(edge[0] for edge in edges if edge[0] and edge[0] != source))


def _write_canvas(vault: Vault, page_name: str, document: object) -> tuple[str, str]:
    """Write `document`, and return its path and the transaction's id.

    An existing canvas with different content is kept, and the new one gets a numeric suffix.
    """
    content = (json.dumps(document, ensure_ascii=False, indent="\t") + "\n").encode()
    directory = placement.get_output_directory(vault, _CANVAS_DIRECTORY)
    stem = f"{directory}/{names.make_file_name(page_name)}"
    paths = (f"{stem}{f'-{number}' if number > 1 else ''}.canvas" for number in count(1))
    with Transaction(vault, "graph") as transaction:
        path = next(path for path in paths if transaction.read_bytes(path) in (None, content))
        transaction.write_file(path, content)
        transaction.append_log(path)
    return path, transaction.id


def _build_canvas(result: GraphResult, link_graph: LinkGraph) -> dict[str, list[dict[str, object]]]:
    """Lay out backlinks left of the page, links right of it, and `nearby` in the outer columns."""
    right_paths = result.links[:_MAX_CARDS_PER_COLUMN]
    left_paths = [path for path in result.backlinks if path not in right_paths][
        :_MAX_CARDS_PER_COLUMN
    ]
    columns = {0: [result.path], -1: left_paths, 1: right_paths, -2: [], 2: []}
    connected_pairs = [(result.path, path) for path in (*left_paths, *right_paths)]
    for page in result.nearby:
        neighbors = [path for path in page.via if path in left_paths or path in right_paths]
        if not neighbors:
            continue
        column = columns[2 if neighbors[0] in right_paths else -2]
        if len(column) < _MAX_CARDS_PER_COLUMN:
            column.append(page.path)
            connected_pairs += [(neighbor, page.path) for neighbor in neighbors]
    column_by_path = {path: number for number, column in columns.items() for path in column}
    nodes = [
        _build_card(path, number * _COLUMN_SPACING, (2 * row - len(column)) * _ROW_SPACING // 2)
        for number, column in columns.items()
        for row, path in enumerate(column)
    ]
    nodes[0]["color"] = "6"
    backlinks = invert_edges(link_graph.get_outgoing_edges(column_by_path))
    edges = [
        _build_arrow(source, target, points_right=column_by_path[source] < column_by_path[target])
        for pair in connected_pairs
        for source, target in (pair, pair[::-1])
        if source in backlinks.get(target, ())
    ]
    return {"nodes": nodes, "edges": edges}


def _compute_element_id(*paths: str) -> str:
    return files.compute_sha256("\0".join(paths).encode())[:16]


def _build_card(path: str, x: int, y: int) -> dict[str, object]:
    geometry = {"x": x, "y": y, "width": _CARD_WIDTH, "height": _CARD_HEIGHT}
    return {"id": _compute_element_id(path), "type": "file", "file": path, **geometry}


def _build_arrow(source: str, target: str, *, points_right: bool) -> dict[str, object]:
    return {
        "id": _compute_element_id(source, target),
        "fromNode": _compute_element_id(source),
        "fromSide": "right" if points_right else "left",
        "toNode": _compute_element_id(target),
        "toSide": "left" if points_right else "right",
    }
