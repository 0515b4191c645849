"""Look inside a subnetwork for a finer shape than a clique.

A shape gives each node a part and says which parts are joined. It is preferred when it raises the
objective with E counting only its own pairs, and when the pairs that it leaves out are so much
weaker that the choice among all assignments of parts cannot explain it.
"""

from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel
from glen_bids.inference.paper.graph import enrichment

_STARTS = 30
_EVIDENCE = 3.0
_SHAPES = (
    ("bipartite", 1 - np.eye(2), ("part 1", "part 2")),
    ("3-partite", 1 - np.eye(3), ("part 1", "part 2", "part 3")),
    ("4-partite", 1 - np.eye(4), ("part 1", "part 2", "part 3", "part 4")),
    ("rich club", np.array([[1.0, 1.0], [1.0, 0.0]]), ("core", "periphery")),
    ("interconnected", np.eye(2), ("community 1", "community 2")),
)


@dataclass(frozen=True)
class Topology:
    """A shape, each node's role in it, and the (n, n) mask of the pairs that belong to it."""

    shape: str
    roles: list[str]
    joined: Array


def finer_shape(weights: Array, lambda0: float) -> Topology | None:
    """Return the best shape for a subnetwork's screened (n, n) weights, or None for a clique."""
    n_nodes, strong = len(weights), weights > 0
    others = ~np.eye(n_nodes, dtype=bool)
    if n_nodes < 4 or not strong.any():
        return None
    whole = weights.sum() / others.sum() ** lambda0
    rng, density = np.random.default_rng(0), strong[others].mean()
    gains = (strong - min(density, 0.5)) * others
    best, most = None, _EVIDENCE
    for shape, pattern, names in _SHAPES:
        starts = rng.integers(len(pattern), size=(_STARTS, n_nodes))
        parts = starts[np.argmax([_assign(gains, pattern, each) for each in starts])]
        joined = (pattern[np.ix_(parts, parts)] > 0) & others
        if len(set(parts)) < len(pattern) or not joined.any():
            continue
        counts = strong[joined].sum(), joined.sum(), strong.sum(), others.sum()
        sizes = np.bincount(parts)
        gain = enrichment(*np.divide(counts, 2)) + sizes @ np.log(sizes / n_nodes)
        if shape == "interconnected":
            if sizes.min() < 3:
                continue
            joined |= strong
        if gain > most and weights[joined].sum() / joined.sum() ** lambda0 > whole:
            best, most = Topology(shape, [names[part] for part in parts], joined), float(gain)
    return best


@kernel
def _assign(gains: Array, pattern: Array, parts: Array) -> float:
    """Move nodes between ``parts`` while that raises the joined pairs' total gain; return that."""
    values, moved, total = np.zeros(len(pattern)), True, 0.0
    while moved:
        moved, total = False, 0.0
        for i in range(len(parts)):
            best = 0
            for part in range(len(pattern)):
                value = 0.0
                for j in range(len(parts)):
                    value += pattern[part, parts[j]] * gains[i, j]
                values[part] = value
                best = part if value > values[best] else best
            if values[best] > values[parts[i]] + 1e-9:
                parts[i], moved = best, True
            total += values[parts[i]]
    return total
