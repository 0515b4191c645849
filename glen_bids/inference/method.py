"""What every method provides, and the single-step test that most of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glen_bids.arrays import Array, pairs, positions
from glen_bids.inference.adaptive.calibration import SetTests
from glen_bids.inference.adaptive.search import size_limit
from glen_bids.inference.adaptive.sets import Sets
from glen_bids.inference.adaptive.surroundings import unsearched
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.inference.design.permutation import Correction, Shuffles, p_values
from glen_bids.inference.edges.model import EdgeModel, NothingToTestError
from glen_bids.inference.edges.transform import Transform
from glen_bids.inference.paper.shapes import shape_edges
from glen_bids.inference.problem import Problem
from glen_bids.inference.results import Finding, Subnetwork
from glen_bids.options.inference import Settings


@dataclass
class Method(ABC):
    """A way to find subnetworks. A subclass writes `null`, `find` and `redraw`."""

    problem: Problem

    @property
    @abstractmethod
    def null(self) -> Array:
        """(permutations,) the best score under each rearrangement; empty if there are none."""

    @abstractmethod
    def find(self, correct: Correction) -> Finding:
        """Find subnetworks and test them, passing every p-value through ``correct``."""

    @abstractmethod
    def redraw(self, counts: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Search again for each row of (samples, observations) counts.

        Returns each sample's untested candidates, which could stand in for those ``found``.
        """

    @property
    def settings(self) -> Settings:
        """The settings that ran, with any that the method chose."""
        return self.problem.settings

    @property
    def model(self) -> EdgeModel:
        """The model of the values that the method searches."""
        return self.problem.model

    @property
    def transform(self) -> Transform | None:
        """What turns matrices into those values, unless they are used as given."""
        return None

    @cached_property
    def sets(self) -> Sets:
        """The regions and systems, which get the default method's test whatever the method."""
        try:
            return unsearched(self.problem)
        except NothingToTestError:  # Too few regions are left for a logarithm; the edges still are.
            plain = Tuning(logarithm=False, families=("region",))
            return Sets.of(self.problem, self.problem.connectomes.nodes, plain)

    @cached_property
    def set_tests(self) -> SetTests:
        """Their tests."""
        return self.sets.test(self.problem.follow_up())

    @property
    def pattern_model(self) -> EdgeModel:
        """The model whose edges together predict the term."""
        return self.sets.evidence.model

    def positions(self, edges: Array) -> Array:
        """Return where (k, 2) edges stand among the model's."""
        return positions(edges, self.model.n_nodes)

    def scored(self, found: Subnetwork) -> Array:
        """Return the positions of the edges that make up a subnetwork's score."""
        return self.positions(found.edges)

    def weights(self, effects: Array, direction: int) -> Array:
        """Return what a subnetwork's score multiplies its edges by, given their effects."""
        return np.full(len(effects), float(direction)) if direction else np.sign(effects)

    def shaped(self, significant: list[Subnetwork]) -> list[Subnetwork]:
        """Give the significant subnetworks their finer shapes and their regions' roles."""
        return [shape_edges(each, self.problem.connectomes.n_nodes) for each in significant]

    def concluded(self, found: list[Subnetwork], cut: float, edge_p: Array | None) -> Finding:
        """Sum up subnetworks, strongest first, that are significant up to ``cut``."""
        passed = [replace(each, significant=True) for each in found if (each.p_value or 0) <= cut]
        covered = {node for each in passed for node in each.nodes}
        broad = len(covered) > size_limit(self.model.n_nodes)
        return Finding(
            p_value=min((each.p_value or 0 for each in found), default=1.0),
            extent=("widespread" if broad else "focal") if passed else "none",
            subnetworks=self.shaped(passed) + found[len(passed) :],
            nulls=[self.null] if len(self.null) else [],
            edge_p=edge_p,
        )

    @cached_property
    def pairs(self) -> Array:
        """Each edge's two nodes."""
        return pairs(self.model.n_nodes)

    @property
    def directions(self) -> tuple[int, ...]:
        """The signs that are searched; only 0 where the statistic has none."""
        if self.problem.design.rank > 1:
            return (0,)
        return (self.problem.tail,) if self.problem.tail else (1, -1)

    def magnitudes(self, statistics: Array) -> Array:
        """Return the statistics' sizes, with zero for those in a direction that is not searched."""
        tail = self.problem.tail
        return np.asarray(np.maximum(tail * statistics, 0) if tail else np.abs(statistics))


class SingleStep(Method):
    """A method that compares each candidate with the null's largest score."""

    @abstractmethod
    def candidates(self, statistics: Array) -> list[Subnetwork]:
        """Return the scored subnetworks of one (edges,) map of statistics."""

    @abstractmethod
    def largest(self, maps: Array) -> Array:
        """Return the best score among those candidates, or 0, for (batch, edges) maps."""

    @cached_property
    def null(self) -> Array:
        """The largest score under each rearrangement."""
        return self.problem.permuter(self.model.design).maxima(self._largest)

    def _largest(self, shuffles: Shuffles) -> Array:
        return self.largest(self.model.shuffled(shuffles))

    def find(self, correct: Correction) -> Finding:
        """Find subnetworks and test them."""
        found = sorted(self.candidates(self.model.unshuffled()), key=lambda each: -each.statistic)
        p = correct(p_values(np.array([each.statistic for each in found]), self.null))
        tested = [replace(each, p_value=float(p[k])) for k, each in enumerate(found)]
        return self.concluded(tested, self.settings.alpha, None)

    def redraw(self, counts: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Search each sample again."""
        return [self.candidates(self.model.reweighted(each)) for each in counts]
