"""What a shorter or noisier scan does to the logarithm of a correlation matrix.

It weakens the whole pattern of the centre's logarithm, which would pass for an effect.
"""

import numpy as np

from glen_bids.arrays import Array, count_nodes
from glen_bids.inference.edges.shared_parts import regional_sums, scale_parts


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
    [energy] = regional_sums(pattern[None], np.zeros_like(centre), pattern, n_nodes)
    slopes = regional_sums(values, centre, pattern, n_nodes) / energy.clip(2 / n_nodes)
    return np.asarray(np.median(slopes, axis=1))
