"""Put every family of sets on one scale, and test the largest against one null."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glen_bids.arrays import Array
from glen_bids.inference.design.permutation import BATCH, Permuter, Shuffles, Summary, p_values

FAMILIES = ("edges", "mean", "subnetwork", "signed", "region")
BROAD, LOCAL = slice(0, 2), slice(2, 5)
"""The families that notice an effect anywhere, and those that say where."""
_POOL = 16 * BATCH
"""Each set's null mean and spread come from this many rearrangements, to bound the memory."""


@dataclass(frozen=True)
class SetTests:
    """Observed scores and their null, all in standard deviations of each set's own null.

    Attributes
    ----------
    families
        (5,) the score of each of `FAMILIES`, less its handicap.
    null
        (permutations, 5) the same under each rearrangement.
    regions, systems
        The score of each region's edges and of each pair of networks', NaN if there are none.
    region_p, system_p
        Their p-values, each corrected over its own family.
    clarity
        (5,) each family's score against the null rows alone, with no handicap. Unlike
        ``families`` it has no ceiling, so it can rank families that are all far from the null.
    """

    families: Array
    null: Array
    regions: Array
    region_p: Array
    systems: Array
    system_p: Array
    clarity: Array

    @property
    def p(self) -> Array:
        """Each family's p-value against the largest score of all."""
        return p_values(self.families, self.null.max(axis=1))

    @property
    def local_null(self) -> Array:
        """(permutations,) the score of each rearrangement's best region or subnetwork."""
        return np.asarray(self.null[:, LOCAL].max(axis=1))

    @property
    def local_p(self) -> float:
        """The p-value of the best region or subnetwork, against the largest of those alone."""
        return float(p_values(self.families[LOCAL].max(), self.local_null))

    @property
    def is_local(self) -> bool:
        """Whether some place shows the effect more clearly than the connectome as a whole does."""
        return bool(self.clarity[LOCAL].max() > self.clarity[BROAD].max())


def calibrate(statistics: Summary, permute: Permuter, n_nodes: int, handicaps: Array) -> SetTests:
    """Standardise every set over the rearrangements, and keep the largest of each family.

    ``statistics`` gives (batch, sets) sums: four families, ``n_nodes`` regions, and the systems.
    A family whose handicap is infinite takes no part.
    """
    observed = statistics(Shuffles.none(permute.design))
    # The observed row is standardised like any other, which keeps a permutation test exact.
    pool = np.vstack([observed, permute(statistics, "Permutations", stop=_POOL)])
    centre, spread = pool.mean(axis=0), pool.std(axis=0)
    spread = np.where(spread > 1e-9, spread, np.nan)
    scores = (pool - centre) / spread
    largest = _largest(scores, n_nodes)
    if permute.n_permutations > _POOL:
        summary = partial(_standardised, statistics, n_nodes, centre, spread)
        largest = np.vstack([largest, permute(summary, "Permutations", first=_POOL)])
    region = largest[:, 4]
    families = largest[:, :5].copy()
    if np.isfinite(region).all():
        families[:, 4] = (region - region.mean()) / max(region.std(), 1e-9)
    families -= handicaps
    regions, systems = np.split(scores[0, 4:], [n_nodes])
    return SetTests(
        families[0],
        families[1:],
        regions,
        np.where(np.isnan(regions), np.nan, p_values(regions, region[1:])),
        systems,
        np.where(np.isnan(systems), np.nan, p_values(systems, largest[1:, 5])),
        _clarity(pool, n_nodes) + np.where(np.isfinite(families[0]), 0, -np.inf),
    )


def _clarity(pool: Array, n_nodes: int) -> Array:
    scores = pool
    for _ in range(2):  # Once for each set, and once more for the largest of the regions.
        spread = scores[1:].std(axis=0)
        scores = (scores - scores[1:].mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
        if scores.shape[1] > len(FAMILIES):
            scores = _largest(scores, n_nodes)[:, : len(FAMILIES)]
    return np.asarray(scores[0])


def _standardised(
    statistics: Summary, n_nodes: int, centre: Array, spread: Array, shuffles: Shuffles
) -> Array:
    return _largest((statistics(shuffles) - centre) / spread, n_nodes)


def _largest(scores: Array, n_nodes: int) -> Array:
    """Reduce (batch, sets) scores to four families, the best region and the best system."""
    known = np.where(np.isnan(scores), -np.inf, scores)
    first, regions, systems = np.hsplit(known, [4, 4 + n_nodes])
    return np.column_stack([first, regions.max(axis=1), systems.max(axis=1)])
