"""Empirical Bayes inference on single edges, with or without the subnetworks as a prior."""

import numpy as np
from scipy import special

from glen_bids.arrays import Array

LOCAL_FDR_CUT = 0.2
_REACH = 8.0
_GRID = np.linspace(-_REACH, _REACH, 321)
_MEANS = np.concatenate([-np.arange(1.5, _REACH, 0.5), np.arange(1.5, _REACH, 0.5)])
"""Where the effects of non-null edges may lie. Smaller ones cannot be told from the null."""
_NORMAL_IQR = 1.349
_LEAST_FOR_NULL = 100
_NULL_PRIOR = 10
"""Imagined null edges in every set, which keep a small or selected set's share off zero."""


def local_fdr(p: Array, statistics: Array, sets: list[Array]) -> tuple[Array, Array]:
    """Return each edge's probability of being null: with one prior, and with one for each set.

    One Bayes factor for each edge comes from a normal mixture fitted to all edges' z-values.
    ``sets`` hold edge positions; the edges in none of them make one more.
    """
    known = np.isfinite(p)
    z = np.where(known, -special.ndtri(p / 2) * np.sign(statistics), 0).clip(-_REACH, _REACH)
    z = _beyond_empirical_null(z, z[known])
    bins = np.rint((z + _REACH) / (_GRID[1] - _GRID[0])).astype(int)
    ratios = np.exp(np.outer(_GRID, _MEANS) - _MEANS**2 / 2)

    def shares(members: Array, factors: Array) -> Array:
        counts = np.bincount(bins[members & known], minlength=len(_GRID))
        return _mixture(np.column_stack([np.ones(len(_GRID)), factors]), counts)

    overall = shares(known, ratios)
    factor = ratios @ overall[1:] / overall[1:].sum()
    group = np.zeros(len(p), int)
    for number, members in enumerate(sets, 1):
        group[members] = number
    null_share = np.array([shares(group == k, factor)[0] for k in range(len(sets) + 1)])

    def posterior(share: Array) -> Array:
        return np.where(known, share / (share + (1 - share) * factor[bins]), np.nan)

    return posterior(overall[0]), posterior(null_share[group])


def _beyond_empirical_null(z: Array, tested: Array) -> Array:
    """Shrink z-values by the centre and spread of them all, never moving one away from zero.

    Dependent edges shift and spread together by chance, and the mixture would take that for signal.
    """
    if len(tested) < _LEAST_FOR_NULL:
        return z
    low, centre, high = np.quantile(tested, [0.25, 0.5, 0.75])
    relative = np.sign(z) * (z - centre) / max((high - low) / _NORMAL_IQR, 1)
    return np.asarray(np.sign(z) * relative.clip(0, np.abs(z)))


def _mixture(likelihoods: Array, counts: Array) -> Array:
    """Fit mixing shares to binned data by EM. The first component is the null."""
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(300):
        shares = shares * ((counts / (likelihoods @ shares)) @ likelihoods) + 1e-12
        shares[0] += _NULL_PRIOR
        shares /= shares.sum()
    return shares
