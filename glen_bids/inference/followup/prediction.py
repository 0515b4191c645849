"""How well the whole pattern of edges predicts the tested term in people who had no part in it."""

import numpy as np

from glen_bids.arrays import Array, column_chunks
from glen_bids.inference.design.bases import span
from glen_bids.inference.design.model import Design
from glen_bids.inference.edges.model import EdgeModel
from glen_bids.inference.followup.crossfit import Folds, first_rows
from glen_bids.inference.results import Prediction
from glen_bids.workers import Workers

_PENALTY = 0.3
"""The ridge penalty, in units of one observation's summed squares."""
_STEPS = 25
_DEPENDENCE = 2.0
"""Without an effect, folds that train on one another have twice the variance of fixed scores."""


def ridge_weights(model: EdgeModel, folds: Folds, workers: Workers) -> Array:
    """Fit a ridge regression of the tested columns on all edges, within each fold's training.

    With Y the edges and x a tested column, both less the covariates, the weights are Y'a with
    (YY' + penalty I) a = x. Conjugate gradients solve that for all folds at once, and need no
    people-by-people matrix. Returns (folds, rank, edges).
    """
    design, lengths = model.design, np.square(model.lengths).astype(np.float32)
    training = folds.training[:, None, :]
    covariates = [span(design.nuisance * own[:, None]) for own in folds.training]
    penalty = _PENALTY * lengths.sum() / (design.df + design.rank)

    chunks = column_chunks(model.residuals.shape, 2**24)

    def flat(duals: Array) -> Array:
        return np.asarray(duals.reshape(-1, duals.shape[-1]), np.float32)

    def through(rows: Array, chunk: slice) -> Array:
        part = model.residuals[:, chunk]
        return np.asarray(part @ (rows @ part * lengths[chunk]).T)

    def system(duals: Array) -> Array:
        parts = workers.local.map(through, flat(duals), chunks, "Predicting")
        mixed = np.sum(parts, axis=0).T.reshape(duals.shape) * training
        mixed -= np.array([own @ z @ z.T for own, z in zip(mixed, covariates, strict=True)])
        return np.asarray(mixed + penalty * duals)

    left = folds.regressors()
    duals, step, size = np.zeros(left.shape), left.copy(), _squares(left)
    for _ in range(_STEPS):
        image = system(step)
        amount = size / np.sum(step * image, axis=-1, keepdims=True).clip(1e-300)
        duals, left = duals + amount * step, left - amount * image
        before, size = size, _squares(left)
        if size.max() < 1e-5:
            break
        step = left + size / before.clip(1e-300) * step
    weights = flat(duals) @ model.residuals
    return np.asarray(weights.reshape(*duals.shape[:2], -1) * model.lengths)


def pattern_scores(model: EdgeModel, folds: Folds, workers: Workers) -> Array:
    """Return (observations, rank) scores from the folds that left each observation out."""
    weights = ridge_weights(model, folds, workers)
    scores = model.scores(weights.reshape(-1, weights.shape[-1]).T)
    scores = scores.reshape(len(scores), *weights.shape[:2]).transpose(1, 0, 2)
    return folds.held_out(scores, model.design.nuisance)


def assess_prediction(design: Design, scores: Array, held_out: str) -> Prediction:
    """Compare (observations, rank) held-out scores with the tested term, covariates removed."""
    scores = design.adjust(scores)
    if len(design.levels) == 2 and not design.within:
        second = design.table[design.term].cat.codes.to_numpy()[first_rows(design)] == 1
        area, variance = _area_under_curve(scores[~second, 0], scores[second, 0])
        reach = 1.96 * np.sqrt(_DEPENDENCE * variance)
        return Prediction("AUC", area, max(area - reach, 0), min(area + reach, 1), held_out)
    r = np.sum(scores * design.tested) / max(np.linalg.norm(scores) * design.rank**0.5, 1e-30)
    reach = 1.96 * np.sqrt(_DEPENDENCE / max(design.df * design.rank - 1, 1))
    estimate, low, high = np.tanh(np.arctanh(r * (1 - 1e-12)) + np.array([0, -reach, reach]))
    return Prediction("r", float(estimate), float(low), float(high), held_out)


def _area_under_curve(first: Array, second: Array) -> tuple[float, float]:
    """Return how often a score of the second group is above one of the first, and its variance.

    The variance is that of DeLong, DeLong and Clarke-Pearson (1988).
    """
    below, above = _share_below(first, second), _share_below(second, first)
    variance = below.var(ddof=1) / len(below) + above.var(ddof=1) / len(above)
    # Groups that do not overlap at all would otherwise have an interval of no width.
    fewer, area = min(len(first), len(second)), float(below.mean())
    drawn_in = (area * fewer + 0.5) / (fewer + 1)
    return area, float(max(variance, drawn_in * (1 - drawn_in) / (len(first) + len(second))))


def _share_below(others: Array, values: Array) -> Array:
    ranked = np.sort(others)
    counts = np.searchsorted(ranked, values, "left") + np.searchsorted(ranked, values, "right")
    return np.asarray(counts / (2 * len(ranked)))


def _squares(values: Array) -> Array:
    return np.asarray(np.square(values).sum(axis=-1, keepdims=True))
