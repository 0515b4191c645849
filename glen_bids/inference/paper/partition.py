"""Partition a graph to maximise ln S - lambda0 ln E.

S is the weight inside blocks and E the number of pairs inside them. The objective's level curves
are concave, so with gamma = lambda0 S / E any partition that has a larger S - gamma E also has a
larger objective. That linear form is climbed by moving nodes and merging blocks.
"""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel
from glen_bids.inference.paper.graph import Graph, best_prefix, peel, screen

_GAIN = 1e-9
"""A move must gain this share of gamma, so that rounding cannot make it cycle."""
_NEARLY = 0.1


@kernel
def totals(graph: Graph, labels: Array) -> tuple[float, float]:
    """Return S and E."""
    starts, neighbours, weights = graph
    sizes = np.zeros(len(labels), np.int64)
    weight, n_pairs = 0.0, 0
    for i in range(len(labels)):
        n_pairs += sizes[labels[i]]
        sizes[labels[i]] += 1
        for k in range(starts[i], starts[i + 1]):
            weight += weights[k] * (labels[neighbours[k]] == labels[i])
    return weight / 2, float(n_pairs)


@kernel
def count_inside(graph: Graph, labels: Array) -> tuple[float, float]:
    """Return the number of screened edges inside blocks, and E."""
    return totals((graph[0], graph[1], np.ones_like(graph[2])), labels)


@kernel
def move_nodes(graph: Graph, labels: Array, gamma: float) -> tuple[float, float, bool]:
    """Put each node in turn where S - gamma E is largest.

    Returns the changes in S and E, and whether any node moved.
    """
    starts, neighbours, weights = graph
    sizes, link = np.zeros(len(labels)), np.zeros(len(labels))
    for label in labels:
        sizes[label] += 1
    weight, n_pairs, moved, empty = 0.0, 0.0, False, 0
    for i in range(len(labels)):
        home = labels[i]
        sizes[home] -= 1
        # A block's gain only grows as its links are added, so one pass finds the best gain.
        best = 0.0
        for k in range(starts[i], starts[i + 1]):
            block = labels[neighbours[k]]
            link[block] += weights[k]
            best = max(best, link[block] - gamma * sizes[block])
        if best > link[home] - gamma * (sizes[home] - _GAIN):
            while sizes[empty]:
                empty = (empty + 1) % len(labels)
            labels[i] = empty
            for k in range(starts[i], starts[i + 1]):
                block = labels[neighbours[k]]
                if link[block] - gamma * sizes[block] >= best - gamma * _GAIN / 2:
                    labels[i] = block
            weight += link[labels[i]] - link[home]
            n_pairs += sizes[labels[i]] - sizes[home]
            moved = True
        sizes[labels[i]] += 1
        link[:] = 0
    return weight, n_pairs, moved


@kernel
def merge_blocks(graph: Graph, labels: Array, gamma: float) -> bool:
    """Join the two blocks that raise S - gamma E most. Returns whether any pair raises it."""
    starts, neighbours, weights = graph
    sizes, rank = np.zeros(len(labels)), np.zeros(len(labels), np.int64)
    blocks = np.zeros(len(labels) + 1, np.int64)
    count = 1
    for label in labels:
        sizes[label] += 1
        if sizes[label] == 2:  # Lone nodes keep the rank 0: moving nodes has dealt with them.
            rank[label], blocks[count] = count, label
            count += 1
    links = np.zeros((count, count))
    for i in range(len(labels)):
        own = rank[labels[i]]
        if own > 0:
            for k in range(starts[i], starts[i + 1]):
                links[own, rank[labels[neighbours[k]]]] += weights[k]
    first, second, best = 0, 0, gamma * _GAIN
    for a in range(1, count):
        for b in range(1, a):
            gain = links[a, b] - gamma * sizes[blocks[a]] * sizes[blocks[b]]
            if gain > best:
                first, second, best = a, b, gain
    for i in range(len(labels) if first else 0):
        if labels[i] == blocks[first]:
            labels[i] = blocks[second]
    return first > 0


