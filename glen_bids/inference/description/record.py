"""Everything that an analysis of one term says, as numbers and tables."""

from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.inference.design.model import Design
from glen_bids.inference.edges.transform import Recipe
from glen_bids.inference.followup.scorer import Scorer
from glen_bids.inference.results import Finding, GlobalEffect, Nonrandomness, Prediction
from glen_bids.options.inference import Settings


@dataclass(frozen=True, eq=False)
class Comparison:
    """Who was compared, and how: what is kept of a design.

    Attributes
    ----------
    term, levels, covariates
        The tested term, its levels with the reference first if it is a factor, and the other terms.
    table, columns
        The variables and the design matrix of the analysed rows.
    rows, excluded
        Those rows' positions in the input, and why each other row was left out.
    people, n_people, blocks
        Each analysed row's person, their number, and its block if there are blocks.
    rank, df
        The degrees of freedom of the term (1 for a t test) and of the residuals.
    within
        Whether the term changes within people.
    scheme
        How the null was drawn: "permute" people, "flip" their signs, or "both".
    as_factors
        The covariates whose numbers may be codes, and were fitted as levels.
    frames
        What became of the frames kept; see `Design`.
    """

    term: str
    levels: tuple[str, ...]
    covariates: tuple[str, ...]
    table: pd.DataFrame = field(repr=False)
    columns: pd.DataFrame = field(repr=False)
    rows: Array = field(repr=False)
    excluded: dict[int, str]
    people: pd.Series = field(repr=False)
    n_people: int
    blocks: pd.Series | None = field(repr=False)
    rank: int
    df: int
    within: bool
    scheme: str
    as_factors: tuple[str, ...] = ()
    frames: str | None = None

    @classmethod
    def of(cls, design: Design) -> Comparison:
        """Keep what describes a design."""
        return cls(**{each.name: getattr(design, each.name) for each in fields(cls)})

    @property
    def factors(self) -> list[str]:
        """The columns of ``table`` that make up the tested term."""
        parts = [self.term] if self.term in self.table else self.term.split(":")
        return [name for name in parts if name in self.table]


def _empty() -> pd.DataFrame:
    return pd.DataFrame()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Statistics(Finding):
    """A finding, described and followed up. A table that does not apply is empty.

    Attributes
    ----------
    global_effect
        The test of mean connectivity. For the default method it is one of the families behind
        ``p_value`` and corrected with them; for the others it is a test of its own.
    t
        (n, n) edge statistics of the values as given: t, or F in an F test, or z and
        chi-squared / rank for the score tests. NaN where an edge was not tested.
    p
        (n, n) two-sided, uncorrected p-values.
    p_corrected
        (n, n) corrected values for each edge, from tfnbs, maxt, fdr and localfdr.
    local_fdr, subnetwork_fdr
        (n, n) local false discovery rates: with one prior, and with separate priors inside and
        outside the significant subnetworks.
    n_missing
        (n, n) how many observations lack each edge.
    effect
        (n, n) each edge's raw effect in the unit given: a difference between two groups, or the
        change for one standard deviation of a number. None in an F test.
    group_means
        Each group's (n, n) mean matrix, unadjusted, in r where the values are correlations.
    regions
        A row for each region: ``name``, ``network``, the ``statistic`` of its edges in standard
        deviations of the null, and a ``p_value`` that is corrected over all regions and never
        below the overall one.
    systems
        The same for each pair of networks, corrected over the pairs, with ``n_edges``, the
        ``effect`` on their mean in r, its ``direction``, and a ``mean_...`` column for each group.
    contrasts
        After a significant F test, a row for each pair of groups, corrected over the pairs.
    sample
        Who was analysed, by group, with tests.
    motion_p
        The p-value of the tested term's relation to head motion.
    motion_map
        (n, n) each edge's correlation with head motion (QC-FC).
    prediction, block_prediction
        How well the whole pattern predicts the term in held-out people, and in held-out blocks.
    held_out
        For each analysed row, scores that were found without that person, less the covariates.
        They rise with the tested term, and are safe to relate to other measures.
    robustness
        A row for each check of each subnetwork: ``check``, ``n``, the effect and its interval,
        and whether it ``holds``, where that can be judged.
    sites
        Each subnetwork's effect in each block, when it was found without that block.
    kind, recipe
        What the values were ("correlation", "fisher-z" or "other"), and the steps that the default
        method's statistic took them through.
    left_out_regions
        Positions of the regions that those steps left out, for being lost too often.
    """

    global_effect: GlobalEffect
    t: Array
    p: Array
    local_fdr: Array
    subnetwork_fdr: Array
    n_missing: Array
    design: Comparison
    settings: Settings
    kind: str
    p_corrected: Array | None = None
    nonrandomness: Nonrandomness | None = None
    effect: Array | None = None
    group_means: dict[str, Array] = field(default_factory=dict)
    regions: pd.DataFrame = field(default_factory=_empty)
    systems: pd.DataFrame = field(default_factory=_empty)
    contrasts: pd.DataFrame = field(default_factory=_empty)
    sample: pd.DataFrame = field(default_factory=_empty)
    motion_p: float | None = None
    motion_map: Array | None = None
    prediction: Prediction | None = None
    block_prediction: Prediction | None = None
    held_out: pd.DataFrame = field(default_factory=_empty)
    robustness: pd.DataFrame = field(default_factory=_empty)
    sites: pd.DataFrame = field(default_factory=_empty)
    recipe: Recipe | None = None
    left_out_regions: Array = field(default_factory=lambda: np.empty(0, int))
    scorer: Scorer | None = None
