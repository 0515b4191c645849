"""The default method: subnetworks tied to the phenotype more than the connectome as a whole is."""

from dataclasses import dataclass, field, replace

import numpy as np

from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.lens import DIFFUSE, FAMILIES
from glen_bids.inference.adaptive.pruning import affected
from glen_bids.inference.adaptive.rounds import Candidate, Round, calibrate
from glen_bids.inference.design.permutation import BATCH, Permuter, Shuffles
from glen_bids.inference.method import Method
from glen_bids.inference.results import Finding, Subnetwork

MAX_ROUNDS = 10
MIN_EDGES = 10
_PILOT = 8 * BATCH
"""A later round ends after this many permutations if its p-value is clearly above alpha."""


@dataclass
class Adaptive(Method):
    """Search several families of shapes at once, and step down.

    ``rounds`` keeps the search that gave each subnetwork its edges.
    """

    rounds: list[Round] = field(default_factory=list)

    def run(self, permute: Permuter) -> Finding:
        """Take out the best significant subnetwork and test again, until none is left."""
        active, searched = self.model.tested, np.ones((2, len(FAMILIES)), bool)
        if active.sum() < MIN_EDGES:
            raise InputError(
                f"The adaptive method compares edges with one another and needs {MIN_EDGES} that "
                f"can be tested; there are {active.sum()}. Use the method maxt."
            )
        if self.directions in ((1,), (-1,)):
            searched[int(self.directions[0] > 0)] = False
        found: list[Subnetwork] = []
        waiting: dict[int, tuple[Round, Candidate]] = {}
        nulls, least = [], 0.0
        while len(found) < MAX_ROUNDS and active.sum() >= MIN_EDGES and searched.any():
            search = Round.prepare(self.model, active, searched.copy())
            tested, null = self._test(search, permute, len(found))
            if not tested:
                break
            best = drawn = self._choose(search, tested)
            if best.family == DIFFUSE:
                # Taking one direction's edges out tears the map that the other is smoothed from.
                # So the other, if it passes both before and after, keeps its earlier edges.
                search, drawn = waiting.get(best.sign, (search, best))
                passed = [c for c in tested if c.family == DIFFUSE and c.p_value <= self.level]
                waiting = {each.sign: (search, each) for each in passed}
                # What is left in this direction is more of the same effect.
                searched[int(best.sign < 0) if self.directions != (0,) else slice(2)] = False
            else:
                waiting = {}
            least = max(least, min(each.p_value for each in tested))
            p_value = max(least, best.p_value, drawn.p_value)
            subnetwork = self._subnetwork(search, drawn, prune=p_value <= self.level)
            found.append(replace(subnetwork, statistic=best.score, p_value=p_value))
            nulls.append(null)
            self.rounds.append(search)
            if p_value > self.level:
                break
            active = active & ~drawn.mask  # Pruned edges go too, with any effect that they have.
        order = sorted(range(len(found)), key=lambda k: (found[k].p_value, -found[k].statistic))
        self.rounds = [self.rounds[k] for k in order]
        return Finding([found[k] for k in order], [nulls[k] for k in order])

    def redraw(self, weights: Array, found: list[Subnetwork]) -> list[list[Subnetwork]]:
        """Search each round again, for the best shape of the same direction and kind."""
        redrawn = []
        for search, original in zip(self.rounds, found, strict=False):
            alike = [
                each
                for each in search.candidates(search.background.reweighted(weights))
                if original.direction in (0, each.sign)
                and (each.family == DIFFUSE) == (original.shape == "diffuse")
            ]
            redrawn.append([self._subnetwork(search, search.best_fitting(alike))] if alike else [])
        return redrawn

    def _test(self, search: Round, permute: Permuter, number: int) -> tuple[list[Candidate], Array]:
        """Return a round's candidates with their p-values, and its null."""
        observed = Shuffles.none(self.model.design)
        candidates = search.candidates(search.background.shuffled(observed)[0])
        if not (candidates := [each for each in candidates if self._has_its_sign(each)]):
            return [], np.empty(0)
        pool, task = search.null(observed), f"Permutations, round {number + 1}"
        for stop in (_PILOT, None) if number and permute.n_permutations > _PILOT else (None,):
            pool = np.vstack([pool, permute(search.null, task, len(pool) - 1, stop)])
            tested, null = calibrate(candidates, pool)
            if min(each.p_value for each in tested) > 2 * self.level + 0.03:
                break
        return tested, null

    def _choose(self, search: Round, tested: list[Candidate]) -> Candidate:
        """Return the significant candidate that fits best, or else the one that came nearest."""
        passed = [each for each in tested if each.p_value <= self.level]
        return search.best_fitting(passed) if passed else max(tested, key=lambda each: each.score)

    def _has_its_sign(self, candidate: Candidate) -> bool:
        """Whether the effect, before any background step, goes the way that would be claimed."""
        mean = self.model.observed[candidate.mask].mean()
        return self.directions == (0,) or bool(mean * candidate.sign > 0)

    def _subnetwork(self, search: Round, best: Candidate, prune: bool = True) -> Subnetwork:
        edges, shape = self.pairs[best.mask], FAMILIES[best.family]
        if prune and shape in ("community", "bipartite"):
            sharp = best.sign * best.sharp[best.mask] / search.lens.noise(best.sharp)
            edges = edges[affected(edges, sharp, search.lens.precision)]
        return Subnetwork(edges, best.sign if self.directions != (0,) else 0, shape, best.score)