@kernel
def climb(graph: Graph, labels: Array, lambda0: float) -> float:
    """Improve a partition in place until no move helps, and return its objective."""
    weight, n_pairs = totals(graph, labels)
    while weight > 0 and n_pairs > 0:
        gamma = lambda0 * weight / n_pairs
        more_weight, more_pairs, moved = move_nodes(graph, labels, gamma)
        if moved:
            weight, n_pairs = weight + more_weight, n_pairs + more_pairs
        elif merge_blocks(graph, labels, gamma):
            weight, n_pairs = totals(graph, labels)
        else:
            return float(np.log(weight) - lambda0 * np.log(n_pairs))
    return -np.inf


@kernel
def solve(graph: Graph, lambda0: float) -> tuple[Array, float]:
    """Climb from lone nodes, and from the block that peeling finds if that is nearly as good.

    Returns the better partition and its objective.
    """
    grown = np.arange(len(graph[0]) - 1).astype(np.uint32)
    peeled = grown.copy()
    if len(graph[2]) == 0:
        return grown, -np.inf
    move_nodes(graph, grown, 0.8 * lambda0 * graph[2].mean())
    objective = climb(graph, grown, lambda0)
    order, inside = peel(graph)
    size, alone = best_prefix(inside, lambda0)
    if np.log(alone) > objective - _NEARLY:
        for node in order[:size]:
            peeled[node] = order[0]
        other = climb(graph, peeled, lambda0)
        if other > objective:
            return peeled, other
    return grown, objective


def solve_thoroughly(graph: Graph, lambda0: float, restarts: int = 400) -> tuple[Array, float]:
    """Go on from `solve` by shaking the best partition and climbing again."""
    best, objective = solve(graph, lambda0)
    rng = np.random.default_rng(0)
    for _ in range(restarts if np.isfinite(objective) else 0):
        weight, n_pairs = totals(graph, best)
        labels = best.copy()
        shaken = rng.random(len(best)) < rng.random()
        labels[shaken] = rng.integers(rng.integers(len(best)) + 1, size=shaken.sum())
        gamma = min(weight / n_pairs * 2 ** rng.uniform(-3, 1.5), 0.999 * graph[2].max())
        for _ in range(rng.integers(4)):
            move_nodes(graph, labels, gamma)
        if (value := climb(graph, labels, lambda0)) > objective + _GAIN:
            best, objective = labels, value
    return best, objective


@kernel
def block_statistics(weights: Array, labels: Array) -> Array:
    """Return T = m (x - 1 - ln x) for each label, from the unscreened weights.

    m is the block's number of pairs and x their mean weight. T is 0 where x <= 1 or m < 3.
    """
    n_nodes = len(labels)
    sums, sizes = np.zeros(n_nodes), np.zeros(n_nodes)
    edge = 0
    for i in range(n_nodes):
        later, row = labels[i + 1 :], weights[edge : edge + n_nodes - i - 1]
        label, total = labels[i], 0.0
        for k in range(len(later)):
            total += row[k] * (later[k] == label)
        sums[label] += total
        sizes[label] += 1
        edge += len(later)
    for block in range(n_nodes):
        n_pairs = sizes[block] * (sizes[block] - 1) / 2
        mean = sums[block] / n_pairs if n_pairs >= 3 else 0.0
        sums[block] = n_pairs * (mean - 1 - np.log(mean)) if mean > 1 else 0.0
    return sums


@kernel
def largest_statistics(weights: Array, n_nodes: int, floor: float, lambda0: float) -> Array:
    """Screen, solve and score each row of weights, without returning to Python in between."""
    largest = np.empty(len(weights))
    for row in range(len(weights)):
        labels, _ = solve(screen(weights[row], n_nodes, floor), lambda0)
        largest[row] = block_statistics(weights[row], labels).max()
    return largest
