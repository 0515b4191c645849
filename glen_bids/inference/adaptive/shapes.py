"""Search a signed map for the best community and the best pair of node sets.

A shape's fit is N / sqrt(V): N is the map summed over its pairs, and V the squared length of the
shape under the node precision P. Where P is the identity, V is the number of pairs, and this is
the paper's objective at lambda0 = 0.5 on signed weights. Multiplying by ``shrink[k]`` for each
side of k nodes gives a larger lambda0. Every climb flips the one node that helps most.
"""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel, ordered_kernel

_GAIN = np.float32(1.0001)
_TINY = np.float32(1e-12)


@kernel
def _add(total: Array, row: Array, sign: float) -> None:
    for i in range(len(total)):
        total[i] += np.float32(sign) * row[i]


@kernel
def _sum_rows(matrix: Array, members: Array) -> Array:
    total = np.zeros(len(members), np.float32)
    for i in range(len(members)):
        if members[i]:
            _add(total, matrix[i], 1.0)
    return total


@kernel
def _inner(first: Array, second: Array) -> np.float32:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _largest(values: Array) -> int:
    """Return the position of the largest of some values, none of them negative."""
    bits = values.view(np.int32)  # Such floats order as integers do, and those loops vectorise.
    top = np.int32(0)
    for i in range(len(bits)):
        top = max(top, bits[i])
    where = np.int32(0)
    for i in range(len(bits)):
        where = max(where, np.int32(i) if bits[i] == top else np.int32(0))
    return int(where)


@ordered_kernel
def climb_community(
    scores: Array, precision: Array, own: Array, squared: Array, shrink: Array, members: Array
) -> float:
    """Improve a community of three nodes or more in place, and return its squared fit.

    ``members`` holds 0 and 1; ``own`` is the precision's diagonal, ``squared`` its entries squared.
    """
    one, two = np.float32(1), np.float32(2)
    links, pulls = _sum_rows(scores, members), _sum_rows(precision, members)
    overlaps = _sum_rows(squared, members)
    fits, best, size = np.empty_like(links), np.float32(0), int(members.sum())
    for _ in range(4 * len(members)):
        total, length = _inner(links, members) / two, _inner(pulls, members)
        overlap = _inner(overlaps, members)
        up, down = shrink[size + 1] ** 4 * (size >= 2), shrink[size - 1] ** 4 * (size > 3)
        grown, shrunk = np.float32(1 - 2 / (size + 1)), np.float32(1 - 2 / max(size - 1, 1))
        for i in range(len(members)):
            step = one - two * members[i]
            new = max(total + step * links[i], np.float32(0))
            q = length + two * step * pulls[i] + own[i]
            variance = q * q * (shrunk if members[i] else grown)
            variance += overlap + two * step * overlaps[i] + own[i] * own[i]
            fits[i] = two * new * new * (down if members[i] else up) / max(variance, _TINY)
        if best == 0 and size >= 3 and total > 0:
            variance = length * length * np.float32(1 - 2 / size) + overlap
            best = two * total * total * shrink[size] ** 4 / variance
        node = _largest(fits)
        if fits[node] <= best * _GAIN:
            break
        best, step = fits[node], one - two * members[node]
        members[node] += step
        size += int(step)
        _add(links, scores[node], step)
        _add(pulls, precision[node], step)
        _add(overlaps, squared[node], step)
    return float(best)


@ordered_kernel
def respond(
    scores: Array, precision: Array, own: Array, shrink: Array, fixed: Array, members: Array
) -> float:
    """Improve one side of two disjoint sets in place, and return the pair's squared fit."""
    one, two = np.float32(1), np.float32(2)
    links, across = _sum_rows(scores, fixed), _sum_rows(precision, fixed)
    pulls = _sum_rows(precision, members)
    other, factor = _inner(across, fixed), shrink[int(fixed.sum())] ** 2
    total, length, cross = _inner(links, members), _inner(pulls, members), _inner(across, members)
    fits, best, size = np.empty_like(links), np.float32(0), int(members.sum())
    if total > 0:
        best = total * total * factor * shrink[size] ** 2 / (length * other + cross * cross)
    for _ in range(4 * len(members)):
        up, down = factor * shrink[size + 1] ** 2, factor * shrink[size - 1] ** 2 * (size > 1)
        for i in range(len(members)):
            step = one - two * members[i]
            new = max(total + step * links[i], np.float32(0)) * (one - fixed[i])
            mixed = cross + step * across[i]
            variance = (length + two * step * pulls[i] + own[i]) * other + mixed * mixed
            fits[i] = new * new * (down if members[i] else up) / max(variance, _TINY)
        node = _largest(fits)
        if fits[node] <= best * _GAIN:
            break
        best, step = fits[node], one - two * members[node]
        members[node] += step
        size += int(step)
        total += step * links[node]
        cross += step * across[node]
        length += two * step * pulls[node] + own[node]
        _add(pulls, precision[node], step)
    return float(best)


@kernel
def _strongest_nodes(scores: Array, own: Array, count: int) -> Array:
    inverse = np.float32(1) / own
    strength = np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        row, total = scores[i], np.float32(0)
        for j in range(len(row)):
            value = max(row[j], np.float32(0))
            total += value * value * inverse[j]
        strength[i] = total * inverse[i]
    nodes = np.empty(min(count, len(scores)), np.int64)
    for k in range(len(nodes)):
        nodes[k] = _largest(strength)
        strength[nodes[k]] = 0
    return nodes


@kernel
def best_shapes(
    scores: Array, precision: Array, squared: Array, shrinks: Array, n_seeds: int
) -> tuple[Array, Array]:
    """Grow shapes from the strongest nodes: first a hub's spokes, then the others from those.

    Returns fits and sides for the best hub, and the best community and two-set shape at each row
    of ``shrinks``. A shape's pairs join its side 0 to its side 1, which for a community are equal.
    """
    n_nodes, own = len(scores), np.diag(precision)
    fits = np.zeros(1 + 2 * len(shrinks))
    sides = np.zeros((len(fits), 2, n_nodes), np.float32)
    for seed in _strongest_nodes(scores, own, n_seeds):
        first, second = np.zeros(n_nodes, np.float32), np.zeros(n_nodes, np.float32)
        first[seed] = 1
        fit = respond(scores, precision, own, shrinks[0], first, second)
        if fit == 0:
            continue
        _keep(fits, sides, 0, fit, first, second)
        community = first + second
        for level in range(len(shrinks)):
            fit = climb_community(scores, precision, own, squared, shrinks[level], community)
            _keep(fits, sides, 1 + 2 * level, fit, community, community)
            fit = 0.0
            for turn in range(12):
                first, second = second, first
                before, fit = fit, respond(scores, precision, own, shrinks[level], first, second)
                if turn and fit <= before * _GAIN:
                    break
            _keep(fits, sides, 2 + 2 * level, fit, first, second)
    return np.sqrt(fits), sides


@kernel
def _keep(fits: Array, sides: Array, slot: int, fit: float, first: Array, second: Array) -> None:
    if fit > fits[slot]:
        fits[slot] = fit
        for i in range(len(first)):
            sides[slot, 0, i], sides[slot, 1, i] = first[i], second[i]
