"""How far a subnetwork can be trusted: its stability, and its effect corrected for selection."""

from dataclasses import replace

import numpy as np

from glen_bids.arrays import Array, positions
from glen_bids.inference.design.model import Design
from glen_bids.inference.method import Method
from glen_bids.inference.results import Subnetwork
from glen_bids.inference.scores import effect_size, mean_residual
from glen_bids.workers import Workers

FOLDS = 10
_CROSS_FIT_INFLATION = 1.25
"""Folds that choose one another's edges are not independent, which widens the interval."""


def resample(method: Method, found: list[Subnetwork], workers: Workers) -> list[Subnetwork]:
    """Add stability from a bootstrap of people, and an effect size from cross-fitting."""
    design, settings = method.model.design, method.settings
    if not found or not settings.n_resamples:
        return found
    shared, draws = (method, found), range(settings.n_resamples)
    kept = workers.map(_bootstrap, shared, draws, "Stability")
    repeats = range(max(1, settings.n_resamples // (2 * FOLDS)))
    scores = np.mean(workers.map(_cross_fit, shared, repeats, "Effect sizes"), axis=0)
    resampled = []
    for k, each in enumerate(found):
        where = positions(each.edges, method.model.n_nodes)
        naive = effect_size(design, mean_residual(method.model, where)).estimate
        effect = effect_size(design, design.adjust(scores[k]), _CROSS_FIT_INFLATION)
        resampled.append(
            replace(
                each,
                effect=replace(effect, naive=naive),
                edge_stability=np.mean([draw[k][0] for draw in kept], axis=0),
                node_stability=np.mean([draw[k][1] for draw in kept], axis=0),
            )
        )
    return resampled


def _bootstrap(shared: tuple[Method, list[Subnetwork]], draw: int) -> list[tuple[Array, Array]]:
    """Return which of each subnetwork's edges and nodes are found again in one resample."""
    method, found = shared
    design, n_nodes = method.model.design, method.model.n_nodes
    rng = np.random.default_rng([method.settings.seed, draw, 1])
    counts = np.zeros(design.n_people)
    for members in _strata(design):
        np.add.at(counts, rng.choice(members, len(members)), 1)
    kept = []
    for each, options in zip(found, method.redraw(counts[design.person], found), strict=True):
        match = _counterpart(each, options, n_nodes)
        edges = match.edges if match else each.edges[:0]
        again = np.isin(positions(each.edges, n_nodes), positions(edges, n_nodes))
        kept.append((again, np.isin(each.nodes, edges)))
    return kept


def _cross_fit(shared: tuple[Method, list[Subnetwork]], repeat: int) -> Array:
    """Score each person on the subnetworks that the people in the other folds give."""
    method, found = shared
    model, design = method.model, method.model.design
    rng = np.random.default_rng([method.settings.seed, repeat, 2])
    fold = np.empty(design.n_people, int)
    order = np.concatenate([rng.permutation(members) for members in _strata(design)])
    fold[order] = np.arange(design.n_people) % FOLDS
    scores = np.zeros((len(found), len(design.person)))
    for number in np.unique(fold):
        held_out = fold[design.person] == number
        for k, options in enumerate(method.redraw(1.0 - held_out, found)):
            # With nothing found the fold stays at zero, which shrinks the estimate.
            if match := _counterpart(found[k], options, model.n_nodes, or_strongest=True):
                residual = mean_residual(model, positions(match.edges, model.n_nodes))
                scores[k, held_out] = residual[held_out] / max(residual.std(), 1e-30)
    return scores


def _strata(design: Design) -> list[Array]:
    """List the people of each group, so that no resample loses a group."""
    if not design.levels or design.within:
        return [np.arange(design.n_people)]
    codes = np.rint(design.reducer[:, design.rows] @ design.table[design.term].cat.codes.to_numpy())
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def _counterpart(
    original: Subnetwork, options: list[Subnetwork], n_nodes: int, or_strongest: bool = False
) -> Subnetwork | None:
    """Return the option of the same direction that shares most edges with the original."""
    own = positions(original.edges, n_nodes)
    best, most = None, (0, -np.inf if or_strongest else np.inf)
    for each in options:
        if each.direction * original.direction >= 0:
            merit = (int(np.isin(positions(each.edges, n_nodes), own).sum()), each.statistic)
            if merit > most:
                best, most = each, merit
    return best
