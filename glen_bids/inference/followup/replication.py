"""Compare the subnetworks of two studies, and test the first study's in the second's people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from glen_bids.arrays import Array, positions
from glen_bids.errors import InputError
from glen_bids.inference.analysis import design_for
from glen_bids.inference.design.permutation import Permuter, p_values
from glen_bids.inference.edges.model import fit_edges
from glen_bids.inference.results import Subnetwork
from glen_bids.inference.scores import effect_size, mean_residual, permute_scores
from glen_bids.matrices import flatten_stack
from glen_bids.options.inference import Settings
from glen_bids.workers import Workers

_OVERLAP_COLUMNS = [
    "first",
    "second",
    "n_regions_first",
    "n_regions_second",
    "n_regions_shared",
    "p_overlap",
    "region_agreement",
    "n_edges_shared",
    "edge_agreement",
    "opposite",
]


def compare(
    first: Sequence[Subnetwork], second: Sequence[Subnetwork], n_nodes: int
) -> pd.DataFrame:
    """Tabulate the overlap of each pair of subnetworks from two studies, numbered from 1.

    ``p_overlap`` is the hypergeometric chance of sharing so many regions, were they drawn at
    random. Agreement is positive agreement: twice the shared count over the two counts' sum.
    """
    rows = []
    for i, one in enumerate(first, 1):
        for j, other in enumerate(second, 1):
            sizes = len(one.nodes), len(other.nodes)
            nodes = len(np.intersect1d(one.nodes, other.nodes))
            edges = np.isin(positions(one.edges, n_nodes), positions(other.edges, n_nodes)).sum()
            chance = stats.hypergeom.sf(nodes - 1, n_nodes, *sizes)
            agreement = 2 * edges / (len(one.edges) + len(other.edges))
            opposite = one.direction * other.direction < 0
            rows.append(
                [i, j, *sizes, nodes, chance, 2 * nodes / sum(sizes), edges, agreement, opposite]
            )
    return pd.DataFrame(rows, columns=_OVERLAP_COLUMNS)


def confirm(
    subnetworks: Sequence[Subnetwork],
    matrices: ArrayLike,
    participants: pd.DataFrame,
    model: str,
    test: str | None = None,
    *,
    n_jobs: int = -1,
    **options: Any,
) -> pd.DataFrame:
    """Test subnetworks that were found elsewhere, each in its own direction, in new people.

    The other arguments are those of `glen_bids.glen`. ``p_value`` is corrected for the number of
    subnetworks. The effect size needs no correction, as these people did not choose the edges.
    """
    settings = Settings.from_keywords(model=model, test=test, **options)
    return confirm_in(subnetworks, flatten_stack(matrices), participants, settings, Workers(n_jobs))


def confirm_in(
    subnetworks: Sequence[Subnetwork],
    edges: Array,
    participants: pd.DataFrame,
    settings: Settings,
    workers: Workers,
) -> pd.DataFrame:
    """Do the work of `confirm` on (rows, edges) values."""
    if not subnetworks:
        raise InputError("There is no subnetwork to test.")
    design = design_for(edges, participants, settings)
    model = fit_edges(edges, design, settings.edge_test, workers)
    if max(each.edges.max() for each in subnetworks) >= model.n_nodes:
        raise InputError(f"The subnetworks have more regions than the matrices' {model.n_nodes}.")
    scores = [mean_residual(model, positions(each.edges, model.n_nodes)) for each in subnetworks]
    permute = Permuter(design, settings.n_permutations, settings.seed, workers)
    observed, null = permute_scores(design, np.column_stack(scores), permute, "Permutations")
    signs = np.array([each.direction for each in subnetworks]) * (design.rank == 1)

    def directed(values: Array) -> Array:
        return np.where(signs, values * signs, np.abs(values))

    p = p_values(directed(observed), directed(null).max(axis=1))
    effects = [effect_size(design, each) for each in scores]
    columns = {
        "subnetwork": range(1, len(scores) + 1),
        "direction": signs,
        "statistic": observed if design.rank == 1 else observed**2,
        "p_value": p,
        "significant": p <= settings.alpha,
        "effect_size": [each.estimate for each in effects],
        "effect_low": [each.low for each in effects],
        "effect_high": [each.high for each in effects],
        "effect_measure": [each.measure for each in effects],
    }
    return pd.DataFrame(columns)
