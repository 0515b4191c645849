"""Compare the subnetworks of two studies, and test the first study's in the second's people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glen_bids.arrays import Array, positions
from glen_bids.errors import InputError, listing
from glen_bids.inference.adaptive.surroundings import unsearched
from glen_bids.inference.followup.crossfit import shared_edges
from glen_bids.inference.followup.robustness import oriented
from glen_bids.inference.problem import Problem
from glen_bids.inference.results import Subnetwork
from glen_bids.inference.scores import assess_scores, effect_size

_OVERLAP_COLUMNS = [
    *("first", "second", "signed_agreement", "chance_agreement", "opposite"),
    *("n_regions_first", "n_regions_second", "n_regions_shared", "p_overlap", "region_agreement"),
    *("n_edges_shared", "edge_agreement"),
]


def compare(
    first: Sequence[Subnetwork], second: Sequence[Subnetwork], n_nodes: int
) -> pd.DataFrame:
    """Tabulate the overlap of each pair of subnetworks from two studies, numbered from 1.

    ``signed_agreement`` is twice the shared edges that go the same way, less those that go
    opposite ways, over the two edge counts' sum: 1 for the same finding and -1 for its reverse.
    ``chance_agreement`` is what regions drawn at random would give it, and ``p_overlap`` their
    chance of sharing so many regions. The other two agreements ignore the sign.
    """
    from scipy.stats import hypergeom  # It takes a second to load.

    rows, n_edges = [], n_nodes * (n_nodes - 1) / 2
    for i, one in enumerate(first, 1):
        for j, other in enumerate(second, 1):
            sizes, total = (len(one.nodes), len(other.nodes)), len(one.edges) + len(other.edges)
            nodes = len(np.intersect1d(one.nodes, other.nodes))
            turn = orientation(one.levels, other.levels) or 1
            ours, theirs = _signs(one) * turn, _signs(other)
            shared, balance = shared_edges(one, other), _on_shared(one, other, ours, n_nodes)
            agreeing = balance @ _on_shared(other, one, theirs, n_nodes)
            rows.append(
                [
                    *(i, j, 2 * agreeing / total, 2 * ours.sum() * theirs.sum() / n_edges / total),
                    turn * one.direction * other.direction < 0 or agreeing < 0,
                    *(*sizes, nodes, hypergeom.sf(nodes - 1, n_nodes, *sizes)),
                    *(2 * nodes / sum(sizes), shared.sum(), 2 * shared.sum() / total),
                ]
            )
    return pd.DataFrame(rows, columns=_OVERLAP_COLUMNS)


def orientation(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """Return 1 if two pairs of levels have the same reference, -1 if crossed, and 0 if unrelated.

    >>> orientation(("control", "patient"), ("Patient", "well"))
    -1
    """
    if len(first) != 2 or len(second) != 2:
        return 1
    same = np.equal.outer(*([level.casefold() for level in each] for each in (first, second)))
    return int(np.sign(np.trace(same) - np.trace(same[::-1])))


def confirm_in(subnetworks: Sequence[Subnetwork], problem: Problem) -> pd.DataFrame:
    """Test subnetworks that were found elsewhere, each in its own direction.

    One from the default method is scored by its weights, and any other by its mean.
    """
    design, settings, n_nodes = problem.design, problem.settings, problem.connectomes.n_nodes
    if not subnetworks:
        raise InputError("There is no subnetwork to test.")
    if max(each.edges.max() for each in subnetworks) >= n_nodes:
        raise InputError(f"The subnetworks have more regions than the matrices' {n_nodes}.")
    turns = np.array([orientation(each.levels, design.levels) for each in subnetworks])
    if not turns.all() and not (settings.reference or settings.compare):
        theirs = subnetworks[int(np.argmin(turns != 0))].levels
        raise InputError(
            f"The subnetworks are for {theirs[1]} against {theirs[0]}, and these people are "
            f"{listing(design.levels)}. Give the reference that stands for {theirs[0]}."
        )
    turns = np.where(turns, turns, 1)
    scores = design.adjust(np.column_stack(_scores(subnetworks, problem)))
    signed = design.rank == 1
    directed = [each.weights is not None or bool(each.direction) for each in subnetworks]
    permute = problem.permuter(problem.model.design)
    statistics, p = assess_scores(scores, turns * directed * signed, permute)
    # A score rises with the term as the first study coded it; the table follows connectivity.
    ways = np.array([each.direction or 1 for each in subnetworks]) if signed else np.ones(len(p))
    effects = [
        oriented(effect_size(design, own), int(way))
        for own, way in zip(scores.T, ways, strict=True)
    ]
    columns = {
        "subnetwork": range(1, len(p) + 1),
        "direction": turns * [each.direction for each in subnetworks] * signed,
        "statistic": statistics * ways if signed else statistics**2,
        "p_value": p,
        "significant": p <= settings.alpha,
        "effect_size": [each.estimate for each in effects],
        "effect_low": [each.low for each in effects],
        "effect_high": [each.high for each in effects],
        "effect_measure": [each.measure for each in effects],
        "term": design.term,
    }
    return pd.DataFrame(columns)


def _scores(subnetworks: Sequence[Subnetwork], problem: Problem) -> list[Array]:
    weighted = any(each.weights is not None for each in subnetworks)
    sets, scores = unsearched(problem) if weighted else None, []
    for each in subnetworks:
        if sets and each.weights is not None:
            kept = np.isin(each.edges, sets.transform.nodes).all(axis=1)
            model, where, weights = (
                sets.evidence.model,
                sets.positions(each.edges[kept]),
                each.weights[kept],
            )
        else:
            model, where = problem.model, positions(each.edges, problem.model.n_nodes)
            weights = np.full(len(where), each.direction or 1.0)
        scores.append(model.scores(weights * model.tested[where], where))
    return scores


def _signs(found: Subnetwork) -> Array:
    """Return each edge's sign; 1 throughout where none is known, as in an F test."""
    if found.signs is not None:
        return found.signs
    return np.full(len(found.edges), found.direction or 1)


def _on_shared(own: Subnetwork, other: Subnetwork, values: Array, n_nodes: int) -> Array:
    """Keep the values of the edges that both have, in edge order."""
    order = np.argsort(positions(own.edges, n_nodes))
    return np.asarray(values[order][shared_edges(own, other)[order]], float)
