"""The linear model at every edge, arranged so that a batch of permutations is one product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from glen_bids.arrays import Array, column_chunks, count_nodes
from glen_bids.errors import InputError
from glen_bids.inference.compiled import kernel
from glen_bids.inference.design.bases import weighted_basis
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.edges.distribution import Distribution
from glen_bids.inference.edges.statistics import moved_basis, statistics, to_statistics
from glen_bids.passes import copy_rows
from glen_bids.storage import hold
from glen_bids.workers import Workers

MIN_PRESENT = 0.8
"""An edge is tested if at least this share of the observations have it."""
_MAX_SKEWNESS = 0.6
"""Flipping signs assumes symmetry, so past this typical skewness people are permuted as well."""


class NothingToTestError(InputError):
    """No edge varies and is present often enough."""


@dataclass(frozen=True)
class EdgeModel:
    """The edges, less what the covariates explain.

    The values of the observations are ``residuals * lengths + design.nuisance @ coefficients``.

    Attributes
    ----------
    lengths
        (edges,) each column's length before it was scaled.
    coefficients
        (covariates, edges) what the covariates explain.
    n_missing
        (edges,) how many observations lack each edge.
    observed
        (edges,) statistics in double precision: t, or the root of F. NaN if not tested.
    """

    design: Design
    distribution: Distribution
    _residuals: Array
    lengths: Array
    coefficients: Array
    n_missing: Array
    observed: Array

    @property
    def residuals(self) -> Array:
        """(observations, edges), each column of length 1, or all zero if the edge is not tested."""
        return hold(self._residuals)

    @property
    def n_nodes(self) -> int:
        """The number of regions."""
        return count_nodes(len(self.lengths))

    @property
    def tested(self) -> Array:
        """Which edges are tested."""
        return self.lengths > 0

    @cached_property
    def _basis(self) -> Array:
        return moved_basis(self.design)

    def shuffled(self, shuffles: Shuffles) -> Array:
        """Refit the model to rearranged residuals (Freedman and Lane, 1983): (batch, edges)."""
        return statistics(shuffles.apply(self._basis), self.residuals, self.distribution)

    def unshuffled(self) -> Array:
        """Return the observed statistics, rounded just as the null's are."""
        return np.asarray(self.shuffled(Shuffles.none(self.design))[0])

    def reweighted(self, counts: Array) -> Array:
        """Return the statistics when each observation counts ``counts`` times."""
        basis = weighted_basis(self.design.tested, self.design.nuisance, counts)
        # Counting people twice lengthens the columns, which `statistics` takes to be of length 1.
        basis *= np.sqrt(counts)[:, None]
        length = np.linalg.norm(basis, axis=0).max().clip(1)
        bases = (basis.T / length).astype(np.float32)[None]
        return np.asarray(length * statistics(bases, self.residuals, self.distribution)[0])

    def effects(self, regressors: Array, where: Array | slice = slice(None)) -> Array:
        """Project some edges on (rank, observations) adjusted regressors, in the edges' units."""
        products = regressors.astype(np.float32) @ self._columns(where)
        return np.asarray(products * self.lengths[where])

    def scores(self, weights: Array, where: Array | slice = slice(None)) -> Array:
        """Return each observation's weighted sums of some edges, the covariates' part included.

        ``weights`` is (edges,) or (edges, k), and the result (observations,) or (observations, k).
        """
        own = self._columns(where) @ (weights.T * self.lengths[where]).T.astype(np.float32)
        return np.asarray(own + self.design.nuisance @ (self.coefficients[:, where] @ weights))

    def _columns(self, where: Array | slice) -> Array:
        """Indexing would go through a tall table column by column, and `take` goes row by row."""
        residuals = self.residuals
        return residuals[:, where] if isinstance(where, slice) else residuals.take(where, axis=1)


def fit_edges(
    edges: Array,
    design: Design,
    edge_test: str,
    workers: Workers,
    chosen: Array | None = None,
    overwrite: bool = False,
) -> EdgeModel:
    """Fit the model to the (analysed rows, edges) values, where anything not finite is missing.

    Only the ``chosen`` edges are tested. With ``overwrite``, the float32 values make room for the
    residuals.
    """
    if edge_test == "wilcoxon" and np.bincount(design.person).max() > 1:
        raise InputError("Within people, the Wilcoxon test takes two scans each. Use the t test.")
    shape = len(design.person), edges.shape[1]
    if not overwrite and edges.dtype == np.float32:  # In place, only one table is in use.
        edges, overwrite = copy_rows(edges, workers), True
    model = EdgeModel(
        design=design,
        distribution=Distribution(design.rank, design.df, score=edge_test != "t"),
        _residuals=edges[: shape[0]] if overwrite else np.empty(shape, np.float32),
        lengths=np.zeros(shape[1]),
        coefficients=np.zeros((design.nuisance.shape[1], shape[1]), np.float32),
        n_missing=np.zeros(shape[1], int),
        observed=np.empty(shape[1]),
    )
    reducer = design.reducer[:, design.rows]
    as_given = shape[0] == len(edges) and not (reducer - sparse.eye_array(len(edges))).nnz
    chosen = np.ones(shape[1], bool) if chosen is None else chosen
    shared = (edges, None if as_given else reducer, edge_test, model, chosen)
    chunks = column_chunks(edges.shape, max(2**18, 64 * len(edges)))
    skewness = sum(workers.local.map(_fit_chunk, shared, chunks, "Fitting"))
    if not model.tested.any():
        raise NothingToTestError(
            "No edge can be tested: each is the same in everyone, or missing in over "
            f"{1 - MIN_PRESENT:.0%} of them. Check the matrices."
        )
    model.observed[~model.tested] = np.nan
    skewed = skewness / model.tested.sum() - 6 / len(design.person) > _MAX_SKEWNESS**2
    if skewed and design.scheme == "flip" and not design.within and design.term != "Intercept":
        return replace(model, design=replace(design, scheme="both"))
    return model


