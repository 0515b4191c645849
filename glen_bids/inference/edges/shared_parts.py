"""The parts of a person's edges that many edges share, and that make edges dependent.

By least squares y_ij = mu + a_i + a_j + e_ij: a mean, a part for each region, and the rest.
"""

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.compiled import kernel


@kernel
def _decompose(row: Array, centre: Array, regional: Array) -> tuple[float, float, int]:
    """Return mu, the summed squares and the count of row - centre, and put a in ``regional``."""
    n_nodes, edge, squares, count = len(regional), 0, 0.0, 0
    regional[:] = 0
    for i in range(n_nodes):
        own, usual, later, total = row[edge:], centre[edge:], regional[i + 1 :], 0.0
        for k in range(len(later)):
            known = own[k] == own[k]
            departure = np.float64(own[k] - usual[k]) if known else 0.0
            later[k] += departure
            total += departure
            squares += departure * departure
            count += known
        regional[i] += total
        edge += len(later)
    average = regional.sum() / n_nodes
    for i in range(n_nodes):
        regional[i] = (regional[i] - average) / max(n_nodes - 2, 1)
    return average / (n_nodes - 1), squares, count


@kernel
def variances(values: Array, centre: Array, n_nodes: int) -> Array:
    """Return (rows, 3) mean squares of mu, a and e in (rows, edges) values less ``centre``.

    For independent edges of one variance, all three are that variance. NaN counts as the centre.
    """
    n_edges, regional, found = len(centre), np.empty(n_nodes), np.zeros((len(values), 3))
    for r in range(len(values)):
        mean, squares, count = _decompose(values[r], centre, regional)
        of_mean, of_regions = n_edges * mean**2, 0.0
        for part in regional:
            of_regions += (n_nodes - 2) * part**2
        found[r, 0], found[r, 1] = of_mean, of_regions / (n_nodes - 1)
        rest = max(squares - of_mean - of_regions, 0) / max(n_edges - n_nodes, 1)
        found[r, 2] = rest * n_edges / max(count, 1)
    return found


@kernel
def scale_parts(values: Array, centre: Array, n_nodes: int, mean: float, regions: float) -> None:
    """Multiply mu by ``mean`` and a by ``regions``, in place, in each row less ``centre``."""
    removed = np.empty(n_nodes)
    for r in range(len(values)):
        half, edge = (1 - mean) * _decompose(values[r], centre, removed)[0] / 2, 0
        for i in range(n_nodes):
            removed[i] = half + (1 - regions) * removed[i]
        for i in range(n_nodes):
            own, later = values[r, edge:], removed[i + 1 :]
            for k in range(len(later)):
                own[k] -= removed[i] + later[k]
            edge += len(later)
