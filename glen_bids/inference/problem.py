"""What a method is given: the analysed matrices, one tested term, and the way to draw its null."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from glen_bids.arrays import Array, count_nodes, pairs, to_matrix
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Permuter
from glen_bids.inference.edges.kinds import in_unit
from glen_bids.inference.edges.model import EdgeModel, fit_edges
from glen_bids.inference.edges.transform import Recipe, Transform, fit_transform
from glen_bids.options.inference import Settings
from glen_bids.passes import by_rows, column_means
from glen_bids.storage import hold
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
    workers: Workers
    _transformed: dict[object, tuple[Transform, Array]] = field(default_factory=dict, repr=False)
    _centres: dict[str, Array] = field(default_factory=dict, repr=False)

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
        for own, row in zip(lost, hold(self.edges), strict=True):
            if not (known := np.isfinite(row)).all():
                own[:] = ~to_matrix(known).any(axis=0)
        return lost

    def transformed(self, nodes: Array, recipe: Recipe) -> tuple[Transform, Array]:
        """Return a transform and values that the caller may overwrite. The first is kept."""
        key = (nodes.tobytes(), recipe)
        if key not in self._transformed:
            made = fit_transform(self.edges, self.kind, nodes, recipe, self.workers)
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
        where = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        sets, starts, sizes = np.unique(groups[where], return_index=True, return_counts=True)
        filling = None if self._complete else self.centre(unit)[where]

        def average(out: Array, rows: Array) -> None:
            values = in_unit(given := rows.take(where, axis=1), self.kind, unit)
            if filling is not None:
                values = np.where(np.isfinite(given), values, filling)
            out[:, sets] = np.add.reduceat(values, starts, axis=1, dtype=float) / sizes

        means = np.zeros((len(self.edges), groups.max() + 1))
        by_rows(average, self.workers, means, self.edges)
        return means

    def edge_means(self, weights: Array, unit: str) -> Array:
        """Return (..., edges) means in a unit for (..., rows) weights, NaN if all are missing."""
        convert = partial(in_unit, kind=self.kind, unit=unit)
        return column_means(self.edges, weights, self.workers, convert)

    def centre(self, unit: str) -> Array:
        """Return each edge's mean in a unit; 0 where nobody has one."""
        if unit not in self._centres:
            self._centres[unit] = np.nan_to_num(self.edge_means(np.ones(len(self.edges)), unit))
        return self._centres[unit]

    @cached_property
    def _complete(self) -> bool:
        return all(by_rows(lambda rows: np.isfinite(rows).all(), self.workers, self.edges))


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

    def follow_up(self, design: Design | None = None) -> Problem:
        """Return the problem with just enough permutations to judge a p-value against alpha."""
        count = min(self.settings.n_permutations, round(50 / self.settings.alpha) - 1)
        settings = replace(self.settings, n_permutations=count)
        return replace(self, design=design or self.design, settings=settings)
