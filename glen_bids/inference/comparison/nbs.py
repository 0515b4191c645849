"""The network-based statistic (Zalesky, Fornito and Bullmore, 2010)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from glen_bids.arrays import Array
from glen_bids.inference.comparison.components import components
from glen_bids.inference.method import SingleStep
from glen_bids.inference.results import Subnetwork

_USUAL_T = 3.1


@dataclass
class NBS(SingleStep):
    """Components of the edges that pass a threshold. The directions share one null."""

    def __post_init__(self) -> None:
        law = self.model.reference
        same_p = stats.f.isf(2 * stats.t.sf(_USUAL_T, law.df), law.rank, law.df).round(2)
        self.threshold = float(self.settings.threshold or (_USUAL_T if law.rank == 1 else same_p))
        self.settings = replace(self.settings, threshold=self.threshold)

    def _components(self, statistics: Array, direction: int) -> tuple[Array, Array, Array]:
        values = statistics * np.float32(direction) if direction else statistics**2
        excess = self.settings.nbs_measure == "intensity"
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
