"""Tests and effect sizes for one number a person, such as their mean over a subnetwork."""

import numpy as np
from scipy import stats

from glen_bids.arrays import Array
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Permuter, p_values
from glen_bids.inference.edges.distribution import Reference
from glen_bids.inference.edges.model import EdgeModel
from glen_bids.inference.results import Effect, GlobalEffect


def mean_residual(model: EdgeModel, where: Array) -> Array:
    """Return each observation's mean residual over some edges, in the edges' own units."""
    if len(where) * 20 < len(model.lengths):
        return np.asarray(model.residuals[:, where] @ model.lengths[where] / len(where))
    weights = np.zeros(len(model.lengths), np.float32)
    weights[where] = model.lengths[where] / len(where)
    return np.asarray(model.residuals @ weights, float)


def effect_size(design: Design, scores: Array, inflation: float = 1.0) -> Effect:
    """Return the standardised effect on scores from which the covariates were removed.

    ``inflation`` multiplies the variance behind the interval.
    """
    projections = design.tested.T @ scores
    errors = scores - design.tested @ projections
    sd = max(float(np.sqrt(errors @ errors / design.df)), 1e-30)
    reach = stats.t.ppf(0.975, design.df) * np.sqrt(inflation)
    if design.rank > 1:
        length = np.sqrt(max(projections @ projections / sd**2 - design.rank, 0))
        error = np.sqrt(1 + length**2 / (2 * design.df))
        sizes = np.array([length, max(length - reach * error, 0), length + reach * error])
        estimate, low, high = (sizes / np.sqrt(len(scores))).tolist()
        return Effect("f", estimate, low, high, estimate)

    grouped = design.spread is None
    # A contrast of two scans is their difference over root 2; d is in SDs of the difference.
    step = design.spread or (1 / np.sqrt(2) if design.within else 1)
    t = projections[0] / sd * (1 - 3 / (4 * design.df - 1))
    sandwich = (np.bincount(design.person, design.tested[:, 0] * errors) ** 2).sum() / sd**2
    error = np.sqrt(max(sandwich * len(scores) / design.df, 1) + t**2 / (2 * design.df))
    sizes = np.array([t, t - reach * error, t + reach * error]) * step / design.unit
    estimate, low, high = sizes.tolist()
    return Effect("d" if grouped else "slope", estimate, low, high, estimate)


def permute_scores(
    design: Design, scores: Array, permute: Permuter, task: str
) -> tuple[Array, Array]:
    """Return the observed and the null statistics of (observations, k) adjusted scores."""
    lengths = np.linalg.norm(scores, axis=0)
    unit = (scores / lengths.clip(1e-30)).astype(np.float32)
    empty = np.zeros(len(lengths))
    model = EdgeModel(design, Reference(design.rank, design.df), unit, lengths, empty, empty)
    return model.unshuffled(), permute(model.shuffled, task)


def assess_global_level(model: EdgeModel, permute: Permuter) -> GlobalEffect:
    """Test each person's mean over the standardised edges."""
    design = model.design
    level = (model.residuals @ model.tested.astype(np.float32)).astype(float)
    [statistic], null = permute_scores(design, level[:, None], permute, "Global effect")
    signed = design.rank == 1
    return GlobalEffect(
        statistic=float(statistic if signed else statistic**2),
        p_value=float(p_values(abs(statistic), np.abs(null[:, 0]))),
        direction=int(np.sign(statistic)) * signed,
        effect=effect_size(design, level),
    )
