"""Each edge's evidence: its squared effect, less what noise alone would give."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from glen_bids.arrays import Array, column_chunks, row_chunks
from glen_bids.inference.compiled import kernel
from glen_bids.inference.design.bases import orthonormal
from glen_bids.inference.design.model import Design
from glen_bids.inference.design.permutation import Shuffles
from glen_bids.inference.edges.model import EdgeModel

_MAX_EXACT = 1500
"""With more observations than this, residuals are too little mixed to need an n x n solution."""
_NEGLIGIBLE = 0.03
"""The observed expectation serves for a regressor whose own would move even the sum of all edges by
less than this many null SDs: for two equal groups without covariates, and in very large samples."""


@dataclass(frozen=True)
class Evidence:
    """The effects and the evidence of any regressors, for a fitted model.

    For a regressor x of length 1 from which the covariates were removed, and an edge's residuals
    y, the effect is b = x'y and the evidence is w = b^2 - sum_i x_i^2 v_i. The v_i are unbiased
    for each observation's own variance: they solve (R * R) v = y^2, where R removes the covariates
    and * is elementwise. So w has mean 0 under the null, whatever the spreads and the skew. Edges
    are not divided by their own spread, which would bring a bias back where they are skewed.

    Attributes
    ----------
    scales
        (edges,) turns the model's residuals of length 1 into units of the average edge's spread.
    unmixing
        (observations, observations) inverse of R * R, or its diagonal approximation.
    tail
        +1 or -1 if only effects of that sign count, and otherwise 0.
    """

    model: EdgeModel
    scales: Array
    unmixing: Array
    tail: int = 0

    @classmethod
    def of(cls, model: EdgeModel, tail: int = 0, unbiased: bool = True) -> Evidence:
        """Prepare a model's evidence. Without ``unbiased``, everyone has the same variance."""
        design, count = model.design, len(model.design.person)
        variance = np.mean(model.lengths[model.tested] ** 2) / (design.df + design.rank)
        scales = (model.lengths / np.sqrt(variance)).astype(np.float32)
        pooled = np.full((count, count), 1 / (design.df + design.rank)) if not unbiased else None
        return cls(model, scales, _unmixing(design.nuisance) if pooled is None else pooled, tail)

    def regressors(self, shuffles: Shuffles) -> Array:
        """Rearrange the tested columns and adjust them again: (batch, rank, observations)."""
        return adjusted(self.model.design, shuffles.apply(self.model.design.tested))

    def maps(self, regressors: Array) -> tuple[Array, Array]:
        """Return (batch, rank, edges) effects and (batch, edges) evidence."""
        effects, evidence = zip(*self.maps_in_parts(regressors), strict=True)
        return np.concatenate(effects), np.concatenate(evidence)

    def maps_in_parts(self, regressors: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the same a few rows at a time, so that they are searched while in the cache."""
        size, rank, count = regressors.shape
        rows, squares = regressors.reshape(-1, count), np.square(regressors).sum(axis=1)
        apart = np.linalg.norm(squares - self._usual_squares, axis=1).max()
        usual = apart * len(self.scales) ** 0.5 < _NEGLIGIBLE
        noise = self._usual_noise if usual else self._noise(squares)
        products = (rows.astype(np.float32) @ self.model.residuals).reshape(size, rank, -1)
        for own in row_chunks((size, len(self.scales)), 2**16):
            effects = products[own]
            evidence = np.empty((len(effects), len(self.scales)), np.float32)
            _combine(effects, noise if usual else noise[own], self.scales, self.tail, evidence)
            yield effects, evidence

    @cached_property
    def _usual_squares(self) -> Array:
        return np.asarray(np.square(self.model.design.tested).sum(axis=1)[None])

    @cached_property
    def _usual_noise(self) -> Array:
        return self._noise(self._usual_squares)

    def _noise(self, squares: Array) -> Array:
        """Return (batch, edges) sums of x_i^2 v_i, for (batch, observations) x^2."""
        shares = squares @ self.unmixing if self.unmixing.ndim == 2 else squares * self.unmixing
        shares, residuals = shares.astype(np.float32), self.model.residuals
        noise = np.empty((len(shares), residuals.shape[1]), np.float32)
        # The residuals are squared no more at a time than stays in the cache.
        for chunk in column_chunks((min(len(residuals), 256), residuals.shape[1]), 2**17):
            part = residuals[:, chunk]
            sums = (shares[:, own] @ part[own] ** 2 for own in row_chunks(part.shape, 2**17))
            noise[:, chunk] = reduce(np.add, sums)
        return noise


def adjusted(design: Design, columns: Array) -> Array:
    """Remove the covariates from (batch, rank, observations) columns, and make them orthonormal."""
    flat = columns.reshape(-1, columns.shape[-1])
    left = (flat - (flat @ design.nuisance) @ design.nuisance.T).reshape(columns.shape)
    return np.asarray(orthonormal(left.mT).mT)


def _unmixing(nuisance: Array) -> Array:
    free = 1 - np.square(nuisance).sum(axis=1)
    diagonal = np.divide(1, free, out=np.zeros(len(free)), where=free > 1e-8)
    if len(free) > _MAX_EXACT or not nuisance.size:
        return np.asarray(diagonal)
    # People alone or in pairs at a site cannot be told apart, so the solution starts from the one
    # that is right for equal variances and is corrected only where the equations determine it.
    mixing = np.square(np.eye(len(free)) - nuisance @ nuisance.T)
    correction = np.linalg.solve(
        mixing + 1e-3 * np.eye(len(free)), np.eye(len(free)) - mixing * diagonal
    )
    return np.asarray(np.diag(diagonal) + correction.T)


@kernel
def _combine(effects: Array, noise: Array, scales: Array, tail: int, evidence: Array) -> None:
    """Scale the effects in place, and fill in their evidence."""
    size, rank, count = effects.shape
    # One tail holds half of the noise.
    side, share = np.float32(tail), np.float32(0.5 if tail else 1)
    for b in range(size):
        total, expected = evidence[b], noise[b % len(noise)]
        for e in range(count):
            total[e] = -share * expected[e] * scales[e] * scales[e]
        for k in range(rank):
            row = effects[b, k]
            for e in range(count):
                row[e] = value = row[e] * scales[e]
                total[e] += value * value if value * side >= 0 else np.float32(0)
