"""The screened graph, and greedy peeling of it."""

import numpy as np
from scipy.special import xlogy

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel

Graph = tuple[Array, Array, Array]
"""Adjacency lists: node i has ``neighbours[starts[i]:starts[i + 1]]``, with those ``weights``."""


@kernel
def screen(weights: Array, n_nodes: int, floor: float) -> Graph:
    """Keep the edges whose weight is above ``floor``."""
    kept = np.empty(len(weights) + 1, np.int32)
    ends = np.empty(n_nodes, np.int64)
    count = edge = 0
    for i in range(n_nodes):
        row = weights[edge : edge + n_nodes - i - 1]
        for k in range(len(row)):
            # Written always and kept sometimes: a branch here is unpredictable.
            kept[np.uint32(count)] = i + 1 + k
            count += row[k] > floor
        edge += len(row)
        ends[i] = count

    starts = np.zeros(n_nodes + 2, np.uint32)
    for i in range(n_nodes):
        starts[i + 2] += ends[i] - (ends[i - 1] if i else 0)
    for k in range(count):
        starts[kept[k] + 2] += 1
    for i in range(n_nodes):
        starts[i + 2] += starts[i + 1]

    neighbours = np.empty(2 * count, np.uint32)
    values = np.empty(2 * count, np.float64)
    for i in range(n_nodes):
        offset = i * (2 * n_nodes - i - 3) // 2 - 1
        for k in range(ends[i - 1] if i else 0, ends[i]):
            j = kept[k]
            here, there = starts[i + 1], starts[j + 1]
            neighbours[here], neighbours[there] = j, i
            values[here] = values[there] = weights[offset + j]
            starts[i + 1] += 1
            starts[j + 1] += 1
    return starts[: n_nodes + 1], neighbours, values


@kernel
def peel(graph: Graph) -> tuple[Array, Array]:
    """Order the nodes that have edges by dropping the weakest again and again.

    Returns the nodes, last dropped first, and for each k the weight among the first k + 1.
    """
    starts, neighbours, weights = graph
    n_nodes = len(starts) - 1
    nodes, place = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    strength = np.empty(n_nodes)
    count, total = 0, weights.sum() / 2
    for i in range(n_nodes):
        nodes[count], place[i] = i, count
        strength[count] = weights[starts[i] : starts[i + 1]].sum()
        count += starts[i + 1] > starts[i]

    inside = np.empty(count)
    for last in range(count - 1, -1, -1):
        weakest, least = 0, strength[0]
        for k in range(1, last + 1):
            if strength[k] < least:
                weakest, least = k, strength[k]
        inside[last] = total
        total -= least
        node, moved = nodes[weakest], nodes[last]
        nodes[weakest], strength[weakest], place[moved] = moved, strength[last], weakest
        nodes[last], place[node] = node, last
        for k in range(starts[node], starts[node + 1]):
            if place[neighbours[k]] < last:
                strength[place[neighbours[k]]] -= weights[k]
    return nodes[:count], inside


@kernel
def best_prefix(inside: Array, lambda0: float) -> tuple[int, float]:
    """Return how many nodes of a peeling order maximise S / E ** lambda0, and that value."""
    size, best = 0, 0.0
    for k in range(1, len(inside)):
        value = inside[k] / (k * (k + 1) / 2) ** lambda0
        if value > best:
            size, best = k + 1, value
    return size, best


def enrichment(
    inside: Array | float, n_inside: Array | float, total: Array | float, n_total: float
) -> Array:
    """Return the log likelihood gained by giving the inside pairs a higher rate of passing."""

    def fit(count: Array | float, size: Array | float) -> Array:
        rate = count / np.maximum(size, 1)
        return np.asarray(xlogy(count, rate) + xlogy(size - count, 1 - rate))

    gain = fit(inside, n_inside) + fit(total - inside, n_total - n_inside) - fit(total, n_total)
    return np.where(inside * n_total > total * n_inside, gain, 0)
