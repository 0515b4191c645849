"""Decide how much of the matrix the transform may mix into the edges that are tested."""

from dataclasses import replace

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.adaptive.search import MIN_REGIONS
from glen_bids.inference.adaptive.sets import Sets
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.inference.edges.model import NothingToTestError
from glen_bids.inference.edges.transform import among
from glen_bids.inference.problem import Problem

_ALPHA = 0.05
"""The level at which the edges outside a prior hypothesis count as having an effect."""


def chosen_sets(problem: Problem, tuning: Tuning) -> Sets:
    """Return the sets of the chosen edges, in the widest surroundings that show no effect.

    Other edges remove shared noise from the chosen ones, but an effect on them would leave a trace.
    So the transform takes all regions, or else the chosen ones, or else it mixes no edges.
    """
    data = problem.connectomes
    choices = [np.arange(data.n_nodes), data.nodes]
    for nodes in choices if len(data.nodes) < data.n_nodes else choices[:1]:
        if len(nodes) >= MIN_REGIONS and _is_quiet(problem, nodes):
            return Sets.of(problem, nodes, tuning)
    return Sets.of(problem, data.nodes, replace(tuning, logarithm=False, whiten=False))


def unsearched(problem: Problem) -> Sets:
    """Return the sets that need no search: those of regions and systems, for any method."""
    return chosen_sets(problem, Tuning(families=("region",)))


def _is_quiet(problem: Problem, nodes: Array) -> bool:
    """Whether the edges among some regions that were not chosen are unrelated to the term."""
    data = problem.connectomes
    if not (others := among(nodes, data.n_nodes) & ~data.chosen).any():
        return True
    settings = replace(problem.settings, tail="both", alpha=_ALPHA, n_permutations=199)
    outside = replace(problem, connectomes=replace(data, chosen=others), settings=settings)
    try:
        return bool(Sets.of(outside, nodes, Tuning()).test(outside).p.min() > _ALPHA)
    except NothingToTestError:
        return False
