"""What a method is given: the analysed matrices, one tested term, and the way to draw its null."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from glen_bids.arrays import Array, count_nodes, pairs, row_chunks, to_matrix
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Permuter
from glen_bids.inference.edges.kinds import in_unit
from glen_bids.inference.edges.model import EdgeModel, fit_edges
from glen_bids.inference.edges.transform import Recipe, Transform, fit_transform
from glen_bids.options.inference import Settings
from glen_bids.workers import Workers

_MAX_KEPT_BYTES = 2**28


@dataclass(frozen=True)
class Connectomes:
    """The analysed rows' matrices. Nothing here depends on the model.

    Attributes
    ----------
    edges
        (rows, edges) values as given, NaN where missing.
    kind
        "correlation", "fisher-z" or "other".
    chosen
        (edges,) marks those that a prior hypothesis keeps; all, without one.
    networks
        (n,) numbers each region's network from 0.
    """

    edges: Array
    kind: str
    chosen: Array
    networks: Array
    _transformed: dict[object, tuple[Transform, Array]] = field(default_factory=dict, repr=False)

    @property
    def n_nodes(self) -> int:
        """The number of regions in the atlas."""
        return count_nodes(self.edges.shape[1])

    @property
    def nodes(self) -> Array:
        """The regions that have a chosen edge."""
        return np.unique(pairs(self.n_nodes)[self.chosen])

    @cached_property
    def lost(self) -> Array:
        """(rows, n) marks the regions that have no edge in a row."""
        lost = np.zeros((len(self.edges), self.n_nodes), bool)
        for own, row in zip(lost, self.edges, strict=True):
            if not (known := np.isfinite(row)).all():
                own[:] = ~to_matrix(known).any(axis=0)
        return lost

    def transformed(
        self, nodes: Array, recipe: Recipe, workers: Workers
    ) -> tuple[Transform, Array]:
        """Return a transform and values that the caller may overwrite. The first is kept."""
        key = (nodes.tobytes(), recipe)
        if key not in self._transformed:
            made = fit_transform(self.edges, self.kind, nodes, recipe, workers)
            if self._transformed or made[1].nbytes > _MAX_KEPT_BYTES:
                return made
            self._transformed[key] = made
        transform, values = self._transformed[key]
        return transform, values.copy()

    def means(self, groups: Array, unit: str = "given") -> Array:
        """Return each row's mean over some sets of edges, as (rows, sets).

        ``groups`` (edges,) numbers each edge's set from 0, or is -1. A missing value counts as the
        edge's mean. ``unit`` is "given", or "r" or "z" for values that are correlations.
        """
        where, count = np.flatnonzero(groups >= 0), groups.max() + 1
        entries = np.ones(len(where)), (groups[where], np.arange(len(where)))
        members = sparse.csr_array(entries, (count, len(where)))
        sums, gaps = np.empty((len(self.edges), count)), []
        totals, absent = np.zeros((2, len(where)))
        for rows in row_chunks((len(self.edges), max(len(where), 1))):
            values = in_unit(self.edges[rows].take(where, axis=1), self.kind, unit)
            if (missing := ~np.isfinite(values)).any():
                values[missing] = 0
                absent += missing.sum(axis=0)
                gaps.append((rows, sparse.csr_array(missing)))
            totals += values.sum(axis=0)
            sums[rows] = (members @ values.T).T
        filling = members * (totals / (len(self.edges) - absent).clip(1))
        for rows, missing in gaps:
            sums[rows] += (missing @ filling.T).toarray()
        return np.asarray(sums / members.sum(axis=1).clip(1))


@dataclass(frozen=True)
class Problem:
    """One term to test in some connectomes."""

    connectomes: Connectomes
    design: Design
    settings: Settings
    workers: Workers

    @cached_property
    def model(self) -> EdgeModel:
        """The model of the values as given."""
        data = self.connectomes
        return fit_edges(
            data.edges, self.design, self.settings.edge_test, self.workers, data.chosen
        )

    @property
    def tail(self) -> int:
        """+1 or -1 where only that direction is tested, and otherwise 0."""
        return {"both": 0, "higher": 1, "lower": -1}[self.settings.tail]

    def permuter(self, design: Design | None = None) -> Permuter:
        """Return what draws the null. Every call draws the same rearrangements."""
        settings = self.settings
        return Permuter(design or self.design, settings.n_permutations, settings.seed, self.workers)

    def follow_up(self, design: Design | None = None) -> "Problem":
        """Return the problem with just enough permutations to judge a p-value against alpha."""
        count = min(self.settings.n_permutations, round(50 / self.settings.alpha) - 1)
        settings = replace(self.settings, n_permutations=count)
        return replace(self, design=design or self.design, settings=settings)
