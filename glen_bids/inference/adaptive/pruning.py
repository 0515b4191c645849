"""Drop from a shape the edges that plainly do not share its effect."""

import numpy as np
from scipy import linalg, stats

from glen_bids.arrays import Array

_MAX_EDGES = 1300
_EVIDENCE = 4.0
"""The log likelihood by which "some edges are null" must beat "all vary about one effect"."""


def affected(edges: Array, sharp: Array, precision: Array) -> Array:
    """Return which of a shape's edges to keep, given the sharpened map on them in noise units."""
    everything = np.ones(len(edges), bool)
    if not 6 <= len(edges) <= _MAX_EDGES:
        return everything
    first, second = edges.T
    blur = precision[np.ix_(first, first)] * precision[np.ix_(second, second)]
    blur += precision[np.ix_(first, second)] * precision[np.ix_(second, first)]
    inverse = linalg.cho_solve(linalg.cho_factor(blur), np.eye(len(edges), dtype=blur.dtype))
    effects, noise = inverse @ sharp.astype(float), (inverse**2).sum(axis=1, dtype=float)
    _, single = _fit(effects, noise, share=1.0)
    kept, mixed = _fit(effects, noise, share=0.6)
    return kept > 0.5 if mixed - single > _EVIDENCE and (kept > 0.5).any() else everything


def _fit(effects: Array, noise: Array, share: float) -> tuple[Array, float]:
    """Fit a mixture of null edges and edges about one effect, by EM from a starting share."""
    null = stats.norm.pdf(effects, 0, np.sqrt(noise))
    belongs = np.where(effects >= np.quantile(effects, 1 - share), 1.0, 0.0)
    for _ in range(50):
        share, mean = belongs.mean(), np.average(effects, weights=belongs)
        variance = noise + max(np.average((effects - mean) ** 2 - noise, weights=belongs), 0)
        own = (
            share
            * np.exp(-((effects - mean) ** 2) / (2 * variance))
            / np.sqrt(2 * np.pi * variance)
        )
        total = own + (1 - share) * null + 1e-300
        belongs = (own + 1e-300) / total
    return belongs, float(np.log(total).sum())
