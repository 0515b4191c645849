"""Name the shape of each significant subnetwork, and each region's role in it."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from glen_bids.arrays import Array, to_matrix
from glen_bids.inference.paper.graph import enrichment
from glen_bids.inference.paper.topology import finer_shape
from glen_bids.inference.results import Subnetwork

_LINK_EVIDENCE = 10.0


def shape_blocks(blocks: list[Subnetwork], screened: Array, lambda0: float) -> list[Subnetwork]:
    """Narrow the published method's blocks to their finer shapes, given the screened weights."""
    weights = to_matrix(screened)
    shaped = [reshape(block, weights, lambda0, narrow=True) for block in blocks]
    within = np.eye(len(weights), dtype=bool)
    for block in blocks:
        within[np.ix_(block.nodes, block.nodes)] = True
    outside = (weights[~within] > 0).sum() / 2, (~within).sum() / 2
    for pair in combinations(range(len(blocks)), 2):
        links = weights[np.ix_(*(blocks[k].nodes for k in pair))] > 0
        if enrichment(links.sum(), links.size, *outside) > _LINK_EVIDENCE:
            for k, linked in zip(pair, (links.any(axis=1), links.any(axis=0)), strict=True):
                if shaped[k].shape == "community":
                    roles = dict.fromkeys(blocks[k].nodes[linked].tolist(), "bridge")
                    shaped[k] = replace(shaped[k], shape="interconnected", roles=roles)
    return shaped


def shape_edges(subnetwork: Subnetwork, n_nodes: int) -> Subnetwork:
    """Name the shape of a set of edges, leaving the edges as they are."""
    degrees = np.bincount(subnetwork.edges.ravel())
    if len(subnetwork.edges) < 3:
        return replace(subnetwork, shape="component")
    if degrees.max() == len(subnetwork.edges):
        roles = dict.fromkeys(subnetwork.nodes.tolist(), "spoke") | {int(degrees.argmax()): "hub"}
        return replace(subnetwork, shape="hub", roles=roles)
    size = len(subnetwork.nodes)
    if len(subnetwork.edges) == size * (size - 1) // 2:
        return subnetwork
    weights = np.zeros((n_nodes, n_nodes))
    weights[tuple(subnetwork.edges.T)] = 1
    return reshape(subnetwork, weights + weights.T, 0.5, narrow=False)


def reshape(subnetwork: Subnetwork, weights: Array, lambda0: float, narrow: bool) -> Subnetwork:
    """Give a subnetwork its finer shape in (n, n) weights, and if asked only that shape's edges."""
    nodes, edges = subnetwork.nodes, subnetwork.edges
    if not (topology := finer_shape(weights[np.ix_(nodes, nodes)], lambda0)):
        return subnetwork
    if narrow:
        edges = edges[topology.joined[tuple(np.searchsorted(nodes, edges).T)]]
    roles = dict(zip(nodes.tolist(), topology.roles, strict=True))
    return replace(subnetwork, edges=edges, shape=topology.shape, roles=roles)
