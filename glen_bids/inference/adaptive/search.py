"""Search a map of edges for the set of regions whose edges have the largest sum / sqrt(m)."""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel
from glen_bids.inference.edges.logarithm import unfold

MIN_REGIONS = 3
_GAIN = 1e-5
"""A move must gain this share of the objective, so that rounding cannot make it cycle."""
_LAST, _POSITION = 2**63 - 1, 2**32 - 1


def size_limit(n_nodes: int) -> int:
    """Return the most regions of a subnetwork: a third, or in a small atlas up to half."""
    return max(n_nodes // 3, min(n_nodes // 2, 20), MIN_REGIONS)


def size_weights(limit: int) -> Array:
    """Return 1 / sqrt(m) for each number of regions up to the limit, with m their pairs."""
    sizes = np.arange(limit + 1)
    return np.asarray((sizes * (sizes - 1) / 2).clip(1) ** -0.5)


@kernel
def _add(values: Array, row: Array, factor: float) -> None:
    for i in range(len(values)):
        values[i] += np.float32(factor) * row[i]


@kernel
def _key(value: float | np.float32, position: int) -> int:
    """Pack a float32 and its position into an integer that orders as the value does.

    The smallest of integers is found with vector instructions, and that of floats is not.
    """
    bits = np.float32(value).view(np.int32)
    return int(np.int64(np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))) << 32 | position)


@kernel
def _add_and_find_least(values: Array, row: Array, factor: float) -> int:
    least = _LAST
    for i in range(len(values)):
        values[i] = value = values[i] + np.float32(factor) * row[i]
        least = min(least, _key(value, i))
    return least & _POSITION


@kernel
def best_set(matrix: Array, degrees: Array, sign: float, weights: Array, members: Array) -> float:
    """Peel off the weakest region again and again, then move single regions in or out.

    Parameters
    ----------
    matrix, degrees
        (n, n) symmetric float32 values with a zero diagonal, and the (n,) sums of its rows. They
        count ``sign`` times.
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
    weakest = _add_and_find_least(links, degrees, sign)
    total, best, size = 0.0, -np.inf, 0
    for i in range(n_nodes):
        total += links[i] / 2
    for count in range(n_nodes, 0, -1):
        if MIN_REGIONS <= count <= limit and total * weights[count] > best:
            best, size = total * weights[count], count
        order[count - 1] = weakest
        total -= links[weakest]
        links[weakest] = np.inf
        weakest = _add_and_find_least(links, matrix[weakest], -sign)

    members[:], links[:], total = False, 0, 0.0
    for node in order[:size]:
        members[node] = True
        total += links[node]
        _add(links, matrix[node], sign)
    while size:
        best, move, inside, outside = total * weights[size], -1, _LAST, _LAST
        for i in range(n_nodes):
            inside = min(inside, _key(links[i] if members[i] else np.float32(np.inf), i))
            outside = min(outside, _key(np.float32(np.inf) if members[i] else -links[i], i))
        enough = best + _GAIN * abs(best)
        for step, node in ((-1, inside & _POSITION), (1, outside & _POSITION)):
            if MIN_REGIONS <= size + step <= limit:
                value = (total + step * links[node]) * weights[size + step]
                if value > enough:
                    enough, move = value, node
        if move < 0:
            return float(best)
        step = -1 if members[move] else 1
        members[move] = step > 0
        total, size = total + step * links[move], size + step
        _add(links, matrix[move], sign * step)
    return 0.0


def scan(maps: Array, signs: Array, weights: Array, networks: Array) -> tuple[Array, Array]:
    """Search each of (batch, edges) maps, and sum it by network.

    Returns each map's best objective over ``signs``, and (batch, networks, n) sums of each
    region's edges to each network. ``networks`` numbers the regions' networks from 0.
    """
    n_nodes, best = len(networks), np.zeros(len(maps))
    sums = np.zeros((len(maps), networks.max() + 1, n_nodes), np.float32)
    scratch = np.zeros((n_nodes, n_nodes), np.float32), np.zeros(n_nodes, bool)
    _scan(maps, signs, weights, networks, *scratch, best, sums)
    return best, sums


@kernel
def _scan(
    maps: Array,
    signs: Array,
    weights: Array,
    networks: Array,
    matrix: Array,
    members: Array,
    best: Array,
    sums: Array,
) -> None:
    for b in range(len(maps)):
        unfold(maps[b], matrix)
        degrees = np.zeros(len(matrix), np.float32)
        for i in range(len(matrix)):
            _add(sums[b, networks[i]], matrix[i], 1.0)
        for network in range(sums.shape[1]):
            _add(degrees, sums[b, network], 1.0)
        for sign in signs:
            value = best_set(matrix, degrees, sign, weights, members)
            best[b] = value if value > best[b] else best[b]
