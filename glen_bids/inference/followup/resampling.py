"""How stable a subnetwork is when people are resampled, and how far it stands out."""

from dataclasses import replace

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.design.bases import counted_regressors
from glen_bids.inference.followup.crossfit import counterpart, shared_edges, strata
from glen_bids.inference.method import Method
from glen_bids.inference.results import Subnetwork

_SAMPLES_A_JOB = 25


def with_stability(method: Method, found: list[Subnetwork]) -> list[Subnetwork]:
    """Add how often each edge and region is found again in a bootstrap of people."""
    count = method.settings.n_resamples
    jobs = [range(k, min(k + _SAMPLES_A_JOB, count)) for k in range(0, count, _SAMPLES_A_JOB)]
    parts = method.problem.workers.map(_bootstrap, (method, found), jobs, "Stability")
    samples = [sample for part in parts for sample in part]
    stable = []
    for k, each in enumerate(found):
        edges, nodes, evidence = (
            np.mean(values, axis=0) for values in zip(*(s[k] for s in samples), strict=True)
        )
        ratio = float(evidence[0] / evidence[1]) if evidence[1] > 0 else None
        stable.append(
            replace(each, edge_stability=edges, node_stability=nodes, concentration=ratio)
        )
    return stable


def _bootstrap(
    shared: tuple[Method, list[Subnetwork]], draws: range
) -> list[list[tuple[Array, Array, Array]]]:
    """Return, for each sample and subnetwork, its edges and nodes that are found again.

    With them comes the mean evidence of what was found, and of all edges, among the people whom
    the sample missed. That is for the peak of a widespread effect, and is otherwise zero.
    """
    method, found = shared
    design = method.model.design
    groups, seed = strata(design), method.settings.seed
    counts = np.array([_counts(groups, [seed, draw, 1])[design.person] for draw in draws])
    unseen = np.zeros((len(counts), 1))
    peak = found[0].p_alone is not None
    if peak:
        regressors = counted_regressors(design.tested, design.nuisance, (counts == 0) * 1.0)
        unseen = method.sets.evidence.maps(regressors)[1]
    samples = []
    for options, evidence in zip(method.redraw(counts, found), unseen, strict=True):
        sample = []
        for each in found:
            edges, nodes = np.zeros(len(each.edges), bool), np.zeros(len(each.nodes), bool)
            if match := counterpart(each, options):
                edges, nodes = shared_edges(each, match), np.isin(each.nodes, match.edges)
            means = np.zeros(2)
            if peak and (match := counterpart(each, options, or_strongest=True)):
                own = evidence[method.sets.positions(match.edges)]
                means[:] = own.mean(), evidence.sum() / method.sets.evidence.model.tested.sum()
            sample.append((edges, nodes, means))
        samples.append(sample)
    return samples


def _counts(groups: list[Array], seed: list[int]) -> Array:
    """Draw each group's people with replacement, and return how often each was drawn."""
    rng = np.random.default_rng(seed)
    drawn = np.concatenate([rng.choice(members, len(members)) for members in groups])
    return np.bincount(drawn, minlength=len(drawn)).astype(float)
