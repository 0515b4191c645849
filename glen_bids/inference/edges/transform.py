"""Make people's edges nearly independent and alike in spread. No label has any part in it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from glen_bids.arrays import Array, count_nodes, to_edges, to_matrix
from glen_bids.inference.edges.kinds import in_unit
from glen_bids.inference.edges.logarithm import log_edges
from glen_bids.inference.edges.noise import loadings, noise_pattern
from glen_bids.inference.edges.shared_parts import scale_parts, variances
from glen_bids.passes import by_rows, column_means
from glen_bids.storage import new_table
from glen_bids.workers import Workers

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
            by_rows(partial(step, self), workers, values)
        return values

    @cached_property
    def transformed_centre(self) -> Array:
        """The centre after the logarithm."""
        if self.recipe.shrinkage is None:
            return self.centre
        return np.asarray(log_edges(self.centre[None], self.recipe.shrinkage)[0])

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
    centre, distance = _centre(values, np.ones(len(values)), workers), 0.0
    if recipe.even:
        distances = np.concatenate(by_rows(partial(_distances, centre), workers, values))
        if (distance := float(np.median(distances))) > 1e-6 * np.abs(centre).mean():
            # The centre's own error reaches each person in proportion to their factor. Weighting
            # by precision makes it take from the variance of a contrast rather than add to it.
            centre = _centre(values, _factors(distances, distance) ** 2, workers)
        else:
            distance = 0.0
    transform = Transform(recipe, kind, nodes, centre, distance)
    by_rows(partial(_even_and_log, transform), workers, values)
    if len(nodes) <= 3 or not (recipe.whiten or recipe.discount):
        return transform, values
    mean = _centre(values, np.ones(len(values)), workers)
    parts = by_rows(lambda rows: variances(rows, mean, len(nodes)), workers, values)
    *shared, rest = np.vstack(parts).mean(axis=0)
    if rest <= 1e-9 * max(shared):
        return transform, values
    if recipe.whiten:
        kept = np.sqrt(rest / np.maximum(shared, rest))
        transform = replace(transform, whitening=(float(kept[0]), float(kept[1])))
        by_rows(partial(_whiten, transform), workers, values)
    if recipe.discount:
        measure = partial(loadings, transform.transformed_centre, transform.pattern)
        own = np.concatenate(by_rows(measure, workers, values))
        spread = own.var() / recipe.discount
        transform = replace(transform, discount=float(1 - rest / max(spread, rest)))
        by_rows(partial(_remove_pattern, transform), workers, own, values)
    return transform, values


def among(nodes: Array, n_nodes: int) -> Array:
    """Mark the edges whose two ends are both among some regions."""
    inside = np.isin(np.arange(n_nodes), nodes)
    return to_edges(np.outer(inside, inside))


def _prepared(edges: Array, nodes: Array, kind: str, recipe: Recipe, workers: Workers) -> Array:
    """Copy the edges among some regions, in Fisher's z or as roots, with NaN for the missing."""
    chosen = np.flatnonzero(among(nodes, count_nodes(edges.shape[1])))

    def fill(given: Array, out: Array) -> None:
        own = given if len(chosen) == given.shape[1] else given.take(chosen, axis=1)
        out[:] = np.sqrt(own.clip(0)) if recipe.roots else in_unit(own, kind, "z")
        np.copyto(out, np.nan, where=~np.isfinite(own))

    values = new_table((len(edges), len(chosen)))
    by_rows(fill, workers, edges, values)
    return values


def _centre(values: Array, weights: Array, workers: Workers) -> Array:
    return np.nan_to_num(column_means(values, weights, workers)).astype(np.float32)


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
        values -= centre
        values *= factors[:, None]
        values += centre
    if shrinkage is None:
        return
    whole = ~np.isnan(values).any(axis=1)
    values[whole] = log_edges(values[whole], shrinkage)
    for number in np.flatnonzero(~whole):
        missing = np.isnan(row := values[number])
        if (present := to_matrix(~missing).sum(axis=0) > 0).any():
            # Without a region, its neighbours take over its paths and their edges grow. That is
            # measured at the centre and taken out, or losing regions would pass for an effect.
            kept = among(np.flatnonzero(present), len(present))
            both = np.array([np.where(missing, centre, row)[kept], centre[kept]])
            own, usual = log_edges(both, shrinkage)
            row[kept] = own + (transform.transformed_centre[kept] - usual)
            row[missing] = np.nan


def _whiten(transform: Transform, values: Array) -> None:
    scale_parts(values, transform.transformed_centre, len(transform.nodes), *transform.whitening)


def _discount(transform: Transform, values: Array) -> None:
    if transform.discount:
        own = loadings(transform.transformed_centre, transform.pattern, values)
        _remove_pattern(transform, own, values)


def _remove_pattern(transform: Transform, own: Array, values: Array) -> None:
    values -= np.outer((transform.discount * own).astype(np.float32), transform.pattern)
