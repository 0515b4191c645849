"""The array type, and the one order in which a symmetric matrix is flattened."""

from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def count_nodes(n_edges: int) -> int:
    """Return the number of nodes that have this many pairs, rounding down."""
    return (1 + isqrt(1 + 8 * n_edges)) // 2


def pairs(n_nodes: int) -> Array:
    """List the node pairs (i, j), i < j, in edge order: the upper triangle, row by row."""
    return np.column_stack(np.triu_indices(n_nodes, 1))


def positions(edges: Array, n_nodes: int) -> Array:
    """Return where in the edge order each pair (i, j), i < j, stands."""
    first, second = edges.T
    return np.asarray(first * (2 * n_nodes - first - 3) // 2 + second - 1)


def to_edges(matrix: Array) -> Array:
    """Flatten a square matrix to its upper triangle."""
    return matrix.take(_places(len(matrix))[0])


def to_matrix(edges: Array, diagonal: float = 0) -> Array:
    """Unfold an edge vector into a symmetric matrix."""
    n_nodes = count_nodes(len(edges))
    matrix = edges.take(_places(n_nodes)[1]) if len(edges) else np.empty((1, 1), edges.dtype)
    np.fill_diagonal(matrix, diagonal)
    return matrix


@lru_cache(maxsize=2)
def _places(n_nodes: int) -> tuple[Array, Array]:
    """Return where each edge stands in a flattened matrix, and (n, n) each cell's edge."""
    upper, cells = ~np.tri(n_nodes, dtype=bool), np.zeros((n_nodes, n_nodes), np.intp)
    cells[upper] = cells.T[upper] = np.arange(upper.sum())
    return np.flatnonzero(upper), cells


def column_chunks(shape: tuple[int, ...], cells: int = 2**21) -> list[slice]:
    """Split the columns of a table so that temporaries stay small."""
    width = max(16, cells // shape[0])
    return [slice(start, start + width) for start in range(0, shape[1], width)]


def row_chunks(shape: tuple[int, ...], cells: int = 2**18) -> list[slice]:
    """Split the rows of a table so that temporaries stay in the cache."""
    height = 1 + cells // shape[1]
    return [slice(start, start + height) for start in range(0, shape[0], height)]
