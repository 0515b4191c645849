"""Methods that correct each edge: TFNBS, max-t, FDR and local fdr.

Their subnetworks are the connected groups of significant edges, each with its smallest corrected
value. Where there is none, the strongest edge is reported, so that users see how near it came.
"""

from abc import abstractmethod

import numpy as np
from scipy import stats

from glen_bids.arrays import Array
from glen_bids.inference.comparison.components import components, enhance
from glen_bids.inference.design.permutation import Permuter, Shuffles, p_values
from glen_bids.inference.edges.local_fdr import LOCAL_FDR_CUT, local_fdr
from glen_bids.inference.edges.parametric import edge_p_values
from glen_bids.inference.method import Method
from glen_bids.inference.results import Finding, Subnetwork

_HEIGHT = 3.0


class Edgewise(Method):
    """A method that gives each edge a corrected value."""

    @abstractmethod
    def correct(self, statistics: Array, permute: Permuter) -> tuple[Array, list[Array]]:
        """Return each edge's corrected value, and the null behind them if there is one."""

    def scores(self, statistics: Array) -> Array:
        """Return the values that rank the edges."""
        return self.magnitudes(statistics)

    def run(self, permute: Permuter) -> Finding:
        """Correct the edges and group the significant ones."""
        statistics = self.model.unshuffled()
        corrected, nulls = self.correct(statistics, permute)
        scores, kept = self.scores(statistics), corrected <= self.level
        if not kept.any():
            kept[scores.argmax()] = True
        found = self._groups(statistics, scores, kept, corrected)
        found.sort(key=lambda each: (each.p_value, -each.statistic))
        return Finding(found, nulls, np.where(self.model.tested, corrected, np.nan))

    def redraw(self, weights: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Group as many of the strongest edges as were significant."""
        statistics = self.model.reweighted(weights)
        scores = self.scores(statistics)
        kept = scores >= np.sort(scores)[-sum(len(each.edges) for each in found)]
        return [self._groups(statistics, scores, kept, np.ones(len(kept)))] * len(found)

    def _groups(self, statistics: Array, scores: Array, kept: Array, p: Array) -> list[Subnetwork]:
        found = []
        for direction in self.directions:
            mask = kept & (statistics * (direction or 1) > 0)
            labels, sizes = components(mask.astype(np.float32), self.model.n_nodes, 0.5, False)
            where = np.flatnonzero(mask)
            for label in np.flatnonzero(sizes):
                own = where[labels[self.pairs[where, 0]] == label]
                best, least = float(scores[own].max()), float(p[own].min())
                found.append(Subnetwork(self.pairs[own], direction, "component", best, least))
        return found


class MaxT(Edgewise):
    """Each edge against the largest statistic of every permutation."""

    def null(self, shuffles: Shuffles) -> Array:
        """Return the largest score under each rearrangement."""
        return np.array([self.scores(row).max() for row in self.model.shuffled(shuffles)])

    def correct(self, statistics: Array, permute: Permuter) -> tuple[Array, list[Array]]:
        """Return family-wise p-values."""
        null = permute.maxima(self.null)
        return p_values(self.scores(statistics), null), [null]


class TFNBS(MaxT):
    """Max-t on threshold-free enhanced statistics (Baggio and others, 2018)."""

    def scores(self, statistics: Array) -> Array:
        """Enhance each direction apart."""
        n_nodes, extent = self.model.n_nodes, float(self.settings.tfnbs_extent)
        total = np.zeros(len(statistics))
        for sign in self.directions:
            total += enhance(
                statistics * np.float32(sign or 1), self.pairs, n_nodes, extent, _HEIGHT
            )
        return total


class FDR(Edgewise):
    """Benjamini and Hochberg's false discovery rate."""

    def correct(self, statistics: Array, permute: Permuter) -> tuple[Array, list[Array]]:
        """Return q-values."""
        p, tested = edge_p_values(self.model, self.settings), self.model.tested
        if self.directions in ((1,), (-1,)):
            p = np.where(self.magnitudes(statistics) > 0, p / 2, 1 - p / 2)
        corrected = np.ones(len(p))
        corrected[tested] = stats.false_discovery_control(p[tested])
        return corrected, []


class LocalFDR(Edgewise):
    """The local false discovery rate, with one prior for all edges."""

    @property
    def level(self) -> float:
        """The local fdr up to which an edge is kept."""
        return LOCAL_FDR_CUT

    def correct(self, statistics: Array, permute: Permuter) -> tuple[Array, list[Array]]:
        """Return local false discovery rates."""
        rates = local_fdr(edge_p_values(self.model, self.settings), statistics, [])[0]
        return np.where(self.magnitudes(statistics) > 0, rates, 1), []
