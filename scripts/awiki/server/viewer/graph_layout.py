"""Force-directed positions for the graph, which are the same on every request."""

import math
import statistics
from functools import lru_cache

import rustworkx

_ITERATION_COUNT = 120
_NODE_SPACING = 60.0
# The weight of the edge from each node to a hidden one, which keeps components from drifting off.
_GRAVITY_WEIGHT = 0.12


@lru_cache(16)
def compute_positions(
    node_count: int, edges: tuple[tuple[int, int], ...]
) -> list[tuple[float, float]]:
    """Return the position of each node around (0, 0). `edges` are pairs of node indexes."""
    if node_count < 2:
        return [(0.0, 0.0)] * node_count
    degrees = [0] * node_count
    for edge in edges:
        for index in edge:
            degrees[index] += 1
    graph: rustworkx.PyGraph[int, float] = rustworkx.PyGraph()
    graph.add_nodes_from(range(node_count + 1))
    # An edge between two well-linked nodes is weak, or a dense vault would collapse into a point.
    graph.add_edges_from([(a, b, 1 / min(degrees[a], degrees[b])) for a, b in edges])
    graph.add_edges_from([(index, node_count, _GRAVITY_WEIGHT) for index in range(node_count)])
    layout = rustworkx.spring_layout(graph, num_iter=_ITERATION_COUNT, weight_fn=float, seed=1)
    points = [layout[index] for index in range(node_count)]
    median_distance = statistics.median(math.hypot(*point) for point in points) or 1
    scale = _NODE_SPACING * math.sqrt(node_count) / 2 / median_distance
    return [(round(x * scale, 1), round(y * scale, 1)) for x, y in points]
