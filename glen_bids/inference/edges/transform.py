"""Make people's edges nearly independent and alike in spread. No label has any part in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from glen_bids.arrays import Array, column_chunks, count_nodes, row_chunks, to_edges, to_matrix
from glen_bids.inference.compiled import kernel
from glen_bids.inference.edges.kinds import in_unit
from glen_bids.inference.edges.noise import loadings, noise_pattern
from glen_bids.inference.edges.shared_parts import scale_parts, variances
from glen_bids.workers import Workers

_CELLS_A_JOB = 2**17
_LEAST_EDGES = 100
"""With fewer edges, a person's spread and noise are too uncertain to be evened out."""


@dataclass(frozen=True)
class Recipe:
    """Which steps to take, in this order.

    Attributes
    ----------
    roots
        Take the square root of each value, which steadies the variance of counts.
    even
        Move each matrix to the same distance from the cohort's centre. A matrix further away has
        a smaller logarithm on average, so unequal spread would otherwise pass for an effect.
    shrinkage
        Take log((1 - s) C + s I) of each correlation matrix C with this s, unless it is None.
    whiten
        Scale down what the edges of a region, and all edges, share, until it is no more variable
        between people than the rest.
    discount
        Remove people's loadings on the centre's logarithm, which follow the quality of a scan, as
        far as their variance exceeds this many times an edge's. 0 removes nothing.
    """

    roots: bool = False
    even: bool = False
    shrinkage: float | None = None
    whiten: bool = False
    discount: float = 0.0


@dataclass(frozen=True)
class Transform:
    """A recipe fitted to a cohort. It applies to new people too.

    Attributes
    ----------
    kind
        What the values that go in are: "correlation", "fisher-z" or "other".
    nodes
        The regions that take part. The edges among them come out, in edge order.
    centre
        The cohort's centre on those edges, in Fisher's z where the values are correlations.
    distance
        The distance from it that every matrix is given; 0 leaves them where they are.
    whitening
        What is kept of a person's mean, and of each region's part.
    discount
        The share of a person's loading on the centre's logarithm that is removed.
    """

    recipe: Recipe
    kind: str
    nodes: Array
    centre: Array
    distance: float = 0.0
    whitening: tuple[float, float] = (1.0, 1.0)
    discount: float = 0.0

    def __call__(self, edges: Array, workers: Workers) -> Array:
        """Transform (rows, edges) values of the whole atlas. What is missing is NaN."""
        values = _prepared(edges, self.nodes, self.kind, self.recipe, workers)
        for step in (_even_and_log, _whiten, _discount):
            _by_rows(partial(step, self), workers, values)
        return values

    @cached_property
    def transformed_centre(self) -> Array:
        """The centre after the logarithm."""
        if self.recipe.shrinkage is None:
            return self.centre
        return _log_edges(self.centre, np.ones(len(self.nodes), bool), self.recipe.shrinkage)

    @cached_property
    def pattern(self) -> Array:
        """(edges,) what the discount removes."""
        return noise_pattern(self.transformed_centre, self.whitening)


def fit_transform(
    edges: Array, kind: str, nodes: Array, recipe: Recipe, workers: Workers
) -> tuple[Transform, Array]:
    """Fit a recipe to the edges among some regions. Also return its (rows, edges) result."""
    values = _prepared(edges, nodes, kind, recipe, workers)
    if values.shape[1] < _LEAST_EDGES:
        recipe = replace(recipe, even=False, discount=0.0)
    centre, distance = column_means(values, np.ones(len(values))), 0.0
    if recipe.even:
        distances = np.concatenate(_by_rows(partial(_distances, centre), workers, values))
        if (distance := float(np.median(distances))) > 1e-6 * np.abs(centre).mean():
            # The centre's own error reaches each person in proportion to their factor. Weighting
            # by precision makes it take from the variance of a contrast rather than add to it.
            centre = column_means(values, _factors(distances, distance) ** 2)
        else:
            distance = 0.0
    transform = Transform(recipe, kind, nodes, centre, distance)
    _by_rows(partial(_even_and_log, transform), workers, values)
    if len(nodes) <= 3 or not (recipe.whiten or recipe.discount):
        return transform, values
    mean = column_means(values, np.ones(len(values)))
    parts = _by_rows(lambda rows: variances(rows, mean, len(nodes)), workers, values)
    *shared, rest = np.vstack(parts).mean(axis=0)
    if rest <= 1e-9 * max(shared):
        return transform, values
    if recipe.whiten:
        kept = np.sqrt(rest / np.maximum(shared, rest))
        transform = replace(transform, whitening=(float(kept[0]), float(kept[1])))
        _by_rows(partial(_whiten, transform), workers, values)
    if recipe.discount:
        own = partial(loadings, transform.transformed_centre, transform.pattern)
        spread = np.concatenate(_by_rows(own, workers, values)).var() / recipe.discount
        transform = replace(transform, discount=float(1 - rest / max(spread, rest)))
        _by_rows(partial(_discount, transform), workers, values)
    return transform, values


