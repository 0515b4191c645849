"""The records that tests return."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glen_bids.arrays import Array

MAX_SUBNETWORKS = 10
"""How many subnetworks the default method looks for, and how many of any method's are followed
up, put into words and given files and figures of their own."""


@dataclass(frozen=True)
class Effect:
    """A standardised effect with its 95% interval.

    ``measure`` is "d" (Cohen's for two groups or one sample; for pairs d_z, in standard deviations
    of the difference), "slope" (with the term and the score both adjusted and standardised, so a
    partial correlation) or "f" (Cohen's, for an F test). ``naive`` is the same figure without the
    correction for selection.
    """

    measure: str
    estimate: float
    low: float
    high: float
    naive: float


@dataclass(frozen=True, eq=False)
class Subnetwork:
    """A set of edges that was tested as a whole.

    Attributes
    ----------
    edges
        (k, 2) node positions, i < j.
    direction
        The sign of the change in the values as given: +1 or -1, or 0 where the edges go both ways
        or the test has no sign.
    p_value
        Corrected for the whole search. For the peak of a widespread effect it is that effect's.
        None where there were no subjects to permute.
    p_alone
        For such a peak, the corrected p-value that it has by itself.
    effect
        The effect on its score, measured in people who had no part in choosing the edges.
    concentration
        For such a peak, its evidence for each edge over the connectome's, in such people too.
    means
        Its mean connectivity, in Pearson's r where the values are correlations. There is a row for
        each ``group`` and each ``part``: all edges, or where they go both ways those that are
        higher and those that are lower. Columns ``n_edges`` and ``mean`` hold the numbers.
    roles
        Each node's part in the shape, where it has one.
    scores
        (analysed rows,) each one's mean over the edges.
    edge_stability, node_stability
        How often each edge and node stays in the subnetwork when people are resampled.
    doubts
        The checks in ``result.robustness`` that it fails.
    levels
        The groups that were compared, with the reference first.
    signs
        (k,) the sign of each edge's t.
    weights
        (k,) what the default method's score multiplies each transformed edge by.
    """

    edges: Array = field(repr=False)
    direction: int
    shape: str
    statistic: float
    p_value: float | None = None
    significant: bool = False
    p_alone: float | None = None
    p_organisation: float | None = None
    effect: Effect | None = None
    concentration: float | None = None
    means: pd.DataFrame | None = field(default=None, repr=False)
    roles: dict[int, str] = field(default_factory=dict, repr=False)
    scores: Array | None = field(default=None, repr=False)
    edge_stability: Array | None = field(default=None, repr=False)
    node_stability: Array | None = field(default=None, repr=False)
    doubts: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    signs: Array | None = field(default=None, repr=False)
    weights: Array | None = field(default=None, repr=False)

    @property
    def nodes(self) -> Array:
        """Node positions from 0, in order."""
        return np.unique(self.edges)

    def strengths(self, t: Array) -> Array:
        """Return the (nodes,) sums of squares of an (n, n) map over each node's edges in it."""
        squares = np.nan_to_num(t[*self.edges.T]) ** 2
        return np.bincount(self.edges.ravel(), np.repeat(squares, 2))[self.nodes]

    def leaders(self, t: Array) -> Array:
        """Return its nodes, led by those whose edges in it have the most t^2 of an (n, n) map."""
        return self.nodes[np.argsort(-self.strengths(t), kind="stable")]

    def network_shares(self, regions: pd.DataFrame) -> pd.Series:
        """Return each network's share of its nodes, from the largest, and ties by name."""
        networks = regions.reindex(columns=["network"])["network"].iloc[self.nodes]
        counts = networks.dropna().astype(str).value_counts().sort_index()
        return counts.sort_values(ascending=False, kind="stable") / len(networks)


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """The outcome of a test, before anything is described.

    Attributes
    ----------
    p_value
        Whether connectivity is related to the term at all, corrected for everything searched.
    extent
        "none", "focal" or "widespread".
    subnetworks
        All that were tested, strongest first.
    nulls
        The null maxima of each round of testing. Subnetwork k was compared with round k, or with
        the last if there are fewer.
    edge_p
        (edges,) corrected values, from the methods that test single edges.
    mean_p
        The corrected p-value of mean connectivity, from a method that tests it with the rest.
    rest_p
        For a focal effect, the p-value of the regions outside its subnetworks, analysed alone.
    """

    p_value: float
    extent: str
    subnetworks: list[Subnetwork]
    nulls: list[Array] = field(repr=False)
    edge_p: Array | None = field(default=None, repr=False)
    mean_p: float | None = None
    rest_p: float | None = None

    @property
    def significant(self) -> list[Subnetwork]:
        """The subnetworks with p_value <= alpha."""
        return [each for each in self.subnetworks if each.significant]

    def table(self) -> pd.DataFrame:
        """Return one row for each subnetwork."""
        return tabulate(self.subnetworks)


@dataclass(frozen=True)
class GlobalEffect:
    """The test of mean connectivity, in Fisher's z where the values are correlations.

    ``means`` is as for a `Subnetwork`.
    """

    statistic: float
    p_value: float
    direction: int
    effect: Effect
    means: pd.DataFrame | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Nonrandomness:
    """How far the degrees of the screened graph are from Poisson, and the test of that."""

    statistic: float
    p_value: float


@dataclass(frozen=True)
class Prediction:
    """How well the whole pattern predicts the tested term in people who had no part in it.

    ``measure`` is "AUC" for two groups of people and otherwise "r"; the interval is 95%.
    ``held_out`` says what was left out each time: "people" or "blocks".
    """

    measure: str
    estimate: float
    low: float
    high: float
    held_out: str = "people"


def tabulate(subnetworks: list[Subnetwork]) -> pd.DataFrame:
    """Return one row for each subnetwork, numbered from 1."""
    columns = {
        "subnetwork": range(1, len(subnetworks) + 1),
        "direction": [each.direction for each in subnetworks],
        "shape": [each.shape for each in subnetworks],
        "n_regions": [len(each.nodes) for each in subnetworks],
        "n_edges": [len(each.edges) for each in subnetworks],
        "statistic": [each.statistic for each in subnetworks],
        "p_value": [each.p_value for each in subnetworks],
        "significant": [each.significant for each in subnetworks],
    }
    table = pd.DataFrame(columns)
    for name in ("p_alone", "p_organisation", "concentration"):
        if any(getattr(each, name) is not None for each in subnetworks):
            table[name] = [getattr(each, name) for each in subnetworks]
    if any(each.effect for each in subnetworks):
        for part in ("estimate", "low", "high", "naive", "measure"):
            name = "effect_size" if part == "estimate" else f"effect_{part}"
            table[name] = [getattr(each.effect, part, None) for each in subnetworks]
    return table
