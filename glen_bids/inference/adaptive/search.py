"""Search a map of edges for the set of regions whose edges have the largest sum / sqrt(m)."""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel

MIN_REGIONS = 3
_GAIN = 1e-5
"""A move must gain this share of the objective, so that rounding cannot make it cycle."""


def size_limit(n_nodes: int) -> int:
    """Return the most regions of a subnetwork: a third, or in a small atlas up to half."""
    return max(n_nodes // 3, min(n_nodes // 2, 20), MIN_REGIONS)


def size_weights(limit: int) -> Array:
    """Return 1 / sqrt(m) for each number of regions up to the limit, with m their pairs."""
    sizes = np.arange(limit + 1)
    return np.asarray((sizes * (sizes - 1) / 2).clip(1) ** -0.5)


@kernel
def unfold(values: Array, matrix: Array) -> None:
    """Fill both triangles of an (n, n) matrix from an edge vector."""
    edge = 0
    for i in range(len(matrix)):
        row, right, below = values[edge:], matrix[i, i + 1 :], matrix[i + 1 :, i]
        for k in range(len(right)):
            right[k] = below[k] = row[k]
        edge += len(right)


@kernel
def _add(values: Array, row: Array, factor: float) -> None:
    for i in range(len(values)):
        values[i] += np.float32(factor) * row[i]


@kernel
def _smallest(values: Array) -> int:
    """Return the position of the smallest float32."""
    # Comparing integers vectorises, and floats order as their bits do once negatives are mirrored.
    bits, low = values.view(np.int32), np.int32(0x7FFFFFFF)
    for i in range(len(bits)):
        low = min(low, np.int32(bits[i] ^ ((bits[i] >> 31) & 0x7FFFFFFF)))
    low, where = np.int32(low ^ ((low >> 31) & 0x7FFFFFFF)), np.int32(0)
    for i in range(len(bits)):
        where = max(where, np.int32(np.int32(i) if bits[i] == low else 0))
    return int(where)


@kernel
def best_set(matrix: Array, sign: float, weights: Array, members: Array) -> float:
    """Peel off the weakest region again and again, then move single regions in or out.

    Parameters
    ----------
    matrix
        (n, n) symmetric float32 values with a zero diagonal. They count ``sign`` times.
    weights
        From `size_weights`.
    members
        (n,) is set to mark the best set.

    Returns
    -------
    The best set's summed edges, times the weight of its size.
    """
    n_nodes, limit = len(matrix), len(weights) - 1
    links, order = np.zeros(n_nodes, np.float32), np.empty(n_nodes, np.int64)
    for i in range(n_nodes):
        _add(links, matrix[i], sign)
    total, best, size = 0.0, -np.inf, 0
    for i in range(n_nodes):
        total += links[i] / 2
    for count in range(n_nodes, 0, -1):
        if MIN_REGIONS <= count <= limit and total * weights[count] > best:
            best, size = total * weights[count], count
        weakest = order[count - 1] = _smallest(links)
        total -= links[weakest]
        links[weakest] = np.inf
        _add(links, matrix[weakest], -sign)

    members[:], links[:], total = False, 0, 0.0
    for node in order[:size]:
        members[node] = True
        total += links[node]
        _add(links, matrix[node], sign)
    while size:
        best, move = total * weights[size], -1
        enough = best + _GAIN * abs(best)
        for i in range(n_nodes):
            step = -1 if members[i] else 1
            if MIN_REGIONS <= size + step <= limit:
                value = (total + step * links[i]) * weights[size + step]
                if value > enough:
                    enough, move = value, i
        if move < 0:
            return float(best)
        step = -1 if members[move] else 1
        members[move] = step > 0
        total, size = total + step * links[move], size + step
        _add(links, matrix[move], sign * step)
    return 0.0


@kernel
def scan(maps: Array, signs: Array, weights: Array, networks: Array) -> tuple[Array, Array]:
    """Search each of (batch, edges) maps, and sum it by network.

    Returns each map's best objective over ``signs``, and (batch, networks, n) sums of each
    region's edges to each network. ``networks`` numbers the regions' networks from 0.
    """
    n_nodes = len(networks)
    matrix, members = np.zeros((n_nodes, n_nodes), np.float32), np.zeros(n_nodes, np.bool_)
    best = np.zeros(len(maps))
    sums = np.zeros((len(maps), networks.max() + 1, n_nodes), np.float32)
    for b in range(len(maps)):
        unfold(maps[b], matrix)
        for i in range(n_nodes):
            _add(sums[b, networks[i]], matrix[i], 1.0)
        for sign in signs:
            best[b] = max(best[b], best_set(matrix, sign, weights, members))
    return best, sums
