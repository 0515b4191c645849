"""What a shorter or noisier scan does to the logarithm of a correlation matrix.

It weakens the whole pattern of the centre's logarithm, which would pass for an effect.
"""

import numpy as np

from glen_bids.arrays import Array, count_nodes
from glen_bids.inference.compiled import kernel
from glen_bids.inference.edges.shared_parts import scale_parts


def noise_pattern(centre: Array, whitening: tuple[float, float]) -> Array:
    """Return the (edges,) logarithm of the centre, whitened as people are and of length 1."""
    pattern = np.array([centre], np.float32)
    scale_parts(pattern, np.zeros_like(centre), count_nodes(len(centre)), *whitening)
    return np.asarray(pattern[0] / max(np.linalg.norm(pattern), np.float32(1e-30)))


def loadings(centre: Array, pattern: Array, values: Array) -> Array:
    """Return how much more of the pattern than the centre each of (rows, edges) values has.

    Noise touches all regions, and an effect may touch few. So a slope is fitted to each region's
    edges, and their median is taken. A region with less of the pattern than the average has its
    slope shrunk, or in data with one module all the others would vote with noise.
    """
    n_nodes = count_nodes(len(centre))
    [energy] = _products(pattern[None], np.zeros_like(centre), pattern, n_nodes)
    slopes = _products(values, centre, pattern, n_nodes) / energy.clip(2 / n_nodes)
    return np.asarray(np.median(slopes, axis=1))


@kernel
def _products(values: Array, centre: Array, pattern: Array, n_nodes: int) -> Array:
    """Sum (values - centre) * pattern over each region's edges, but for NaN: (rows, n)."""
    sums = np.zeros((len(values), n_nodes), np.float32)
    for r in range(len(values)):
        edge = 0
        for i in range(n_nodes):
            own, usual, weights = values[r, edge:], centre[edge:], pattern[edge:]
            later, total = sums[r, i + 1 :], np.float32(0)
            for k in range(len(later)):
                product = (own[k] - usual[k]) * weights[k]
                product = product if product == product else np.float32(0)
                later[k] += product
                total += product
            sums[r, i] += total
            edge += len(later)
    return sums
