"""The logarithm of correlation matrices, which is most of the work in a large cohort."""

import numpy as np

from glen_bids.arrays import Array, count_nodes
from glen_bids.inference.compiled import kernel


def log_edges(z: Array, shrinkage: float) -> Array:
    """Return the edges of log((1 - s) C + s I), for (rows, edges) Fisher's z of matrices C.

    A negative eigenvalue of C counts as 0. For two regions and s = 0, the result is Fisher's z
    again (Archakov and Hansen, 2021):

    >>> round(float(log_edges(np.array([[0.5493]]), 0)[0, 0]), 4)
    0.5493
    """
    values, n_nodes = np.tanh(z), count_nodes(z.shape[1])
    _log_each(values, shrinkage, np.eye(n_nodes, dtype=z.dtype))
    return values


@kernel
def _log_each(values: Array, shrinkage: float, matrix: Array) -> None:
    """NumPy would do float32 in double precision, at twice the cost, and SciPy holds the GIL."""
    for row in values:
        unfold(row, matrix)
        sizes, axes = np.linalg.eigh(matrix)
        # A multiple of I changes no edge. Less log s, what counts as 0 drops out of the product.
        kept = axes.T[np.searchsorted(sizes, 0) :]
        least = np.log((1 - shrinkage) * max(sizes[0], 0) + shrinkage)
        for k in range(len(kept)):
            size = np.log((1 - shrinkage) * sizes[k - len(kept)] + shrinkage)
            axis, factor = kept[k], values.dtype.type(np.sqrt(max(size - least, 0)))
            for i in range(len(axis)):
                axis[i] *= factor
        _fold(kept.T @ kept, row)


@kernel
def unfold(values: Array, matrix: Array) -> None:
    """Fill both triangles of an (n, n) matrix from an edge vector."""
    edge = 0
    for i in range(len(matrix)):
        row, right = values[edge:], matrix[i, i + 1 :]
        for k in range(len(right)):
            right[k] = row[k]
        edge += len(right)
        # Reading down a column is several times faster than writing down one.
        above, left = matrix[:i, i], matrix[i, :i]
        for k in range(i):
            left[k] = above[k]


@kernel
def _fold(matrix: Array, values: Array) -> None:
    edge = 0
    for i in range(len(matrix)):
        row, right = values[edge:], matrix[i, i + 1 :]
        for k in range(len(right)):
            row[k] = right[k]
        edge += len(right)
