"""Go through a (rows, edges) table on all cores, in pieces that stay in the cache."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from glen_bids.arrays import Array, column_chunks, row_chunks
from glen_bids.storage import hold, new_table
from glen_bids.workers import Workers

_CELLS_A_JOB = 2**18
_ROWS_A_TILE = 64


def by_rows(step: Callable[..., Any], workers: Workers, *tables: Array) -> list[Any]:
    """Call a step on the same few rows of each table at a time. The last one stays in memory."""

    def job(_: None, rows: slice) -> Any:
        hold(tables[-1])
        return step(*(table[rows] for table in tables))

    cells = max(table[:1].size for table in tables)
    return workers.local.map(job, None, row_chunks((len(tables[0]), cells), _CELLS_A_JOB), "")


def copy_rows(table: Array, workers: Workers, rows: Array | None = None) -> Array:
    """Return a new table of some rows, or of all."""
    rows = np.arange(len(table)) if rows is None else rows
    copy = new_table((len(rows), table.shape[1]), table.dtype)
    by_rows(lambda own, out: np.copyto(out, table[own]), workers, rows, copy)
    return copy


def column_means(
    table: Array, weights: Array, workers: Workers, convert: Callable[[Array], Array] = np.asarray
) -> Array:
    """Return (..., edges) means for (..., rows) weights, after converting the values.

    Each is over the rows in which the value is finite, and is NaN if they have no weight.
    """
    weights = weights.astype(np.result_type(table, np.float32))

    def step(tile: Array, rows: slice) -> Array:
        return _known_sums(weights[..., rows], convert(tile), np.isfinite(tile))

    sums, totals = _summed(step, table, workers)
    return np.asarray(sums / np.where(totals, totals, np.nan))


def column_correlations(table: Array, values: Array, workers: Workers) -> Array:
    """Return each column's correlation with (rows,) values, where it is finite; NaN if none."""
    centred = values - values.mean()
    weights = np.array([np.ones(len(values)), centred, centred**2])

    def step(tile: Array, rows: slice) -> Array:
        tile, known = tile.astype(float), np.isfinite(tile)
        sums, totals = _known_sums(weights[:, rows], tile, known)
        return np.vstack([sums[:2], _known_sums(weights[0, rows], tile**2, known)[0], totals])

    total, cross, squares, count, shift, spread = _summed(step, table, workers)
    mean, spread = total / count.clip(1), (spread - shift**2 / count.clip(1)).clip(0)
    scale = np.sqrt((variation := (squares - mean * total).clip(0)) * spread)
    varies = (variation > 1e-12 * squares) & (spread > 1e-12 * weights[2].sum()) & (scale > 1e-12)
    return np.asarray((cross - mean * shift) / np.where(varies, scale, np.nan))


def _known_sums(weights: Array, values: Array, known: Array) -> Array:
    """Return the weighted sums of each column's known values, and beside them of their weights."""
    if known.all():
        return np.stack(np.broadcast_arrays(weights @ values, weights.sum(axis=-1, keepdims=True)))
    return np.stack([weights @ np.where(known, values, 0), weights @ known.astype(weights.dtype)])


def _summed(step: Callable[[Array, slice], Array], table: Array, workers: Workers) -> Array:
    """Add up, down each column, the (..., columns) that a step makes of a tile and its rows."""
    bands = [slice(start, start + _ROWS_A_TILE) for start in range(0, len(table), _ROWS_A_TILE)]
    tiles = list(product(bands, column_chunks((_ROWS_A_TILE, table.shape[1]), _CELLS_A_JOB)))
    parts = workers.local.stream(lambda own, at: step(own[at], at[0]), hold(table), tiles, "")
    sums = np.zeros(0)
    for (_, columns), part in zip(tiles, parts, strict=True):
        sums = sums if sums.size else np.zeros((*part.shape[:-1], table.shape[1]))
        sums[..., columns] += part
    return sums
