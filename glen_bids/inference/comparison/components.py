"""Connected components of a thresholded map, as NBS and its threshold-free form use them."""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel

_STEP = 0.1
_MAX_LEVELS = 200


@kernel
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _join(parents: Array, sizes: Array, i: int, j: int, size: float) -> None:
    first, second = _root(parents, i), _root(parents, j)
    if first != second:
        parents[second] = first
        sizes[first] += sizes[second]
        sizes[second] = 0
    sizes[first] += size


@kernel
def components(values: Array, n_nodes: int, threshold: float, excess: bool) -> tuple[Array, Array]:
    """Return each node's component, and each component's size.

    The size is the number of edges above the threshold, or their summed excess over it.
    """
    parents, sizes = np.arange(n_nodes), np.zeros(n_nodes)
    edge = 0
    for i in range(n_nodes):
        row = values[edge : edge + n_nodes - i - 1]
        for k in range(len(row)):
            if row[k] > threshold:
                _join(parents, sizes, i, i + 1 + k, row[k] - threshold if excess else 1.0)
        edge += len(row)
    for i in range(n_nodes):
        parents[i] = _root(parents, i)
    return parents, sizes


@kernel
def enhance(values: Array, ends: Array, n_nodes: int, extent: float, height: float) -> Array:
    """Sum, over thresholds h below an edge, its component's size ** extent * h ** height * dh.

    ``ends`` holds each edge's two nodes. Steps are 0.1, or wider where there would be over 200.
    """
    step = max(_STEP, values.max() / _MAX_LEVELS)
    levels = np.empty(len(values), np.int32)
    first, following = np.full(_MAX_LEVELS + 2, -1), np.empty(len(values), np.int32)
    for e in range(len(values)):
        levels[e] = max(values[e], 0) / step
        following[e], first[levels[e]] = first[levels[e]], e

    top = levels.max()
    parents, sizes = np.arange(n_nodes), np.zeros(n_nodes)
    gains = np.zeros((top + 1, n_nodes))
    for level in range(top, 0, -1):
        e = first[level]
        while e >= 0:
            _join(parents, sizes, ends[e, 0], ends[e, 1], 1.0)
            e = following[e]
        for i in range(n_nodes):
            if sizes[i]:
                gains[level, i] = sizes[i] ** extent * (level * step) ** height * step
        for i in range(n_nodes):
            gains[level, i] = gains[level, _root(parents, i)]
    for level in range(1, top + 1):
        for i in range(n_nodes):
            gains[level, i] += gains[level - 1, i]
    enhanced = np.empty(len(values))
    for e in range(len(values)):
        enhanced[e] = gains[levels[e], ends[e, 0]]
    return enhanced
