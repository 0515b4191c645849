"""What kind of values some matrices hold, and which of the matrices are broken."""

from dataclasses import dataclass

import numpy as np

from glen_bids.arrays import Array, count_nodes, pairs, to_matrix
from glen_bids.errors import InputError, listing
from glen_bids.passes import by_rows, copy_rows
from glen_bids.storage import hold
from glen_bids.workers import Workers

MAX_SCALE = 5
"""A matrix whose typical value is this many times the others', or as many times less, is broken."""
_ROUNDING = 1.0001
_MAX_NEGATIVE = 0.05
"""Rounding, clipping and averaging leave a correlation matrix this share of negative variance."""
_MAX_CORRELATION = 0.999999
_ORDINARY_ZEROS = 0.05
_EXAMPLES = 7
_EDGES_LOOKED_AT = 20_000


@dataclass(frozen=True)
class Screened:
    """(rows, edges) values that are fit to analyse, their kind, and the rows to leave out."""

    edges: Array
    kind: str
    unusable: dict[int, str]


def screen_matrices(edges: Array, kind: str | None, workers: Workers) -> Screened:
    """Mark lost regions as missing, find broken matrices, and work out the kind unless told."""
    edges = _with_lost_regions(edges, workers)
    scales, peaks, finite, present = np.hstack(by_rows(_sizes, workers, edges))
    unusable = _mostly_missing(finite, present)
    usable = np.setdiff1d(np.flatnonzero(scales > 0), list(unusable))
    if len(usable):
        unusable |= _out_of_scale(scales, usable)
        usable = np.setdiff1d(usable, list(unusable))
    largest = peaks[usable].max(initial=0)
    if kind == "correlation" and largest > _ROUNDING:
        raise InputError(
            f"The values reach {largest:.3g}, so they are not correlations. "
            "Give matrix_kind fisher-z or other."
        )
    # Chosen by size and not by position, so that the order of people makes no difference.
    ranked = usable[np.argsort(scales[usable], kind="stable")]
    examples = edges[[part[len(part) // 2] for part in _parts(ranked)]]
    return Screened(edges, kind or _kind_of(examples, largest <= _ROUNDING), unusable)


def in_unit(values: Array, kind: str, unit: str) -> Array:
    """Return correlations of either kind as Pearson's "r" or Fisher's "z", and others as given."""
    if (kind, unit) == ("correlation", "z"):
        return np.asarray(np.arctanh(values.clip(-_MAX_CORRELATION, _MAX_CORRELATION)))
    return np.asarray(np.tanh(values)) if (kind, unit) == ("fisher-z", "r") else values


def are_counts(edges: Array) -> bool:
    """Whether (rows, edges) values are like streamline counts: none negative, whole or often 0."""
    sample = hold(edges)[:, :: 1 + edges.size // 10**6]
    sample = sample[np.isfinite(sample)]
    if np.isin(sample, (0, 1)).all() or any(np.fmin.reduce(row) < 0 for row in edges):
        return False
    return bool((sample % 1 == 0).all() or np.mean(sample == 0) > _ORDINARY_ZEROS)


def _parts(rows: Array) -> list[Array]:
    return np.array_split(rows, min(_EXAMPLES, len(rows))) if len(rows) else []


def _kind_of(examples: Array, within_one: bool) -> str:
    """Correlations of real signals have no negative eigenvalue; other values seldom manage that."""
    known = examples[np.isfinite(examples)]
    if (known % 1 == 0).all() or np.mean(examples == 0) > 0.5:
        return "other"
    as_z = _negative_variance(np.tanh(examples))
    as_r = _negative_variance(examples) if within_one else np.inf
    least, values = (as_r, examples) if as_r <= as_z + 1e-3 else (as_z, np.tanh(examples))
    # It is the negatives of partial correlations that have no negative eigenvalue.
    if least > min(_MAX_NEGATIVE, _negative_variance(-values) + 1e-6):
        return "other"
    return "correlation" if values is examples else "fisher-z"


def _negative_variance(examples: Array) -> float:
    shares = []
    for row in examples:
        matrix = to_matrix(row.astype(float), np.nan)
        present = np.isfinite(matrix).any(axis=0)
        np.fill_diagonal(matrix, 1)
        known = np.nan_to_num(matrix[np.ix_(present, present)], posinf=0, neginf=0)
        shares.append(-np.linalg.eigvalsh(known).clip(max=0).mean())
    return float(np.median(shares))


def _with_lost_regions(edges: Array, workers: Workers) -> Array:
    """Read a row of zeros as missing, unless zeros are ordinary values, as they are in counts."""
    n_nodes, lost, other_zeros = count_nodes(edges.shape[1]), {}, 0
    ends = pairs(n_nodes)
    for number, row in enumerate(edges):
        if not (zero := row == 0).any():
            continue
        known = ends[np.isfinite(row) & ~zero]
        absent = np.bincount(known.ravel(), minlength=n_nodes) == 0
        other_zeros += int(np.count_nonzero(zero & ~absent[ends].any(axis=1)))
        if other_zeros > _ORDINARY_ZEROS * edges.size:
            return edges
        if absent.any():
            lost[number] = absent
    if not lost or all((np.nan_to_num(row) % 1 == 0).all() for row in edges):
        return edges
    edges = copy_rows(edges, workers)
    for number, absent in lost.items():
        edges[number, absent[ends].any(axis=1)] = np.nan
    return edges


def _sizes(rows: Array) -> Array:
    """Return each row's median size, its largest, and how many values are finite and are not 0.

    The median is over the values that are neither zero nor missing.
    """
    sizes = np.abs(rows)
    looked_at = sizes[:, :: 1 + rows.shape[1] // _EDGES_LOOKED_AT]
    counted = np.isfinite(looked_at) & (looked_at > 0)
    ranked, count = np.sort(np.where(counted, looked_at, np.inf)), _count(counted)
    scales = np.where(count, ranked[np.arange(len(rows)), count // 2], 0)
    peaks = np.fmax.reduce(sizes, axis=1)
    return np.array([scales, peaks, _count(np.isfinite(sizes)), _count(sizes > 0)], float)


def _count(marks: Array) -> Array:
    """Count each row's marks. With an axis, NumPy takes ten times as long."""
    return np.array([np.count_nonzero(row) for row in marks])


def _mostly_missing(finite: Array, present: Array) -> dict[int, str]:
    rows = np.flatnonzero(finite < np.median(finite) / 2).tolist()
    unusable = dict.fromkeys(rows, "most edges are missing")
    # Where others have hundreds of edges, having none at all is no chance.
    if np.median(present) > min(0.99 * np.median(finite), 100):
        unusable |= dict.fromkeys(np.flatnonzero(present == 0).tolist(), "the matrix is empty")
    return unusable


def _out_of_scale(scales: Array, usable: Array) -> dict[int, str]:
    ratios = scales / np.quantile(scales[usable], 0.5, method="lower")
    odd = usable[np.abs(np.log(ratios[usable])) > np.log(MAX_SCALE)]
    if len(odd) > len(usable) / 4:
        raise InputError(
            f"Matrices {listing(odd + 1, 6)} (from 1) hold values about "
            f"{np.median(ratios[odd]):.3g} times the others', so they are in another unit. "
            "Bring all matrices to one scale."
        )
    return {int(row): f"its values are {ratios[row]:.3g} times the others'" for row in odd}
