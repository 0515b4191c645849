"""t and F of many columns under many rearrangements, for edges and for scores alike."""

import numpy as np

from glen_bids.arrays import Array, column_chunks
from glen_bids.inference.compiled import kernel
from glen_bids.inference.design.bases import span
from glen_bids.inference.design.model import Design
from glen_bids.inference.edges.distribution import Distribution


def moved_basis(design: Design) -> Array:
    """Return the tested columns, then the covariate columns that a rearrangement can change."""
    nuisance = design.nuisance
    if design.scheme == "permute":
        nuisance = nuisance.copy()
        for block in np.unique(design.block):
            nuisance[design.block == block] -= nuisance[design.block == block].mean(axis=0)
        nuisance = span(nuisance)
    return np.column_stack([design.tested, nuisance])


def statistics(bases: Array, residuals: Array, law: Distribution) -> Array:
    """Return (batch, k) statistics of (observations, k) float32 residuals of length 1.

    ``bases`` is (batch, columns, observations) and orthonormal, with the tested columns first.
    With a and c the squared projections on those and on the others, F = df a / rank (1 - a - c).
    """
    size, width, count = bases.shape
    rows = np.ascontiguousarray(bases).reshape(-1, count)
    out = np.empty((size, residuals.shape[1]), np.float32)
    for chunk in column_chunks((len(rows), out.shape[1]), 2**18):
        products = (rows @ residuals[:, chunk]).reshape(size, width, -1)
        to_statistics(products, law.rank, law.df, law.score, out, chunk.start)
    return out


@kernel
def to_statistics(products: Array, rank: int, df: int, score: bool, out: Array, start: int) -> None:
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
