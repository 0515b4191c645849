"""What an analysis returns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.inference.design.model import Design
from glen_bids.options.inference import Settings


@dataclass(frozen=True)
class Effect:
    """A standardised effect with its 95% interval.

    ``measure`` is "d" (Cohen's, for two groups, pairs or one sample), "slope" (residual standard
    deviations for one standard deviation of the term) or "f" (Cohen's, for an F test).
    ``naive`` is the same figure without the correction for selection.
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
        +1 or -1, or 0 where the edges go both ways or the test has no sign.
    p_value
        Corrected for the whole search. None where there were no subjects to permute.
    roles
        Each node's part in the shape, where it has one.
    scores
        Each analysed row's mean over the edges.
    edge_stability, node_stability
        How often each edge and node stays in the subnetwork when people are resampled.
    """

    edges: Array = field(repr=False)
    direction: int
    shape: str
    statistic: float
    p_value: float | None = None
    significant: bool = False
    p_organisation: float | None = None
    effect: Effect | None = None
    roles: dict[int, str] = field(default_factory=dict, repr=False)
    scores: Array | None = field(default=None, repr=False)
    edge_stability: Array | None = field(default=None, repr=False)
    node_stability: Array | None = field(default=None, repr=False)

    @property
    def nodes(self) -> Array:
        """Node positions from 0, in order."""
        return np.unique(self.edges)


@dataclass(frozen=True)
class Finding:
    """What a method returns.

    ``nulls`` holds the null maxima of each round of testing. Subnetwork k was compared with round
    k, or with the last if there are fewer. ``edge_p`` is for methods that correct each edge.
    """

    subnetworks: list[Subnetwork]
    nulls: list[Array]
    edge_p: Array | None = None


@dataclass(frozen=True)
class GlobalEffect:
    """The test of overall connectivity: each person's mean over the standardised edges."""

    statistic: float
    p_value: float
    direction: int
    effect: Effect


@dataclass(frozen=True)
class Nonrandomness:
    """How far the degrees of the screened graph are from Poisson, and the test of that."""

    statistic: float
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A finished analysis.

    Attributes
    ----------
    subnetworks
        All that were tested, strongest first.
    t
        (n, n) edge statistics of the model, before any background step: t, or F in an F test, or
        z and chi-squared / rank for the score tests. NaN where an edge was not tested.
    p
        (n, n) two-sided, uncorrected p-values.
    p_corrected
        (n, n) corrected values for each edge, from tfnbs, maxt, fdr and localfdr.
    local_fdr, subnetwork_fdr
        (n, n) local false discovery rates: with one prior, and with separate priors inside and
        outside the significant subnetworks.
    n_missing
        (n, n) how many observations lack each edge.
    nulls
        The null maxima of each round of testing.
    """

    subnetworks: list[Subnetwork]
    global_effect: GlobalEffect
    t: Array
    p: Array
    p_corrected: Array | None
    local_fdr: Array
    subnetwork_fdr: Array
    n_missing: Array
    nulls: list[Array]
    nonrandomness: Nonrandomness | None
    design: Design
    settings: Settings

    @property
    def significant(self) -> list[Subnetwork]:
        """The subnetworks with p_value <= alpha."""
        return [each for each in self.subnetworks if each.significant]

    def table(self) -> pd.DataFrame:
        """Return one row for each subnetwork."""
        return tabulate(self.subnetworks)

    def summary(self) -> str:
        """Return the finding in plain sentences."""
        from glen_bids.report.sentences import describe

        return "\n".join(describe(self))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from html import escape

        lines = "".join(f"<p>{escape(line)}</p>" for line in self.summary().splitlines())
        return lines + str(self.table().to_html(index=False, na_rep="", float_format="%.4g"))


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
    if any(each.p_organisation is not None for each in subnetworks):
        table["p_organisation"] = [each.p_organisation for each in subnetworks]
    if any(each.effect for each in subnetworks):
        for part in ("estimate", "low", "high", "naive", "measure"):
            name = "effect_size" if part == "estimate" else f"effect_{part}"
            table[name] = [getattr(each.effect, part, None) for each in subnetworks]
    return table
