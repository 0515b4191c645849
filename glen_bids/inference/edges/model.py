"""The linear model at every edge, arranged so that a batch of permutations is one product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import stats

from glen_bids.arrays import Array, column_chunks, count_nodes
from glen_bids.errors import InputError
from glen_bids.inference.compiled import kernel
from glen_bids.inference.design.bases import span, weighted_basis
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.edges.distribution import Reference
from glen_bids.workers import Workers

MIN_PRESENT = 0.8
"""An edge is tested if at least this share of the observations have it."""
_MAX_SKEWNESS = 0.6
"""Flipping signs assumes symmetry, so past this typical skewness people are permuted as well."""


@dataclass(frozen=True)
class EdgeModel:
    """The edges, less what the covariates explain.

    Attributes
    ----------
    residuals
        (observations, edges), each column of length 1, or all zero if the edge is not tested.
    lengths
        Each column's length before it was scaled.
    n_missing
        How many observations lack each edge.
    observed
        Each edge's statistic in double precision: t, or the root of F. NaN if not tested.
    """

    design: Design
    reference: Reference
    residuals: Array
    lengths: Array
    n_missing: Array
    observed: Array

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
        """The tested columns, then the covariate columns that a shuffle can change."""
        design, nuisance = self.design, self.design.nuisance
        if design.scheme == "permute":
            nuisance = nuisance.copy()
            for block in np.unique(design.block):
                nuisance[design.block == block] -= nuisance[design.block == block].mean(axis=0)
            nuisance = span(nuisance)
        return np.column_stack([design.tested, nuisance])

    def shuffled(self, shuffles: Shuffles) -> Array:
        """Refit the whole model to rearranged residuals (Freedman and Lane, 1983)."""
        return self.statistics(shuffles.apply(self._basis))

    def unshuffled(self) -> Array:
        """Return the observed statistics, rounded just as the null's are."""
        return np.asarray(self.shuffled(Shuffles.none(self.design))[0])

    def reweighted(self, weights: Array) -> Array:
        """Return the statistics when each observation counts ``weights`` times."""
        basis = weighted_basis(self.design.tested, self.design.nuisance, weights)
        # Counting people twice lengthens the columns, which `statistics` takes to be of length 1.
        basis *= np.sqrt(weights)[:, None]
        length = np.linalg.norm(basis, axis=0).max().clip(1)
        return np.asarray(length * self.statistics((basis.T / length).astype(np.float32)[None])[0])

    def statistics(self, bases: Array) -> Array:
        """Return (batch, edges) statistics for (batch, columns, observations) orthonormal bases."""
        size, width, count = bases.shape
        rows, law = np.ascontiguousarray(bases).reshape(-1, count), self.reference
        out = np.empty((size, len(self.lengths)), np.float32)
        for chunk in column_chunks((len(rows), out.shape[1]), 2**18):
            products = (rows @ self.residuals[:, chunk]).reshape(size, width, -1)
            _to_statistics(products, law.rank, law.df, law.score, out, chunk.start)
        return out


def fit_edges(edges: Array, design: Design, edge_test: str, workers: Workers) -> EdgeModel:
    """Fit the model to (rows, edges) values, where anything not finite is missing."""
    if edge_test == "wilcoxon" and np.bincount(design.person).max() > 1:
        raise InputError("Within people, the Wilcoxon test takes two scans each. Use the t test.")
    count = edges.shape[1]
    model = EdgeModel(
        design=design,
        reference=Reference(design.rank, design.df, score=edge_test != "t"),
        residuals=np.empty((len(design.person), count), np.float32),
        lengths=np.zeros(count),
        n_missing=np.zeros(count, int),
        observed=np.empty(count),
    )
    chunks = column_chunks(edges.shape)
    skewness = sum(workers.local.map(_fit_chunk, (edges, edge_test, model), chunks, "Fitting"))
    if not model.tested.any():
        raise InputError(
            "No edge can be tested: each is the same in everyone, or missing in over "
            f"{1 - MIN_PRESENT:.0%} of them. Check the matrices."
        )
    model.observed[~model.tested] = np.nan
    skewed = skewness / model.tested.sum() - 6 / len(design.person) > _MAX_SKEWNESS**2
    if skewed and design.scheme == "flip" and not design.within and design.term != "Intercept":
        return replace(model, design=replace(design, scheme="both"))
    return model


def _fit_chunk(shared: tuple[Array, str, EdgeModel], chunk: slice) -> float:
    """Fill in some columns of the model, and return their summed squared skewness."""
    edges, edge_test, model = shared
    design, law = model.design, model.reference
    values = _observations(edges[:, chunk], design, edge_test)
    missing = ~np.isfinite(values)
    if missing.any():
        values[missing] = 0
        model.n_missing[chunk] = missing.sum(axis=0)
    size = np.sqrt(np.einsum("ij,ij->j", values, values))
    enough = model.n_missing[chunk] <= (1 - MIN_PRESENT) * len(values) + 1e-9
    if (partial := enough & (model.n_missing[chunk] > 0)).any():
        values[:, partial] = _fill(values[:, partial], missing[:, partial], design.nuisance)
    values = design.adjust(values)
    length = np.sqrt(np.einsum("ij,ij->j", values, values))
    usable = enough & (length > 1e-10 * size)
    values *= usable / np.where(usable, length, 1)
    model.lengths[chunk], model.residuals[:, chunk] = length * usable, values
    products = (design.tested.T @ values)[None]
    _to_statistics(products, law.rank, law.df, law.score, model.observed[None], chunk.start)
    return float(len(values) * (np.einsum("ij,ij,ij->j", values, values, values) ** 2).sum())


def _observations(values: Array, design: Design, edge_test: str) -> Array:
    if edge_test == "binary" and not np.isin(values[np.isfinite(values)], (0, 1)).all():
        raise InputError("The binary edge test needs matrices of 0 and 1 only.")
    values = values.astype(float)
    reduced = np.asarray(design.reducer @ values)
    if design.within:  # A contrast of equal values is zero, not rounding error.
        reduced[np.abs(reduced) < 1e-12 * (abs(design.reducer) @ np.abs(values))] = 0
    if edge_test != "wilcoxon":
        return reduced
    reduced[~np.isfinite(reduced)] = np.nan
    if design.within or design.term == "Intercept":
        sizes = np.where(reduced == 0, np.inf, np.abs(reduced))
        return np.asarray(np.sign(reduced) * stats.rankdata(sizes, axis=0, nan_policy="omit"))
    return np.asarray(stats.rankdata(reduced, axis=0, nan_policy="omit"))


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


@kernel
def _to_statistics(
    products: Array, rank: int, df: int, score: bool, out: Array, start: int
) -> None:
    """Turn projections of unit-length residuals into t or root F, or their score-test forms."""
    size, width, count = products.shape
    explained, left = np.empty(count, out.dtype), np.empty(count, out.dtype)
    scale = out.dtype.type((df + rank if score else df) / rank)
    least, spent = out.dtype.type(1e-6), out.dtype.type(0 if score else 1)
    for b in range(size):
        explained[:], left[:] = 0, 1
        for k in range(width):
            row = products[b, k]
            if k < rank:
                for e in range(count):
                    explained[e] += row[e] * row[e]
            else:
                for e in range(count):
                    left[e] -= row[e] * row[e]
        first, result = products[b, 0], out[b, start : start + count]
        for e in range(count):
            value = np.sqrt(scale * explained[e] / max(left[e] - spent * explained[e], least))
            result[e] = -value if rank == 1 and first[e] < 0 else value
