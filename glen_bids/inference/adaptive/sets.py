"""One statistic, sum(w) / sqrt(m), on different sets of m edges."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from glen_bids.arrays import Array, count_nodes, pairs, positions, to_matrix
from glen_bids.inference.adaptive import search
from glen_bids.inference.adaptive.border import best_border, edges_among
from glen_bids.inference.adaptive.calibration import FAMILIES, SetTests, calibrate
from glen_bids.inference.adaptive.evidence import Evidence
from glen_bids.inference.adaptive.tuning import Tuning
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.edges.kinds import are_counts
from glen_bids.inference.edges.model import MIN_PRESENT, NothingToTestError, fit_edges
from glen_bids.inference.edges.transform import Recipe, Transform, among
from glen_bids.inference.problem import Problem
from glen_bids.inference.results import Subnetwork
from glen_bids.inference.scores import observe

HUBS = "hubs"
"""The shape of a few regions that change all their edges. It lists only those among them."""
_MAX_TIED = 0.5
"""A loss that is unrelated to the term has a squared projection of 0.16 at most, on average."""


@dataclass(frozen=True)
class Sets:
    """The sets of edges among some regions, in the order of ``transform.nodes``.

    Attributes
    ----------
    mean
        (observations,) mean connectivity less the covariates, scaled to a length of 1.
    networks
        (n,) numbers each region's network from 0.
    limit
        The most regions that a subnetwork may have.
    handicaps
        (5,) what each family's score loses. A uniform change is the likeliest form of a prior
        hypothesis, so there the mean loses nothing.
    """

    transform: Transform
    evidence: Evidence
    mean: Array
    networks: Array
    limit: int
    handicaps: Array
    tuning: Tuning

    @classmethod
    def of(cls, problem: Problem, nodes: Array, tuning: Tuning) -> Sets:
        """Transform the matrices among some regions, and fit the model to the result."""
        data, design, edge_test = problem.connectomes, problem.design, problem.settings.edge_test
        # A one-sample test is about the cohort's centre, which the steps take as given. The last
        # three mix edges, and so would change the sign that a one-sided test is about.
        moved = edge_test != "binary" and design.term != "Intercept"
        mixed = moved and not problem.tail
        correlations = data.kind != "other"
        logarithm = mixed and correlations and tuning.logarithm
        recipe = Recipe(
            roots=tuning.roots and not correlations and are_counts(data.edges),
            even=tuning.even and moved,
            shrinkage=tuning.shrinkage if logarithm else None,
            whiten=mixed and tuning.whiten,
            discount=tuning.discount if logarithm else 0.0,
        )
        if logarithm:
            nodes = _dependable(problem, nodes)
        transform, values = data.transformed(nodes, recipe)
        inside = among(transform.nodes, data.n_nodes)
        model = fit_edges(
            values, design, edge_test, problem.workers, data.chosen[inside], overwrite=True
        )
        inside[inside] = model.tested
        mean = observe(design, data.means(inside - 1, "z"))[:, 0]
        return cls(
            transform,
            Evidence.of(model, problem.tail, tuning.unbiased),
            mean / max(float(np.linalg.norm(mean)), 1e-30),
            data.networks[transform.nodes],
            min(search.size_limit(data.n_nodes), len(transform.nodes)),
            tuning.handicap * np.array([0, data.chosen.all(), 1, 1, 1]),
            tuning,
        )

    @cached_property
    def weights(self) -> Array:
        """What the search multiplies a set's sum by, for each number of regions."""
        return search.size_weights(self.limit)

    @property
    def signs(self) -> Array:
        """The directions in which effects of one sign are searched for."""
        searched = "signed" in self.tuning.families and self.evidence.model.design.rank == 1
        signs = [self.evidence.tail] if self.evidence.tail else [1, -1]
        return np.array(signs if searched else [], float)

    def statistics(self, shuffles: Shuffles) -> Array:
        """Return (batch, sets) sums: four families, then each region, then each network pair."""
        regressors = self.evidence.regressors(shuffles)
        parts = starmap(self._scan, self.evidence.maps_in_parts(regressors))
        subnetwork, signed, sums = map(np.concatenate, zip(*parts, strict=True))
        along = regressors @ self.mean
        tail = self.evidence.tail
        mean = tail * along[:, 0] if tail else np.linalg.norm(along, axis=1)
        members = np.eye(sums.shape[1], dtype=np.float32)[self.networks]
        systems = (sums @ members)[:, *np.triu_indices(sums.shape[1])]
        regions = sums.sum(axis=1)
        edges = regions.sum(axis=1) / 2
        return np.column_stack([edges, mean, subnetwork, signed, regions, systems])

    def _scan(self, effects: Array, evidence: Array) -> tuple[Array, Array, Array]:
        """Return each map's best subnetwork, its best of one sign, and its sums by network."""
        searched = np.ones(int("subnetwork" in self.tuning.families))
        subnetwork, sums = search.scan(evidence, searched, self.weights, self.networks)
        signed = np.zeros(len(evidence))
        if len(self.signs):
            signed = search.scan(effects[:, 0], self.signs, self.weights, self.networks)[0]
        return subnetwork, signed, sums

    def test(self, problem: Problem) -> SetTests:
        """Test every set. Skewed edges are both permuted and flipped, and the larger p is kept."""
        design = self.evidence.model.design
        designs = [design]
        if design.scheme == "both":
            designs = [replace(design, scheme="flip"), replace(design, scheme="permute")]
        handicaps = np.where(np.isin(FAMILIES, self.tuning.families), self.handicaps, np.inf)
        tests = [
            calibrate(self.statistics, problem.permuter(each), len(self.networks), handicaps)
            for each in designs
        ]
        return replace(
            max(tests, key=lambda each: each.p.min()),
            region_p=np.max([each.region_p for each in tests], axis=0),
            system_p=np.max([each.system_p for each in tests], axis=0),
        )

    def locate(
        self, regressors: Array, count: int, focal: bool, hubs: bool
    ) -> list[list[Subnetwork]]:
        """Find subnetworks one after another, each in what those before it leave.

        For each of (samples, rank, observations) regressors, this returns up to ``count``, untested
        and with regions numbered as in the atlas. Only with ``hubs`` may one have that shape.
        """
        model, nodes, found = self.evidence.model, self.transform.nodes, []
        noise = self.evidence.scales / np.sqrt(model.design.df + model.design.rank)
        # An effect that is not focal has no border for regions to pay their way across.
        cost = self.tuning.region_cost if focal else 0.0
        maps = zip(regressors, *self.evidence.maps(regressors), strict=True)
        for own, effects, evidence in maps:
            scale = (noise * np.linalg.norm(own, axis=1).max()).clip(1e-30).astype(np.float32)
            z = np.array([to_matrix(each / scale) for each in effects])
            searched, signed = [(to_matrix(evidence), 1.0)], to_matrix(effects[0])
            searched += [(signed, sign) for sign in self.signs]
            allowed, subnetworks = np.ones(len(nodes), bool), []
            for rank in range(count):
                tested = self._tested & np.outer(allowed, allowed)
                edges, as_hubs = self._border(z, searched, tested, cost, hubs)
                if len(edges) >= search.MIN_REGIONS - 1:
                    shape = HUBS if as_hubs else "community"
                    subnetworks.append(Subnetwork(nodes[edges], 0, shape, -rank))
                    allowed[edges.ravel()] = False
            found.append(subnetworks)
        return found

    @cached_property
    def _tested(self) -> Array:
        return to_matrix(self.evidence.model.tested)

    def _border(
        self, z: Array, searched: list[tuple[Array, float]], tested: Array, cost: float, hubs: bool
    ) -> tuple[Array, bool]:
        starts = [np.zeros(len(tested), bool) for _ in searched]
        for (matrix, sign), members in zip(searched, starts, strict=True):
            own = matrix * tested
            search.best_set(own, own.sum(axis=0), sign, self.weights, members)
        if not self.tuning.border:
            return edges_among(starts[0], tested), False
        tail = self.evidence.tail
        return best_border(
            z * tested, tested, starts, self.limit, cost, tail, hubs and self.tuning.hubs
        )

    def positions(self, edges: Array) -> Array:
        """Return where (k, 2) edges of the atlas stand among the transformed ones."""
        nodes = self.transform.nodes
        return positions(np.searchsorted(nodes, edges), len(nodes))

    def every_edge(self) -> Array:
        """List the (k, 2) tested edges."""
        tested = self.evidence.model.tested
        return np.asarray(self.transform.nodes[pairs(count_nodes(len(tested)))[tested]])


def _dependable(problem: Problem, nodes: Array) -> Array:
    """Leave out, for everyone, a region that is often lost or whose loss goes with the term.

    A loss changes the logarithm of a person's other edges, and the transform undoes only most of
    that. The rest biases the test by the loss's squared projection on the tested term.
    """
    design, lost = problem.design, problem.connectomes.lost[:, nodes]
    tied = np.square(design.tested.T @ (design.reducer[:, design.rows] @ lost)).sum(axis=0)
    kept = nodes[(lost.mean(axis=0) <= 1 - MIN_PRESENT + 1e-9) & (tied <= _MAX_TIED)]
    if len(kept) < search.MIN_REGIONS:
        raise NothingToTestError(
            f"Nearly every region is lost in many people, or in step with {design.term}. "
            "Use a coarser atlas, or leave out the people who lack most."
        )
    return np.asarray(kept)
