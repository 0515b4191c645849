"""Subnetworks in one ready matrix of weights, where there are no subjects to permute."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from glen_bids.arrays import Array, count_nodes
from glen_bids.errors import InputError
from glen_bids.inference.design.permutation import p_values, shuffle_edges
from glen_bids.inference.paper.graph import screen
from glen_bids.inference.paper.method import BlockSearch, blocks
from glen_bids.inference.paper.nonrandomness import divergences
from glen_bids.inference.paper.partition import block_statistics, solve_thoroughly
from glen_bids.inference.paper.shapes import shape_blocks
from glen_bids.inference.results import Nonrandomness, Subnetwork
from glen_bids.matrices import flatten
from glen_bids.options import keywords
from glen_bids.options.inference import SearchOptions
from glen_bids.options.schema import takes_options
from glen_bids.workers import Workers


@dataclass(frozen=True, eq=False)
class Partition:
    """Each node's block (0 for the strongest, -1 for none), and ln S - lambda0 ln E."""

    labels: Array
    objective: float


@dataclass(frozen=True, eq=False)
class Detection:
    """Blocks found in a matrix of -ln p, strongest first. They have no p_value.

    ``nonrandomness`` comes with ``organisation``, and its p-value is from shuffled edges too.
    """

    subnetworks: list[Subnetwork]
    nonrandomness: Nonrandomness | None


def find_subnetworks(weights: ArrayLike, lambda0: float = 0.5) -> Partition:
    """Partition nodes to maximise ln S - lambda0 ln E, on weights as given.

    S is the weight inside blocks and E the number of pairs inside them. NaN counts as zero.
    Blocks are ranked by the paper's statistic T, and then by their weight.

    Examples
    --------
    >>> weights = np.zeros((5, 5))
    >>> weights[1:4, 1:4] = 3
    >>> find_subnetworks(weights).labels
    array([-1,  0,  0,  0, -1])
    """
    SearchOptions(lambda0=lambda0)
    values = _edge_weights(weights)
    graph = screen(values, count_nodes(len(values)), 0.0)
    found, objective = solve_thoroughly(graph, float(lambda0))
    owners = found[np.repeat(np.arange(len(found)), np.diff(graph[0]))]
    inside = np.bincount(owners, graph[2] * (owners == found[graph[1]]), len(found))
    rank = np.full(len(found), -1)
    order = np.lexsort((-inside, -block_statistics(values, found)))[: np.count_nonzero(inside)]
    rank[order] = np.arange(len(order))
    return Partition(rank[found], objective)


@takes_options(SearchOptions)
def detect(
    weights: ArrayLike, *, n_jobs: int = -1, **options: Unpack[keywords.Search]
) -> Detection:
    """Screen a matrix of -ln p, partition it, and give each block its statistic and shape.

    Parameters
    ----------
    weights
        (n, n) values of -ln p.
    n_jobs
        Cores to use; -1 is all.
    """
    return detect_blocks(weights, SearchOptions.from_keywords(**options), Workers(n_jobs))


def detect_blocks(
    weights: ArrayLike, options: SearchOptions, workers: Workers, logarithms: bool = True
) -> Detection:
    """Do the work of `detect`. Weights that are not -ln p are scaled to its null mean of 1."""
    values = _edge_weights(weights)
    if not logarithms and values.any():
        values /= values.mean()
    # Shuffled copies must get the same effort as the matrix itself.
    search = BlockSearch(options, thorough=not options.organisation)
    found, nonrandomness = blocks(values, search.partition(values)), None
    if options.organisation:
        found = search.organisation(values, found, workers)
        observed = float(divergences(values[None])[0])
        null = shuffle_edges(divergences, values, options, workers)
        nonrandomness = Nonrandomness(observed, float(p_values(observed, null)))
    return Detection(shape_blocks(found, search.screened(values), options.lambda0), nonrandomness)


def _edge_weights(weights: ArrayLike) -> Array:
    values = flatten(np.asarray(weights), "weights").astype(float)
    if np.isinf(values).any() or (values < 0).any():
        raise InputError("Weights must be finite and not negative, such as -ln p.")
    return np.asarray(np.nan_to_num(values))
