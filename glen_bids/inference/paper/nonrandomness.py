"""The paper's test of non-randomness: whether associated edges gather on some regions."""

from functools import partial

import numpy as np
from scipy import special

from glen_bids.arrays import Array, count_nodes
from glen_bids.inference.design.permutation import Shuffles, p_values
from glen_bids.inference.edges.model import EdgeModel
from glen_bids.inference.paper.graph import screen
from glen_bids.inference.problem import Problem
from glen_bids.inference.results import Nonrandomness

CUTS = (0.1, 0.05, 0.01, 0.005)


def divergences(weights: Array) -> Array:
    """Return, for each row of weights, the mean KL divergence of screened degrees from Poisson."""
    return np.array([_divergence(row) for row in weights])


def _divergence(weights: Array) -> float:
    n_nodes, total = count_nodes(len(weights)), 0.0
    for cut in CUTS:
        degrees = np.diff(screen(weights, n_nodes, -np.log(cut))[0])
        shares, mean = np.bincount(degrees) / n_nodes, degrees.mean()
        values = np.arange(len(shares))
        log_poisson = special.xlogy(values, mean) - mean - special.gammaln(values + 1)
        total += special.xlogy(shares, shares).sum() - shares @ log_poisson
    return float(total / len(CUTS))


def assess_nonrandomness(problem: Problem) -> Nonrandomness:
    """Test the divergence against that of permuted people."""
    model = problem.model
    permute = problem.permuter(model.design)
    summary = partial(_divergences, model)
    observed = float(summary(Shuffles.none(model.design))[0])
    return Nonrandomness(observed, float(p_values(observed, permute(summary, "Non-randomness"))))


def _divergences(model: EdgeModel, shuffles: Shuffles) -> Array:
    return divergences(model.distribution.weights(model.shuffled(shuffles)))
