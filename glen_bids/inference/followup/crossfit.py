"""Find on some people and score the others. Every check of a finding rests on this."""

from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.design.bases import counted_regressors
from glen_bids.inference.design.model import Design
from glen_bids.inference.method import Method
from glen_bids.inference.results import Subnetwork

INFLATION = 1.25
"""Folds that choose one another's edges are not independent, which widens an effect's interval."""
_LEAST_STABILITY = 0.1


def inflation(found: Subnetwork) -> float:
    """Return what multiplies the variance of a subnetwork's held-out effect.

    Where resamples find other regions, so do the folds, and their scores say less of this one.
    """
    stability = 1 if found.node_stability is None else float(np.mean(found.node_stability))
    return max(INFLATION, 1 / max(stability, _LEAST_STABILITY))


@dataclass(frozen=True)
class Folds:
    """Which observations are held out together. A person's are never apart.

    ``training`` is (folds, observations): 1 for those that a fold learns from, and 0 for the rest.
    """

    design: Design
    training: Array

    @classmethod
    def of_people(cls, design: Design, rng: np.random.Generator, count: int = 10) -> Folds:
        """Deal the people of each group in turn into some folds."""
        fold = np.empty(design.n_people, int)
        order = np.concatenate([rng.permutation(members) for members in strata(design)])
        fold[order] = np.arange(design.n_people) % count
        return cls.by(design, fold[design.person])

    @classmethod
    def by(cls, design: Design, labels: Array) -> Folds:
        """Hold out the observations of each label in turn, in sorted order."""
        return cls(design, (np.unique(labels)[:, None] != labels).astype(float))

    def regressors(self) -> Array:
        """Return each fold's (rank, observations) tested columns, adjusted within its training."""
        return counted_regressors(self.design.tested, self.design.nuisance, self.training)

    def held_out(self, scores: Array, covariates: Array) -> Array:
        """Take each observation's score from the fold that left it out.

        ``scores`` is (folds, observations, k) and the result (observations, k). What the
        (observations, p) covariates explain is fitted on each fold's training alone, and removed.
        """
        merged = np.zeros(scores.shape[1:])
        for own, training in zip(scores, self.training > 0, strict=True):
            fitted = np.linalg.lstsq(covariates[training], own[training], rcond=1e-8)[0]
            merged[~training] = (own - covariates @ fitted)[~training]
        return merged


def fold_scores(method: Method, found: list[Subnetwork], folds: Folds) -> Array:
    """Search and weigh within each fold's training, and score everyone by what that gives.

    Returns (folds, observations, subnetworks). A fold that finds nothing gives zeros.
    """
    scores = np.zeros((*folds.training.shape, len(found)))
    model, regressors = method.model, folds.regressors()
    candidates = method.redraw(folds.training, found)
    # All folds in one product: picking each one's columns from a tall table takes longer.
    maps = model.effects(np.concatenate(regressors)).reshape(*regressors.shape[:2], -1)
    for k, original in enumerate(found):
        weights, usual = np.zeros((len(maps), maps.shape[2])), contrast_of(method, original)
        for own, effects, options in zip(weights, maps, candidates, strict=True):
            if match := counterpart(original, options, or_strongest=True):
                # The fold chooses its own contrast, and takes only the way up from everyone's.
                axis = _main_axis(effects[:, (where := method.scored(match))])
                axis *= np.copysign(1, axis @ usual)
                own[where] = _weights(method, match, axis @ effects[:, where])
        scores[:, :, k] = model.scores(weights.T).T
    return scores


def edge_weights(method: Method, found: Subnetwork, regressor: Array) -> tuple[Array, Array]:
    """Return a subnetwork's positions in the model, and weights of length 1 for its score.

    The score rises with the (observations,) regressor.
    """
    where = method.scored(found)
    return where, _weights(method, found, method.model.effects(regressor[None], where)[0])


def _weights(method: Method, found: Subnetwork, effects: Array) -> Array:
    weights = method.weights(effects, found.direction)
    return weights / max(float(np.linalg.norm(weights)), 1e-30)


def contrast_of(method: Method, found: Subnetwork) -> Array:
    """Return the (rank,) mixture of tested columns that a subnetwork follows most."""
    return _main_axis(method.model.effects(method.model.design.tested.T, method.scored(found)))


def _main_axis(effects: Array) -> Array:
    axis = np.linalg.eigh(effects @ effects.T)[1][:, -1]
    return np.asarray(axis * np.sign(axis[np.abs(axis).argmax()]))


def counterpart(
    original: Subnetwork, options: list[Subnetwork], or_strongest: bool = False
) -> Subnetwork | None:
    """Return the option, not of the opposite direction, that has most of the original's edges."""
    best, most = None, (0, -np.inf if or_strongest else np.inf)
    for each in options:
        if each.direction * original.direction >= 0:
            merit = (int(shared_edges(each, original).sum()), each.statistic)
            if merit > most:
                best, most = each, merit
    return best


def shared_edges(first: Subnetwork, second: Subnetwork) -> Array:
    """Mark those edges of the first subnetwork that the second has too."""
    count = 1 + int(max(first.edges.max(), second.edges.max()))
    marks = np.zeros((count, count), bool)
    marks[tuple(second.edges.T)] = True
    return np.asarray(marks[tuple(first.edges.T)])


def strata(design: Design) -> list[Array]:
    """List the people of each group, so that no resample loses a group."""
    if not design.levels or design.within:
        return [np.arange(design.n_people)]
    codes = design.table[design.term].cat.codes.to_numpy()[first_rows(design)]
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def first_rows(design: Design) -> Array:
    """Return, for each observation, an analysed row of its person."""
    reducer = design.reducer[:, design.rows].tocsr()
    return np.asarray(reducer.indices[reducer.indptr[:-1]])


def on_rows(design: Design, scores: Array) -> Array:
    """Turn (observations, k) scores into (analysed rows, k).

    A person's rows share a score, or in a test within people are centred on that person.
    """
    reducer = design.reducer[:, design.rows]
    return np.asarray(reducer.T @ (scores / reducer.power(2).sum(axis=1)[:, None]))
