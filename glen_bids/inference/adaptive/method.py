"""The default method: whether there is an effect, whether it is focal, and where it is."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from glen_bids.arrays import Array, positions
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.calibration import FAMILIES, LOCAL, SetTests
from glen_bids.inference.adaptive.search import MIN_REGIONS
from glen_bids.inference.adaptive.sets import HUBS, Sets
from glen_bids.inference.adaptive.surroundings import chosen_sets
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.inference.design.bases import counted_regressors
from glen_bids.inference.design.permutation import Correction, Shuffles
from glen_bids.inference.edges.model import EdgeModel, NothingToTestError
from glen_bids.inference.edges.transform import Transform
from glen_bids.inference.method import Method
from glen_bids.inference.paper.method import lean
from glen_bids.inference.paper.shapes import reshape, shape_edges
from glen_bids.inference.results import MAX_SUBNETWORKS, Finding, Subnetwork

_AGREEMENT = 0.75
"""Noise that edges share blurs the signs of t, so this share of t^2 is enough for a direction."""
_MEAN = FAMILIES.index("mean")
CHOSEN = "chosen edges"
"""The shape of a subnetwork that is all the edges of a prior hypothesis."""


@dataclass
class Adaptive(Method):
    """Test every family of sets at once, and then the regions that the best subnetwork leaves."""

    tuning: Tuning = field(default_factory=Tuning)

    @cached_property
    def sets(self) -> Sets:
        """The sets among all chosen regions."""
        if len(nodes := self.problem.connectomes.nodes) < MIN_REGIONS:
            raise InputError(
                f"The adaptive method needs {MIN_REGIONS} regions, and there are {len(nodes)}. "
                "Use the method maxt."
            )
        return chosen_sets(self.problem, self.tuning)

    @cached_property
    def set_tests(self) -> SetTests:
        """Their tests."""
        return self.sets.test(self.problem)

    @property
    def null(self) -> Array:
        """The largest score of all families under each rearrangement."""
        return np.asarray(self.set_tests.null.max(axis=1))

    @cached_property
    def is_shift(self) -> bool:
        """Whether what was found is above all a shift of mean connectivity.

        Whitening scales such a shift away, so its scores are taken from the values as given.
        """
        tests = self.set_tests
        return bool(tests.clarity.argmax() == _MEAN and tests.p[_MEAN] <= self.settings.alpha)

    @property
    def model(self) -> EdgeModel:
        """The model of the values in which the effect was found."""
        return super().model if self.is_shift else self.sets.evidence.model

    @property
    def transform(self) -> Transform | None:
        """What turns matrices into those values."""
        return None if self.is_shift else self.sets.transform

    @property
    def pattern_model(self) -> EdgeModel:
        """The same model."""
        return self.model

    def positions(self, edges: Array) -> Array:
        """Return where (k, 2) edges stand among the model's."""
        return super().positions(edges) if self.is_shift else self.sets.positions(edges)

    def scored(self, found: Subnetwork) -> Array:
        """Return the positions of the edges that make up a score. Hubs have all of theirs."""
        if found.shape != HUBS:
            return self.positions(found.edges)
        every = self.sets.every_edge()
        return self.positions(every[np.isin(every, found.nodes).any(axis=1)])

    def weights(self, effects: Array, direction: int) -> Array:
        """Weight each edge by its effect, as the evidence does."""
        return super().weights(effects, direction) if self.is_shift else effects

    def find(self, correct: Correction) -> Finding:
        """Answer the first three questions."""
        tests, alpha = self.set_tests, self.settings.alpha
        p_value, mean_p = correct(np.array([tests.p.min(), tests.p[_MEAN]]))
        found = self._located(self.sets, tests, correct, p_value)
        extent = "widespread" if p_value <= alpha else "none"
        finding = Finding(
            p_value=float(p_value),
            extent=extent,
            subnetworks=found,
            nulls=[tests.local_null],
            mean_p=float(mean_p),
        )
        if found and (found[0].p_value or 0) <= alpha and tests.is_local:
            finding = self._step_down(finding, correct) or finding
        if finding.extent == "widespread":
            peaks = [self._peak(each, finding.p_value) for each in found]
            finding = replace(finding, subnetworks=peaks, nulls=[self.null])
        found = [
            replace(self._directed(each), significant=extent != "none")
            for each in finding.subnetworks
        ]
        return replace(finding, subnetworks=found)

    def redraw(self, counts: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Find as many subnetworks in each sample."""
        if found[0].shape == CHOSEN:
            return [found] * len(counts)
        design = self.problem.design
        regressors = counted_regressors(design.tested, design.nuisance, counts)
        hubs = any(each.shape == HUBS for each in found)
        return self.sets.locate(regressors, len(found), self.set_tests.is_local, hubs)

    def _step_down(self, first: Finding, correct: Correction) -> Finding | None:
        """Analyse the remaining regions afresh, until nothing is left. None if it is widespread.

        Their logarithm is taken again, so a change to the regions found leaves no trace in them.
        """
        found, nulls, rest_p = list(first.subnetworks), list(first.nulls), None
        problem = self.problem.follow_up()
        nodes, alpha = self.sets.transform.nodes, self.settings.alpha
        while len(rest := np.setdiff1d(nodes, np.vstack([s.edges for s in found]))) >= MIN_REGIONS:
            try:
                sets = Sets.of(problem, rest, self.sets.tuning)
            except NothingToTestError:
                break
            tests = sets.test(problem)
            if (p_value := correct(tests.p).min()) > alpha:
                rest_p = float(p_value)
                break
            more = self._located(sets, tests, correct, max(p_value, found[-1].p_value or 0))
            # A subnetwork that fills its limit is a part of something larger.
            room = len(found[-1].nodes) < self.sets.limit and len(found) < MAX_SUBNETWORKS
            if not (room and more and tests.is_local and (more[0].p_value or 0) <= alpha):
                return None
            found += more
            nulls.append(tests.local_null)
            if sum(len(each.nodes) for each in found) > 2 * self.sets.limit:
                return None
        return replace(first, extent="focal", subnetworks=found, nulls=nulls, rest_p=rest_p)

    def _located(
        self, sets: Sets, tests: SetTests, correct: Correction, least_p: float
    ) -> list[Subnetwork]:
        """Return the best subnetwork of some sets, if they have one of two edges or more."""
        n_nodes, model = self.problem.connectomes.n_nodes, sets.evidence.model
        observed = sets.evidence.regressors(Shuffles.none(model.design))
        [found] = sets.locate(observed, 1, tests.is_local, hubs=tests.is_local)
        if not found:
            return []
        p_value = max(float(least_p), float(correct(np.array(tests.local_p))))
        best = replace(found[0], statistic=float(tests.families[LOCAL].max()), p_value=p_value)
        best = best if best.shape == HUBS else shape_edges(best, n_nodes)
        if best.shape == "community":
            weights, strong = np.zeros((n_nodes, n_nodes)), -np.log(self.settings.screen)
            own = model.observed[sets.positions(best.edges)]
            weights[tuple(best.edges.T)] = model.distribution.weights(own)
            weights = (weights + weights.T) * (weights + weights.T > strong)
            best = reshape(best, weights, self.settings.lambda0, narrow=True)
        return [best]

    def _peak(self, found: Subnetwork, p_value: float) -> Subnetwork:
        """Make a subnetwork stand for the widespread effect that is strongest there."""
        if not self.problem.connectomes.chosen.all():
            found = replace(found, edges=self.sets.every_edge(), shape=CHOSEN, roles={})
        statistic = float(self.set_tests.families.max())
        return replace(found, statistic=statistic, p_value=p_value, p_alone=found.p_value)

    def _directed(self, found: Subnetwork) -> Subnetwork:
        """Take the direction from the values as given: a sign in the logarithm is another thing."""
        if self.problem.design.rank > 1:
            return found
        model = self.problem.model
        t = np.nan_to_num(model.observed[positions(found.edges, model.n_nodes)])
        return replace(found, direction=lean(t, t, _AGREEMENT))
