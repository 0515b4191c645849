"""Draw a subnetwork's border: the set of regions under which a map of z is most likely.

Outside the set an edge's z is N(0, 1). Inside it is N(mu, tau) with tau >= 1, so the edges may
change alike (mu), in both directions (tau), or both. With mu and tau fitted to m edges, the gain
in log likelihood is (sum z^2 - m - m ln tau) / 2, which for mu = 0 is half of the paper's T.
Each region must pay a fixed cost out of that gain.
"""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.adaptive.search import MIN_REGIONS
from glen_bids.inference.compiled import kernel


@kernel
def gain(sums: Array, squares: float, count: float, tail: int) -> float:
    """Return the gain for ``count`` edges, from their (rank,) sums of z and their sum of z^2."""
    if count < 1 or sums[0] * tail < 0:
        return 0.0
    shift = 0.0
    for total in sums:
        shift += total * total / count
    excess = (squares - shift) / (count * len(sums))
    if tail or excess <= 1:
        return shift / 2
    return float(shift + count * len(sums) * (excess - 1 - np.log(excess))) / 2


@kernel
def _link(links: Array, z: Array, tested: Array, node: int, step: float) -> None:
    """Update each region's sums of z, of z^2 and of edges to the set, as a region comes or goes."""
    rank = len(z)
    for i in range(len(links)):
        links[i, rank + 1] += step * tested[node, i]
    for k in range(rank):
        row = z[k, node]
        for i in range(len(links)):
            links[i, k] += step * row[i]
            links[i, rank] += step * row[i] * row[i]


@kernel
def climb(z: Array, tested: Array, members: Array, limit: int, cost: float, tail: int) -> float:
    """Move single regions in or out of ``members`` while that pays, and return the net gain.

    ``z`` is (rank, n, n), and zero wherever the (n, n) mask ``tested`` is not set.
    A ``limit`` of 0 leaves the set as it is.
    """
    rank, size = len(z), 0
    links, totals, moved = np.zeros((len(members), rank + 2)), np.zeros(rank + 2), np.zeros(rank)
    for node in range(len(members)):
        if members[node]:
            for k in range(rank + 2):
                totals[k] += links[node, k]
            _link(links, z, tested, node, 1.0)
            size += 1
    while True:
        current = gain(totals[:rank], totals[rank], totals[rank + 1], tail) - cost * size
        best, move = current + 1e-6 * (1 + abs(current)), -1
        for i in range(len(members)):
            step = -1 if members[i] else 1
            if MIN_REGIONS <= size + step <= limit:
                for k in range(rank):
                    moved[k] = totals[k] + step * links[i, k]
                squares = totals[rank] + step * links[i, rank]
                value = gain(moved, squares, totals[rank + 1] + step * links[i, rank + 1], tail)
                if value - cost * (size + step) > best:
                    best, move = value - cost * (size + step), i
        if move < 0:
            return current
        step = -1 if members[move] else 1
        members[move], size = step > 0, size + step
        for k in range(rank + 2):
            totals[k] += step * links[move, k]
        _link(links, z, tested, int(move), float(step))


def best_border(
    z: Array, tested: Array, starts: list[Array], limit: int, cost: float, tail: int, hubs: bool
) -> tuple[Array, bool]:
    """Return the (k, 2) edges of the best subnetwork: those among some regions, or of one hub.

    ``starts`` are (n,) masks to climb from. The strongest edge is one more. With ``hubs``, the
    regions may also be a few that change all their edges; the second value says if they are.
    """
    strength = np.square(z.clip(0) if tail > 0 else z.clip(max=0) if tail else z).sum(axis=0)
    first, second = np.unravel_index(strength.argmax(), strength.shape)
    links = strength[first] + strength[second]
    links[[first, second]] = np.inf
    core = np.zeros(len(links), bool)
    core[np.argsort(-links, kind="stable")[:MIN_REGIONS]] = True
    sets = [core, *(each.copy() for each in starts)]
    values = [climb(z, tested, members, limit, cost, tail) for members in sets]
    members, value = sets[int(np.argmax(values))], max(values)
    # Two groups of regions with nothing between them are two findings: the other is left for later.
    other = members & ~core
    if other.sum() >= MIN_REGIONS and values[0] + climb(z, tested, other, 0, cost, tail) > value:
        members = core
    # A strong change shows faintly on the edges that leave a set. Those are its background.
    leaving = np.outer(members, ~members) & tested
    if cost and leaving.any() and (spread := strength[leaving].mean() / len(z)) > 1:
        climb(z / np.float32(np.sqrt(spread)), tested, members, limit, cost, tail)
    hub_value, edges = _best_hub(z, tested, strength, limit, cost, tail)
    if hubs and not tail:
        own_value, own = _best_hubs(strength, tested, len(z), limit, cost)
        among = edges_among(own, tested)
        # Many regions with changed edges are modules, whose edges among them hold the change.
        few = len(among) >= MIN_REGIONS and own.sum() <= max(limit // 3, MIN_REGIONS)
        if few and own_value > max(value, hub_value):
            return among, True
    return (edges if hub_value > value else edges_among(members, tested)), False


def edges_among(members: Array, tested: Array) -> Array:
    """List the (k, 2) tested edges among the regions that an (n,) mask marks."""
    nodes = np.flatnonzero(members)
    return np.asarray(nodes[np.argwhere(np.triu(tested[nodes][:, nodes]))])


def _best_hubs(
    strength: Array, tested: Array, rank: int, limit: int, cost: float
) -> tuple[float, Array]:
    """Add regions one by one, counting every edge that touches any of them, with mu = 0."""
    members, best, totals = np.zeros(len(tested), bool), 0.0, np.zeros((2, 1))
    links = np.array([strength.sum(axis=1), rank * tested.sum(axis=1)], float)
    for size in range(1, limit + 1):
        squares, counts = totals + links
        excess = (squares / counts.clip(1)).clip(1)
        values = np.where(members, -np.inf, counts * (excess - 1 - np.log(excess)) / 2)
        if values.max() - cost * size <= best:
            break
        node, best = int(values.argmax()), float(values.max() - cost * size)
        members[node], totals = True, totals + links[:, [node]]
        links -= [strength[node], rank * tested[node]]
    return best, members


def _best_hub(
    z: Array, tested: Array, strength: Array, limit: int, cost: float, tail: int
) -> tuple[float, Array]:
    hub = int((strength / 2 - cost).clip(0).sum(axis=1).argmax())
    spokes = np.flatnonzero(tested[hub])
    spokes = spokes[np.argsort(-strength[hub, spokes], kind="stable")][: limit - 1]
    value, count = _best_spokes(np.ascontiguousarray(z[:, hub, spokes].T, float), cost, tail)
    return value, np.sort(np.column_stack([np.full(count, hub), np.sort(spokes[:count])]))


@kernel
def _best_spokes(z: Array, cost: float, tail: int) -> tuple[float, int]:
    """Return the best net gain of the first few of (spokes, rank) values, and their number."""
    sums, squares, best, count = np.zeros(z.shape[1]), 0.0, -np.inf, 0
    for spoke in range(len(z)):
        for k in range(len(sums)):
            sums[k] += z[spoke, k]
            squares += z[spoke, k] ** 2
        value = gain(sums, squares, spoke + 1.0, tail) - cost * (spoke + 2)
        if spoke + 2 >= MIN_REGIONS and value > best:
            best, count = value, spoke + 1
    return best, count
