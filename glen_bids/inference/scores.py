"""Tests and effect sizes for a table of scores, such as people's means over some subnetworks."""

from functools import partial

import numpy as np
from scipy import special

from glen_bids.arrays import Array
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Permuter, Shuffles, p_values
from glen_bids.inference.edges.distribution import Distribution
from glen_bids.inference.edges.statistics import moved_basis, statistics
from glen_bids.inference.results import Effect


def observe(design: Design, scores: Array) -> Array:
    """Turn (analysed rows, k) scores into (observations, k), less the covariates."""
    observed = design.reducer[:, design.rows] @ scores
    left = design.adjust(observed)
    # What rounding leaves of a constant must not be taken for a score.
    varies = np.linalg.norm(left, axis=0) > 1e-6 * np.linalg.norm(scores, axis=0)
    return np.asarray(left * varies)


def score_statistics(design: Design, scores: Array) -> Array:
    """Return t, or in an F test the root of F, for each of (observations, k) adjusted scores."""
    return np.asarray(_shuffled(design, _unit(scores), Shuffles.none(design))[0], float)


def assess_scores(scores: Array, signs: Array, permute: Permuter) -> tuple[Array, Array]:
    """Test (observations, k) adjusted scores, correcting for their number.

    ``signs`` (k,) is +1 or -1 for a one-sided test of that score, and 0 for a two-sided one.
    Returns the statistics and the p-values.
    """
    summary = partial(_directed, permute.design, _unit(scores), signs)
    observed = summary(Shuffles.none(permute.design))[0]
    null = permute.maxima(partial(_largest, summary))
    return score_statistics(permute.design, scores), p_values(observed, null)


def _unit(scores: Array) -> Array:
    return np.asarray(scores / np.linalg.norm(scores, axis=0).clip(1e-30), np.float32)


def _shuffled(design: Design, unit: Array, shuffles: Shuffles) -> Array:
    law = Distribution(design.rank, design.df)
    return statistics(shuffles.apply(moved_basis(design)), unit, law)


def _directed(design: Design, unit: Array, signs: Array, shuffles: Shuffles) -> Array:
    values = _shuffled(design, unit, shuffles)
    return np.where(signs, values * signs, np.abs(values))


def _largest(summary: partial[Array], shuffles: Shuffles) -> Array:
    return np.asarray(summary(shuffles).max(axis=1))


def effect_size(design: Design, scores: Array, inflation: float = 1.0) -> Effect:
    """Return the standardised effect on (observations,) scores less the covariates.

    ``inflation`` multiplies the variance behind the interval.
    """
    projections = design.tested.T @ scores
    errors = scores - design.tested @ projections
    sd = max(float(np.sqrt(errors @ errors / design.df)), 1e-30)
    reach = special.stdtrit(design.df, 0.975) * np.sqrt(inflation)
    if design.rank > 1:
        length = np.sqrt(max(projections @ projections / sd**2 - design.rank, 0))
        error = np.sqrt(1 + length**2 / (2 * design.df))
        sizes = np.array([length, max(length - reach * error, 0), length + reach * error])
    else:
        t = projections[0] / sd * (1 - 3 / (4 * design.df - 1))
        sandwich = (np.bincount(design.person, design.tested[:, 0] * errors) ** 2).sum() / sd**2
        error = np.sqrt(max(sandwich * len(scores) / design.df, 1) + t**2 / (2 * design.df))
        sizes = np.array([t, t - reach * error, t + reach * error])
    measure, sizes = standardised(design, sizes)
    estimate, low, high = sizes.tolist()
    return Effect(measure, estimate, low, high, estimate)


def standardised(design: Design, t: Array) -> tuple[str, Array]:
    """Turn values on the scale of t, or of the root of rank times F, into an effect size."""
    if design.rank > 1:
        return "f", t / np.sqrt(len(design.person))
    if design.spread is not None:
        return "slope", t / np.sqrt(t**2 + design.df)
    # A contrast of two scans is their difference over root 2; d is in SDs of the difference.
    return "d", t / (np.sqrt(2) if design.within else 1) / design.unit