def fit_centre(edges: Array, kind: str) -> Array:
    """Return each edge's mean, in Fisher's z where the values are correlations."""
    parts = (in_unit(edges[:, chunk], kind, "z") for chunk in column_chunks(edges.shape))
    known = (np.where(np.isfinite(part), part, np.nan).astype(np.float32) for part in parts)
    return np.concatenate([column_means(part, np.ones(len(edges))) for part in known])


def among(nodes: Array, n_nodes: int) -> Array:
    """Mark the edges whose two ends are both among some regions."""
    inside = np.isin(np.arange(n_nodes), nodes)
    return to_edges(np.outer(inside, inside))


def log_matrix(correlations: Array, shrinkage: float) -> Array:
    """Return log((1 - s) C + s I) for an (n, n) correlation matrix C.

    For two regions and s = 0, its off-diagonal entry is Fisher's z (Archakov and Hansen, 2021):

    >>> round(float(log_matrix(np.array([[1, 0.5], [0.5, 1]]), 0)[0, 1]), 4)
    0.5493
    """
    sizes, axes = _eigh(correlations)
    return np.asarray((axes * np.log((1 - shrinkage) * sizes.clip(0) + shrinkage)) @ axes.T)


@kernel
def _eigh(matrix: Array) -> tuple[Array, Array]:
    """NumPy would do float32 in double precision, at twice the cost, and SciPy holds the GIL."""
    return np.linalg.eigh(matrix)


def _by_rows(step: Callable[..., Any], workers: Workers, *tables: Array) -> list[Any]:
    """Call a step on the same few rows of each table at a time, on all cores."""
    jobs = row_chunks(tables[0].shape, _CELLS_A_JOB)
    return workers.local.map(lambda own, rows: step(*(t[rows] for t in own)), tables, jobs, "")


def _prepared(edges: Array, nodes: Array, kind: str, recipe: Recipe, workers: Workers) -> Array:
    """Copy the edges among some regions, in Fisher's z or as roots, with NaN for the missing."""
    chosen = np.flatnonzero(among(nodes, count_nodes(edges.shape[1])))

    def fill(given: Array, out: Array) -> None:
        own = given if len(chosen) == given.shape[1] else given.take(chosen, axis=1)
        out[:] = np.sqrt(own.clip(0)) if recipe.roots else in_unit(own, kind, "z")
        np.copyto(out, np.nan, where=~np.isfinite(own))

    values = np.empty((len(edges), len(chosen)), np.float32)
    _by_rows(fill, workers, edges, values)
    return values


def column_means(values: Array, weights: Array) -> Array:
    """Return each column's weighted mean over the rows that have it."""
    means = (weights / weights.sum()).astype(np.float32) @ values
    for columns in np.array_split(gaps := np.flatnonzero(np.isnan(means)), 1 + len(gaps) // 4096):
        known = np.isfinite(part := values[:, columns])
        means[columns] = weights @ np.where(known, part, 0) / (weights @ known).clip(1e-30)
    return np.asarray(means)


def _distances(centre: Array, values: Array) -> Array:
    """Measure on the part that edges do not share, as that has thousands of degrees of freedom."""
    return np.asarray(np.sqrt(variances(values, centre, count_nodes(len(centre)))[:, 2]))


def _factors(distances: Array, distance: float) -> Array:
    # A matrix that is nearly the centre has no direction to speak of, so it is at most doubled.
    return np.asarray(distance / np.maximum(distances, distance / 2))


def _even_and_log(transform: Transform, values: Array) -> None:
    centre, shrinkage = transform.centre, transform.recipe.shrinkage
    if transform.distance:
        factors = _factors(_distances(centre, values), transform.distance).astype(np.float32)
        values[:] = centre + factors[:, None] * (values - centre)
    if shrinkage is None:
        return
    for row in values:
        if not (missing := np.isnan(row)).any():
            row[:] = _log_edges(row, np.ones(len(transform.nodes), bool), shrinkage)
        elif (present := to_matrix(~missing).sum(axis=0) > 0).any():
            # Without a region, its neighbours take over its paths and their edges grow. That is
            # measured at the centre and taken out, or losing regions would pass for an effect.
            own = _log_edges(np.where(missing, centre, row), present, shrinkage)
            kept = among(np.flatnonzero(present), len(present))
            own += transform.transformed_centre[kept] - _log_edges(centre, present, shrinkage)
            row[kept] = own
            row[missing] = np.nan


def _whiten(transform: Transform, values: Array) -> None:
    scale_parts(values, transform.transformed_centre, len(transform.nodes), *transform.whitening)


def _discount(transform: Transform, values: Array) -> None:
    if transform.discount:
        own = loadings(transform.transformed_centre, transform.pattern, values)
        values -= np.outer((transform.discount * own).astype(np.float32), transform.pattern)


def _log_edges(z: Array, present: Array, shrinkage: float) -> Array:
    correlations = to_matrix(np.tanh(z), 1)
    if not present.all():
        correlations = correlations[np.ix_(present, present)]
    return to_edges(log_matrix(correlations, shrinkage))
