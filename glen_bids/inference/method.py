"""What every method provides, and the single-step test that most of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glen_bids.arrays import Array, pairs
from glen_bids.inference.design.permutation import Permuter, Shuffles, p_values
from glen_bids.inference.edges.model import EdgeModel
from glen_bids.inference.paper.shapes import shape_edges
from glen_bids.inference.results import Finding, Subnetwork
from glen_bids.options.inference import Settings


@dataclass
class Method(ABC):
    """A way to find subnetworks in a fitted model."""

    model: EdgeModel
    settings: Settings

    @abstractmethod
    def run(self, permute: Permuter) -> Finding:
        """Find subnetworks and test them."""

    @abstractmethod
    def redraw(self, weights: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Search again, counting each observation ``weights`` times.

        Returns the untested candidates that could stand in for each subnetwork in ``found``.
        """

    def shaped(self, significant: list[Subnetwork]) -> list[Subnetwork]:
        """Give the significant subnetworks their finer shapes and their regions' roles."""
        return [shape_edges(each, self.model.n_nodes) for each in significant]

    @property
    def level(self) -> float:
        """The corrected value up to which a subnetwork is significant."""
        return self.settings.alpha

    @cached_property
    def pairs(self) -> Array:
        """Each edge's two nodes."""
        return pairs(self.model.n_nodes)

    @property
    def directions(self) -> tuple[int, ...]:
        """The signs that are searched; only 0 where the statistic has none."""
        if self.model.design.rank > 1:
            return (0,)
        return {"both": (1, -1), "higher": (1,), "lower": (-1,)}[self.settings.tail]

    def magnitudes(self, statistics: Array) -> Array:
        """Return the statistics' sizes, with zero for those in a direction that is not searched."""
        if self.directions in ((1,), (-1,)):
            return np.asarray(np.maximum(self.directions[0] * statistics, 0))
        return np.asarray(np.abs(statistics))


class SingleStep(Method):
    """A method that compares each candidate with the null's largest score."""

    @abstractmethod
    def candidates(self, statistics: Array) -> list[Subnetwork]:
        """Return the scored subnetworks of one map of edge statistics."""

    @abstractmethod
    def largest(self, maps: Array) -> Array:
        """Return the best score among those candidates, or 0, for each of a batch of maps."""

    def null(self, shuffles: Shuffles) -> Array:
        """Return the largest score under each rearrangement."""
        return self.largest(self.model.shuffled(shuffles))

    def run(self, permute: Permuter) -> Finding:
        """Find subnetworks and test them."""
        found = self.candidates(self.model.unshuffled())
        null = permute.maxima(self.null)
        found.sort(key=lambda each: -each.statistic)
        p = p_values(np.array([each.statistic for each in found]), null)
        tested = [replace(each, p_value=float(p[k])) for k, each in enumerate(found)]
        return Finding(tested, [null])

    def redraw(self, weights: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Search again, counting each observation ``weights`` times."""
        return [self.candidates(self.model.reweighted(weights))] * len(found)
