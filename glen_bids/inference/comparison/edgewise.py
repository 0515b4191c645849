"""Methods that correct each edge: TFNBS, max-t, FDR and local fdr.

Their subnetworks are the connected groups of significant edges, each with its smallest corrected
value. Where there is none, the strongest edge is reported, so that users see how near it came.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.comparison.components import components, enhance
from glen_bids.inference.design.permutation import Correction, Shuffles, p_values
from glen_bids.inference.edges.local_fdr import LOCAL_FDR_CUT, local_fdr
from glen_bids.inference.edges.parametric import edge_p_values
from glen_bids.inference.method import Method
from glen_bids.inference.results import Finding, Subnetwork

_HEIGHT = 3.0


class Edgewise(Method):
    """A method that gives each edge a corrected value."""

    @abstractmethod
    def corrected(self, statistics: Array) -> Array:
        """Return each edge's corrected value."""

    @property
    def cut(self) -> float:
        """The corrected value up to which an edge is significant."""
        return self.settings.alpha

    @property
    def null(self) -> Array:
        """Nothing, for a method that does not permute."""
        return np.empty(0)

    def scores(self, statistics: Array) -> Array:
        """Return the values that rank the edges."""
        return self.magnitudes(statistics)

    def find(self, correct: Correction) -> Finding:
        """Correct the edges and group the significant ones."""
        statistics = self.model.unshuffled()
        corrected = correct(self.corrected(statistics))
        scores, kept = self.scores(statistics), corrected <= self.cut
        if not kept.any():
            kept[scores.argmax()] = True
        found = self._groups(statistics, scores, kept, corrected)
        found.sort(key=lambda each: (each.p_value, -each.statistic))
        return self.concluded(found, self.cut, np.where(self.model.tested, corrected, np.nan))

    def redraw(self, counts: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Group as many of each sample's strongest edges as were significant."""
        samples = []
        for statistics in map(self.model.reweighted, counts):
            scores = self.scores(statistics)
            kept = scores >= np.sort(scores)[-sum(len(each.edges) for each in found)]
            samples.append(self._groups(statistics, scores, kept, np.ones(len(kept))))
        return samples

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

    @cached_property
    def null(self) -> Array:
        """The largest score under each rearrangement."""
        return self.problem.permuter(self.model.design).maxima(self._largest)

    def _largest(self, shuffles: Shuffles) -> Array:
        return np.array([self.scores(row).max() for row in self.model.shuffled(shuffles)])

    def corrected(self, statistics: Array) -> Array:
        """Return family-wise p-values."""
        return p_values(self.scores(statistics), self.null)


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

    def corrected(self, statistics: Array) -> Array:
        """Return q-values."""
        from scipy.stats import false_discovery_control  # It takes a second to load.

        p, tested = edge_p_values(self.model, self.settings), self.model.tested
        if self.problem.tail:
            p = np.where(self.magnitudes(statistics) > 0, p / 2, 1 - p / 2)
        corrected = np.ones(len(p))
        corrected[tested] = false_discovery_control(p[tested])
        return corrected


class LocalFDR(Edgewise):
    """The local false discovery rate, with one prior for all edges."""

    @property
    def cut(self) -> float:
        """The local fdr up to which an edge is kept."""
        return LOCAL_FDR_CUT

    def corrected(self, statistics: Array) -> Array:
        """Return local false discovery rates."""
        rates = local_fdr(edge_p_values(self.model, self.settings), statistics, [])[0]
        return np.where(self.magnitudes(statistics) > 0, rates, 1)
