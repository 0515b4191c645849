"""GLEN as published: screen -ln p, partition the nodes, and score each block."""

from dataclasses import dataclass, replace

import numpy as np

from glen_bids.arrays import Array, count_nodes, positions
from glen_bids.inference.design.permutation import Correction, p_values, shuffle_edges
from glen_bids.inference.method import SingleStep
from glen_bids.inference.paper.graph import enrichment, screen
from glen_bids.inference.paper.partition import (
    block_statistics,
    count_inside,
    largest_statistics,
    solve,
    solve_thoroughly,
)
from glen_bids.inference.paper.shapes import shape_blocks
from glen_bids.inference.results import Finding, Subnetwork
from glen_bids.options.inference import SearchOptions
from glen_bids.workers import Workers

TUNED_CUTS = (0.1, 0.05, 0.01, 0.001)
TUNED_LAMBDAS = (0.4, 0.5, 0.6, 0.7)
_AGREEMENT = 0.9
"""A block has a direction when one sign holds this share of its squared weights."""


@dataclass(frozen=True)
class BlockSearch:
    """The search on a vector of -ln p, the same for observed and null weights."""

    options: SearchOptions
    thorough: bool = False

    def partition(self, weights: Array) -> Array:
        """Return each node's block."""
        n_nodes = count_nodes(len(weights))
        solver = solve_thoroughly if self.thorough else solve
        if not self.options.tune:
            graph = screen(weights, n_nodes, -np.log(self.options.screen))
            return solver(graph, float(self.options.lambda0))[0]
        graphs = [screen(weights, n_nodes, -np.log(cut)) for cut in TUNED_CUTS]
        tried = [solver(graph, lambda0)[0] for graph in graphs for lambda0 in TUNED_LAMBDAS]
        counts = np.array([[count_inside(graph, labels) for graph in graphs] for labels in tried])
        passing = np.array([len(graph[1]) / 2 for graph in graphs])
        gains = enrichment(counts[..., 0], counts[..., 1], passing, len(weights))
        return tried[int(gains.sum(axis=1).argmax())]

    def screened(self, weights: Array) -> Array:
        """Return the weights with zero for those that do not pass the cut."""
        return np.where(weights > -np.log(self.options.screen), weights, 0)

    def largest(self, weights: Array) -> Array:
        """Return the largest block statistic for each of a batch of weight vectors."""
        if self.options.tune:
            return np.array([block_statistics(row, self.partition(row)).max() for row in weights])
        floor, lambda0 = -np.log(self.options.screen), float(self.options.lambda0)
        return largest_statistics(weights, count_nodes(weights.shape[1]), floor, lambda0)

    def organisation(
        self, weights: Array, found: list[Subnetwork], workers: Workers
    ) -> list[Subnetwork]:
        """Add p_organisation, from shuffling the weights among the edges (GLEN2)."""
        null = shuffle_edges(self.largest, weights, self.options, workers)
        return [
            replace(each, p_organisation=float(p_values(each.statistic, null))) for each in found
        ]


def blocks(weights: Array, labels: Array) -> list[Subnetwork]:
    """Return the blocks whose statistic is above zero, strongest first."""
    statistics = block_statistics(weights, labels)
    found = []
    for block in np.argsort(-statistics, kind="stable")[: np.count_nonzero(statistics)]:
        edges = np.argwhere(np.triu(np.outer(labels == block, labels == block), 1))
        found.append(Subnetwork(edges, 0, "community", float(statistics[block])))
    return found


def lean(statistics: Array, weights: Array, agreement: float = _AGREEMENT) -> int:
    """Return the sign that holds this share of some edges' squared weights, or 0 if none does."""
    balance = np.sign(statistics) @ weights**2 / max(float(weights @ weights), 1e-30)
    return int(np.sign(balance)) if abs(balance) >= 2 * agreement - 1 else 0


class Paper(SingleStep):
    """The published method, with people permuted (GLEN1)."""

    def edge_weights(self, statistics: Array) -> Array:
        """Return -ln p, one-sided if only one direction is searched."""
        weights = self.model.distribution.weights(statistics)
        if self.problem.tail:
            wanted = statistics * self.problem.tail > 0
            weights = np.where(
                wanted, weights + np.float32(np.log(2)), -np.log1p(-np.exp(-weights) / 2)
            )
        return weights

    def largest(self, maps: Array) -> Array:
        """Return each map's largest block statistic."""
        return BlockSearch(self.settings).largest(self.edge_weights(maps))

    def candidates(self, statistics: Array) -> list[Subnetwork]:
        """Return the blocks, each with a direction where its strong edges agree on one."""
        weights, found = self.edge_weights(statistics), []
        for block in blocks(weights, BlockSearch(self.settings).partition(weights)):
            where = positions(block.edges, self.model.n_nodes)
            where = where[self.model.tested[where]]
            signed = self.model.design.rank == 1
            direction = lean(statistics[where], weights[where]) if signed else 0
            found.append(replace(block, edges=self.pairs[where], direction=direction))
        return found

    def shaped(self, significant: list[Subnetwork]) -> list[Subnetwork]:
        """Narrow the significant blocks to their finer shapes."""
        screened = BlockSearch(self.settings).screened(self.edge_weights(self.model.unshuffled()))
        return shape_blocks(significant, screened, self.settings.lambda0)

    def find(self, correct: Correction) -> Finding:
        """Find the blocks and test them."""
        finding = super().find(correct)
        if not self.settings.organisation:
            return finding
        weights = self.edge_weights(self.model.unshuffled())
        found = BlockSearch(self.settings).organisation(
            weights, finding.subnetworks, self.problem.workers
        )
        return replace(finding, subnetworks=found)
