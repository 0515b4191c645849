"""The parts of a person's edges that many edges share, and that make edges dependent.

By least squares y_ij = mu + a_i + a_j + e_ij: a mean, a part for each region, and the rest.
"""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel


def _decompose(values: Array, centre: Array, n_nodes: int) -> tuple[Array, Array]:
    """Return (rows,) mu and (rows, n) a, for (rows, edges) values less ``centre``."""
    sums = regional_sums(values, centre, np.ones_like(centre), n_nodes)
    average = sums.mean(axis=1)
    return average / (n_nodes - 1), (sums - average[:, None]) / max(n_nodes - 2, 1)


def variances(values: Array, centre: Array, n_nodes: int) -> Array:
    """Return (rows, 3) mean squares of mu, a and e in (rows, edges) values less ``centre``.

    For independent edges of one variance, all three are that variance. NaN counts as the centre.
    """
    n_edges, (mean, regional) = len(centre), _decompose(values, centre, n_nodes)
    squares, count = np.zeros((2, len(values)))
    _add_squares(values, centre, squares, count)
    of_mean, of_regions = n_edges * mean**2, (n_nodes - 2) * np.vecdot(regional, regional)
    rest = (squares - of_mean - of_regions).clip(0)
    rest *= n_edges / count.clip(1) / max(n_edges - n_nodes, 1)
    return np.column_stack([of_mean, of_regions / (n_nodes - 1), rest])


def scale_parts(values: Array, centre: Array, n_nodes: int, mean: float, regions: float) -> None:
    """Multiply mu by ``mean`` and a by ``regions``, in place, in each row less ``centre``."""
    mu, regional = _decompose(values, centre, n_nodes)
    _subtract(values, (1 - mean) * mu[:, None] / 2 + (1 - regions) * regional)


def regional_sums(values: Array, centre: Array, weights: Array, n_nodes: int) -> Array:
    """Sum (values - centre) * weights over each region's edges, but for NaN: (rows, n)."""
    sums = np.zeros((len(values), n_nodes))
    _add_by_region(values, centre, weights, sums)
    return sums


@kernel
def _add_by_region(values: Array, centre: Array, weights: Array, sums: Array) -> None:
    for r in range(len(values)):
        edge = 0
        for i in range(sums.shape[1]):
            own, usual, weight = values[r, edge:], centre[edge:], weights[edge:]
            later, total = sums[r, i + 1 :], 0.0
            for k in range(len(later)):
                product = (own[k] - usual[k]) * weight[k] if own[k] == own[k] else 0.0
                later[k] += product
                total += product
            sums[r, i] += total
            edge += len(later)


@kernel
def _add_squares(values: Array, centre: Array, squares: Array, count: Array) -> None:
    """Sum the squares of each row less ``centre``, and count them, but for NaN."""
    for r in range(len(values)):
        own, total, known = values[r], 0.0, 0
        for e in range(len(own)):
            departure = np.float64(own[e] - centre[e])
            total += departure * departure if departure == departure else 0.0
            known += departure == departure
        squares[r], count[r] = total, known


@kernel
def _subtract(values: Array, parts: Array) -> None:
    """Take from each of (rows, edges) values the (rows, n) parts of its two regions."""
    for r in range(len(values)):
        edge = 0
        for i in range(parts.shape[1]):
            own, later = values[r, edge:], parts[r, i + 1 :]
            for k in range(len(later)):
                own[k] -= parts[r, i] + later[k]
            edge += len(later)
