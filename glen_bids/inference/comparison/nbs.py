"""The network-based statistic (Zalesky, Fornito and Bullmore, 2010)."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from glen_bids.arrays import Array
from glen_bids.inference.comparison.components import components
from glen_bids.inference.method import SingleStep
from glen_bids.inference.results import Subnetwork
from glen_bids.options.inference import Settings

_USUAL_T = 3.1


class NBS(SingleStep):
    """Components of the edges that pass a threshold. The directions share one null."""

    @cached_property
    def threshold(self) -> float:
        """The user's, or else t = 3.1 or the F that has the same p-value."""
        rank, df = self.problem.design.rank, self.problem.design.df
        same_p = special.fdtri(rank, df, 1 - 2 * special.stdtr(df, -_USUAL_T)).round(2)
        return float(self.problem.settings.threshold or (_USUAL_T if rank == 1 else same_p))

    @property
    def settings(self) -> Settings:
        """The settings, with the threshold that was used."""
        return replace(self.problem.settings, threshold=self.threshold)

    def _components(self, statistics: Array, direction: int) -> tuple[Array, Array, Array]:
        values = statistics * np.float32(direction) if direction else statistics**2
        excess = self.problem.settings.nbs_measure == "intensity"
        labels, sizes = components(values, self.model.n_nodes, self.threshold, excess)
        return values, labels, sizes

    def largest(self, maps: Array) -> Array:
        """Return the size of each map's largest component."""
        sizes = [[self._components(row, sign)[2] for sign in self.directions] for row in maps]
        return np.asarray(np.max(sizes, axis=(1, 2)))

    def candidates(self, statistics: Array) -> list[Subnetwork]:
        """Return every component."""
        found = []
        for direction in self.directions:
            values, labels, sizes = self._components(statistics, direction)
            passing = self.pairs[values.astype(float) > self.threshold]
            for label in np.flatnonzero(sizes):
                edges = passing[labels[passing[:, 0]] == label]
                found.append(Subnetwork(edges, direction, "component", float(sizes[label])))
        return found