def _fit_chunk(
    shared: tuple[Array, sparse.csr_array | None, str, EdgeModel, Array], chunk: slice
) -> float:
    """Fill in some columns of the model, and return their summed squared skewness."""
    edges, reducer, edge_test, model, chosen = shared
    design, law = model.design, model.distribution
    values = np.ascontiguousarray(_observations(edges[:, chunk], reducer, design, edge_test))
    if not np.isfinite(squares := np.einsum("ij,ij->j", values, values)).all():
        values[missing := ~np.isfinite(values)] = 0
        model.n_missing[chunk] = missing.sum(axis=0)
        squares = np.einsum("ij,ij->j", values, values)
    enough = chosen[chunk] & (model.n_missing[chunk] <= (1 - MIN_PRESENT) * len(values) + 1e-9)
    if (partial := enough & (model.n_missing[chunk] > 0)).any():
        values[:, partial] = _fill(values[:, partial], missing[:, partial], design.nuisance)
    model.coefficients[:, chunk] = coefficients = design.nuisance.T @ values
    squared, cubed = np.zeros((2, values.shape[1]))
    _remove(values, np.ascontiguousarray(design.nuisance), coefficients, squared, cubed)
    usable = enough & (squared > 1e-20 * squares)
    model.lengths[chunk] = np.sqrt(squared) * usable
    factors = usable / np.sqrt(np.where(usable, squared, 1))
    _store(values, factors, model.residuals, chunk.start)
    products = (design.tested.T @ values * factors)[None]
    to_statistics(products, law.rank, law.df, law.score, model.observed[None], chunk.start)
    return float(len(values) * ((cubed * factors**3) ** 2).sum())


@kernel
def _remove(
    values: Array, nuisance: Array, coefficients: Array, squared: Array, cubed: Array
) -> None:
    """Take nuisance @ coefficients from the values, and sum the powers of what is left."""
    for i in range(len(values)):
        row = values[i]
        for k in range(len(coefficients)):
            weight, slopes = nuisance[i, k], coefficients[k]
            for e in range(len(row)):
                row[e] -= weight * slopes[e]
        for e in range(len(row)):
            squared[e] += row[e] * row[e]
            cubed[e] += row[e] * row[e] * row[e]


@kernel
def _store(values: Array, factors: Array, table: Array, start: int) -> None:
    for i in range(len(values)):
        row, out = values[i], table[i, start:]
        for e in range(len(row)):
            out[e] = row[e] * factors[e]


def _observations(
    values: Array, reducer: sparse.csr_array | None, design: Design, edge_test: str
) -> Array:
    """Return some edges in double precision, as the model sees them. No reducer changes nothing."""
    if edge_test == "binary" and not np.isin(values[np.isfinite(values)], (0, 1)).all():
        raise InputError("The binary edge test needs matrices of 0 and 1 only.")
    reduced = values.astype(float) if reducer is None else np.asarray(reducer @ values)
    if reducer is not None and design.within:  # A contrast of equal values is 0, not rounding.
        reduced[np.abs(reduced) < 1e-12 * (abs(reducer) @ np.abs(values))] = 0
    if edge_test != "wilcoxon":
        return reduced
    from scipy.stats import rankdata  # It takes a second to load, so only where it is needed.

    reduced[~np.isfinite(reduced)] = np.nan
    if design.within or design.term == "Intercept":
        sizes = np.where(reduced == 0, np.inf, np.abs(reduced))
        return np.asarray(np.sign(reduced) * rankdata(sizes, axis=0, nan_policy="omit"))
    return np.asarray(rankdata(reduced, axis=0, nan_policy="omit"))


def _fill(values: Array, missing: Array, nuisance: Array) -> Array:
    """Replace missing values by what the covariates predict, so that their residual is zero."""
    width = nuisance.shape[1]
    if width == 0:
        return values
    patterns, which = np.unique(np.packbits(missing, axis=0), axis=1, return_inverse=True)
    absent = np.unpackbits(patterns, axis=0, count=len(values)).astype(float)
    lost = np.stack([absent.T @ (nuisance * column[:, None]) for column in nuisance.T], axis=1)
    inverses = np.linalg.inv(np.eye(width) * (1 + 1e-12) - lost)
    coefficients = np.einsum("eij,je->ie", inverses[which.ravel()], nuisance.T @ values)
    return np.where(missing, nuisance @ coefficients, values)
