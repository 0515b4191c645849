"""Matrices that were flattened to vectors, in any of the usual orders."""

import numpy as np

from glen_bids.arrays import Array, count_nodes, pairs, positions, to_matrix
from glen_bids.errors import InputError
from glen_bids.matrices import empty_edges

_SAMPLED_SCANS = 50
_COMPARED_REGIONS = 200


def from_vectors(
    vectors: Array, order: str | None, source: object, n_regions: int | None, usual: bool = False
) -> tuple[Array, str]:
    """Return (scans, edges) values for flattened matrices, and the order that was read.

    A triangle of n regions with its diagonal is as long as one of n + 1 without. A diagonal shows
    by being the same throughout, or by the size of the atlas, ``n_regions``. With ``usual``,
    nilearn's order is taken where none is given, if the values bear it out.
    """
    n_nodes = count_nodes(vectors.shape[1])
    if n_nodes * (n_nodes - 1) // 2 != vectors.shape[1] or n_nodes < 3 or not len(vectors):
        raise InputError(
            f"{source} holds an array of shape {vectors.shape}. It must have the shape "
            "(subjects, n, n), (n, n, subjects) or (subjects, n(n - 1) / 2), or hold a time "
            "series for each subject."
        )
    sample = np.array(vectors[:: max(1, len(vectors) // _SAMPLED_SCANS)], float)
    sides = [order.partition("-")[0]] if order else ["lower", "upper"]
    diagonals = [side for side in sides if _has_diagonal(sample, side, n_nodes - 1)]
    if len(diagonals) == 1:
        order = f"{diagonals[0]}-with-diagonal"
    elif not order and usual:
        order = _usual_order(sample, n_nodes, n_regions)
    if not order:
        raise InputError(
            f"{source} holds flattened matrices, whose order cannot be told from the numbers. Give "
            "--edge-order upper (NumPy's triu_indices, squareform), lower (nilearn's vectorize "
            "with discard_diagonal) or lower-with-diagonal (nilearn's vectorize)."
        )
    side, _, diagonal = order.partition("-")
    if n_regions == n_nodes - 1:
        order, diagonal = f"{side}-with-diagonal", "yes"
    size = n_nodes - 1 if diagonal else n_nodes
    places = _places(pairs(size), side, size, bool(diagonal))
    edges = empty_edges(len(vectors), size, vectors.dtype)
    for row, vector in enumerate(vectors):
        edges[row] = vector[places]
    return edges, order


def _places(cells: Array, side: str, n_nodes: int, diagonal: bool) -> Array:
    """Return where in a vector each cell (i, j), i <= j, of an (n, n) matrix stands."""
    if diagonal:  # This is the triangle without a diagonal of a matrix that is one larger.
        cells, n_nodes = cells + np.array([0, 1]), n_nodes + 1
    first, second = cells.T
    return positions(cells, n_nodes) if side == "upper" else second * (second - 1) // 2 + first


def _has_diagonal(sample: Array, side: str, n_nodes: int) -> bool:
    """Whether the places of a diagonal hold one value, or variances that bound their edges.

    nilearn divides the diagonal by the square root of 2, and leaves the edges as they are.
    """
    own = sample[:, _places(np.arange(n_nodes).repeat(2).reshape(-1, 2), side, n_nodes, True)]
    finite = np.isfinite(own)
    if not finite.any():
        return bool(np.isfinite(sample).any())
    if np.allclose(own[finite], own[finite][0], rtol=1e-4):
        return True
    cells = pairs(n_nodes)
    edges = sample[:, _places(cells, side, n_nodes, True)]
    with np.errstate(invalid="ignore"):
        bounds = 2 * own[:, cells[:, 0]] * own[:, cells[:, 1]]
        larger = own[finite].mean() > 1.5 * np.abs(edges[np.isfinite(edges)]).mean()
        return bool(larger and (own[finite] > 0).all() and not (edges**2 > bounds).any())


def _usual_order(sample: Array, n_nodes: int, n_regions: int | None) -> str | None:
    """Return nilearn's order if the values bear it out, and otherwise None.

    Edges that share a region vary together, so in the right order a scan's departure from the mean
    has a few large eigenvalues. The wrong order scatters them.
    """
    known = np.nan_to_num(sample, posinf=0, neginf=0)
    mean = known.mean(axis=0)
    # Tangent vectors have a diagonal that looks like any edge; they show by averaging zero.
    centred = np.mean(mean**2) < 0.1 * known.var(axis=0).mean() / len(known)
    if centred:
        return "lower" if n_regions in (n_nodes, n_nodes - 1) else None
    cells = pairs(min(n_nodes, _COMPARED_REGIONS))

    def concentration(vector: Array, side: str) -> float:
        """Return the log of sum(eigenvalues ** 4) / sum(eigenvalues ** 2) ** 2."""
        edges = vector[_places(cells, side, n_nodes, False)]
        matrix = to_matrix(edges - edges.mean())
        squared = matrix @ matrix
        return float(np.log((np.sum(squared**2) + 1e-300) / (np.trace(squared) ** 2 + 1e-300)))

    overall, *gains = (
        concentration(each, "lower") - concentration(each, "upper")
        for each in (mean, *(known - mean))
    )
    clear = np.mean(gains) > 3 * np.std(gains) / np.sqrt(len(gains))
    return "lower" if clear or (overall > np.log(1.5) and np.mean(gains) >= 0) else None
