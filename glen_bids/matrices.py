"""Check connectivity matrices, and flatten them to edges."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import ArrayLike

from glen_bids.arrays import Array, pairs, to_edges
from glen_bids.errors import InputError
from glen_bids.storage import goes_to_disk, new_table

MAX_NODES = 5_000
MAX_ROWS = 500_000

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """Return the bytes that this process may still take, minding ulimit and a container's cap."""
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    with suppress(AttributeError):  # Not every system has these limits.
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    with suppress(OSError, ValueError):
        free.append(int(_CONTAINER_LIMIT.read_bytes()) - used.rss)
    return max(int(min(free)), 0)


def check_memory(needed: float, what: str) -> None:
    """Refuse work that needs more bytes than are free. Small work is not worth the look."""
    if needed > 2**24 and needed > (free := free_memory()):
        raise InputError(
            f"{what} would need about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            "free. Use a larger machine or a coarser atlas."
        )


def check_limits(n_rows: int, n_nodes: int, source: object = "The input") -> None:
    """Refuse matrices that are past the stated limits."""
    if n_nodes > MAX_NODES or n_rows > MAX_ROWS:
        raise InputError(
            f"{source} is past the limit of {MAX_ROWS} matrices and {MAX_NODES} regions, with "
            f"{n_rows} of at least {n_nodes} regions. Use a coarser atlas or fewer scans."
        )


def check_size(n_rows: int, n_nodes: int, itemsize: int = 4) -> None:
    """Refuse an analysis that is past the stated limits or the memory at hand."""
    check_limits(n_rows, n_nodes)
    n_edges = n_nodes * (n_nodes - 1) // 2
    # The edges and the residuals of both their models, or one of the three, and a batch of maps.
    in_memory = itemsize + (0 if goes_to_disk(n_rows * n_edges * itemsize, 3) else 8)
    needed = (n_rows * in_memory + 1024) * n_edges
    check_memory(needed, f"{n_rows} matrices of {n_nodes} regions")


def is_undirected(matrix: Array) -> bool:
    """Whether an array is a square matrix that is symmetric, or has only one triangle filled."""
    try:
        flatten(matrix, "")
    except InputError:
        return False
    return True


def flatten(matrix: Array, name: str, symmetrise: bool = False) -> Array:
    """Return the edges of an (n, n) matrix that is symmetric, or has only one triangle filled.

    With ``symmetrise``, any matrix gives the mean of its two directions.
    """
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 2:
        raise InputError(f"{name} must be a square matrix; its shape is {matrix.shape}.")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers; it holds {matrix.dtype}.")
    upper, lower = to_edges(matrix), to_edges(matrix.T)
    if np.array_equal(upper, lower):
        return np.asarray(upper)
    for filled, empty in ((upper, lower), (lower, upper)):
        if not np.nan_to_num(empty).any() and np.nan_to_num(filled).any():
            return np.asarray(filled)
    if not symmetrise and not (same := _same_up_to_rounding(upper, lower)).all():
        i, j = pairs(len(matrix))[same.argmin()]
        raise InputError(
            f"{name} is not symmetric: row {i + 1}, column {j + 1} holds {matrix[i, j]:g} and its "
            f"mirror {matrix[j, i]:g}. Only undirected connectivity can be analysed. To average "
            "the two directions, give --symmetrise."
        )
    with np.errstate(invalid="ignore"):
        return np.asarray(upper / 2 + lower / 2)


def _same_up_to_rounding(upper: Array, lower: Array) -> Array:
    """Mark the pairs that differ by rounding error, or by one in the last decimal printed."""
    scale = np.abs(upper[np.isfinite(upper)], dtype=float).max(initial=0)
    same = np.isclose(upper, lower, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)
    if same.all():
        return np.asarray(same)
    odd = np.flatnonzero(~same & np.isfinite(upper) & np.isfinite(lower))
    for decimals in range(2, 7):
        steps = np.array([upper[odd], lower[odd]], float) * 10**decimals
        printed = np.isclose(steps, steps.round(), rtol=1e-6, atol=1e-6).all(axis=0)
        same[odd] |= printed & (np.abs(steps[0] - steps[1]) < 1.5)
    return np.asarray(same)


def flatten_stack(
    matrices: ArrayLike, one_by_one: Iterable[Array] | None = None, symmetrise: bool = False
) -> Array:
    """Return (subjects, edges) values for (subjects, n, n) matrices.

    ``one_by_one`` may yield the same matrices in a way that needs less memory.
    """
    try:
        stack = np.asarray(matrices)
    except ValueError:
        raise InputError("The matrices differ in size. All must have the same regions.") from None
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or not len(stack):
        raise InputError(f"matrices must have the shape (subjects, n, n); got {stack.shape}.")
    edges = empty_edges(len(stack), stack.shape[1], stack.dtype)
    for row, matrix in enumerate(one_by_one or stack):
        edges[row] = flatten(matrix, f"Matrix {row} (from 0)", symmetrise)
    return edges


def empty_edges(count: int, n_nodes: int, given: np.dtype[np.generic]) -> Array:
    """Make room for (count, edges) values: in double precision only if given so, and small."""
    kind = np.dtype(float if given == np.float64 and count * n_nodes**2 < 2**26 else np.float32)
    check_size(count, n_nodes, kind.itemsize)
    return new_table((count, n_nodes * (n_nodes - 1) // 2), kind)
